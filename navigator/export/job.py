"""What every format is given."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from decoders.base.arrays import Array
from navigator.base.printable import encodable
from navigator.base.progress import Progress
from navigator.base.value_types import ValueType
from navigator.model import Model
from navigator.query import Selection
from navigator.tables import Column, Rows, ask

_BATCH_ROWS = 1 << 17


@dataclass(frozen=True)
class Job:
    model: Model
    selected: Array | None
    marks: dict[int, str]
    progress: Progress
    remarks: list[str]
    """Gains what the user must know about the file, besides its count."""

    @property
    def rows(self) -> Array:
        return Selection(self.model, within=self.selected).rows

    def batches(self, rows: Array) -> Iterator[Array]:
        """At least one, so that an empty table still has its columns."""
        for start in range(0, max(len(rows), 1), _BATCH_ROWS):
            self.progress("Exporting", start / max(len(rows), 1))
            yield rows[start : start + _BATCH_ROWS]

    def table(self) -> Rows:
        """`events`. Given marks, it gains `mark`: the note, or null for an unmarked event."""
        import polars as pl

        table, events = ask("events").answer(Selection(self.model, within=self.selected)), self.rows
        if not self.marks:
            return table
        notes = {row: encodable(note) for row, note in self.marks.items()}
        return table.with_column(
            Column("mark", ValueType.TEXT),
            lambda at: pl.Series(events[at]).replace_strict(notes, default=None, return_dtype=pl.String),
        )
