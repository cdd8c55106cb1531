"""From two traces' measures to a verdict on each figure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from navigator.compare.area import TOTAL, UNNAMED, Area, Key, Metric, More, all_areas
from navigator.compare.measures import AreaMeasures, Item, Measures
from navigator.compare.recording import SLICE
from navigator.compare.significance import is_far_off, keeps_failing, percentile_chance, rate_chance
from navigator.compare.summaries import Rate
from navigator.report.phrases import listed

LEAST_CHANGE_PERCENT = 5.0
"""Runs differ by about this much for reasons that neither of them shows, such as the CPU's temperature."""
_FALSE_ALARM_CHANCE = 0.02
"""For the whole comparison. Each figure that is tested gets an equal part."""
_LEAST_SAMPLES = {0: 5, 50: 5, 99: 100}
"""By percentile. With fewer than 100, the p99 is the maximum."""
_BUSY_NS_PER_SECOND = 1e8
"""A process that ran for this long was there, however seldom it was switched in."""
_NO_RATE = Rate(0.0, 0.0, 0)
_OTHER_MIX = 1.05
_LISTED_GAPS = 4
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


@dataclass
class Gaps:
    """What could not be compared, since the traces did not record the same."""

    unrecorded: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    """For each side, the areas and the sources that it lacks."""
    reshaped: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)

    def remarks(self) -> list[str]:
        found = [
            f"not recorded {side}, so not compared: {listed(list(dict.fromkeys(names)), _LISTED_GAPS)}"
            for side, names in zip(SIDES, self.unrecorded, strict=True)
            if names
        ]
        if names := list(dict.fromkeys(self.reshaped)):
            found.append(f"the traces recorded different events, so no {' or '.join(names)} are new or gone")
        return found + self.others


def judged_changes(before: Measures, after: Measures) -> tuple[list[Change], list[str]]:
    """In no order, and remarks on what could not be compared."""
    changes: list[Change] = []
    gaps, shared = Gaps(), []
    differing = before.sources.keys() ^ after.sources.keys()
    in_both = before.areas.keys() & after.areas.keys()
    covered = {all_areas()[name].stands_in_for for name in in_both} - in_both
    for area in all_areas().values():
        has = [area.name in each.areas for each in (before, after)]
        if area.stands_in_for in in_both or area.name in covered:
            continue
        if not all(has):
            if any(own.areas[area.name].items for own in (before, after) if area.name in own.areas):
                gaps.unrecorded[has.index(False)].append(area.about)
        elif sources := differing.intersection(area.measured_by):
            gaps.others.append(f"{area.about} are not compared, since only one trace has {min(sources)}")
        else:
            shared.append(area)
    for area in shared:
        changes += _matched(area, (before, after), any(map(area.shaped_by, differing)), gaps)
    _judge(changes)
    return changes, gaps.remarks()


def _matched(area: Area, both: tuple[Measures, Measures], is_reshaped: bool, gaps: Gaps) -> Iterator[Change]:
    parts = [each.areas[area.name] for each in both]
    left_out = parts[0].left_out | parts[1].left_out
    for key in {**parts[0].items, **parts[1].items}:
        before, after = (
            Side(each, part, part.items.get(key)) for each, part in zip(both, parts, strict=True)
        )
        is_shared = before.item and after.item
        lacking = [
            (other, side.measures.sources[need])
            for other, side in ((1, before), (0, after))
            if side.item and (key == (TOTAL,) or not is_shared)
            for need in side.item.needs
            if need in side.measures.sources and need not in both[other].sources
        ]
        for other, name in lacking:
            gaps.unrecorded[other].append(name)
        if lacking or key in left_out:
            continue
        if is_shared:
            metrics = [each for each in area.metrics if before.samples(each) and after.samples(each)]
        elif is_reshaped:
            metrics = []
            gaps.reshaped.append(area.about)
        else:
            # One row is enough to say that it is new or gone.
            metrics = [each for each in area.metrics if before.samples(each) or after.samples(each)][:1]
        yield from (Change(area, key, metric, (before, after)) for metric in metrics)


