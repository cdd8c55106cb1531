"""Finds the returns: the links that a DAG of the graph must leave out."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, ranges
from decoders.base.jit import kernel
from navigator.graph.layer import LinkTable
from navigator.graph.lists import bucket

_DONE = 2**31 - 1


@kernel
def _components(roots: Array, offsets: Array, targets: Array, component: Array, work: Array) -> None:
    """Tarjan's strongly connected components, without recursion, of the nodes that `roots` lead to.

    `work` is four rows of zeros.
    """
    low, cursor, path, open_nodes = work[0], work[1], work[2], work[3]
    visits = opened = 0
    for root in roots:
        if low[root]:
            continue
        path[0], depth = root, 1
        while depth:
            node = path[depth - 1]
            if not low[node]:
                visits += 1
                low[node] = component[node] = visits
                cursor[node] = offsets[node]
                open_nodes[opened] = node
                opened += 1
            if cursor[node] < offsets[node + 1]:
                target = targets[cursor[node]]
                if low[target]:
                    low[node] = min(low[node], low[target])
                    cursor[node] += 1
                else:
                    path[depth] = target
                    depth += 1
                continue
            depth -= 1
            if low[node] == component[node]:
                member = -1
                while member != node:
                    opened -= 1
                    member = open_nodes[opened]
                    low[member], component[member] = _DONE, component[node]


def find_returns(links: LinkTable, seen: Array, node_ids: Array, ids: Array, first_kernel_node: int) -> Array:
    """The links that lie within a cycle and point to an older node or to their own.

    The kernel's links point forward in time and never from a logged node. So they are part of a cycle only
    where a socket wakes a thread.
    """
    logged = np.flatnonzero(links.source < first_kernel_node)
    source, target = (ends.take(logged).astype(np.intp) for ends in (links.source, links.target))
    # A link on a cycle leaves a node that has a cause, and enters one that has an effect.
    has_cause, has_effect = np.zeros((2, len(seen)), np.bool_)
    has_cause[target] = has_effect[source] = True
    between = np.flatnonzero(has_cause[source] & has_effect[target])
    suspects = between[seen[target[between]] <= seen[source[between]]]
    roots = np.r_[target[suspects], target[target >= first_kernel_node]].astype(np.int32)
    if not len(roots):
        return np.zeros(0, np.int64)

    offsets, outgoing = bucket(links.source, len(seen))
    component = np.zeros(len(seen), np.int32)
    _components(roots, offsets, links.target[outgoing], component, np.zeros((4, len(seen)), np.int32))
    reached = np.flatnonzero(component)
    found = outgoing[ranges(offsets[reached], offsets[reached + 1])]
    source, target = links.source[found], links.target[found]
    suspect = (component[source] == component[target]) & (seen[target] <= seen[source])
    found, source, target = found[suspect], source[suspect], target[suspect]
    older = seen[target] < seen[source]
    for tie in np.flatnonzero(seen[target] == seen[source]).tolist():
        older[tie] = _rank(target[tie], node_ids, ids) <= _rank(source[tie], node_ids, ids)
    returns: Array = found[older]
    return returns


def _rank(node: int, node_ids: Array, ids: Array) -> tuple[bytes, int]:
    """Orders the nodes that one event mentions first, as the texts of their IDs do."""
    raw = ids[node_ids[node]].tobytes() if node_ids[node] >= 0 else b""
    return raw[3::-1] + raw[5:3:-1] + raw[7:5:-1] + raw[8:], int(node)
