"""From an ISR, a DPC or a thread run to each activity that logged an event in it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decoders.base.arrays import Array, take
from navigator.graph.kernel_nodes import KernelNodes
from navigator.graph.links import Links

_BLOCK_ROWS = 1 << 17


def find(nodes: KernelNodes) -> Iterator[Links]:
    for rows in np.array_split(nodes.entered, len(nodes.entered) // _BLOCK_ROWS + 1):
        yield links_to(nodes, rows, nodes.node_of.take(rows))


def links_to(nodes: KernelNodes, rows: Array, targets: Array) -> Links:
    """From what each event ran in to a node of that event."""
    source = nodes.context.take(rows)
    # After a lost context switch, the run that seems current belongs to another thread.
    tids = take(nodes.runs.tid, np.maximum(source - nodes.runs.first_node, -1))
    fits = (tids < 0) | (tids == nodes.timeline.tid[rows])
    return Links(source[fits], targets[fits], rows[fits])
