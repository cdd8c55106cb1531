"""What programs asked of the file system, which the cache may answer with no disk.

Each operation is logged as it is requested. Its end is an event of its own, which a trace may lack.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array, take
from decoders.base.tables import array_record, rows_of
from decoders.etl.layout import NO_ID
from navigator.index.payloads import Payloads
from navigator.index.scan_layer import ScanLayer
from navigator.index.store import Input, Layer
from navigator.system.io.naming import NameRecords
from navigator.system.io.operations import FileNames, Kind, Operations
from navigator.system.io.reading import (
    FILE_CLASS,
    KERNEL_FILE,
    Meanings,
    events_meaning,
    read_numbers,
    read_paths,
    used_names,
)
from navigator.system.io.requests import previous_alike, repeats, sources_of
from navigator.system.system import System

_END = 63
_NOTICE = 64
"""Added to the kind of an event that gives the path of a request, which may have its own event too."""
_FIRST_ERROR = 0xC000_0000

_NUMBERS = {
    # The class's opcodes, and the provider's event IDs.
    Kind.FILE_CREATE: ((64,), (12,)),
    Kind.FILE_CLEANUP: ((65,), (13,)),
    Kind.FILE_CLOSE: ((66,), (14,)),
    Kind.FILE_READ: ((67,), (15,)),
    Kind.FILE_WRITE: ((68,), (16,)),
    Kind.FILE_SET_INFO: ((69,), (17,)),
    Kind.FILE_DELETE: ((70,), (18,)),
    Kind.FILE_RENAME: ((71,), (19, 29)),
    Kind.FILE_DIR_ENUM: ((72,), (20,)),
    Kind.FILE_FLUSH: ((73,), (21,)),
    Kind.FILE_QUERY_INFO: ((74,), (22,)),
    Kind.FILE_FS_CONTROL: ((75,), (23,)),
    _END: ((76,), (24,)),
    Kind.FILE_DIR_NOTIFY: ((77,), (25,)),
    Kind.FILE_SET_LINK: ((82,), ()),
    Kind.FILE_SET_SECURITY: ((), (31,)),
    Kind.FILE_QUERY_SECURITY: ((), (32,)),
    Kind.FILE_SET_EA: ((), (33,)),
    Kind.FILE_QUERY_EA: ((), (34,)),
    _NOTICE + Kind.FILE_CREATE: ((78,), (30,)),
    _NOTICE + Kind.FILE_DELETE: ((79,), (26,)),
    _NOTICE + Kind.FILE_RENAME: ((80,), (27,)),
    _NOTICE + Kind.FILE_SET_LINK: ((81,), (28,)),
}
FILE_EVENTS: Meanings = {
    provider: {number: meaning for meaning, numbers in _NUMBERS.items() for number in numbers[place]}
    for place, provider in enumerate((FILE_CLASS, KERNEL_FILE))
}


@array_record
class FileLayer(Layer):
    suffix = "fileio"
    needs = (ScanLayer, Input.SCHEMAS)

    operations: Operations
    names: FileNames


@array_record
class _Events:
    """The requests, notices and ends, in time order. -1 for a field that an event lacks."""

    rows: Array
    meaning: Array
    source: Array
    irp: Array
    file_object: Array
    """One open of a file."""
    file_key: Array
    """The file, however often it is open."""
    tid: Array
    size: Array
    """What a read or write asks for, or what an end says was done."""
    offset: Array
    status: Array


def file_layer(system: System) -> FileLayer:
    return system.payloads.layers.get(FileLayer, lambda: _build(system))


def _build(system: System) -> FileLayer:
    timeline, events = system.timeline, _read(system.payloads)
    is_notice = events.meaning >= _NOTICE
    at = np.flatnonzero((events.meaning != _END) & ~_repeats_request(events, is_notice))
    kinds = events.meaning[at] % _NOTICE
    at = at[~repeats(timeline, events.rows[at], events.irp[at], kinds, events.file_object[at])]
    own, ends = rows_of(events, at), _ends(events, is_notice)[at]
    if not len(at):
        return FileLayer(Operations.unknown(at, at), FileNames([], np.zeros(0, np.int64)))
    found = Operations.unknown(own.rows, own.meaning % _NOTICE)
    start_ns, end_rows, status = (
        timeline.time_ns[own.rows],
        take(events.rows, ends),
        take(events.status, ends),
    )
    moves = (own.meaning == Kind.FILE_READ) | (own.meaning == Kind.FILE_WRITE)
    done = take(events.size, ends)
    size = np.select(
        [status >= _FIRST_ERROR, (status == 0) & (done >= 0) & (done <= own.size)], [0, done], own.size
    )
    files, is_assumed, names = _files(system.payloads, own)
    tid, pid = _issuers(system, own)
    found = replace(
        found,
        other_row=end_rows.astype(np.int32),
        start_ns=start_ns,
        duration_ns=np.where(ends < 0, -1, timeline.time_ns[end_rows] - start_ns),
        bytes=np.where(moves, size, -1),
        tid=tid,
        pid=pid,
        file=files,
        is_file_assumed=is_assumed,
        # A negative offset stands for the file's end or its current position.
        offset=np.maximum(own.offset, -1),
        status=status,
    )
    return FileLayer(found, names)


def _read(payloads: Payloads) -> _Events:
    rows, meaning = events_meaning(payloads, FILE_EVENTS)
    numbers = read_numbers(
        payloads,
        rows,
        ("Irp",),
        ("FileObject",),
        ("FileKey",),
        ("IssuingThreadId", "ThreadId"),
        ("IoSize", "IOSize", "ExtraInfo", "ExtraInformation"),
        ("Offset", "ByteOffset"),
        ("NtStatus", "Status"),
    )
    return _Events(rows, meaning, sources_of(payloads.timeline, rows), *numbers)


def _ends(events: _Events, is_notice: Array) -> Array:
    """For each request, the position of its end: the next event with its IRP, unless that is a request."""
    at = np.flatnonzero(~is_notice & (events.irp != 0) & (events.irp != -1))
    previous, ends = previous_alike(events.source[at], events.irp[at]), np.full(len(is_notice), -1)
    is_end = (events.meaning[at] == _END) & (previous >= 0)
    ends[at[previous[is_end]]] = at[is_end]
    return ends


def _repeats_request(events: _Events, is_notice: Array) -> Array:
    """The notices that stand beside a request of their kind, IRP and file object."""
    is_repeat = np.zeros(len(is_notice), np.bool_)
    if is_notice.any():
        at = np.flatnonzero(events.meaning != _END)
        previous = previous_alike(events.source[at], events.irp[at])
        first, second = at[previous[previous >= 0]], at[previous >= 0]
        same = events.file_object[first] == events.file_object[second]
        for notice, request in ((first, second), (second, first)):
            is_repeat[notice[same & (events.meaning[notice] - _NOTICE == events.meaning[request])]] = True
    return is_repeat


def _files(payloads: Payloads, own: _Events) -> tuple[Array, Array, FileNames]:
    """By the file's key, which follows renames; else by the path that its object was opened with."""
    records, timeline = NameRecords(payloads), payloads.timeline
    is_create = own.meaning % _NOTICE == Kind.FILE_CREATE
    has_path = is_create | (own.meaning >= _NOTICE)
    logged, names = read_paths(payloads, np.r_[records.rows, own.rows[has_path]])
    by_key, is_assumed = records.files_at(
        logged[: len(records.rows)], own.file_key, own.rows, timeline.time_ns[own.rows]
    )
    own_path = np.full(len(own.rows), -1, np.int32)
    own_path[has_path] = logged[len(records.rows) :]
    opened = take(own_path, _opens(own, timeline.machine(own.rows), is_create))
    is_key_sure = (by_key >= 0) & ~is_assumed
    files = np.select(
        [is_create, is_key_sure, opened >= 0, own_path >= 0], [own_path, by_key, opened, own_path], by_key
    )
    files, names = used_names(files, names)
    return files, is_assumed & (opened < 0) & (own_path < 0), names


