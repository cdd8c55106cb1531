"""I/O operations as they are stored, whichever events tell of them."""

from __future__ import annotations

from enum import IntEnum, auto

import numpy as np

from decoders.base.arrays import Array
from decoders.base.tables import array_record
from decoders.etl.layout import NO_ID


class Kind(IntEnum):
    READ = 0
    WRITE = auto()
    FLUSH = auto()
    HARD_FAULT = auto()
    FILE_CREATE = auto()
    """An open, whether or not it makes the file."""
    FILE_READ = auto()
    FILE_WRITE = auto()
    FILE_FLUSH = auto()
    FILE_CLEANUP = auto()
    FILE_CLOSE = auto()
    FILE_SET_INFO = auto()
    FILE_QUERY_INFO = auto()
    FILE_DELETE = auto()
    FILE_RENAME = auto()
    FILE_SET_LINK = auto()
    FILE_DIR_ENUM = auto()
    FILE_DIR_NOTIFY = auto()
    FILE_FS_CONTROL = auto()
    FILE_SET_SECURITY = auto()
    FILE_QUERY_SECURITY = auto()
    FILE_SET_EA = auto()
    FILE_QUERY_EA = auto()


KIND_NAMES = [kind.name.lower().replace("_", "-") for kind in Kind]
LEVEL_NAMES = ("disk", "hard-fault", "file")
LEVEL_OF_KIND = np.array([(kind >= Kind.HARD_FAULT) + (kind > Kind.HARD_FAULT) for kind in Kind], np.uint8)
"""One read can show at all three levels, so they are never added up."""


@array_record
class Operations:
    """By `rows`. A number that the trace does not give is -1, and an ID NO_ID."""

    rows: Array
    """The event that describes each: a disk's completion, a hard fault, or a file operation's request."""
    other_row: Array
    """A disk operation's start event, or a file operation's end event."""
    kind: Array
    start_ns: Array
    """For a disk operation or a hard fault of unknown length, its end."""
    duration_ns: Array
    bytes: Array
    tid: Array
    """The thread that issued it."""
    pid: Array
    is_thread_assumed: Array
    file: Array
    """Its position in the `FileNames` that goes with these operations."""
    is_file_assumed: Array
    disk: Array
    offset: Array
    """In bytes: on the disk for a disk operation, otherwise in the file."""
    status: Array
    """A file operation's NTSTATUS."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def end_ns(self) -> Array:
        """The start, where the length is unknown."""
        return np.asarray(self.start_ns + np.maximum(self.duration_ns, 0))

    @classmethod
    def unknown(cls, rows: Array, kind: Array) -> Operations:
        """To be filled in."""

        def full(value: int, dtype: type) -> Array:
            return np.full(len(rows), value, dtype)

        return cls(
            rows=rows.astype(np.int32),
            other_row=full(-1, np.int32),
            kind=kind.astype(np.uint8),
            start_ns=full(0, np.int64),
            duration_ns=full(-1, np.int64),
            bytes=full(-1, np.int64),
            tid=full(NO_ID, np.uint32),
            pid=full(NO_ID, np.uint32),
            is_thread_assumed=full(False, np.bool_),
            file=full(-1, np.int32),
            is_file_assumed=full(False, np.bool_),
            disk=full(-1, np.int32),
            offset=full(-1, np.int64),
            status=full(-1, np.int64),
        )


@array_record
class FileNames:
    """Paths as they were logged. Those of one machine differ by more than their letter case."""

    paths: list[str]
    machine: Array
