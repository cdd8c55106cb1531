"""What a view showed for its last few scopes, so that `u` leads back to the same row with no new work."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

from navigator.tui.state import Scope

T = TypeVar("T")

_KEPT_SCOPES = 3
"""Few, since each can hold arrays as long as the trace."""


class Recent(Generic[T]):
    def __init__(self) -> None:
        self._kept: dict[Hashable, T] = {}
        self._current: Hashable = None

    def swap(self, shown: T | None, scope: Scope) -> T | None:
        """Keeps `shown` for the scope of the call before, and gives back what was kept for this one."""
        if shown is not None:
            self._kept[self._current] = shown
        # Undo makes a scope anew, so it is known by what it selects.
        self._current = scope.filter_text, scope.window, scope.picked, scope.table_filter
        found = self._kept.pop(self._current, None)
        if len(self._kept) > _KEPT_SCOPES:
            del self._kept[next(iter(self._kept))]
        return found

    def clear(self) -> None:
        """For when the same scopes would now show something else."""
        self._kept.clear()
