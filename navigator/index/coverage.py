"""From when to when each CPU has events. In a wrapped or damaged log, the CPUs differ."""

from __future__ import annotations

from typing import Any

import numpy as np

from decoders.base.arrays import Array, counts_of, first_and_last
from navigator.index.timeline import Timeline


def cpu_coverage(timeline: Timeline) -> list[dict[str, Any]]:
    """For each CPU with events: `cpu`, `machine`, `events`, `first_ns` and `last_ns`.

    A wrapped log keeps its first buffer, so that one's events count but do not set `first_ns`, unless the
    CPU has no others.
    """
    counts = counts_of(len(timeline), timeline.lane, int(timeline.lane_starts[-1]))
    first_rows, last_rows = first_and_last(len(timeline), timeline.lane, counts > 0)
    kept_bytes = np.array(
        [
            file.reader.buffers["filled"][0] if "wrapped" in (p.name for p in file.problems) else 0
            for file in timeline.files
        ]
    )
    if kept_bytes.any():

        def recent_lanes(block: slice) -> Array:
            is_recent = timeline.position[block] >= kept_bytes[timeline.file[block]]
            return np.where(is_recent, timeline.lane(block), len(counts))

        first_rows = first_and_last(len(timeline), recent_lanes, np.r_[counts > 0, False])[0][:-1]
        first_rows = np.where(first_rows < 0, last_rows, first_rows)

    coverage = []
    for number in np.flatnonzero(counts).tolist():
        machine = int(timeline.lane_starts.searchsorted(number, "right")) - 1
        coverage.append(
            {
                "cpu": number - int(timeline.lane_starts[machine]),
                "machine": machine,
                "events": int(counts[number]),
                "first_ns": int(timeline.time_ns[first_rows[number]]),
                "last_ns": int(timeline.time_ns[last_rows[number]]),
            }
        )
    return coverage
