"""Traces of awkward shapes, a million or so events each."""

import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np

from decoders.etl import encode, layout
from decoders.etl.writer import EtlWriter
from navigator.demo import simulate

START, STOP, SEND = 1, 2, 9
_PROVIDER = "5e0a1f4c-7b57-4a70-8d0e-3c2b1a090807"
_START_TICKS = 10**9
_UINT32 = 8
_RELATED_AT = 88


def _record(name: str, opcode: int, related: bool) -> np.ndarray:
    metadata = encode.tracelogging_metadata(name, [encode.tracelogging_field("Value", _UINT32)])
    items = [(encode.ITEM_TRAITS, encode.provider_traits("Shapes")), (encode.ITEM_TRACELOGGING, metadata)]
    raw = encode.event_record(
        0, _PROVIDER, 0, struct.pack("<I", 7), opcode=opcode, related=1 if related else None, items=items
    )
    if related and struct.unpack_from("<Q", raw, _RELATED_AT) != (1,):
        raise AssertionError("the related ID is not the first extended item")
    return np.frombuffer(raw + bytes(-len(raw) % 8), np.int64)


def _write(
    path: Path,
    kinds: list[tuple[str, int]],
    own: np.ndarray,
    related: np.ndarray | None = None,
    values: np.ndarray | None = None,
) -> None:
    """The kinds, whose names must be of one length, take turns; so do four CPUs."""
    templates = np.stack([_record(name, opcode, related is not None) for name, opcode in kinds])
    numbers = np.arange(len(own))
    records, ticks = templates[numbers % len(kinds)], _START_TICKS + 1 + numbers
    records[:, layout.TIME // 8], records[:, layout.ACTIVITY // 8] = ticks, own
    if related is not None:
        records[:, _RELATED_AT // 8] = related
    if values is not None:  # The payload ends the record, whose size comes first.
        size = int(templates[0].view(np.uint16)[0])
        records.view(np.uint32)[:, size // 4 - 1] = values
    header = encode.log_header_record(
        cpus=4,
        start_ticks=_START_TICKS,
        boot_filetime=133_799_990_000_000_000,
        start_filetime=133_800_000_000_000_000,
        end_filetime=133_800_001_000_000_000,
    )
    with EtlWriter(path, header) as writer:
        for first in range(0, len(own), 1 << 14):
            for cpu in range(4):
                part = slice(first + cpu, first + (1 << 14), 4)
                data = np.ascontiguousarray(records[part])
                writer.add_many(
                    cpu,
                    data.view(np.uint8).ravel(),
                    np.arange(1, len(data) + 1) * 8 * data.shape[1],
                    ticks[part],
                )


def shapes(count: int) -> dict[str, Callable[[Path], object]]:
    numbers = np.arange(1, count + 1)
    many_kinds = [(f"Kind{number:05}", 0) for number in range(10_000)]
    return {
        "one chain a million deep": lambda path: _write(path, [("Hop", SEND)], numbers, numbers + 1),
        "one ID reused a million times": lambda path: _write(
            path, [("Io", START), ("Io", STOP)], np.ones(2 * count, np.int64)
        ),
        "a million Starts that never stop": lambda path: _write(path, [("Io", START)], numbers % 2 * numbers),
        # Each Stop belongs to the Start of eight turns before.
        "a million overlapping spans with a key and no ID": lambda path: _write(
            path,
            [("Io", START), ("Io", STOP)],
            np.zeros(2 * count, np.int64),
            values=np.stack([numbers + 8, numbers], axis=1).ravel(),
        ),
        "a hub with a million children": lambda path: _write(
            path, [("Child", START)], numbers + 1, np.ones(count, np.int64)
        ),
        "256 CPUs": lambda path: simulate(path, events=count, cpus=256),
        "10,000 event types": lambda path: _write(path, many_kinds, numbers // 4 + 1),
    }
