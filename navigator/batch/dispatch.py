"""Hands traces to slots as far as memory allows, and runs a trace again if its worker dies."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue

from decoders.base.errors import FileError
from navigator.batch.messages import Outcome, Task, WorkerLost
from navigator.batch.pool import PROCESS_BYTES, Pool, Slot
from navigator.batch.results import Part, Result, Spool

ATTEMPTS = 3
_BYTES_FOR_EACH_BYTE = 3
"""Of memory, for a decompressed trace. One of the scheduler's short records takes about that."""
_POLL_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class _Attempt:
    number: int
    task: Task
    deaths: tuple[str, ...] = ()
    """What ended the workers of the earlier tries."""

    @property
    def memory_bytes(self) -> float:
        """A second try runs alone: then it has all the memory, and its death cannot cost another trace."""
        if self.deaths:
            return float("inf")
        return PROCESS_BYTES + _BYTES_FOR_EACH_BYTE * sum(file.expanded_size for file in self.task.files)


class Dispatcher:
    def __init__(self, pool: Pool, tasks: Sequence[Task], spool: Spool, jobs: int | None) -> None:
        self._pool, self._spool, self._jobs, self._count = pool, spool, jobs or len(tasks), len(tasks)
        self._waiting = deque(_Attempt(number, task) for number, task in enumerate(tasks))
        self._running: dict[Slot, _Attempt] = {}
        self._ended = SimpleQueue[tuple[Slot, _Attempt, Result | Exception]]()
        self._done: dict[int, Result] = {}
        self._has_started = False

    def results(self, on_progress: Callable[[int], None]) -> Iterator[Result]:
        """In the order of the tasks. `on_progress` gets how many are done, several times a second."""
        for number in range(self._count):
            while number not in self._done:
                self._start_more()
                on_progress(number + len(self._done))
                with suppress(Empty):
                    self._end(*self._ended.get(timeout=_POLL_SECONDS))
            # The workers go on while the caller writes.
            while not self._ended.empty():
                self._end(*self._ended.get())
            self._start_more()
            yield self._done.pop(number)

    def _start_more(self) -> None:
        if not self._waiting and not self._running:
            return
        try:
            slots = self._pool.slots()
        except FileError as error:
            if not self._has_started:
                raise
            self._give_up(str(error))
            return
        for slot, attempt in list(self._running.items()):
            if slot not in slots:
                self._end(slot, attempt, WorkerLost("the worker left the cluster"))
        # Strictly in order, or small traces would keep a large one waiting to the end.
        while self._waiting and len(self._running) < self._jobs:
            free = (
                slot for slot in slots if slot not in self._running and self._fits(self._waiting[0], slot)
            )
            if (chosen := next(free, None)) is None:
                return
            self._running[chosen], self._has_started = self._waiting.popleft(), True
            threading.Thread(target=self._run, args=(chosen, self._running[chosen]), daemon=True).start()

    def _fits(self, attempt: _Attempt, slot: Slot) -> bool:
        """A trace that is too large for the memory still runs, alone."""
        beside = [other.memory_bytes for at, other in self._running.items() if at.memory is slot.memory]
        return not beside or sum(beside) + attempt.memory_bytes < slot.memory.size

    def _run(self, slot: Slot, attempt: _Attempt) -> None:
        parts: list[Part] = []
        try:
            for reply in slot.ask(attempt.task):
                if isinstance(reply, Outcome):
                    result = Result(attempt.task.name, reply, () if reply.error else parts)
                else:
                    parts.append(self._spool.add(reply))
            self._ended.put((slot, attempt, result))
        except Exception as error:
            self._ended.put((slot, attempt, error))

    def _end(self, slot: Slot, attempt: _Attempt, end: Result | Exception) -> None:
        if self._running.get(slot) is not attempt:
            return  # It was given up when its worker left.
        del self._running[slot]
        if isinstance(end, Result):
            again = [f"needed another try, since {cause}" for cause in dict.fromkeys(attempt.deaths)]
            outcome = replace(end.outcome, notes=[*again, *end.outcome.notes])
            self._done[attempt.number] = replace(end, outcome=outcome)
        elif not isinstance(end, WorkerLost):
            raise end
        elif len(attempt.deaths) + 1 < ATTEMPTS:
            self._waiting.appendleft(replace(attempt, deaths=(*attempt.deaths, str(end))))
        else:
            self._fail(attempt, f"gave up after {ATTEMPTS} tries: {end}")

    def _give_up(self, reason: str) -> None:
        """What is done so far is still worth having."""
        while not self._ended.empty():
            self._end(*self._ended.get())
        for attempt in (*self._running.values(), *self._waiting):
            self._fail(attempt, reason)
        self._running.clear()
        self._waiting.clear()

    def _fail(self, attempt: _Attempt, error: str) -> None:
        self._done[attempt.number] = Result(attempt.task.name, Outcome(error=error))
