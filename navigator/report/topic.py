"""What a report is about."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from decoders.base.errors import UsageError
from navigator.graph.kinds import link_set
from navigator.model import Inputs
from navigator.query import Selection
from navigator.tables import Question
from navigator.tables.core.asking import SqlQuery

if TYPE_CHECKING:
    from navigator.report.document.model import Part
    from navigator.report.document.table_parts import Tables

MOST_ROWS = 10_000


class ReadyRows(Protocol):
    """Rows that no table command gives, and that come with another trace, as those of a comparison do."""

    @property
    def other(self) -> Inputs: ...

    @property
    def flag(self) -> str:
        """The option of `report` that names the other trace."""

    def part(self, tables: Tables, limit: int | None) -> Part: ...

    def findings_after(self, tables: Tables) -> list[Part]: ...


@dataclass(frozen=True)
class Topic:
    """With no activity, no tables and no comparison, the whole trace or selection."""

    activity: str | None = None
    tables: Sequence[Question | SqlQuery] = ()
    links: str | None = None
    """The kinds that the activity's chain follows."""
    limit: int | None = None
    """The rows of each table."""
    with_marks: bool = True
    compared: ReadyRows | None = None

    def __post_init__(self) -> None:
        if self.links is not None:
            if self.activity is None:
                raise UsageError("--links needs -a ACTIVITY")
            link_set(self.links)
        if self.limit is not None and not 1 <= self.limit <= MOST_ROWS:
            raise UsageError(f"a report's table has from 1 to {MOST_ROWS:,} rows; export more as CSV")

    @property
    def is_whole(self) -> bool:
        return self.activity is None and not self.tables and not self.compared

    def overall(self, selection: Selection) -> Selection:
        """What the findings are of. A table's filter may test columns that events lack."""
        return selection if self.is_whole else Selection(selection.model, progress=selection.progress)

    @property
    def words(self) -> list[str]:
        """The options of `report` that ask the same, but for the other trace of a comparison."""
        options = [("--run", shlex.join(each.words)) for each in self.tables]
        given = (("-a", self.activity), ("--links", self.links), ("--limit", self.limit))
        options += [(flag, str(value)) for flag, value in given if value is not None]
        return [
            *(word for option in options for word in option),
            *([] if self.with_marks else ["--no-marks"]),
        ]
