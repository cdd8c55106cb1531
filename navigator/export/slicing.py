"""What a slice of a trace needs, besides the selected events, to read as they did in the whole."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct, groups, ranges, take
from decoders.etl.event_type import EventType
from decoders.etl.roles import Role
from decoders.schemas.catalog import carries_schema
from decoders.schemas.model import EventSchema
from navigator.base.progress import Progress
from navigator.export.slice_check import misread_rows
from navigator.graph import kinds
from navigator.graph.graph import Graph
from navigator.graph.kinds import PACKET
from navigator.model import Model
from navigator.system import carried_marks
from navigator.system.io.needs import io_rows_needed
from navigator.system.methods import Methods
from navigator.system.network.building import network_of
from navigator.system.network.layer import Source
from navigator.system.packets import frames
from navigator.system.processes import described_processes
from navigator.system.scheduling import left_out
from navigator.system.scheduling.cpu_runs import cpu_runs
from navigator.system.stacks.join import stack_rows_needed
from navigator.system.stacks.reading import read_stacks

_DESCRIPTIONS = ("Process/", "Image/", "ImageID", "PerfInfo/SetInterval", "PerfInfo/Collection")
_DRIVES = ("SysConfig/VolumeMapping", "SystemConfig/LogDisk")
_PKTMON_NAMES = ((frames.PKTMON, frames.COMPONENT), (frames.PKTMON, frames.EDGE_COUNTERS))
_MOST_ROUNDS = 16


def with_context(model: Model, selected: Array, progress: Progress) -> Array:
    """A mask of the selected events and all that they need."""
    timeline, graph, kept = model.timeline, model.graph, selected.copy()
    # A thread that is never switched out runs until the trace's last event, whose time any marks share.
    runs, last = graph.runs, len(timeline) - 1
    while last and timeline.types[timeline.type[last]].provider == carried_marks.PROVIDER:
        last -= 1
    kept[last] |= selected[graph.first[runs][graph.last[runs] == len(timeline) - 1]].any()
    _add_provider_names(model, kept)
    _add_socket_names(model, kept)
    kept[io_rows_needed(model, kept)] = True
    _add_process_records(model, kept)
    kept[stack_rows_needed(timeline, kept)] = True
    _add_witnesses(model, kept, progress)
    _add_calls(graph, kept)
    _add_runs(graph, kept)
    _add_compact_switches(model, kept)
    kept[stack_rows_needed(timeline, kept)] = True
    _add_methods(model, kept, progress)

    describes = np.array(
        [_describes(*pair) for pair in zip(timeline.types, model.payloads.schemas, strict=True)]
    )
    threads = timeline.rows_of_types(
        model.payloads.types_where(lambda schema: schema.is_kernel and "ThreadId" in schema.paths)
        & model.payloads.types_where(lambda schema: schema.name.startswith("Thread/"))
    )
    partial = frames.is_partial(model.payloads)
    describes |= partial & partial[timeline.type[kept]].any()
    kept[threads] = kept[timeline.rows_of_types(describes)] = True
    return kept


def _describes(kind: EventType, schema: EventSchema) -> bool:
    is_system = schema.is_kernel or schema.provider_name == "KernelTraceControl"
    return (
        carries_schema(kind)
        or kind.provider == left_out.PROVIDER
        or (is_system and schema.name.startswith((*_DESCRIPTIONS, *_DRIVES)))
        or (kind.provider, kind.id) in _PKTMON_NAMES
    )


def _add_provider_names(model: Model, kept: Array) -> None:
    """An event that carries its provider's name, where the kept ones of that provider have only its GUID."""
    timeline, payloads = model.timeline, model.payloads
    is_kept = np.bincount(timeline.type[kept], minlength=len(timeline.types)) > 0
    described = zip(timeline.types, payloads.provider_aliases, strict=True)
    for guid in {kind.provider for kind, aliases in described if len(aliases) > 1}:
        own = np.array([kind.provider == guid for kind in timeline.types])
        naming = own & np.array([bool(kind.traits) for kind in timeline.types])
        if (own & is_kept).any() and not (naming & is_kept).any():
            kept[timeline.rows_of_types(naming)[:1]] = True


def _add_socket_names(model: Model, kept: Array) -> None:
    """Most of TCPIP's and AFD's events have only a handle, and need those that gave it its ends."""
    if not len(model.graph.network.packet_of):
        return
    events = network_of(model.payloads).events
    for source in (Source.TCPIP, Source.AFD):
        own = (events.source == source) & (events.connection >= 0)
        naming = (
            own & events.gives_ends & np.isin(events.connection, events.connection[own & kept[events.row]])
        )
        at = np.flatnonzero(naming)
        # One of each type is enough, since some types give the ends with every segment.
        keys = events.connection[at].astype(np.int64) << 32 | model.timeline.type[events.row[at]]
        kept[events.row[at[np.unique(keys, return_index=True)[1]]]] = True


