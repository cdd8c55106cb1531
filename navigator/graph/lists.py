"""Each node's events and links as lists. Walks need them, and counting and ranking do not, so they are layers
of their own."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, frozen, sorted_with_order
from decoders.base.jit import kernel
from decoders.base.tables import array_record
from navigator.graph.layer import LinksLayer, MemberTable
from navigator.index.store import Layer

_FEW_KEYS = 1 << 20
"""NumPy sorts these sooner than numba loads."""


@array_record
class NodeLists(Layer):
    """Node `n` has `items[offsets[n]:offsets[n + 1]]`, in time order."""

    needs = (LinksLayer,)

    offsets: Array
    items: Array


class Members(NodeLists):
    suffix = "members"


class Outgoing(NodeLists):
    suffix = "outgoing"


class Incoming(NodeLists):
    suffix = "incoming"


@kernel
def _bucket(keys: Array, offsets: Array, order: Array) -> None:
    """A stable counting sort that leaves out negative keys. `offsets` starts as zeros."""
    for i in range(len(keys)):
        if keys[i] >= 0:
            offsets[keys[i] + 2] += 1
    for key in range(2, len(offsets)):
        offsets[key] += offsets[key - 1]
    for i in range(len(keys)):
        if keys[i] >= 0:
            order[offsets[keys[i] + 1]] = i
            offsets[keys[i] + 1] += 1


def bucket(keys: Array, count: int) -> tuple[Array, Array]:
    """The positions of key `k`, ascending, are `order[offsets[k]:offsets[k + 1]]`."""
    if len(keys) < _FEW_KEYS and not _bucket.loaded:
        ascending, order = sorted_with_order(keys)
        offsets = ascending.searchsorted(np.arange(count + 1))
        return (offsets - offsets[0]).astype(np.int32), order[offsets[0] :].astype(np.int32)
    offsets, order = np.zeros(count + 2, np.int32), np.empty(len(keys), np.int32)
    _bucket(frozen(keys), offsets, order)
    return offsets[:-1], order[: offsets[-1]]


def members_of(node_of: Array, further: MemberTable, node_count: int) -> Members:
    offsets, rows = bucket(node_of, node_count)
    if not len(further.row):
        return Members(offsets, rows)
    rows, nodes = np.r_[rows, further.row], np.r_[node_of[rows], further.node]
    order = np.argsort(rows, kind="stable")
    offsets, at = bucket(nodes[order], node_count)
    return Members(offsets, rows[order][at])
