"""The tests of significance, on samples whose truth is known."""

from itertools import permutations

import numpy as np
import pytest

from navigator.compare.significance import is_far_off, percentile_chance, rate_chance, student_chance
from navigator.compare.summaries import distribution_of, rates_of

SECOND = 10**9


def distribution(values):
    return distribution_of(np.asarray(values).astype(np.int64), np.arange(len(values)) * 1000)


def rate(time_ns, length_ns=SECOND, weights=None):
    options = {"lasts": weights is not None, "is_continuous": weights is not None}
    weights = np.ones(len(time_ns)) if weights is None else weights
    return rates_of(
        np.zeros(len(time_ns), np.int64), 1, np.asarray(time_ns), weights, (0, length_ns), **options
    )[0]


@pytest.mark.parametrize(
    ("t", "freedom", "chance"), [(2.145, 14, 0.05), (4.140, 14, 0.001), (9.925, 2, 0.01)]
)
def test_students_distribution_is_that_of_the_printed_tables(t, freedom, chance):
    assert student_chance(t, freedom) == pytest.approx(chance, rel=0.002)


@pytest.mark.parametrize("percentile", [50, 99])
@pytest.mark.parametrize("burst", [1, 40])
def test_runs_of_one_process_seldom_differ_though_samples_come_in_bursts(percentile, burst):
    rng = np.random.default_rng(burst)
    runs = [
        distribution(np.repeat(rng.lognormal(10, 1, 4000 // burst), burst) * rng.uniform(1, 1.05, 4000))
        for _ in range(30)
    ]
    pairs = [
        pair
        for pair in permutations(runs, 2)
        if pair[0].percentiles[percentile] < pair[1].percentiles[percentile]
    ]
    assert np.mean([percentile_chance(*pair, percentile) < 0.001 for pair in pairs]) < 0.01


def with_stalls(positions, count=10_000):
    values = np.random.default_rng(len(positions)).uniform(40_000, 50_000, count)
    values[positions] = 3_000_000
    return distribution(values)


def test_a_p99_that_jumps_as_stalls_cross_one_percent_is_no_change_but_stalls_from_none_are():
    none, under, over = (with_stalls(np.linspace(0, 9999, count).astype(int)) for count in (0, 95, 105))
    assert over.percentiles[99] > 50 * under.percentiles[99]
    assert percentile_chance(under, over, 99) > 0.1
    assert not is_far_off(under, over, 99)
    assert percentile_chance(none, over, 99) < 1e-9


@pytest.mark.parametrize(("bursts", "is_called"), [(1, False), (2, False), (3, True)])
def test_stalls_that_dwarf_the_other_trace_need_three_bursts(bursts, is_called):
    stalls = np.concatenate([3000 * burst + np.arange(120 // bursts) for burst in range(bursts)])
    assert is_far_off(with_stalls([]), with_stalls(stalls), 99) == is_called


def test_a_short_baseline_may_have_missed_the_stalls():
    assert not is_far_off(with_stalls([], 150), with_stalls(np.arange(0, 10_000, 90)), 99)


def test_a_rate_is_judged_by_its_bursts_and_not_by_its_count():
    rng = np.random.default_rng(0)
    steady, doubled = (rate(rng.integers(0, SECOND, count)) for count in (1000, 2000))
    one_burst = rate(np.r_[rng.integers(0, SECOND, 1000), np.full(1000, SECOND // 3)])
    assert doubled.per_second == one_burst.per_second == 2000
    assert (
        rate_chance(steady, SECOND, doubled, SECOND)
        < 1e-6
        < 0.1
        < rate_chance(steady, SECOND, one_burst, SECOND)
    )


def test_a_short_trace_may_have_missed_what_a_long_one_has_steadily():
    long, short = rate(np.arange(500) * SECOND // 5, 100 * SECOND), rate(np.zeros(0, np.int64), SECOND // 10)
    assert rate_chance(short, SECOND // 10, long, 100 * SECOND) > 0.1


def test_time_is_shared_among_blocks_and_cut_to_the_window():
    always = rate([-SECOND], weights=np.array([5 * SECOND]))
    assert (always.per_second, always.variance) == (SECOND, 0)
    half = rate([SECOND // 2], weights=np.array([SECOND]))
    assert (half.per_second, half.variance) == (SECOND / 2, pytest.approx(SECOND**2 / 4 / 7))
