"""The few events that describe processes, threads and images, decoded whole."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from decoders.schemas.decode import Decoded, decode_event
from decoders.schemas.model import EventSchema
from navigator.index.payloads import Payloads


class Description(NamedTuple):
    row: int
    machine: int
    schema: EventSchema
    fields: dict[str, Any]


def descriptions(payloads: Payloads, is_wanted: Callable[[EventSchema], bool]) -> list[Description]:
    """In time order."""
    timeline, found = payloads.timeline, []
    rows = timeline.rows_of_types(payloads.types_where(is_wanted))
    machines = timeline.machine(rows).tolist()
    alike: dict[object, Decoded] = {}

    def decoded(schema: EventSchema, payload: bytes) -> Decoded:
        """The rundowns at the start and at the end mostly say the same."""
        key = schema.pointer_size, tuple(schema.paths), payload
        if key not in alike:
            alike[key] = decode_event(schema, payload)
        return alike[key]

    for number, which, data, starts, sizes in timeline.payload_chunks(rows):
        schema = payloads.schemas[number]
        for at, start, size in zip(which.tolist(), starts.tolist(), sizes.tolist(), strict=True):
            fields = decoded(schema, data[start : start + size].tobytes()).fields
            found.append(Description(int(rows[at]), machines[at], schema, fields))
    return sorted(found, key=lambda event: event.row)


def as_integer(value: int | str) -> int:
    """A decoded field, which may be spelled in hex."""
    return int(value, 16) if isinstance(value, str) else value


def file_name(path: str) -> str:
    return path.replace("/", "\\").rpartition("\\")[2]
