"""The values that `group --of` sums and ranks: every element of an array, and a span's duration once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array, distinct, find, sorted_with_order
from decoders.base.errors import UsageError
from navigator.model import Model
from navigator.query import Selection
from navigator.query.columns import COLUMNS, EventColumn, span_starts
from navigator.tables.shared.event_values import noting_text
from navigator.tables.shared.group_keys import AnyColumn
from navigator.tables.shared.group_numbers import Groups
from navigator.tables.shared.group_statistics import group_statistics
from navigator.tables.shared.grouping import Counted, Events

if TYPE_CHECKING:
    import polars as pl


def measure(selection: Selection, source: Counted, groups: Groups, column: AnyColumn) -> pl.DataFrame:
    """The statistics of a column, with a row for each group."""
    import polars as pl

    def read() -> Iterator[pl.Series]:
        return (block[0] for block in source.values([column]))

    values = read()
    first = next(values)
    dtype = first.dtype.inner if isinstance(first.dtype, pl.List) else first.dtype
    if not dtype.is_numeric():
        if isinstance(column, EventColumn):
            noting_text(selection, column, first)
        raise UsageError(f"{column.name} is not a number, so it has no sum or percentiles")
    blocks, room = _with_groups(chain([first], values), groups), groups.counts
    if first.dtype.is_nested():
        # Only reading arrays tells how many elements they have. A single block need not be read again.
        room = np.zeros_like(room)
        for own, _ in _present(blocks):
            np.add.at(room, own, 1)
        blocks = _with_groups([first] if len(first) == len(source) else read(), groups)
    elif isinstance(source, Events) and column is COLUMNS["duration"]:
        blocks = _once_for_each_span(selection.model, source, blocks)
    return group_statistics(_present(blocks), room, pl.Series(dtype=dtype).dtype, selection.progress)


def _with_groups(blocks: Iterable[pl.Series], groups: Groups) -> Iterator[tuple[Array, pl.Series]]:
    start = 0
    for values in blocks:
        yield groups.of_row[start : start + len(values)], values
        start += len(values)


def _present(blocks: Iterable[tuple[Array, pl.Series]]) -> Iterator[tuple[Array, pl.Series]]:
    """Arrays as their elements, and no nulls."""
    for block in blocks:
        groups, values = block
        if values.dtype.is_nested():
            lengths = values.list.len().fill_null(0)
            groups, values = np.repeat(groups, lengths.to_numpy()), values.filter(lengths > 0).explode()
        yield groups.compress(values.is_not_null().to_numpy()), values.drop_nulls()


def _once_for_each_span(
    model: Model, source: Events, blocks: Iterable[tuple[Array, pl.Series]]
) -> Iterator[tuple[Array, pl.Series]]:
    """Both ends of a span carry its duration, and a group that has both counts the first."""
    # Only a span with events in two blocks has to be remembered, and one of those blocks lacks its Start.
    crossing = []
    for rows in source.blocks():
        starts = span_starts(model, rows)
        crossing.append(starts[(starts < rows[:1]) | (starts > rows[-1:])])
    crossing_starts, seen = distinct(np.concatenate(crossing)), np.zeros(0, np.int64)
    for rows, (groups, values) in zip(source.blocks(), blocks, strict=True):
        at = np.flatnonzero(values.is_not_null().to_numpy())
        pairs, order = sorted_with_order(span_starts(model, rows[at]) << 32 | groups[at])
        is_new = (np.diff(pairs, prepend=-1) != 0) & (find(seen, pairs) < 0)
        pairs, at = pairs[is_new], at[order[is_new]]
        seen = np.sort(np.r_[seen, pairs[find(crossing_starts, pairs >> 32) >= 0]], kind="stable")
        yield groups[at], values.gather(at)
