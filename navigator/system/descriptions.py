"""The few events that describe processes, threads and images, decoded whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from decoders.schemas.decode import decode_event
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
    # The rundowns at the start and at the end mostly say the same.
    alike: dict[object, dict[bytes, dict[str, Any]]] = defaultdict(dict)
    for number, which, data, starts, sizes in timeline.payload_chunks(rows):
        schema = payloads.schemas[number]
        known, own = alike[schema.pointer_size, tuple(schema.paths)], rows[which]
        columns = (column.tolist() for column in (own, timeline.machine(own), starts, starts + sizes))
        for row, machine, start, end in zip(*columns, strict=True):
            if (payload := data.data[start:end].tobytes()) not in known:
                known[payload] = decode_event(schema, payload).fields
            found.append(Description(row, machine, schema, known[payload]))
    return sorted(found, key=lambda event: event.row)


def as_integer(value: int | str) -> int:
    """A decoded field, which may be spelled in hex."""
    return int(value, 16) if isinstance(value, str) else value


def file_name(path: str) -> str:
    return path.replace("/", "\\").rpartition("\\")[2]
