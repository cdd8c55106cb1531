"""What a few buffers tell of a file that has not been scanned: who logged to it, and until when."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from decoders.base.arrays import spread
from decoders.etl import layout
from decoders.etl.buffer_stamps import stamps_to_ticks
from decoders.etl.buffers import find_buffers
from decoders.etl.log_header import LogHeader
from decoders.etl.xpress import decompress

_BUFFERS = 8
_FEW_BYTES, _MANY_BYTES = 1 << 12, 1 << 16
_GUID_BYTES = 16
_OPCODE_AT, _GROUP_AT = 6, 7
_HEADER, _PROCESS, _THREAD, _CONFIGURATION, _IMAGE = 0x00, 0x03, 0x05, 0x0B, 0x14
_THREAD_LIFETIME_OPCODES = range(1, 5)
_CONTEXT = b"context"
"""Stands for the header and the kernel's records of what exists, which any file of a capture may repeat."""


@dataclass(frozen=True)
class Glimpse:
    providers: frozenset[bytes]
    """Some of its providers' GUIDs and kernel groups. Context counts as one only where it is all there is."""
    end_filetime: int
    """The latest time that it shows, for a file whose header gives none."""


def glimpse(path: Path, header: LogHeader) -> Glimpse:
    providers, times = {_CONTEXT}, [header.start_ticks]
    with path.open("rb") as file:
        buffers, _ = find_buffers(file, path.stat().st_size, header, str(path))
        numbers = spread(len(buffers), _BUFFERS).tolist()
        for number in numbers:
            records = list(_records(_start_of(file, buffers[number], _FEW_BYTES)))
            needs_end = number == numbers[-1] and not header.is_closed
            if needs_end or all(provider == _CONTEXT for provider, _ in records):
                records = list(_records(_start_of(file, buffers[number], _MANY_BYTES)))
            for provider, ticks in records:
                providers.add(provider)
                times.append(ticks or header.start_ticks)
        # The newest buffer of a circular log can be anywhere.
        for offset in [] if header.is_closed else buffers["offset"].tolist():
            file.seek(offset + layout.BUFFER_TIMESTAMP)
            times.append(_number(file.read(8)) or header.start_ticks)
    last_ns = int(header.clock.to_ns(stamps_to_ticks(header, np.array(times, np.int64))).max())
    return Glimpse(frozenset(providers - {_CONTEXT} or providers), header.start_filetime + last_ns // 100)


def _start_of(file: BinaryIO, buffer: np.void, most_bytes: int) -> bytes:
    """The first records of a BUFFER row."""
    file.seek(int(buffer["offset"]) + layout.BUFFER_HEADER_SIZE)
    stored, filled = (int(buffer[name]) - layout.BUFFER_HEADER_SIZE for name in ("stored", "filled"))
    data = file.read(max(0, min(stored, 2 * most_bytes)))
    return decompress(data, min(filled, most_bytes)) if buffer["compressed"] else data[:most_bytes]


def _records(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Each one's provider and ticks, up to the first that is damaged. A WPP message gives zero ticks."""
    at = 0
    while len(record := data[at : at + layout.PROVIDER + _GUID_BYTES]) >= layout.PERFINFO_HEADER_SIZE:
        size, ticks = int.from_bytes(record[:2], "little"), _number(record[layout.TIME : layout.TIME + 8])
        if record[3] == layout.MARKER_MESSAGE:
            start = layout.MESSAGE_HEADER_SIZE + (4 if record[6] & layout.TRACE_MESSAGE_SEQUENCE else 0)
            provider = record[start : start + _GUID_BYTES] if record[6] & layout.TRACE_MESSAGE_GUID else b""
            least, ticks = layout.MESSAGE_HEADER_SIZE, 0
        elif record[3] == layout.MARKER_HEADER and record[2] in layout.HEADER_TYPES:
            family, least, _ = layout.HEADER_TYPES[record[2]]
            provider = record[layout.PROVIDER :]
            if family == layout.KERNEL:
                size, provider = int.from_bytes(record[4:6], "little"), _kernel_provider(record)
            if least == layout.PERFINFO_HEADER_SIZE:
                ticks = _number(record[layout.THREAD : layout.THREAD + 8])
        else:
            return
        if size < least or at + least > len(data):
            return
        yield provider, ticks
        at += (size + 7) & ~7


def _kernel_provider(record: bytes) -> bytes:
    opcode, group = record[_OPCODE_AT], record[_GROUP_AT]
    is_lifetime = group == _THREAD and opcode in _THREAD_LIFETIME_OPCODES
    return _CONTEXT if is_lifetime or group in (_HEADER, _PROCESS, _CONFIGURATION, _IMAGE) else bytes([group])


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)
