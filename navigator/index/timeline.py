"""All events of a trace as columns in time order. An event is a row number."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from decoders.base.arrays import Array, counts_of, groups, is_among, sorted_with_order
from decoders.base.columns import CodedColumn, SparseColumn
from decoders.base.errors import UsageError
from decoders.base.problems import Problem
from decoders.base.tables import extended, rows_of
from decoders.etl.kernel_tables import KernelTables
from decoders.etl.layout import NO_ID
from decoders.etl.record import Record, parse_record
from decoders.etl.roles import role_of
from navigator.base.ownership import Owner
from navigator.index.merge import MergedEvents, MergeLayer, machines_of, merge, merged_types
from navigator.index.scan_layer import ScanLayer, TraceFile
from navigator.index.store import LayerStore, key_of

_RowOrRows = TypeVar("_RowOrRows", int, Array)


class Timeline(Owner):
    """`pid` and `tid` are NO_ID where unknown; `activity` and `related` are rows of `ids`, or -1.
    `pid`, `tid` and `related` are no plain arrays, so index them and avoid using them whole.

    `kernel` has the named fields of the scheduler's records and of stack records.
    """

    def __init__(self, files: Sequence[TraceFile], *, in_memory: bool = False) -> None:
        """`in_memory` keeps its layers out of the cache folder."""
        self.files = list(files)
        self.indexes: Array | None = None
        """The index that users see for each row, where that is not the row's own number."""
        # A running capture can change between its fingerprint and its scan, so the key covers what was read.
        self.key = key_of(
            *((f.source.fingerprint, zlib.crc32(f.reader.buffers.tobytes())) for f in self.files)
        )
        self.machine_of_file = np.array(machines_of([file.header for file in self.files]))
        self.machines = int(self.machine_of_file.max()) + 1
        self.start_filetime = min(file.header.start_filetime for file in self.files)
        self.layers = LayerStore({ScanLayer: self.key}, in_memory=in_memory)
        if len(self.files) == 1:
            scan = self.files[0].scan
            events = extended(
                scan.events, MergedEvents, file=np.broadcast_to(np.uint16(0), len(self.files[0]))
            )
            self.types, whole = (
                scan.types,
                MergeLayer(events, scan.related, scan.ids, scan.threads, scan.kernel),
            )
        else:
            whole = self.layers.get_in_columns(MergeLayer, lambda room: merge(self.files, room))
            self.types = list(merged_types(self.files))
        self.ids, self.thread_ids, self.kernel = whole.ids, whole.threads, whole.kernel
        self._set_events(whole.events, whole.related)

    def _set_events(self, events: MergedEvents, related: SparseColumn) -> None:
        self._events, self.activity, self.related = events, events.activity, related
        self.time_ns, self.type, self.cpu, self.file = events.time_ns, events.type, events.cpu, events.file
        self.pid = CodedColumn(self.thread_ids.pid, events.thread)
        self.tid = CodedColumn(self.thread_ids.tid, events.thread)
        self.position, self.size, self.payload_at = events.position, events.size, events.payload_at

    def __len__(self) -> int:
        return len(self.time_ns)

    @property
    def whole_count(self) -> int:
        """The trace's number of events. While one is followed, only the newest may be here."""
        return len(self)

    @property
    def is_partial(self) -> bool:
        return len(self) < self.whole_count

    @property
    def may_lack_names(self) -> bool:
        """Whether a field or an activity that no event here has can still be one of the trace's."""
        return False

    def index_of(self, rows: _RowOrRows) -> _RowOrRows:
        return rows if self.indexes is None else self.indexes[rows]

    def row_with_index(self, index: int) -> int:
        if self.indexes is None:
            if index >= len(self):
                raise UsageError(f"there is no event {index}: the last is {len(self) - 1}")
            return index
        if not len(rows := np.flatnonzero(self.indexes == index)):
            raise UsageError(f"event {index} is not among the newest events")
        return int(rows[0])

    def close(self) -> None:
        for file in [] if self.closed else self.files:
            file.reader.close()
        super().close()

    def part(self, rows: Array) -> Timeline:
        """These ascending rows alone, with empty kernel tables and no stored layers."""
        part = copy.copy(self)
        part.forget_caches()
        part._set_events(rows_of(self._events, rows), SparseColumn.of(self.related[rows]))
        part.kernel = KernelTables.of([rows_of(table, slice(0)) for table in self.kernel])
        vars(part).pop("type_counts", None)
        del part.layers
        return part

    @property
    def problems(self) -> list[Problem]:
        if len(self.files) == 1:
            return self.files[0].problems
        return [
            replace(problem, detail=f"{file.source.name} {problem.detail}".strip())
            for file in self.files
            for problem in file.problems
        ]

    @cached_property
    def type_counts(self) -> Array:
        return counts_of(len(self), self.type.__getitem__, len(self.types))

    def of_types(self, wanted: Array) -> Array:
        """A mask of the events of the types for which `wanted` is true."""
        return is_among(self.type, wanted)

    def rows_of_types(self, wanted: Array) -> Array:
        """The rows of the types for which `wanted` is true."""
        return np.flatnonzero(self.of_types(wanted)) if wanted.any() else np.zeros(0, np.int64)

    def rows_between(self, start_ns: int, end_ns: int) -> slice:
        """Both ends included."""
        return slice(
            int(self.time_ns.searchsorted(start_ns)), int(self.time_ns.searchsorted(end_ns, "right"))
        )

    def machine(self, rows: Array) -> Array:
        """Files of different boots share no CPUs, threads or processes."""
        if self.machines == 1:
            return np.zeros(len(rows), np.int64)
        return self.machine_of_file[self.file[rows]]

    @cached_property
    def lane_starts(self) -> Array:
        """A lane is one CPU of one machine. Machine `m` has the lanes from `lane_starts[m]` to the next."""
        cpus = np.zeros(self.machines, np.int64)
        for machine, file in zip(self.machine_of_file, self.files, strict=True):
            claimed = file.header.cpus if file.header.cpus <= 1 << 12 else 0
            cpus[machine] = max(cpus[machine], claimed, int(file.reader.buffers["cpu"].max()) + 1)
        return np.r_[0, np.cumsum(cpus)]  # type: ignore[no-any-return]

    def lane(self, rows: Array | slice) -> Array:
        lanes: Array = self.cpu[rows].astype(np.int32)
        if self.machines > 1:
            lanes += self.lane_starts[self.machine_of_file[self.file[rows]]]
        return lanes

    def cpu_of_lanes(self, lanes: Array) -> Array:
        return np.asarray(lanes - self.lane_starts[self.lane_starts.searchsorted(lanes, "right") - 1])

    def process(self, rows: Array) -> Array:
        """A number for each event's machine and PID."""
        return self.machine(rows) << 32 | self.pid[rows]  # type: ignore[no-any-return]

    def thread(self, rows: Array) -> Array:
        """A number for each event's thread. Every CPU has an idle thread of its own, though all are TID 0."""
        tid = self.tid[rows].astype(np.int64)
        process = self.machine(rows) << 48 ^ self.pid[rows].astype(np.int64) << 32
        return np.where((tid == 0) | (tid == NO_ID), ~self.lane(rows), (process | tid) & ~(-1 << 63))

    @cached_property
    def role_of_type(self) -> Array:
        return np.array([role_of(kind) for kind in self.types], np.uint8)

    def role(self, rows: Array) -> Array:
        return self.role_of_type[self.type[rows]]

    def record(self, row: int) -> Record:
        file = self.files[self.file[row]]
        return parse_record(self.raw(row), file.header.pointer_size)

    def raw(self, row: int) -> bytes:
        return self.files[int(self.file[row])].reader.read(int(self.position[row]), int(self.size[row]))

    def record_chunks(self, rows: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Reads the records of `rows` in file order, a few megabytes at a time.

        Yields which of `rows` (as positions in it), bytes that hold them, and where each record starts.
        """
        by_file = groups(self.file[rows]) if len(self.files) > 1 else [(0, None)]
        for number, of_file in by_file:
            own_rows = rows if of_file is None else rows.take(of_file)
            positions, order = sorted_with_order(self.position.take(own_rows))
            which = order if of_file is None else of_file.take(order)
            for part, data, starts in self.files[number].reader.chunks(positions):
                yield which[part], data, starts

    def payload_chunks(self, rows: Array) -> Iterator[tuple[int, Array, Array, Array, Array]]:
        """Like `record_chunks`, a type at a time: the type, which of `rows`, bytes, starts and sizes."""
        for which, data, starts in self.record_chunks(rows):
            chunk_rows = rows.take(which)
            payload_at = self.payload_at.take(chunk_rows)
            starts, sizes = starts + payload_at, self.size.take(chunk_rows).astype(np.int32) - payload_at
            for number, at in groups(self.type.take(chunk_rows)):
                yield number, which.take(at), data, starts.take(at), sizes.take(at).astype(np.int64)
