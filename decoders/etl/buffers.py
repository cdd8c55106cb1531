"""Finds the buffers of a file, stepping over damage."""

from __future__ import annotations

import struct
from typing import BinaryIO, NamedTuple

import numpy as np

from decoders.base.arrays import Array, words_at_every_byte
from decoders.base.errors import FileError
from decoders.base.problems import Problem, at_offsets
from decoders.etl import layout
from decoders.etl.log_header import LogHeader

MAX_BUFFER_SIZE = 32 << 20
"""Windows allows 16 MB."""
MAX_CPUS = 4096
"""A higher number is damage, and would cost every table of CPUs that many rows."""
MAX_RATIO = 100
"""How many times its size a file may expand to, past RATIO_FREE_BYTES. Real traces reach about 10."""
RATIO_FREE_BYTES = 64 << 20

BUFFER = np.dtype(
    [
        ("offset", np.int64),  # in the file
        ("stored", np.int64),  # bytes to read from the file
        ("filled", np.int64),  # bytes of header and records, once decompressed
        ("start", np.int64),  # position, were all buffers decompressed and laid end to end, 8-aligned
        ("checksum", np.int64),  # of the decompressed bytes, set by the scan
        ("cpu", np.uint16),
        ("compressed", np.bool_),
        ("cut", np.bool_),
    ]
)

_HEADER = struct.Struct("<I36xH6xIH18x")
_FILLED, _FLAGS = 48, 52
_FIRST_WINDOW, _SEARCH_WINDOW = 1 << 10, 1 << 20


