"""What a scan gives: a file's events as columns, in time order."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.base.columns import CodedColumn, SparseColumn
from decoders.base.intern import Interner
from decoders.base.problems import Problem
from decoders.base.tables import array_record
from decoders.etl.event_type import EventType
from decoders.etl.kernel_tables import KernelTables
from decoders.etl.log_header import LogHeader


@array_record
class EventColumns:
    time_ns: Array
    position: Array
    """Counts as BUFFER's `start` does."""
    size: Array
    payload_at: Array
    type: Array
    cpu: Array
    thread: Array
    """A row of `threads`."""
    activity: Array
    """A row of `ids`, or -1."""


@array_record
class ThreadIds:
    """The different pairs of IDs that events have. Either is NO_ID where it is unknown."""

    pid: Array
    tid: Array


class ThreadNumbers:
    """A growing table of ThreadIds."""

    def __init__(self) -> None:
        self._pairs = Interner()

    @classmethod
    def of(cls, ids: ThreadIds) -> ThreadNumbers:
        """These keep their numbers."""
        numbers = cls()
        numbers.add(ids.pid, ids.tid)
        return numbers

    def add(self, pid: Array | int, tid: Array | int) -> Array:
        """The number of each pair. One of the two may be the same for all."""
        pids, tids = (np.asarray(each, np.int64) for each in (pid, tid))
        return self._pairs.add(np.atleast_1d(pids << 32 | tids), 1)

    @property
    def ids(self) -> ThreadIds:
        words = self._pairs.keys[:, 0]
        return ThreadIds((words >> np.uint64(32)).astype(np.uint32), words.astype(np.uint32))


@array_record
class Scan:
    header: LogHeader
    types: list[EventType]
    """In the order in which they first come in the file."""
    problems: list[Problem]
    events: EventColumns
    related: SparseColumn
    """Rows of `ids`. Few events have a related ID."""
    ids: Array
    """The low and high word of each distinct activity ID."""
    threads: ThreadIds
    buffers: Array
    kernel: KernelTables

    @property
    def pid(self) -> CodedColumn:
        return CodedColumn(self.threads.pid, self.events.thread)

    @property
    def tid(self) -> CodedColumn:
        return CodedColumn(self.threads.tid, self.events.thread)
