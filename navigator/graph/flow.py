"""The graph folded by name: a box for each name, and an arrow for each kind of link between two."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from decoders.base.arrays import Array, distinct, groups
from decoders.base.workers import in_parallel
from navigator.base.percentiles import percentiles
from navigator.graph import kinds
from navigator.graph.flow_order import causal_order
from navigator.graph.graph import Graph
from navigator.graph.link_delays import UNKNOWN, link_delays_ns

_BLOCK_LINKS = 1 << 17
"""Small enough for the work on a block to stay in the processor's cache."""


@dataclass(frozen=True)
class Box:
    name: str
    count: int
    label: int
    """What `Flow.labels` has for its nodes."""
    is_kernel: bool


@dataclass(frozen=True, eq=False)
class Arrow:
    source: int
    """Like `target`, a position among the boxes."""
    target: int
    kind: str
    links: Array = field(repr=False)
    """The first link of each pair of activities, in time order."""
    evidence: str
    """That of the least sure link."""
    guessed: int
    p50_ns: int | None
    p99_ns: int | None
    max_ns: int | None
    slowest_link: int
    """The first link, if no delay is known."""

    @property
    def count(self) -> int:
        return len(self.links)


@dataclass(frozen=True, eq=False)
class Flow:
    boxes: list[Box]
    """Causes before their effects, and then those with no arrow, the most frequent first."""
    arrows: list[Arrow]
    """By source, then by target."""
    slowest: Arrow | None
    labels: Array = field(repr=False)
    """By node. -1 for one that is left out."""

    def nodes(self, box: Box) -> Array:
        return np.flatnonzero(self.labels == box.label)


def fold(graph: Graph, labels: Array, names: Sequence[str], links: Array) -> Flow:
    """`labels` has a position in `names` for each node, or -1. `links` ascend, and join labelled nodes."""
    arrows = [
        arrow
        for found in in_parallel(partial(_arrows_of_kind, graph, labels, len(names)), _by_kind(graph, links))
        for arrow in found
    ]
    arrows.sort(key=lambda arrow: int(arrow.links[0]))
    logged_counts, kernel_counts = (
        np.bincount(part + 1, minlength=len(names) + 1)[1:] for part in np.split(labels, [graph.logged_count])
    )
    counts = logged_counts + kernel_counts
    linked = causal_order((arrow.source, arrow.target) for arrow in arrows)
    frequent = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    position = {label: at for at, label in enumerate(dict.fromkeys([*linked, *frequent]))}
    boxes = [Box(names[label], int(counts[label]), label, not logged_counts[label]) for label in position]
    arrows = [
        replace(arrow, source=position[arrow.source], target=position[arrow.target]) for arrow in arrows
    ]
    arrows.sort(key=lambda arrow: (arrow.source, arrow.target))
    return Flow(boxes, arrows, _slowest(arrows), labels)


def _by_kind(graph: Graph, links: Array) -> list[Array]:
    kind = graph.link_kind(links)
    parts = (links[kind == number] for number in range(len(kinds.LINK_KINDS)))
    return [part for part in parts if len(part)]


def _arrows_of_kind(graph: Graph, labels: Array, label_count: int, links: Array) -> list[Arrow]:
    """Their ends are labels, as yet."""
    links = _without_repeats(graph, links)
    pairs, delays_ns = np.empty((2, len(links)), np.int64)
    for start in range(0, len(links), _BLOCK_LINKS):
        block = slice(start, start + _BLOCK_LINKS)
        source, target = labels[graph.source[links[block]]], labels[graph.target[links[block]]]
        pairs[block] = source.astype(np.int64) * label_count + target
        delays_ns[block] = link_delays_ns(graph, links[block])
    kind, arrows = graph.describe_link(int(links[0])).kind, []
    for pair, at in groups(pairs):
        own, own_ns = links[at], delays_ns[at]
        evidence = graph.link_evidence(own)
        p50_ns, p99_ns, max_ns = percentiles(own_ns[own_ns != UNKNOWN], (50, 99, 100))
        arrows.append(
            Arrow(
                *divmod(pair, label_count),
                kind,
                own,
                kinds.EVIDENCE[evidence.max()],
                int(np.count_nonzero(evidence)),
                p50_ns,
                p99_ns,
                max_ns,
                int(own[own_ns.argmax()]),
            )
        )
    return arrows


def _without_repeats(graph: Graph, links: Array) -> Array:
    """For links of one kind. Repeats are rare, and finding that out is much quicker than merging them."""
    target = graph.target[links]
    ends = target.astype(np.int64) << 32 | graph.source[links]
    ends.sort()
    repeated = distinct(ends[1:][ends[1:] == ends[:-1]] >> 32)
    if not len(repeated):
        return links
    has_repeats = np.zeros(len(graph), np.bool_)
    has_repeats[repeated] = True
    is_kept = ~has_repeats[target]
    is_kept[links.searchsorted(graph.merge_repeats(links[~is_kept])[0])] = True
    return links[is_kept]


def _slowest(arrows: list[Arrow]) -> Arrow | None:
    """Nothing waits during the delay of a `ran-in` link, so such an arrow is never the slowest."""
    waits = [arrow for arrow in arrows if arrow.max_ns and arrow.kind != kinds.LINK_KINDS[kinds.RAN_IN]]
    return max(waits, key=lambda arrow: (arrow.p99_ns, arrow.max_ns), default=None)
