"""Arithmetic on the bytes of connections. A stream is one direction of one connection.

Every function takes its entries in time order.
"""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, latest, sorted_with_order, take
from decoders.base.jit import kernel
from navigator.system.network.layer import IN, NetworkEvents

_PLAIN_PYTHON_ENTRIES = 5000
_GAP = 1 << 33


def streams_of(events: NetworkEvents, at: Array) -> Array:
    """The other direction of a stream is `stream ^ 1`."""
    return events.connection[at].astype(np.int64) << 1 | (events.direction[at] == IN)  # type: ignore[no-any-return]


def positions(streams: Array, numbers: Array) -> Array:
    """TCP's sequence numbers on one line, which does not wrap round, and on which no two streams meet."""
    if not len(streams):
        return np.zeros(0, np.int64)
    ordered, order = sorted_with_order(streams)
    starts = np.flatnonzero(np.diff(ordered, prepend=-1))
    along = np.cumsum(np.diff(numbers[order].astype(np.int64), prepend=0).astype(np.int32), dtype=np.int64)
    low, high = np.minimum.reduceat(along, starts), np.maximum.reduceat(along, starts)
    found = np.empty(len(streams), np.int64)
    found[order] = along + np.repeat(np.cumsum(high - low + _GAP) - high, np.diff(starts, append=len(order)))
    return found


def new_bytes(start: Array, end: Array) -> Array:
    """The size of each range, less what others cover, so that each byte counts once."""
    order = np.argsort(start, kind="stable")
    covered = np.r_[0, np.maximum.accumulate(end[order])[:-1]][: len(order)]
    found = np.empty(len(start), np.int64)
    found[order] = np.maximum(end[order] - np.maximum(start[order], covered), 0)
    return found


def repeats(start: Array, end: Array) -> tuple[Array, Array]:
    """Pairs of ranges that share bytes: the earlier, and the later."""
    order = np.argsort(start, kind="stable")
    reach = np.maximum.accumulate(end[order])
    furthest = np.maximum.accumulate(np.where(end[order] == reach, np.arange(len(order)), 0))
    at = np.flatnonzero(start[order[1:]] < reach[:-1])
    one, other = order[furthest[at]], order[at + 1]
    return np.minimum(one, other), np.maximum(one, other)


def covering(start: Array, end: Array, ranges: Array, points: Array, *, later: bool) -> Array:
    """For each of `points`, the nearest of `ranges` before it in time, or after it, that holds its start.

    Both are positions in `start` and `end`, as is the result, which has -1 for none.
    """
    starts, keys = np.unique(start[ranges], return_inverse=True)
    wanted = np.searchsorted(starts, start[points], "right") - 1
    times = (len(start) - ranges, len(start) - points) if later else (ranges, points)
    found = take(ranges, latest(keys, times[0], np.maximum(wanted, 0), times[1], or_next=False))
    return np.where((found >= 0) & (wanted >= 0) & (start[points] < end[found]), found, -1)


@kernel
def _hand_over(
    streams: Array, left: Array, is_taker: Array, time_ns: Array, oldest_ns: Array, pairs: Array
) -> int:
    """The entries are by stream, then time. `left` starts as their sizes. Returns the count of pairs."""
    giver = count = 0
    for at in range(len(streams)):
        if at and streams[at] != streams[at - 1]:
            giver = at
        while is_taker[at] and left[at] > 0 and giver < at:
            if not is_taker[giver] and left[giver] > 0 and time_ns[giver] >= oldest_ns[at]:
                moved = min(left[at], left[giver])
                left[at] -= moved
                left[giver] -= moved
                pairs[count, 0], pairs[count, 1] = giver, at
                count += 1
            else:
                giver += 1
    return count


def hand_over(
    streams: Array, sizes: Array, is_taker: Array, time_ns: Array, oldest_ns: Array
) -> tuple[Array, Array]:
    """Each taker gets the oldest bytes that were given before it, but none from before its `oldest_ns`.

    Returns pairs of a giver and a taker. A taker that finds too few, as when the trace began while the bytes
    were waiting, takes what there is.
    """
    _, order = sorted_with_order(streams)
    pairs = np.empty((len(order), 2), np.int64)
    run = _hand_over.python if len(order) < _PLAIN_PYTHON_ENTRIES else _hand_over
    count = run(
        streams[order],
        sizes[order].astype(np.int64),
        is_taker[order],
        time_ns[order],
        oldest_ns[order],
        pairs,
    )
    return order[pairs[:count, 0]], order[pairs[:count, 1]]
