"""Where traces can be run, and the pool on this machine."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from decoders.base.workers import thread_count
from navigator.batch.messages import Reply, Setup, Task, WorkerLost
from navigator.batch.process import WorkerProcess, thread_variables

PROCESS_BYTES = 300 << 20
"""What a worker takes before it has opened a trace."""
_SHARE_OF_MEMORY = 0.75


@dataclass(frozen=True, eq=False)
class Memory:
    """What some slots share."""

    size: float


class Slot(Protocol):
    """Runs one trace at a time."""

    memory: Memory

    def ask(self, task: Task) -> Iterator[Reply]:
        """Raises WorkerLost, and can then be asked again."""


class Pool(Protocol):
    def slots(self) -> Sequence[Slot]:
        """Those that there are now. Raises FileError if there are none, and no hope of any."""

    def close(self) -> None:
        """Ends the workers, busy or not."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalPool:
    """A process starts when its slot is first asked."""

    def __init__(self, setup: Setup, traces: int, jobs: int | None, memory_bytes: float | None) -> None:
        import psutil

        memory = Memory(memory_bytes or psutil.virtual_memory().available * _SHARE_OF_MEMORY)
        count = max(1, min(jobs or usable_cores(), traces, int(memory.size // PROCESS_BYTES)))
        threads = max(1, min(thread_count(), usable_cores() // count))
        self._slots = [_LocalSlot(memory, setup, threads) for _ in range(count)]

    def slots(self) -> Sequence[Slot]:
        return self._slots

    def close(self) -> None:
        for process in [process for slot in self._slots if (process := slot.stop())]:
            process.close()


class _LocalSlot:
    def __init__(self, memory: Memory, setup: Setup, threads: int) -> None:
        self.memory, self._setup, self._threads = memory, setup, threads
        self._process: WorkerProcess | None = None
        self._lock, self._is_stopped = threading.Lock(), False

    def ask(self, task: Task) -> Iterator[Reply]:
        with self._lock:
            if self._is_stopped:
                raise WorkerLost("the batch was stopped")
            try:
                self._process = self._process or WorkerProcess(self._setup, thread_variables(self._threads))
            except OSError as error:
                raise WorkerLost(f"a worker could not be started: {error.strerror}") from error
        try:
            yield from self._process.ask(task)
        except WorkerLost:
            self._process = None
            raise

    def stop(self) -> WorkerProcess | None:
        """The process to wait for."""
        with self._lock:
            self._is_stopped = True
            if process := self._process:
                process.stop()
            return process
