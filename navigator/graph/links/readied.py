"""From what made a thread ready to that thread's next run."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decoders.base.arrays import take
from decoders.base.intern import Interner
from navigator.graph.following import next_of_kind
from navigator.graph.kernel_nodes import KernelNodes
from navigator.graph.links import Links


def find(nodes: KernelNodes) -> Iterator[Links]:
    timeline, runs = nodes.timeline, nodes.runs
    readies = timeline.kernel.readies
    ready_rows = readies.rows
    rows = np.r_[ready_rows, runs.rows]
    order = np.argsort(rows, kind="stable")
    threads = Interner().add(np.r_[readies.tid, runs.tid][order], timeline.machine(rows[order]) + 1)
    asks = order < len(ready_rows)
    run = take(order, next_of_kind(threads, asks)[asks]) - len(ready_rows)
    source = nodes.context(ready_rows)
    # With the flag a DPC did it, even if the trace lacks that DPC: the thread was only interrupted.
    known = (run >= 0) & (source >= 0) & ~(readies.from_dpc & (source >= runs.first_node))
    yield Links(source[known], runs.first_node + run[known], ready_rows[known])
