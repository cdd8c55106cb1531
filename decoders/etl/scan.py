"""Scans a whole file into columns in time order.

Chunks are scanned in the order of their earliest times, and an event is written once no chunk that is yet to
come can precede it. So only a few chunks are in memory at a time, and each column is written once.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from decoders.base.arrays import Array, blocks
from decoders.base.columns import GrowingColumn, MemoryColumn
from decoders.base.errors import FileError
from decoders.base.intern import Interner
from decoders.base.problems import Problem, at_offsets
from decoders.base.workers import in_parallel
from decoders.etl import scan_kernel as k
from decoders.etl.buffers import find_buffers
from decoders.etl.column_writer import ColumnWriter
from decoders.etl.columns import Scan, ThreadNumbers
from decoders.etl.copies import Copies
from decoders.etl.event_type import EventType
from decoders.etl.first_times import first_times
from decoders.etl.kernel_tables import table_numbers
from decoders.etl.layout import NO_ID
from decoders.etl.log_header import HEAD_SIZE, LogHeader, parse_log_header
from decoders.etl.reader import Chunk, chunked, read_chunk
from decoders.etl.record import parse_record
from decoders.etl.roles import role_of
from decoders.etl.scan_chunk import ChunkScanner, ScannedChunk
from decoders.etl.time_order import Run, WaitingRuns

MAX_EVENTS = 2**31 - 1

_BEFORE_ALL = -(2**63)
_CHUNKS_TO_ESTIMATE = 16
_LEAST_CHUNK_BYTES, _MOST_CHUNK_BYTES = 2 << 20, 8 << 20
"""Small chunks share a small file out among the threads, and large ones spare the GIL."""
_STRETCH_ROWS = 1 << 17
_FEW_BYTES = 32 << 20
"""So many are all scanned before any is written, which needs no guess at their times."""


def scan_file(
    path: Path,
    name: str,
    progress: Callable[[float], None] = lambda _: None,
    new_column: Callable[[], GrowingColumn] = MemoryColumn,
) -> Scan:
    """`name` is what messages call the file. `progress` gets the share done, and may raise to cancel.

    `new_column` gives the room for each wide column.
    """
    try:
        with path.open("rb") as file:
            header = parse_log_header(file.read(HEAD_SIZE), name)
        with path.open("rb", buffering=0) as file:
            buffers, problems = find_buffers(file, os.fstat(file.fileno()).st_size, header, name)
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}") from error
    scan = scan_buffers(path, name, header, buffers, progress, new_column=new_column)
    if scan is None:
        raise FileError(f"{name} is damaged: none of its buffers can be read")
    return replace(scan, problems=[*problems, *scan.problems, *capture_problems(header)])


def scan_buffers(
    path: Path,
    name: str,
    header: LogHeader,
    buffers: Array,
    progress: Callable[[float], None],
    copies: Copies | None = None,
    new_column: Callable[[], GrowingColumn] = MemoryColumn,
) -> Scan | None:
    """Of BUFFER rows whose `start`s follow each other. It sets their checksums. None for no events."""
    total = int(buffers["filled"].sum())
    parts = chunked(buffers["filled"], min(max(total // 32, _LEAST_CHUNK_BYTES), _MOST_CHUNK_BYTES))
    if total > _FEW_BYTES:
        earliest = first_times(path, header, buffers, parts, copies)
    else:
        earliest = np.full(len(parts), _BEFORE_ALL)
    while True:
        scanner = _Scanner(path, name, header, buffers, copies)
        writer = ColumnWriter(header.clock, buffers, new_column)
        writer.write(scanner.stretches(parts, earliest, progress))
        if scanner.is_in_order:
            return scanner.result(writer) if writer.count else None
        # A guess was wrong, as for a damaged time. The pass has made `earliest` exact, so the next succeeds.


def check_event_count(name: str, count: int) -> None:
    if count > MAX_EVENTS:
        raise FileError(f"{name} has over {MAX_EVENTS:,} events, which is more than an index holds")


def kernel_rows(types: Sequence[EventType], type_column: Array) -> tuple[Array, Array]:
    """The rows of the records that belong in kernel tables, and the number of each one's table."""
    table_of_type = table_numbers([role_of(kind) for kind in types])
    has_table = table_of_type >= 0

    def of_block(block: slice) -> Array:
        return np.asarray(np.flatnonzero(has_table.take(type_column[block])) + block.start, np.int32)

    rows = np.concatenate(list(in_parallel(of_block, blocks(len(type_column)))))
    return rows, table_of_type.take(type_column.take(rows))


def capture_problems(header: LogHeader) -> list[Problem]:
    counts = {
        "not_closed": header.end_filetime == 0,
        "events_lost": header.events_lost,
        "buffers_lost": header.buffers_lost,
        "unknown_clock": header.clock_name == "unknown",
    }
    return [Problem(name, int(count)) for name, count in counts.items() if count]


