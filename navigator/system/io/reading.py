"""Reads named fields of I/O events, whose types spell them differently and lay them out differently."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from decoders.base.arrays import Array, distinct, find, take
from decoders.base.workers import in_parallel
from decoders.etl.event_type import EventType
from decoders.schemas.locate import gather
from decoders.schemas.model import INTEGER_FORMS, EventSchema, Form
from navigator.index.payloads import Payloads
from navigator.system.io.operations import FileNames

DISK_CLASS, MEMORY_CLASS = "3d6fa8d4-fe05-11d0-9dda-00c04fd7ba7c", "3d6fa8d3-fe05-11d0-9dda-00c04fd7ba7c"
FILE_CLASS = "90cbdc39-4a3e-11d1-84f4-0000f80464e3"
KERNEL_DISK, KERNEL_FILE = "c7bde69a-e1e0-4177-b6ef-283ad1525271", "edd08927-9cc4-4e65-b970-c2560fb5c289"

Meanings = Mapping[str, Mapping[int, int]]
"""By provider, and then by a class's opcode or a manifest's event ID. Names vary with the schema's source."""

_PATH_FIELDS = ("FileName", "OpenPath", "FilePath")
_BLOCK_ROWS = 1 << 15


def meaning_of_types(payloads: Payloads, meanings: Meanings) -> Array:
    """-1 for a type that has none."""

    def meaning(kind: EventType, schema: EventSchema) -> int:
        number = kind.id if kind.kind == "event" else kind.opcode
        return meanings.get(schema.provider_guid, {}).get(number, -1)

    return np.array(list(map(meaning, payloads.timeline.types, payloads.schemas)), np.int8)


def events_meaning(payloads: Payloads, meanings: Meanings) -> tuple[Array, Array]:
    """The rows of the events that have a meaning, and each one's."""
    of_type = meaning_of_types(payloads, meanings)
    rows = payloads.timeline.rows_of_types(of_type >= 0)
    return rows, of_type[payloads.timeline.type[rows]]


def read_numbers(payloads: Payloads, rows: Array, *fields: Sequence[str]) -> list[Array]:
    """A column for each field, given by its spellings. -1 where an event lacks it or is cut short.

    They are int64, so an address may be negative. Only fields at a fixed place are found.
    """
    columns = [np.full(len(rows), -1, np.int64) for _ in fields]

    def read_block(first: int) -> None:
        block = rows[first : first + _BLOCK_ROWS]
        for number, which, data, starts, sizes in payloads.timeline.payload_chunks(block):
            places, shortest = _places(payloads.schemas[number]), sizes.min()
            for column, names in zip(columns, fields, strict=True):
                for offset, size in [places[name] for name in names if name in places][:1]:
                    fits = slice(None) if shortest >= offset + size else sizes >= offset + size
                    column[first:][which[fits]] = gather(data, starts[fits] + offset, f"<u{size}")

    list(in_parallel(read_block, range(0, len(rows), _BLOCK_ROWS)))
    return columns


def _places(schema: EventSchema) -> dict[str, tuple[int, int]]:
    places, offset = {}, 0
    for field in schema.layout:
        if field.fixed_size is None:
            break
        if field.form in INTEGER_FORMS and not field.is_array:
            places[field.name] = offset, field.fixed_size
        offset += field.fixed_size
    return places


def read_paths(payloads: Payloads, rows: Array) -> tuple[Array, FileNames]:
    """The path that each event logs, as a position in the names, or -1 for none or an empty one."""
    if not len(rows):
        return np.zeros(0, np.int32), FileNames([], np.zeros(0, np.int64))
    import polars as pl

    fields = {
        number: name
        for number, schema in enumerate(payloads.schemas)
        for name in _PATH_FIELDS
        if name in schema.paths and schema.paths[name][0].form is Form.UTF16
    }
    has_path = np.isin(payloads.timeline.type[rows], list(fields))
    parts = [
        pl.DataFrame({"row": own, "machine": payloads.timeline.machine(own), "path": paths})
        for own, paths in payloads.read_columns(fields, distinct(rows[has_path])).values()
    ]
    schema = {"row": pl.Int32, "machine": pl.Int64, "path": pl.String}
    logged = pl.concat([pl.DataFrame(schema=schema), *parts]).filter(pl.col("path") != "").sort("row")
    same = pl.struct("machine", pl.col("path").str.to_lowercase())
    firsts = logged.with_row_index().select(pl.col("index").first().over(same)).to_series().to_numpy()
    spelled, numbers = np.unique(firsts, return_inverse=True)
    names = FileNames(logged["path"].gather(spelled).to_list(), logged["machine"].to_numpy()[spelled])
    return take(numbers.astype(np.int32), find(logged["row"].to_numpy(), rows)), names


def used_names(files: Array, names: FileNames) -> tuple[Array, FileNames]:
    """Leaves out the names that no operation has, which are most of a rundown's."""
    used = np.flatnonzero(np.bincount(files + 1, minlength=1)[1:])
    kept = FileNames([names.paths[number] for number in used.tolist()], names.machine[used])
    return find(used, files).astype(np.int32), kept
