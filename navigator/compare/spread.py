"""Whether a difference is beyond the samples' spread. There are three views of it, and one is enough.

- The blocks of each trace vary less than the traces differ.
- Blocks at the same position differ alike, whatever phases the two runs share.
- Much of one trace lies beyond the range of the other, if only in one stretch.
"""

from __future__ import annotations

from navigator.compare import significance
from navigator.compare.area import P50
from navigator.compare.change import Change
from navigator.compare.summaries import Distribution

_ALIKE_RATIO, _ALIKE_RATIO_FOR_P50 = 1.5, 3
"""A block's figure depends on its size, so only runs of about one size are paired."""


def is_beyond_spread(change: Change, most_chance: float) -> bool:
    if change.metric.is_rate:
        return _rates_differ(change, most_chance)
    (low, high), percentile = _durations(change), change.metric.percentile
    if percentile and significance.percentile_chance(low, high, percentile) <= most_chance:
        return True
    if _are_alike(low.count, high.count, _ALIKE_RATIO_FOR_P50 if change.metric == P50 else _ALIKE_RATIO):
        rise = significance.contrast(change.low_value, change.high_value)
        blocks = low.blocks[percentile], high.blocks[percentile]
        if significance.paired_chance(*blocks, rise, min(low.count, high.count)) <= most_chance:
            return True
    return is_beyond_range(change, most_chance)


def is_beyond_range(change: Change, most_chance: float) -> bool:
    """For durations. Every sample moves a mean, and a percentile only those up to it."""
    (low, high), percentile = _durations(change), change.metric.percentile
    reach_ns = change.high_value if percentile else high.cuts[-1]
    return (
        significance.is_far_off(low, high, percentile)
        or significance.beyond_range_chance(low, high, reach_ns) <= most_chance
    )


def _durations(change: Change) -> tuple[Distribution, Distribution]:
    low, high = change.low.item, change.high.item
    assert low and low.durations and high and high.durations
    return low.durations, high.durations


def _are_alike(one: int, other: int, ratio: float = _ALIKE_RATIO) -> bool:
    return max(one, other) <= ratio * min(one, other)


def _rates_differ(change: Change, most_chance: float) -> bool:
    low, high = change.low.rate(change.metric), change.high.rate(change.metric)
    low_ns, high_ns = change.low.area.length_ns, change.high.area.length_ns
    if change.area.counts_attempts:
        return _failed_shares_differ(change, most_chance)
    if significance.rate_chance(low, low_ns, high, high_ns) <= most_chance:
        return True
    if change.is_from_none:
        # Any failure is beyond the range of a trace that has none.
        chance = (high_ns / (low_ns + high_ns)) ** high.moments
        return chance <= most_chance or significance.keeps_failing(high, high_ns, low_ns)
    if not _are_alike(low_ns, high_ns) or significance.lone_rate_chance(low, high) > most_chance:
        return False
    rise = significance.contrast(low.per_second, high.per_second)
    chance = significance.paired_chance(low.blocks, high.blocks, rise)
    return chance <= most_chance or significance.surges(low, high)


def _failed_shares_differ(change: Change, most_chance: float) -> bool:
    """Each attempt is a trial of its own, unless the trace with fewer failures has them in bursts."""
    low, high = change.low, change.high
    if change.is_from_none and significance.keeps_failing(high.rate(change.metric), high.count, low.count):
        return True
    rate = low.rate(change.metric)
    clumping = rate.variance / rate.least_variance if rate.least_variance else 1
    shares = ((side.count / clumping, side.total(change.metric) / side.count) for side in (low, high))
    return significance.shares_chance(*shares) <= most_chance
