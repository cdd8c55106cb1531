"""`report` and `info`, which are no tables, as rows."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from navigator.base.value_types import ValueType
from navigator.query import Selection
from navigator.tables import Audience, Column, Rows
from navigator.tables.core.rows import no_events

_FINDING_COLUMNS = [
    Column("kind", ValueType.CODE),
    Column("held_ns", ValueType.DURATION),
    Column("count", ValueType.COUNT),
    Column("has_guess", ValueType.BOOLEAN, audience=Audience.SCRIPTS),
    Column("text", ValueType.TEXT),
    Column("command", ValueType.TEXT, audience=Audience.SCRIPTS),
]
_INFO_TYPES = {bool: ValueType.BOOLEAN, int: ValueType.COUNT, str: ValueType.CODE}


def finding_rows(selection: Selection) -> Rows:
    """A row for each finding, worst first."""
    from navigator.report.formats import command_of
    from navigator.report.overview import overview

    found = overview(selection)
    records = [
        (each.kind, each.held_ns or None, each.count, each.has_guess, each.text, command_of(each, selection))
        for each in found.findings
    ]
    remarks = [*selection.notes, *found.failures, *found.notes]
    return _rows(records, _FINDING_COLUMNS, empty=found.verdict, remarks=remarks)


def info_rows(selection: Selection) -> Rows:
    """One row. Its lists and objects are JSON, and only for scripts."""
    from navigator.report.info import info

    columns, values = [], []
    for name, value in info(selection.model).items():
        if kind := _INFO_TYPES.get(type(value)):
            columns.append(Column(name, ValueType.MOMENT if name.endswith("_ns") else kind))
            values.append(value)
        else:
            columns.append(Column(name, ValueType.JSON, audience=Audience.SCRIPTS))
            values.append(json.dumps(value))
    return _rows([values], columns)


def _rows(records: Sequence[Sequence[Any]], columns: list[Column], **others: Any) -> Rows:
    import polars as pl

    schema: dict[str, Any] = {column.name: column.type.dtype for column in columns}
    frame = pl.DataFrame(records, schema, orient="row")
    return Rows.of_frame(frame, no_events, columns=columns, **others)
