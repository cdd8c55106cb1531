"""From an ISR, a DPC or a thread run to each activity that logged an event in it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decoders.base.arrays import Array, blocks, frozen
from decoders.base.jit import kernel
from decoders.base.workers import in_parallel
from navigator.graph.kernel_nodes import KernelNodes
from navigator.graph.links import Links


@kernel
def _enter(node_of: Array, contexts: Array, last_context: Array, entered: Array) -> int:
    """Lists in `entered` the events at which an activity is first seen in a context, since it was in another.

    `last_context` is by logged node, and carries over to the next block.
    """
    count = 0
    for i in range(len(contexts)):
        node, context = node_of[i], contexts[i]
        if context >= 0 and 0 <= node < len(last_context):
            # Whether it enters cannot be predicted, so this does without a branch.
            entered[count] = i
            count += 1 if last_context[node] != context else 0
            last_context[node] = context
    return count


def find(nodes: KernelNodes) -> Iterator[Links]:
    last_context = np.full(nodes.calls.first_node, -1, np.int32)

    def entries(block: slice) -> Array:
        entered = np.empty(block.stop - block.start, np.int64)
        count = _enter(frozen(nodes.node_of[block]), frozen(nodes.contexts[block]), last_context, entered)
        return np.asarray(entered[:count] + block.start)

    if len(last_context):
        in_turn = map(entries, blocks(len(nodes.contexts)))
        yield from in_parallel(lambda rows: links_to(nodes, rows, nodes.node_of.take(rows)), in_turn)


def links_to(nodes: KernelNodes, rows: Array, targets: Array) -> Links:
    """From what each event ran in to a node of that event."""
    source, first_run = nodes.context(rows), nodes.runs.first_node
    # After a lost context switch, the run that seems current belongs to another thread.
    in_runs = np.flatnonzero(source >= first_run)
    foreign = in_runs[
        nodes.runs.tid.take(source.take(in_runs) - first_run) != nodes.timeline.tid[rows[in_runs]]
    ]
    columns = source, targets, rows.astype(np.int32)
    source, targets, rows = (np.delete(own, foreign) for own in columns) if len(foreign) else columns
    return Links(source, targets, rows)
