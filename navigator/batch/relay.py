"""What runs inside a Dask worker. It passes each trace on to a worker process of etwnav's own.

So the caller's settings never mix with the Dask worker's or with another run's, and a trace that takes all
the memory ends only that process.
"""

from __future__ import annotations

import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from navigator.batch.messages import Outcome, Reply, Task, WorkerLost
from navigator.batch.parcel import Parcel
from navigator.batch.process import WorkerProcess, thread_variables

REPLY_BYTES = 16 << 20
"""Rows go back in pieces of about this size, so that neither worker nor scheduler holds all of them."""
_IDLE_SECONDS = 600
"""A caller that was killed cannot say that it is done."""

SlotKey = tuple[str, int]
"""A run, and one of its slots."""

_lines: dict[SlotKey, _Line] = {}
_ended_runs: set[str] = set()
_lock = threading.Lock()


class _Line:
    def __init__(self, parcel: Parcel) -> None:
        from distributed import get_worker

        # Dask clears that folder, even after a worker that was killed.
        self._folder = tempfile.TemporaryDirectory(
            dir=get_worker().local_directory, ignore_cleanup_errors=True
        )
        setup, variables = parcel.unpacked_in(Path(self._folder.name))
        self.process = WorkerProcess(setup, variables | thread_variables(1))
        self.replies: Iterator[Reply] = iter(())
        self.timer: threading.Timer | None = None

    def close(self) -> None:
        if self.timer:
            self.timer.cancel()
        self.process.close()
        self._folder.cleanup()


def sees_any(paths: Sequence[str]) -> bool:
    return any(map(os.path.exists, paths))


def exchange(key: SlotKey, parcel: Parcel | None, task: Task | None) -> list[Reply] | WorkerLost:
    """The next replies. A slot's first call has the parcel, and the first call for each trace its task."""
    if parcel:
        _close(key)
    with _lock:
        if parcel and key[0] not in _ended_runs:
            _lines[key] = _Line(parcel)
        if (line := _lines.get(key)) is None:
            return WorkerLost("the worker was restarted")
    if line.timer:
        line.timer.cancel()
    if task:
        line.replies = line.process.ask(task)
    replies, size = list[Reply](), 0
    try:
        for reply in line.replies:
            replies.append(reply)
            if isinstance(reply, Outcome) or (size := size + len(reply)) >= REPLY_BYTES:
                break
    except WorkerLost as lost:
        _close(key)
        return lost
    line.timer = threading.Timer(_IDLE_SECONDS, _close, [key])
    line.timer.daemon = True
    line.timer.start()
    return replies


def end_run(run: str) -> None:
    with _lock:
        _ended_runs.add(run)  # A call that is still on its way must start no process.
        keys = [key for key in _lines if key[0] == run]
        for key in keys:
            _lines[key].process.stop()
    for key in keys:
        # This runs on the Dask worker's event loop, which must not wait.
        threading.Thread(target=_close, args=[key], daemon=True).start()


def _close(key: SlotKey) -> None:
    with _lock:
        line = _lines.pop(key, None)
    if line:
        line.close()
