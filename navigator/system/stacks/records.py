"""The kernel's stack records: the event that each names, and the record that holds its frames."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from decoders.base.arrays import Array, distinct, find, groups, latest, ranges, take
from decoders.base.ordering import merge_ordered
from decoders.base.tables import rows_of
from decoders.base.workers import in_parallel
from decoders.etl.roles import CALL_ROLES, STACK_ROLES, Role
from navigator.base.ownership import cached_on_owner
from navigator.index.timeline import Timeline

_IDLE_KEYS = 0xFFFF0000
"""Idle threads all have TID 0, so each CPU's stands as this plus the CPU."""
_BLOCK_RECORDS = 1 << 15


@dataclass(frozen=True)
class StackRecords:
    """Full stacks and uses of keys, in order of the time of the event that each names."""

    rows: Array
    event_ns: Array
    frames_row: Array
    """The record that holds the frames: the same one, its key's definition, or -1 if that was lost."""


@cached_on_owner
def stack_records(timeline: Timeline) -> StackRecords:
    full, keyed = timeline.kernel.full_stacks, timeline.kernel.keyed_stacks
    records = StackRecords(full.rows, full.event_ns, full.rows)
    if len(keyed):
        uses = StackRecords(keyed.rows, keyed.event_ns, definitions(timeline, keyed.rows, keyed.key))
        records = merge_ordered([records, uses], [records.rows, uses.rows])
    return rows_of(records, np.argsort(records.event_ns, kind="stable"))


def definitions(timeline: Timeline, use_rows: Array, keys: Array) -> Array:
    """A key is defined after its uses and then reused, so each use takes the next definition in its file."""
    defined = timeline.kernel.stack_definitions
    rows = defined.rows
    found, last = np.full(len(use_rows), -1, np.int32), len(timeline)
    for file, at in groups(timeline.file[use_rows]):
        own = np.flatnonzero(timeline.file[rows] == file)
        known, numbers = np.unique(defined.key[own], return_inverse=True)
        wanted = find(known, keys[at]) + 1
        following = latest(numbers + 1, last - rows[own], wanted, last - use_rows[at], or_next=False)
        found[at] = take(rows[own], following)
    return found


def owners(timeline: Timeline, rows: Array, event_ns: Array) -> Array:
    """The event of each stack record, or -1. `event_ns` ascends.

    A record names a time and a thread. Of that thread's events at that time, a sample is likeliest, and an
    ISR, a DPC or what merging added is least so. Failing those it is a kernel event on the record's CPU,
    since many of them name no thread, or another one than that which ran. A user half may come from another
    CPU, so then it follows the first record that names the same thread and time.
    """
    # The records of one time stay together, and a block of them stays in the processor's cache.
    cuts = distinct(np.r_[0, event_ns.searchsorted(event_ns[::_BLOCK_RECORDS]), len(rows)]).tolist()
    parts = [(rows[start:stop], event_ns[start:stop]) for start, stop in pairwise(cuts)]
    each = in_parallel if len(parts) > 1 else map
    return np.concatenate([np.zeros(0, np.int32), *each(lambda part: _owners(timeline, *part), parts)])


def _owners(timeline: Timeline, rows: Array, event_ns: Array) -> Array:
    during = timeline.rows_between(int(event_ns[0]), int(event_ns[-1]))
    times = timeline.time_ns[during]
    low, high = (
        during.start + at for at in (times.searchsorted(event_ns), times.searchsorted(event_ns, "right"))
    )
    new = np.r_[True, event_ns[1:] != event_ns[:-1]]
    role, kind = timeline.role_of_type, np.array([kind.kind for kind in timeline.types])
    walked = ~np.isin(role, (*STACK_ROLES, Role.STACK_DEFINITION))
    attempts = (
        (role == Role.SAMPLE, _threads),
        (walked & ~np.isin(role, CALL_ROLES) & (kind != "classic"), _threads),
        (walked, _threads),
        (walked & (kind == "kernel"), Timeline.lane),
    )
    candidates = ranges(low[new], high[new])
    candidates = candidates[walked.take(timeline.type.take(candidates))]
    # Nearly always the time has just one candidate, and it is the thread's.
    first, end = candidates.searchsorted(low), candidates.searchsorted(high)
    only = take(candidates, np.where(end - first == 1, first, -1))
    is_plain = (only >= 0) & (only <= rows) & (_threads(timeline, only) == _threads(timeline, rows))
    is_plain &= timeline.machine(only) == timeline.machine(rows)
    found, unsure = np.where(is_plain, only, -1).astype(np.int32), np.flatnonzero(~is_plain)
    for machine, of_machine in groups(timeline.machine(rows[unsure])):
        left = unsure[of_machine]
        own = candidates[timeline.machine(candidates) == machine]
        followers = leaders = left[:0]
        for types, key in attempts:
            if not len(left):
                break
            if key is Timeline.lane:
                threads, times = _threads(timeline, rows[left]), np.cumsum(new)[left]
                _, firsts, same = np.unique(times << 32 | threads, return_index=True, return_inverse=True)
                followers, leaders = left, left[firsts[same]]
            events, before = own[types[timeline.type[own]]], np.minimum(high[left] - 1, rows[left])
            at = latest(key(timeline, events), events, key(timeline, rows[left]), before, or_next=False)
            event = take(events, at)
            fits = event >= low[left]
            found[left[fits]], left = event[fits], left[~fits]
        found[followers] = np.where(found[leaders] >= 0, found[leaders], found[followers])
    return found


def _threads(timeline: Timeline, rows: Array) -> Array:
    tids = timeline.tid[rows]
    return np.where(tids == 0, timeline.cpu[rows].astype(np.uint32) + np.uint32(_IDLE_KEYS), tids)
