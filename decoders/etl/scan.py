"""Scans a whole file into columns in time order."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from decoders.base.arrays import Array, words_at_every_byte
from decoders.base.errors import FileError
from decoders.base.intern import Interner
from decoders.base.ordering import merge_ordered
from decoders.base.problems import Problem, at_offsets
from decoders.base.tables import array_record, map_columns
from decoders.base.workers import in_parallel, release_memory
from decoders.etl import scan_kernel as k
from decoders.etl.buffer_stamps import stamps_to_ticks
from decoders.etl.buffers import find_buffers
from decoders.etl.copies import Copies
from decoders.etl.event_type import EventType
from decoders.etl.kernel_tables import KernelRecords, KernelTables, table_numbers, table_types
from decoders.etl.layout import BUFFER_TIMESTAMP
from decoders.etl.log_header import HEAD_SIZE, LogHeader, parse_log_header
from decoders.etl.packing import WORDS, scan_plan, unpack
from decoders.etl.reader import CHUNK_BYTES, Chunk, chunked, read_chunk
from decoders.etl.record import parse_record
from decoders.etl.roles import role_of

MAX_EVENTS = 2**31 - 1

_CHUNKS_TO_ESTIMATE = 16
_BLOCK_ROWS = 1 << 17
_SLAB_BYTES = 36 << 20


@array_record
class EventColumns:
    time_ns: Array
    position: Array
    """Counts as BUFFER's `start` does."""
    size: Array
    payload_at: Array
    type: Array
    cpu: Array
    pid: Array
    tid: Array
    activity: Array
    """Like `related`, a row of `ids`, or -1."""
    related: Array


@array_record
class Scan:
    header: LogHeader
    types: list[EventType]
    problems: list[Problem]
    events: EventColumns
    ids: Array
    """The low and high word of each distinct activity ID."""
    buffers: Array
    kernel: KernelTables


def scan_file(path: Path, name: str, progress: Callable[[float], None] = lambda _: None) -> Scan:
    """`name` is what messages call the file. `progress` gets the share done, and may raise to cancel."""
    try:
        with path.open("rb") as file:
            header = parse_log_header(file.read(HEAD_SIZE), name)
        with path.open("rb", buffering=0) as file:
            buffers, problems = find_buffers(file, os.fstat(file.fileno()).st_size, header, name)
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}") from error
    scan = scan_buffers(path, name, header, buffers, progress)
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
) -> Scan | None:
    """Of BUFFER rows whose `start`s follow each other. It sets their checksums. None for no events."""
    scanner = _Scanner(path, header, buffers, copies)
    parts = chunked(buffers["filled"])
    for done, scanned in enumerate(in_parallel(scanner.scan, parts), 1):
        scanner.collect(scanned)
        progress(0.8 * done / len(parts))
    if not scanner.count:
        return None
    check_event_count(name, scanner.count)
    events, ids, kernel = scanner.in_time_order()
    progress(1.0)
    return Scan(header, scanner.types, scanner.problems(), events, ids, buffers, kernel)


def check_event_count(name: str, count: int) -> None:
    if count > MAX_EVENTS:
        raise FileError(f"{name} has over {MAX_EVENTS:,} events, which is more than an index holds")


def kernel_rows(types: Sequence[EventType], type_column: Array) -> tuple[Array, Array]:
    """The rows of the records that belong in kernel tables, and the number of each one's table."""
    table_of_type = table_numbers([role_of(kind) for kind in types])
    has_table = table_of_type >= 0

    def of_block(start: int) -> Array:
        found = np.flatnonzero(has_table.take(type_column[start : start + _BLOCK_ROWS]))
        return (found + start).astype(np.int32)

    rows = np.concatenate(list(in_parallel(of_block, range(0, len(type_column), _BLOCK_ROWS))))
    return rows, table_of_type.take(type_column.take(rows))


def capture_problems(header: LogHeader) -> list[Problem]:
    counts = {
        "not_closed": header.end_filetime == 0,
        "events_lost": header.events_lost,
        "buffers_lost": header.buffers_lost,
        "unknown_clock": header.clock_name == "unknown",
    }
    return [Problem(name, int(count)) for name, count in counts.items() if count]


@array_record
class _Packed:
    """The kept fields of kernel records: a row of WORDS for each."""

    words: Array


@dataclass
class _Scanned:
    """One chunk, in time order. Its types and IDs have numbers of their own, so that the tables of the whole
    file, which no processor's cache holds and only one thread may touch, see each just once."""

    chunk: Chunk
    events: EventColumns
    """`time_ns` holds ticks until the chunks are merged."""
    kernel: _Packed
    kernel_ticks: Array
    type_keys: Array
    examples: Array
    """Where in the chunk a record of each type is, and its size."""
    ids: Array


