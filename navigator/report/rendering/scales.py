"""Axes, and where a histogram's columns stand."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import count

from navigator.base.units import duration_text
from navigator.report.document.model import Bucket, Histogram

CHARACTER_WIDTH = 7.3
"""Pictures use a monospaced font of 12 px, so that the width of a label is known."""
_MOST_INTERVALS = 4
_WIDTH, _PLOT_HEIGHT, _WIDEST_COLUMN = 860, 170, 110


def round_ticks(most: int) -> list[int]:
    """From zero up to at most this value, in steps of 1, 2 or 5 times a power of ten."""
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return list(range(0, most + 1, next(step for step in steps if most // step <= _MOST_INTERVALS)))


def tick_text(time_ns: int) -> str:
    """`2 ms`, and not `2.00 ms`."""
    return re.sub(r"(\.\d*[1-9])0+ |\.0+ ", r"\1 ", duration_text(time_ns)) if time_ns else "0"


@dataclass(frozen=True)
class HistogramColumn:
    bucket: Bucket
    x: float
    height: float


class HistogramLayout:
    def __init__(self, picture: Histogram) -> None:
        buckets, most = picture.buckets, max(bucket.count for bucket in picture.buckets)
        label_width = len(f"{most:,}") * CHARACTER_WIDTH
        self.left, self.width = label_width + 34, _WIDTH
        self.column_width = min((_WIDTH - self.left - 30) / len(buckets), _WIDEST_COLUMN)
        self.right = self.left + len(buckets) * self.column_width
        self.turns_counts = label_width + 4 > self.column_width
        """Whether the counts stand on end, since they would overlap."""
        self.base = _PLOT_HEIGHT + (label_width + 10 if self.turns_counts else 22)
        self.height = self.base + 46
        self.columns = [
            # A bucket with any count at all must show.
            HistogramColumn(
                bucket,
                self.left + at * self.column_width,
                max(_PLOT_HEIGHT * bucket.count / most, 2 * (bucket.count > 0)),
            )
            for at, bucket in enumerate(buckets)
        ]
        self.levels = [(self.base - _PLOT_HEIGHT * tick / most, f"{tick:,}") for tick in round_ticks(most)]
        edges = [tick_text(ns) for ns in (buckets[0].from_ns, *(bucket.to_ns for bucket in buckets))]
        stride = int((max(map(len, edges)) + 1) * CHARACTER_WIDTH // self.column_width) + 1
        self.edges = [
            (self.left + at * self.column_width, "" if at % stride else text) for at, text in enumerate(edges)
        ]
