"""The critical path: while a thread waits, the path is that of whatever woke it.

All waits at one remove from the start are followed together, so the work is in arrays and not in recursion.
Each step goes back to an earlier event, which is why it ends.
"""

from __future__ import annotations

from dataclasses import replace
from enum import IntEnum

import numpy as np

from decoders.base.arrays import Array, ranges, take
from decoders.base.tables import array_record, concatenated, extended, rows_of
from navigator.graph import kinds
from navigator.graph.graph import Graph
from navigator.graph.waiting.wakers import running_at, wakers_of
from navigator.system.scheduling.layer import PIECES_PER_TURN, State
from navigator.system.scheduling.states import thread_states
from navigator.system.scheduling.waits import Waits
from navigator.system.system import System


class PathState(IntEnum):
    RUNNING = State.RUNNING
    READY = State.READY
    WAITING = State.WAITING
    UNKNOWN = State.UNKNOWN
    DISK = 4
    DPC = 5
    ISR = 6


STATE_NAMES = [state.name.lower() for state in PathState]
_NO_LIMIT = 2**31 - 1


@array_record
class _Legs:
    """Stretches of time whose path is still to be found: that of a call or, with none, of a thread."""

    stretch: Array
    start_ns: Array
    end_ns: Array
    thread: Array
    """For a call: the thread that waits for it, or -1."""
    piece: Array
    """Of the thread's states, or -1. For a call: that wait."""
    call: Array
    evidence: Array
    """The weakest on the way here."""
    before_row: Array
    """Only an earlier event can lead further."""

    def __len__(self) -> int:
        return len(self.stretch)


@array_record
class Path(_Legs):
    """Steps, by stretch and time. Those of a stretch tile it.

    A `ready` step with a call is a DPC in its queue. A `waiting` step with one ended in that call, of which
    no cause is known.
    """

    state: Array
    disk: Array
    """A row of `disk_operations`, or -1."""

    @property
    def duration_ns(self) -> Array:
        return self.end_ns - self.start_ns

    @property
    def is_of_call(self) -> Array:
        """Whether the step is that of an ISR or a DPC, and not of its `thread`."""
        return (self.call >= 0) & (self.state != PathState.WAITING) & (self.state != PathState.DISK)  # type: ignore[no-any-return]


def paths_of_threads(graph: Graph, system: System, threads: Array, start_ns: Array, end_ns: Array) -> Path:
    return _walk(graph, system, threads, np.full(len(threads), -1), start_ns, end_ns)


def paths_to_events(graph: Graph, system: System, rows: Array, start_ns: Array, end_ns: Array) -> Path:
    """Each starts from what logged the event: an ISR or a DPC, or else its thread."""
    timeline = system.timeline
    running, calls = running_at(graph, system, rows)
    calls = np.where(graph.call_of(graph.node_of[rows]) >= 0, graph.call_of(graph.node_of[rows]), calls)
    # A kernel record's thread may be only the one that it is about, such as a disk operation's issuer.
    is_about = np.array([kind.kind == "kernel" for kind in timeline.types])[timeline.type[rows]]
    named = system.inventory.thread(rows)
    threads = np.where((named >= 0) & ((calls < 0) | is_about), named, np.where(calls < 0, running, -1))
    calls = np.where((threads >= 0) & (graph.call_of(graph.node_of[rows]) < 0), -1, calls)
    return _walk(graph, system, np.where(calls < 0, np.maximum(threads, -1), -1), calls, start_ns, end_ns)


def _walk(graph: Graph, system: System, threads: Array, calls: Array, start_ns: Array, end_ns: Array) -> Path:
    count = len(threads)
    legs = _Legs(
        np.arange(count),
        np.asarray(start_ns, np.int64),
        np.asarray(end_ns, np.int64),
        threads,
        np.full(count, -1),
        calls,
        np.full(count, kinds.EXACT),
        np.full(count, _NO_LIMIT),
    )
    steps = [_steps(rows_of(legs, (threads < 0) & (calls < 0)), PathState.UNKNOWN)]
    legs = rows_of(legs, (threads >= 0) | (calls >= 0))
    while len(legs := rows_of(legs, legs.end_ns > legs.start_ns)):
        further = []
        for follow, own in ((_follow_threads, legs.call < 0), (_follow_calls, legs.call >= 0)):
            if own.any():
                found, next_legs = follow(graph, system, rows_of(legs, own))
                steps += found
                further.append(next_legs)
        legs = concatenated(further)
    return _joined(concatenated(steps))


def _steps(legs: _Legs, state: Array | PathState, disk: Array | int = -1) -> Path:
    state, disk = (np.broadcast_to(np.asarray(values, np.int32), len(legs)) for values in (state, disk))
    return extended(legs, Path, state=state, disk=disk)


