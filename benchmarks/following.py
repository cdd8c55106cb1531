"""Follows a simulated capture that is written again at 100,000 events a second. POSIX only."""

import os
import re
import statistics
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.screen import navigator
from decoders.etl.layout import BUFFER_HEADER_SIZE, BUFFER_TIMESTAMP

EVENTS_A_SECOND = 100_000
_SECONDS, _FLUSHES_A_SECOND = 10, 20
_UPDATES, _UPDATE_EVENTS = 15, 25_000
_END_TIME_AT = BUFFER_HEADER_SIZE + 48


class _Capture:
    """Writes a finished trace's buffers in the order of their stamps, as Windows flushes them."""

    def __init__(self, finished: str, events: int) -> None:
        from decoders.etl.scan import scan_file

        scan = scan_file(Path(finished), finished)
        self._data, self._size = np.memmap(finished, np.uint8, "r"), scan.header.buffer_size
        offsets = scan.buffers["offset"]
        stamps = [struct.unpack_from("<q", self._data, offset + BUFFER_TIMESTAMP)[0] for offset in offsets]
        order = np.argsort(stamps, kind="stable")
        counts = np.bincount(scan.buffers["start"].searchsorted(scan.events.position, "right") - 1)
        self._offsets, self._totals = offsets[order].tolist(), np.cumsum(counts[order])
        self.path, self._written = Path(finished).with_suffix(".live.etl"), 1
        first = bytearray(self._data[: self._size])
        struct.pack_into("<q", first, _END_TIME_AT, 0)
        self.path.write_bytes(first)
        self.flushes: list[tuple[float, int]] = []
        """When each was written, and the number of events so far."""
        self.grow_to(events)

    @property
    def events(self) -> int:
        return int(self._totals[self._written - 1])

    def grow_to(self, events: int) -> None:
        stop = max(int(self._totals.searchsorted(events)), self._written)
        with self.path.open("ab") as file:
            for offset in self._offsets[self._written : stop]:
                file.write(self._data[offset : offset + self._size])
        self._written = stop

    def run(self) -> None:
        started, first = time.perf_counter(), self.events
        for flush in range(1, _SECONDS * _FLUSHES_A_SECOND + 1):
            time.sleep(max(started + flush / _FLUSHES_A_SECOND - time.perf_counter(), 0))
            self.grow_to(first + flush * EVENTS_A_SECOND // _FLUSHES_A_SECOND)
            self.flushes.append((time.perf_counter(), self.events))

    def delays(self, sightings: list[tuple[float, int]]) -> dict[str, float]:
        """From each flush to the first sighting of so many events."""
        found = [next(at for at, seen in sightings if seen >= count) - at for at, count in self.flushes]
        return {"median": statistics.median(found), "worst": max(found)}


def update(finished: str, events: str) -> dict[str, float]:
    """What the navigator does for a quarter of a second's events, without the drawing."""
    from navigator.inputs.request import Request
    from navigator.model import Inputs
    from navigator.tui.live_models import LiveModels
    from navigator.tui.state import Scope

    capture = _Capture(finished, int(events) - _UPDATES * _UPDATE_EVENTS // 2)
    inputs = Inputs.of(Request([capture.path]))
    models, times = LiveModels(inputs), []
    scope = Scope(models.whole(inputs))
    for _ in range(_UPDATES):
        capture.grow_to(capture.events + _UPDATE_EVENTS)
        started, old = time.perf_counter(), scope
        models.read_more()
        scope = models.newest(old).scope
        old.model.close()
        times.append(time.perf_counter() - started)
    started = time.perf_counter()
    models.whole(inputs)
    return {"seconds": statistics.median(times), "whole": time.perf_counter() - started}


def command(finished: str, events: str) -> dict[str, float]:
    """Until `events --follow --format jsonl` has printed them."""
    capture, sightings, count = _Capture(finished, int(events)), [], 0
    words = [sys.executable, "-m", "navigator", "events", str(capture.path), "--follow", "--format", "jsonl"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:

        def read_to(wanted: int) -> None:
            nonlocal count
            while count < wanted:
                if not (data := os.read(process.stdout.fileno(), 1 << 20)):
                    raise EOFError("the command ended early")
                count += data.count(b"\n")
                sightings.append((time.perf_counter(), count))

        read_to(capture.events)
        writer = threading.Thread(target=capture.run)
        writer.start()
        while writer.is_alive() or count < capture.events:
            read_to(min(count + 1, capture.events))
            time.sleep(0 if count < capture.events else 0.005)
        process.kill()
    return capture.delays(sightings)


def screen(finished: str, events: str) -> dict[str, float]:
    """Until the navigator's last event is one of them, or a later one."""
    capture, sightings = _Capture(finished, int(events)), [(0.0, 0)]
    with navigator(str(capture.path), "--follow") as terminal:
        terminal.wait_for("following")
        writer = threading.Thread(target=capture.run)
        writer.start()
        while writer.is_alive() or sightings[-1][1] < capture.events:
            before = len(terminal.seen)
            terminal.wait_for(r"event \d+\D")
            last = re.findall(rb"event (\d+)\D", terminal.seen[before:])[-1]
            sightings.append((time.perf_counter(), int(last) + 1))
    return capture.delays(sightings)
