"""What the disks did, and the hard faults. Each is logged at its end, with its own length or start."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array, take
from decoders.base.tables import array_record, rows_of
from decoders.etl.layout import NO_ID
from decoders.schemas.model import Ticks
from navigator.index.payloads import Payloads
from navigator.index.scan_layer import ScanLayer
from navigator.index.store import Input, Layer
from navigator.index.tick_labels import ticks_to_ns
from navigator.system.io.naming import NameRecords
from navigator.system.io.operations import FileNames, Kind, Operations
from navigator.system.io.reading import (
    DISK_CLASS,
    KERNEL_DISK,
    MEMORY_CLASS,
    Meanings,
    events_meaning,
    read_numbers,
    read_paths,
    used_names,
)
from navigator.system.io.requests import previous_alike, repeats, sources_of
from navigator.system.system import System

_START = 64
"""Added to the kind of a start event."""
_COMPLETIONS = {10: Kind.READ, 11: Kind.WRITE, 14: Kind.FLUSH}
_OPTICAL = {55: Kind.READ, 56: Kind.WRITE, 57: Kind.FLUSH}
_STARTS = {12: Kind.READ, 13: Kind.WRITE, 15: Kind.FLUSH, 58: Kind.READ, 59: Kind.WRITE, 60: Kind.FLUSH}
DISK_EVENTS: Meanings = {
    DISK_CLASS: {**_COMPLETIONS, **_OPTICAL, **{opcode: _START + kind for opcode, kind in _STARTS.items()}},
    KERNEL_DISK: _COMPLETIONS,
}
FAULT_EVENTS: Meanings = {MEMORY_CLASS: {32: Kind.HARD_FAULT}}


@array_record
class DiskLayer(Layer):
    suffix = "disk"
    needs = (ScanLayer, Input.SCHEMAS)

    operations: Operations
    hard_faults: Operations
    names: FileNames


def disk_layer(system: System) -> DiskLayer:
    return system.payloads.layers.get(DiskLayer, lambda: _build(system.payloads))


def disk_operations(system: System) -> Operations:
    """Reads, writes and flushes, by their completions. `paths.disk_file_names` names their files."""
    return disk_layer(system).operations


def hard_faults(system: System) -> Operations:
    return disk_layer(system).hard_faults


def _build(payloads: Payloads) -> DiskLayer:
    (disk, disk_keys), (faults, fault_keys) = _disk_operations(payloads), _hard_faults(payloads)
    if not len(disk) + len(faults):
        return DiskLayer(disk, faults, FileNames([], np.zeros(0, np.int64)))
    records = NameRecords(payloads)
    logged, names = read_paths(payloads, records.rows)
    files, is_assumed = records.files_at(
        logged,
        np.r_[disk_keys, fault_keys],
        np.r_[disk.rows, faults.rows],
        np.r_[disk.start_ns, faults.start_ns],
    )
    files, names = used_names(files, names)
    return DiskLayer(
        replace(disk, file=files[: len(disk)], is_file_assumed=is_assumed[: len(disk)]),
        replace(faults, file=files[len(disk) :], is_file_assumed=is_assumed[len(disk) :]),
        names,
    )


def _disk_operations(payloads: Payloads) -> tuple[Operations, Array]:
    """With the key of each one's file."""
    timeline = payloads.timeline
    rows, meaning = events_meaning(payloads, DISK_EVENTS)
    irps, keys, ticks, issuers, sizes, disks, offsets = read_numbers(
        payloads,
        rows,
        ("Irp", "IORequestPacket"),
        ("FileObject",),
        ("HighResResponseTime",),
        ("IssuingThreadId",),
        ("TransferSize",),
        ("DiskNumber",),
        ("ByteOffset",),
    )
    at = np.flatnonzero(meaning < _START)
    at = at[~repeats(timeline, rows[at], irps[at], meaning[at], ticks[at])]
    previous = previous_alike(sources_of(timeline, rows), irps)[at]
    starts = take(rows, np.where(take(meaning, previous) == meaning[at] + _START, previous, -1))
    found = Operations.unknown(rows[at], meaning[at])
    duration_ns, is_timed = ticks_to_ns(timeline, found.rows, Ticks.ELAPSED, ticks[at])
    end_ns = timeline.time_ns[found.rows]
    duration_ns = np.where(is_timed, duration_ns, np.where(starts < 0, -1, end_ns - timeline.time_ns[starts]))
    # Before Windows 8 the payload names no thread, and the kernel puts the issuer in the header.
    issuer_rows = np.where((issuers[at] < 0) & (starts >= 0), starts, found.rows)
    tid = timeline.tid[issuer_rows]
    is_known = (tid != 0) & (tid != NO_ID)
    is_manifest = sources_of(timeline, found.rows) >= len(timeline.files)
    found = replace(
        found,
        other_row=starts.astype(np.int32),
        start_ns=end_ns - np.maximum(duration_ns, 0),
        duration_ns=duration_ns,
        bytes=sizes[at],
        tid=np.where(is_known, tid, NO_ID),
        pid=np.where(is_known, timeline.pid[issuer_rows], NO_ID),
        # Kernel-Disk has only its header's thread, which may be one that the completion interrupted.
        is_thread_assumed=is_known & is_manifest,
        disk=disks[at].astype(np.int32),
        offset=offsets[at],
    )
    return found, keys[at]


def _hard_faults(payloads: Payloads) -> tuple[Operations, Array]:
    timeline = payloads.timeline
    rows, kinds = events_meaning(payloads, FAULT_EVENTS)
    ticks, keys, sizes, offsets = read_numbers(
        payloads, rows, ("InitialTime",), ("FileObject",), ("ByteCount",), ("ReadOffset",)
    )
    start_ns, is_timed = ticks_to_ns(timeline, rows, Ticks.MOMENT, ticks)
    end_ns = timeline.time_ns[rows]
    is_timed &= start_ns <= end_ns
    found = replace(
        Operations.unknown(rows, kinds),
        start_ns=np.where(is_timed, start_ns, end_ns),
        duration_ns=np.where(is_timed, end_ns - start_ns, -1),
        bytes=sizes,
        tid=timeline.tid[rows],
        pid=timeline.pid[rows],
        offset=offsets,
    )
    is_first = ~repeats(timeline, rows, ticks, found.tid, keys)
    return rows_of(found, is_first), keys[is_first]
