"""The critical path of whatever is under the cursor."""

from __future__ import annotations

import numpy as np

from decoders.base.errors import UsageError
from navigator.model import Model
from navigator.query.columns.duration import span_at
from navigator.tables.shared.threads import no_switches_reason
from navigator.tui.actions import action
from navigator.tui.controller import Navigator
from navigator.tui.state import Window
from navigator.tui.views.threads import ThreadsView
from navigator.tui.views.threads_spot import waits_at_event
from navigator.tui.views.threads_tables import PathSubject, subject_of


@action("y", "The critical path of this span, activity, step or wait", hint="path")
def critical_path(nav: Navigator) -> None:
    if reason := no_switches_reason(nav.model):
        raise UsageError(reason)
    subject, view = _subject(nav), nav.view_named("threads")
    assert isinstance(view, ThreadsView)
    view.show_path(subject)


def _subject(nav: Navigator) -> PathSubject:
    model, view, row = nav.model, nav.view, nav.state.row
    window, sheet = view.extent(), view.sheet
    if window and sheet and view.pane and (tid := sheet.values(view.pane.cursor).get("tid")):
        return PathSubject(f"thread {tid}", window, {"tid": tid})
    if not window and (waits := waits_at_event(model, row)):
        return subject_of(waits[0])
    endings = _endings(model, span_at(model, row), nav.state.node)
    if window:
        # A view's cursor may be on a span or a step that the shared one is not on.
        tied = np.arange(*model.timeline.time_ns.searchsorted([window[1], window[1] + 1]))
        endings += [
            ending for span in model.graph.spans.at(tied).tolist() for ending in _endings(model, span)
        ]
        end_row = next((end_row for stretch, end_row in endings if stretch == window), row)
    elif endings:
        window, end_row = endings[0]
    else:
        raise UsageError("A path is of a span, an activity or a wait, and none is under the cursor")
    return PathSubject("this row", window, {"to": end_row})


def _endings(model: Model, span: int, node: int = -1) -> list[tuple[Window, int]]:
    """The time of a span and of an activity, each with its last event."""
    graph, time_ns, found = model.graph, model.timeline.time_ns, []
    if span >= 0 and graph.spans.duration_ns[span] >= 0:
        start, stop = int(graph.spans.start[span]), int(graph.spans.stop[span])
        found.append(((int(time_ns[start]), int(time_ns[stop])), stop))
    if node >= 0:
        start_ns, end_ns = (int(ends(np.array([node]))[0]) for ends in (graph.start_ns, graph.end_ns))
        found.append(((start_ns, end_ns), int(graph.first[node] if graph.is_run(node) else graph.last[node])))
    return [ending for ending in found if ending[0][0] < ending[0][1]]
