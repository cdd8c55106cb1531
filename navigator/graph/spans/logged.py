"""Makes spans of the Starts and Stops that no rule took."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array, blocks, is_among, take
from decoders.base.tables import columns_of
from decoders.base.workers import in_parallel
from navigator.graph import kinds
from navigator.graph.draft import Draft
from navigator.graph.layer import SpanTable
from navigator.graph.spans.families import Families
from navigator.graph.spans.pairer import Halves, Pairer
from navigator.graph.spans.pairing import span_ends
from navigator.index.payloads import Payloads


@dataclass(frozen=True)
class Unpaired:
    """What `add_logged_spans` works from."""

    families: Families
    halves: Halves
    closers: Halves
    """The events that stand in for the Stops of an opener that has none, by naming it as related."""


def add_logged_spans(draft: Draft, payloads: Payloads, unpaired: Unpaired) -> None:
    """Must follow the rules' spans."""
    timeline, families = draft.timeline, unpaired.families
    halves, closers = unpaired.halves, unpaired.closers
    if len(taken := np.concatenate([draft.repeat_rows, *draft.ruled_halves])):
        halves = halves.at(~np.isin(halves.rows, taken))
    halves, joined_nodes = _join_odd_halves(payloads, families, halves)
    closers = closers.at(~np.isin(closers.node, joined_nodes))
    if len(closers.rows):
        halves = Halves(
            *(np.r_[a, b] for a, b in zip(vars(halves).values(), vars(closers).values(), strict=True))
        )
        halves = halves.at(np.argsort(halves.rows, kind="stable"))

    pairer = Pairer(draft, payloads, families, halves)
    pairer.pair_by_id()
    pairer.check_fields()
    pairer.pair_the_rest()
    start, stop = span_ends(pairer.partner, halves.is_start)
    way_of_half = pairer.way
    del pairer  # This is the peak of memory.
    # No half is missing where a rule paired the event in another way, or where it only stood in for a Stop.
    lone = np.flatnonzero((start < 0) | (stop < 0))
    lone_rows = halves.rows[np.maximum(start[lone], stop[lone])]
    is_half = np.isin(families.opcode, (kinds.START, kinds.STOP))[timeline.type[lone_rows]]
    if len(known := lone[~is_half | np.isin(lone_rows, np.concatenate([lone[:0], *draft.ruled_ends]))]):
        start, stop = np.delete(start, known), np.delete(stop, known)

    name_of_type = np.array(
        [
            draft.span_name(name) if opcode in (kinds.START, kinds.STOP) else -1
            for name, opcode in zip(families.span_name, families.opcode, strict=True)
        ],
        np.int32,
    )
    is_no_stop = families.opcode != kinds.STOP

    def spans_of(block: slice) -> SpanTable:
        own_start, own_stop = start[block].astype(np.intp), stop[block].astype(np.intp)
        named = np.where(own_start < 0, own_stop, own_start)
        start_rows, stop_rows = take(halves.rows, own_start), take(halves.rows, own_stop)
        status = np.full(len(named), kinds.OK, np.uint8)
        status[is_among(timeline.type.take(stop_rows), is_no_stop)] = kinds.LINKED
        status[own_stop < 0], status[own_start < 0] = kinds.NO_STOP, kinds.NO_START
        node = halves.node.take(named)
        bare = np.flatnonzero(node < 0)
        for rows in (stop_rows[bare], start_rows[bare]):  # The Stop's ID, or a rule's activity.
            own = take(draft.node_of, rows)
            node[bare[own >= 0]] = own[own >= 0]
        name = name_of_type.take(timeline.type.take(halves.rows.take(named)))
        return SpanTable(start_rows, stop_rows, status, name, node, way_of_half.take(named))

    for spans in in_parallel(spans_of, blocks(len(start))):
        if (is_linked := spans.status == kinds.LINKED).any():
            spans.way[is_linked] = draft.span_way("related ID", exact=False)
        draft.add_spans(*columns_of(spans))


def _join_odd_halves(payloads: Payloads, families: Families, halves: Halves) -> tuple[Halves, Array]:
    """Where an activity has just one kind of Start and one kind of Stop, they pair whatever their names.

    They must be of one provider, and the Stop must have no Starts of its own in the whole trace.
    Returns the halves, with those Stops in their Start's family, and the activities.
    """
    one_sided = families.having(kinds.STOP) & ~families.having(kinds.START)
    odd_nodes = (
        halves.node[one_sided[halves.family] & (halves.node >= 0)] if one_sided.any() else halves.node[:0]
    )
    if not len(odd_nodes) or halves.is_start.all():
        return halves, odd_nodes[:0]
    at = np.flatnonzero(np.isin(halves.node, odd_nodes, kind="table"))
    node, family, side = halves.node[at], halves.family[at], halves.is_start[at].astype(np.intp)
    only = np.full((2, node.max() + 1), -1, np.int32)
    only[side, node] = family
    mixed = node[only[side, node] != family]
    only[:, mixed] = -1
    provider = np.zeros(families.count, np.intp)
    provider[families.family] = np.unique(
        [kind.provider for kind in payloads.timeline.types], return_inverse=True
    )[1]
    stop_family, start_family = only
    joins = (stop_family >= 0) & (start_family >= 0) & (provider[stop_family] == provider[start_family])
    joins &= one_sided[stop_family]
    family = halves.family.copy()
    family[at[joins[node]]] = start_family[node[joins[node]]]
    return Halves(halves.rows, family, halves.is_start, halves.node), np.flatnonzero(joins)
