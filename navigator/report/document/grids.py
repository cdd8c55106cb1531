"""The first rows of any table, as a grid."""

from __future__ import annotations

import json
from collections.abc import Sequence

from navigator.base.value_types import ValueType
from navigator.report.document.model import Grid, Heading
from navigator.tables import Column, Rows
from navigator.tables.core.files import json_lines

_CELL_CHARACTERS = 400
_MEASURES = ("extra_ns", "percent", "duration_ns", "inclusive_ns", "total_ns", "p99_ns", "count")
"""Bars are drawn for the first of these that a table has, unless it is sorted by another measure."""
_MEASURE_TYPES = (ValueType.COUNT, ValueType.DURATION, ValueType.PERCENT)


def grid_of(rows: Rows, limit: int, sort: Sequence[str] = (), shown: Sequence[Column] | None = None) -> Grid:
    columns, part = list(rows.for_people if shown is None else shown), slice(0, min(limit, len(rows)))
    values = rows.frame(columns, part).rows() if len(rows) else []
    measure = _measure(rows, columns, sort) if len(values) > 1 else None
    amounts = [] if measure is None else [max(row[measure] or 0, 0) for row in values]
    # A column that is blank all the way down would only take room.
    kept = [at for at in range(len(columns)) if any(row[at] not in (None, "") for row in values)]
    nested = [column.name for column in rows.for_scripts if column.type is ValueType.JSON]
    lines = json_lines(rows.frame(rows=part), nested).splitlines() if values else []
    return Grid(
        [Heading(columns[at].title, any(type(row[at]) in (int, float) for row in values)) for at in kept],
        [[shortened(columns[at].type.cell_text(row[at])) for at in kept] for row in values],
        list(map(json.loads, lines)),
        len(rows),
        kept.index(measure) if measure is not None and any(amounts) else None,
        [amount / max(amounts) for amount in amounts] if any(amounts) else [],
    )


def shortened(text: str) -> str:
    """The end stays too, since paths and stacks differ there."""
    if len(text) <= _CELL_CHARACTERS:
        return text
    start, end = text[: _CELL_CHARACTERS // 2], text[-_CELL_CHARACTERS // 4 :]
    return f"{start} … ({len(text) - len(start) - len(end):,} characters left out) … {end}"


def _measure(rows: Rows, columns: Sequence[Column], sort: Sequence[str]) -> int | None:
    positions: dict[str, int] = {
        column.name: at for at, column in enumerate(columns) if column.type in _MEASURE_TYPES
    }
    if any(column.name == "share" and column.type is ValueType.TEXT for column in columns):
        return None  # It has bars of its own.
    names = [*(rows.sort_key(key)[1].name for key in sort[:1]), *_MEASURES]
    return next((positions[name] for name in names if name in positions), None)
