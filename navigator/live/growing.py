"""The scan of a file that grows. An event's `arrival` is its number in the order of reading."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Generic

import numpy as np

from decoders.base.arrays import Array, distinct, groups, take
from decoders.base.intern import Interner
from decoders.base.problems import Problem
from decoders.base.tables import Table, array_record, columns_of, extended, map_columns, rows_of
from decoders.etl.event_type import EventType
from decoders.etl.kernel_tables import KernelRecords, KernelTables
from decoders.etl.log_header import LogHeader
from decoders.etl.scan import EventColumns, Scan, kernel_rows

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
    kernel_position: Array
    """Of a kernel record, in its table."""


class GrowingScan:
    def __init__(self, first: Scan) -> None:
        """`first` is the scan of the first buffer."""
        self._type_numbers: dict[EventType, int] = {}
        self._ids = Interner()
        self._kernel: list[GrowingTable[KernelRecords]] = [GrowingTable(table) for table in first.kernel]
        no_rows = np.zeros(0, np.int32)
        like = replace(rows_of(first.events, slice(0)), position=no_rows.astype(np.int64), type=no_rows)
        self._events = GrowingTable(extended(like, _Events, kernel_position=no_rows))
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
            related=take(ids, scan.events.related),
        )
        self._events.append(rows_of(extended(events, _Events, kernel_position=kernel_position), rows))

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
        *columns, kernel_position = (column.take(order) for column in columns_of(events))
        ordered = EventColumns(*columns)
        ordered = replace(ordered, type=ordered.type.astype(np.min_scalar_type(len(types))))
        if len(arrivals) < len(self):
            used, numbers = np.unique(np.r_[-1, ordered.activity, ordered.related], return_inverse=True)
            activity, related = np.split(numbers[1:].astype(np.int32) - 1, 2)
            ordered, ids = replace(ordered, activity=activity, related=related), ids[used[1:]]
        rows, table_of_row = kernel_rows(types, ordered.type)
        tables = []
        for number, stored in enumerate(self._kernel):
            own = rows[table_of_row == number]
            tables.append(replace(stored.take(kernel_position[own]), rows=own))
        scan = Scan(header, types, problems, ordered, ids.copy(), buffers, KernelTables.of(tables))
        return scan, arrivals[order]
