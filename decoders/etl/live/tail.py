"""The new buffers of a file that grows at its end, or fills space that was set aside."""

from __future__ import annotations

from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from decoders.base.arrays import Array
from decoders.base.problems import Problem
from decoders.etl.buffers import BUFFER, BufferHeader, find_buffers, parse_buffer_header
from decoders.etl.copies import CopyFile
from decoders.etl.layout import BUFFER_HEADER_SIZE
from decoders.etl.live.settling import Settling
from decoders.etl.log_header import LogHeader

_SAMPLE_BYTES = 4096


def read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


class Tail:
    """It gives BUFFER rows for all but the first buffer, which keeps the room from `start` 0 to grow in."""

    copy_file: CopyFile | None = None

    def __init__(self, name: str, buffer_size: int, first_size: int, clock: Callable[[], float]) -> None:
        self.name, self.buffer_size = name, buffer_size
        self.count = 1
        """How many buffers have been read, the first included."""
        self.is_waiting = False
        """Whether a buffer has been begun and not finished."""
        self._offset, self._next_start = first_size, buffer_size
        self._settling = Settling(clock)
        self._searched_size = 0
        self._problems: list[Problem] = []
        self._samples: dict[int, bytes] = {}

    @property
    def problems(self) -> list[Problem]:
        return self._problems

    def holds_what_was_read(self, file: BinaryIO) -> bool:
        """It may hold less, as it does while a longer copy is written over it."""
        return all(sample.startswith(read_at(file, at, len(sample))) for at, sample in self._samples.items())

    def take(self, file: BinaryIO, size: int, log: LogHeader) -> Array:
        """The buffers that have become whole since the last call."""
        found: list[tuple[int, BufferHeader]] = []
        offset = self._offset
        while (header := self._header_at(file, offset)) and offset + header.size <= size:
            found.append((offset, header))
            offset += header.size
        self.is_waiting = any(read_at(file, offset, BUFFER_HEADER_SIZE))
        # Space that was set aside holds no buffers, so it is searched only when the file has grown.
        beyond = offset + 2 * self.buffer_size
        if not header and (size > max(self._searched_size, beyond) or self._header_at(file, beyond)):
            self._searched_size = size
            if len(later := self._past_damage(file, size, log, offset)):
                return later
        is_final = log.is_closed and self.count + len(found) >= log.buffers_expected
        if found and not header and not self._is_whole(file, *found[-1], is_final):
            self.is_waiting = True
            found.pop()
        rows = [(at, each.stored, each.filled, 0, 0, each.cpu, each.compressed, False) for at, each in found]
        return self._taken(file, np.array(rows, BUFFER))

    def take_rest(self, file: BinaryIO, size: int, log: LogHeader) -> Array:
        """All that can still be read, once no more will be written."""
        buffers, self._problems = find_buffers(file, size, log, self.name)
        self.is_waiting = False
        return self._taken(file, buffers[buffers["offset"] >= self._offset])

    def has_all(self, size: int, log: LogHeader) -> bool:
        """Whether a closed capture is all there. A copy that is under way has its header first."""
        if log.circular and not log.buffers_expected:
            return size + self.buffer_size > log.max_file_bytes
        return self.count >= log.buffers_expected or self._offset >= log.buffers_expected * self.buffer_size

    def _header_at(self, file: BinaryIO, offset: int) -> BufferHeader | None:
        return parse_buffer_header(read_at(file, offset, BUFFER_HEADER_SIZE), self.buffer_size)

    def _is_whole(self, file: BinaryIO, offset: int, header: BufferHeader, is_final: bool) -> bool:
        data = read_at(file, offset, header.size)
        return self._settling.is_whole(data, header.stored, bytes(len(data)), is_final=is_final)

    def _past_damage(self, file: BinaryIO, size: int, log: LogHeader, damage_offset: int) -> Array:
        """If there are buffers after an unreadable header: all new ones but the last, which may be open."""
        buffers, problems = find_buffers(file, size, log, self.name)
        buffers = buffers[buffers["offset"] >= self._offset]
        if not (buffers["offset"][:-1] >= damage_offset).any():
            return buffers[:0]
        self._problems = [problem for problem in problems if problem.name != "cut_short"]
        self._searched_size, self.is_waiting = 0, True
        return self._taken(file, buffers[:-1])

    def _taken(self, file: BinaryIO, buffers: Array) -> Array:
        if len(buffers):
            first, last = buffers[0], buffers[-1]
            offset = int(last["offset"])
            header = self._header_at(file, offset)
            self._offset = offset + (header.size if header else self.buffer_size)
            self._samples = dict(list(self._samples.items())[:1])
            for each in (last,) if self._samples else (first, last):
                at = int(each["offset"])
                self._samples[at] = read_at(file, at, min(int(each["stored"]), _SAMPLE_BYTES))
            self.count += len(buffers)
        return self._with_starts(buffers)

    def _with_starts(self, buffers: Array) -> Array:
        lengths = (buffers["filled"] + 7) & ~7
        buffers["start"] = self._next_start + np.cumsum(lengths) - lengths
        self._next_start += int(lengths.sum())
        return buffers
