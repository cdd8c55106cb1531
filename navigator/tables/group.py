"""A pivot of events, spans or activities on any columns and fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array
from navigator.base.units import counted
from navigator.base.value_types import ValueType
from navigator.model import Model
from navigator.query import Selection
from navigator.query.columns import FIELD_PREFIX, EventColumn
from navigator.tables import Audience, Column, Parameter, Reader, Rows, Table, Takes
from navigator.tables.shared.event_values import noting_text
from navigator.tables.shared.group_keys import AnyColumn, Key, column_of, shadow_remarks
from navigator.tables.shared.group_measure import measure
from navigator.tables.shared.group_numbers import Groups, find_groups
from navigator.tables.shared.group_statistics import STATISTICS
from navigator.tables.shared.grouping import Activities, Counted, Events, EventTypes, Spans

if TYPE_CHECKING:
    import polars as pl

_COUNT = Column(
    "count", ValueType.COUNT, "Events, spans or activities. A column for each of --by precedes it."
)


def make(selection: Selection, by: Sequence[str], of: str | None, rows: str) -> Rows:
    """The largest group first or, by buckets, the lowest."""
    import polars as pl

    model = selection.model
    keys = {f"key{number}": Key.named(model, rows, name) for number, name in enumerate(by)}
    measured = column_of(model, rows, of) if of else None
    source = _counted(selection, rows, [key.column for key in keys.values()], measured)
    groups = _groups(selection, source, keys)
    table = groups.keys.with_columns(count=groups.counts).with_row_index("group")
    totals = [_COUNT]
    if measured:
        statistics = measure(selection, source, groups, measured)
        totals += _statistics_columns(measured)
        table = table.hstack(
            statistics.rename({old: new.name for old, new in zip(STATISTICS, totals[1:], strict=True)})
        )
    if keys["key0"].bucket:
        table = table.sort(*keys, nulls_last=True)
    else:
        table = table.sort("count", *keys, descending=[True] + [False] * len(keys), nulls_last=True)

    remarks, empty = source.remarks, source.empty
    # A field belongs to one kind of span or activity, and asking for it is asking about that kind.
    if rows != "events" and (fields := [name for name, key in keys.items() if key.column.is_field]):
        is_blank = pl.all_horizontal(pl.col(fields).is_null())
        if blank := int(table.filter(is_blank)["count"].sum()):
            names = " or ".join(keys[name].name for name in fields)
            table, empty = table.filter(~is_blank), f"no selected {source.noun} has {names}"
            remarks = [f"left out {counted(blank, source.noun)} with no {names}", *remarks]

    group_of_row = groups.of_row

    def events_at(at: int) -> Array:
        return source.events(np.flatnonzero(group_of_row == table["group"][int(at)]))

    def clause_at(at: int) -> str | None:
        terms = [key.clause(model, table[name][at : at + 1].to_list()[0]) for name, key in keys.items()]
        return " and ".join(map(str, terms)) if rows == "events" and all(terms) else None

    event_count = "count" if rows == "events" else ""
    asides = [remark for key in keys.values() for remark in shadow_remarks(rows, key.column)]
    found = Rows(
        len(table), {}, events_at, empty, remarks, asides, clause_at=clause_at, event_count=event_count
    )
    for name, key in keys.items():
        is_taken = key.name in [column.name for column in totals]
        found = _with_key(found, model, key, FIELD_PREFIX + key.name if is_taken else key.name, table[name])
    for column in totals:
        found = found.with_column(_fitting(column, table[column.name]), table[column.name].gather)
    return found


def _counted(selection: Selection, rows: str, keys: list[AnyColumn], measured: AnyColumn | None) -> Counted:
    if rows != "events":
        return Spans(selection) if rows == "spans" else Activities(selection)
    if measured:
        return Events(selection, [*keys, measured])
    return EventTypes(selection) if all(key.of_type for key in keys) else Events(selection, keys)


def _groups(selection: Selection, source: Counted, keys: dict[str, Key]) -> Groups:
    import polars as pl

    blocks = (
        pl.DataFrame({name: keys[name].bucketed(values) for name, values in zip(keys, block, strict=True)})
        for block in source.values([key.column for key in keys.values()])
    )
    groups = find_groups(blocks, len(source))
    for name, key in keys.items():
        if isinstance(key.column, EventColumn):
            noting_text(selection, key.column, groups.keys[name])
    if isinstance(source, EventTypes):
        return replace(groups, counts=np.bincount(groups.of_row, source.counts).astype(np.int64))
    return groups


def _with_key(rows: Rows, model: Model, key: Key, name: str, values: pl.Series) -> Rows:
    """Scripts get a status as a number, and people by its name."""

    def reader(readings: bool) -> Reader:
        shown = cache(lambda: key.column.shown(model, values, readings))
        return lambda at: shown().gather(at)

    column = Column(name, key.column.type, key.column.about, Audience.SCRIPTS)
    for_people = replace(column, name=f"{name},shown", audience=Audience.PEOPLE, heading=column.title)
    rows = rows.with_column(column, reader(readings=False))
    return replace(rows.with_column(for_people, reader(readings=not key.bucket)), key=[*rows.key, name])


def _statistics_columns(column: AnyColumn) -> list[Column]:
    if column.type.unit != "ns":
        return [Column(label, ValueType.ANY) for label in STATISTICS]
    return [
        Column(f"{label}_ns", ValueType.DURATION if label == "sum" else column.type) for label in STATISTICS
    ]


def _fitting(column: Column, values: pl.Series) -> Column:
    """A sum of times can pass 64 bits."""
    import polars as pl

    fits = (
        column.type is ValueType.ANY
        or values.cast(pl.Int64, strict=False).null_count() == values.null_count()
    )
    return column if fits else replace(column, type=ValueType.ANY)


TABLE = Table(
    "group",
    "Count events, spans or activities by any columns and fields.",
    make,
    [
        _COUNT,
        *(
            Column(name, ValueType.ANY, f"With --of: {meaning}. For a time it is {name}_ns.")
            for name, meaning in STATISTICS.items()
        ),
    ],
    key=[],
    event_count="count",
    parameters=[
        Parameter(
            "by", Takes.NAMES, "Columns and fields, with commas between; time/100ms makes buckets.", ("name",)
        ),
        Parameter(
            "of", Takes.TEXT, "Add the sum, minimum, percentiles and maximum of this.", value_name="COLUMN"
        ),
        Parameter("rows", Takes.CHOICE, "What to count.", "events", ("events", "spans", "activities")),
    ],
    details="A span or an activity has the fields of all its events, and counts once.",
    examples=[
        "etwnav group lab.etl --by name,cpu",
        'etwnav group lab.etl -f "name == TxPacket" --rows spans --by Queue --of duration',
        "etwnav group lab.etl --by time/10ms",
    ],
)
