"""One figure in both traces, and what is made of its difference."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from navigator.compare.area import UNNAMED, Area, Key, Metric, More
from navigator.compare.measures import AreaMeasures, Item, Measures
from navigator.compare.summaries import BLOCKS, Rate

SIDES = ("before", "after")
_NO_RATE = Rate(0.0, 0.0, 0.0, 0, 0, np.zeros(BLOCKS, np.float32))
LARGE_CHANGE_PERCENT = 20
"""From this on, a difference that is not called is unclear, and never passes for no change."""


class Verdict(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    SAME = "same"
    NEW = "new"
    GONE = "gone"


class Support(StrEnum):
    """How far the samples bear out a difference."""

    CLEAR = "clear"
    SMALL = "small"
    SPREAD = "within spread"
    FEW = "too few"
    LOST = "lost events"
    PARTIAL = "partial trace"
    MIX = "other mix"


@dataclass(frozen=True)
class Side:
    measures: Measures
    area: AreaMeasures
    item: Item | None

    @property
    def count(self) -> int:
        return self.item.count if self.item else 0

    def samples(self, metric: Metric) -> int:
        if metric.is_rate:
            return self.count
        return self.item.durations.count if self.item and self.item.durations else 0

    def rate(self, metric: Metric) -> Rate:
        return self.item.rates[metric.sums] if self.item else _NO_RATE

    def total(self, metric: Metric) -> int:
        """What a rate adds up to."""
        return round(self.rate(metric).per_second * self.area.length_ns / 1e9)

    def value(self, metric: Metric) -> float | None:
        if metric.is_rate:
            return self.rate(metric).per_second if self.item or metric.more is More.FAILS else None
        if not (self.item and (durations := self.item.durations)):
            return None
        return durations.percentiles[metric.percentile] if metric.percentile else durations.mean


@dataclass(eq=False)
class Change:
    """One metric of one row, in both traces."""

    area: Area
    key: Key
    metric: Metric
    sides: tuple[Side, Side]
    verdict: Verdict = Verdict.SAME
    support: Support = Support.SPREAD
    step: str | None = None
    """The step that explains a span's change."""
    step_share: float | None = None
    explains: str | None = None
    """The span whose change this step explains."""

    def __post_init__(self) -> None:
        self.before, self.after = (side.value(self.metric) for side in self.sides)
        self.item = next(side.item for side in reversed(self.sides) if side.item)
        self.name = self.area.row_name(self.item.key)
        self.has_risen = (self.after or 0) > (self.before or 0) or (self.before is None and not self.after)
        self.low, self.high = self.sides if self.has_risen else self.sides[::-1]
        self.low_value, self.high_value = sorted((self.before or 0, self.after or 0))

    @property
    def percent(self) -> float | None:
        """None where there was nothing to grow from."""
        if self.before is None or self.after is None or (self.after and not self.before):
            return None
        return round(100 * (self.after - self.before) / self.before, 2) if self.before else 0.0

    @property
    def is_one_sided(self) -> bool:
        """Whether only one trace has a figure. Failures that a trace lacks have the figure zero."""
        return self.before is None or self.after is None

    @property
    def is_assumed(self) -> bool:
        return any(side.item and side.item.is_assumed for side in self.sides)

    @property
    def is_clear(self) -> bool:
        return self.support is Support.CLEAR

    @property
    def is_from_none(self) -> bool:
        """Whether only one trace has these failures."""
        return (
            self.metric.more is More.FAILS
            and not self.low_value
            and bool(self.high_value or not self.low.item)
        )

    @property
    def is_unclear(self) -> bool:
        """Whether the figures are far apart, though that is not called a change."""
        if self.support in (Support.CLEAR, Support.SMALL) or self.is_one_sided:
            return False
        is_large = 100 * (self.high_value - self.low_value) > LARGE_CHANGE_PERCENT * self.low_value
        return is_large and not self.is_within_ticks

    @property
    def is_within_ticks(self) -> bool:
        """Each of two durations may be off by a tick of its clock."""
        error_ns = 0 if self.metric.is_rate else sum(side.measures.tick_ns for side in self.sides)
        return self.high_value - self.low_value <= error_ns

    @property
    def is_judged(self) -> bool:
        """Whether more of it would be worse."""
        return self.metric.more is not More.NEUTRAL and not any(UNNAMED in part for part in self.key)