def _plausible(size: int, filled: int, compressed: bool, buffer_size: int) -> bool:
    # Incompressible data grows by a flag bit a byte.
    most, room = (buffer_size + buffer_size // 4, buffer_size) if compressed else (buffer_size, size)
    return layout.BUFFER_HEADER_SIZE <= size <= most and layout.BUFFER_HEADER_SIZE <= filled <= room


class BufferHeader(NamedTuple):
    size: int
    filled: int
    cpu: int
    compressed: bool

    @property
    def stored(self) -> int:
        return self.size if self.compressed else self.filled


def _unpacked(raw: bytes) -> BufferHeader:
    size, processor, filled, flags = _HEADER.unpack(raw)
    cpu = processor if flags & layout.ETW_BUFFER_FLAG_PROCESSOR_INDEX else processor & 0xFF
    return BufferHeader(size, filled, cpu, bool(flags & layout.ETW_BUFFER_FLAG_COMPRESSED))


def parse_buffer_header(raw: bytes, buffer_size: int) -> BufferHeader | None:
    """None for one that is cut short or cannot be right."""
    if len(raw) < layout.BUFFER_HEADER_SIZE:
        return None
    header = _unpacked(raw[: layout.BUFFER_HEADER_SIZE])
    is_sound = _plausible(header.size, header.filled, header.compressed, buffer_size)
    return header if is_sound and header.cpu < MAX_CPUS else None


def find_buffers(file: BinaryIO, file_size: int, log: LogHeader, name: str) -> tuple[Array, list[Problem]]:
    """One BUFFER row for each readable buffer, and what lay between them."""
    buffer_size = buffer_size_of(file, log, name)
    rows: list[tuple[int, int, int, int, int, int, bool, bool]] = []
    damaged: list[int] = []
    zeroed: list[int] = []
    offset = start = 0
    cut = any_compressed = False
    while offset < file_size:
        file.seek(offset)
        raw = file.read(layout.BUFFER_HEADER_SIZE)
        if len(raw) < layout.BUFFER_HEADER_SIZE:
            cut = True
            break
        size, filled, cpu, compressed = _unpacked(raw)
        on_grid = not any_compressed and offset % buffer_size == 0
        sound = _plausible(size, filled, compressed, buffer_size)
        if not sound and on_grid and not compressed:
            size = buffer_size  # Of the two lengths, the size can be done without.
            sound = _plausible(size, filled, compressed, buffer_size)
        if not sound or cpu >= MAX_CPUS:
            following = _next_buffer(file, offset, file_size, buffer_size, on_grid=on_grid and len(rows) != 1)
            (zeroed if _only_zeros(file, offset, following) else damaged).append(offset)
            offset = following
            continue
        wanted = size if compressed else filled
        stored = min(wanted, file_size - offset)
        filled = filled if compressed else stored
        rows.append((offset, stored, filled, start, 0, cpu, compressed, stored < wanted))
        any_compressed |= compressed
        start += (filled + 7) & ~7
        offset += size
        cut = offset > file_size
    if start > max(RATIO_FREE_BYTES, MAX_RATIO * file_size):
        raise FileError(
            f"{name} would decompress to over {MAX_RATIO} times its size, which no real trace does"
        )

    # Zeros at the end are space that was set aside and never used, unless the header counts them as written.
    missing = not damaged and len(rows) < log.buffers_expected
    holes = [place for place in zeroed if rows and place < rows[-1][0]]
    problems = at_offsets("damaged_buffers", damaged) + at_offsets("zeroed_buffers", holes)
    if cut or (missing and not holes):
        problems.insert(
            0, Problem("cut_short", 1, f"at byte {zeroed[0] if zeroed and not cut else file_size:,}")
        )
    return np.array(rows, BUFFER), problems


def buffer_size_of(file: BinaryIO, log: LogHeader, name: str) -> int:
    """The log header's word for it, or the first buffer's where that is damaged."""
    file.seek(0)
    first = int.from_bytes(file.read(4), "little")
    sizes = [size for size in (log.buffer_size, first) if 256 <= size <= MAX_BUFFER_SIZE and size % 8 == 0]
    if not sizes:
        raise FileError(
            f"{name} has buffers of {log.buffer_size:,} bytes; "
            f"from 256 bytes to {MAX_BUFFER_SIZE >> 20} MB are read"
        )
    return max(sizes)


def _next_buffer(file: BinaryIO, offset: int, file_size: int, buffer_size: int, *, on_grid: bool) -> int:
    """Where to go on after a bad header. Only uncompressed buffers lie at multiples of the buffer size."""
    next_on_grid = min(file_size, (offset // buffer_size + 1) * buffer_size)
    if on_grid:
        return next_on_grid
    # The window starts small, so that the search costs no more than the damage is long.
    window, width = offset + 1, _FIRST_WINDOW
    while window < file_size:
        file.seek(window)
        data = np.frombuffer(file.read(width + layout.BUFFER_HEADER_SIZE - 1), np.uint8)
        count = len(data) - layout.BUFFER_HEADER_SIZE + 1
        if count <= 0:
            break
        words = words_at_every_byte(data)
        size, saved = words[:count] & 0xFFFFFFFF, (words[:count] >> 32) & 0xFFFFFFFF
        filled = words[_FILLED : _FILLED + count] & 0xFFFFFFFF
        compressed = data[_FLAGS : _FLAGS + count] & layout.ETW_BUFFER_FLAG_COMPRESSED != 0
        fits = (
            (size > layout.BUFFER_HEADER_SIZE)
            & (filled >= layout.BUFFER_HEADER_SIZE)
            & (filled <= buffer_size)
        )
        aligned = np.arange(window, window + count) % buffer_size == 0
        found = fits & np.where(
            compressed, (saved == filled) & (size <= buffer_size), aligned & (size == buffer_size)
        )
        if found.any():
            return window + int(found.argmax())
        window, width = window + width, min(2 * width, _SEARCH_WINDOW)
    return file_size


def _only_zeros(file: BinaryIO, start: int, stop: int) -> bool:
    file.seek(start)
    for at in range(start, stop, _SEARCH_WINDOW):
        block = file.read(min(_SEARCH_WINDOW, stop - at))
        if block.count(0) != len(block):
            return False
    return True