def _add_process_records(model: Model, kept: Array) -> None:
    """Those of Kernel-Process, for the processes that it alone describes."""
    processes = described_processes(model.payloads).processes
    rows = np.stack([processes.first_row, processes.end_row])
    is_provider = np.array([kind.kind == "event" for kind in model.timeline.types])
    rows = rows[:, (is_provider[model.timeline.type[rows]] | (rows < 0)).all(axis=0)]
    kept[rows[rows >= 0]] = True


def _add_methods(model: Model, kept: Array, progress: Progress) -> None:
    """The records of the .NET methods and modules that kept stacks and pointers lie in.

    A load belongs to the activity that caused it, and so brings further events, with stacks of their own.
    """
    methods, is_done = model.inventory.methods, np.zeros_like(kept)
    while methods and not kept[needed := _method_rows(model, methods, kept & ~is_done)].all():
        kept[needed] = True
        is_done = kept.copy()
        _add_witnesses(model, kept, progress)
        kept[stack_rows_needed(model.timeline, kept & ~is_done)] = True


def _method_rows(model: Model, methods: Methods, selected: Array) -> Array:
    stacks = read_stacks(model, selected)
    needed = [methods.rows_needed(stacks.addresses, stacks.frame_rows)]
    own = methods.of_processes(np.flatnonzero(selected))
    for number, at in groups(model.timeline.type[own]):
        for path, chain in model.payloads.schemas[number].paths.items():
            if chain[-1].is_address:
                rows, values = model.payloads.read_columns({number: path}, own[at])[number]
                if any(field.is_array for field in chain):
                    rows = np.repeat(rows, values.list.len().fill_null(0).to_numpy())
                    values = values.filter(values.list.len() > 0).explode()
                needed.append(methods.rows_needed(values.fill_null(0).to_numpy().astype(np.uint64), rows))
    return np.concatenate(needed)


def _nodes_around(graph: Graph, rows: Array) -> Array:
    """A mask of the nodes that these events belong to or ran in."""
    nodes = np.zeros(len(graph), np.bool_)
    for found in (graph.node_of[rows], graph.context(rows)):
        nodes[found[found >= 0]] = True
    return nodes


def _add_calls(graph: Graph, kept: Array) -> None:
    """The ISRs and DPCs that events ran in, those nested with them, and those that they queue or follow."""
    nodes = _nodes_around(graph, np.flatnonzero(kept))
    nodes[graph.logged] = nodes[graph.runs] = False
    queued = np.flatnonzero(graph.is_kind(slice(None), "queued"))
    queued = queued[graph.call_of(graph.source[queued]) >= 0]
    source, target = graph.source[queued], graph.target[queued]
    nodes[source[nodes[target]]] = True

    # A DPC that queues itself would bring all its runs, so only an ISR always comes with its DPC.
    from_isr = graph.kind[source] == kinds.ISR
    around = graph.context(graph.call_rows)
    nested = np.flatnonzero(graph.call_of(around) >= 0)
    ones, others = np.r_[source[from_isr], graph.call_nodes(nested)], np.r_[target[from_isr], around[nested]]
    while len(uneven := np.flatnonzero(nodes[ones] != nodes[others])):
        nodes[ones[uneven]] = nodes[others[uneven]] = True
    kept[graph.first[nodes]] = True
    kernel = graph.timeline.kernel
    executes = kernel.dpc_queue.rows[graph.timeline.role(kernel.dpc_queue.rows) == Role.DPC_EXECUTE]
    markers = np.r_[kernel.wdf_markers.rows, executes]
    kept[markers[take(nodes, graph.context(markers), False)]] = True


def _add_runs(graph: Graph, kept: Array) -> None:
    """The context switches on both sides of each event, which give it its thread run and an ISR its process.

    Then the proof of each kernel link between what is kept.
    """
    timeline, rows = graph.timeline, np.flatnonzero(kept)
    nodes = _nodes_around(graph, rows)
    switches = timeline.kernel.switches.rows
    by_lane = dict(groups(timeline.lane(switches)))
    for lane, at in groups(timeline.lane(rows)):
        if lane in by_lane:
            own = switches[by_lane[lane]]
            after = distinct(np.searchsorted(own, rows[at], "right"))
            kept[own[after[after > 0] - 1]] = kept[own[after[after < len(own)]]] = True
    is_kernel_link = ~graph.of_kinds(slice(None), kinds.LOGGED_LINKS | 1 << kinds.RAN_IN)
    kept[graph.link_row[is_kernel_link & nodes[graph.source] & nodes[graph.target]]] = True


