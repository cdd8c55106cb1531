"""One capture in one file, read as it is written."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from decoders.base.arrays import Array
from decoders.base.errors import FileError
from decoders.base.problems import Problem
from decoders.etl.buffers import BUFFER, buffer_size_of, parse_buffer_header
from decoders.etl.columns import Scan
from decoders.etl.copies import Copies
from decoders.etl.layout import BUFFER_HEADER_SIZE
from decoders.etl.live.ring import Ring
from decoders.etl.live.settling import Settling
from decoders.etl.live.tail import Tail, read_at
from decoders.etl.log_header import HEAD_SIZE, LogHeader, is_trace, parse_log_header
from decoders.etl.reader import RecordReader
from decoders.etl.scan import capture_problems, check_event_count, scan_buffers
from navigator.base.progress import Progress, silent
from navigator.index.scan_layer import TraceFile, file_of_scan
from navigator.inputs.sources import Source
from navigator.live.growing import GrowingScan

PATIENCE_S = 30.0
"""How long a closed capture that ends early may stand still before it counts as cut short."""
QUIET_S = 2.0
"""A file can be missing or cut for so long, as it is replaced, before that is worth a word."""


class Replaced(Exception):
    """The file now holds another capture."""


class LiveFile:
    def __init__(self, source: Source, clock: Callable[[], float]) -> None:
        self.source, self._clock = source, clock
        self.is_finished = self.is_gone = False
        self._found_s = clock()
        self.still_s = 0.0
        """For how long nothing has been added."""
        self.repeated = 0
        """The first so many arrivals had been read before, under other numbers."""
        self.scan: GrowingScan | None = None
        """None until the first buffer is whole."""
        self._tail: Tail
        self._first, self._first_settling = b"", Settling(clock)
        self._first_row, self._later_rows = np.zeros(0, BUFFER), np.zeros(0, BUFFER)
        self._problems: list[Problem] = []
        self._last_change: tuple[int, float] = (-1, clock())

    def __len__(self) -> int:
        return len(self.scan) if self.scan else 0

    @property
    def is_overfull(self) -> bool:
        """Whether the copy of a circular log has reached its limit."""
        return self.scan is not None and isinstance(self._tail, Ring) and self._tail.is_overfull

    def read_more(self, progress: Progress, *, may_forget: bool) -> None:
        """Scans the buffers that have become whole. A file that is missing or cut for now has none.

        `may_forget` says that an overfull file can drop the events that the log has overwritten.
        """
        try:
            with self.source.path.open("rb", buffering=0) as file:
                # The header comes first: a capture that it calls closed has been written in full.
                if header := self._header_of(file):
                    if may_forget and self.is_overfull:
                        self._keep_one_lap()
                    self._read(file, header, os.fstat(file.fileno()).st_size, progress)
            self._found_s = self._clock()
            self.is_gone = False
        except FileNotFoundError:
            self.is_gone = self._clock() - self._found_s > QUIET_S
        except OSError as error:
            raise FileError(f"cannot read {self.source.name}: {error.strerror}") from error

    def _header_of(self, file: BinaryIO) -> LogHeader | None:
        head = file.read(HEAD_SIZE)
        try:
            header = parse_log_header(head, self.source.name)
        except FileError:
            if any(head[BUFFER_HEADER_SIZE + 8 :]) and not is_trace(head):
                raise
            return None
        if self.scan and not (
            header.identity == self.source.header.identity and self._tail.holds_what_was_read(file)
        ):
            raise Replaced
        return header

    def _read(self, file: BinaryIO, header: LogHeader, size: int, progress: Progress) -> None:
        if self.is_finished:
            return
        if size != self._last_change[0]:
            self._last_change = (size, self._clock())
        self.still_s = self._clock() - self._last_change[1]
        has_given_up = header.is_closed and self.still_s >= PATIENCE_S
        self.source = replace(self.source, header=header, size=size)
        self._read_first_buffer(file, has_given_up)
        if not self.scan:
            return
        if len(buffers := self._tail.take(file, size, header)):
            self._last_change = (size, self._clock())
            self._add(buffers, progress)
        if has_given_up or (
            header.is_closed and self._tail.has_all(size, header) and not self._tail.is_waiting
        ):
            self._add(self._tail.take_rest(file, size, header), progress)
            self.is_finished = True

    def _read_first_buffer(self, file: BinaryIO, has_given_up: bool) -> None:
        name, log = self.source.name, self.source.header
        buffer_size = buffer_size_of(file, log, name)
        if not (header := parse_buffer_header(read_at(file, 0, BUFFER_HEADER_SIZE), buffer_size)):
            raise FileError(f"{name} cannot be followed, since its first buffer is damaged; open it instead")
        stored = read_at(file, 0, header.stored)
        if stored == self._first or (len(stored) < header.stored and not has_given_up):
            return
        if not self.scan and not has_given_up:
            data = read_at(file, 0, header.size)
            if not self._first_settling.is_whole(data, header.stored, bytes(len(data)), is_final=False):
                return
        known_bytes, self._first = int(self._first_row["filled"].sum()), stored
        self._first_row = np.array(
            [(0, len(stored), header.filled, 0, 0, header.cpu, header.compressed, False)], BUFFER
        )
        scan = self._scan_of(self._first_row, Copies(stored, None), silent)
        if scan is None:
            raise FileError(f"{name} is damaged: its first buffer cannot be read")
        if self.scan:
            self.scan.add(scan, scan.events.position >= known_bytes)
            return
        self.scan, self._problems = GrowingScan(scan), list(scan.problems)
        is_ring = log.circular and not log.is_closed and header.size == buffer_size
        self._tail = (
            Ring(name, buffer_size, self._clock)
            if is_ring
            else Tail(name, buffer_size, header.size, self._clock)
        )

    def _keep_one_lap(self) -> None:
        first = self._scan_of(self._first_row, self._copies, silent)
        assert first is not None and isinstance(self._tail, Ring)
        self.scan, self._later_rows = GrowingScan(first), self._later_rows[:0]
        self._problems = [Problem("wrapped")]
        self._add(self._tail.drop_overwritten(), silent)
        self.repeated = len(self.scan)

    @property
    def _copies(self) -> Copies:
        return Copies(self._first, self._tail.copy_file)

    def _scan_of(self, buffers: Array, copies: Copies, progress: Progress) -> Scan | None:
        source = self.source
        return scan_buffers(
            source.path, source.name, source.header, buffers, lambda done: progress("Reading", done), copies
        )

    def _add(self, buffers: Array, progress: Progress) -> None:
        assert self.scan is not None
        if scan := self._scan_of(buffers, self._copies, progress):
            check_event_count(self.source.name, len(self.scan) + len(scan.events.type))
            self.scan.add(scan)
            self._problems = _summed([*self._problems, *scan.problems])
        if len(buffers):
            self._later_rows = np.r_[self._later_rows, buffers]

    @property
    def problems(self) -> list[Problem]:
        return [*self._tail.problems, *self._problems, *capture_problems(self.source.header)]

    def as_it_stands(self, arrivals: Array) -> tuple[TraceFile, Array]:
        """The file with just these events, and the arrival of each of its rows."""
        assert self.scan is not None
        buffers = np.r_[self._first_row, self._later_rows]
        scan, ordered = self.scan.scan_of(arrivals, self.source.header, buffers, self.problems)
        return file_of_scan(self.source, scan, RecordReader(self.source.path, buffers, self._copies)), ordered


def _summed(problems: list[Problem]) -> list[Problem]:
    """One of each name, with the first one's detail."""
    found: dict[str, Problem] = {}
    for problem in problems:
        earlier = found.get(problem.name)
        found[problem.name] = replace(earlier, count=earlier.count + problem.count) if earlier else problem
    return list(found.values())
