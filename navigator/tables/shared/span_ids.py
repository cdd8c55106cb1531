"""What single spans are called, and the way back from `span@INDEX` to one."""

from __future__ import annotations

import re

import numpy as np

from decoders.base.errors import UsageError
from decoders.schemas.model import Form
from navigator.graph.spans.inside import span_around
from navigator.model import Model
from navigator.query.columns.duration import span_at
from navigator.query.columns.fields import CELL_CHARACTERS, field_text
from navigator.query.headlines import headlines
from navigator.query.row_events import RowEvents

SPAN = "span"
_INDEXED = re.compile(rf"({SPAN}@)?([0-9]{{1,20}})", re.IGNORECASE)


def first_row(model: Model, span: int) -> int:
    """Its Start, or the Stop of one that has none."""
    return int(model.graph.spans.first_row(np.array([span]))[0])


def span_id(model: Model, span: int) -> str:
    return f"{SPAN}@{first_row(model, span)}"


def span_name(model: Model, span: int) -> str:
    return model.graph.spans.names[int(model.graph.spans.name[span])]


def span_subject(model: Model, span: int) -> str:
    """What tells it from others of its name: a text that its halves pair by, its URL or file, or nothing."""
    spans, row = model.graph.spans, first_row(model, span)
    fields, paths = model.payloads.event(row).fields, model.payloads.schema(row).paths
    for key in spans.paired_by[spans.way[span]].split(", "):
        name = key.partition(" = ")[0]
        if name in fields and name in paths and paths[name][-1].form in (Form.UTF16, Form.ANSI):
            return field_text(model, row, name)[:CELL_CHARACTERS]
    (about,) = headlines(model, RowEvents.of_spans(model.graph, np.array([span])))
    return about[1][:CELL_CHARACTERS] if about else ""


def bare_span_at(model: Model, row: int) -> int:
    """The span with no activity that an event starts or stops, or -1."""
    span = span_at(model, row) if model.graph.node_of[row] < 0 else -1
    return span if span >= 0 and model.graph.spans.node[span] < 0 else -1


def resolved_span(model: Model, text: str) -> int | None:
    """The span that `-a` names, or None where it is about an activity.

    A plain index means a span if its event starts or stops one that has no activity, or has nothing else.
    """
    graph, match = model.graph, _INDEXED.fullmatch(text.strip())
    if not match or not len(graph.spans) or (row := int(match[2])) >= len(model.timeline):
        return None
    if match[1]:
        if SPAN in (kind.casefold() for kind in graph.kind_names):  # A rule's activities have these ids.
            return None
        if (span := span_at(model, row)) < 0 and (span := span_around(graph, model.nesting, row)) < 0:
            raise UsageError(f"event {row} starts and stops no span, and lies in none on its thread")
        return span
    if (span := bare_span_at(model, row)) < 0 and graph.node_at(row) < 0:
        span = span_around(graph, model.nesting, row)
    return span if span >= 0 else None
