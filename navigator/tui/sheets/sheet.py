"""A table's rows for one scope, read a few at a time. No UI here."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from decoders.base.arrays import Array
from decoders.base.errors import UsageError
from navigator.base.progress import Progress, silent
from navigator.base.value_types import ValueType
from navigator.query import Selection
from navigator.tables import Audience, Column, Question, Reader, Rows
from navigator.tables.core.asking import SqlQuery as SqlQuery
from navigator.tui.counted_events import CountedEvents
from navigator.tui.state import Window

_BLOCK_ROWS = 64
_KEPT_BLOCKS = 8
_LONGEST_TITLE = 200

Values = dict[str, Any]
"""One row, by the names of its columns."""


class _Relay:
    """Rows keep their selection's progress and are read long after the job that made them has ended."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def __call__(self, stage: str, share: float) -> None:
        self.progress(stage, share)


class Sheet:
    def __init__(self, asked: Question | SqlQuery, rows: Rows) -> None:
        self.asked, self.rows, self.columns = asked, rows, rows.for_people
        self._blocks: dict[int, list[Values]] = {}
        if len(rows):
            self.values(0)  # Here, behind the keyboard: the first read of a column may build a cache.

    @classmethod
    def of(
        cls, asked: Question | SqlQuery, select: Callable[[Progress], Selection], progress: Progress
    ) -> Sheet:
        relay = _Relay(progress)
        rows = asked.answer(select(relay))
        relay.progress = silent
        return cls(asked, rows)

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def key_columns(self) -> list[int]:
        """The positions of the columns that tell the rows apart."""
        # A key that is for scripts has a column for people under the same title.
        titles = {column.title for column in self.rows.columns if column.name in self.rows.key}
        return [at for at, column in enumerate(self.columns) if column.title in titles] or [0]

    @property
    def sorted_column(self) -> tuple[int, bool] | None:
        """The position of the first key of the sort, if it is shown, and whether the largest stand first."""
        if not self.asked.sort:
            return None
        source, column, descending = self.rows.sort_key(self.asked.sort[0])
        titles = [each.title for each in self.columns]
        return (
            (titles.index(column.title), descending)
            if source is self.rows and column.title in titles
            else None
        )

    @property
    def has_events(self) -> bool:
        return isinstance(self.asked, Question) or any(column.name == "index" for column in self.columns)

    def stretch(self, row: int) -> Window | None:
        """The time that a row covers, where it says so itself."""
        ends = [column for column in self.rows.columns if column.name in ("start_ns", "end_ns")]
        if len(ends) < 2:
            return None
        times = self.rows.frame(ends, slice(row, row + 1)).row(0)
        return (min(times), max(times)) if all(type(each) is int for each in times) else None

    def has_rows_with(self, name: str) -> bool:
        return self.count > 0 and any(column.name == name for column in self.rows.columns)

    def values(self, row: int) -> Values:
        block, at = divmod(row, _BLOCK_ROWS)
        if block not in self._blocks:
            if len(self._blocks) >= _KEPT_BLOCKS:
                del self._blocks[next(iter(self._blocks))]
            part = slice(block * _BLOCK_ROWS, (block + 1) * _BLOCK_ROWS)
            # By position, since polars renames a query's column whose name is empty.
            names, frame = [column.name for column in self.columns], self.rows.frame(self.columns, part)
            self._blocks[block] = [dict(zip(names, line, strict=True)) for line in frame.rows()]
        return self._blocks[block][at]

    def texts(self, row: int) -> list[str]:
        values = self.values(row)
        return [cell_text(column, values[column.name]) for column in self.columns]

    def is_numeric(self, column: Column) -> bool:
        """Where the type does not say, the first rows do."""
        if column.type is not ValueType.ANY:
            return column.type.is_number
        values = (self.values(row)[column.name] for row in range(min(self.count, _BLOCK_ROWS)))
        return not any(isinstance(value, str | bool | list | dict) for value in values)

    def sorted_by(self, column: Column, progress: Progress, *, descending: bool) -> Sheet:
        """In the order that `--sort` gives."""

        def reporting(read: Reader, positions: Array) -> Any:
            progress("Sorting", int(positions[0]) / self.count if len(positions) else 0.0)
            return read(positions)

        name = column.title if column.audience is Audience.PEOPLE else column.name
        key = f"{name}:desc" if descending else name
        readers = {name: partial(reporting, read) for name, read in self.rows.readers.items()}
        order = replace(self.rows, readers=readers).sorted_by([key]).order
        return Sheet(replace(self.asked, sort=(key,)), self.rows.in_order(order))

    def events(self, row: int) -> Array:
        return self.rows.events(row)

    def counted_events(self, row: int) -> CountedEvents:
        rows, asked = self.rows, self.asked

        def find(_: Progress) -> Array:
            events = self.events(row)
            if not len(events) and isinstance(asked, SqlQuery):
                raise UsageError("A query's row opens an event only if it has that event's index as a column")
            return events

        return CountedEvents(self._title(row), find, rows.clause(row))

    def _title(self, row: int) -> str:
        if isinstance(self.asked, SqlQuery):
            return f"row {row + 1:,} of the query"
        values, parts = self.values(row), []
        for column in (self.columns[at] for at in self.key_columns):
            text = cell_text(column, values[column.name])
            parts.append(
                f"{column.title} {text}" if self.is_numeric(column) else text or f"no {column.title}"
            )
        return f"{self.asked.table.command}: {', '.join(parts)}"[:_LONGEST_TITLE]


def cell_text(column: Column, value: Any) -> str:
    return column.type.cell_text(value)


def in_keys(message: str) -> str:
    """Tables advise `-f`, which here is the key `&`."""
    return re.sub(r'(?<!\S)-f "([^"]*)"', r"& \1", message)


def sentence(remark: str) -> str:
    """Tables word their remarks to follow `etwnav: `."""
    return f"{remark[:1].upper()}{in_keys(remark)[1:].rstrip('.')}."
