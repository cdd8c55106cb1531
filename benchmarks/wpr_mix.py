"""A compressed trace with the mix of a WPR CPU capture: samples, switches, ReadyThread events, their stacks.

Depths of stacks, kinds of header and, roughly, compression follow real traces from Windows 7, 8 and 11.
Each of those logs nearly all its stacks one way, two in full and one by key. This trace has both ways.
"""

from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.scheduling import READY, SWITCH
from decoders.etl import encode
from decoders.etl.writer import EtlWriter
from navigator.demo import layouts
from navigator.demo import machine as code
from navigator.demo.block import Block, ticks
from navigator.demo.layouts import Layout
from navigator.demo.machine import MS, START_FILETIME, START_TICKS, TICK_NS, US, Image, Ints, Machine

_MEAN_RUN_NS = 600 * US
_MEAN_IDLE_NS = (400 * US, 150 * US, MS, 600 * US, 4 * MS, 2 * MS, 60 * MS, 400 * MS)
"""By CPU. The last two take seconds to fill a buffer."""
_CPUS = len(_MEAN_IDLE_NS)
_AWAKE_CPUS = 6
"""The others sleep while they are idle, and so take no samples then."""
_EVENTS_A_SECOND = 44_000
"""What the other figures here come to."""
_SHORTEST_NS, _BLOCK_NS, _TURN_NS = 12 * US, 1000 * MS, 10 * MS

_IDLE_SHARE, _PREEMPTED_SHARE, _INTERRUPT_SHARE, _EXIT_SHARE = 0.5, 0.1, 0.15, 0.0004
"""Of the runs."""
_USER_MODE_SHARE = 0.6
"""Of the samples of programs."""
_USER_HALF_SHARE = 0.5
"""Of a program's kernel halves. The others are followed by another before the thread leaves the kernel."""
_KEY_SHARE, _KEY_PERIOD_NS = 1 / 3, 100 * MS
"""Stacks go by key in the first part of each period. A mixture in every buffer would compress too badly."""
_HABIT_SHARE, _TEAM_SIZE, _RUNS_A_TEAM = 0.96, 3, 200
"""A few threads take turns on a CPU, mostly with their usual stacks. That is why buffers compress."""

_PROCESSES, _PROGRAMS, _THREADS_A_PROCESS, _SYSTEM_THREADS_SHARE = 250, 40, 8, 0.1
_DRIVERS, _LIBRARIES, _COMMON_LIBRARIES, _OTHER_LIBRARIES = 150, 400, 8, 12
"""Every program loads the common libraries, and so many others."""
_KERNEL_HALVES, _USER_HALVES, _CALL_SITES = 400, 60, 100
"""For each kind of event, for each program, and in each image."""
_MEDIAN_DEPTH, _MAX_DEPTH = 18, 96
_FIRST_PID, _FIRST_TID, _FIRST_KEY = 7_000, 10_000, np.uint64(0xFFFF_B70F_5000_0000)

_PROCESS, _THREAD, _IMAGE, _STACK = 0x03, 0x05, 0x14, 0x18
_START, _STOP, _FIRST_RUNDOWN, _LAST_RUNDOWN = 1, 2, 3, 4
_FULL_STACK, _KEY_DELETE, _KEY_RUNDOWN, _KERNEL_KEY, _USER_KEY = 32, 35, 36, 37, 38
_READY, _RUNNING, _TERMINATED, _WAITING = 1, 2, 4, 5
_WAIT_REASONS, _WR_PREEMPTED = (6, 15, 37, 13, 0, 4, 17), 32
"""UserRequest, WrQueue, WrAlertByThreadId, WrUserRequest, Executive, DelayExecution and WrLpcReply."""
_IDLE_HALF = 0
_SAMPLE_HALVES, _SWITCH_HALVES, _READY_HALVES, _PROGRAM_HALVES = (1 + n * _KERNEL_HALVES for n in range(4))
"""Where each kind begins in the pool."""
_DEVICES = (
    (code.CLOCK_ISR, code.NIC_TIMER),
    (code.NIC_ISR, code.NIC_DPC),
    (code.GPU_ISR, code.GPU_DPC),
    (code.STORAGE_ISR, code.STORAGE_DPC),
)

