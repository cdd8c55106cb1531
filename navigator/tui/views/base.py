"""What every view has in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from decoders.base.errors import EtwnavError, UsageError
from navigator.base.progress import Progress, silent
from navigator.tui.abstract_view import AbstractView
from navigator.tui.controller import Navigator
from navigator.tui.exported_table import ExportedTable
from navigator.tui.sheets.sheet import Sheet
from navigator.tui.state import Window

R = TypeVar("R")

WIDE_COLUMNS = 150
"""From this width on, panes stand side by side."""


class View(AbstractView):
    """A view makes its widgets in `__init__`, yields them from `compose` and fills them in `load`.

    It is made when first shown, by which time the trace is indexed. Its keys are methods marked `@action`.
    Keys also reach the active one of its `panes`.
    """

    def __init__(self, nav: Navigator) -> None:
        super().__init__(nav.state, nav.jobs)
        self.nav = nav
        self._row_window: Window | None = None

    @property
    def cancelled_text(self) -> str:
        key = next(tab.key for name, tab in self.nav.tabs.items() if self.nav.views.get(name) is self)
        return f"Cancelled. {key} starts again."

    def open_events(self) -> None:
        """Lists the events that the row under the cursor counts."""
        if row := self.counted_events():
            self.nav.open_events(row)

    def exported_table(self) -> ExportedTable | None:
        if not (sheet := self.sheet):
            return None
        return ExportedTable(
            sheet.asked.words[0], sheet.count, lambda: sheet.rows, self.nav.command_line(sheet)
        )

    def extent_of_row(self, sheet: Sheet | None, row: int) -> Window | None:
        """For `extent`. A window makes the rows anew, so on the first row `t` lifts the one that it set."""
        on_first = self.panes[0].cursor == 0
        if on_first and self.state.window and self.state.window == self._row_window:
            return self.state.window
        if not sheet or not sheet.count:
            raise UsageError("There is no row to take the time from")
        self._row_window = sheet.stretch(row)
        if self._row_window is None:
            events = sheet.counted_events(row).find(silent)
            if not len(events):
                raise UsageError("No event is behind this row")
            self.state.move(events[0])  # A lone event has its span or call, as in the event list.
            start_ns, end_ns = self.model.timeline.time_ns[events[[0, -1]]].tolist()
            self._row_window = (start_ns, end_ns) if start_ns < end_ns else None
        return self._row_window

    def compute(self, label: str, work: Callable[[Progress], R], done: Callable[[R], None]) -> None:
        """Runs `work` behind the keyboard, in place of the view's earlier work. The first pane empties."""

        def say(text: str) -> None:
            for pane in self.panes[:1]:
                pane.clear(text)

        def stopped(text: str) -> None:
            self._loaded = None
            say(text)

        def failed(error: Exception) -> None:
            stopped(str(error) if isinstance(error, EtwnavError) else "")
            self.nav.report(error)

        say(f"{label}…")
        self.jobs.start(
            self, label, work, done, failed=failed, cancelled=lambda: stopped(self.cancelled_text)
        )
