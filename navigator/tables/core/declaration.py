"""How a table and its columns are declared."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from navigator.tables.core.columns import Audience, Column
from navigator.tables.core.parameters import Parameter
from navigator.tables.core.rows import Rows


@dataclass(frozen=True)
class Table:
    name: str
    about: str
    """One sentence."""
    make: Callable[..., Rows]
    """Takes a `Selection`, and each of `parameters` by name."""
    columns: Sequence[Column]
    key: Sequence[str]
    """The columns that tell one row from another."""
    examples: Sequence[str]
    """Command lines that the help shows and the tests run, on the demo as `lab.etl`."""
    parameters: Sequence[Parameter] = ()
    details: str = ""
    event_count: str = ""
    """The column that says how many events are behind a row, if one does."""
    has_own_columns: bool = False
    """Whether a filter can test columns that its rows have and events lack."""
    needs_filter: bool = False
    filter_waived_by: Sequence[Parameter] = ()
    """Given one of these, it needs no filter after all."""
    variant_of: str = ""
    """The command that gives this table too, when it gets one of the options `chosen_by`."""
    chosen_by: Sequence[Parameter] = ()
    """The first is the usual way. The others choose this table only where no other is asked for."""
    text_formats: Mapping[str, Callable[..., tuple[list[str], list[str]]]] = field(default_factory=dict)
    """Further values of `--format`. From a `Selection` and the given parameters to lines and remarks."""
    draws: bool = False
    """Whether those are drawings of the rows. Those take no limit."""

    @property
    def command(self) -> str:
        return self.variant_of or self.name

    @property
    def listed_columns(self) -> list[Column]:
        """Those that programs get."""
        return [column for column in self.columns if column.audience is not Audience.PEOPLE]

    @property
    def schema(self) -> dict[str, Any]:
        """Those, for a polars frame."""
        return {column.name: column.type.dtype for column in self.listed_columns}
