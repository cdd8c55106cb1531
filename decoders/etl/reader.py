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
from decoders.etl.xpress import expand_pieces

_CHUNK_BYTES = 4 << 20
_CACHE_BYTES = 48 << 20
_PLAIN_PYTHON_BYTES = 1 << 20


class TraceChangedError(FileError):
    """The file no longer holds what was indexed."""


@dataclass(frozen=True)
class Chunk:
    """Buffer `i` has `lengths[i]` good bytes from `data[starts[i]]` on, and then zeros up to a whole word."""

    data: Array
    starts: Array
    lengths: Array

    def checksums(self) -> Array:
        """The sum of each buffer's words."""
        bounds = np.c_[self.starts, self.starts + self.lengths + 7].ravel() // 8
        return np.where(self.lengths > 0, np.add.reduceat(self.data.view(np.int64), bounds)[::2], 0)


def chunked(filled: Array, size: int) -> list[slice]:
    """Cuts a run of buffers with these lengths into slices of about so many bytes."""
    cuts = np.flatnonzero(np.diff((np.cumsum(filled) - filled) // size)) + 1
    bounds = [0, *cuts.tolist(), len(filled)]
    return [slice(bounds[i], bounds[i + 1]) for i in range(len(bounds) - 1) if len(filled)]


def read_chunk(path: Path, buffers: Array, *, bulk: bool, copies: Copies | None = None) -> Chunk:
    """`buffers` are BUFFER rows. `bulk` says that enough will be decompressed to be worth loading numba."""
    try:
        chunk = _read_stored(path, buffers, copies)
    except OSError as error:
        kind = TraceChangedError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"cannot read {path}: {error.strerror}") from error
    if buffers["compressed"].any():
        chunk = _expanded(chunk, buffers, bulk=bulk)
    ends = chunk.starts + chunk.lengths
    for end in ends[ends % 8 > 0].tolist():
        chunk.data[end : end + -end % 8] = 0
    return chunk


def _room_for(lengths: Array) -> tuple[Array, Array]:
    """Bytes for pieces of these lengths, and where each starts: at a whole word."""
    bounds = np.r_[0, np.cumsum((lengths + 7) & ~7)]
    data = np.empty(bounds[-1] + WORD_PADDING, np.uint8)
    data[-WORD_PADDING:] = 0
    return data, bounds[:-1]


def _read_stored(path: Path, buffers: Array, copies: Copies | None) -> Chunk:
    """As they are in the file. Neighbours are read in one go, with the little that lies between them."""
    offsets, stored = buffers["offset"], buffers["stored"]
    gaps = np.diff(offsets) - stored[:-1]
    follows = (gaps >= 0) & (gaps <= stored[:-1] // 4) & (copies is None)
    if not buffers["compressed"].any():  # They stay where they are read to, which must be a whole word.
        follows &= np.diff(offsets) % 8 == 0
    is_first = np.r_[True, ~follows]
    firsts, run = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    sizes = (offsets + stored)[np.r_[~follows, True]] - offsets[firsts]
    data, starts = _room_for(sizes)
    lengths = []
    runs = (column.tolist() for column in (starts, sizes, offsets[firsts], buffers["start"][firsts]))
    with path.open("rb", buffering=0) as file:
        for start, size, offset, position in zip(*runs, strict=True):
            room = data.data[start : start + size]
            if copies and (copy := copies.read(position, size)):
                room[: len(copy)] = copy
                lengths.append(len(copy))
            else:
                file.seek(offset)
                lengths.append(file.readinto(room))
    within = offsets - offsets[firsts][run]
    return Chunk(data, starts[run] + within, np.clip(np.array(lengths)[run] - within, 0, stored))


def _expanded(stored: Chunk, buffers: Array, *, bulk: bool) -> Chunk:
    """A compressed buffer's header is stored as it is, like the whole of any other buffer."""
    data, starts = _room_for(buffers["filled"])
    plain = np.minimum(stored.lengths, np.where(buffers["compressed"], BUFFER_HEADER_SIZE, stored.lengths))
    limits = np.where(plain < stored.lengths, buffers["filled"], plain)
    pieces = np.c_[stored.starts, stored.lengths, plain, starts, limits]
    return Chunk(data, starts, expand_pieces(stored.data, pieces, data, compiled=bulk))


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

        parts = chunked(filled, _CHUNK_BYTES)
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
