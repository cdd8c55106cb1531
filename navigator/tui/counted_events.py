"""The events behind a row, and the scopes that show just those or all the others. No UI here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from decoders.base.arrays import Array
from decoders.base.errors import UsageError
from navigator.base.progress import Progress
from navigator.model import Model
from navigator.query import FilterError
from navigator.tui.state import Picked, Scope, both


@dataclass(frozen=True)
class CountedEvents:
    title: str
    find: Callable[[Progress], Array]
    """Gives a mask or row numbers. It runs behind the keyboard."""
    clause: str | None = None
    """A filter that may select the same events. It is used only where it does."""
    spans: Array | None = None
    """The spans, if the row counts those."""
    ignores_scope: bool = False
    """The row counts over the whole trace, so `=` keeps only those of its events that are shown."""
    among: Array | None = None
    """The rows of all events that the row's table counts. For `=` and `!`, the clause need only be right
    about those: the process of some samples stands for its other events too."""


def of_cpu(model: Model, machine: int, cpu: int) -> CountedEvents:
    """All that was logged on one CPU."""
    timeline = model.timeline
    title, clause = f"cpu {cpu}", f"cpu == {cpu}"
    if timeline.machines > 1:
        title, clause = f"{title} of machine {machine}", f"machine == {machine} and {clause}"

    def find(_: Progress) -> Array:
        rows = np.flatnonzero(timeline.cpu == cpu)
        return rows.compress(timeline.machine(rows) == machine)

    return CountedEvents(title, find, clause, ignores_scope=True)


def opened(scope: Scope, row: CountedEvents, progress: Progress) -> Scope:
    """Exactly the row's events. The filter and the window stay unless they would hide one."""
    return _showing(scope, replace(row, among=None), _mask(scope.model, row.find(progress)), progress)


def kept(scope: Scope, row: CountedEvents, progress: Progress) -> Scope:
    wanted = _mask(scope.model, row.find(progress))
    if row.ignores_scope and scope.selected is not None:
        wanted = wanted & scope.selected
    return _showing(scope, row, wanted, progress)


def dropped(scope: Scope, row: CountedEvents, progress: Progress) -> Scope:
    """The scope, less the row's events."""
    others = ~_mask(scope.model, row.find(progress))
    spans = None
    if row.spans is not None:
        shown = scope.spans(progress)
        spans = np.setdiff1d(np.arange(len(scope.model.graph.spans)) if shown is None else shown, row.spans)
    matched = others if scope.matched is None else others & scope.matched
    title = f"{scope.picked.title}, not {row.title}" if scope.picked else f"not {row.title}"
    within = scope.picked_mask
    picked = Picked.of(title, others if within is None else others & within, spans)
    exact = replace(scope, matched=matched, picked=picked)
    if not row.clause:
        return exact
    return _by_text(scope, both(scope.filter_text, f"not ({row.clause})"), exact, row, progress) or exact


def _showing(scope: Scope, row: CountedEvents, wanted: Array, progress: Progress) -> Scope:
    count = np.count_nonzero(wanted)
    if not count and not row.ignores_scope:
        raise UsageError("No event is behind this row")
    window = scope.window if np.count_nonzero(wanted[scope.bounds]) == count else None
    passes = scope.matched is not None and np.count_nonzero(wanted & scope.matched) == count
    picked = Picked.of(row.title, wanted, None if row.spans is None else np.sort(row.spans))
    # A filter that passes these events may still fail their spans, which it tests as whole rows.
    text = scope.filter_text if passes and row.spans is None else ""
    exact = Scope(scope.model, text, wanted, window, picked, from_row=True)
    if not row.clause:
        return exact
    start = replace(scope, window=window) if passes else Scope(scope.model, window=window)
    found = _by_text(start, both(start.filter_text, row.clause), exact, row, progress)
    return replace(found, from_row=True) if found else exact


def _by_text(start: Scope, text: str, exact: Scope, row: CountedEvents, progress: Progress) -> Scope | None:
    """The scope that a filter makes, if that shows the same as `exact`."""
    try:
        found = start.filtered(text, progress)
    except FilterError:  # Not every value of a trace can be written in a filter.
        return None
    assert found.selected is not None and exact.selected is not None
    compared = slice(None) if row.among is None else row.among
    if not np.array_equal(found.selected[compared], exact.selected[compared]):
        return None
    if row.spans is None:
        return found
    spans, wanted = found.spans(progress), exact.spans(progress)
    assert spans is not None and wanted is not None
    return found if np.array_equal(spans, wanted) else None


def _mask(model: Model, events: Array) -> Array:
    if events.dtype == np.bool_:
        return events
    mask = np.zeros(len(model.timeline), np.bool_)
    mask[events] = True
    return mask
