"""The life of one activity or span as a single timeline."""

from __future__ import annotations

import numpy as np

from navigator.base.value_types import ValueType
from navigator.query import Selection
from navigator.tables import Audience, Column, Rows, Table
from navigator.tables.shared.remarks import resolved, trail_remarks
from navigator.tables.shared.selected import ACTIVITY
from navigator.tables.shared.span_ids import resolved_span
from navigator.tables.shared.span_remarks import span_choice_remarks, span_step_remarks
from navigator.tables.shared.steps import crosses_layers, journey_rows, span_journey, span_journey_rows


def make(selection: Selection, activity: str) -> Rows:
    import polars as pl

    model, selected = selection.model, selection.events
    if (span := resolved_span(model, activity)) is not None:
        rows = span_journey_rows(model, span_journey(model, span))
        asides = span_choice_remarks(model, span) + span_step_remarks(model, np.array([span]))
    else:
        node, asides = resolved(model, activity)
        rows, asides = journey_rows(model, node), asides + trail_remarks(model, np.array([node]))
    rows = [row for row in rows if selected is None or selected[row.index]]
    short_ids = [model.names.short(row.node) if row.node >= 0 else None for row in rows]
    frame = pl.DataFrame(
        {
            name: pl.Series([getattr(row, name) for row in rows], dtype=dtype)
            for name, dtype in TABLE.schema.items()
            if name != "activity"
        }
    ).with_columns(
        activity=model.names.ids(np.array([row.node for row in rows], np.int64)),
        short_activity=pl.Series(short_ids, dtype=pl.String),
        shown_name=pl.col("label"),
        shown_layer=pl.col("layer"),
    )
    return Rows.of_frame(
        frame,
        lambda at: rows[at].events,
        empty="no selected activity has a step to show",
        asides=asides,
        hidden=[
            *([] if crosses_layers(rows) else ["shown_layer"]),
            *([] if span is None else ["count"] if any(short_ids) else ["count", "short_activity"]),
        ],
    )


TABLE = Table(
    "journey",
    "Show one activity's life as a single timeline, its causes' events included.",
    make,
    [
        Column("index", ValueType.INTEGER, "The event."),
        Column("time_ns", ValueType.MOMENT, "Its time. An ISR or a DPC stands at its entry."),
        Column("delta_ns", ValueType.DURATION, "Since the step before."),
        Column("shown_layer", ValueType.CODE, audience=Audience.PEOPLE, heading="layer"),
        Column("name", ValueType.TEXT, "The event's name.", Audience.SCRIPTS),
        Column("shown_name", ValueType.TEXT, audience=Audience.PEOPLE, heading="name"),
        Column("cpu", ValueType.INTEGER, "Its CPU."),
        Column("activity", ValueType.TEXT, "The id of its activity.", Audience.SCRIPTS),
        Column("short_activity", ValueType.TEXT, audience=Audience.PEOPLE, heading="activity"),
        Column("count", ValueType.COUNT, "How many like events are folded into the row."),
        Column(
            "label", ValueType.TEXT, "The name, with start or stop where it lacks that.", Audience.SCRIPTS
        ),
        Column(
            "detail",
            ValueType.TEXT,
            "A call's routine, a thread, where a packet was seen, or a span's subject.",
        ),
        Column(
            "layer",
            ValueType.CODE,
            "interrupt, dpc, thread, packet, transport, socket, http, or null.",
            Audience.SCRIPTS,
        ),
    ],
    key=["index"],
    details="For a span with no activity: its Start, its children, its thread's events, and its Stop.",
    event_count="count",
    parameters=[ACTIVITY],
    examples=["etwnav journey lab.etl -a 1000"],
)
