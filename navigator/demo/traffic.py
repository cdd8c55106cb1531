"""Plans the NIC's traffic: who sends what, and when each step happens.

A burst is a sender's run of packets and the one interrupt that completes them. A queue's bursts do not
overlap and queues share no CPU, which keeps every CPU consistent without an event-by-event scheduler.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from navigator.demo.block import ordinals
from navigator.demo.machine import DEVICES, GRID_NS, MS, US, Ints, Machine, jitter

Table = NDArray[Any]

DPC_BUDGET = 8
RING_SLOTS = 256
STATUS_IO_TIMEOUT = 0xC000_00B5
_MAX_BURST = 12
_SLOW_SHARE, _SPURIOUS_SHARE, _REDIRECTED_SHARE, _ARRAY_SHARE = 0.011, 0.1, 0.03, 0.15
_FAILED_BURST_SIZE = 5
_MEAN_IDLE_NS = 300 * US
_MIN_IDLE_NS = 100 * US
_FIRST_COUNTER = 1000
_POOL_PER_QUEUE = 32

_BURST_TIMES = (
    "send_ns",
    "sent_ns",
    "isr_ns",
    "isr_end_ns",
    "spurious_ns",
    "spurious_end_ns",
    "dpc_ns",
    "ready_ns",
    "dpc_end_ns",
    "run_ns",
    "run_end_ns",
)
_PACKET_TIMES = ("start_ns", "mailbox_ns", "descriptor_ns", "end_ns")

BURST = np.dtype(
    [("device", "u8")]
    + [(name, "i8") for name in ("id", "worker", "queue", "packets", "cpu", "dpc_cpu", *_BURST_TIMES)]
    + [(name, "?") for name in ("slow", "failed", "spurious", "array")],
    align=True,
)
PACKET = np.dtype(
    [("device", "u8")]
    + [(name, "i8") for name in ("id", "completer", "interrupt", *_PACKET_TIMES)]
    + [("status", "u4"), ("length", "u2"), ("slot", "u1"), ("slow", "?")],
    align=True,
)


@dataclass(frozen=True)
class Traffic:
    """Bursts by queue and then time, and their packets in the same order."""

    bursts: Table
    packets: Table
    burst_of: Ints
    """Each packet's row in `bursts`."""
    position: Ints
    """Each packet's position in its burst."""
    history: History
    """The state after this traffic."""


@dataclass(frozen=True)
class History:
    """What one stretch of traffic hands on to the next."""

    end_ns: int
    next_ids: Ints
    """Per device."""
    sent: Ints
    """Packets per queue."""
    slow_packets: int = 0

    @classmethod
    def empty(cls, machine: Machine) -> History:
        # The counters start above the IDs that the queues recycle.
        first = _FIRST_COUNTER + _POOL_PER_QUEUE * machine.queues
        return cls(0, np.full(len(DEVICES), first), np.zeros(machine.queues, np.int64))


