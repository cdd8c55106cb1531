"""The schedule as it is stored: each CPU's time in runs, and each thread's in states."""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property

import numpy as np

from decoders.base.arrays import Array, groups, ranges
from decoders.base.tables import array_record
from navigator.index.scan_layer import ScanLayer
from navigator.index.store import Layer

NO_REASON = 255
PIECES_PER_TURN = 3


class State(IntEnum):
    RUNNING = 0
    READY = 1
    WAITING = 2
    UNKNOWN = 3
    ABSENT = 4
    """The thread has ended, or the piece has no length and stands for nothing."""


@array_record
class Pieces:
    """The time of several owners, in pieces that each last until the next one starts.

    Owner `n` has those from `offsets[n]` up to `offsets[n + 1]`. Its last one only marks the end.
    """

    offsets: Array
    start_ns: Array
    row: Array
    """The event with which a piece begins, or -1. For a compact switch, its batch."""

    def at(self, owners: Array, time_ns: Array) -> Array:
        """The piece of each owner that holds each time; its first or its last for a time outside them."""
        found = np.empty(len(owners), np.int64)
        for owner, at in groups(owners):
            low, high = self.offsets[owner : owner + 2].tolist()
            found[at] = low + self.start_ns[low + 1 : high].searchsorted(time_ns[at], "right")
        return found

    def between(self, owners: Array, start_ns: Array, end_ns: Array) -> Overlaps:
        """The pieces that share some time with each of these stretches."""
        first = self.at(owners, start_ns)
        stop = np.maximum(np.minimum(self.at(owners, end_ns - 1) + 1, self.offsets[owners + 1] - 1), first)
        stretch, piece = np.repeat(np.arange(len(owners)), stop - first), ranges(first, stop)
        from_ns = np.maximum(self.start_ns[piece], start_ns[stretch])
        to_ns = np.minimum(self.start_ns[piece + 1], end_ns[stretch])
        kept = to_ns > from_ns
        return Overlaps(stretch[kept], piece[kept], from_ns[kept], to_ns[kept])

    def owner(self, pieces: Array) -> Array:
        return self.offsets.searchsorted(pieces, "right") - 1


@array_record
class Overlaps:
    """By stretch and then by time. The times are cut to the stretch."""

    stretch: Array
    piece: Array
    start_ns: Array
    end_ns: Array


@array_record
class CpuRuns(Pieces):
    """The owners are lanes. Each lane's pieces tile the whole trace."""

    thread: Array
    """A row of `Inventory.threads`, IDLE, or UNKNOWN where the switches leave it open."""

    @cached_property
    def lane(self) -> Array:
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def end_ns(self) -> Array:
        return np.maximum(np.roll(self.start_ns, -1), self.start_ns)


@array_record
class ThreadStates(Pieces):
    """The owners are threads. A turn is three pieces: on a CPU, then waiting, then ready.

    Any of them may have no length, or be unknown. A thread's first turn is never on a CPU: it only holds
    the time before its first switch.
    """

    state: Array
    lane: Array
    """By turn, as are the rest."""
    wait_reason: Array
    is_sure: Array
    """False where switches were lost on some CPU while the thread was away, so that it may have run."""

    @cached_property
    def running_before_ns(self) -> Array:
        """By turn: the running time of all turns before it."""
        lengths = self.start_ns[1::PIECES_PER_TURN] - self.start_ns[::PIECES_PER_TURN]
        return np.cumsum(lengths) - lengths  # type: ignore[no-any-return]

    def running_ns(self, threads: Array, start_ns: Array, end_ns: Array) -> Array:
        """How long each thread ran in each stretch."""
        return self._running_until(threads, end_ns) - self._running_until(threads, start_ns)

    def edges_ns(self, thread: int, window: tuple[int, int]) -> tuple[slice, Array]:
        """One thread's pieces that touch a window, and their edges cut to it."""
        low, high = self.offsets[thread : thread + 2].tolist()
        first, last = (
            self.start_ns[low + 1 : high - 1].searchsorted((window[0] - 1, window[1]), "right") + low
        )
        return slice(first, last + 1), np.clip(self.start_ns[first : last + 2], *window)

    def totals_ns(self, threads: Array, window: tuple[int, int]) -> Array:
        """A row for each thread, with its time in each `State`."""
        totals = np.zeros((len(threads), len(State)), np.int64)
        for own, thread in zip(totals, threads.tolist(), strict=True):
            pieces, edges_ns = self.edges_ns(thread, window)
            np.add.at(own, self.state[pieces], np.diff(edges_ns))
        return totals

    def _running_until(self, threads: Array, time_ns: Array) -> Array:
        turn = self.at(threads, time_ns) // PIECES_PER_TURN
        in_ns, out_ns = self.start_ns[PIECES_PER_TURN * turn], self.start_ns[PIECES_PER_TURN * turn + 1]
        return self.running_before_ns[turn] + np.clip(time_ns, in_ns, out_ns) - in_ns  # type: ignore[no-any-return]


@array_record
class Schedule(Layer):
    suffix = "schedule"
    needs = (ScanLayer,)

    runs: CpuRuns
    states: ThreadStates
    covered_ns: Array
    """For each machine, from when to when its switches were being logged."""
    breaks: int
    """How often the thread that left a CPU was not the one that had come."""
    is_filtered: bool
    """Whether some machine's switches are only those of certain processes."""