def _judge(changes: list[Change]) -> None:
    tested = []
    for change in changes:
        if change.before is None or change.after is None:
            _judge_one_sided(change)
        elif _has_too_few(change):
            change.support = Support.FEW
        else:
            tested.append(change)
    most_chance = _FALSE_ALARM_CHANCE / max(len(tested), 1)
    for change in tested:
        if _is_small(change):
            change.support = Support.SMALL
        elif not _is_beyond_spread(change, most_chance):
            change.support = Support.FEW if _has_too_few_bursts(change) else Support.SPREAD
        elif _losses_explain(change):
            change.support = Support.LOST
        elif _mix_explains(change, most_chance):
            change.support = Support.MIX
        else:
            change.support = Support.CLEAR
            if not _is_neutral(change):
                change.verdict = Verdict.WORSE if change.has_risen else Verdict.BETTER
    for change in changes:
        if change.metric.more is More.FAILS and not change.low.item and change.verdict is Verdict.SAME:
            change.verdict = Verdict.NEW if change.has_risen else Verdict.GONE


def _is_neutral(change: Change) -> bool:
    if change.metric.more is More.NEUTRAL or any(UNNAMED in part for part in change.key):
        return True
    if not (filled := change.area.fills_time_of(change.item.key)):
        return False
    name, key = filled
    sides = change.low, change.high
    low, high = (Side(side.measures, side.area, side.measures.areas[name].items.get(key)) for side in sides)
    freed = low.rate(change.metric).per_second - high.rate(change.metric).per_second
    # Waits that hold the work up free the CPU too, but then fewer rounds of it fit in a second.
    low_pace, high_pace = (side.count / side.area.length_ns for side in sides)
    return high_pace >= 0.9 * low_pace and 2 * freed >= change.high_value - change.low_value


def _judge_one_sided(change: Change) -> None:
    change.verdict = Verdict.NEW if change.before is None else Verdict.GONE
    having, lacking = change.sides[::-1] if change.before is None else change.sides
    expected = having.count * min(lacking.area.length_ns / having.area.length_ns, 1)
    lost = lacking.measures.lost_events + having.measures.lost_events * change.area.losses_add_rows
    is_long = having.area.is_continuous and change.high_value >= _BUSY_NS_PER_SECOND
    if expected <= lost or _lacks_events(lacking, having):
        change.support = Support.LOST
    else:
        change.support = Support.CLEAR if expected >= _LEAST_SAMPLES[0] or is_long else Support.FEW


def _lacks_events(side: Side, other: Side) -> bool:
    """Two slices are taken to have been cut alike."""
    reasons = side.measures.why_partial, other.measures.why_partial
    return bool(reasons[0]) and reasons != (SLICE, SLICE)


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


def _mix_explains(change: Change, most_chance: float) -> bool:
    """A step's percentiles move if other journeys take it than before, though none of them is slower."""
    low, high = change.low.item, change.high.item
    if not (change.metric.percentile and low and low.durations and high and high.durations):
        return False
    surplus = high.share / low.share
    if 1 / _OTHER_MIX < surplus < _OTHER_MIX or change.high_value >= 2 * low.durations.cuts[-1]:
        return False
    return percentile_chance(low.durations, high.durations, change.metric.percentile, surplus) > most_chance


def _losses_explain(change: Change) -> bool:
    """Any of the lost events may have been this row's."""
    low, high = change.low, change.high
    if change.metric.percentile:
        # A guess pairs the halves that are left, and so makes one long span of two.
        slow = high.samples(change.metric) * (100 - change.metric.percentile) / 100
        return bool(high.item and high.item.is_assumed) and slow <= high.measures.lost_events
    if _lacks_events(low, high):
        return True
    missing = high.count * low.area.length_ns / high.area.length_ns - low.count
    # What the losses leave unexplained must be a change by itself.
    explained = min(low.measures.lost_events, max(missing, 0)) / (low.count + missing)
    return explained > 0 and change.low_value + explained * change.high_value >= change.high_value / (
        1 + 2 * LEAST_CHANGE_PERCENT / 100
    )
