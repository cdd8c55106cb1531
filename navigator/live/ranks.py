"""The index that each of the newest events has in the whole trace."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from navigator.live.timeline import LiveTimeline


class Ranks:
    """It keeps all times in order, and must see the timelines in the order of their making."""

    def __init__(self) -> None:
        self._time_ns = np.zeros(0, np.int64)
        self._counts: list[int] = []

    def give_indexes(self, timeline: LiveTimeline) -> None:
        known, total = sum(self._counts), timeline.whole_count
        if total > len(self._time_ns):
            # Room that is never written to costs no memory.
            kept, self._time_ns = self._time_ns[:known], np.empty(2 * total, np.int64)
            self._time_ns[: len(kept)] = kept
        if not timeline.is_partial:
            self._time_ns[:total] = timeline.time_ns
        else:
            new = timeline.time_ns[timeline.rows_after(self._counts)]
            self._time_ns[known:total] = new
            if len(new):
                self._time_ns[self._time_ns[:known].searchsorted(new[0]) : total].sort(kind="stable")
            timeline.indexes = self._ranks(timeline.time_ns, total)
        self._counts = timeline.counts

    def _ranks(self, time_ns: Array, total: int) -> Array:
        # Events that share a time share a start, and count on from there.
        among_equals = np.arange(len(time_ns)) - time_ns.searchsorted(time_ns)
        return np.asarray(self._time_ns[:total].searchsorted(time_ns) + among_equals)
