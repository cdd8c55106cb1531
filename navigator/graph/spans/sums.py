"""Sums of nested spans: by name, and by path of names. Halves and doubtful spans have no time to add."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decoders.base.arrays import Array, groups, sorted_with_order
from navigator.graph.graph import Spans
from navigator.graph.spans.nesting import NestingLayer


def timed(spans: Spans, which: Array) -> Array:
    """Those of the spans whose durations count."""
    return which[(spans.duration_ns[which] >= 0) & ~spans.is_doubtful(which)]


def _sums(keys: Array, values: Array, count: int) -> Array:
    """-1 for a key that has no values."""
    sums = np.zeros(count, np.int64)
    np.add.at(sums, keys, values)
    return np.where(np.bincount(keys, minlength=count) > 0, sums, -1)


def times_by_name(spans: Spans, nesting: NestingLayer, which: Array) -> tuple[Array, Array]:
    """Total and self time, or -1. A span inside another of these with its name adds nothing to the total."""
    which = timed(spans, which)
    name, duration_ns = spans.name[which], spans.duration_ns[which]
    nested = np.flatnonzero(
        (nesting.parent[which] >= 0) | (nesting.end_rank[which] > nesting.rank[which] + 1)
    )
    # Each name gets a stretch of ranks to itself, so that one pass serves all.
    offset = name[nested].astype(np.int64) * len(spans)
    ranks, order = sorted_with_order(offset + nesting.rank[which[nested]])
    reach = np.maximum.accumulate((offset + nesting.end_rank[which[nested]])[order])
    duration_ns[nested[order[1:][ranks[1:] < reach[:-1]]]] = 0
    return _sums(name, duration_ns, len(spans.names)), _sums(name, nesting.self_ns[which], len(spans.names))


def side_by_side_ns(spans: Spans, nesting: NestingLayer, which: Array) -> int:
    """By how much the children of these spans outlast the time that they cover, since they overlap."""
    which = timed(spans, which)
    covered_ns = spans.duration_ns[which].sum() - nesting.self_ns[which].sum()
    return int(spans.duration_ns[nesting.children(which)].clip(0).sum() - covered_ns)


@dataclass(frozen=True)
class SpanTree:
    """Some spans, summed by their path in the whole trace. The arrays go by path, and a time can be -1."""

    spans: Spans
    nesting: NestingLayer
    selected: Array
    count: Array
    """Whole spans."""
    unmatched: Array
    doubtful: Array
    guessed: Array
    """Spans and halves whose place under their parent is a guess."""
    total_ns: Array
    self_ns: Array

    @classmethod
    def of(cls, spans: Spans, nesting: NestingLayer, which: Array) -> SpanTree:
        paths, path = len(nesting.path_name), nesting.path[which]
        is_whole, sound = spans.duration_ns[which] >= 0, timed(spans, which)
        count, unmatched, doubtful, guessed = (
            np.bincount(path[mask], minlength=paths)
            for mask in (is_whole, ~is_whole, spans.is_doubtful(which), nesting.is_guess[which])
        )
        total_ns, self_ns = (
            _sums(nesting.path[sound], values[sound], paths)
            for values in (spans.duration_ns, nesting.self_ns)
        )
        return cls(spans, nesting, which, count, unmatched, doubtful, guessed, total_ns, self_ns)

    @cached_property
    def weight_ns(self) -> Array:
        """The total, or the sum of the weights below if that is more, as for a path that is not selected."""
        weight_ns, below_ns = self.total_ns.clip(0).tolist(), [0] * (len(self.count) + 1)
        for path, parent in reversed(list(enumerate(self.nesting.path_parent.tolist()))):
            weight_ns[path] = max(weight_ns[path], below_ns[path])
            below_ns[parent] += weight_ns[path]
        return np.array(weight_ns, np.int64)

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        parent = self.nesting.path_parent
        is_shown, parents = [*(self.count + self.unmatched > 0).tolist(), False], parent.tolist()
        for path in reversed(range(len(parents))):
            is_shown[parents[path]] |= is_shown[path]
        shown = np.flatnonzero(is_shown[:-1])
        shown = shown[np.lexsort((-self.count[shown], -self.weight_ns[shown]))]
        return {above: shown[at].tolist() for above, at in groups(parent[shown])}

    def children(self, path: int = -1) -> list[int]:
        """Those that have a selected span or lead to one, the longest first. By default, the roots."""
        return self._children.get(path, [])

    def walk(self) -> tuple[Array, Array]:
        """The paths, depth first, and the depth of each."""
        found, pending = [], [(path, 0) for path in reversed(self.children())]
        while pending:
            found.append(pending.pop())
            path, depth = found[-1]
            pending += [(child, depth + 1) for child in reversed(self.children(path))]
        paths, depths = np.array(found, np.int64).reshape(-1, 2).T
        return paths, depths

    def name(self, path: int) -> str:
        return self.spans.names[int(self.nesting.path_name[path])]

    def names(self, path: int) -> list[str]:
        """From the root down."""
        found = []
        while path >= 0:
            found.append(self.name(path))
            path = int(self.nesting.path_parent[path])
        return found[::-1]

    def spans_at(self, path: int) -> Array:
        return self.selected[self.nesting.path[self.selected] == path]  # type: ignore[no-any-return]
