"""Turns stretches of events into their final columns, and appends those."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields

import numpy as np

from decoders.base.arrays import Array, groups, narrow
from decoders.base.columns import GrowingColumn, MemoryColumn, SparseColumn, append_to, finished
from decoders.base.tables import array_record, columns_of
from decoders.base.workers import in_parallel
from decoders.etl.clock import Clock
from decoders.etl.columns import EventColumns
from decoders.etl.kernel_tables import KernelRecords, KernelTables, table_types
from decoders.etl.packing import WORDS, unpack
from decoders.etl.time_order import Run, Stretch, merged

_IN_MEMORY = ("payload_at", "type", "thread")
"""Their width is known only at the end. They are narrow, and the last two are changed after the scan."""


@array_record
class _FinalStretch:
    events: EventColumns
    related: SparseColumn
    tables: dict[int, KernelRecords]
    """Those that have records here, by their place in `table_types()`."""


class ColumnWriter:
    def __init__(self, clock: Clock, buffers: Array, new_column: Callable[[], GrowingColumn]) -> None:
        self._clock, self.count = clock, 0
        end = int((buffers["start"] + buffers["filled"]).max(initial=0))
        self._position_type = np.uint32 if end < 2**32 else np.int64
        self._cpu_type = narrow(buffers["cpu"]).dtype
        self._events = [
            MemoryColumn() if field.name in _IN_MEMORY else new_column() for field in fields(EventColumns)
        ]
        self._related = [new_column(), new_column()]
        self._tables = [[new_column() for _ in fields(table)] for table in table_types()]
        for columns, table in zip(self._tables, table_types(), strict=True):
            append_to(
                columns, columns_of(unpack(table, np.zeros(0, np.int32), np.zeros((0, WORDS), np.int64)))
            )

    def write(self, stretches: Iterable[list[Run]]) -> None:
        """Takes the runs of each stretch of time in turn. All cores merge them, and this thread appends."""

        def with_first_rows() -> Iterator[tuple[list[Run], int]]:
            first_row = 0
            for runs in stretches:
                yield runs, first_row
                first_row += sum(len(run.ticks) for run in runs)

        for stretch in in_parallel(lambda own: self._final(merged(own[0]), own[1]), with_first_rows()):
            self._append(stretch)

    def _final(self, stretch: Stretch, first_row: int) -> _FinalStretch:
        events = EventColumns(
            time_ns=self._clock.to_ns(stretch.ticks),
            position=stretch.position.astype(self._position_type, copy=False),
            size=stretch.size,
            payload_at=narrow(stretch.payload_at),
            type=narrow(stretch.type),
            cpu=stretch.cpu.astype(self._cpu_type, copy=False),
            thread=narrow(stretch.thread),
            activity=stretch.activity,
        )
        related, with_table, tables = SparseColumn.of(stretch.related), np.flatnonzero(stretch.table >= 0), {}
        related.rows[:] += first_row
        for number, at in groups(stretch.table.take(with_table)):
            rows = with_table.take(at)
            words = stretch.kept.take(rows, axis=0)
            table = unpack(table_types()[number], (rows + first_row).astype(np.int32), words)
            tables[number] = table.with_times(self._clock.to_ns)
        return _FinalStretch(events, related, tables)

    def _append(self, stretch: _FinalStretch) -> None:
        append_to(self._events, columns_of(stretch.events))
        append_to(self._related, [stretch.related.rows, stretch.related.values])
        for number, table in stretch.tables.items():
            append_to(self._tables[number], columns_of(table))
        self.count += len(stretch.related)

    def finish(self) -> tuple[EventColumns, SparseColumn, KernelTables]:
        """After at least one stretch."""
        tables = [table(*finished(own)) for table, own in zip(table_types(), self._tables, strict=True)]
        rows, values = finished(self._related)
        related = SparseColumn(rows, values, self.count)
        return EventColumns(*finished(self._events)), related, KernelTables.of(tables)
