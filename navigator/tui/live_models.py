"""The models that the navigator shows of a running capture, each under the user's filter. No UI here."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np

from decoders.base.arrays import Array
from navigator.base.progress import Progress, silent
from navigator.live.context import has_context, with_other_halves
from navigator.live.ranks import Ranks
from navigator.live.timeline import LiveTimeline
from navigator.live.trace import POLL_S, LiveModel, LiveTrace
from navigator.model import Inputs, Model
from navigator.query import FilterError
from navigator.tui.state import Scope, so_far

_LAST_LINES = 300
"""More than any screen has."""


@dataclass(frozen=True)
class Update:
    scope: Scope
    complaint: str = ""
    """A remark on what the filter names and the trace lacks."""


def live_timeline(model: Model) -> LiveTimeline | None:
    return model.timeline if isinstance(model.timeline, LiveTimeline) else None


class LiveModels:
    """Any thread may call it."""

    def __init__(self, inputs: Inputs) -> None:
        self.trace = LiveTrace(inputs)
        self._ranks, self._lock = Ranks(), Lock()

    def read_more(self, progress: Progress = silent) -> list[str]:
        with self._lock:
            return self.trace.read_more(progress)

    def whole(self, inputs: Inputs, progress: Progress = silent) -> LiveModel:
        with self._lock:
            while not self.trace.has_begun:
                self.trace.read_more(progress)
                if not self.trace.has_begun:
                    progress("Waiting for the first buffer", 0.0)
                    time.sleep(POLL_S)
            return self._ranked(self.trace.whole(inputs, progress))

    def newest(self, shown: Scope) -> Update:
        """The end of its list is that of the whole trace, however rare the filter's events are."""
        old = live_timeline(shown.model)
        assert old is not None
        rows = np.r_[_last_rows(shown, folded=False), _last_rows(shown, folded=True)]
        with self._lock:
            is_same_capture = self.trace.has_keys_of(old)
            also = old.keys[with_other_halves(shown.model.graph, rows)] if is_same_capture else None
            model = self._ranked(self.trace.newest(shown.model.inputs, also))
        update = filtered(model, shown.filter_text)
        if update.scope.matched is None or not model.timeline.is_partial or not is_same_capture:
            return update
        # Older events lack their own context here, so for them the earlier answer stands.
        trusted = has_context(model.graph, model.timeline.rows_after(old.counts))
        matched = np.where(trusted, update.scope.matched, np.isin(model.timeline.keys, old.keys[rows]))
        return replace(update, scope=replace(update.scope, matched=matched))

    def _ranked(self, model: LiveModel) -> LiveModel:
        self._ranks.give_indexes(model.timeline)
        return model


def filtered(model: Model, text: str, progress: Progress = silent) -> Update:
    """A filter that names what never came is wrong once the capture has closed. It then passes nothing."""
    notes: list[str] = []
    try:
        scope = Scope(model).filtered(text, progress, notes)
    except FilterError as error:
        return Update(Scope(model, text, np.zeros(len(model.timeline), np.bool_)), error.reason)
    return Update(scope, so_far(model, notes))


def _last_rows(scope: Scope, *, folded: bool) -> Array:
    events = scope.ordinary if folded else scope.events
    return np.array(
        [events.row(at) for at in range(max(len(events) - _LAST_LINES, 0), len(events))], np.int64
    )
