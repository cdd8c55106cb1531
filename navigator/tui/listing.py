"""Which event stands on which line of the event list. No UI here."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from decoders.base.arrays import Array
from navigator.base.progress import Progress
from navigator.index.payloads import Payloads
from navigator.index.row_set import RowSet


def _empty() -> Array:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Listing:
    """A line for each of the events, or for each element where an array field is expanded."""

    events: RowSet
    outside_row: int | None = None
    """An event that is listed although it is filtered out or folded, because the cursor is on it."""
    expanded_positions: Array = field(default_factory=_empty)
    """The positions in `events` of those that take several lines."""
    first_lines: Array = field(default_factory=_empty)
    """The line on which each of those events begins."""
    extra_lines: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    """At `n`: how many lines the first `n` expanded events add."""

    @classmethod
    def expanded(cls, events: RowSet, payloads: Payloads, name: str, progress: Progress) -> Listing:
        """With a line for each element of an array field."""
        rows, lengths = [_empty()], [_empty()]
        for of_type, values in payloads.columns(payloads.types_with(name), progress).values():
            if values.dtype.is_nested():
                rows.append(of_type)
                lengths.append(values.list.len().fill_null(0).to_numpy())
        row, length = np.concatenate(rows), np.concatenate(lengths)
        kept = np.flatnonzero((length > 1) & (events.positions(row + 1) > events.positions(row)))
        kept = kept[np.argsort(row[kept])]
        positions, extra_lines = events.positions(row[kept]), np.r_[0, np.cumsum(length[kept] - 1)]
        return cls(events, None, positions, positions + extra_lines[:-1], extra_lines)

    def showing(self, row: int) -> Listing:
        """With this event listed, even if it is not one of `events`."""
        return replace(self, outside_row=None if row in self.events else row)

    def __len__(self) -> int:
        lines = len(self.events) + int(self.extra_lines[-1])
        return lines if self.outside_row is None else lines + 1

    def _line_among_events(self, row: int) -> int:
        position = self.events.position(row)
        return position + int(self.extra_lines[self.expanded_positions.searchsorted(position)])

    def line_of(self, row: int) -> int:
        line = self._line_among_events(row)
        return line + 1 if self.outside_row is not None and row > self.outside_row else line

    def at(self, line: int) -> tuple[int, int]:
        """The event's row, and which of its lines this is."""
        if self.outside_row is not None:
            outside_line = self._line_among_events(self.outside_row)
            if line == outside_line:
                return self.outside_row, 0
            if line > outside_line:
                line -= 1
        before = int(self.first_lines.searchsorted(line, "right"))
        position = line - int(self.extra_lines[before])
        if before and position <= (expanded := int(self.expanded_positions[before - 1])):
            return self.events.row(expanded), line - int(self.first_lines[before - 1])
        return self.events.row(position), 0
