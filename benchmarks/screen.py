"""Times the real navigator through a pseudo-terminal at 80×24, from the process's start. POSIX only."""

import contextlib
import fcntl
import os
import pty
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from pathlib import Path

_QUIET_S = 0.4
_FIRST_SCREEN = "Captured"
_WHOLE_OVERVIEW = r"worst first|Nothing wrong|1 finding(?:\x1b|  )"
"""The verdict, which comes when all kinds of findings have been checked."""
_TOUR = {
    "Events": "1j kbG[\x7f]\x7fgz.\tj\t=utu",
    "Spans": "3jk\rj \r",
    "Chain": "[jkL\x7f",
    "CPUs": "4jl+-+0=U",
    "Threads": "Zj+-",
    "Stacks": "5jl",
    "Info": "6j",
    "Group": "7jtuk",
    "Flow": "Yj",
    "Overview": "Ej",
}


class _Terminal:
    def __init__(self, process: subprocess.Popen, descriptor: int) -> None:
        self.process, self.descriptor = process, descriptor
        self.started = time.perf_counter()
        self.seen = bytearray()

    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def wait_for(self, pattern: str) -> float:
        """Until it is drawn anew. The time is from the process's start."""
        before = len(self.seen)
        while not re.search(pattern.encode(), self.seen[before:]):
            if not select.select([self.descriptor], [], [], 90)[0]:
                raise TimeoutError(f"{pattern!r} never came")
            self.seen += os.read(self.descriptor, 1 << 16)
        return self.elapsed()

    def press(self, keys: str) -> float:
        """Seconds until the screen has stopped changing."""
        os.write(self.descriptor, keys.encode())
        pressed = last = time.perf_counter()
        while select.select([self.descriptor], [], [], _QUIET_S if last > pressed else 5)[0]:
            os.read(self.descriptor, 1 << 16)
            last = time.perf_counter()
        if keys and last == pressed:
            raise AssertionError(f"{keys!r} changed nothing on the screen")
        return last - pressed

    def first_answer(self, key: str) -> float:
        """Seconds until the screen starts to change."""
        while select.select([self.descriptor], [], [], 0)[0]:
            os.read(self.descriptor, 1 << 16)
        os.write(self.descriptor, key.encode())
        pressed = time.perf_counter()
        if not select.select([self.descriptor], [], [], 5)[0]:
            raise AssertionError(f"{key!r} changed nothing on the screen")
        delay = time.perf_counter() - pressed
        self.press("")
        return delay

    def wait_until_idle(self) -> None:
        """The screen can be still while a job runs."""
        status = Path(f"/proc/{self.process.pid}/stat")
        before = -10
        while status.exists() and (ticks := sum(map(int, status.read_text().split()[13:15]))) > before + 1:
            before = ticks
            time.sleep(_QUIET_S)

    def private_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status")
        return 1024 * int(status.read_text().partition("RssAnon:")[2].split()[0]) if status.exists() else 0


@contextlib.contextmanager
def navigator(*arguments: str) -> Iterator[_Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    with tempfile.TemporaryDirectory() as marks:
        environment = os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8", "ETWNAV_DATA_DIR": marks}
        command = [sys.executable, "-m", "navigator", *arguments]
        with subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment
        ) as process:
            os.close(theirs)
            try:
                yield _Terminal(process, ours)
            finally:
                process.kill()
                os.close(ours)


def while_indexing(path: str) -> dict[str, float]:
    """Until the trace's facts are up and a key has been answered."""
    with navigator(path) as terminal:
        terminal.wait_for(" lost")
        os.write(terminal.descriptor, b"&")
        return {"seconds": terminal.wait_for("Tab completes")}


def events_while_linking(path: str) -> dict[str, float]:
    with navigator(path) as terminal:
        terminal.wait_for(" lost")
        os.write(terminal.descriptor, b"1")
        return {"seconds": terminal.wait_for("details")}


def first_screen(path: str) -> dict[str, float]:
    with navigator(path) as terminal:
        return {"seconds": terminal.wait_for(_FIRST_SCREEN)}


def overview(path: str) -> dict[str, float]:
    """Until it is whole."""
    with navigator(path) as terminal:
        return {"seconds": terminal.wait_for(_WHOLE_OVERVIEW)}


def keys_during_overview(path: str) -> dict[str, float]:
    """Types a filter for as long as the findings are still coming, and times the echo of each key."""
    with navigator(path) as terminal:
        terminal.wait_for("Looking")
        typed, delays = "zq", []
        os.write(terminal.descriptor, b"&zq")
        terminal.wait_for(typed)
        while not delays or not re.search(_WHOLE_OVERVIEW.encode(), terminal.seen):
            time.sleep(0.1)
            typed, pressed = typed + "abcdefg"[len(typed) % 7], terminal.elapsed()
            os.write(terminal.descriptor, typed[-1].encode())
            delays.append(terminal.wait_for(typed[-4:]) - pressed)
        return {"median": statistics.median(delays), "worst": max(delays), "keys": len(delays)}


def browsing(path: str) -> dict[str, float]:
    with navigator(path) as terminal:
        terminal.wait_for(_WHOLE_OVERVIEW)
        terminal.press("1")
        time.sleep(2)
        ends = [terminal.press(key) for key in "GgGgG"]
        for keys in ("3", "\r", "\r"):
            terminal.press(keys)
            terminal.wait_until_idle()
        hops = []
        for _ in range(3):
            hops += [terminal.press("["), terminal.press("\x7f")][:1]
        terminal.press("[")
        for keys in ("1", "&", "keyword & 0x4 and cpu == 4\r", "4", "5", "6", "7", "Z"):
            terminal.press(keys)
            terminal.wait_until_idle()
        return {
            "end": statistics.median(ends),
            "hop": statistics.median(hops),
            "memory": terminal.private_bytes(),
        }


def every_key(path: str) -> dict[str, float]:
    """By view and key: the seconds to its first answer on screen, be that the result or a sign of work.

    The work that a key starts is over before the next key.
    """
    found = {}
    with navigator(path) as terminal:
        terminal.wait_for(_WHOLE_OVERVIEW)
        time.sleep(2)
        terminal.wait_until_idle()
        for view, keys in _TOUR.items():
            for number, key in enumerate(keys, 1):
                found[f"{view}, key {number}: {key!r}"] = terminal.first_answer(key)
                terminal.wait_until_idle()
    return found


def hub(path: str) -> dict[str, float]:
    """A hop from one of a million children to their hub, and opening the row that counts them."""
    with navigator(path) as terminal:
        terminal.wait_for(_WHOLE_OVERVIEW)
        terminal.press("1")
        time.sleep(2)
        for keys in ("j", "2"):
            terminal.press(keys)
        hop = terminal.press("[")
        terminal.press("G")
        return {"hop": hop, "expand": terminal.press("l")}
