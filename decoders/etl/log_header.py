"""TRACE_LOGFILE_HEADER, the first record of every trace."""

from __future__ import annotations

import struct
from dataclasses import dataclass

from decoders.base.errors import FileError
from decoders.etl import layout
from decoders.etl.clock import MAX_FREQUENCY, Clock

HEAD_SIZE = layout.BUFFER_HEADER_SIZE + 0x10000
"""This much of a file's start always holds its whole first record."""

EVENT_TRACE_FILE_MODE_CIRCULAR = 0x2
EVENT_TRACE_FILE_MODE_NEWFILE = 0x8
EVENT_TRACE_PRIVATE_LOGGER_MODE = 0x800
EVENT_TRACE_USE_KBYTES_FOR_SIZE = 0x2000
EVENT_TRACE_RELOG_MODE = 0x10000
_SYSTEM_HEADER_SIZE = 32
_TIME_ZONE_SIZE = 176
_BEFORE_NAMES = struct.Struct("<IBBxxIIqIIIIIIII")
_AFTER_TIME_ZONE = struct.Struct("<qqqII")
_CLOCK_NAMES = {1: "performance counter", 2: "system time", 3: "CPU cycles"}


@dataclass(frozen=True)
class LogHeader:
    buffer_size: int
    os_version: str
    cpus: int
    end_filetime: int
    max_file_mb: int
    mode: int
    buffers_written: int
    pointer_size: int
    events_lost: int
    buffers_lost: int
    boot_filetime: int
    start_filetime: int
    start_ticks: int
    frequency: int
    clock_name: str
    """"unknown" where the header names no usable clock."""
    counter_frequency: int
    """Of the performance counter, which need not be the clock. Zero where the header's is unusable."""
    session: str

    @property
    def clock(self) -> Clock:
        return Clock(self.start_ticks, self.frequency)

    @property
    def identity(self) -> str:
        """What Windows writes once, when the capture starts. It outlasts growing, closing and copying."""
        return f"{self.boot_filetime} {self.start_filetime} {self.start_ticks} {self.session}"

    @property
    def build(self) -> int:
        """Of the Windows that wrote the header."""
        return int(self.os_version.rpartition(".")[2])

    @property
    def circular(self) -> bool:
        return bool(self.mode & EVENT_TRACE_FILE_MODE_CIRCULAR)

    @property
    def relogged(self) -> bool:
        """Written by merging, and not by a live session."""
        return bool(self.mode & EVENT_TRACE_RELOG_MODE)

    @property
    def is_closed(self) -> bool:
        return bool(self.end_filetime)

    @property
    def rolls_over(self) -> bool:
        """Whether the session goes on in a new file when this one is full."""
        return bool(self.mode & EVENT_TRACE_FILE_MODE_NEWFILE)

    @property
    def private(self) -> bool:
        """Whether the session ran inside a process. Each process then writes a file of its own."""
        return bool(self.mode & EVENT_TRACE_PRIVATE_LOGGER_MODE)

    @property
    def max_file_bytes(self) -> int:
        """Zero where there is no limit."""
        return self.max_file_mb << (10 if self.mode & EVENT_TRACE_USE_KBYTES_FOR_SIZE else 20)

    @property
    def buffers_expected(self) -> int:
        """How many the file should hold, or 0 where the header cannot say: unclosed or wrapped."""
        wrapped = self.circular and self.buffers_written * self.buffer_size > self.max_file_bytes
        return 0 if wrapped or not self.end_filetime else self.buffers_written


def is_trace(head: bytes) -> bool:
    """Whether a file that starts with these bytes has a log header as its first record."""
    record = head[layout.BUFFER_HEADER_SIZE : layout.BUFFER_HEADER_SIZE + 8]
    return (
        len(record) == 8
        and record[2] in (1, 2)
        and record[3] == layout.MARKER_HEADER
        and record[6:] == b"\0\0"
    )


def header_end(head: bytes) -> int:
    """The offset in the file of the byte after the first record."""
    size_at = layout.BUFFER_HEADER_SIZE + 4
    return layout.BUFFER_HEADER_SIZE + int.from_bytes(head[size_at : size_at + 2], "little")


def parse_log_header(head: bytes, name: str) -> LogHeader:
    """Reads the first HEAD_SIZE bytes of the file called `name`."""
    if not is_trace(head):
        raise FileError(f"{name} is not an ETL trace: it does not start with a trace header")
    record = head[layout.BUFFER_HEADER_SIZE :]
    size = header_end(head) - layout.BUFFER_HEADER_SIZE
    if len(record) < size:
        raise FileError(f"{name} is cut short inside its trace header, before the first event")
    body = record[_SYSTEM_HEADER_SIZE:size]
    pointer_size = layout.HEADER_TYPES[record[2]][2]
    tail = _BEFORE_NAMES.size + 2 * pointer_size + _TIME_ZONE_SIZE
    if len(body) < tail + _AFTER_TIME_ZONE.size:
        raise FileError(f"{name} has a damaged trace header: {size} bytes is too short")
    buffer_size, major, minor, build, cpus, end, _, max_file_mb, mode, written, _, _, lost, mhz = (
        _BEFORE_NAMES.unpack_from(body)
    )
    boot, counter_frequency, start, clock, buffers_lost = _AFTER_TIME_ZONE.unpack_from(body, tail)
    frequency = {1: counter_frequency, 2: 10**7, 3: mhz * 10**6}.get(clock, 0)
    usable = 0 < frequency <= MAX_FREQUENCY
    names = body[tail + _AFTER_TIME_ZONE.size :].decode("utf-16-le", "replace")
    return LogHeader(
        buffer_size=buffer_size,
        os_version=f"{major}.{minor}.{build}",
        cpus=cpus,
        end_filetime=end,
        max_file_mb=max_file_mb,
        mode=mode,
        buffers_written=written,
        pointer_size=pointer_size,
        events_lost=lost,
        buffers_lost=buffers_lost,
        boot_filetime=boot,
        start_filetime=start,
        start_ticks=int.from_bytes(record[layout.TIME : layout.TIME + 8], "little", signed=True),
        frequency=frequency if usable else 10**7,
        clock_name=_CLOCK_NAMES[clock] if usable else "unknown",
        counter_frequency=counter_frequency if 0 < counter_frequency <= MAX_FREQUENCY else 0,
        session=names.partition("\0")[0],
    )
