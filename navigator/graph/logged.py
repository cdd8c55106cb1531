"""What providers log: activities from IDs, and links from related IDs."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from decoders.base.arrays import Array, blocks, groups, is_among
from decoders.base.workers import together
from navigator.graph import kinds, lifetimes
from navigator.graph.directions import add_related_links
from navigator.graph.draft import Draft
from navigator.graph.identities import find_identities, split_by_process
from navigator.graph.lifetimes import Lifetimes, split_lifetimes
from navigator.graph.openers import find_openers, overlapping_ids
from navigator.graph.overrides import Overrides
from navigator.graph.spans.families import Families, find_families
from navigator.graph.spans.logged import Unpaired
from navigator.graph.spans.pairer import Halves
from navigator.graph.spans.repeats import find_repeats
from navigator.index.payloads import Payloads


def add_logged(draft: Draft, payloads: Payloads, overrides: Overrides) -> Unpaired:
    """Must come first, as it numbers its nodes from zero. Returns the Starts and Stops, yet unpaired."""
    timeline, families, sort = draft.timeline, find_families(payloads), _sorts(payloads)
    opcode = families.opcode

    def find_halves() -> tuple[Array, Array, Array]:
        is_half, is_start = np.isin(opcode, (kinds.START, kinds.STOP)), opcode == kinds.START
        family_of, parts = families.family.astype(families.small_type), []
        for block in blocks(len(timeline)):
            at = np.flatnonzero(is_among(timeline.type[block], is_half))
            types = timeline.type[block].take(at).astype(np.intp)
            parts.append(((at + block.start).astype(np.int32), family_of.take(types), is_start.take(types)))
        rows, family, starts = map(np.concatenate, zip(*parts, strict=True))
        return rows, family, starts

    ids, (rows, family, is_start) = together(
        lambda: find_identities(payloads, opcode, sort, overrides), find_halves
    )
    openers, busy = find_openers(ids, families.count, rows, family, is_start)
    own, related, further_ids = split_by_process(timeline, ids, rows, is_start)
    does, opener = _roles(families, openers, overrides)
    overlapping = overlapping_ids(own[rows[busy]], is_start[busy])
    found = split_lifetimes(
        own, related, len(timeline.ids) + len(further_ids), timeline.type, does, opener, sort, overlapping
    )
    _restore_ids(found, len(timeline.ids), further_ids)

    is_only_named = found.first < 0
    first, last = (
        np.where(is_only_named, found.seen, own) if is_only_named.any() else own
        for own in (found.first, found.last)
    )
    draft.add_nodes(kinds.ACTIVITY, first, last, seen=found.seen, ids=found.ids, lifetime=found.lifetime)
    draft.node_of, draft.own_ids = found.node_of, ids.own
    linked = np.flatnonzero((found.closed_opener >= 0) & ~ids.swapped)
    closers = Halves(
        ids.link_rows[linked],
        found.closed_opener[linked],
        np.zeros(len(linked), np.bool_),
        found.related_node[linked],
    )
    repeats = find_repeats(payloads, families)
    draft.repeat_rows, draft.repeat_originals = repeats.rows, repeats.originals
    unpaired = Unpaired(families, Halves(rows, family, is_start, found.node_of[rows]), closers)
    add_related_links(draft, ids, found, opcode, sort, overrides)
    return unpaired


def _sorts(payloads: Payloads) -> Array:
    """By type: equal for types that differ only in level, keywords, version or fields."""
    numbers: dict[Hashable, int] = {}
    described = zip(payloads.timeline.types, payloads.schemas, strict=True)
    sorts = ((schema.provider_guid, schema.name, kind.id, kind.opcode) for kind, schema in described)
    return np.array([numbers.setdefault(sort, len(numbers)) for sort in sorts], np.int32)


def _roles(families: Families, openers: Array, overrides: Overrides) -> tuple[Array, Array]:
    """By type: what it does to lifetimes, and the opener that it starts or stops."""
    opcode, opener = families.opcode, families.family.copy()
    opens = openers[opener] & (opcode == kinds.START)
    closes = openers[opener] & (opcode == kinds.STOP)
    awaits_link = opens & ~families.having(kinds.STOP)[opener] & (overrides.opens < 0)
    for rule, opening in groups(overrides.opens):
        if rule >= 0:
            closing = np.flatnonzero(overrides.closes == rule)
            opens[opening] = closes[closing] = True
            opener[opening] = opener[closing] = families.count + rule
    does = (
        np.where(opens, lifetimes.OPENS, 0)
        | np.where(closes, lifetimes.CLOSES, 0)
        | np.where(awaits_link, lifetimes.AWAITS_LINK, 0)
        | np.where(~kinds.is_directed(opcode) & (overrides.opens < 0), lifetimes.CLOSES_RELATED, 0)
        | np.where((opcode == kinds.SEND) & (overrides.opens < 0), lifetimes.SENDS, 0)
        | np.where(overrides.no_lifetimes, lifetimes.NEVER_SPLITS, 0)
    )
    return does, opener


def _restore_ids(found: Lifetimes, id_count: int, further_ids: Array) -> None:
    """The activities that several processes made under one ID become that ID's lifetimes."""
    if len(further_ids):
        nodes = np.flatnonzero(found.ids >= id_count)
        found.ids[nodes] = further_ids[found.ids[nodes] - id_count]
        for _, at in groups(found.ids[nodes]):
            found.lifetime[nodes[at]] = np.arange(1, len(at) + 1)