_SAMPLE = layouts.kernel(0x0F, 46, encode.sample_payload(0, 0), address=("<u8", 0), thread=("<u4", 8))
_OWNER = {"event_ticks": ("<i8", 0), "process": ("<u4", 8), "thread": ("<u4", 12)}


@cache
def _full_stack(depth: int) -> Layout:
    return layouts.kernel(_STACK, _FULL_STACK, bytes(16 + 8 * depth), **_OWNER, frames=(f"({depth},)<u8", 16))


@cache
def _key_use(opcode: int) -> Layout:
    return layouts.kernel(_STACK, opcode, bytes(24), **_OWNER, key=("<u8", 16))


@cache
def _key_definition(opcode: int, depth: int) -> Layout:
    return layouts.kernel(_STACK, opcode, bytes(8 + 8 * depth), key=("<u8", 0), frames=(f"({depth},)<u8", 8))


class _Events:
    """Events of one kind, in time order."""

    def __init__(self, cpu: Ints, time_ns: Ints, **values: np.ndarray) -> None:
        order = np.argsort(time_ns, kind="stable")
        self._columns = {name: column[order] for name, column in {"cpu": cpu, **values}.items()}
        self._columns["time_ns"] = time_ns[order]

    def in_block(self, start_ns: int) -> dict[str, np.ndarray]:
        first, end = self._columns["time_ns"].searchsorted([start_ns, start_ns + _BLOCK_NS])
        return _select(self._columns, slice(first, end))


class _InterleavingWriter(EtlWriter):
    """A Block adds all of one CPU's records at once. Windows stores buffers in the order that they fill."""

    def __init__(self, path: Path, log_header: bytes) -> None:
        super().__init__(path, log_header, compress=True)
        self._held: list[tuple[int, np.ndarray, Ints, Ints]] = []

    def add_many(self, cpu: int, data: np.ndarray, ends: Ints, stamps: Ints) -> None:
        self._held.append((cpu, data, np.append(0, ends), stamps))

    def interleave(self, block_start_ns: int) -> None:
        for start_ns in range(block_start_ns, block_start_ns + _BLOCK_NS, _TURN_NS):
            for cpu, data, bounds, stamps in self._held:
                first, end = stamps.searchsorted([ticks(start_ns), ticks(start_ns + _TURN_NS)])
                ends = bounds[first + 1 : end + 1] - bounds[first]
                super().add_many(cpu, data[bounds[first] :], ends, stamps[first:end])
        self._held.clear()


