"""The events of a large trace while it is still being linked, with all that they say by themselves."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from navigator.index.row_set import RowSet
from navigator.model import Model
from navigator.system.bookkeeping import ordinary_events
from navigator.tui import words
from navigator.tui.actions import Bound, bound_methods
from navigator.tui.controller import Navigator
from navigator.tui.event_columns import default_columns
from navigator.tui.text import Cell
from navigator.tui.widgets.grid import Grid, GridColumn

LEAST_EVENTS = 1_000_000
"""Fewer are linked before anyone could press a key."""

_FROM_THE_GRAPH = ("activity", "duration")
_JOB = "early events"


class EarlyList(Grid):
    """It must not touch the model's graph, which would hold the keyboard until that is built."""

    def __init__(self, model: Model, rows: RowSet) -> None:
        super().__init__(moved=self._moved)
        self.chosen_row: int | None = None
        self._model, self._rows = model, rows
        self._columns = [column for name, column in default_columns().items() if name not in _FROM_THE_GRAPH]
        layouts = [*(column.layout for column in self._columns), GridColumn("details", fill=True, least=16)]
        self.caption = "Activities and filters come once the events are linked"
        self.show(layouts, len(rows), self._line)

    def _moved(self, position: int) -> None:
        self.chosen_row = self._rows.row(position)

    def _line(self, position: int) -> list[Cell]:
        model, row = self._model, self._rows.row(position)
        summary = words.event_summary(model, row, is_linked=False)
        return [*(column.cell(model, row) for column in self._columns), summary]


class EarlyEvents:
    """Stands in for the Events view, from the end of the scan until the navigator is ready."""

    def __init__(self, nav: Navigator) -> None:
        self._nav = nav
        self._model: Model | None = None
        self._list: EarlyList | None = None
        self._was_asked_for = False

    def scanned(self, model: Model) -> None:
        if len(model.timeline) >= LEAST_EVENTS and not self._nav.ready:
            self._model, model.addresses.wait = model, False

    @property
    def is_available(self) -> bool:
        """Not so with a filter, which may need the graph."""
        return self._model is not None and not self._nav.first_filter

    @property
    def pane(self) -> Grid | None:
        """The list, while it is on screen."""
        return self._list if self._list and self._list.display else None

    def actions(self) -> list[Bound]:
        moves = [bound for bound in bound_methods(self.pane) if bound.action.name != "open_row"]
        return [Bound(replace(bound.action, needs_trace=False), bound.run) for bound in moves]

    def sync(self) -> None:
        """Shows the list if the user has asked for the events, and hides it if not."""
        is_wanted, model = self.is_available and self._nav.view_name == "events", self._model
        if self._list:
            self._list.display = is_wanted
        elif model and is_wanted and not self._was_asked_for:
            self._was_asked_for = True
            self._nav.jobs.start(
                _JOB, "Listing", lambda _: listed_rows(model), partial(self._mount, model), aside=True
            )

    def _mount(self, model: Model, rows: RowSet) -> None:
        self._list = EarlyList(model, rows)
        self._nav.body.mount(self._list)

    def end(self) -> int | None:
        """Returns the event that the user has moved the cursor to, if any."""
        self._nav.jobs.drop(_JOB)
        shown, self._list, self._model = self._list, None, None
        if shown is None:
            return None
        shown.display = False
        shown.remove()
        return shown.chosen_row


def listed_rows(model: Model) -> RowSet:
    """The events that the Events view will start with."""
    # The first calls read the records of processes and images, which a line must not wait for.
    model.inventory.process_name(0)
    model.inventory.module(np.zeros(0, np.int32))
    return ordinary_events(model) or RowSet(0, len(model.timeline))