def _joined(path: Path) -> Path:
    """In order, without steps of no length, and with neighbours that say the same made one."""
    kept = np.flatnonzero(path.end_ns > path.start_ns)
    path = rows_of(path, kept[np.lexsort((path.start_ns[kept], path.stretch[kept]))])
    is_first = np.zeros(len(path), np.bool_)
    for column in (path.stretch, path.state, path.thread, path.call, path.disk):
        is_first |= np.diff(column, prepend=-2) != 0
    is_first |= (np.diff(path.piece, prepend=-2) != 0) & (path.state != PathState.UNKNOWN)
    return replace(rows_of(path, is_first), end_ns=path.end_ns[np.roll(is_first, -1)])


def _follow_threads(graph: Graph, system: System, legs: _Legs) -> tuple[list[Path], _Legs]:
    states, known = thread_states(system), system.inventory.threads
    first, last = states.offsets[legs.thread], states.offsets[legs.thread + 1] - 1
    before = replace(legs, end_ns=np.minimum(legs.end_ns, states.start_ns[first]), piece=first + 1)
    after = replace(legs, start_ns=np.maximum(legs.start_ns, states.start_ns[last]))
    # Before a thread began, the path is that of the one that started it.
    was_started = (known.since_row[legs.thread] > 0) & (states.state[first + 2] == State.READY)
    found = states.between(legs.thread, legs.start_ns, legs.end_ns)
    inside = replace(
        rows_of(legs, found.stretch), start_ns=found.start_ns, end_ns=found.end_ns, piece=found.piece
    )
    pieces = concatenated([inside, rows_of(before, was_started & (before.end_ns > before.start_ns))])

    state = np.minimum(states.state[pieces.piece], State.UNKNOWN)
    is_sure = states.is_sure[pieces.piece // PIECES_PER_TURN] | (state == State.RUNNING)
    pieces = replace(pieces, evidence=np.where(is_sure, pieces.evidence, kinds.ASSUMED))
    waits = rows_of(pieces, state == State.WAITING)
    wakers = wakers_of(graph, system, Waits.at(states, waits.piece))
    is_disk = wakers.disk >= 0
    goes_on = ~is_disk & ((wakers.thread >= 0) | (wakers.call >= 0)) & (wakers.row < waits.before_row)
    on_disk = replace(waits, evidence=_weakened(waits.evidence, wakers.is_disk_inferred))
    steps = [
        _steps(
            replace(rows_of(before, ~was_started), piece=np.full((~was_started).sum(), -1)), PathState.UNKNOWN
        ),
        _steps(replace(after, piece=np.full(len(after), -1)), PathState.UNKNOWN),
        _steps(rows_of(pieces, state != State.WAITING), state[state != State.WAITING]),
        _steps(rows_of(on_disk, is_disk), PathState.DISK, wakers.disk[is_disk]),
        _steps(rows_of(waits, ~is_disk & ~goes_on), PathState.WAITING),
    ]
    thread = np.where(wakers.call >= 0, waits.thread, wakers.thread)
    return steps, rows_of(replace(waits, thread=thread, call=wakers.call, before_row=wakers.row), goes_on)


def _follow_calls(graph: Graph, system: System, legs: _Legs) -> tuple[list[Path], _Legs]:
    """A call's own time, its time in the queue, and before that whatever queued it."""
    nodes = graph.call_nodes(legs.call)
    entry_ns = np.clip(graph.call_entry_ns[legs.call], legs.start_ns, legs.end_ns)
    link = _queueing_links(graph, nodes)
    rows = take(graph.link_row, link, 0)
    source = graph.call_of(take(graph.source, link))
    thread = np.where(source >= 0, legs.thread, running_at(graph, system, rows)[0])
    goes_on = (link >= 0) & (rows < legs.before_row) & ((source >= 0) | (thread >= 0))

    queued_ns = np.clip(system.timeline.time_ns[rows], legs.start_ns, entry_ns)
    is_inferred = take(graph.flags, link, 0) >> kinds.EVIDENCE_SHIFT & 3 != kinds.EXACT
    earlier = replace(legs, end_ns=entry_ns, evidence=_weakened(legs.evidence, goes_on & is_inferred))
    own_state = np.where(graph.kind[nodes] == kinds.ISR, PathState.ISR, PathState.DPC)
    steps = [
        _steps(replace(legs, start_ns=entry_ns), own_state),
        _steps(rows_of(replace(earlier, start_ns=queued_ns), goes_on), PathState.READY),
        _steps(rows_of(earlier, ~goes_on), PathState.WAITING),
    ]
    causes = replace(earlier, end_ns=queued_ns, thread=thread, call=source, before_row=rows)
    return steps, rows_of(causes, goes_on)


def _queueing_links(graph: Graph, nodes: Array) -> Array:
    """The first `queued` link into each node, or -1."""
    low, high = graph.in_offsets[nodes], graph.in_offsets[nodes + 1]
    links, owners = graph.in_links[ranges(low, high)], np.repeat(np.arange(len(nodes)), high - low)
    at, found = np.flatnonzero(graph.is_kind(links, "queued"))[::-1], np.full(len(nodes), -1)
    found[owners[at]] = links[at]
    return found


def _weakened(evidence: Array, is_inferred: Array) -> Array:
    return np.where(is_inferred & (evidence == kinds.EXACT), kinds.INFERRED, evidence)