def _opens(own: _Events, machines: Array, is_create: Array) -> Array:
    """The position of the create that opened each operation's file object, or -1."""
    order = np.lexsort((own.file_object, machines))
    objects, machines, is_create = own.file_object[order], machines[order], is_create[order]
    begins = is_create | (objects == 0) | (objects == -1)
    begins[0] = True
    begins[1:] |= (objects[1:] != objects[:-1]) | (machines[1:] != machines[:-1])
    begins[1:] |= own.meaning[order[:-1]] == Kind.FILE_CLOSE
    first = np.flatnonzero(begins)[np.cumsum(begins) - 1]
    opens = np.empty(len(order), np.int64)
    opens[order] = np.where(is_create[first], order[first], -1)
    return opens


def _issuers(system: System, own: _Events) -> tuple[Array, Array]:
    """TIDs and PIDs. The payload's thread is not always the one that logs the event."""
    tid, pid = system.timeline.tid[own.rows], system.timeline.pid[own.rows]
    if len(other := np.flatnonzero((own.tid > 0) & (own.tid < NO_ID) & (own.tid != tid))):
        tid[other] = own.tid[other]
        threads = system.inventory.thread(own.rows[other], tid[other])
        pid[other] = take(system.inventory.threads.pid, threads, NO_ID)
    return tid, pid
