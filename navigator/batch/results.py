"""What became of each trace. Its rows wait in a temporary file until they are written."""

from __future__ import annotations

import io
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

# Not left to the first slot's thread: on Windows, polars can crash once the thread that loaded it has ended.
import polars as pl

from decoders.base.errors import FileError
from navigator.batch.messages import Outcome


class Spool:
    """A file with no name, so that nothing is left of it however the run ends."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115

    def add(self, data: bytes) -> Part:
        try:
            with self._lock:
                offset = self._file.seek(0, os.SEEK_END)
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            raise FileError(
                f"cannot keep the rows in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with room"
            ) from error
        return Part(self, offset, len(data), pl.read_ipc_schema(io.BytesIO(data)))

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def close(self) -> None:
        with self._lock:
            self._file.close()


@dataclass(frozen=True)
class Part:
    spool: Spool
    offset: int
    size: int
    types: Mapping[str, pl.DataType]


@dataclass(frozen=True)
class Result:
    name: str
    outcome: Outcome
    parts: Sequence[Part] = ()

    @property
    def row_count(self) -> int:
        return 1 if self.outcome.error else self.outcome.count

    def frames(self) -> Iterator[pl.DataFrame]:
        left = self.outcome.count
        for part in self.parts:
            frame = pl.read_ipc(part.spool.read(part.offset, part.size)).head(left)
            yield frame
            if not (left := left - len(frame)):
                return

    def head(self, count: int) -> Result:
        """With at most so many rows, which must be one or more."""
        return replace(self, outcome=replace(self.outcome, count=min(count, self.outcome.count)))
