"""A filter that is typed in a table whose rows have columns of their own. No UI here."""

from __future__ import annotations

from dataclasses import replace

from navigator.base.progress import Progress
from navigator.query import FilterError, Selection
from navigator.tables import Question
from navigator.tui.state import Scope, TableFilter


def filtered_for_table(
    scope: Scope, asked: Question, text: str, progress: Progress, notes: list[str]
) -> Scope:
    """All views share a filter that suits the events. One that suits only the rows stays with the table.

    The table reads it first, so that an error knows the table's columns.
    """
    selection = Selection(scope.model, text, progress=progress)
    has_rows, scope = len(asked.answer(selection)) > 0, replace(scope, table_filter=None)
    about_events: list[str] = []
    try:
        shared = scope.filtered(text, progress, about_events)
    except FilterError:
        pass
    else:
        hides_rows = has_rows and shared.matched is not None and not shared.matched.any()
        if not hides_rows and set(about_events) <= set(selection.notes):
            notes += about_events
            return shared
    notes += selection.notes or [
        f"This filter tests columns of {asked.table.command}, so other views do not take it"
    ]
    return replace(scope.filtered("", progress), table_filter=TableFilter(asked.table.command, text))
