"""The scan of a file that grows. An event's `arrival` is its number in the order of reading."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Generic

import numpy as np

from decoders.base.arrays import Array, distinct, groups, narrow, take
from decoders.base.columns import SparseColumn
from decoders.base.intern import Interner
from decoders.base.problems import Problem
from decoders.base.tables import Table, array_record, columns_of, extended, map_columns, rows_of
from decoders.etl.columns import EventColumns, Scan, ThreadNumbers
from decoders.etl.event_type import EventType
from decoders.etl.kernel_tables import KernelRecords, KernelTables
from decoders.etl.log_header import LogHeader
from decoders.etl.scan import kernel_rows

_BLOCK_BITS = 18
_BLOCK_ROWS = 1 << _BLOCK_BITS


class GrowingTable(Generic[Table]):
    """It grows by whole blocks, so adding rows never copies the earlier ones."""

    def __init__(self, like: Table) -> None:
        self._like = map_columns(like, lambda column: column[:0].copy())
        self._blocks: list[Table] = []
        self.count = 0

    def append(self, rows: Table) -> None:
        self.put(np.arange(len(columns_of(rows)[0])) + self.count, rows)

    def put(self, positions: Array, rows: Table) -> None:
        """Rows that were never put are zeros."""
        self.grow_to(int(positions.max(initial=-1)) + 1)
        for block, at, within in _by_block(positions):
            for stored, values in zip(columns_of(self._blocks[block]), columns_of(rows), strict=True):
                stored[within] = values[at]

    def grow_to(self, count: int) -> None:
        self.count = max(self.count, count)
        while len(self._blocks) * _BLOCK_ROWS < self.count:
            self._blocks.append(map_columns(self._like, lambda column: np.zeros(_BLOCK_ROWS, column.dtype)))

    def take(self, positions: Array) -> Table:
        return type(self._like)(*self.take_columns(positions, *(each.name for each in fields(self._like))))

    def take_columns(self, positions: Array, *names: str) -> list[Array]:
        found = [np.empty(len(positions), getattr(self._like, name).dtype) for name in names]
        for block, at, within in _by_block(positions):
            for name, values in zip(names, found, strict=True):
                values[at] = getattr(self._blocks[block], name).take(within)
        return found


def _by_block(positions: Array) -> Iterator[tuple[int, Array | slice, Array]]:
    """Each block that is named, which of the positions lie in it, and where."""
    for block, at in groups(positions >> _BLOCK_BITS):
        # Positions mostly ascend, and a slice is copied several times as fast.
        which = slice(at[0], at[-1] + 1) if at[-1] - at[0] == len(at) - 1 else at
        yield block, which, positions[which] & (_BLOCK_ROWS - 1)


@array_record
class _Events(EventColumns):
    related: Array
    kernel_position: Array
    """Of a kernel record, in its table."""


_EVENT_TYPES = (np.int64, np.int64, np.uint16, np.uint16, np.int32, np.uint16, *[np.int32] * 4)
"""Wide enough for any event that may yet come."""


class GrowingScan:
    def __init__(self, first: Scan) -> None:
        """`first` is the scan of the first buffer."""
        self._type_numbers: dict[EventType, int] = {}
        self._ids, self._threads = Interner(), ThreadNumbers()
        self._kernel: list[GrowingTable[KernelRecords]] = [GrowingTable(table) for table in first.kernel]
        self._events = GrowingTable(_Events(*(np.zeros(0, dtype) for dtype in _EVENT_TYPES)))
        self.add(first)

    def __len__(self) -> int:
        return self._events.count

    def add(self, scan: Scan, rows: Array | slice = slice(None)) -> None:
        """These events of the scan of further buffers."""
        types = [self._type_numbers.setdefault(kind, len(self._type_numbers)) for kind in scan.types]
        ids, kernel_position = self._ids.add_columns(scan.ids), np.zeros(len(scan.events.type), np.int32)
        for stored, table in zip(self._kernel, scan.kernel, strict=True):
            kernel_position[table.rows] = np.arange(len(table)) + stored.count
            stored.append(table)
        events = replace(
            scan.events,
            type=np.array(types, np.int32)[scan.events.type],
            activity=take(ids, scan.events.activity),
            thread=self._threads.add(scan.threads.pid, scan.threads.tid)[scan.events.thread],
        )
        related = take(ids, scan.related[:])
        self._events.append(
            rows_of(extended(events, _Events, related=related, kernel_position=kernel_position), rows)
        )

    def times_of(self, arrivals: Array) -> Array:
        return self._events.take_columns(arrivals, "time_ns")[0]

    def ids_named_by(self, arrivals: Array) -> Array:
        """The two words of each ID that these events have as their own or as related."""
        numbers = distinct(np.concatenate(self._events.take_columns(arrivals, "activity", "related")))
        return np.asarray(self._ids.keys[numbers[numbers >= 0]])

    def scan_of(
        self, arrivals: Array, header: LogHeader, buffers: Array, problems: list[Problem]
    ) -> tuple[Scan, Array]:
        """The scan of a file that had just these events, and the arrival of each of its rows."""
        types, events, ids = list(self._type_numbers), self._events.take(arrivals), self._ids.keys
        order = np.argsort(events.time_ns, kind="stable")
        # Equal times are in the order of the file, as arrivals are unless the first buffer has grown.
        if (np.diff(np.flatnonzero(events.position < buffers["filled"][0])) > 1).any():
            order = np.lexsort((events.position, events.time_ns))
        *columns, related, kernel_position = (column.take(order) for column in columns_of(events))
        ordered = EventColumns(*columns)
        narrowed = {name: narrow(getattr(ordered, name)) for name in ("payload_at", "cpu", "thread")}
        ordered = replace(ordered, type=ordered.type.astype(np.min_scalar_type(len(types))), **narrowed)
        if len(arrivals) < len(self):
            used, numbers = np.unique(np.r_[-1, ordered.activity, related], return_inverse=True)
            activity, related = np.split(numbers[1:].astype(np.int32) - 1, 2)
            ordered, ids = replace(ordered, activity=activity), ids[used[1:]]
        rows, table_of_row = kernel_rows(types, ordered.type)
        tables = []
        for number, stored in enumerate(self._kernel):
            own = rows[table_of_row == number]
            tables.append(replace(stored.take(kernel_position[own]), rows=own))
        numbered = SparseColumn.of(related), ids.copy(), self._threads.ids
        scan = Scan(header, types, problems, ordered, *numbered, buffers, KernelTables.of(tables))
        return scan, arrivals[order]
