"""Schedules whose truth is known tick by tick, written with full or with compact context switches."""

import random
import struct
from dataclasses import dataclass, field

from tests.kernel.machine import Machine
from tests.support.io_events import IoBuilder

READY, TERMINATED, WAITING = 1, 4, 5
USER_REQUEST, QUEUE, RESOURCE = 6, 15, 27
TICK_NS = 100


class Box(Machine, IoBuilder):
    read = IoBuilder.disk
    """`disk` is the base of disk.sys here."""

    def batch(self, time_ns, cpu, start_ns, switches, cut=0):
        """`switches` are the time, the leaving thread, its state and its wait reason. Each gets the shortest
        form that holds it."""
        tids = list(dict.fromkeys(tid for _, tid, _, _ in switches if tid))
        payload = struct.pack("<q16I16x", self.ticks(start_ns), *tids, *[0] * (16 - len(tids)))
        for at_ns, tid, state, reason in switches:
            step, code = self.ticks(at_ns) - self.ticks(start_ns), reason if state == WAITING else 39 + state
            start_ns = at_ns
            if not tid:
                payload += (
                    struct.pack("<H", step << 2) if step < 1 << 14 else struct.pack("<I", step << 2 | 1)
                )
            elif step < 1 << 17:
                payload += struct.pack("<I", 2 | tids.index(tid) << 2 | 5 << 6 | code << 9 | step << 15)
            else:
                payload += struct.pack("<II", 3 | step << 2, tids.index(tid) | code << 4 | 0xFFFF_FC00)
        return self.kernel(time_ns, 0x05, 37, payload[: len(payload) - cut], cpu)


@dataclass
class Schedule:
    cpus: int
    ticks: int
    state: dict = field(default_factory=dict)
    """By TID: its state in each tick."""
    woken: dict = field(default_factory=dict)
    """By TID and the tick in which a wait ends: the waker's TID, or 0 for a timer."""
    switches: list = field(default_factory=list)
    """Tick, CPU, new, old and the old one's state."""
    readies: list = field(default_factory=list)
    """Tick, CPU, TID and whether a timer did it."""

    def step_at(self, tid, tick):
        """The critical path, one tick at a time: a state and whose it is."""
        while self.state[tid][tick] == "waiting":
            end = next((t for t in range(tick, self.ticks) if self.state[tid][t] != "waiting"), None)
            if not (waker := self.woken.get((tid, end))):
                break
            tid = waker
        return self.state[tid][tick], tid

    def write(self, path, *, compact=False, lose=0.0, with_readies=True, seed=0):
        rng, box = random.Random(seed), Box(cpus=self.cpus, events_lost=int(lose > 0))
        for tid in self.state:
            box.thread(0, 100, tid)
        for tick, cpu, tid, is_timer in self.readies if with_readies else []:
            if rng.random() >= lose:
                box.ready(time_of(tick), tid, cpu, from_dpc=is_timer)
        if not compact:
            for tick, cpu, new, old, state in self.switches:
                if rng.random() >= lose:
                    box.cswitch(time_of(tick), new, old, cpu, old_state=state, wait_reason=USER_REQUEST)
        for cpu in range(self.cpus if compact else 0):
            own = [
                (time_of(t), old, state, USER_REQUEST) for t, on, _, old, state in self.switches if on == cpu
            ]
            for at in range(0, len(own), 7):
                if rng.random() >= lose:
                    batch = own[at : at + 7]
                    box.batch(batch[-1][0] + 5000, cpu, own[max(at - 1, 0)][0], batch)
        return box.write(path)


def time_of(tick):
    return (tick + 1) * TICK_NS


def random_schedule(seed, ticks=400):
    """At most one thing happens in a tick. All CPUs start idle, and switch in the first and the last tick."""
    rng = random.Random(seed)
    made = Schedule(rng.randint(1, 3), ticks)
    now = dict.fromkeys(range(200, 200 + rng.randint(2, 6)), "waiting")
    made.state, running = {tid: [] for tid in now}, [0] * made.cpus
    made.switches += [(0, cpu, 0, 0, 2) for cpu in range(made.cpus)]
    for tick in range(ticks):
        cpu, roll = rng.randrange(made.cpus), rng.random() if tick else 1
        ready, waiting = ([tid for tid in now if now[tid] == state] for state in ("ready", "waiting"))
        if roll < 0.25 and waiting:
            tid, waker = rng.choice(waiting), running[cpu] if rng.random() < 0.8 else 0
            made.readies.append((tick, cpu, tid, not waker))
            now[tid], made.woken[tid, tick] = "ready", waker
        elif 0.25 <= roll < 0.6 and (ready or running[cpu]):
            new, old = rng.choice(ready) if ready else 0, running[cpu]
            state = READY if new and rng.random() < 0.3 else WAITING
            made.switches.append((tick, cpu, new, old, state if old else 2))
            now |= {old: "ready" if state == READY else "waiting"} if old else {}
            now |= {new: "running"} if new else {}
            running[cpu] = new
        for tid, state in now.items():
            made.state[tid].append(state)
    made.switches += [(ticks, cpu, 0, old, WAITING if old else 2) for cpu, old in enumerate(running)]
    return made
