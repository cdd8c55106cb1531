"""A row's samples, boiled down to what the tests of `significance.py` need.

Samples come in bursts and drift together, so their spread is measured between blocks, never between samples.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from decoders.base.arrays import Array
from navigator.base.percentiles import percentiles

BLOCK_COUNTS = (32, 8)
"""Short blocks measure the spread more exactly, and long ones see slow drift. The wider spread counts."""
BLOCKS = max(BLOCK_COUNTS)
FINE_BLOCKS = 128
_BLOCKS_PER_BURST = 8
"""A burst that lasts longer than this many fine blocks counts again."""
_NEARNESS = 10
"""Samples are at nearly one moment if they are this many times closer than on average."""
_CUT_SHARES = np.r_[np.arange(0, 0.96, 0.02), 0.96, 0.97, 0.98, 0.985, 0.9875, 0.99, 0.9925, 0.995, 0.999, 1]


@dataclass(frozen=True, eq=False)
class Rate:
    per_second: float
    variance: float
    """Of `per_second`."""
    least_variance: float
    """What it would be if every sample came by itself."""
    bursts: int
    moments: int
    """How many fine blocks have any."""
    blocks: Array
    """The rate in each of BLOCKS."""


@dataclass(frozen=True, eq=False)
class Distribution:
    count: int
    percentiles: dict[int, int]
    mean: float
    blocks: dict[int, Array]
    """By percentile, and zero for the mean: its value in each of BLOCKS. With fewer samples, they repeat."""
    cuts: Array
    """Ascending durations that occurred, from the shortest to the longest."""
    reaching: Array
    """By cut: how many samples are at least that long."""
    exceeding: Array
    """By cut: how many are longer."""
    clumping: Array
    """By cut: how many samples count as one. It has a row for `reaching`, and one for `exceeding`."""
    bursts: Array
    """By cut: the separate bursts of the samples that reach it."""
    separate: Array
    """By cut: how many samples reach it, where those that overlap in time count as one."""


def count_bursts(is_hit: Array) -> Array:
    """For each row of a mask over the fine blocks: its runs."""
    position = np.arange(is_hit.shape[1])
    into_run = position - np.maximum.accumulate(np.where(is_hit, -1, position), axis=1) - 1
    return np.asarray((is_hit & (into_run % _BLOCKS_PER_BURST == 0)).sum(axis=1))


def _repetition(durations_ns: Array, time_ns: Array) -> float:
    """The least clumping. Equal durations at nearly one moment are one sample, which was counted often.

    An interrupt's delay, for one, is a step of every packet that it completes.
    """
    gaps_ns = np.diff(time_ns)
    is_near = gaps_ns <= (time_ns[-1] - time_ns[0]) / len(time_ns) / _NEARNESS
    starts = np.flatnonzero(np.r_[True, ~is_near | (np.diff(durations_ns) != 0), True])
    return float((np.diff(starts) ** 2).sum() / len(time_ns))


def _separate_shares(durations_ns: Array, time_ns: Array) -> Array:
    """For each sample, the share of it that no earlier one overlaps. One stall holds up all that is open."""
    ends_ns = time_ns + durations_ns
    covered_ns = np.maximum(np.r_[time_ns[:1], np.maximum.accumulate(ends_ns)[:-1]], time_ns)
    return np.asarray(np.maximum(ends_ns - covered_ns, 0) / np.maximum(durations_ns, 1))


def _block_figures(durations_ns: Array) -> dict[int, Array]:
    count = len(durations_ns)
    starts = np.arange(BLOCKS) * count // BLOCKS
    sizes = np.maximum(np.diff(np.r_[starts, count]), 1)
    ordered = durations_ns.copy()
    for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
        ordered[start : start + size].sort()
    figures = {each: ordered[starts + (sizes * each + 99) // 100 - 1] for each in (50, 99)}
    figures[0] = np.add.reduceat(durations_ns, starts) / sizes
    return {each: values.astype(np.float32) for each, values in figures.items()}


def distribution_of(durations_ns: Array, time_ns: Array) -> Distribution:
    """From at least one duration, in the order of time. A block is a run of consecutive samples."""
    count, ascending = len(durations_ns), np.sort(durations_ns)
    p50, p99 = (int(value or 0) for value in percentiles(ascending, (50, 99)))
    ranks = np.maximum(np.ceil(_CUT_SHARES * count).astype(np.int64) - 1, 0)
    # Stalls stand apart from the rest, and a cut below the shortest of them counts them all.
    tail = np.maximum(ascending[count * 9 // 10 :], 1)
    stalls = tail[np.argmax(tail / np.r_[tail[:1], tail[:-1]])]
    cuts = np.unique(np.r_[ascending[ranks], p50, p99, min(stalls, ascending[-1])])
    thresholds = np.r_[cuts, cuts + 1]
    edges = np.arange(min(FINE_BLOCKS, count) + 1) * count // min(FINE_BLOCKS, count)
    if count <= FINE_BLOCKS:
        hits = (durations_ns >= thresholds[:, None]).astype(np.int64)
    else:
        blocks = (np.sort(durations_ns[start:stop]) for start, stop in pairwise(edges.tolist()))
        hits = np.column_stack([len(block) - block.searchsorted(thresholds) for block in blocks])
    totals = hits.sum(axis=1)
    share, clumping = totals / count, np.full(len(thresholds), _repetition(durations_ns, time_ns))
    residuals = hits - share[:, None] * np.diff(edges)
    for block_count in {min(each, count) for each in BLOCK_COUNTS} - {1}:
        merged = np.add.reduceat(residuals, np.arange(block_count) * hits.shape[1] // block_count, axis=1)
        variance = (merged**2).sum(axis=1) * block_count / (block_count - 1)
        clumping = np.maximum(clumping, variance / np.maximum(totals * (1 - share), 0.5))
    last_cut = cuts.searchsorted(durations_ns, "right") - 1
    separate = np.bincount(last_cut, _separate_shares(durations_ns, time_ns))[::-1].cumsum()[::-1]
    return Distribution(
        count,
        {50: p50, 99: p99},
        float(durations_ns.mean()),
        _block_figures(durations_ns),
        cuts,
        totals[: len(cuts)].astype(np.int32),
        totals[len(cuts) :].astype(np.int32),
        clumping.reshape(2, -1).astype(np.float32),
        count_bursts(hits[: len(cuts)] > 0).astype(np.uint8),
        separate.astype(np.float32),
    )


def rates_of(
    key: Array,
    key_count: int,
    time_ns: Array,
    weights: Array,
    window: tuple[int, int],
    *,
    lasts: bool,
    is_continuous: bool,
) -> list[Rate]:
    """For each key. With `lasts`, a weight is the time from `time_ns` on, which blocks share."""
    length_ns = max(window[1] - window[0], 1)
    block_ns, size = length_ns / FINE_BLOCKS, key_count * (FINE_BLOCKS + 1)

    def before(moments_ns: Array) -> tuple[Array, Array]:
        """Each moment's cell, and how far into its block it is."""
        since_ns = np.clip(moments_ns - window[0], 0, length_ns)
        block = np.minimum((since_ns / block_ns).astype(np.int64), FINE_BLOCKS - 1)
        return key * (FINE_BLOCKS + 1) + block, since_ns - block * block_ns

    def by_block(cells: Array, values: Array | None) -> Array:
        return np.bincount(cells, values, size).reshape(key_count, -1)[:, :FINE_BLOCKS]

    first, into_first = before(time_ns)
    if lasts:
        last, into_last = before(time_ns + weights)
        weights = (last - first) * block_ns + into_last - into_first
        crossings = np.cumsum(by_block(first, None) - by_block(last, None), axis=1)
        sums = crossings * block_ns + by_block(last, into_last) - by_block(first, into_first)
    else:
        weights = np.where((time_ns >= window[0]) & (time_ns <= window[1]), weights, 0).astype(np.float64)
        sums = by_block(first, weights)
    seconds = length_ns / 1e9
    # However regular the blocks look, samples that occur by chance vary by this much.
    least = np.zeros(key_count) if is_continuous else np.bincount(key, weights**2, key_count)
    spreads = [
        count * sums.reshape(key_count, count, -1).sum(axis=2).var(axis=1, ddof=1) for count in BLOCK_COUNTS
    ]
    totals, variances = np.round(np.bincount(key, weights, key_count)), np.max([least, *spreads], axis=0)
    columns = totals / seconds, variances / seconds**2, least / seconds**2
    counts = count_bursts(sums > 0), (sums > 0).sum(axis=1)
    blocks = (sums.reshape(key_count, BLOCKS, -1).sum(axis=2).clip(0) * BLOCKS / seconds).astype(np.float32)
    return list(map(Rate, *(column.tolist() for column in (*columns, *counts)), blocks))
