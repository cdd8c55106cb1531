"""What `group` counts: events, spans or activities, with any column of theirs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from decoders.base.arrays import Array
from decoders.base.workers import in_parallel, thread_count
from navigator.base.series import nullable, texts_at
from navigator.base.units import counted
from navigator.query import Selection
from navigator.query.columns import EventColumn
from navigator.query.row_events import RowEvents
from navigator.tables import ask
from navigator.tables.shared.event_values import row_values
from navigator.tables.shared.group_keys import AnyColumn, OwnColumn
from navigator.tables.shared.remarks import assumed_remarks, doubt_remarks, guess_remarks
from navigator.tables.shared.selected import (
    activity_durations,
    no_activities_reason,
    no_spans_reason,
    selected_activities,
    selected_spans,
)

if TYPE_CHECKING:
    import polars as pl

_BLOCK_ROWS = 1 << 18
"""For all threads together, since each holds a block of its own."""
_FEW_COLUMNS = 2
_ROWS_PER_TYPE = 2048
"""A field is read a type at a time, so blocks grow where many types have it."""


class Counted(Protocol):
    """The rows before they are grouped."""

    noun: str
    empty: str
    remarks: list[str]

    def __len__(self) -> int: ...

    def values(self, columns: Sequence[AnyColumn]) -> Iterator[list[pl.Series]]:
        """A series for each column, in one block or more. The blocks are the same at every call."""

    def events(self, which: Array) -> Array:
        """Those of the rows at these ascending positions."""


class Events:
    noun = "event"
    empty = "no event passes the filter"

    def __init__(self, selection: Selection, columns: Sequence[AnyColumn]) -> None:
        self._selection, self._selected = selection, selection.events
        self.remarks: list[str] = []
        fields = [selection.model.payloads.types_with(column.name) for column in columns if column.is_field]
        share = _BLOCK_ROWS // min(max(thread_count(), 2), 8)
        if fields and len(columns) > _FEW_COLUMNS:
            share //= 2  # Blocks then wait both to be read and to be numbered.
        self._block_rows = max([share, *(_ROWS_PER_TYPE * len(types) for types in fields)])

    def __len__(self) -> int:
        if self._selected is None:
            return len(self._selection.model.timeline)
        return int(np.count_nonzero(self._selected))

    def blocks(self) -> Iterator[Array]:
        """The selected rows, in one block or more."""
        count, size = len(self._selection.model.timeline), self._block_rows
        if self._selected is None:
            yield from (np.arange(at, min(at + size, count)) for at in range(0, max(count, 1), size))
            return
        rows = np.zeros(0, np.int64)
        for at in range(0, count, size):
            rows = np.r_[rows, at + np.flatnonzero(self._selected[at : at + size])]
            if len(rows) > size:
                yield rows[:size]
                rows = rows[size:]
        yield rows

    def values(self, columns: Sequence[AnyColumn]) -> Iterator[list[pl.Series]]:
        model, progress = self._selection.model, self._selection.progress
        readers = []
        for column in columns:
            assert isinstance(column, EventColumn)
            readers.append(column.block_reader(model, self._selected, progress))
        fields = [at for at, column in enumerate(columns) if column.is_field]

        def read_fields(rows: Array) -> tuple[Array, dict[int, pl.Series]]:
            return rows, {at: readers[at](rows) for at in fields}

        done, count = 0, max(len(self), 1)
        # Threads share the reading of the file. Other columns are quick, and may build a cache on first use.
        for rows, of_fields in (in_parallel if fields else map)(read_fields, self.blocks()):
            progress("Grouping", done / count)
            done += len(rows)
            yield [of_fields[at] if at in of_fields else read(rows) for at, read in enumerate(readers)]

    def events(self, which: Array) -> Array:
        if self._selected is None:
            return which
        found, before = np.empty_like(which), 0
        for rows in self.blocks():
            own = slice(*which.searchsorted([before, before + len(rows)]))
            found[own] = rows[which[own] - before]
            before += len(rows)
        return found


class EventTypes(Events):
    """One event of each type stands for all, where only columns of the type are asked for."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection, ())
        timeline = selection.model.timeline
        examples, counts = np.zeros((2, len(timeline.types)), np.int64)
        for rows in super().blocks():
            types = timeline.type.take(rows)
            examples[types] = rows
            counts += np.bincount(types, minlength=len(counts))
        self.rows = np.sort(examples[counts > 0])
        self.counts = counts[timeline.type[self.rows]]

    def __len__(self) -> int:
        return len(self.rows)

    def blocks(self) -> Iterator[Array]:
        yield self.rows

    def events(self, which: Array) -> Array:
        timeline, selected = self._selection.model.timeline, self._selection.events
        rows = timeline.rows_of_types(
            np.isin(np.arange(len(timeline.types)), timeline.type[self.rows[which]])
        )
        return rows if selected is None else rows[selected[rows]]


class _Wholes:
    """Spans or activities. `own` has the columns that are the row's own, as in a filter."""

    table: str
    noun: str
    remarks: list[str]

    def __init__(
        self, selection: Selection, rows: RowEvents, own: dict[str, Callable[[], pl.Series]]
    ) -> None:
        self._selection, self._rows, self._own = selection, rows, own

    def __len__(self) -> int:
        return len(self._rows)

    def values(self, columns: Sequence[AnyColumn]) -> Iterator[list[pl.Series]]:
        yield [self._values(column) for column in columns]

    def _values(self, column: AnyColumn) -> pl.Series:
        if isinstance(column, OwnColumn):
            table = ask(self.table).answer(self._selection)
            return table.frame([own for own in table.columns if own.name == column.name]).to_series()
        if not column.is_field and column.name in self._own:
            return self._own[column.name]()
        values, unsure = row_values(self._selection.model, column, self._rows, self._selection.progress)
        if unsure:
            self.remarks.append(
                f"{column.name} has several values in {counted(unsure, self.noun)}; the last one counts"
            )
        return values

    def events(self, which: Array) -> Array:
        return self._rows.part(which).all_events()


class Spans(_Wholes):
    table = "spans"
    noun = "span"

    def __init__(self, selection: Selection) -> None:
        model, spans, which = selection.model, selection.model.graph.spans, selected_spans(selection)
        duration_ns = spans.duration_ns[which]
        own = {
            "name": lambda: texts_at(spans.names, spans.name[which]),
            "duration": lambda: nullable(duration_ns, (duration_ns < 0) | spans.is_doubtful(which)),
            **dict.fromkeys(("node", "activity"), lambda: model.names.ids(spans.node[which])),
        }
        super().__init__(selection, RowEvents.of_spans(model.graph, which), own)
        self.empty, self.remarks = no_spans_reason(model), doubt_remarks(model, which)
        if halves := int(np.count_nonzero(duration_ns < 0)):
            self.remarks.append(
                f"spans that lack a Start or a Stop, and so count but have no duration: {halves:,}"
            )
        self.remarks += assumed_remarks(model, which)


class Activities(_Wholes):
    table = "activities"
    noun = "activity"

    def __init__(self, selection: Selection) -> None:
        model, graph, nodes = selection.model, selection.model.graph, selected_activities(selection)
        own = {
            "name": lambda: texts_at(model.names.group_names, model.names.groups(nodes)),
            "duration": lambda: activity_durations(graph, nodes),
            **dict.fromkeys(("node", "activity"), lambda: model.names.ids(nodes)),
        }
        super().__init__(selection, RowEvents.of_activities(graph, nodes), own)
        self.empty, self.remarks = no_activities_reason(selection), guess_remarks(model, nodes)