class _Scanner:
    """`scan` runs on any thread. `collect` takes its results in file order, so numbering is repeatable."""

    def __init__(self, path: Path, header: LogHeader, buffers: Array, copies: Copies | None) -> None:
        self.path, self.header, self.buffers, self.copies = path, header, buffers, copies
        self.count = 0
        self.types: list[EventType] = []
        self._type_keys, self._ids = Interner(), Interner()
        self._report = np.zeros((len(buffers), 3), np.int64)
        self._short = np.zeros(len(buffers), np.bool_)
        self._first_ticks = np.zeros(len(buffers), np.int64)
        self._events: list[EventColumns] = []
        self._kernel: list[_Packed] = []
        self._kernel_ticks: list[Array] = []
        self._plan = scan_plan()
        self._scratch = threading.local()
        total = int(buffers["filled"].sum())
        end = int((buffers["start"] + buffers["filled"]).max(initial=0))
        self._position_type = np.uint32 if end < 2**32 else np.int64
        self._chunks = total // CHUNK_BYTES + 1

    def scan(self, part: slice) -> _Scanned:
        buffers, report = self.buffers[part], self._report[part]
        chunk = read_chunk(self.path, buffers, bulk=True, copies=self.copies)
        buffers["checksum"] = chunk.checksums()
        self._short[part] = chunk.lengths < buffers["filled"]
        if len(getattr(self._scratch, "out", ())) < len(chunk.data) // 8:
            # Room for the smallest records there are, of which only the rows in use are ever touched.
            self._scratch.out = np.empty((len(chunk.data) // 7, k.COLUMNS), np.int64)
        out, words = self._scratch.out, words_at_every_byte(chunk.data)
        stamps = stamps_to_ticks(self.header, words[chunk.starts + BUFFER_TIMESTAMP])
        plan_of_hook, copies, has_table = self._plan
        out = out[
            : k.scan_records(words, chunk.starts, chunk.lengths, stamps, plan_of_hook, copies, out, report)
        ]
        counts, ticks = report[:, k.RECORDS], out[:, k.TICKS].copy()
        self._first_ticks[part][counts > 0] = ticks[(np.cumsum(counts) - counts)[counts > 0]]

        order = np.argsort(ticks, kind="stable")
        kept = order[has_table.take(out[:, k.PLAN]).take(order)]
        packed = _Packed(self._copy_to_slab(out[kept, k.ACTIVITY_LOW : k.ACTIVITY_LOW + WORDS]))
        out[kept, k.ACTIVITY_LOW :] = 0
        types, ids = Interner(), Interner()
        columns = EventColumns(
            time_ns=ticks,
            position=(out[:, k.AT] + buffers["start"][0]).astype(self._position_type),
            size=out[:, k.SIZE].astype(np.uint16),
            payload_at=out[:, k.PAYLOAD_AT].astype(np.uint16),
            type=types.add_columns(out, k.TYPE_LOW),
            cpu=np.repeat(buffers["cpu"], counts),
            pid=(out[:, k.THREAD] >> 32).astype(np.uint32),
            tid=out[:, k.THREAD].astype(np.uint32),
            activity=ids.add_columns(out, k.ACTIVITY_LOW),
            related=ids.add_columns(out, k.RELATED_LOW),
        )
        firsts = np.searchsorted(np.maximum.accumulate(columns.type), np.arange(types.count, dtype=np.int32))
        events = map_columns(
            columns, lambda values: values.take(order, out=self._allocate_from_slab(values), mode="clip")
        )
        examples = out[firsts][:, [k.AT, k.SIZE]]
        return _Scanned(
            chunk, events, packed, self._copy_to_slab(ticks[kept]), types.keys, examples, ids.keys
        )

    def _copy_to_slab(self, values: Array) -> Array:
        room = self._allocate_from_slab(values)
        room[:] = values
        return room

    def _allocate_from_slab(self, like: Array) -> Array:
        """Room that outlives the chunk. The system takes a large slab back when it is freed, whereas
        thousands of small arrays would stay with the process."""
        size = (like.nbytes + 7) & ~7
        if len(getattr(self._scratch, "slab", ())) <= size:
            self._scratch.slab = np.empty(_SLAB_BYTES + size, np.uint8)
        room: Array = self._scratch.slab[:size]
        self._scratch.slab = self._scratch.slab[size:]
        return room[: like.nbytes].view(like.dtype).reshape(like.shape)

    def collect(self, scanned: _Scanned) -> None:
        types = self._type_keys.add_columns(scanned.type_keys)
        for at, size in scanned.examples[types >= len(self.types)].tolist():
            raw = scanned.chunk.data[at : at + size].tobytes()
            self.types.append(parse_record(raw, self.header.pointer_size).type)
        ids = np.append(self._ids.add_columns(scanned.ids), np.int32(-1))
        events = scanned.events
        types.take(events.type, out=events.type, mode="clip")
        for column in (events.activity, events.related):
            ids.take(column, out=column, mode="wrap")
        self._events.append(events)
        self._kernel.append(scanned.kernel)
        self._kernel_ticks.append(scanned.kernel_ticks)
        self.count += len(events.type)
        if len(self._events) == _CHUNKS_TO_ESTIMATE:
            self._ids.reserve(self._ids.count * self._chunks // _CHUNKS_TO_ESTIMATE)

    def in_time_order(self) -> tuple[EventColumns, Array, KernelTables]:
        """The events, their IDs and the kernel's tables."""
        # The merge holds every column twice, and so is the peak of memory. All that can go, goes first.
        clock, ids, self._ids = self.header.clock, self._ids.keys, Interner()
        release_memory()
        events = merge_ordered(
            self._events, [part.time_ns for part in self._events], type=np.min_scalar_type(len(self.types))
        )
        words = merge_ordered(self._kernel, self._kernel_ticks).words
        self._events, self._kernel, self._kernel_ticks = [], [], []

        def convert_ticks(start: int) -> None:
            block = events.time_ns[start : start + _BLOCK_ROWS]
            block[:] = clock.to_ns(block)

        list(in_parallel(convert_ticks, range(0, self.count, _BLOCK_ROWS)))
        rows, table_of_row = kernel_rows(self.types, events.type)

        def table(number: int) -> KernelRecords:
            at = np.flatnonzero(table_of_row == number)
            return unpack(table_types()[number], rows.take(at), words.take(at, axis=0)).with_times(
                clock.to_ns
            )

        return events, ids, KernelTables.of(list(in_parallel(table, range(len(table_types())))))

    def problems(self) -> list[Problem]:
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
