"""A verdict on each figure."""

from __future__ import annotations

from navigator.compare.area import UNNAMED, More
from navigator.compare.change import Change, Side, Support, Verdict
from navigator.compare.recording import SLICE
from navigator.compare.significance import is_far_off, keeps_failing, percentile_chance, rate_chance

LEAST_CHANGE_PERCENT = 5.0
"""Runs differ by about this much for reasons that neither of them shows, such as the CPU's temperature."""
_FALSE_ALARM_CHANCE = 0.02
"""For the whole comparison. Each figure that is tested gets an equal part."""
_LEAST_SAMPLES = {0: 5, 50: 5, 99: 100}
"""By percentile. With fewer than 100, the p99 is the maximum."""
_BUSY_NS_PER_SECOND = 1e8
"""A process that ran for this long was there, however seldom it was switched in."""
_OTHER_MIX = 1.05
"""A step's share of its journeys counts as another from this ratio on."""


def judge(changes: list[Change]) -> None:
    """Takes all of a comparison, since each test is the stricter the more there are."""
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