class _Planner:
    def __init__(self, machine: Machine, rng: np.random.Generator, count: int, before: History) -> None:
        self.machine, self.rng, self.before = machine, rng, before
        self.bursts = bursts = np.zeros(count, BURST)
        bursts["queue"] = self.queue = np.sort(np.arange(count) % machine.queues)
        bursts["device"] = DEVICES[self.queue % len(DEVICES)]
        bursts["packets"] = self.size = rng.integers(1, _MAX_BURST, count, endpoint=True)
        self.overflows = self.size > DPC_BUDGET
        self.first = np.cumsum(self.size) - self.size
        self.burst_of = np.repeat(np.arange(count), self.size)
        self.position = ordinals(self.size)
        self.in_worker = self.position >= DPC_BUDGET
        self.packets = np.zeros(len(self.burst_of), PACKET)
        self.packets["device"] = bursts["device"][self.burst_of]
        self.packets["length"] = rng.choice([60, 590, 1514], len(self.packets))

    def plant(self, cause: str, *, failure: bool) -> None:
        """Choose the bursts that are slow, that fail, or that take an unusual path."""
        bursts, rng = self.bursts, self.rng
        delayed = np.maximum(self.size - DPC_BUDGET, 0) if cause == "thread-wait" else self.size
        owed = _SLOW_SHARE * (self.before.sent.sum() + len(self.packets)) - self.before.slow_packets
        if cause != "none":
            # In a small trace, one large burst would be far more than its share.
            candidates = rng.permutation(np.flatnonzero((delayed > 0) & (delayed <= max(owed, 4))))
            bursts["slow"][candidates[np.cumsum(delayed[candidates]) - delayed[candidates] < owed]] = True
        self.packets["slow"] = bursts["slow"][self.burst_of] & (self.in_worker | (cause != "thread-wait"))

        ordinary = ~bursts["slow"]
        if failure:
            misfit = np.abs(self.size - _FAILED_BURST_SIZE) + np.where(bursts["slow"], _MAX_BURST, 0)
            bursts["failed"][rng.choice(np.flatnonzero(misfit == misfit.min()))] = True
        self.packets["status"] = np.where(bursts["failed"][self.burst_of], STATUS_IO_TIMEOUT, 0)
        spurious, array, redirected = rng.random((3, len(bursts)))
        bursts["spurious"] = ordinary & (spurious < _SPURIOUS_SHARE)
        bursts["array"] = (self.size >= DPC_BUDGET) & (array < _ARRAY_SHARE)
        bursts["cpu"] = self.machine.interrupt_cpu(self.queue)
        to_sender = ordinary & (redirected < _REDIRECTED_SHARE)
        bursts["dpc_cpu"] = np.where(to_sender, self.machine.sender_cpu(self.queue), bursts["cpu"])

    def time_steps(self, cause: str, step_factors: Mapping[str, float]) -> None:
        """Set every time, counting from the start of its burst."""
        bursts, packets, burst_of = self.bursts, self.packets, self.burst_of
        last = self.first + self.size - 1

        def step(low_ns: int, high_ns: int, delayed_by: str = "") -> Ints:
            delay_ns = jitter(self.rng, low_ns, high_ns, len(bursts))
            if factor := step_factors.get(delayed_by):
                delay_ns = np.round(delay_ns * factor / GRID_NS).astype(np.int64) * GRID_NS
            if cause == delayed_by:
                delay_ns += np.where(bursts["slow"], jitter(self.rng, 3200 * US, 4200 * US, len(bursts)), 0)
            return delay_ns

        def one_after_another(low_ns: int, high_ns: int) -> Ints:
            delay_ns = jitter(self.rng, low_ns, high_ns, len(packets))
            total_ns = np.cumsum(delay_ns)
            before_ns: Ints = (total_ns - delay_ns)[self.first]
            return total_ns - before_ns[burst_of]

        packets["start_ns"] = one_after_another(1400, 3000)
        packets["mailbox_ns"] = packets["start_ns"] + jitter(self.rng, 400, 800, len(packets))
        bursts["sent_ns"] = packets["mailbox_ns"][last] + step(600, 1000)
        bursts["isr_ns"] = bursts["sent_ns"] + step(12 * US, 22 * US, "late-interrupt")
        bursts["isr_end_ns"] = bursts["isr_ns"] + step(1600, 3000)
        bursts["spurious_ns"] = bursts["isr_end_ns"] + step(400, 800)
        bursts["spurious_end_ns"] = bursts["spurious_ns"] + step(600, 1000)
        bursts["dpc_ns"] = bursts["isr_end_ns"] + step(3 * US, 6 * US, "dpc-wait")

        reaped_ns = one_after_another(1000, 1600)
        in_dpc_ns = reaped_ns[np.minimum(last, self.first + DPC_BUDGET - 1)]
        bursts["ready_ns"] = bursts["dpc_ns"] + in_dpc_ns + 800
        bursts["dpc_end_ns"] = bursts["ready_ns"] + 600
        bursts["run_ns"] = bursts["dpc_end_ns"] + step(3 * US, 6 * US, "thread-wait")
        worker_base_ns = bursts["run_ns"] - in_dpc_ns
        bursts["run_end_ns"] = worker_base_ns + reaped_ns[last] + 1200
        base_ns = np.where(self.in_worker, worker_base_ns[burst_of], bursts["dpc_ns"][burst_of])
        packets["descriptor_ns"] = base_ns + reaped_ns
        packets["end_ns"] = packets["descriptor_ns"] + jitter(self.rng, 200, 400, len(packets))

    def spread(self) -> int:
        """Place the bursts so that all queues fill the same whole milliseconds. Returns the end."""
        queue = self.queue
        per_queue = np.bincount(queue)
        busy_ns = self.bursts["run_end_ns"] + _MIN_IDLE_NS
        queue_busy_ns = np.bincount(queue, busy_ns).astype(np.int64)
        length_ns = int((queue_busy_ns + per_queue * (_MEAN_IDLE_NS - _MIN_IDLE_NS)).max())
        length_ns += -length_ns % MS
        weights = self.rng.integers(1, 1000, len(queue))
        total_weights = np.bincount(queue, weights).astype(np.int64) + 1
        idle_ns = (length_ns - queue_busy_ns)[queue] * weights // total_weights[queue] // GRID_NS * GRID_NS

        ends_ns = np.cumsum(idle_ns + busy_ns)
        queue_start_ns = (ends_ns - idle_ns - busy_ns)[np.cumsum(per_queue) - per_queue]
        start_ns = self.before.end_ns + ends_ns - queue_start_ns[queue] - self.bursts["run_end_ns"]
        for name in _BURST_TIMES:
            self.bursts[name] += start_ns
        for name in _PACKET_TIMES:
            self.packets[name] += start_ns[self.burst_of]
        return self.before.end_ns + length_ns

    def number(self, *, recycle: bool) -> tuple[Ints, Ints]:
        """Hand out ring slots, and IDs from each device's counter in time order."""
        bursts, packets = self.bursts, self.packets
        packet_queue = self.queue[self.burst_of]
        sent = np.bincount(packet_queue, minlength=self.machine.queues)
        sequence = self.before.sent[packet_queue] + ordinals(sent)
        packets["slot"] = sequence % RING_SLOTS

        born_ns = np.concatenate([packets["start_ns"], bursts["isr_ns"], bursts["run_ns"][self.overflows]])
        device = np.concatenate([packet_queue, self.queue, self.queue[self.overflows]]) % len(DEVICES)
        order = np.argsort(device * (born_ns.max() + 1) + born_ns, kind="stable")
        born = np.bincount(device, minlength=len(DEVICES))
        ids = np.empty_like(order)
        ids[order] = np.repeat(self.before.next_ids, born) + ordinals(born)
        packets["id"], bursts["id"], workers = np.split(ids, [len(packets), len(packets) + len(bursts)])
        bursts["worker"][self.overflows] = workers
        if recycle:
            packets["id"] = _FIRST_COUNTER + _POOL_PER_QUEUE * packet_queue + sequence % _POOL_PER_QUEUE
        packets["interrupt"] = bursts["id"][self.burst_of]
        packets["completer"] = np.where(self.in_worker, bursts["worker"][self.burst_of], packets["interrupt"])
        return self.before.next_ids + born, self.before.sent + sent


def plan_traffic(
    machine: Machine,
    rng: np.random.Generator,
    count: int,
    before: History,
    *,
    cause: str,
    recycle: bool,
    step_factors: Mapping[str, float],
) -> Traffic:
    """The next `count` bursts. The trace's first stretch holds the interrupt whose packets fail."""
    planner = _Planner(machine, rng, count, before)
    planner.plant(cause, failure=before.end_ns == 0)
    planner.time_steps(cause, step_factors)
    end_ns = planner.spread()
    next_ids, sent = planner.number(recycle=recycle)
    after = History(end_ns, next_ids, sent, before.slow_packets + int(planner.packets["slow"].sum()))
    return Traffic(planner.bursts, planner.packets, planner.burst_of, planner.position, after)
