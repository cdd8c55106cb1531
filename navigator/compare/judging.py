"""A verdict on each figure."""

from __future__ import annotations

from collections import defaultdict

from navigator.compare.area import MEAN
from navigator.compare.change import Change, Side, Support, Verdict
from navigator.compare.recording import SLICE
from navigator.compare.significance import percentile_chance
from navigator.compare.spread import is_beyond_range, is_beyond_spread

LEAST_CHANGE_PERCENT = 5.0
"""Runs differ by about this much for reasons that neither of them shows, such as the CPU's temperature."""
_FALSE_ALARM_CHANCE = 0.02
"""For the whole comparison. Each figure that is tested gets an equal part."""
_LEAST_SAMPLES = {0: 5, 50: 5, 99: 100}
"""By percentile. With fewer than 100, the p99 is the maximum."""
_LEAST_MISSING = 7
"""With fewer occurrences, a run of the same work lacks a thing too often by chance."""
_LARGE_EPISODE = 100
_BUSY_NS_PER_SECOND = 1e8
"""A process that ran for this long was there, however seldom it was switched in."""
_OTHER_MIX = 1.05
"""A step's share of its journeys counts as another from this ratio on."""


def judged(changes: list[Change]) -> list[Change]:
    """Takes all of a comparison, since each test is the stricter the more there are.

    A mean stays only where it tells more than the percentiles of its row.
    """
    tested = []
    for change in changes:
        if change.is_one_sided:
            _judge_one_sided(change)
        elif _has_too_few(change):
            change.support = Support.FEW
        else:
            tested.append(change)
    most_chance = _FALSE_ALARM_CHANCE / max(len(tested), 1)
    for change in tested:
        if _is_small(change):
            change.support = Support.SMALL
        elif not is_beyond_spread(change, most_chance):
            change.support = Support.FEW if _has_too_few_bursts(change) else Support.SPREAD
        elif change.metric.is_rate and _lacks_events(change.low, change.high):
            change.support = Support.PARTIAL
        elif _losses_explain(change):
            change.support = Support.LOST
        elif _mix_explains(change, most_chance):
            change.support = Support.MIX
        else:
            change.support = Support.CLEAR
            if not _is_neutral(change):
                change.verdict = Verdict.WORSE if change.has_risen else Verdict.BETTER
    percentiles = defaultdict(list)
    for change in changes:
        # Even one failure is worth a look, but the lack of a few is not.
        if change.is_from_none and change.verdict is Verdict.SAME and (change.has_risen or change.is_clear):
            change.verdict = Verdict.NEW if change.has_risen else Verdict.GONE
        if change.metric.percentile:
            percentiles[change.area.name, change.key].append(change)
    return [
        change
        for change in changes
        if change.metric != MEAN or _tells_more(change, percentiles[change.area.name, change.key])
    ]


def _tells_more(mean: Change, percentiles: list[Change]) -> bool:
    """Whether no percentile moved half as far the same way, and as surely."""
    return (mean.is_clear or mean.is_unclear) and not any(
        each.has_risen == mean.has_risen
        and (each.is_clear or (each.is_unclear and not mean.is_clear))
        and 2 * abs(each.percent or 0) >= abs(mean.percent or 0)
        for each in percentiles
    )


def _is_neutral(change: Change) -> bool:
    if not change.is_judged:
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
    having, lacking = change.sides[::-1] if change.before is None else change.sides
    share = min(lacking.area.length_ns / having.area.length_ns, 1)
    lost = lacking.measures.lost_events + (having.measures.lost_events if change.area.losses_add_rows else 0)
    is_long = having.area.is_continuous and change.high_value >= _BUSY_NS_PER_SECOND
    if _lacks_events(lacking, having):
        change.support = Support.PARTIAL
    elif share * having.count <= lost:
        change.support = Support.LOST
    elif _is_rare(change, share) and not is_long:
        change.support = Support.FEW
    else:
        change.support = Support.CLEAR
        change.verdict = Verdict.NEW if change.before is None else Verdict.GONE


def _is_rare(change: Change, share: float) -> bool:
    """`share` is how much of it the other trace had time for."""
    occurrences = change.item.count - change.item.repeats
    # Steps and links are the ways that other events combine, and one brief episode can make dozens.
    is_episode = change.area.losses_add_rows and change.item.moments < _LEAST_MISSING
    return share * occurrences < _LEAST_MISSING or (is_episode and occurrences < _LARGE_EPISODE)


def _lacks_events(side: Side, other: Side) -> bool:
    """Two slices are taken to have been cut alike."""
    reasons = side.measures.why_partial, other.measures.why_partial
    return bool(reasons[0]) and reasons != (SLICE, SLICE)


def _has_too_few(change: Change) -> bool:
    metric, counts = change.metric, [side.samples(change.metric) for side in change.sides]
    if change.high.area.is_continuous:
        return False
    return (max(counts) if metric.is_rate else min(counts)) < _LEAST_SAMPLES[metric.percentile]


def _has_too_few_bursts(change: Change) -> bool:
    """Whether a rise that the spread explains is the work of a burst or two."""
    metric, item = change.metric, change.high.item
    if metric.is_rate:
        return change.is_from_none or change.high.rate(metric).bursts < _LEAST_SAMPLES[0]
    assert item and item.durations
    bursts = item.durations.bursts[item.durations.cuts.searchsorted(change.high_value)]
    return change.high_value >= 2 * change.low_value and bool(bursts < _LEAST_SAMPLES[0])


def _is_small(change: Change) -> bool:
    difference = change.high_value - change.low_value
    return change.is_within_ticks or 100 * difference < LEAST_CHANGE_PERCENT * (change.before or 0)


def _mix_explains(change: Change, most_chance: float) -> bool:
    """A step's percentiles move if other journeys take it than before, though none of them is slower."""
    low, high = change.low.item, change.high.item
    if change.metric.is_rate or not (low and low.durations and high and high.durations):
        return False
    surplus = high.share / low.share
    if 1 / _OTHER_MIX < surplus < _OTHER_MIX or change.high_value >= 2 * low.durations.cuts[-1]:
        return False
    if change.metric == MEAN:
        return not is_beyond_range(change, most_chance)
    return percentile_chance(low.durations, high.durations, change.metric.percentile, surplus) > most_chance


def _losses_explain(change: Change) -> bool:
    """Any of the lost events may have been this row's."""
    low, high = change.low, change.high
    if not change.metric.is_rate:
        # A guess pairs the halves that are left, and so makes one long span of two. One can move a mean.
        percentile = change.metric.percentile
        slow = high.samples(change.metric) * (100 - percentile) / 100 if percentile else 1
        return bool(high.item and high.item.is_assumed) and slow <= high.measures.lost_events
    if change.area.counts_attempts:
        # Each may have been a Stop.
        return high.total(change.metric) - low.total(change.metric) <= 2 * high.measures.lost_events
    missing = high.count * low.area.length_ns / high.area.length_ns - low.count
    # What the losses leave unexplained must be a change by itself.
    explained = min(low.measures.lost_events, max(missing, 0)) / (low.count + missing)
    return explained > 0 and change.low_value + explained * change.high_value >= change.high_value / (
        1 + 2 * LEAST_CHANGE_PERCENT / 100
    )
