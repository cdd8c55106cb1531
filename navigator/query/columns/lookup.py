"""What a name means in a trace: a column, a payload field or a field of a packet."""

from __future__ import annotations

from decoders.base.errors import UsageError
from navigator.base.spelling import suggestion
from navigator.base.value_types import ValueType
from navigator.model import Model
from navigator.query.columns import (
    activity,
    code,
    duration,
    event_type,
    fields,
    io,
    network,
    origin,
    stack,
    time,
)
from navigator.query.columns.column import COLUMN_PREFIX, EventColumn
from navigator.query.columns.fields import FIELD_PREFIX, FieldColumn
from navigator.query.columns.network import AddressColumn
from navigator.system.packets.frames import FRAME_FIELDS

COLUMNS: dict[str, EventColumn] = {
    name: column
    for subject in (time, origin, event_type, activity, duration, code, stack, network, io, fields)
    for column in subject.DECLARED
    for name in (*column.aliases, column.name)
}
"""By name and alias, in lower case."""


def _declared(name: str, *, is_field: bool) -> EventColumn | None:
    folded = name.casefold()
    if column := COLUMNS.get(folded):
        return None if column.yields_to_field and is_field else column
    column = COLUMNS.get(folded.removeprefix(COLUMN_PREFIX))
    return column if column and column.yields_to_field else None


def field_spelling(path: str) -> str:
    """A field's name, with the prefix where a column would take it."""
    is_taken = _declared(path, is_field=True) or path.casefold().startswith(FIELD_PREFIX)
    return FIELD_PREFIX + path if is_taken else path


def field_column(path: str) -> FieldColumn:
    needs_prefix = field_spelling(path) != path
    return FieldColumn(path, ValueType.ANY, "A payload field.", needs_prefix, is_sparse=True)


def without_field_prefix(name: str) -> str:
    return name[len(FIELD_PREFIX) :] if name.casefold().startswith(FIELD_PREFIX) else name


def find_column(model: Model, name: str) -> EventColumn | None:
    if column := _declared(name, is_field=bool(model.payloads.types_with(name))):
        return column
    path = without_field_prefix(name)
    if model.payloads.types_with(path):
        return field_column(path)
    if path.casefold() in FRAME_FIELDS:
        return AddressColumn(
            path.casefold(), ValueType.ANY, "An end of a packet or a socket.", is_sparse=True
        )
    return None


def column_named(model: Model, name: str) -> EventColumn:
    if column := find_column(model, name):
        return column
    hint = suggestion(without_field_prefix(name), column_names(model))
    raise UsageError(f"unknown column or field {name!r}{hint}")


def column_names(model: Model) -> list[str]:
    """A name that `column_named` takes for each column, each payload field and each field of a packet."""
    columns = [column.spelling(model) for column in COLUMNS.values()]
    return list(dict.fromkeys([*columns, *map(field_spelling, model.payloads.field_names), *FRAME_FIELDS]))