def write_wpr_mix(path: Path, events: int) -> Path:
    """Of about so many events. Under 250,000, the trace has fewer processes too."""
    machine, rng = Machine(_CPUS), np.random.default_rng(0)
    software = _Software(rng, min(max(events // 1000, 2), _PROCESSES))
    rundowns = 2 * (len(software.entries) + len(software.thread_pids))
    length_ns = max((events - rundowns) * 1000 // _EVENTS_A_SECOND, 10) * MS
    schedule = _Schedule(rng, software, length_ns)
    capture = _Capture(rng, software, schedule)
    end_ns = length_ns + MS
    with _InterleavingWriter(path, machine.log_header()) as writer:
        for record in machine.rundown():
            writer.add(0, record, START_TICKS)
        _write_rundown(writer, rng, software.describe(schedule.first_tids), _FIRST_RUNDOWN, 10 * US)
        for start_ns in range(0, end_ns, _BLOCK_NS):
            block = Block(machine)
            capture.log(block, start_ns, end_ns)
            block.write(writer)
            writer.interleave(start_ns)
        end_ns = _write_rundown(writer, rng, software.describe(schedule.last_tids), _LAST_RUNDOWN, end_ns)
        writer.end_filetime = START_FILETIME + end_ns // TICK_NS
    return path


def _write_rundown(
    writer: EtlWriter, rng: Generator, entries: list[tuple[int, bytes]], opcode: int, start_ns: int
) -> int:
    """Returns the time of its last record."""
    times_ns = start_ns + np.cumsum(rng.integers(2, size=len(entries))) * TICK_NS
    for (group, payload), stamp in zip(entries, ticks(times_ns).tolist(), strict=True):
        writer.add(0, encode.kernel_record(stamp, group, opcode, payload, header="system", version=3), stamp)
    return int(times_ns[-1])


def _select(columns: dict[str, np.ndarray], rows: np.ndarray | slice) -> dict[str, np.ndarray]:
    return {name: column[rows] for name, column in columns.items()}


def _skewed(rng: Generator, choices: int, size: int) -> Ints:
    """Numbers under `choices`, of which the low ones are by far the most common."""
    return ((choices + 1) ** rng.random(size)).astype(np.int64) - 1


def _lengths_ns(rng: Generator, mean_ns: int, size: int) -> Ints:
    """Most are short, and a few are a hundred times as long."""
    spread = 1.5
    return _SHORTEST_NS + (mean_ns * rng.lognormal(-(spread**2) / 2, spread, size)).astype(np.int64)


class _Software:
    """The processes, their images, and the pool of stack halves. Several processes run the same program."""

    def __init__(self, rng: Generator, processes: int) -> None:
        self._rng = rng
        drivers = self._images("Windows\\System32\\drivers", "sys", 0xFFFF_F805_5000_0000, _DRIVERS)
        libraries = self._images("Windows\\System32", "dll", 0x7FFB_0000_0000, _LIBRARIES)
        programs = self._images("Program Files", "exe", 0x7FF6_0000_0000, _PROGRAMS)
        common, others = libraries[:_COMMON_LIBRARIES], libraries[_COMMON_LIBRARIES:]
        loaded = [
            [
                code.NTDLL,
                program,
                *common,
                *(others[n] for n in rng.permutation(len(others))[:_OTHER_LIBRARIES]),
            ]
            for program in programs
        ]

        pids = _FIRST_PID + 4 * np.arange(processes)
        self.program_of_pid = np.zeros(pids[-1] + 1, np.int64)
        self.program_of_pid[pids] = np.arange(processes) % _PROGRAMS
        self.entries = [(_IMAGE, encode.image_payload(*driver[:3])) for driver in drivers]
        for pid in pids.tolist():
            images = loaded[self.program_of_pid[pid]]
            name = images[1].path.rpartition("\\")[2]
            self.entries.append((_PROCESS, encode.process_payload(pid, name, parent=4, command_line=name)))
            self.entries += [(_IMAGE, encode.image_payload(*image[:3], pid=pid)) for image in images]
        more = pids[_skewed(rng, processes, (_THREADS_A_PROCESS - 1) * processes)]
        more[rng.random(len(more)) < _SYSTEM_THREADS_SHARE] = code.SYSTEM_PID
        self.thread_pids = rng.permutation(np.concatenate([pids, more]))

        self._sites: dict[Image, Ints] = {}
        halves = [[code.NTOSKRNL.base + 0x41_3B6A]]
        for _ in ("samples", "switches", "ReadyThread events"):
            halves += self._call_tree([code.NTOSKRNL, code.NDIS, code.TCPIP, *drivers], _KERNEL_HALVES)
        for images in loaded:
            halves += self._call_tree(images, _USER_HALVES)
        self.depths = np.array([len(half) for half in halves])
        self.frames = np.zeros((len(halves), _MAX_DEPTH), np.uint64)
        for row, half in zip(self.frames, halves, strict=True):
            row[: len(half)] = half[::-1]

    def _images(self, folder: str, extension: str, first_base: int, number: int) -> list[Image]:
        sizes = (self._rng.integers(2, 200, number) << 16).tolist()
        path = f"\\Device\\HarddiskVolume3\\{folder}\\lab{{}}.{extension}"
        return [Image(path.format(n), first_base + sum(sizes[:n]), size) for n, size in enumerate(sizes)]

    def _call_tree(self, images: list[Image], number: int) -> list[list[int]]:
        """Halves, outermost frame first. Each branches off an earlier one, as the stacks of real code do."""
        rng = self._rng
        halves = [self._calls(images, _MAX_DEPTH)]
        for depth in np.clip(_MEDIAN_DEPTH * rng.lognormal(0, 0.6, number), 3, _MAX_DEPTH).astype(int):
            trunk = halves[_skewed(rng, len(halves), 1)[0]]
            shared = trunk[: int(depth * rng.uniform(0.6, 0.95))]
            halves.append(shared + self._calls(images, depth - len(shared)))
        return halves[1:]

    def _calls(self, images: list[Image], depth: int) -> list[int]:
        """A few frames from one image, then a few from another. The first image is the most common."""
        frames: list[int] = []
        while len(frames) < depth:
            image = images[_skewed(self._rng, len(images), 1)[0]]
            if image not in self._sites:
                self._sites[image] = self._rng.integers(0x1000, image.size, _CALL_SITES)
            offsets = self._rng.choice(self._sites[image], 4, replace=False)
            frames += [image.base + offset for offset in offsets.tolist()]
        return frames[:depth]

    def describe(self, tids: list[int]) -> list[tuple[int, bytes]]:
        """The group and the payload of each record of a rundown."""
        threads = zip(self.thread_pids.tolist(), tids, strict=True)
        return self.entries + [(_THREAD, encode.thread_payload(pid, tid)) for pid, tid in threads]


class _Schedule:
    """The arrays go by run, and the runs by CPU and then time. Every CPU begins and ends idle."""

    def __init__(self, rng: Generator, software: _Software, length_ns: int) -> None:
        self.length_ns = length_ns
        by_cpu = [self._runs(rng, idle_ns) for idle_ns in _MEAN_IDLE_NS]
        self.start_ns, self.end_ns = np.concatenate(by_cpu, axis=1)
        self.cpu = np.repeat(np.arange(_CPUS), [runs.shape[1] for runs in by_cpu])
        self.after_idle = self.start_ns != np.roll(self.end_ns, 1)
        self.before_idle = np.roll(self.after_idle, -1)
        self.ready_ns = self.start_ns - rng.integers(2 * US, _SHORTEST_NS // 2, len(self.cpu))

        chance = rng.random(len(self.cpu))
        is_preempted = ~self.before_idle & (chance > 1 - _PREEMPTED_SHARE / (1 - _IDLE_SHARE))
        self.end_state = np.select([is_preempted, chance < _EXIT_SHARE], [_READY, _TERMINATED], _WAITING)
        self._choose_threads(rng, software.thread_pids)

    def _runs(self, rng: Generator, mean_idle_ns: int) -> Ints:
        """A row of starts and a row of ends."""
        ample = int(1.2 * self.length_ns / (_MEAN_RUN_NS + _IDLE_SHARE * mean_idle_ns)) + 100
        run_ns = _lengths_ns(rng, _MEAN_RUN_NS, ample)
        idle_ns = np.where(rng.random(ample) < _IDLE_SHARE, _lengths_ns(rng, mean_idle_ns, ample), 0)
        end_ns = MS + np.cumsum(idle_ns + run_ns)  # The first millisecond is the rundown's.
        return np.array([end_ns - run_ns, end_ns])[:, end_ns < self.length_ns]

    def _choose_threads(self, rng: Generator, pids: Ints) -> None:
        """A thread that ends leaves its place in `pids` to a new one, so the number of threads holds."""
        tids = (_FIRST_TID + 4 * np.arange(len(pids))).tolist()
        self.first_tids, self.last_tids = tids.copy(), tids
        new_tids, free_ns, preempted = count(tids[-1] + 4, 4), [0] * len(pids), deque[int]()
        self.tid, places = np.zeros((2, len(self.cpu)), np.int64)
        self.is_readied = np.ones(len(self.cpu), np.bool_)
        self.lives: list[tuple[int, int]] = []
        """A thread's last run, and the TID of the thread that it starts to take its place."""
        order = np.argsort(self.ready_ns, kind="stable")
        teams = _skewed(rng, len(pids), len(order) + _TEAM_SIZE)
        member = np.arange(len(order)) // _RUNS_A_TEAM * _TEAM_SIZE + rng.integers(
            _TEAM_SIZE, size=len(order)
        )
        is_usual = rng.random(len(order)) < _HABIT_SHARE
        wanted = np.where(is_usual, teams[member], rng.integers(len(pids), size=len(order)))[order]
        columns = order, wanted, self.ready_ns[order], self.end_ns[order], self.end_state[order]
        for run, place, ready_ns, end_ns, state in zip(*(c.tolist() for c in columns), strict=True):
            if preempted and free_ns[preempted[0]] < ready_ns:
                place = preempted.popleft()
                self.is_readied[run] = False
            else:
                while free_ns[place] >= ready_ns or place in preempted:
                    place = (place + 1) % len(pids)
            self.tid[run], places[run], free_ns[place] = tids[place], place, end_ns + US
            if state == _READY:
                preempted.append(place)
            elif state == _TERMINATED:
                tids[place] = next(new_tids)
                self.lives.append((run, tids[place]))
        self.pid = pids[places]

    def run_at(self, cpu: int, time_ns: Ints) -> Ints:
        """-1 where the CPU is idle."""
        first, end = self.cpu.searchsorted([cpu, cpu + 1])
        run = first + self.start_ns[first:end].searchsorted(time_ns - TICK_NS) - 1
        return np.where((run >= first) & (time_ns + TICK_NS < self.end_ns[run]), run, -1)


class _Capture:
    """The events that a schedule gives rise to."""

    def __init__(self, rng: Generator, software: _Software, schedule: _Schedule) -> None:
        self._rng, self._software, self._schedule = rng, software, schedule
        # With a last entry for run -1, which is the idle thread.
        self._tid, self._pid = np.append(schedule.tid, 0), np.append(schedule.pid, 0)
        self._stacks: list[_Events] = []
        self._events = [*self._switches(), self._samples(), *self._wakeups()]

    def _switches(self) -> Iterator[tuple[Layout, _Events]]:
        runs = self._schedule
        reason = np.take(_WAIT_REASONS, _skewed(self._rng, len(_WAIT_REASONS), len(runs.cpu)))
        reason[runs.end_state == _READY] = _WR_PREEMPTED
        leaving = {"old": runs.tid, "state": runs.end_state, "reason": reason}
        before = {
            name: np.where(runs.after_idle, of_idle, np.roll(leaving[name], 1))
            for name, of_idle in (("old", 0), ("state", _RUNNING), ("reason", 0))
        }
        yield SWITCH, _Events(runs.cpu, runs.start_ns, new=runs.tid, **before)
        yield (
            SWITCH,
            _Events(**_select({"cpu": runs.cpu, "time_ns": runs.end_ns, **leaving}, runs.before_idle)),
        )
        self._add_stacks(_SWITCH_HALVES, runs.cpu, runs.start_ns, np.arange(len(runs.cpu)))

    def _samples(self) -> tuple[Layout, _Events]:
        period_ns = np.arange(MS, self._schedule.length_ns, MS)
        times_ns = period_ns + self._rng.integers(8 * US, size=(_CPUS, len(period_ns)))
        runs = np.array([self._schedule.run_at(cpu, time_ns) for cpu, time_ns in enumerate(times_ns)])
        taken = (runs >= 0) | (np.arange(_CPUS)[:, None] < _AWAKE_CPUS)
        cpu, time_ns, run = np.nonzero(taken)[0], times_ns[taken], runs[taken]
        innermost = self._add_stacks(_SAMPLE_HALVES, cpu, time_ns, run, _USER_MODE_SHARE)
        return _SAMPLE, _Events(
            cpu, time_ns, address=self._software.frames[innermost, 0], thread=self._tid[run]
        )

    def _wakeups(self) -> Iterator[tuple[Layout, _Events]]:
        """A thread is readied by one that is running, or else by a DPC on the CPU where it will run."""
        rng, runs = self._rng, self._schedule
        is_interrupted = runs.is_readied & (rng.random(len(runs.cpu)) < _INTERRUPT_SHARE)
        # An interrupt lies in the last _SHORTEST_NS before a run. The thread under it readies nothing then.
        quiet_ns = np.where(np.roll(is_interrupted, -1), runs.end_ns - _SHORTEST_NS, runs.end_ns)
        waker, candidates = np.full(len(runs.cpu), -1), np.zeros(len(runs.cpu))
        for cpu in range(_CPUS):
            run = runs.run_at(cpu, runs.ready_ns)
            can_wake = (run >= 0) & (runs.ready_ns < quiet_ns[run])
            candidates[can_wake] += 1
            waker = np.where(can_wake & (rng.random(len(run)) * candidates < 1), run, waker)
        by_dpc = runs.is_readied & (is_interrupted | (waker < 0))
        waker[by_dpc] = np.where(runs.after_idle, -1, np.arange(len(waker)) - 1)[by_dpc]
        own = runs.is_readied
        cpu, time_ns = np.where(by_dpc, runs.cpu, runs.cpu[waker])[own], runs.ready_ns[own]
        yield READY, _Events(cpu, time_ns, readied=runs.tid[own], from_dpc=by_dpc[own])
        self._add_stacks(_READY_HALVES, cpu, time_ns, waker[own])
        yield from self._interrupts(runs.cpu[by_dpc], runs.ready_ns[by_dpc])

    def _interrupts(self, cpu: Ints, ready_ns: Ints) -> Iterator[tuple[Layout, _Events]]:
        """An ISR, and then a DPC that is running at `ready_ns`."""
        steps_ns = self._rng.integers(2 * TICK_NS, _SHORTEST_NS // 7, (4, len(cpu)))
        dpc_ns, isr_end_ns, isr_ns = ready_ns - np.cumsum(steps_ns[:3], axis=0)
        device = _skewed(self._rng, len(_DEVICES), len(cpu))
        isr, dpc = np.array([[part.routine for part in parts] for parts in _DEVICES], np.uint64)[device].T
        isrs = {"cpu": cpu, "time_ns": isr_end_ns, "entry": ticks(isr_ns), "routine": isr}
        dpcs = {"cpu": cpu, "time_ns": ready_ns + steps_ns[3], "entry": ticks(dpc_ns), "routine": dpc}
        isrs["vector"], is_clock = 0x51 + 0x10 * device, device == 0
        yield layouts.LINE_ISR, _Events(**_select(isrs, is_clock))
        yield layouts.TIMER_DPC, _Events(**_select(dpcs, is_clock))
        yield layouts.MESSAGE_ISR, _Events(**_select(isrs, ~is_clock))
        yield layouts.DPC, _Events(**_select(dpcs, ~is_clock))

    def _add_stacks(
        self, kind: int, cpu: Ints, event_ns: Ints, run: Ints, user_mode_share: float = 0
    ) -> Ints:
        """Gives each event a kernel half, a user half or both. Returns the innermost half of each."""
        rng, pid, size = self._rng, self._pid[run], len(run)
        kernel = kind + self._choose_halves(_KERNEL_HALVES, run)
        if kind == _SAMPLE_HALVES:
            kernel[run < 0] = _IDLE_HALF
        program = self._software.program_of_pid[pid]
        user = _PROGRAM_HALVES + program * _USER_HALVES + self._choose_halves(_USER_HALVES, run)
        in_user_mode = (pid >= _FIRST_PID) & (rng.random(size) < user_mode_share)
        has_user = in_user_mode | (pid >= _FIRST_PID) & (rng.random(size) < _USER_HALF_SHARE)
        owner = {"cpu": cpu, "event_ticks": ticks(event_ns), "process": pid, "thread": self._tid[run]}
        time_ns = event_ns
        for half, is_logged in ((kernel, ~in_user_mode), (user, has_user)):
            time_ns = time_ns + rng.integers(2 * TICK_NS, 7 * TICK_NS, size)
            self._stacks.append(_Events(**_select({**owner, "time_ns": time_ns, "half": half}, is_logged)))
        return np.where(in_user_mode, user, kernel)

    def _choose_halves(self, choices: int, run: Ints) -> Ints:
        usual = _skewed(self._rng, choices, self._tid.max() + 1)[self._tid[run]]
        is_usual = self._rng.random(len(run)) < _HABIT_SHARE
        return np.where(is_usual, usual, self._rng.integers(choices, size=len(run)))

    def log(self, block: Block, start_ns: int, trace_end_ns: int) -> None:
        for layout, events in self._events:
            block.log(layout, **events.in_block(start_ns))
        self._log_threads(block, start_ns)
        parts = [stacks.in_block(start_ns) for stacks in self._stacks]
        stacks = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        stacks = _select(stacks, np.argsort(stacks["time_ns"], kind="stable"))
        half = stacks.pop("half")
        by_key = stacks["time_ns"] % _KEY_PERIOD_NS < _KEY_SHARE * _KEY_PERIOD_NS
        for depth, frames, columns in self._by_depth(half[~by_key], _select(stacks, ~by_key)):
            block.log(_full_stack(depth), frames=frames, **columns)
        is_last = start_ns + _BLOCK_NS >= trace_end_ns
        self._log_keys(block, half[by_key], _select(stacks, by_key), trace_end_ns - US if is_last else None)

    def _log_threads(self, block: Block, start_ns: int) -> None:
        runs = self._schedule
        for run, new_tid in runs.lives:
            pid, tid = int(runs.pid[run]), int(runs.tid[run])
            for opcode, subject, lead_ns in ((_START, new_tid, 2 * US), (_STOP, tid, US)):
                time_ns = runs.end_ns[run] - lead_ns
                if start_ns <= time_ns < start_ns + _BLOCK_NS:
                    payload = encode.thread_payload(pid, subject)
                    record = encode.kernel_record(
                        0, _THREAD, opcode, payload, header="system", version=3, pid=pid, tid=tid
                    )
                    block.log(layouts.system_record(record), runs.cpu[run], np.array([time_ns]))

    def _log_keys(
        self, block: Block, half: Ints, uses: dict[str, np.ndarray], rundown_ns: int | None
    ) -> None:
        """A key is defined after its last use in a block, and stands for another half in the next block."""
        keys = _FIRST_KEY + 64 * self._rng.permutation(len(self._software.depths)).astype(np.uint64)
        uses["key"] = keys[half]
        for opcode, rows in ((_KERNEL_KEY, half < _PROGRAM_HALVES), (_USER_KEY, half >= _PROGRAM_HALVES)):
            block.log(_key_use(opcode), **_select(uses, rows))
        used, from_end = np.unique(half[::-1], return_index=True)
        definitions = {name: uses[name][::-1][from_end] for name in ("cpu", "time_ns", "key")}
        opcode = _KEY_DELETE
        if rundown_ns is not None:
            opcode, definitions["cpu"][:], definitions["time_ns"][:] = _KEY_RUNDOWN, 0, rundown_ns
        for depth, frames, columns in self._by_depth(used, definitions):
            block.log(_key_definition(opcode, depth), frames=frames, **columns)

    def _by_depth(
        self, half: Ints, columns: dict[str, np.ndarray]
    ) -> Iterator[tuple[int, np.ndarray, dict[str, np.ndarray]]]:
        """A layout has a fixed size, so each depth is logged apart."""
        depths = self._software.depths[half]
        for depth in np.unique(depths).tolist():
            rows = np.flatnonzero(depths == depth)
            yield depth, self._software.frames[half[rows], :depth], _select(columns, rows)