def _add_compact_switches(model: Model, kept: Array) -> None:
    """The batches that hold the switches on both sides of each event. They are logged later."""
    timeline = model.timeline
    if Role.COMPACT_SWITCHES in timeline.role_of_type:
        runs, rows = cpu_runs(model), np.flatnonzero(kept)
        pieces = runs.at(timeline.lane(rows), timeline.time_ns[rows])
        batches = runs.row[np.r_[pieces, np.minimum(pieces + 1, len(runs.row) - 1)]]
        kept[batches[batches >= 0]] = True


def _add_witnesses(model: Model, kept: Array, progress: Progress) -> None:
    """Directions, lifetimes and the keys of spans are decided by the events present.

    This links the slice and, where it differs from the whole, adds the outline of the activities at fault.
    If that is not enough, it adds ever more events of those types.
    """
    timeline, ends, added = model.timeline, _Ends(model.graph), np.flatnonzero(kept)
    for attempt in range(_MOST_ROUNDS):
        progress("Slicing", attempt / _MOST_ROUNDS)
        ends.add(kept, added)
        wrong = misread_rows(model, np.flatnonzero(kept))
        if not len(wrong):
            return
        added = np.r_[wrong, _outline(model.graph, wrong)]
        for number in _deciding_types(model, added, attempt):
            alike = np.flatnonzero(timeline.type == number)
            # Neighbours in time, since a key shows itself only where operations overlap.
            middle = np.searchsorted(alike, wrong[0])
            added = np.r_[added, alike[max(middle - 4**attempt, 0) : middle + 4**attempt]]
        kept[added] = True


def _deciding_types(model: Model, rows: Array, attempt: int) -> list[int]:
    """At first none; then those of these events, their providers' Starts and Stops, and at last all."""
    types, own = model.timeline.types, distinct(model.timeline.type[rows]).tolist()
    providers = {types[number].provider for number in own}
    return [
        number
        for number, (kind, schema) in enumerate(zip(types, model.payloads.schemas, strict=True))
        if (attempt > 0 and number in own)
        or (attempt > 2 and kind.provider in providers and kind.opcode in (kinds.START, kinds.STOP))
        or (attempt > 10 and not schema.is_kernel)
    ]


class _Ends:
    """Finds the events that an activity's or a span's times rest on."""

    def __init__(self, graph: Graph) -> None:
        self._graph, spans = graph, graph.spans
        self._is_done = np.zeros(len(graph), np.bool_)
        self._is_packet = np.array([name == PACKET for name in graph.kind_names])[graph.kind]
        # The event that closes a `linked` span is no half by itself, and so does not need the Start.
        whole, paired = (np.flatnonzero(spans.status <= status) for status in (kinds.LINKED, kinds.OK))
        halves = np.r_[spans.start[whole], spans.stop[paired], spans.repeat_rows]
        order = np.argsort(halves, kind="stable")
        self._halves = halves[order]
        self._partners = np.r_[spans.stop[whole], spans.start[paired], spans.repeat_originals][order]

    def add(self, kept: Array, rows: Array) -> None:
        """For these kept rows, and in turn for all that they bring."""
        graph = self._graph
        while len(rows):
            nodes = graph.nodes_at(rows)
            nodes = nodes[(graph.is_logged(nodes)) & ~self._is_done[nodes]]
            self._is_done[nodes] = True
            rows = rows.astype(self._halves.dtype)
            partners = ranges(self._halves.searchsorted(rows), self._halves.searchsorted(rows, "right"))
            sightings = graph.events_of(nodes[self._is_packet[nodes]])
            needed = np.r_[graph.first[nodes], graph.last[nodes], self._partners[partners], sightings]
            rows = distinct(needed[~kept[needed]])
            kept[rows] = True


def _outline(graph: Graph, rows: Array) -> Array:
    """For the activities that these events name: first two and last events, first links, and spans' ends."""
    links = np.flatnonzero(np.isin(graph.link_row, rows) & graph.of_kinds(slice(None), kinds.LOGGED_LINKS))
    nodes = distinct(np.r_[graph.nodes_at(rows), graph.source[links], graph.target[links]])
    nodes, found = nodes[graph.is_logged(nodes)], []
    for offsets, items, row_of in (
        (graph.member_offsets, graph.members, None),
        (graph.in_offsets, graph.in_links, graph.link_row),
        (graph.out_offsets, graph.out_links, graph.link_row),
    ):
        start, end = offsets[nodes], offsets[nodes + 1]
        for at in (start, start + 1, end - 1):
            chosen = items[at[(start <= at) & (at < end)]]
            found.append(chosen if row_of is None else row_of[chosen])
    own = graph.span[nodes][graph.span[nodes] >= 0]
    # An activity that the capture began in takes its name from those that it saw start.
    spans, all_own = graph.spans, graph.span[graph.span >= 0]
    started = all_own[spans.start[all_own] >= 0]
    for name in distinct(spans.name[own[spans.start[own] < 0]]):
        own = np.r_[own, started[spans.name[started] == name][:1]]
    outline = np.concatenate([*found, spans.start[own], spans.stop[own]])
    return outline[outline >= 0]
