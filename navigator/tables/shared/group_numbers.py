"""Sorts rows into groups a block at a time, so that only the different keys are held in memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array
from decoders.base.workers import in_parallel
from navigator.base.scratch import scratch_array

if TYPE_CHECKING:
    import polars as pl

_FOLDED_KEYS = 1 << 16


@dataclass(frozen=True)
class Groups:
    """They are numbered in the order of their first rows."""

    keys: pl.DataFrame
    counts: Array
    of_row: Array


def find_groups(blocks: Iterable[pl.DataFrame], row_count: int) -> Groups:
    """`blocks` has the keys of all the rows in turn, and at least one frame."""
    import polars as pl

    of_row = scratch_array(row_count, np.int32)
    # Until a fold, a group has an entry for each block that it is in, and rows have their entry's number.
    keys: list[pl.DataFrame] = []
    counts: list[Array] = []
    unfolded: list[Array] = []

    def fold() -> None:
        numbers, different = _numbered(pl.concat(keys))
        totals = np.bincount(numbers, np.concatenate(counts), len(different)).astype(np.int64)
        keys[:], counts[:] = [different], [totals]
        for part in unfolded:
            part[:] = numbers.take(part)
        unfolded.clear()

    start = 0
    for numbers, different in in_parallel(_numbered, blocks):
        held = sum(map(len, keys))
        # Waiting until the entries have doubled keeps the work linear.
        if keys and held > max(_FOLDED_KEYS, 2 * len(keys[0])):
            fold()
            held = len(keys[0])
        unfolded.append(np.add(numbers, held, out=of_row[start : start + len(numbers)]))
        keys.append(different)
        counts.append(np.bincount(numbers, minlength=len(different)))
        start += len(numbers)
    if len(keys) > 1:
        fold()
    return Groups(keys[0], counts[0], of_row)


def _numbered(keys: pl.DataFrame) -> tuple[Array, pl.DataFrame]:
    """Each row's number among the different rows, and those in the order in which they first come."""
    import polars as pl

    first = keys.with_row_index().select(pl.first("index").over(keys.columns)).to_series().to_numpy()
    firsts = np.flatnonzero(first == np.arange(len(first), dtype=first.dtype))
    number_at = np.empty(len(first), np.int32)
    number_at[firsts] = np.arange(len(firsts))
    return number_at.take(first), keys[firsts]
