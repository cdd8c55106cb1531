"""Spans that started and never stopped, though the trace went on for long enough."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import groups
from navigator.base.ownership import cached_on_owner
from navigator.compare.area import FAILURE_RATE, Area, Samples
from navigator.compare.recording import measured_stretch
from navigator.graph import kinds
from navigator.model import Model
from navigator.query import Selection
from navigator.tables import spans_summary
from navigator.tables.shared.selected import selected_spans

_PATIENCE = 2
"""A span may still be at work for this many times the p99 of its name."""
_BLIND_SHARE = 0.1
"""Of the trace: the patience with a name of which no span finished."""


def _unfinished(selection: Selection) -> Samples | None:
    model, spans = selection.model, selection.model.graph.spans
    if not len(spans):
        return None
    first_rows = spans.first_row(np.arange(len(spans)))
    time_ns, is_overdue, left_out = model.timeline.time_ns[first_rows], np.zeros(len(spans), np.bool_), []
    lacks_last_buffers = any(
        problem.name in ("cut_short", "not_closed") for problem in model.timeline.problems
    )
    for name, own in groups(spans.name):
        status = spans.status[own]
        if not (status == kinds.NO_STOP).any():
            continue
        start_ns, end_ns = _logging_stretches(model)[model.timeline.type[first_rows[own[0]]]]
        durations_ns = spans.duration_ns[own[status <= kinds.LINKED]]
        patience_ns = (
            _PATIENCE * np.percentile(durations_ns, 99, method="higher")
            if len(durations_ns)
            else _BLIND_SHARE * (end_ns - start_ns)
        )
        # Before the stretch, a circular log may have kept a Start and overwritten its Stop.
        is_watched = (time_ns[own] >= start_ns) & (time_ns[own] < end_ns - patience_ns)
        is_overdue[own] = (status == kinds.NO_STOP) & is_watched
        # Where as many Stops are left over, the spans did finish, and only their pairing failed.
        orphans = np.count_nonzero((status == kinds.NO_START) & (time_ns[own] > start_ns + patience_ns))
        overdue = np.count_nonzero(is_overdue[own])
        if overdue and (2 * orphans > overdue or lacks_last_buffers):
            left_out.append((spans.names[name],))
    selected = selected_spans(selection)
    which = selected[spans.start[selected] >= 0]
    return Samples(
        [(name,) for name in spans.names],
        spans.name[which],
        time_ns[which],
        lambda at: spans.start[which[at][is_overdue[which[at]]]],
        amount=is_overdue[which].astype(np.int8),
        is_assumed=spans.is_assumed(which),
        left_out=left_out,
        remarks=["spans with no Stop are not compared, since the file lacks its last buffers"]
        if lacks_last_buffers and left_out
        else [],
    )


@cached_on_owner
def _logging_stretches(model: Model) -> list[tuple[int, int]]:
    """By type: when its provider was on. A capture may stop one well before the others."""
    timeline, (start_ns, end_ns) = model.timeline, measured_stretch(Selection(model))
    provider = np.unique([kind.provider for kind in timeline.types], return_inverse=True)[1]
    first_ns, last_ns = np.full(len(timeline.types), end_ns), np.full(len(timeline.types), start_ns)
    np.minimum.at(first_ns, timeline.type, timeline.time_ns)
    np.maximum.at(last_ns, timeline.type, timeline.time_ns)
    stretches = {
        number: (max(int(first_ns[types].min()), start_ns), min(int(last_ns[types].max()), end_ns))
        for number, types in groups(provider)
    }
    return [stretches[number] for number in provider.tolist()]


AREAS = [
    Area(
        "unfinished",
        "spans",
        spans_summary.TABLE,
        _unfinished,
        [FAILURE_RATE],
        counts_attempts=True,
    )
]
