"""Copies of the buffers that a running capture writes over."""

from __future__ import annotations

import tempfile
import weakref
from dataclasses import dataclass
from threading import Lock

from decoders.base.errors import FileError


class CopyFile:
    """A temporary file with no name, in which each buffer lies at its `start`. It goes with its last user."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, start: int, data: bytes) -> None:
        try:
            with self._lock:
                self._file.seek(start)
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            raise FileError(
                f"cannot copy the circular log to {tempfile.gettempdir()}: {error.strerror}"
            ) from error

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True)
class Copies:
    first: bytes
    """The first buffer. Windows rewrites its log header, and can add records to it."""
    others: CopyFile | None
    """Only for a circular log."""

    def read(self, start: int, size: int) -> bytes | None:
        """The stored bytes of the buffer with this `start`, or None if it is read from the trace."""
        if start == 0:
            return self.first[:size]
        return self.others.read(start, size) if self.others else None
