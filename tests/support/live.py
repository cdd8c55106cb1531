"""Writes a finished trace again, bit by bit, as a running capture would."""

import struct
from pathlib import Path

from decoders.etl.layout import BUFFER_HEADER_SIZE, BUFFER_TIMESTAMP
from navigator.inputs.request import Request
from navigator.live.stream import EventStream, can_pass_too_early
from navigator.live.trace import LiveTrace
from navigator.model import Inputs
from navigator.tables import ask

# In the log header, which follows the buffer's header and the record's own of 32 bytes.
_END_TIME, _MAX_FILE, _MODE, _WRITTEN = (BUFFER_HEADER_SIZE + 32 + at for at in (16, 28, 32, 36))
_SEQUENTIAL, _CIRCULAR, _SIZE_IN_KB = 0x1, 0x2, 0x2000


def split_buffers(path):
    data, buffers, at = Path(path).read_bytes(), [], 0
    while at < len(data):
        buffers.append(data[at : at + struct.unpack_from("<I", data, at)[0]])
        at += len(buffers[-1])
    return buffers


class Clock:
    def __init__(self):
        self.now_s = 0.0

    def __call__(self):
        return self.now_s


class Capture:
    """`slots` makes it circular. `in_time_order` flushes the buffers by their stamps, as Windows does."""

    def __init__(self, finished, path, *, slots=0, preallocated=False, in_time_order=False):
        self.path, self._slots = Path(path), slots
        first, *self.buffers = split_buffers(finished)
        if in_time_order:
            self.buffers.sort(key=lambda buffer: struct.unpack_from("<q", buffer, BUFFER_TIMESTAMP))
        self._closed_first = bytearray(first)
        if slots:
            (mode,) = struct.unpack_from("<I", first, _MODE)
            struct.pack_into("<I", self._closed_first, _MODE, mode & ~_SEQUENTIAL | _CIRCULAR | _SIZE_IN_KB)
            struct.pack_into("<I", self._closed_first, _MAX_FILE, (slots + 1) * len(first) // 1024)
        self._open_first = bytearray(self._closed_first)
        struct.pack_into("<q", self._open_first, _END_TIME, 0)
        struct.pack_into("<I", self._open_first, _WRITTEN, 1)
        room = slots * len(first) if slots else sum(map(len, self.buffers))
        self.path.write_bytes(self._open_first + bytes(room if preallocated else 0))
        self.flushed, self._written = 0, 0
        self._offset = len(first)

    @property
    def is_done(self):
        return self.flushed == len(self.buffers)

    def write(self, size):
        """So many bytes more, wherever that ends."""
        with self.path.open("r+b") as file:
            while size and not self.is_done:
                buffer = self.buffers[self.flushed]
                piece = buffer[self._written : self._written + size]
                file.seek(self._offset + self._written)
                file.write(piece)
                size, self._written = size - len(piece), self._written + len(piece)
                if self._written == len(buffer):
                    self.flushed, self._written = self.flushed + 1, 0
                    is_lap = self._slots and self.flushed % self._slots == 0
                    self._offset = len(self._open_first) if is_lap else self._offset + len(buffer)

    def flush(self, count=1):
        """Up to the end of so many buffers."""
        self.write(sum(map(len, self.buffers[self.flushed : self.flushed + count])) - self._written)

    def close(self):
        self.flush(len(self.buffers))
        with self.path.open("r+b") as file:
            file.write(self._closed_first)


class Following:
    """`events --follow`, a look at a time, on a clock that the test moves."""

    def __init__(self, *paths, filter=""):
        self.inputs, self.clock = Inputs.of(Request(paths)), Clock()
        self.live = LiveTrace(self.inputs, self.clock, holds_back=can_pass_too_early(filter))
        self.rows, self.notes = [], []
        self.stream = EventStream(self.live, self.inputs, filter, self.notes.append)

    def look(self, after_s=0.1):
        """The events that it prints now."""
        self.clock.now_s += after_s
        selection = self.stream.step()
        new = ask("events").answer(selection).frame().to_dicts() if selection else []
        self.rows += new
        return new

    def names(self, after_s=0.1):
        return [row["name"] for row in self.look(after_s)]

    def to_the_end(self):
        for _ in range(5):
            if not self.stream.is_over:
                self.look(1)
        assert self.stream.is_over
        return self.rows

    def told(self, words):
        return any(words in note for note in self.notes)
