"""ISRs, DPCs and thread runs as nodes."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decoders.base.arrays import Array, take
from decoders.base.tables import rows_of
from decoders.etl.roles import Role
from navigator.graph import kinds
from navigator.graph.contexts import Contexts, context_nodes, find_contexts
from navigator.graph.draft import Draft
from navigator.graph.layer import KernelNodeColumns
from navigator.index.column_files import ColumnFiles
from navigator.index.timeline import Timeline
from navigator.system.inventory import Inventory


class Calls(NamedTuple):
    """All ISRs and DPCs, in order of exit."""

    first_node: int
    rows: Array
    role: Array
    entry_ns: Array
    exit_ns: Array
    called: Array
    """The address that the kernel called, which for a WDF driver is the framework's."""
    claimed: Array
    image: Array
    """That of the driver's own routine, as a row of the inventory's images, or -1."""


class Runs(NamedTuple):
    """Each time that a thread other than the idle one was switched in."""

    first_node: int
    rows: Array
    tid: Array


class KernelNodes(NamedTuple):
    """What the modules in `links` work from."""

    timeline: Timeline
    inventory: Inventory
    calls: Calls
    runs: Runs
    node_of: Array
    contexts: Array
    """As in the layer of contexts."""
    stored: KernelNodeColumns

    def context(self, rows: Array) -> Array:
        """The innermost call or run around each event, or -1."""
        return context_nodes(self.contexts, rows, self.calls.first_node)


class KernelActivity(NamedTuple):
    """What the kernel's records say by themselves, before their nodes have numbers."""

    contexts: Contexts
    role: Array
    """This and the rest are by call."""
    routine: Array
    image: Array


def kernel_activity(timeline: Timeline, inventory: Inventory, files: ColumnFiles) -> KernelActivity:
    """The contexts wait in one of `files` until they are needed, which is past the peak of memory."""
    contexts, calls = find_contexts(timeline), timeline.kernel.calls
    contexts = replace(contexts, context=files.stored(contexts.context))
    role = timeline.role(calls.rows)
    routine = _callbacks(timeline, contexts.context, role, calls.routine)
    image = inventory.image(routine, calls.rows) if len(calls) else np.zeros(0, np.int32)
    return KernelActivity(contexts, role, routine, image)


def add_kernel_nodes(draft: Draft, inventory: Inventory, activity: KernelActivity) -> KernelNodes:
    """Must follow all other nodes: it looks at the activities that are there, and ends the numbering."""
    timeline, (contexts, role, routine, image) = draft.timeline, activity
    logged, switches, context = timeline.kernel.calls, timeline.kernel.switches, contexts.context
    call_rows, run_rows = logged.rows, switches.rows[contexts.run_switches]
    first_call = draft.add_nodes(np.where(role == Role.ISR, kinds.ISR, kinds.DPC), call_rows, call_rows)
    first_run = draft.add_nodes(kinds.RUN, run_rows, contexts.run_ends)
    draft.add_members(call_rows, np.arange(first_call, first_run, dtype=np.int32))
    draft.add_members(run_rows, np.arange(first_run, draft.node_count, dtype=np.int32))
    draft.finish_members()

    entry_ns, exit_ns, parent = contexts.entry_ns, timeline.time_ns.take(call_rows), contexts.parent
    exclusive_ns = exit_ns - entry_ns
    np.subtract.at(exclusive_ns, parent[parent >= 0], exclusive_ns[parent >= 0])
    return KernelNodes(
        timeline,
        inventory,
        Calls(first_call, call_rows, role, entry_ns, exit_ns, logged.routine, logged.claimed != 0, image),
        Runs(first_run, run_rows, switches.new_tid[contexts.run_switches]),
        draft.node_of,
        context,
        KernelNodeColumns(first_call, first_run, entry_ns, np.maximum(exclusive_ns, 0), routine, image),
    )


def _callbacks(timeline: Timeline, context: Array, role: Array, called: Array) -> Array:
    """Each call's routine or, where a WDF marker inside it names one, the driver's callback."""
    routine = called.copy()
    for marker, wanted in ((Role.WDF_ISR, role == Role.ISR), (Role.WDF_DPC, role != Role.ISR)):
        markers = rows_of(
            timeline.kernel.wdf_markers, timeline.role(timeline.kernel.wdf_markers.rows) == marker
        )
        call = take(context, markers.rows)
        fits = take(wanted, np.where(call < len(role), call, -1), False)
        routine[call[fits]] = markers.routine[fits]
    return routine
