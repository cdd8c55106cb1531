"""The new buffers of a circular log. Each is copied, since the next lap writes over it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from decoders.base.arrays import Array
from decoders.base.problems import Problem
from decoders.etl.buffers import BUFFER, BufferHeader, find_buffers, parse_buffer_header
from decoders.etl.copies import CopyFile
from decoders.etl.layout import BUFFER_HEADER_SIZE, BUFFER_SEQUENCE, BUFFER_TIMESTAMP
from decoders.etl.live.tail import Tail, read_at
from decoders.etl.log_header import LogHeader

MOST_COPIED_BYTES = 1 << 30
"""Or two laps, if those are more."""
_SLOTS_A_LOOK = 2048
_LOOKS_A_SWEEP = 20


@dataclass(frozen=True)
class _Read:
    """The buffer that a slot held when it was last read."""

    raw_header: bytes
    header: BufferHeader
    start: int
    padding: bytes


class Ring(Tail):
    """A slot is a buffer's place in the file. Windows fills them in turn, and starts again at slot 1."""

    copy_file: CopyFile

    def __init__(self, name: str, buffer_size: int, clock: Callable[[], float]) -> None:
        super().__init__(name, buffer_size, buffer_size, clock)
        self.copy_file = CopyFile()
        self._read: dict[int, _Read] = {}
        self._next_slot, self._looks = 1, 0
        self._unfinished: list[int] = []
        self._saw_first_lap = False
        self._missed = Problem("overwritten", 0)

    @property
    def problems(self) -> list[Problem]:
        return [*self._problems, self._missed] if self._missed.count else self._problems

    @property
    def is_overfull(self) -> bool:
        return self._next_start > max(MOST_COPIED_BYTES, 2 * len(self._read) * self.buffer_size)

    def has_all(self, size: int, log: LogHeader) -> bool:
        return True

    def take(self, file: BinaryIO, size: int, log: LogHeader) -> Array:
        slots, is_first_look = size // self.buffer_size - 1, not self._looks
        changed = self._changed(file, slots, is_sweep=log.is_closed or self._looks % _LOOKS_A_SWEEP == 0)
        self._looks += 1
        if is_first_look:
            self._saw_first_lap = not (log.max_file_bytes and self._is_full(len(changed), log))
        is_joined_late = is_first_look and not self._saw_first_lap
        is_all_new = not is_first_look and len(changed) == slots > 0 and self._is_full(slots, log)
        is_lapped = is_all_new and self._has_gap(list(changed.values()))
        if is_lapped:
            self._missed = Problem("overwritten", self._missed.count + 1, "it went round between two looks")
        # Windows writes one buffer at a time, so only the latest can be unfinished.
        latest = list(changed)[-1:]
        if changed and (is_lapped or is_joined_late):
            latest = [max(reversed(changed), key=lambda slot: _word(changed[slot], BUFFER_TIMESTAMP))]
        rows, self._unfinished = [], []
        for slot, raw in changed.items():
            data = read_at(file, slot * self.buffer_size, self.buffer_size)
            header = parse_buffer_header(raw, self.buffer_size)
            if not header or len(data) < header.filled or not data.startswith(raw):
                continue
            before = None if is_joined_late else self._before(slot)
            if slot in latest and not self._settling.is_whole(
                data, header.filled, before, is_final=log.is_closed
            ):
                self._unfinished = [slot]
            elif read_at(file, slot * self.buffer_size, BUFFER_HEADER_SIZE) == raw:
                rows.append(self._copy(slot, header, data[: header.filled], data[-1:]))
        self._next_slot = latest[0] if latest else self._next_slot
        self.is_waiting = bool(self._unfinished)
        self.count += len(rows)
        return np.array(rows, BUFFER)

    def take_rest(self, file: BinaryIO, size: int, log: LogHeader) -> Array:
        self._problems = find_buffers(file, size, log, self.name)[1]
        if self._saw_first_lap and not self._problems:
            self._missed = Problem("overwritten", max(log.buffers_written - self.count, 0))
        return np.zeros(0, BUFFER)

    def drop_overwritten(self) -> Array:
        """Starts a new copy of just the buffers that the file still holds, and gives their rows."""
        old, self.copy_file, self._next_start = self.copy_file, CopyFile(), self.buffer_size
        rows = [
            self._copy(slot, each.header, old.read(each.start, each.header.filled), each.padding)
            for slot, each in sorted(self._read.items(), key=lambda item: item[1].start)
        ]
        return np.array(rows, BUFFER)

    def _changed(self, file: BinaryIO, slots: int, *, is_sweep: bool) -> dict[int, bytes]:
        """The headers that are new, by slot, in the order of their writing."""
        ahead = range(slots if is_sweep else min(slots, _SLOTS_A_LOOK))
        # The slot that was written last comes last, unless it was left unfinished.
        first = self._next_slot - (not self._read or bool(self._unfinished))
        changed = {}
        for slot in ((first + step) % slots + 1 for step in ahead):
            raw = read_at(file, slot * self.buffer_size, BUFFER_HEADER_SIZE)
            is_new = slot not in self._read or raw != self._read[slot].raw_header
            if is_new and (header := parse_buffer_header(raw, self.buffer_size)) and not header.compressed:
                changed[slot] = raw
        return changed

    def _is_full(self, slots: int, log: LogHeader) -> bool:
        return (slots + 2) * self.buffer_size > log.max_file_bytes

    def _has_gap(self, raw_headers: list[bytes]) -> bool:
        """Whether these are not simply the next lap."""
        stamps = [_word(raw, BUFFER_TIMESTAMP) for raw in raw_headers]
        last_read = max((_word(each.raw_header, BUFFER_SEQUENCE) for each in self._read.values()), default=0)
        first_new = min(_word(raw, BUFFER_SEQUENCE) for raw in raw_headers)
        return stamps != sorted(stamps) or first_new > last_read + 1

    def _before(self, slot: int) -> bytes:
        if not (old := self._read.get(slot)):
            return bytes(self.buffer_size)
        return self.copy_file.read(old.start, old.header.filled).ljust(self.buffer_size, old.padding)

    def _copy(self, slot: int, header: BufferHeader, data: bytes, padding: bytes) -> tuple[int, ...]:
        start = self._next_start
        self.copy_file.write(start, data)
        self._next_start += (len(data) + 7) & ~7
        self._read[slot] = _Read(data[:BUFFER_HEADER_SIZE], header, start, padding)
        return (slot * self.buffer_size, len(data), len(data), start, 0, header.cpu, False, False)


def _word(raw_header: bytes, at: int) -> int:
    return int.from_bytes(raw_header[at : at + 8], "little", signed=True)
