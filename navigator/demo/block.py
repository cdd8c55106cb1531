"""Collects what happens in one stretch of simulated time, and turns it into records."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from decoders.etl.writer import EtlWriter
from navigator.demo import layouts
from navigator.demo.layouts import Layout
from navigator.demo.machine import GRID_NS, MS, START_TICKS, TICK_NS, Code, Ints, Machine

_SAMPLE_PERIOD_NS = MS
_SAMPLE_STAGGER_NS = 1637 * GRID_NS
_THREAD_RUNNING, _THREAD_WAITING = 2, 5
_TIME_BITS = 54


class _Batch(NamedTuple):
    layout: Layout
    cpu: Ints
    time_ns: Ints
    values: dict[str, ArrayLike]


class _Work(NamedTuple):
    code: Code
    cpu: Ints
    start_ns: Ints
    end_ns: Ints


def ticks(time_ns: Ints) -> Ints:
    return START_TICKS + time_ns // TICK_NS


def ordinals(counts: Ints) -> Ints:
    """0, 1, ... within each of several groups of these sizes."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _sort_key(cpu: Ints, time_ns: Ints) -> Ints:
    """A key that orders by CPU, then time."""
    return cpu << _TIME_BITS | time_ns


class Block:
    """Each call adds many events of one kind. The caller keeps the calls on a CPU nested.

    Context switches, samples and the thread on each event follow from the runs and calls, so they agree.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._batches: list[_Batch] = []
        self._isrs: list[_Work] = []
        self._dpcs: list[_Work] = []
        self._runs: list[_Work] = []
        self._run_tids: list[Ints] = []
        threads = machine.threads() + machine.server_threads()
        tids = [thread.tid for thread in threads]
        self._pid_of, self._priority_of = np.zeros((2, max(tids) + 1), np.int64)
        self._pid_of[tids] = [thread.pid for thread in threads]
        self._priority_of[tids] = [thread.priority for thread in threads]
        # From each of these keys on, that thread is current.
        self._switch_keys = np.array([-1])
        self._switch_tids = np.array([0])

    def __len__(self) -> int:
        return sum(len(batch.time_ns) for batch in self._batches)

    def log(self, layout: Layout, cpu: Ints | int, time_ns: Ints, **values: ArrayLike) -> None:
        if len(time_ns):
            self._batches.append(_Batch(layout, np.broadcast_to(cpu, len(time_ns)), time_ns, values))

    def isr(self, code: Code, cpu: Ints | int, entry_ns: Ints, exit_ns: Ints, **values: ArrayLike) -> None:
        layout = layouts.MESSAGE_ISR if "message" in values else layouts.LINE_ISR
        self.log(layout, cpu, exit_ns, entry=ticks(entry_ns), routine=code.routine, **values)
        self._isrs.append(_Work(code, np.broadcast_to(cpu, len(entry_ns)), entry_ns, exit_ns))

    def dpc(self, code: Code, cpu: Ints | int, entry_ns: Ints, exit_ns: Ints, *, timer: bool = False) -> None:
        layout = layouts.TIMER_DPC if timer else layouts.DPC
        self.log(layout, cpu, exit_ns, entry=ticks(entry_ns), routine=code.routine)
        self._dpcs.append(_Work(code, np.broadcast_to(cpu, len(entry_ns)), entry_ns, exit_ns))

    def run(self, code: Code, cpu: Ints | int, start_ns: Ints, end_ns: Ints, tid: Ints | int) -> None:
        self._runs.append(_Work(code, np.broadcast_to(cpu, len(start_ns)), start_ns, end_ns))
        self._run_tids.append(np.broadcast_to(tid, len(start_ns)))

    def close(self, rng: np.random.Generator) -> None:
        """Add the context switches and the samples."""
        self._switch_threads()
        self._take_samples(rng)

    def _switch_threads(self) -> None:
        starts = np.concatenate([_sort_key(run.cpu, run.start_ns) for run in self._runs])
        ends = np.concatenate([_sort_key(run.cpu, run.end_ns) for run in self._runs])
        to_idle = np.setdiff1d(ends, starts, assume_unique=True)
        keys = np.concatenate([self._switch_keys, starts, to_idle])
        tids = np.concatenate([self._switch_tids, *self._run_tids, np.zeros_like(to_idle)])
        order = np.argsort(keys)
        self._switch_keys, self._switch_tids = keys[order], tids[order]
        # Every CPU ends the block idle, so the thread before a CPU's first switch is right too.
        keys, new, old = self._switch_keys[1:], self._switch_tids[1:], self._switch_tids[:-1]
        self.log(
            layouts.CSWITCH,
            keys >> _TIME_BITS,
            keys & ((1 << _TIME_BITS) - 1),
            new=new,
            old=old,
            new_priority=self._priority_of[new],
            old_priority=self._priority_of[old],
            old_state=np.where(old == 0, _THREAD_RUNNING, _THREAD_WAITING),
        )

    def _take_samples(self, rng: np.random.Generator) -> None:
        """Sample each CPU once a period, unless it is halted. The innermost work takes the sample."""
        taken = np.empty(0, np.int64)
        for work in (*self._isrs, *self._dpcs, *self._runs):
            phase_ns = (work.cpu + 1) * _SAMPLE_STAGGER_NS + TICK_NS
            first = (work.start_ns - phase_ns) // _SAMPLE_PERIOD_NS + 1
            counts = (work.end_ns - phase_ns) // _SAMPLE_PERIOD_NS + 1 - first
            cpu = np.repeat(work.cpu, counts)
            time_ns = np.repeat(phase_ns + first * _SAMPLE_PERIOD_NS, counts)
            time_ns += ordinals(counts) * _SAMPLE_PERIOD_NS
            free = ~np.isin(_sort_key(cpu, time_ns), taken)
            taken = np.concatenate([taken, _sort_key(cpu, time_ns)])
            choice = rng.integers(len(work.code.stacks), size=len(cpu))
            for number, addresses in enumerate(work.code.stacks):
                rows = free & (choice == number)
                self.log(layouts.sample(addresses[0]), cpu[rows], time_ns[rows])
                self.log(layouts.stack(addresses), cpu[rows], time_ns[rows], event_ticks=ticks(time_ns[rows]))

    def write(self, writer: EtlWriter) -> None:
        if not self._batches:
            return
        batch_keys = [_sort_key(batch.cpu, batch.time_ns) for batch in self._batches]
        counts = [len(keys) for keys in batch_keys]
        keys = np.concatenate(batch_keys)
        order = np.argsort(keys, kind="stable")  # Stable, so that a stack follows its sample.
        words = np.repeat([batch.layout.words for batch in self._batches], counts)[order]
        ends = np.cumsum(words)
        starts = np.empty_like(ends)
        starts[order] = ends - words

        data = np.empty(8 * ends[-1], np.uint8)
        batch_starts = np.split(starts, np.cumsum(counts)[:-1])
        for batch, own_keys, own_starts in zip(self._batches, batch_keys, batch_starts, strict=True):
            records = batch.layout.fill(len(own_keys), batch.values | self._header(batch, own_keys))
            # A view in which a record begins at every word copies whole records in one assignment.
            slots = np.ndarray(ends[-1] - batch.layout.words + 1, records.dtype, data, strides=(8,))
            slots[own_starts] = records

        keys = keys[order]
        record_ticks = ticks(keys & ((1 << _TIME_BITS) - 1))
        bounds = np.searchsorted(keys, np.arange(self._machine.cpus + 1) << _TIME_BITS)
        for cpu in np.flatnonzero(np.diff(bounds)):
            rows = slice(bounds[cpu], bounds[cpu + 1])
            first_word = ends[rows][0] - words[rows][0]
            writer.add_many(
                int(cpu), data[8 * first_word :], 8 * (ends[rows] - first_word), record_ticks[rows]
            )

    def _header(self, batch: _Batch, keys: Ints) -> dict[str, ArrayLike]:
        header: dict[str, ArrayLike] = {"ticks": ticks(batch.time_ns)}
        if "tid" in batch.layout.fields:
            header["tid"] = tid = self._switch_tids[np.searchsorted(self._switch_keys, keys) - 1]
            if "pid" in batch.layout.fields:
                header["pid"] = self._pid_of[tid]
        return header
