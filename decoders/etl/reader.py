"""Reads buffers from a trace file, decompressed. The file is never mapped, and is open only while read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from decoders.base.arrays import WORD_PADDING, Array
from decoders.base.errors import FileError
from decoders.base.workers import in_parallel, on_worker
from decoders.etl.copies import Copies
from decoders.etl.layout import BUFFER_HEADER_SIZE
from decoders.etl.xpress import decompress_into

CHUNK_BYTES = 4 << 20
_CACHE_BYTES = 48 << 20
_PLAIN_PYTHON_BYTES = 1 << 20


class TraceChangedError(FileError):
    """The file no longer holds what was indexed."""


@dataclass(frozen=True)
class Chunk:
    """Buffers laid end to end: buffer `i` has `lengths[i]` good bytes from `data[starts[i]]` on."""

    data: Array
    starts: Array
    lengths: Array

    def checksums(self) -> Array:
        return np.add.reduceat(self.data.view(np.int64), self.starts // 8)


def chunked(filled: Array) -> list[slice]:
    """Cuts a run of buffers with these lengths into slices of about CHUNK_BYTES."""
    cuts = np.flatnonzero(np.diff((np.cumsum(filled) - filled) // CHUNK_BYTES)) + 1
    bounds = [0, *cuts.tolist(), len(filled)]
    return [slice(bounds[i], bounds[i + 1]) for i in range(len(bounds) - 1) if len(filled)]


def read_chunk(path: Path, buffers: Array, *, bulk: bool, copies: Copies | None = None) -> Chunk:
    """`buffers` are BUFFER rows. `bulk` says that enough will be decompressed to be worth loading numba."""
    ends = np.cumsum((buffers["filled"] + 7) & ~7)
    starts = np.r_[0, ends[:-1]]
    data = np.empty(int(ends[-1]) + WORD_PADDING, np.uint8)
    packed = np.zeros(
        int(buffers["stored"].max()) + WORD_PADDING if buffers["compressed"].any() else 0, np.uint8
    )
    lengths = []
    columns = [buffers[name].tolist() for name in ("start", "offset", "stored", "filled", "compressed")]
    try:
        with path.open("rb", buffering=0) as file:
            for start, end, position, offset, stored, filled, compressed in zip(
                starts.tolist(), ends.tolist(), *columns, strict=True
            ):
                room = packed.data[:stored] if compressed else data.data[start : start + stored]
                if copies and (copy := copies.read(position, stored)):
                    room[: len(copy)], length = copy, len(copy)
                else:
                    file.seek(offset)
                    length = file.readinto(room)
                if compressed and length >= BUFFER_HEADER_SIZE:
                    data[start : start + BUFFER_HEADER_SIZE] = packed[:BUFFER_HEADER_SIZE]
                    length = BUFFER_HEADER_SIZE + decompress_into(
                        packed[BUFFER_HEADER_SIZE:],
                        length - BUFFER_HEADER_SIZE,
                        data[start + BUFFER_HEADER_SIZE :],
                        filled - BUFFER_HEADER_SIZE,
                        compiled=bulk,
                    )
                if start + length < end:
                    data[start + length : end] = 0
                lengths.append(length)
    except OSError as error:
        kind = TraceChangedError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"cannot read {path}: {error.strerror}") from error
    data[-WORD_PADDING:] = 0
    return Chunk(data, starts, np.array(lengths, np.int64))


class RecordReader:
    """Random access to the records of a scanned file, by position. Refuses bytes that have changed since."""

    def __init__(self, path: Path, buffers: Array, copies: Copies | None = None) -> None:
        self.path, self._copies = path, copies
        self.buffers = buffers
        self._starts = np.ascontiguousarray(buffers["start"])
        largest = int(buffers["filled"].max(initial=1))
        self._buffer = lru_cache(maxsize=max(2, _CACHE_BYTES // largest))(self._read_buffer)

    def close(self) -> None:
        """Drops the cached buffers. The cache refers back to the reader, which would keep both alive."""
        self._buffer.cache_clear()
        del self._buffer

    def buffer_of(self, positions: Array) -> Array:
        return np.searchsorted(self._starts, positions.astype(np.int64), side="right") - 1

    def read(self, position: int, size: int) -> bytes:
        number = int(self._starts.searchsorted(position, side="right")) - 1
        at = position - int(self._starts[number])
        return self._buffer(number)[at : at + size].tobytes()

    def chunks(self, positions: Array) -> Iterator[tuple[slice, Array, Array]]:
        """For ascending positions: a slice of them, bytes that hold those records, and where each starts."""
        if not len(positions):
            return
        firsts = np.searchsorted(positions, self._starts.astype(positions.dtype))
        counts = np.diff(firsts, append=len(positions))
        needed = np.flatnonzero(counts)
        filled = self.buffers["filled"][needed]
        bulk = int(filled.sum()) > _PLAIN_PYTHON_BYTES

        def read(part: slice) -> tuple[slice, Array, Array]:
            numbers = needed[part]
            chunk = self._verified(numbers, bulk=bulk)
            span = slice(int(firsts[numbers[0]]), int(firsts[numbers[-1]] + counts[numbers[-1]]))
            shift = np.repeat(chunk.starts - self._starts[numbers], counts[numbers])
            return span, chunk.data, positions[span].astype(np.int64) + shift

        parts = chunked(filled)
        # A worker reads for itself, so that the bytes are in its own processor's cache.
        yield from in_parallel(read, parts) if len(parts) > 1 and not on_worker() else map(read, parts)

    def _read_buffer(self, number: int) -> Array:
        return self._verified(np.array([number]), bulk=False).data

    def _verified(self, numbers: Array, *, bulk: bool) -> Chunk:
        buffers = self.buffers[numbers]
        chunk = read_chunk(self.path, buffers, bulk=bulk, copies=self._copies)
        if not np.array_equal(chunk.checksums(), buffers["checksum"]):
            raise TraceChangedError(f"{self.path} has changed since it was opened; open it again")
        return chunk
