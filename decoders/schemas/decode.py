"""Decodes one event in plain Python. `columns.py` gives the same values for many events at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from decoders.schemas.message import insert_text, template_parts
from decoders.schemas.model import (
    BUDGET_BASE,
    BUDGET_PER_BYTE,
    PREFIX_BYTES,
    TOO_LONG,
    TOO_MANY_VALUES,
    TOO_SHORT,
    EventSchema,
    Extent,
    Field,
    Form,
    Repeat,
)
from decoders.schemas.values import NULL_SID, read_value


@dataclass(frozen=True, slots=True)
class Decoded:
    fields: dict[str, Any]
    """Ready for JSON. A top-level field is here whole or not at all."""
    labels: dict[str, str]
    """The human reading of a number, where it has one, by dotted path."""
    message: str | None
    rest: bytes
    """The bytes that did not decode."""
    fault: str | None


def decode_event(schema: EventSchema, payload: bytes) -> Decoded:
    """Never fails: a payload that does not fit its schema gives what did decode, the rest, and a fault."""
    payload = bytes(payload)
    if schema.source is None:
        return Decoded({}, {}, None, payload, schema.fault)
    reader = _Reader(payload)
    fields: dict[str, Any] = {}
    counters: dict[str, int] = {}
    fault = None
    # Where the head fits, its fields need no checks. Thousands of rundown events are decoded at each open.
    head = schema.head if schema.head and schema.head[-1][2] <= len(payload) else []
    for field, start, end in head:
        raw, reader.at = payload[start:end], end
        if field.can_count:
            counters[field.name] = int.from_bytes(raw, "little")
        if field.form is not Form.PADDING:
            fields[field.name] = read_value(field, raw)
    for field in schema.layout[len(head) :]:
        start = reader.at
        if field.optional and start == len(payload):
            break
        if field is schema.droppable_string and start == len(payload):
            fields[field.name] = ""
            break
        try:
            reader.read_into(fields, field, counters)
        except _Fault as error:
            reader.at, fault = start, str(error)
            break
    if fault is None and reader.unterminated and not schema.last_zero_optional:
        fault = TOO_SHORT
    if fault is None and reader.at < len(payload):
        fault = TOO_LONG
    labels = _labels(schema, fields)
    return Decoded(fields, labels, _message(schema, fields), payload[reader.at :], schema.fault or fault)


def leaves(value: Any, chain: tuple[Field, ...]) -> Iterator[Any]:
    """The values at one of `EventSchema.paths` in decoded fields, with arrays flattened."""
    field, *inner = chain
    if field.name in value:
        for element in value[field.name] if field.is_array else [value[field.name]]:
            if inner:
                yield from leaves(element, tuple(inner))
            else:
                yield element


def _labels(schema: EventSchema, fields: dict[str, Any]) -> dict[str, str]:
    labels = {}
    for path, chain in schema.named_paths.items():
        if names := chain[-1].names:
            readings = [(names.reading(value, chain[-1].size), value) for value in leaves(fields, chain)]
            if any(reading for reading, _ in readings):
                labels[path] = ", ".join(reading or str(value) for reading, value in readings)
    return labels


def _message(schema: EventSchema, fields: dict[str, Any]) -> str | None:
    if schema.message is None:
        return None
    pieces = []
    for part in template_parts(schema.message):
        if isinstance(part, str):
            pieces.append(part)
        elif part.position < len(fields):
            field = schema.fields[part.position]
            pieces.append(insert_text(field, fields[field.name], part.printf))
        else:
            pieces.append(part.text)
    return "".join(pieces)


class _Fault(Exception):
    pass


class _Reader:
    def __init__(self, payload: bytes) -> None:
        self.payload = payload
        self.at = 0
        self.budget = BUDGET_BASE + BUDGET_PER_BYTE * len(payload)
        self.unterminated = False

    def read_into(self, values: dict[str, Any], field: Field, counters: dict[str, int]) -> None:
        start = self.at
        if field.is_array:
            value = [self._element(field, counters) for _ in range(self._count(field, counters))]
        else:
            value = self._element(field, counters)
        if field.can_count:
            counters[field.name] = int.from_bytes(self.payload[start : self.at], "little")
        if field.form is not Form.PADDING:
            values[field.name] = value

    def _count(self, field: Field, counters: dict[str, int]) -> int:
        if field.count is Repeat.PREFIXED:
            count = int.from_bytes(self._take(2), "little")
        elif field.count is Repeat.TO_END:
            count = self._left() // (field.element_size or 1)
        else:
            count = counters[field.count] if isinstance(field.count, str) else field.count or 0
        if count * (field.element_size or 0) > self._left():
            raise _Fault(TOO_SHORT)
        self.budget -= count * field.weight
        if self.budget < 0:
            raise _Fault(TOO_MANY_VALUES)
        return count

    def _element(self, field: Field, counters: dict[str, int]) -> Any:
        if field.form is not Form.STRUCT:
            return read_value(field, self._raw(field, counters))
        members: dict[str, Any] = {}
        inner = dict(counters)
        for member in field.members:
            self.read_into(members, member, inner)
        return members

    def _raw(self, field: Field, counters: dict[str, int]) -> bytes:
        extent = field.extent
        if extent is Extent.FIXED:
            return self._take(field.size)
        if extent is Extent.ZERO_ENDED:
            return self._zero_ended(field.size)
        if extent is Extent.REFERENCED:
            return self._take(counters[field.length or ""] * field.size)
        if extent is Extent.REST:
            return self._take(self._left() // field.size * field.size)
        if extent in PREFIX_BYTES:
            prefix = self._take(PREFIX_BYTES[extent])
            units = int.from_bytes(prefix, "big" if extent is Extent.COUNTED_BIG_ENDIAN else "little")
            return self._take(units * field.size)
        if extent is Extent.TOKEN_SID:
            if not any(self._take(4)):
                return b""
            self._take(2 * field.size - 4)
        if self.payload.startswith(NULL_SID, self.at):
            return self._take(len(NULL_SID))
        head = self._take(8)
        return head + self._take(4 * head[1])

    def _zero_ended(self, unit: int) -> bytes:
        zero = bytes(unit)
        end = self.payload.find(zero, self.at)
        while end >= 0 and (end - self.at) % unit:
            end = self.payload.find(zero, end + 1)
        if end >= 0:
            return self._take(end + unit - self.at)[:-unit]
        # Text that the payload cuts off is still worth reading.
        self.unterminated = True
        return self._take(max(self._left() // unit, 1) * unit)

    def _take(self, size: int) -> bytes:
        if size > self._left():
            raise _Fault(TOO_SHORT)
        self.at += size
        return self.payload[self.at - size : self.at]

    def _left(self) -> int:
        return len(self.payload) - self.at
