"""From what queued a DPC to that DPC: exactly where the trace has queue events, and otherwise by a guess."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decoders.base.arrays import Array, groups, take
from decoders.base.intern import Interner
from decoders.etl.roles import Role
from navigator.graph import kinds
from navigator.graph.following import next_in_group, next_of_kind
from navigator.graph.kernel_nodes import KernelNodes
from navigator.graph.links import Links


def find(nodes: KernelNodes) -> Iterator[Links]:
    if not len(nodes.calls.rows):
        return
    links, explained = _by_key(nodes)
    yield links
    yield _by_module(nodes, explained)


def _by_key(nodes: KernelNodes) -> tuple[Links, Array]:
    """Links from DPC queue events, and which calls have such an event and so need no guess."""
    timeline, calls = nodes.timeline, nodes.calls
    explained = np.zeros(len(calls.rows), np.bool_)
    queue = timeline.kernel.dpc_queue
    rows = queue.rows
    if not len(rows):
        return Links(rows, rows, rows), explained
    enqueues = timeline.role(rows) == Role.DPC_ENQUEUE
    keys = Interner().add(queue.key, timeline.machine(rows) + 1)
    following = next_of_kind(keys, enqueues)
    executed = following[enqueues & (following >= 0)]
    rows, execute = rows[enqueues & (following >= 0)], rows[executed]
    # The execute event is logged at the DPC's entry: inside it, or just before.
    dpc, dpcs = np.full(len(rows), -1), np.flatnonzero(calls.role != Role.ISR)
    by_lane = dict(groups(timeline.lane(calls.rows[dpcs])))
    for lane, at in groups(timeline.lane(execute)):
        own = dpcs[by_lane.get(lane, dpcs[:0])]
        dpc[at] = np.r_[own, -1][np.searchsorted(calls.rows[own], execute[at])]
    # If the DPC's own record was lost, the next one is somebody else's.
    dpc[calls.called[dpc] != queue.routine[executed]] = -1
    explained[dpc[dpc >= 0]] = True
    source, target = nodes.context(rows), calls.first_node + dpc
    known = (dpc >= 0) & (source >= 0) & (timeline.time_ns[rows] <= calls.entry_ns[dpc]) & (source != target)
    return Links(source[known], target[known], rows[known]), explained


def _by_module(nodes: KernelNodes, explained: Array) -> Links:
    """The latest claimed ISR of a module on a CPU queues that module's next DPC there."""
    timeline, inventory, calls = nodes.timeline, nodes.inventory, nodes.calls
    # The two WDF markers are captured apart. With just one, an ISR and its DPC share only the framework.
    one_marker = (Role.WDF_ISR in timeline.role_of_type) != (Role.WDF_DPC in timeline.role_of_type)
    module = inventory.module(inventory.image(calls.called, calls.rows) if one_marker else calls.image)
    is_isr = calls.role == Role.ISR
    at = np.flatnonzero(np.where(is_isr, calls.claimed, calls.role != Role.TIMER_DPC) & (module >= 0))
    # ISRs by exit and DPCs by entry, since an ISR that interrupts a DPC queues the one after it.
    at = at[np.argsort(np.where(is_isr, calls.exit_ns, calls.entry_ns)[at], kind="stable")]
    dpc = take(at, next_in_group(Interner().add(timeline.lane(calls.rows[at]), module[at] + 1)))
    linked = is_isr[at] & (dpc >= 0) & ~is_isr[dpc] & ~explained[dpc]
    isr, dpc = at[linked], dpc[linked]
    return Links(calls.first_node + isr, calls.first_node + dpc, calls.rows[isr], kinds.INFERRED)
