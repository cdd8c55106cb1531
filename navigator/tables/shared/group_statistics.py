"""Each group's sum and exact percentiles. The values wait in a scratch array, a group's side by side."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from decoders.base.arrays import Array, ranges, sorted_with_order
from navigator.base.progress import Progress
from navigator.base.scratch import scratch_array

if TYPE_CHECKING:
    import polars as pl

_Count = TypeVar("_Count", int, "pl.Expr")

STATISTICS = {
    "sum": "the sum",
    "min": "the least value",
    "p50": "the median",
    "p90": "the 90th percentile",
    "p99": "the 99th percentile",
    "max": "the greatest value",
}
_PERCENTS = {"p50": 50, "p90": 90, "p99": 99}
_BATCH_VALUES = 1 << 16
_WIDE = np.dtype([("high", np.int8), ("low", np.uint64)])
"""A field that is signed in one event type and unsigned in another takes 65 bits."""


def group_statistics(
    blocks: Iterable[tuple[Array, pl.Series]], room: Array, dtype: pl.DataType, progress: Progress
) -> pl.DataFrame:
    """A row of STATISTICS for each group, null for one with no values.

    `blocks` has values of `dtype`, none null, each with its group. Group `g` has at most `room[g]` of them.
    """
    import polars as pl

    nothing = pl.Series(dtype=dtype)
    starts = np.cumsum(room) - room
    stored, ends = scratch_array(int(room.sum()), _as_array(nothing).dtype), starts.copy()
    for groups, values in blocks:
        groups, order = sorted_with_order(groups)
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        present, counts = groups[firsts], np.diff(firsts, append=len(groups))
        stored[ranges(ends[present], ends[present] + counts)] = _as_array(values).take(order)
        ends[present] += counts

    parts = [_of_small_groups(nothing, np.zeros(0, np.int64))]
    filled = np.flatnonzero(ends > starts)
    for batch in _batches(filled, (ends - starts)[filled]):
        progress("Ranking values", int(starts[batch[0]]) / len(stored))
        first, end = starts[batch], ends[batch]
        if end[0] - first[0] > _BATCH_VALUES:
            parts.append(_of_large_group(stored[first[0] : end[0]], dtype))
        else:
            parts.append(_of_small_groups(_as_series(stored.take(ranges(first, end)), dtype), end - first))
    positions = np.full(len(room), len(filled))
    positions[filled] = np.arange(len(filled))
    return pl.concat([*parts, parts[0].clear(1)])[positions]


def _batches(groups: Array, counts: Array) -> Iterator[Array]:
    """Runs of groups with up to _BATCH_VALUES values in all. A group with more is alone."""
    totals, first = np.cumsum(counts), 0
    while first < len(groups):
        end = int(totals.searchsorted(totals[first] - counts[first] + _BATCH_VALUES, "right"))
        end = max(end, first + 1)
        yield groups[first:end]
        first = end


def _rank(count: _Count, percent: int) -> _Count:
    return (count * percent + 99) // 100 - 1


def _totals(dtype: pl.DataType) -> dict[str, pl.Expr]:
    import polars as pl

    value = pl.col("value")
    total = (value.cast(pl.Int128) if dtype.is_integer() else value).sum()
    return {"sum": total, "min": value.min(), "max": value.max()}


def _of_small_groups(values: pl.Series, counts: Array) -> pl.DataFrame:
    import polars as pl

    value = pl.col("value")
    # Polars' own quantiles go through floats, which would round 64-bit values.
    ranked = {
        name: value.sort().get(_rank(value.len().cast(pl.Int64), percent), null_on_oob=True)
        for name, percent in _PERCENTS.items()
    }
    frame = pl.DataFrame({"group": np.repeat(np.arange(len(counts)), counts), "value": values})
    by_group = frame.set_sorted("group").group_by("group", maintain_order=True)
    return by_group.agg(**_totals(values.dtype), **ranked).select(*STATISTICS)


def _of_large_group(values: Array, dtype: pl.DataType) -> pl.DataFrame:
    """Sorts the values where they lie, since polars would copy them."""
    import polars as pl

    frames = (_as_series(part, dtype).to_frame("value") for part in _parts(values))
    totals = pl.concat(frame.select(**_totals(dtype)) for frame in frames)
    if values.dtype == _WIDE:
        _sort_wide(values)
    else:
        values.sort()
    ranked = {
        name: _as_series(values[[_rank(len(values), percent)]], dtype) for name, percent in _PERCENTS.items()
    }
    return totals.select(pl.sum("sum"), pl.min("min"), pl.max("max"), **ranked).select(*STATISTICS)


def _parts(values: Array) -> Iterator[Array]:
    return (values[at : at + _BATCH_VALUES] for at in range(0, len(values), _BATCH_VALUES))


def _sort_wide(values: Array) -> None:
    """NumPy sorts records very slowly, so the low words of each sign are sorted as plain numbers."""
    low, front, back = scratch_array(len(values), np.uint64), 0, len(values)
    for part in _parts(values):
        negative, others = part["low"][part["high"] < 0], part["low"][part["high"] == 0]
        low[front : front + len(negative)], low[back - len(others) : back] = negative, others
        front, back = front + len(negative), back - len(others)
    low[:front].sort()
    low[front:].sort()
    values["low"], values["high"][:front], values["high"][front:] = low, -1, 0


def _as_array(values: pl.Series) -> Array:
    import polars as pl

    if values.dtype != pl.Int128:
        return values.to_numpy()
    wide = np.empty(len(values), _WIDE)
    wide["high"] = np.where((values < 0).to_numpy(), -1, 0)
    wide["low"] = values.cast(pl.UInt64, wrap_numerical=True).to_numpy()
    return wide


def _as_series(values: Array, dtype: pl.DataType) -> pl.Series:
    import polars as pl

    if values.dtype != _WIDE:
        return pl.Series(values)
    high, low = (pl.Series(values[name].copy()).cast(dtype) for name in ("high", "low"))
    return high * pl.Series([1 << 64], dtype=dtype) + low