class _Scanner:
    """One pass over the buffers. `_scan` runs on any thread, and all else on the caller's."""

    def __init__(
        self, path: Path, name: str, header: LogHeader, buffers: Array, copies: Copies | None
    ) -> None:
        self.path, self.name, self.header, self.buffers, self.copies = path, name, header, buffers, copies
        self.is_in_order = True
        """Whether every event came before a later one was given out."""
        self._types: list[EventType] = []
        self._first_of_type = np.zeros(0, np.int64)
        self._type_keys, self._threads, self._ids = Interner(), ThreadNumbers(), Interner()
        self._report = np.zeros((len(buffers), k.REPORTED), np.int64)
        self._short = np.zeros(len(buffers), np.bool_)
        self._first_ticks = np.zeros(len(buffers), np.int64)
        self._own = threading.local()

    def stretches(
        self, parts: Sequence[slice], earliest: Array, progress: Callable[[float], None]
    ) -> Iterator[list[Run]]:
        """The runs of each stretch of time in turn.

        `earliest` has a guess at each part's earliest time. Those that prove too late are lowered.
        """
        order = np.argsort(earliest, kind="stable").tolist()
        guesses, waiting = earliest[order].tolist(), WaitingRuns()
        given_until, count = _BEFORE_ALL, 0
        scans = in_parallel(self._scan, [parts[number] for number in order])
        for done, (number, (chunk, scanned)) in enumerate(zip(order, scans, strict=True), 1):
            progress(done / len(parts))
            if len(scanned.ticks):
                earliest[number] = min(earliest[number], scanned.ticks[0])
                self.is_in_order &= bool(scanned.ticks[0] >= given_until)
            if not self.is_in_order:
                continue
            check_event_count(self.name, count := count + len(scanned.ticks))
            waiting.add(self._numbered(parts[number], chunk, scanned))
            if done == _CHUNKS_TO_ESTIMATE:
                self._ids.reserve(self._ids.count * len(parts) // done)
            # The next chunk's guess would do, but an interrupt can log ahead of a buffer's earliest record.
            until, is_last = guesses[done - 1], done == len(parts)
            if is_last or waiting.count_before(until) >= _STRETCH_ROWS:
                yield from waiting.take_before(None if is_last else until, _STRETCH_ROWS)
                given_until = until

    def _scan(self, part: slice) -> tuple[Chunk, ScannedChunk]:
        if not hasattr(self._own, "scanner"):
            self._own.scanner = ChunkScanner(self.header)
        buffers = self.buffers[part]
        chunk = read_chunk(self.path, buffers, bulk=True, copies=self.copies)
        scanned: ScannedChunk = self._own.scanner.scan(chunk, buffers["start"], buffers["cpu"])
        buffers["checksum"] = scanned.report[:, k.CHECKSUM]
        self._report[part], self._first_ticks[part] = scanned.report, scanned.first_ticks
        self._short[part] = chunk.lengths < buffers["filled"]
        return chunk, scanned

    def _numbered(self, part: slice, chunk: Chunk, scanned: ScannedChunk) -> Run:
        """Adds the chunk's types, threads and IDs to the file's."""
        starts = self.buffers["start"][part]
        type_keys, (threads, _), ids = scanned.keys[k.TYPES], scanned.keys[k.THREADS].T, scanned.keys[k.IDS]
        types, positions = self._type_keys.add_columns(type_keys), scanned.examples["position"] + starts[0]
        if (is_new := types >= len(self._types)).any():
            buffer = starts.searchsorted(positions[is_new], "right") - 1
            places = positions[is_new] - starts[buffer] + chunk.starts[buffer]
            for at, size in zip(places.tolist(), scanned.examples["size"][is_new].tolist(), strict=True):
                raw = chunk.data[at : at + size].tobytes()
                self._types.append(parse_record(raw, self.header.pointer_size).type)
            self._first_of_type = np.r_[self._first_of_type, positions[is_new]]
        self._first_of_type[types] = np.minimum(self._first_of_type[types], positions)
        return Run(
            int(starts[0]),
            scanned.ticks,
            scanned.rows,
            scanned.kept,
            types,
            self._threads.add((threads >> 32) & NO_ID, threads & NO_ID),
            np.append(self._ids.add_columns(ids), np.int32(-1)),
        )

    def result(self, writer: ColumnWriter) -> Scan:
        events, related, kernel = writer.finish()
        order = np.argsort(self._first_of_type)
        if (np.diff(order) < 0).any():
            numbers = np.argsort(order).astype(events.type.dtype)
            for block in blocks(writer.count):
                events.type[block] = numbers.take(events.type[block])
        types = [self._types[number] for number in order.tolist()]
        ids, threads = self._ids.keys, self._threads.ids
        return Scan(self.header, types, self._problems(), events, related, ids, threads, self.buffers, kernel)

    def _problems(self) -> list[Problem]:
        offsets, whole = self.buffers["offset"], ~self.buffers["cut"]
        # The half record at a cut is the cut's doing, and has been reported as that.
        damaged = np.maximum(self._report[:, k.DAMAGED] - (self._short | ~whole), 0)
        return [
            *at_offsets("wrapped", offsets[self._wrap_point()].tolist()),
            *at_offsets("bad_compression", offsets[self._short & whole].tolist()),
            *at_offsets("damaged_records", np.repeat(offsets, damaged).tolist()),
            *at_offsets("bad_extended_data", np.repeat(offsets, self._report[:, k.BAD_ITEMS]).tolist()),
        ]

    def _wrap_point(self) -> Array:
        """The buffer, if any, at which a circular log's oldest events begin: there a CPU's time runs back."""
        if not self.header.circular:
            return np.zeros(0, np.int64)
        used = np.flatnonzero((self._report[:, k.RECORDS] > 0) & (self.buffers["offset"] > 0))
        used = used[np.argsort(self.buffers["cpu"][used], kind="stable")]
        back = (np.diff(self._first_ticks[used]) < 0) & (np.diff(self.buffers["cpu"][used]) == 0)
        return np.sort(used[1:][back])[:1]
