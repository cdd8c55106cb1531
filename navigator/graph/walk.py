"""Walks that respect time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from decoders.base.arrays import Array
from decoders.base.jit import kernel
from navigator.graph import kinds
from navigator.graph.graph import Graph

_PLAIN_PYTHON_STEPS = 2000
_UNBOUNDED = 2**62
_AS_FIRST_STEP, _AS_LATER_STEP, _GOES_ON = 1, 2, 4
"""When a link is crossed, and whether the walk goes on from its far end."""
_View = tuple[Array, Array, Array, Array, Array, Array]


def _follows(wanted: int, backward: bool) -> Array:
    """By a link's flags. The causes of a packet are not those of the one that acknowledges it."""
    how = np.full(kinds.FLAG_VALUES, _AS_FIRST_STEP | _AS_LATER_STEP | _GOES_ON)
    how[np.arange(len(how)) & kinds.ENDS_WALK != 0] &= ~(_AS_LATER_STEP if backward else _GOES_ON)
    how[kinds.flags_in(1 << kinds.ACKED)] &= ~_GOES_ON
    return np.where(kinds.flags_in(wanted), how, 0)


def _view(graph: Graph, backward: bool) -> _View:
    lists = (
        (graph.in_offsets, graph.in_links, graph.source)
        if backward
        else (graph.out_offsets, graph.out_links, graph.target)
    )
    return (*lists, graph.link_row, graph.flags, graph.timeline.time_ns)


@kernel
def _walk(
    seeds: Array,
    view: _View,
    follows: Array,
    backward: bool,
    max_depth: int,
    budget: int,
    scanned: Array,
    crossed: Array,
    depths: Array,
) -> int:
    """Breadth first over links, with `crossed` as the queue. Returns their count, or -1 past the budget.

    Where a link leads does not depend on the way to it, so each is looked at once: `scanned` counts, for
    each node, the links done from the early end (going back) or the late end (going forward).
    `follows` is by a link's flags, as `_follows` gives it.
    """
    offsets, order, far_end, rows, flags, time_ns = view
    count = 0
    for at in range(-len(seeds), len(crossed)):
        if at >= count:
            break
        if at < 0:
            node, depth, bound = seeds[len(seeds) + at], 0, _UNBOUNDED if backward else -_UNBOUNDED
        else:
            node, depth, bound = far_end[crossed[at]], depths[at], time_ns[rows[crossed[at]]]
        if depth >= max_depth:
            break
        if at >= 0 and not follows[flags[crossed[at]]] & _GOES_ON:
            continue
        while scanned[node] < offsets[node + 1] - offsets[node]:
            link = order[offsets[node] + scanned[node] if backward else offsets[node + 1] - 1 - scanned[node]]
            if time_ns[rows[link]] > bound if backward else time_ns[rows[link]] < bound:
                break
            budget -= 1
            if budget < 0:
                return -1
            scanned[node] += 1
            if follows[flags[link]] & (_AS_LATER_STEP if depth else _AS_FIRST_STEP):
                crossed[count], depths[count] = link, depth + 1
                count += 1
    return count


@kernel
def _walk_each(
    seeds: Array,
    view: _View,
    follows: Array,
    backward: bool,
    max_depth: int,
    scanned: Array,
    crossed: Array,
    depths: Array,
    ends: Array,
) -> int:
    total = 0
    for i in range(len(seeds)):
        budget = len(crossed) - total
        count = _walk(
            seeds[i : i + 1],
            view,
            follows,
            backward,
            max_depth,
            budget,
            scanned,
            crossed[total:],
            depths[total:],
        )
        if count < 0:
            return -1
        scanned[seeds[i]] = 0
        for at in range(total, total + count):
            scanned[view[2][crossed[at]]] = 0
        total += count
        ends[i] = total
    return total


def walk(
    graph: Graph, seeds: Array, *, backward: bool, depth: int | None = None, wanted: int | None = None
) -> tuple[Array, Array]:
    """The links crossed from the seeds, and the step at which each was. A link may come twice.

    The first step covers a whole seed. After that, going back only links up to the moment of the last one
    count, and going forward only links from then on. Unless `wanted` says otherwise, logged seeds follow
    logged links, and kernel seeds all kinds.
    """
    if wanted is None:
        logged = graph.is_logged(seeds)
        parts = [
            walk(graph, seeds[which], backward=backward, depth=depth, wanted=kinds_of_link)
            for which, kinds_of_link in ((logged, kinds.LOGGED_LINKS), (~logged, kinds.ALL_LINKS))
        ]
        return np.r_[parts[0][0], parts[1][0]], np.r_[parts[0][1], parts[1][1]]

    view, max_depth = _view(graph, backward), _UNBOUNDED if depth is None else min(depth, _UNBOUNDED)
    # A short walk is over in plain Python before numba would have loaded.
    attempts: list[tuple[Callable[..., int], int]] = [(_walk, _UNBOUNDED)]
    if len(seeds) < _PLAIN_PYTHON_STEPS:
        attempts.insert(0, (_walk.python, _PLAIN_PYTHON_STEPS))
    crossed, depths = np.empty((2, len(graph.link_row)), np.int32)
    for run, budget in attempts:
        scanned = np.zeros(len(graph), np.int32)
        count = run(
            seeds.astype(np.int32),
            view,
            _follows(wanted, backward),
            backward,
            max_depth,
            budget,
            scanned,
            crossed,
            depths,
        )
        if count >= 0:
            break
    return crossed[:count].copy(), depths[:count].copy()


def reached(
    graph: Graph, seeds: Array, *, backward: bool, depth: int | None = None, wanted: int | None = None
) -> Array:
    """The nodes at the far end of the links crossed, with repeats."""
    links, _ = walk(graph, seeds, backward=backward, depth=depth, wanted=wanted)
    return (graph.source if backward else graph.target)[links]


def reached_by_each(
    graph: Graph, seeds: Array, *, backward: bool, wanted: int, depth: int | None, most_links: int
) -> tuple[Array, Array, Array] | None:
    """Distinct pairs of a seed's position and another node that it reaches, with the fewest steps between.

    None if the walks together would cross more than `most_links`.
    """
    (crossed, depths), ends = np.empty((2, most_links), np.int32), np.zeros(len(seeds), np.int64)
    view, scanned = _view(graph, backward), np.zeros(len(graph), np.int32)
    count = _walk_each(
        seeds.astype(np.int32),
        view,
        _follows(wanted, backward),
        backward,
        depth or _UNBOUNDED,
        scanned,
        crossed,
        depths,
        ends,
    )
    if count < 0:
        return None
    owner, node = np.repeat(np.arange(len(seeds)), np.diff(ends, prepend=0)), view[2][crossed[:count]]
    _, first = np.unique(owner << 32 | node, return_index=True)
    first = first[node[first] != seeds[owner[first]]]
    return owner[first], node[first], depths[first]
