"""The slots of a Dask cluster: one for each thread of each worker that is fit for the run."""

from __future__ import annotations

import pickle
import pkgutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from decoders.base.errors import FileError
from navigator.base.version import VERSION
from navigator.batch import relay
from navigator.batch.dask_client import connected, remote_call
from navigator.batch.messages import Outcome, Reply, Setup, Task, WorkerLost
from navigator.batch.parcel import Parcel, parcel_of
from navigator.batch.pool import Memory, Slot

WORKER_WAIT_SECONDS = 15.0
"""For the first worker to join, and for one that is being restarted."""
_LOOK_SECONDS = 0.2
_STOP_SECONDS = 3
_PATHS_TO_TRY = 20


@dataclass(eq=False)
class _Worker:
    client: Any
    address: str
    slots: list[Slot] = field(default_factory=list)
    """Empty until it is known to be fit."""
    fault: str = ""
    futures: set[Any] = field(default_factory=set)

    def call(self, function: Callable[..., object], *arguments: object) -> Any:
        future = self.client.submit(*remote_call(function, *arguments), workers=[self.address], pure=False)
        self.futures.add(future)
        try:
            return pickle.loads(future.result())
        finally:
            self.futures.discard(future)

    def abandon(self) -> None:
        """Dask would keep a call for a worker that has left, in case it comes back."""
        with suppress(OSError):
            self.client.cancel(list(self.futures))


class ClusterPool:
    def __init__(
        self, address: str, setup: Setup, tasks: Sequence[Task], memory_bytes: float | None, notes: list[str]
    ) -> None:
        """`notes` gains what is wrong with the schemas, and the workers that are left out."""
        self._parcel, problems = parcel_of(setup)
        notes += [f"warning: {text}" for text in problems]
        self._address, self._memory_bytes, self._notes = address, memory_bytes, notes
        self._paths = [task.files[0].place.path for task in tasks[:: len(tasks) // _PATHS_TO_TRY + 1]]
        self._run, self._slot_numbers = uuid.uuid4().hex, count()
        self._workers: dict[str, _Worker] = {}
        self._stack = ExitStack()
        self._client = self._stack.enter_context(connected(address))
        self._looked_at, self._hoped_at = -_LOOK_SECONDS, time.monotonic()
        self._had_slots = False

    def slots(self) -> Sequence[Slot]:
        if time.monotonic() - self._looked_at >= _LOOK_SECONDS:
            self._look()
        workers = list(self._workers.values())
        if any(not worker.fault for worker in workers):
            self._hoped_at = time.monotonic()
        elif workers and not self._had_slots:
            faults = {worker.fault: worker.address for worker in workers}
            told = ". ".join(f"The worker {address} {fault}" for fault, address in faults.items())
            raise FileError(f"no worker of {self._address} can be used. {told}")
        elif time.monotonic() - self._hoped_at > WORKER_WAIT_SECONDS:
            raise FileError(
                f"the scheduler at {self._address} has no workers{' left' if self._had_slots else ''}; "
                f"start one with: dask worker {self._address}"
            )
        slots = [slot for worker in workers for slot in worker.slots]
        self._had_slots |= bool(slots)
        return slots

    def _look(self) -> None:
        """Takes in the workers that have joined, and drops those that have left."""
        is_connected = self._client.status == "running"
        present = self._client.scheduler_info(n_workers=-1).get("workers", {}) if is_connected else {}
        if self._client.status != "running":
            raise FileError(f"the connection to the scheduler at {self._address} was lost")
        for address in self._workers.keys() - present.keys():
            self._workers.pop(address).abandon()
        for address in sorted(present.keys() - self._workers.keys()):
            worker = self._workers[address] = _Worker(self._client, address)
            threading.Thread(target=self._admit, args=(worker, present[address]), daemon=True).start()
        self._looked_at = time.monotonic()

    def _admit(self, worker: _Worker, facts: dict[str, Any]) -> None:
        try:
            fault = self._fault_of(worker)
        except (ImportError, AttributeError) as error:
            fault = f"lacks etwnav {VERSION} ({error}); install it in the worker's Python"
        except (
            BaseException
        ) as error:  # Dask raises CancelledError, which is no Exception, for one that left.
            fault = f"did not answer ({type(error).__name__}: {error})"
        if fault:
            worker.fault = fault
            if self._workers.get(worker.address) is worker:
                self._notes.append(f"warning: the worker {worker.address} is left out, since it {fault}")
            return
        memory = Memory(self._memory_bytes or facts["memory_limit"] or float("inf"))
        keys = [(self._run, next(self._slot_numbers)) for _ in range(facts["nthreads"])]
        worker.slots = [_ClusterSlot(memory, worker, key, self._parcel) for key in keys]

    def _fault_of(self, worker: _Worker) -> str:
        if (version := worker.call(pkgutil.resolve_name, "navigator:__version__")) != VERSION:
            return f"has etwnav {version}, and this is {VERSION}; install the same version on both"
        if not worker.call(relay.sees_any, self._paths):
            return f"cannot see {self._paths[0]}; the traces must have the same path on every machine"
        return ""

    def close(self) -> None:
        def end_run(addresses: list[str]) -> None:
            with suppress(Exception):  # The scheduler or a worker may be gone.
                self._client.run(*remote_call(relay.end_run, self._run), workers=addresses, on_error="ignore")

        workers, self._workers = self._workers, {}
        with self._stack:
            if used := [worker.address for worker in workers.values() if worker.slots]:
                ending = threading.Thread(target=end_run, args=[used], daemon=True)
                ending.start()
                ending.join(_STOP_SECONDS)


@dataclass(eq=False)
class _ClusterSlot:
    memory: Memory
    worker: _Worker
    key: relay.SlotKey
    parcel: Parcel
    has_parcel: bool = False

    def ask(self, task: Task) -> Iterator[Reply]:
        replies = self._exchange(task)
        while not isinstance(outcome := replies[-1], Outcome):
            yield from replies
            replies = self._exchange(None)
        yield from replies[:-1]
        # Only this machine may lack the file.
        where = f" (on the worker {self.worker.address})"
        is_local = outcome.error and outcome.error.startswith("cannot read")
        yield replace(outcome, error=f"{outcome.error}{where}") if is_local else outcome

    def _exchange(self, task: Task | None) -> list[Reply]:
        parcel, self.has_parcel = None if self.has_parcel else self.parcel, False
        try:
            replies: list[Reply] | WorkerLost = self.worker.call(relay.exchange, self.key, parcel, task)
        except BaseException as error:  # As above.
            raise WorkerLost(
                f"the worker {self.worker.address} failed: {type(error).__name__}: {error}"
            ) from None
        if isinstance(replies, WorkerLost):
            raise replies
        self.has_parcel = True
        return replies
