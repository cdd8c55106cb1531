"""Which activity each event belongs to, and which it names: the logged IDs, less those that mislead."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from decoders.base.arrays import Array, distinct, is_among, take
from decoders.base.columns import SparseColumn
from decoders.base.intern import Interner
from navigator.graph import kinds
from navigator.graph.names import parse_guid
from navigator.graph.overrides import RELATED_IS_CAUSE, Overrides
from navigator.index.payloads import Payloads
from navigator.index.timeline import Timeline

_BLOCK_ROWS = 1 << 17
_ALL_ONES = 2**64 - 1
_DOTNET_CHECKSUM_SEED = 0x599D99AD


@dataclass(frozen=True)
class Identities:
    own: Array
    """This and `related` are by event: a row of the table of IDs, or -1."""
    related: SparseColumn
    swapped: Array
    """For each event with a related ID: whether it opens the activity that it logs as related, and so has
    changed sides."""
    first_own: Array
    """By ID: the first event under it, or the number of events."""

    @property
    def link_rows(self) -> Array:
        return self.related.rows


def find_identities(payloads: Payloads, opcode: Array, sort: Array, overrides: Overrides) -> Identities:
    """`opcode` and `sort` are by type. Types of one sort are one event to their provider."""
    timeline = payloads.timeline
    own, rows, related = timeline.activity, timeline.related.rows, timeline.related.values
    if len(false_ids := _false_ids(payloads)):
        own, is_true = np.where(np.isin(own, false_ids), -1, own), ~np.isin(related, false_ids)
        rows, related = rows[is_true], related[is_true]
    first_own, types = _first_rows(own, len(timeline.ids)), timeline.type.take(rows)

    swapped = is_among(types, overrides.opens >= 0)
    is_plain = ~kinds.is_directed(opcode) & (overrides.direction != RELATED_IS_CAUSE)
    if len(plain := np.flatnonzero(is_among(types, is_plain))):
        first_named = np.full(len(timeline.ids), len(timeline), np.int32)
        first_named[related[::-1]] = rows[::-1]
        first_seen = np.minimum(first_own, first_named)
        row, child, parent = rows[plain], related[plain], own[rows[plain]]
        is_new = (first_seen[child] == row) & (child != parent) & (parent >= 0)
        opens = is_new & (first_own[child] < len(timeline)) & (first_seen[parent] < row)
        votes_for, votes_against = (
            np.bincount(sort[types[plain[voters]]], minlength=sort.max() + 1) for voters in (opens, ~is_new)
        )
        swapped[plain] |= is_new & (votes_for > votes_against)[sort[types[plain]]]
    if swapped.any():
        own, related, moved = own.copy(), related.copy(), rows[swapped]
        own[moved], related[swapped] = related[swapped], own[moved]
        first_own = _first_rows(own, len(timeline.ids))
        is_left = related >= 0
        rows, related, swapped = rows[is_left], related[is_left], swapped[is_left]
    return Identities(own, SparseColumn(rows, related, len(own)), swapped, first_own)


def _false_ids(payloads: Payloads) -> Array:
    """The IDs that are no activity: a provider's own GUID, and all ones."""
    ids = payloads.timeline.ids
    described = zip(payloads.schemas, payloads.timeline.type_counts, strict=True)
    providers = {schema.provider_guid for schema, count in described if count}
    words = {(_ALL_ONES, _ALL_ONES), *filter(None, map(parse_guid, providers))}
    likely = np.flatnonzero(np.isin(ids[:, 0], np.array([low for low, _ in words], np.uint64)))
    return np.array([number for number in likely.tolist() if tuple(ids[number].tolist()) in words], np.int32)


def _first_rows(ids: Array, id_count: int) -> Array:
    # Of repeated assignments the last stays, so going backward leaves the first. The spare slot takes -1.
    first = np.full(id_count + 1, len(ids), np.int32)
    for stop in range(len(ids), 0, -_BLOCK_ROWS):
        start = max(stop - _BLOCK_ROWS, 0)
        first[ids[start:stop][::-1].astype(np.intp)] = np.arange(stop - 1, start - 1, -1, dtype=np.int32)
    return first[:-1]


def split_by_process(
    timeline: Timeline, found: Identities, rows: Array, is_start: Array
) -> tuple[Array, SparseColumn, Array]:
    """Before .NET 4.6.2, every process makes the same path IDs. Where two do, each gets a number of its own.

    `rows` are the Starts and Stops. Returns the own and related numbers by event, and the ID of each number
    past the table of IDs.
    """
    first, second, third, checksum = timeline.ids.view(np.uint32).T
    is_path = first + second + third + np.uint32(_DOTNET_CHECKSUM_SEED) == checksum
    if not is_path.any():
        return found.own, found.related, np.zeros(0, np.int32)

    start_rows, starters = rows[is_start & take(is_path, found.own[rows], False)], Interner()
    starters.add(found.own[start_rows] + 1, timeline.process(start_rows))
    started = np.sort(starters.keys[:, 0].astype(np.int32) - 1)
    shared, table = distinct(started[1:][np.diff(started) == 0]), Interner()
    own, related = found.own.copy(), found.related.values.copy()
    at = np.flatnonzero(np.isin(own, shared))
    own[at] = len(timeline.ids) + table.add(own[at] + 1, timeline.process(at))
    at = np.flatnonzero(np.isin(related, shared))
    related[at] = len(timeline.ids) + table.add(related[at] + 1, timeline.process(found.link_rows[at]))
    return own, replace(found.related, values=related), table.keys[:, 0].astype(np.int32) - 1
