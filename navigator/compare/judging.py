"""From two traces' measures to a verdict on each figure."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

from navigator.compare.area import TOTAL, UNNAMED, Area, Key, Metric, More, all_areas
from navigator.compare.measures import AreaMeasures, Item, Measures
from navigator.compare.significance import is_far_off, keeps_failing, percentile_chance, rate_chance
from navigator.compare.summaries import BLOCK_COUNTS, Rate

LEAST_CHANGE_PERCENT = 5.0
"""Runs differ by about this much for reasons that neither of them shows, such as the CPU's temperature."""
_FALSE_ALARM_CHANCE = 0.02
"""For the whole comparison. Each figure that is tested gets an equal part."""
_LEAST_SAMPLES = {0: 5, 50: 5, 99: 100}
"""By percentile. With fewer than 100, the p99 is the maximum."""
_BUSY_NS_PER_SECOND = 1e8
"""A process that ran for this long was there, however seldom it was switched in."""
_NO_RATE = Rate(0.0, (0.0,) * len(BLOCK_COUNTS), 0)
SIDES = ("before", "after")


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


@dataclass(frozen=True)
class Side:
    measures: Measures
    area: AreaMeasures
    item: Item | None

    @property
    def count(self) -> int:
        return self.item.count if self.item else 0

    def samples(self, metric: Metric) -> int:
        if not metric.percentile:
            return self.count
        return self.item.durations.count if self.item and self.item.durations else 0

    def rate(self, metric: Metric) -> Rate:
        return self.item.rates[metric.sums] if self.item else _NO_RATE

    def value(self, metric: Metric) -> float | None:
        if not metric.percentile:
            return self.rate(metric).per_second if self.item or metric.more is More.FAILS else None
        return (
            self.item.durations.percentiles[metric.percentile] if self.item and self.item.durations else None
        )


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
    def is_assumed(self) -> bool:
        return any(side.item and side.item.is_assumed for side in self.sides)

    @property
    def is_clear(self) -> bool:
        return self.support is Support.CLEAR


