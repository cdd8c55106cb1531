"""Packs records into the per-CPU buffers of an ETL file."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
from numpy.typing import NDArray

from decoders.base.atomic import atomic_file
from decoders.base.errors import FileError, UsageError
from decoders.etl.compress import compress as compress_bytes

DEFAULT_BUFFER_BYTES = 65536

# Size on disk, saved and current offsets, time, sequence, CPU, logger, state, filled length, flags, type.
_BUFFER_HEADER = struct.Struct("<III4xqq8xHHIIHH16x")
_LOGGER_ID, _STATE_FLUSHED = 1, 3
_FLAG_FLUSH_MARKER, _FLAG_WIDE_CPU, _FLAG_COMPRESSED = 0x01, 0x20, 0x40
_TYPE_GENERIC, _TYPE_HEADER = 0, 4

# Places in the log header record: a 32-byte system header, then TRACE_LOGFILE_HEADER.
_BUFFER_SIZE_AT, _END_TIME_AT, _MODE_AT, _BUFFER_COUNT_AT = 32, 48, 64, 68
_MODE_SEQUENTIAL, _MODE_CIRCULAR, _MODE_COMPRESSED = 0x1, 0x2, 0x0400_0000


class EtlWriter:
    """Writes a trace under a log header record, made by `encode` or copied from another trace.

    Use it as a context manager. The file appears at `path`, replacing what was there, only when the block
    ends without an error. Each CPU's records are stored in the order given. The header's buffer size, buffer
    count and mode are set to match the file, and so is its end time if `end_filetime` has been set.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        log_header: bytes,
        *,
        compress: bool = False,
        buffer_size: int = DEFAULT_BUFFER_BYTES,
    ) -> None:
        self.path = Path(path)
        self.end_filetime: int | None = None
        self._log_header = bytearray(_padded(log_header))
        self._compress = compress
        self._buffer_size = buffer_size
        self._room = buffer_size - _BUFFER_HEADER.size
        if buffer_size % 8 or self._room < len(self._log_header):
            raise UsageError(
                f"a buffer of {buffer_size:,} bytes must be a multiple of 8 and hold the log header"
            )
        self._pending: dict[int, bytearray] = {}
        self._last_stamp: dict[int, int] = {}
        self._buffer_count = 1

    def __enter__(self) -> Self:
        self._session: AbstractContextManager[None] = self._writing()
        self._session.__enter__()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._session.__exit__(kind, error, traceback)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with ExitStack() as stack:
            with self._file_errors():
                self._file = stack.enter_context(atomic_file(self.path)).open("wb")
                stack.callback(self._close_quietly)
                self._file.seek(len(self._header_buffer()))
            yield
            self._finish()
            with self._file_errors():
                stack.close()

    def _close_quietly(self) -> None:
        with suppress(OSError):  # After a failed write, closing fails in the same way.
            self._file.close()

    def add(self, cpu: int, record: bytes, stamp: int = 0) -> None:
        """Append one record. A buffer gets the `stamp` of its last: ticks, or a FILETIME."""
        record = _padded(record)
        self._check_fits(len(record))
        if len(self._pending.setdefault(cpu, bytearray())) + len(record) > self._room:
            self._flush(cpu)
        self._pending[cpu] += record
        self._last_stamp[cpu] = stamp

    def add_many(
        self, cpu: int, data: NDArray[np.uint8], ends: NDArray[np.int64], stamps: NDArray[np.int64]
    ) -> None:
        """Append records that lie back to back in `data`, each padded to 8 bytes and ending at `ends`."""
        pending = self._pending.setdefault(cpu, bytearray())
        done = start = 0
        while done < len(ends):
            self._check_fits(int(ends[done]) - start)
            fitting = int(np.searchsorted(ends, start + self._room - len(pending), side="right"))
            if fitting > done:
                end = int(ends[fitting - 1])
                pending += data[start:end].data
                self._last_stamp[cpu] = int(stamps[fitting - 1])
                done, start = fitting, end
            if done < len(ends):
                self._flush(cpu)

    def _check_fits(self, size: int) -> None:
        if size > self._room:
            raise UsageError(f"a record of {size:,} bytes does not fit a buffer of {self._buffer_size:,}")

    def _flush(self, cpu: int) -> None:
        records = self._pending[cpu]
        body = compress_bytes(records) if self._compress else records.ljust(self._room, b"\xff")
        flags = _FLAG_WIDE_CPU | (_FLAG_COMPRESSED if self._compress else 0)
        header = _buffer_header(
            len(body), len(records), self._last_stamp[cpu], self._buffer_count, cpu, flags
        )
        with self._file_errors():
            self._file.write(header)
            self._file.write(body)
        self._buffer_count += 1
        records.clear()

    def _header_buffer(self) -> bytes:
        record = self._log_header
        (mode,) = struct.unpack_from("<I", record, _MODE_AT)
        mode = mode & ~(_MODE_CIRCULAR | _MODE_COMPRESSED) | _MODE_SEQUENTIAL
        struct.pack_into("<I", record, _MODE_AT, mode | (_MODE_COMPRESSED if self._compress else 0))
        struct.pack_into("<I", record, _BUFFER_SIZE_AT, self._buffer_size)
        struct.pack_into("<I", record, _BUFFER_COUNT_AT, self._buffer_count)
        if self.end_filetime is not None:
            struct.pack_into("<q", record, _END_TIME_AT, self.end_filetime)
        # In a compressed file Windows leaves this buffer plain, and cuts it to whole sectors.
        room = self._room
        if self._compress:
            room = min(room, len(record) + -(_BUFFER_HEADER.size + len(record)) % 512)
        flags = _FLAG_WIDE_CPU | _FLAG_FLUSH_MARKER
        return _buffer_header(room, len(record), 0, 0, 0, flags, _TYPE_HEADER) + record.ljust(room, b"\xff")

    def end_buffers(self) -> None:
        """What is added from now on stands later in the file, which decides between equal times."""
        for cpu in sorted(self._pending):
            if self._pending[cpu]:
                self._flush(cpu)

    def _finish(self) -> None:
        self.end_buffers()
        with self._file_errors():
            self._file.seek(0)
            self._file.write(self._header_buffer())
            self._file.close()

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FileError(f"cannot write {self.path}: {error.strerror or error}") from error


def _padded(record: bytes) -> bytes:
    return bytes(record) + bytes(-len(record) % 8)


def _buffer_header(
    stored_bytes: int,
    record_bytes: int,
    stamp: int,
    sequence: int,
    cpu: int,
    flags: int,
    kind: int = _TYPE_GENERIC,
) -> bytes:
    size, filled = _BUFFER_HEADER.size + stored_bytes, _BUFFER_HEADER.size + record_bytes
    return _BUFFER_HEADER.pack(
        size, filled, filled, stamp, sequence, cpu, _LOGGER_ID, _STATE_FLUSHED, filled, flags, kind
    )
