"""Sums over stretches of time, for the findings."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array

_STEPS_PER_WINDOW = 20
_MOST_STEPS = 200_000


def merged(start_ns: Array, end_ns: Array) -> tuple[Array, Array]:
    """The same time as stretches that do not touch, ascending."""
    if not len(start_ns):
        return start_ns, end_ns
    order = np.argsort(start_ns, kind="stable")
    starts, reach = start_ns[order], np.maximum.accumulate(end_ns[order])
    is_first = np.r_[True, starts[1:] > reach[:-1]]
    return starts[is_first], reach[np.r_[is_first[1:], True]]


def covered_ns(start_ns: Array, end_ns: Array) -> int:
    """The time that lies in any of the stretches."""
    starts, ends = merged(start_ns, end_ns)
    return int((ends - starts).sum())


def overlap_ns(start_ns: Array, end_ns: Array, window: tuple[int, int]) -> Array:
    """How much of each stretch lies in the window."""
    return np.maximum(np.minimum(end_ns, window[1]) - np.maximum(start_ns, window[0]), 0)  # type: ignore[no-any-return]


def loaded(start_ns: Array, end_ns: Array, least_load: float, least_ns: int) -> tuple[Array, Array]:
    """Where on average at least `least_load` of the given pieces run at once, for `least_ns` or longer."""
    if (end_ns - start_ns).sum() < least_load * least_ns or end_ns.max() - start_ns.min() < least_ns:
        return start_ns[:0], end_ns[:0]
    first_ns, last_ns = int(start_ns.min()), int(end_ns.max())
    step_ns = max(least_ns // _STEPS_PER_WINDOW, (last_ns - first_ns) // _MOST_STEPS)
    steps, count = -(-least_ns // step_ns), -(-(last_ns - first_ns) // step_ns)
    edges_ns = first_ns + step_ns * np.arange(count + 1)
    total_ns = _time_since(start_ns - first_ns, step_ns, count) - _time_since(
        end_ns - first_ns, step_ns, count
    )
    at = np.flatnonzero(total_ns[steps:] - total_ns[:-steps] >= least_load * steps * step_ns)
    if not len(at):
        return start_ns[:0], end_ns[:0]
    # A window passes although its ends are idle, so each stretch is cut to its first and last loaded step.
    is_loaded = np.flatnonzero(np.diff(total_ns) >= least_load * step_ns)
    first, stop = merged(at, at + steps)
    first, last = is_loaded[is_loaded.searchsorted(first)], is_loaded[is_loaded.searchsorted(stop) - 1]
    return edges_ns[first], np.minimum(edges_ns[last + 1], last_ns)


def _time_since(moments_ns: Array, step_ns: int, count: int) -> Array:
    """At each of `count + 1` edges, the sum of the times since the moments before it."""
    edge = moments_ns // step_ns + 1
    passed = np.cumsum(np.bincount(edge, minlength=count + 2))[: count + 1]
    rest_ns = np.zeros(count + 2, np.int64)
    np.add.at(rest_ns, edge, edge * step_ns - moments_ns)
    return np.cumsum(rest_ns[: count + 1] + step_ns * np.r_[0, passed[:-1]])
