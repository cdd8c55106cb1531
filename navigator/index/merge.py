"""Merges the scans of several files into one order, one clock, and one table of IDs and of types."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from decoders.base.arrays import Array, narrow, take
from decoders.base.columns import SparseColumn
from decoders.base.intern import Interner
from decoders.base.ordering import merge_ordered
from decoders.base.tables import array_record, columns_of, extended
from decoders.etl.clock import Clock
from decoders.etl.columns import EventColumns, ThreadIds, ThreadNumbers
from decoders.etl.event_type import EventType
from decoders.etl.kernel_tables import KernelTables
from decoders.etl.log_header import LogHeader
from decoders.etl.scan import kernel_rows
from navigator.index.column_files import ColumnFiles
from navigator.index.scan_layer import ScanLayer, TraceFile
from navigator.index.store import Layer
from navigator.inputs.boots import same_boot, same_counter

_MOST_NS = 2**61


@array_record
class MergedEvents(EventColumns):
    file: Array


@array_record
class _WithRelated(MergedEvents):
    related: Array


@array_record
class MergeLayer(Layer):
    suffix = "merge"
    needs = (ScanLayer,)

    events: MergedEvents
    related: SparseColumn
    ids: Array
    threads: ThreadIds
    kernel: KernelTables


def machines_of(headers: Sequence[LogHeader]) -> list[int]:
    """A number for each file, shared by the files of one boot of one machine."""
    firsts = [next(i for i, other in enumerate(headers) if same_boot(header, other)) for header in headers]
    return [sorted(set(firsts)).index(first) for first in firsts]


def clocks_of(headers: Sequence[LogHeader]) -> list[tuple[Clock, int]]:
    """For each file, the clock that its ticks are read on and the nanoseconds to add.

    Files of one boot take the earliest one's clock, since their start times disagree by microseconds.
    """
    zero = min(header.start_filetime for header in headers)
    clocks = []
    for header in headers:
        peers = [other for other in headers if same_boot(header, other) and same_counter(header, other)]
        anchor = min(peers, key=lambda other: other.start_filetime)
        clocks.append((anchor.clock, min((anchor.start_filetime - zero) * 100, _MOST_NS)))
    return clocks


def merged_types(files: Sequence[TraceFile]) -> dict[EventType, int]:
    return {kind: i for i, kind in enumerate(dict.fromkeys(kind for file in files for kind in file.types))}


def merge(files: Sequence[TraceFile], room: ColumnFiles) -> MergeLayer:
    type_numbers, ids, threads = merged_types(files), Interner(), ThreadNumbers()
    clocks, parts, kernels = clocks_of([file.header for file in files]), [], []
    for number, (file, (clock, shift_ns)) in enumerate(zip(files, clocks, strict=True)):
        on_common_clock = partial(_on_clock, file.header.clock, clock, shift_ns)
        scan = file.scan
        own, id_numbers = scan.events, ids.add_columns(scan.ids.copy())
        changed = replace(
            own,
            time_ns=on_common_clock(own.time_ns),
            type=narrow(np.array([type_numbers[kind] for kind in file.types]))[own.type],
            activity=take(id_numbers, own.activity),
            thread=narrow(threads.add(scan.threads.pid, scan.threads.tid))[own.thread],
        )
        of_file = np.broadcast_to(np.uint16(number), len(file))
        parts.append(extended(changed, _WithRelated, file=of_file, related=take(id_numbers, scan.related[:])))
        kernels.append([table.with_times(on_common_clock) for table in scan.kernel])
    *columns, related = columns_of(merge_ordered(parts, [part.time_ns for part in parts], room.new_column))
    events = MergedEvents(*columns)
    rows, table_of_row = kernel_rows(list(type_numbers), events.type)
    merged = []
    for number, tables in enumerate(zip(*kernels, strict=True)):
        times = [part.time_ns[table.rows] for part, table in zip(parts, tables, strict=True)]
        merged.append(replace(merge_ordered(tables, times), rows=rows[table_of_row == number]))
    return MergeLayer(events, SparseColumn.of(related), ids.keys, threads.ids, KernelTables.of(merged))


def _on_clock(own: Clock, common: Clock, shift_ns: int, time_ns: Array) -> Array:
    return common.to_ns(own.to_ticks(time_ns)) + shift_ns
