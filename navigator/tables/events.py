"""Events with their fields."""

from __future__ import annotations

import json
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array, distinct, find
from decoders.schemas.telling import Telling
from navigator.base.series import nullable, texts_at
from navigator.base.value_types import ValueType
from navigator.index.short_names import short_name
from navigator.model import Model
from navigator.query import Selection
from navigator.query.columns import COLUMNS, EventColumn
from navigator.query.headlines import paths_by_rank
from navigator.system.packets.frames import begins_frame, carries_frame
from navigator.system.packets.texts import frame_summary
from navigator.tables import Audience, Column, Parameter, Reader, Rows, Table, Takes
from navigator.tables.shared.array_field import ArrayField
from navigator.tables.shared.event_values import listed_column, noting_text, values_at
from navigator.tables.shared.rendering import RENDERED, rendered

if TYPE_CHECKING:
    import polars as pl


_EVENT_COLUMNS = (
    *("index", "time_ns", "utc", "cpu", "pid", "tid", "process", "provider", "provider_guid", "name"),
    *("id", "version", "level", "opcode", "keywords", "activity", "related", "node"),
)
_FOR_PEOPLE_TOO = ("index", "time_ns", "cpu", "pid", "tid", "process", "provider")


def make(selection: Selection, expand: str | None) -> Rows:
    model, events, elements = selection.model, selection.rows, None
    if expand:
        array = ArrayField(model, expand)
        events, elements = array.elements(events, selection.progress)

    def reader_of(column: EventColumn) -> Reader:
        return lambda at: values_at(model, column, events[at])

    def payloads(at: Array) -> pl.DataFrame:
        if elements is None:
            return rendered(model, events[at])
        different, copies = np.unique(events[at], return_inverse=True)
        frame = rendered(model, different)[copies]
        return frame.with_columns(fields=array.one_element_each(frame["fields"], elements[at]))

    def summaries(at: Array) -> pl.Series:
        frame = payloads(at)
        if elements is not None:  # A message tells of the whole array.
            frame = frame.with_columns(frame["message"].scatter(np.flatnonzero(elements[at] >= 0), None))
        return _summaries(model, events[at], frame)

    def more_columns(name: str) -> tuple[Column, Reader] | None:
        if not (found := listed_column(model, name)):
            return None
        listed, column = found

        def read(at: Array) -> pl.Series:
            values = noting_text(selection, column, values_at(model, column, events[at]))
            if elements is None or not column.is_field:
                return values
            return array.narrowed(column.name, values, elements[at])

        return listed, read

    labels, label_of_type = model.payloads.labels
    labels = [short_name(model.payloads, label) for label in labels]
    readers = {name: reader_of(COLUMNS[name]) for name in _EVENT_COLUMNS}
    readers |= dict.fromkeys(RENDERED, payloads)
    readers["label"] = lambda at: texts_at(labels, label_of_type[model.timeline.type[events[at]]])
    readers["short_activity"] = lambda at: _short_ids(model, model.timeline.activity[events[at]])
    readers["short_related"] = lambda at: _short_ids(model, model.timeline.related[events[at]])
    readers["summary"] = summaries
    if elements is not None:
        readers["element"] = lambda at: nullable(elements[at], elements[at] < 0)
    if len(model.timeline.files) > 1:
        readers |= {name: reader_of(COLUMNS[name]) for name in ("file", "machine")}
    return Rows(
        len(events),
        readers,
        lambda at: events[at : at + 1],
        "no event passes the filter",
        clause_at=lambda at: f"index == {events[at]}",
        more_columns=more_columns,
    )


def _short_ids(model: Model, numbers: Array) -> pl.Series:
    present = distinct(numbers[numbers >= 0])
    return texts_at([model.names.short_id(number) for number in present.tolist()], find(present, numbers))


def _summaries(model: Model, events: Array, payloads: pl.DataFrame) -> pl.Series:
    """The message or else the fields, the telling ones first, after what a captured frame holds."""
    import polars as pl

    def text_of(
        kind: int, fields: str, message: str | None, labels: str | None, rest: str, guess: str
    ) -> str:
        if not (text := " ".join((message or "").split())):
            values, ranks = (
                json.loads(fields) | json.loads(labels or "{}"),
                paths_by_rank(model.payloads, kind),
            )
            names = sorted(values, key=lambda name: ranks.get(name, Telling.ORDINARY))
            text = " ".join(f"{name}={values[name]}" for name in names)
        return " ".join(filter(None, (text, guess and f"(guessed text: {guess})", rest)))

    kinds = model.timeline.type[events]
    texts = list(map(cache(text_of), kinds.tolist(), *(column.to_list() for column in payloads)))
    has_frame = np.array([begins_frame(kind) or carries_frame(kind) for kind in model.timeline.types])
    for at in np.flatnonzero(has_frame[kinds]).tolist():
        texts[at] = " ".join(filter(None, (frame_summary(model, int(events[at])), texts[at])))
    return pl.Series(texts, dtype=pl.String)


def _event_column(name: str, condition: str = "") -> Column:
    audience = Audience.ALL if name in _FOR_PEOPLE_TOO else Audience.SCRIPTS
    return Column(name, COLUMNS[name].type, condition + COLUMNS[name].about, audience)


TABLE = Table(
    "events",
    "List events with their fields.",
    make,
    [
        *map(_event_column, _EVENT_COLUMNS),
        Column("fields", ValueType.JSON, "The payload. A status stays a number here.", Audience.SCRIPTS),
        _event_column("message"),
        Column(
            "labels",
            ValueType.JSON,
            "By field: a number's name, a pointer's module or function, or the time of ticks.",
            Audience.SCRIPTS,
        ),
        Column(
            "rest", ValueType.CODE, "The part of the payload that did not decode, in hex.", Audience.SCRIPTS
        ),
        Column(
            "element", ValueType.INTEGER, "With --expand: which element `fields` holds.", Audience.SCRIPTS
        ),
        *(_event_column(name, "Only with several files. ") for name in ("file", "machine")),
        Column(
            "guessed_text",
            ValueType.TEXT,
            "Strings that `rest` seems to hold, with a bar between them.",
            Audience.SCRIPTS,
        ),
        Column("label", ValueType.TEXT, audience=Audience.PEOPLE, heading="name"),
        Column("short_activity", ValueType.TEXT, audience=Audience.PEOPLE, heading="activity"),
        Column("short_related", ValueType.TEXT, audience=Audience.PEOPLE, heading="related"),
        Column("summary", ValueType.TEXT, audience=Audience.PEOPLE, heading="fields"),
    ],
    key=["index", "element"],
    parameters=[
        Parameter(
            "expand", Takes.TEXT, "Give a row for each element of this array field.", value_name="FIELD"
        )
    ],
    examples=[
        'etwnav events lab.etl -f "name == TxPacket and Length > 1000" --limit 5',
        "etwnav events lab.etl --cpu 4 --keyword 0x4 --count",
        'etwnav events lab.etl -f "name == TxDescriptorBatch" --expand Slots --format jsonl',
    ],
)