def judged_changes(before: Measures, after: Measures) -> tuple[list[Change], list[str]]:
    """In no order, and remarks on what could not be compared."""
    changes: list[Change] = []
    unrecorded: dict[int, dict[str, None]] = defaultdict(dict)
    remarks = []
    for area in all_areas().values():
        has = [area.name in each.areas for each in (before, after)]
        differing = before.sources.keys() ^ after.sources.keys()
        if not all(has):
            if any(own.areas[area.name].items for own in (before, after) if area.name in own.areas):
                unrecorded[has.index(False)][area.about] = None
        elif sources := differing.intersection(area.measured_by):
            remarks.append(f"{area.about} are not compared, since only one trace has {min(sources)}")
        else:
            is_reshaped = any(map(area.shaped_by, differing))
            found, withheld = _matched(area, (before, after), is_reshaped, unrecorded)
            changes += found
            if withheld:
                remarks.append(
                    f"the traces recorded different events, so {area.about} that only one has are left out"
                )
    _judge(changes)
    for side, names in sorted(unrecorded.items()):
        listed = ", ".join(list(names)[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
        remarks.append(f"not recorded in the trace {SIDES[side]}, and so not compared: {listed}")
    return changes, remarks


def _matched(
    area: Area, both: tuple[Measures, Measures], is_reshaped: bool, unrecorded: dict[int, dict[str, None]]
) -> tuple[list[Change], bool]:
    """Also whether rows were withheld because the traces' events cut them differently."""
    parts, changes, withheld = [each.areas[area.name] for each in both], [], False
    for key in {**parts[0].items, **parts[1].items}:
        before, after = (
            Side(each, part, part.items.get(key)) for each, part in zip(both, parts, strict=True)
        )
        lacking = {
            (1 - number, side.measures.sources.get(need, need))
            for number, side in enumerate((before, after))
            if side.item and (key == (TOTAL,) or not (before.item and after.item))
            for need in side.item.needs
            if need not in both[1 - number].sources and need in side.measures.sources
        }
        for number, name in sorted(lacking):
            unrecorded[number][name] = None
        if lacking or key in parts[0].left_out | parts[1].left_out:
            continue
        if before.item and after.item:
            metrics = [
                each
                for each in area.metrics
                if not each.percentile or (before.samples(each) and after.samples(each))
            ]
        elif is_reshaped:
            metrics, withheld = [], True
        else:
            # One row is enough to say that it is new or gone.
            metrics = [each for each in area.metrics if before.samples(each) or after.samples(each)][:1]
        changes += [Change(area, key, metric, (before, after)) for metric in metrics]
    return changes, withheld


def _judge(changes: list[Change]) -> None:
    tested = []
    for change in changes:
        if change.before is None or change.after is None:
            _judge_one_sided(change)
        elif _has_too_few(change):
            change.support = Support.FEW
        else:
            tested.append(change)
    for change in tested:
        if _is_small(change):
            change.support = Support.SMALL
        elif not _is_beyond_spread(change, _FALSE_ALARM_CHANCE / len(tested)):
            change.support = Support.FEW if _has_too_few_bursts(change) else Support.SPREAD
        elif _losses_explain(change):
            change.support = Support.LOST
        else:
            change.support = Support.CLEAR
            if change.metric.more is not More.NEUTRAL and not any(UNNAMED in part for part in change.key):
                change.verdict = Verdict.WORSE if change.has_risen else Verdict.BETTER
    for change in changes:
        if change.metric.more is More.FAILS and not change.low.item and change.verdict is Verdict.SAME:
            change.verdict = Verdict.NEW if change.has_risen else Verdict.GONE


def _judge_one_sided(change: Change) -> None:
    change.verdict = Verdict.NEW if change.before is None else Verdict.GONE
    having, lacking = change.sides[::-1] if change.before is None else change.sides
    expected = having.count * min(lacking.area.length_ns / having.area.length_ns, 1)
    # A lost event joins the steps on either side of it into one that seems new.
    lost = lacking.measures.lost_events + (having.measures.lost_events if change.area.name == "step" else 0)
    is_long = having.area.is_continuous and change.high_value >= _BUSY_NS_PER_SECOND
    if expected <= lost:
        change.support = Support.LOST
    else:
        change.support = Support.CLEAR if expected >= _LEAST_SAMPLES[0] or is_long else Support.FEW


def _has_too_few(change: Change) -> bool:
    metric, counts = change.metric, [side.samples(change.metric) for side in change.sides]
    if change.high.area.is_continuous:
        return False
    return (min(counts) if metric.percentile else max(counts)) < _LEAST_SAMPLES[metric.percentile]


def _has_too_few_bursts(change: Change) -> bool:
    """Whether a rise that the spread explains is the work of a burst or two."""
    metric, item = change.metric, change.high.item
    if not metric.percentile:
        return change.high.rate(metric).bursts < _LEAST_SAMPLES[0]
    assert item and item.durations
    bursts = item.durations.bursts[item.durations.cuts.searchsorted(change.high_value)]
    return change.high_value >= 2 * change.low_value and bool(bursts < _LEAST_SAMPLES[0])


def _is_small(change: Change) -> bool:
    difference = change.high_value - change.low_value
    tick_ns = max(side.measures.tick_ns for side in change.sides) if change.metric.percentile else 0
    return difference <= tick_ns or 100 * difference < LEAST_CHANGE_PERCENT * (change.before or 0)


def _is_beyond_spread(change: Change, most_chance: float) -> bool:
    metric, low, high = change.metric, change.low, change.high
    if metric.percentile:
        assert low.item and low.item.durations and high.item and high.item.durations
        arguments = low.item.durations, high.item.durations, metric.percentile
        return is_far_off(*arguments) or percentile_chance(*arguments) <= most_chance
    if (
        metric.more is More.FAILS
        and not low.item
        and keeps_failing(high.rate(metric), high.area.length_ns, low.area.length_ns)
    ):
        return True
    return (
        rate_chance(low.rate(metric), low.area.length_ns, high.rate(metric), high.area.length_ns)
        <= most_chance
    )


def _losses_explain(change: Change) -> bool:
    """Any of the lost events may have been this row's."""
    low, high = change.low, change.high
    if change.metric.percentile:
        # A guess pairs the halves that are left, and so makes one long span of two.
        slow = high.samples(change.metric) * (100 - change.metric.percentile) / 100
        return bool(high.item and high.item.is_assumed) and slow <= high.measures.lost_events
    missing = high.count * low.area.length_ns / high.area.length_ns - low.count
    # What the losses leave unexplained must be a change by itself.
    explained = min(low.measures.lost_events, max(missing, 0)) / (low.count + missing)
    return explained > 0 and change.low_value + explained * change.high_value >= change.high_value / (
        1 + 2 * LEAST_CHANGE_PERCENT / 100
    )
