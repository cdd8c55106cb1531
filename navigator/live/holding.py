"""Holds events back until the other CPUs have had time to flush theirs.

Until then, a Start can pair with a later Stop of its ID, whose own Start is still in some CPU's buffer.
"""

from __future__ import annotations

from collections import deque

import numpy as np

from decoders.base.arrays import Array

HOLD_S = 1.5
"""Somewhat more than the shortest flush timer."""

NEVER_NS = -(2**63)


class Holding:
    def __init__(self) -> None:
        self.keys = self._time_ns = np.zeros(0, np.int64)
        self.came_too_late = False
        """Whether an event has come after later ones were let through."""
        self._reads: deque[tuple[float, int]] = deque()
        """When each piece was read, and its latest time."""
        self._settled_ns = NEVER_NS

    def add(self, keys: Array, time_ns: Array, now_s: float) -> None:
        if len(keys):
            self.keys, self._time_ns = np.r_[self.keys, keys], np.r_[self._time_ns, time_ns]
            self._reads.append((now_s, int(time_ns.max())))
            self.came_too_late |= int(time_ns.min()) < self._settled_ns

    def release(self, now_s: float, *, everything: bool) -> Array:
        """The keys of the events that no unflushed one is likely to precede."""
        while self._reads and (everything or now_s - self._reads[0][0] >= HOLD_S):
            self._settled_ns = max(self._settled_ns, self._reads.popleft()[1])
        is_settled = self._time_ns <= self._settled_ns
        released, self.keys = self.keys[is_settled], self.keys[~is_settled]
        self._time_ns = self._time_ns[~is_settled]
        return released
