"""The steps that an activity shares with others of its name: its ancestors, and what each leads to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array, distinct
from navigator.base.progress import Progress, silent
from navigator.graph.graph import Graph
from navigator.graph.walk import walk

MOST_ANCESTORS = 500
_MOST_LINKS = 30_000_000
"""Threads that keep waking each other make ancestors of a whole trace, each with a walk as long as it."""


@dataclass(frozen=True)
class SharedStep:
    node: int
    steps_back: int
    count: int
    """The activities of the same name that it leads to, the one that was asked about included."""
    is_exact: bool
    """Whether every link that was followed from it is."""


def shared_steps(
    graph: Graph, node: int, names: Array, wanted: int, progress: Progress = silent
) -> tuple[list[SharedStep], int]:
    """The logged ancestors and then the kernel's, nearest first, and how many further ones were left out.

    `names` has equal numbers for like nodes.
    """
    links, depths = walk(graph, np.array([node]), backward=True, wanted=wanted)
    ancestors, first = np.unique(graph.source[links], return_index=True)
    order = np.lexsort((-graph.link_row[links[first]], depths[first], graph.is_kernel(ancestors)))
    order = order[ancestors[order] != node]
    found: list[SharedStep] = []
    crossed = 0
    for at in order[:MOST_ANCESTORS].tolist():
        if crossed > _MOST_LINKS:
            break
        progress("Counting", len(found) / min(len(order), MOST_ANCESTORS))
        ancestor = int(ancestors[at])
        alike, followed = led_to(graph, ancestor, node, names, wanted)
        is_exact = bool(graph.has_evidence(followed, "exact").all())
        found.append(SharedStep(ancestor, int(depths[first[at]]), len(alike), is_exact))
        crossed += len(followed)
    return found, len(order) - len(found)


def led_to(graph: Graph, ancestor: int, node: int, names: Array, wanted: int) -> tuple[Array, Array]:
    """The nodes like `node` that an ancestor leads to, ascending, and the links that were followed."""
    links, _ = walk(graph, np.array([ancestor]), backward=False, wanted=wanted)
    effects = graph.target[links]
    return distinct(effects[(names[effects] == names[node]) & (effects != ancestor)]), links
