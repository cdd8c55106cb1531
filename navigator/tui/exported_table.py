"""The rows that `e` offers to export from a view."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from navigator.tables import Rows


@dataclass(frozen=True)
class ExportedTable:
    name: str
    count: int
    rows: Callable[[], Rows]
    command_line: str
    """Empty if no command prints them."""
