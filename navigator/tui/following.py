"""Keeps the navigator at the end of a running capture, until the user does something else.

While it follows, the event list can do with a model of the newest events. All else waits for the whole.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from decoders.base.errors import EtwnavError
from navigator.base.progress import Progress
from navigator.live.trace import POLL_S
from navigator.model import Inputs, Model
from navigator.tui.actions import Bound
from navigator.tui.background import in_background
from navigator.tui.controller import Navigator
from navigator.tui.live_models import LiveModels, Update, filtered, live_timeline
from navigator.tui.state import SO_FAR
from navigator.tui.text import WARNING

_LEAST_GAP_S = 0.25
_REST_FACTOR = 3
"""A view of the whole trace rests so many times as long as its update took."""
_QUIET_S = 3.0
"""After so long with nothing new, there is time to link the whole trace."""
_HARMLESS = ("show_keys", "palette", "edit_filter", "leave", "cancel", "follow")
_HARMLESS_IN_THE_LIST = (
    *("down", "page_down", "to_last", "column_left", "column_right"),
    *("toggle_detail", "cycle_time_format"),
)
_MOVES = ("up", "down", "page_up", "page_down")
_KEEP_FOLLOWING = ("undo", "show_everything", "toggle_bookkeeping", "reload")


class Follower:
    def __init__(self, nav: Navigator, inputs: Inputs) -> None:
        self.nav, self.models = nav, LiveModels(inputs)
        self.is_stuck = True
        self._waiting: list[Callable[[], None]] = []
        """What the user asked for, which needs the whole trace."""
        self._next_update_s = self._grew_s = 0.0
        self._count, self._said = 0, ""
        self._was_refused = self._is_stopped = False

    def stop(self) -> None:
        self._is_stopped = True

    @property
    def is_in_charge(self) -> bool:
        """Not so while the navigator shows some other trace."""
        return self.nav.ready and live_timeline(self.nav.model) is not None

    @property
    def flag(self) -> str:
        """For the header."""
        trace, timeline = self.models.trace, live_timeline(self.nav.model)
        if timeline is None:
            return ""
        if any(file.is_gone for file in trace.files):
            return "the file is gone"
        if self.is_stuck:
            return "" if trace.is_finished and trace.is_shown_by(timeline) else "following"
        if not trace.has_keys_of(timeline):
            return "paused, file has moved on: $"
        if added := len(trace) - timeline.whole_count:
            return f"paused, +{added:,}: $"
        return "" if trace.is_finished else "paused: $"

    def begin(self) -> None:
        """Call once the first model is on screen."""
        self.nav.later(POLL_S, self._tick)
        self._stick()

    def _lifted(self, update: Update) -> None:
        self.nav.set_scope(update.scope)
        self._to_the_end()

    def toggle(self) -> None:
        if self.is_stuck:
            self.is_stuck = False
        else:
            self._stick()

    def _stick(self) -> None:
        self.is_stuck = True
        scope = self.nav.state.scope
        if scope.picked or scope.window:
            self.nav.say(
                "The picked events and the time window are lifted, since new events lie outside them"
            )
            self.nav.jobs.start(
                "filter", "Filtering", partial(filtered, scope.model, scope.filter_text), self._lifted
            )
        self.nav.show_view("events")
        self._to_the_end()
        self._next_update_s = 0.0

    # What the user does.

    def holds(self, press: Callable[[], None], key: str) -> bool:
        """Keys that are typed behind one that waits take their turn after it."""
        if self._waiting and key not in ("escape", "ctrl+c"):
            self._waiting.append(press)
            return True
        return False

    def defers(self, bound: Bound, again: Callable[[], None]) -> bool:
        """Whether an action must wait for the whole trace. Most actions also stop the following."""
        nav, name = self.nav, bound.action.name
        if not self.is_in_charge or name in _HARMLESS:
            return False
        in_list = nav.view_name == "events" and nav.view.pane is nav.view.panes[0]
        scope = nav.state.scope
        if in_list and name == "to_last" and not (self.is_stuck or scope.picked or scope.window):
            self._stick()
        if in_list and self.is_stuck and name in _HARMLESS_IN_THE_LIST:
            return False
        if name not in (*_KEEP_FOLLOWING, *nav.tabs) or name == "chain":
            self.is_stuck = False
        return not (in_list and name in _MOVES) and self.waits_for_whole(again)

    def waits_for_whole(self, then: Callable[[], None]) -> bool:
        if not self.nav.model.timeline.is_partial:
            return False
        self._waiting.append(then)
        self._was_refused = False
        return True

    def check(self) -> None:
        """Call after whatever the user or a job did."""
        nav = self.nav
        if not self.is_in_charge or "model" in nav.jobs.running:
            return
        if nav.model.timeline.is_partial:
            if not self._was_refused and (self._waiting or not self.is_stuck or nav.view_name != "events"):
                self._link_whole()
        elif self.is_stuck and nav.view_name == "events" and nav.state.row != self._last_row():
            self._to_the_end()  # The filter or the folding has changed.

    def _link_whole(self) -> None:
        nav, inputs, text = self.nav, self.nav.model.inputs, self.nav.state.filter_text

        def work(progress: Progress) -> Update:
            return filtered(self.models.whole(inputs, progress), text, progress)

        def done(update: Update) -> None:
            self._show(update)
            waiting, self._waiting = self._waiting, []
            for each in waiting:
                nav.guarded(each)

        def cancelled() -> None:
            self._waiting, self._was_refused = [], True

        def failed(error: Exception) -> None:
            cancelled()
            nav.report(error)

        nav.jobs.start("model", "Linking all events", work, done, failed=failed, cancelled=cancelled)

    # What the capture does.

    @property
    def _may_update(self) -> bool:
        nav = self.nav
        is_typing = nav.picker.display or (nav.prompt is not None and nav.prompt.label != "filter")
        jobs = nav.jobs.running
        is_busy = "schemas" in jobs or any(
            not job.aside or nav.view_name != "events" for job in jobs.values()
        )
        return self.is_stuck and self.is_in_charge and not (is_typing or is_busy or self._waiting)

    def _tick(self) -> None:
        if self._is_stopped:
            return
        nav, started_s, trace = self.nav, time.monotonic(), self.models.trace
        scope, view = nav.state.scope, nav.view_name
        may_update = self._may_update and started_s >= self._next_update_s

        def next_update() -> Update | None:
            if len(trace) != self._count:
                self._count, self._grew_s = len(trace), started_s
            timeline = live_timeline(scope.model)
            if not (may_update and timeline and trace.has_begun):
                return None
            is_quiet = trace.is_finished or started_s - self._grew_s > _QUIET_S
            if not trace.is_shown_by(timeline):
                if view == "events":
                    return self.models.newest(scope)
            elif not timeline.is_partial or not is_quiet:
                return None
            return filtered(self.models.whole(scope.model.inputs), scope.filter_text)

        def work() -> None:
            was_finished = trace.is_finished
            try:
                notes = self.models.read_more()
                if trace.is_finished and not was_finished:
                    notes.append("The capture has closed")
                nav.post(partial(done, next_update(), notes))
            except Exception as error:
                nav.post(partial(failed, error))

        def done(update: Update | None, notes: list[str]) -> None:
            if update and self._may_update and nav.state.scope is scope and nav.view_name == view:
                self._show(update)
                took_s = time.monotonic() - started_s
                gap_s = _LEAST_GAP_S if view == "events" else max(1.0, (1 + _REST_FACTOR) * took_s)
                self._next_update_s = started_s + gap_s
            elif update:
                update.scope.model.close()
            if notes:
                nav.say("; ".join(notes), WARNING)
            nav.later(max(started_s + POLL_S - time.monotonic(), 0.01), self._tick)

        def failed(error: Exception) -> None:
            nav.later(10 * POLL_S, self._tick)
            if not isinstance(error, EtwnavError):
                nav.report(error)
            elif nav.state.scope is scope:  # Otherwise its model was closed under it.
                self._say(str(error))

        in_background(work)

    def _show(self, update: Update) -> None:
        nav, model = self.nav, update.scope.model
        message, scope = nav.message, replace(update.scope, table_filter=nav.state.scope.table_filter)
        nav.move_to_model(scope, len(model.timeline) - 1 if self.is_stuck else _same_event(nav, model))
        nav.message, self._was_refused = message, False  # It would warn of the same things at every update.
        if self.is_stuck:
            self._to_the_end()
        # The newest events alone can lack what the filter names, though the trace has it.
        if not (update.complaint and model.timeline.is_partial):
            self._say(update.complaint)

    def _last_row(self) -> int:
        listed = self.nav.state.listed
        return listed.row(len(listed) - 1) if len(listed) else self.nav.state.row

    def _to_the_end(self) -> None:
        self.nav.state.move(self._last_row())
        self.nav.view.sync()

    def _say(self, text: str) -> None:
        """Once, and not at every update."""
        if text != self._said:
            self._said = text
            if text:
                self.nav.say(text, WARNING)
        if not text and any(said.startswith(SO_FAR) for said, _ in self.nav.message):
            self.nav.message = []


def _same_event(nav: Navigator, model: Model) -> int | None:
    """The row in `model` of the event under the cursor."""
    old, new = live_timeline(nav.model), live_timeline(model)
    if not old or not new or old.scans != new.scans:
        return None
    time_ns = int(old.time_ns[nav.state.row])
    ties = new.rows_between(time_ns, time_ns)
    return int(ties.start + (new.keys[ties] == old.keys[nav.state.row]).argmax())
