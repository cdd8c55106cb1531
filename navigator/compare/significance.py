"""How likely two runs of the same thing are to differ by as much as two summaries do."""

from __future__ import annotations

import math

import numpy as np

from decoders.base.arrays import Array
from navigator.compare.summaries import BLOCK_COUNTS, BLOCKS, Distribution, Rate

BEYOND = 2
"""What is this many times a trace's p99, or its busiest block, is beyond its range."""
_SURGE_BLOCKS = 3
FAR = 10
"""A duration is far off if it is this many times the longest of the other trace."""
_FAR_CHANCE, _FAILURE_CHANCE = 0.15, 0.01
"""Three bursts to none, and seven to none, between runs of equal size."""
_RATE_FREEDOM = 2 * (min(BLOCK_COUNTS) - 1)
"""Two traces' blocks, less their means."""


def percentile_chance(low: Distribution, high: Distribution, percentile: int, surplus: float = 1.0) -> float:
    """Tests whether the shares of samples above a duration between the two percentiles differ.

    Comparing the percentiles' own intervals would miss a tail that holds just over 1% of the samples.
    With a `surplus` over 1, `high` has that many times the samples that it would have, and the extra ones are
    taken to be its longest. Under 1, `low` has extra ones, which are taken to be its shortest.
    """
    low_ns, high_ns = low.percentiles[percentile], high.percentiles[percentile]
    thresholds = {low_ns + 1, max(math.isqrt(low_ns * high_ns), low_ns + 1), high_ns}
    return min(_share_chance(low, high, threshold_ns, surplus) for threshold_ns in thresholds)


def _share_chance(
    low: Distribution, high: Distribution, threshold_ns: int, surplus: float, *, singly: bool = False
) -> float:
    # A threshold between two cuts takes the counts that make the two sides most alike.
    below, above = int(low.cuts.searchsorted(threshold_ns)) - 1, int(high.cuts.searchsorted(threshold_ns))
    low_share, high_share = low.exceeding[below] / low.count, high.reaching[above] / high.count
    if surplus > 1:
        high_share = 1 - (1 - high_share) * surplus
    else:
        low_share /= surplus
    own = high.clumping[0, above]
    if singly:
        own = min(own, high.reaching[above] / max(high.separate[above], high.bursts[above]))
    # Were both runs alike, the one that shows no bursts would come in bursts too.
    clumping = float(max(low.clumping[1, below], own))
    return shares_chance((low.count / clumping, low_share), (high.count / clumping, high_share))


def shares_chance(low: tuple[float, float], high: tuple[float, float]) -> float:
    """Each is a number of independent trials, and the share of them that hit."""
    if high[1] <= low[1]:
        return 1.0
    sides = low, high
    pooled = sum(count * share for count, share in sides) / sum(count for count, _ in sides)
    cells = [
        (count * seen, count * expected)
        for count, share in sides
        for seen, expected in ((share, pooled), (1 - share, 1 - pooled))
    ]
    # Each of the two statistics is too eager where the other is not.
    pearson = sum((seen - expected) ** 2 / expected for seen, expected in cells)
    likelihood = 2 * sum(seen * math.log(seen / expected) for seen, expected in cells if seen > 0)
    return math.erfc(math.sqrt(max(min(pearson, likelihood), 0) / 2))


def beyond_range_chance(low: Distribution, high: Distribution, value_ns: float) -> float:
    """Tests the share of samples beyond the range of `low`, if they reach `value_ns`.

    `high` cannot show how they vary, for they are the change. So each counts, even if all are in one stretch.
    """
    threshold_ns = BEYOND * max(low.percentiles[99], 1)
    return _share_chance(low, high, threshold_ns, 1.0, singly=True) if value_ns >= threshold_ns else 1.0


def paired_chance(low: Array, high: Array, rise: float, most_blocks: int = BLOCKS) -> float:
    """Tests blocks at the same position against each other, so the phases that both runs share cancel.

    `rise` is the `contrast` of the whole figures. The blocks must bear out half of it.
    """
    is_used = low + high > 0
    used = min(int(is_used.sum()), most_blocks)
    contrasts = np.where(is_used, (high - low) / np.where(is_used, high + low, 1), 0).astype(np.float64)
    if not used or 2 * (mean := contrasts[is_used].mean()) < rise:
        return 1.0
    residuals = np.where(is_used, contrasts - mean, 0)
    spread = max(count * residuals.reshape(count, -1).sum(axis=1).var(ddof=1) for count in BLOCK_COUNTS)
    variance = spread / (is_used.sum() * used)
    # However alike the pairs are, they all lean one way by chance this often.
    return max(
        student_chance(mean / math.sqrt(variance), _RATE_FREEDOM) if variance else 0, 0.5 ** (used - 1)
    )


def contrast(low: float, high: float) -> float:
    """A ratio on a scale that ends at 1, so that no single block outweighs the rest."""
    return (high - low) / (high + low)


def is_far_off(low: Distribution, high: Distribution, percentile: int) -> bool:
    """Ranks cannot tell a few stalls from chance, so those that dwarf all of the other trace need fewer."""
    far_ns = FAR * max(int(low.cuts[-1]), 1)
    if percentile == 50:
        return bool(high.cuts[0] >= far_ns)
    if (high.percentiles[percentile] if percentile else high.cuts[-1]) < far_ns:
        return False
    bursts = int(high.bursts[high.cuts.searchsorted(far_ns)])
    chance = (high.count / (low.count + high.count)) ** bursts
    return bursts > 1 and chance <= (_FAR_CHANCE if percentile else _FAILURE_CHANCE)


def rate_chance(one: Rate, one_ns: int, other: Rate, other_ns: int) -> float:
    """Student's test on the blocks' rates."""
    # A short trace may look steady only because it missed the bursts that a long one shows.
    pooled = (one.variance * one_ns**2 + other.variance * other_ns**2) / (one_ns * other_ns)
    variance, difference = max(one.variance + other.variance, pooled), abs(one.per_second - other.per_second)
    if not difference or not variance:
        return 0.0 if difference else 1.0
    return student_chance(difference / math.sqrt(variance), _RATE_FREEDOM)


def lone_rate_chance(one: Rate, other: Rate) -> float:
    """As `rate_chance`, if every sample came by itself. No test of two rates may give less."""
    variance = one.least_variance + other.least_variance
    return math.erfc(abs(one.per_second - other.per_second) / math.sqrt(2 * variance)) if variance else 0.0


def surges(low: Rate, high: Rate) -> bool:
    """Whether `low` is steady, and a tenth of `high` is beyond its range."""
    is_steady = low.blocks.max() < BEYOND * low.blocks.min()
    return bool(is_steady and np.count_nonzero(high.blocks >= BEYOND * low.blocks.max()) >= _SURGE_BLOCKS)


def keeps_failing(rate: Rate, own_size: int, other_size: int) -> bool:
    """Whether failures, of which the other trace has none, came in too many bursts to be chance."""
    return rate.bursts > 2 and (own_size / (own_size + other_size)) ** rate.bursts <= _FAILURE_CHANCE


def student_chance(t: float, freedom: int) -> float:
    """Both tails of Student's distribution. Even degrees of freedom have this closed form."""
    cosine_squared, term, total = freedom / (freedom + t * t), 1.0, 0.0
    for step in range(freedom // 2):
        total += term
        term *= cosine_squared * (2 * step + 1) / (2 * step + 2)
    return max(1 - math.sqrt(1 - cosine_squared) * total, 0.0)
