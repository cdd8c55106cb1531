"""The critical path that a command asks for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from decoders.base.arrays import Array, take
from decoders.base.errors import UsageError
from decoders.base.tables import rows_of
from navigator.base.units import seconds_text
from navigator.graph import kinds
from navigator.graph.waiting.critical_path import Path, PathState, paths_of_threads, paths_to_events
from navigator.model import Model
from navigator.query import Selection
from navigator.query.evaluate import excludes_all_time, has_only_time_tests, has_scattered_time
from navigator.system.io.disk import disk_operations
from navigator.system.scheduling.layer import State
from navigator.system.scheduling.states import has_switches, thread_states
from navigator.tables import Parameter, Takes
from navigator.tables.shared.calls import Window, measured_window
from navigator.tables.shared.remarks import resolved
from navigator.tables.shared.span_ids import resolved_span, span_id
from navigator.tables.shared.span_remarks import span_choice_remarks
from navigator.tables.shared.threads import (
    NO_READY_EVENTS,
    has_ready_events,
    loss_remarks,
    no_switches_reason,
    no_time_reason,
    threads_with_tid,
)

TID = Parameter("tid", Takes.COUNT, "A thread, over the filter's time range.")
TO = Parameter("to", Takes.COUNT, "The index of an event: what led up to it, over the filter's time range.")
ACTIVITY = Parameter(
    "activity",
    Takes.ACTIVITY,
    "A span or an activity: a GUID, a short form such as ..3f1, KIND@INDEX, span@INDEX, or an event's index.",
    required=True,
    unless=(TID, TO),
)
SUBJECTS = [ACTIVITY, TID, TO]
_DETACHED = (
    "this span is asynchronous: the path is of whatever logged its Stop, which may have done other work"
)


class AskedPath(NamedTuple):
    path: Path
    empty: str
    remarks: list[str]
    asides: list[str]


def asked_path(
    selection: Selection, activity: str | None = None, tid: int | None = None, to: int | None = None
) -> AskedPath:
    model = selection.model
    if [activity, tid, to].count(None) != 2:
        raise UsageError("path takes only one of -a ACTIVITY, --tid N and --to N")
    if has_scattered_time(model, selection.text):
        raise UsageError("a path is of one stretch of time: give one range, as in time in 1s..2s")
    if not has_switches(model) or excludes_all_time(model, selection.text):
        none = np.zeros(0, np.int64)
        empty = no_switches_reason(model) or no_time_reason(model)
        return AskedPath(paths_of_threads(model.graph, model, none, none, none), empty, [], [])
    if tid is not None:
        thread, (start_ns, end_ns), asides = _thread_stretch(selection, tid)
        path = paths_of_threads(
            model.graph, model, *(np.array([each]) for each in (thread, start_ns, end_ns))
        )
        empty = f"the context switches cover none of thread {tid}'s time in that range"
    else:
        row, (start_ns, end_ns), asides = (
            _activity_stretch(model, activity or "") if to is None else _stretch_to(model, to)
        )
        if selection.window:
            start_ns, end_ns = max(start_ns, selection.window[0]), min(end_ns, selection.window[1])
        path = paths_to_events(model.graph, model, *(np.array([each]) for each in (row, start_ns, end_ns)))
        if to is not None and not selection.window:
            # Nothing is known to have waited for the first ISR or DPC since the trace began.
            path = rows_of(path, (path.state != PathState.WAITING) | (path.thread >= 0))
        empty = "it takes no time" if to is None else "the trace shows nothing that led up to it"
        empty += " in that range" if selection.window else ""
    remarks = loss_remarks(model)
    if not has_only_time_tests(model, selection.text):
        remarks.append("a path takes only the time range of the filter")
    if not has_ready_events(model) and (path.state == PathState.WAITING).any():
        asides.append(NO_READY_EVENTS)
    return AskedPath(path, empty, remarks, asides)


def step_events(model: Model, path: Path) -> Array:
    """The switches and ReadyThread events around these steps, their calls and their disk operations."""
    states, operations, own = thread_states(model), disk_operations(model), path.piece[~path.is_of_call]
    own = own[own >= 0]
    after = np.where(states.start_ns[own + 1] == states.start_ns[own + 2], own + 2, own + 1)
    rows = np.r_[
        states.row[np.r_[own, own + 1, after]],
        take(model.graph.call_rows, path.call),
        take(operations.rows, path.disk),
        take(operations.other_row, path.disk),
    ]
    return rows[rows >= 0]  # type: ignore[no-any-return]


def is_detached(model: Model, span: int) -> bool:
    """Whether it has neither an activity nor a thread of its own, as a queued request has not."""
    return bool(model.graph.spans.node[span] < 0 and not model.nesting.holds_thread[span])


def lifetime(model: Model, thread: int) -> Window:
    """As far as the switches cover it."""
    states = thread_states(model)
    own = slice(*states.offsets[thread : thread + 2])
    edges_ns, present = states.start_ns[own], np.flatnonzero(states.state[own] != State.ABSENT)
    return int(edges_ns[0]), int(edges_ns[present[-1] + 1 if len(present) else 0])


def _thread_stretch(selection: Selection, tid: int) -> tuple[int, Window, list[str]]:
    """With no time range, the thread's whole life. Of several with this TID, the one most alive in it."""
    model, threads = selection.model, threads_with_tid(selection.model, tid).tolist()
    start_ns, end_ns = measured_window(model, selection.window)
    lives = [lifetime(model, thread) for thread in threads]
    shared_ns = [min(end_ns, last_ns) - max(start_ns, first_ns) for first_ns, last_ns in lives]
    best, asides = int(np.argmax(shared_ns)), []
    if sum(ns > 0 for ns in shared_ns) > 1:
        since = seconds_text(lives[best][0])
        asides.append(
            f"several threads had TID {tid}; this is the one from {since} s. A time range picks another"
        )
    is_asked = selection.window and shared_ns[best] > 0
    return (
        threads[best],
        (start_ns, end_ns) if is_asked else (0, 0) if selection.window else lives[best],
        asides,
    )


def _activity_stretch(model: Model, activity: str) -> tuple[int, Window, list[str]]:
    """Its last event, its time, and remarks on how the name was read."""
    graph, time_ns = model.graph, model.timeline.time_ns
    if (span := resolved_span(model, activity)) is not None:
        if graph.spans.status[span] > kinds.LINKED:
            raise UsageError(
                f"{span_id(model, span)} lacks its Start or its Stop, so it has no stretch of time"
            )
        node, asides = -1, span_choice_remarks(model, span)
    else:
        node, asides = resolved(model, activity)
        span = int(graph.span[node])
    if span >= 0 and graph.spans.status[span] <= kinds.LINKED:
        start, stop = graph.spans.start[span], graph.spans.stop[span]
        asides += [_DETACHED] if is_detached(model, span) else []
        return int(stop), (int(time_ns[start]), int(time_ns[stop])), asides
    nodes = np.array([node])
    row = graph.first[node] if graph.is_run(node) else graph.last[node]
    return int(row), (int(graph.start_ns(nodes)[0]), int(graph.end_ns(nodes)[0])), asides


def _stretch_to(model: Model, row: int) -> tuple[int, Window, list[str]]:
    time_ns = model.timeline.time_ns
    if row >= len(time_ns):
        raise UsageError(f"there is no event {row}: the last is {len(time_ns) - 1}")
    return row, (int(time_ns[0]), int(time_ns[row])), []
