"""What all views share: one scope and one cursor, with undo and history. No UI here."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from decoders.base.arrays import Array
from navigator.base.progress import Progress, silent
from navigator.graph import kinds
from navigator.model import Model
from navigator.query import Selection, select, select_spans
from navigator.tui.neighbours import node_under

ViewName = Literal[
    "overview", "events", "chain", "spans", "cpus", "stacks", "info", "group", "table", "packets", "flow"
]

Window = tuple[int, int]
"""Start and end in ns, both included."""

_OR = re.compile(r"\bor\b|\|\|", re.IGNORECASE)
_UNDO_STEPS = 50
_HISTORY_STEPS = 500


@dataclass(frozen=True, eq=False)
class Picked:
    """A set of events that no filter text names, such as those behind a row."""

    title: str
    bits: Array
    """The mask, eight events to a byte, since undo keeps many."""
    spans: Array | None = None
    """Where spans were picked, their ascending numbers. Other spans can enclose the same events."""

    @classmethod
    def of(cls, title: str, mask: Array, spans: Array | None = None) -> Picked:
        return cls(title, np.packbits(mask), spans)


@dataclass(frozen=True, eq=False)
class Scope:
    """The events that the views show. Every change makes a new one, so `is` tells whether a view is stale."""

    model: Model = field(repr=False)
    filter_text: str = ""
    matched: Array | None = None
    """The mask of the filter and the picked events together, whatever the window. None for neither."""
    window: Window | None = None
    picked: Picked | None = None

    def filtered(self, text: str, progress: Progress = silent, notes: list[str] | None = None) -> Scope:
        """With another filter, and the same window and picked events."""
        passing, within = select(self.model, text, progress=progress, notes=notes), self.picked_mask
        matched = within if passing is None else passing if within is None else passing & within
        return replace(self, filter_text=text, matched=matched)

    @property
    def is_narrowed(self) -> bool:
        return self.matched is not None or self.window is not None

    @property
    def picked_mask(self) -> Array | None:
        return _unpacked(self.model, self.picked.bits) if self.picked else None

    @cached_property
    def bounds(self) -> slice:
        """The rows inside the window."""
        timeline = self.model.timeline
        return timeline.rows_between(*self.window) if self.window else slice(0, len(timeline))

    @cached_property
    def selected(self) -> Array | None:
        """The mask of the events that are shown, or None for all."""
        if self.window is None:
            return self.matched
        mask = np.zeros(len(self.model.timeline), np.bool_)
        mask[self.bounds] = True if self.matched is None else self.matched[self.bounds]
        return mask

    @cached_property
    def _rows(self) -> Array | None:
        if self.matched is None:
            return None
        return np.flatnonzero(self.matched[self.bounds]).astype(np.int32) + np.int32(self.bounds.start)

    @property
    def count(self) -> int:
        return int(self.bounds.stop - self.bounds.start) if self._rows is None else len(self._rows)

    def row(self, position: int) -> int:
        return int(self.bounds.start + position if self._rows is None else self._rows[position])

    @property
    def matched_calls(self) -> Array | None:
        """The filter, if it selects some ISR or DPC. Only then does it narrow the tables of calls."""
        has_calls = self.matched is not None and self.matched[self.model.graph.call_rows].any()
        return self.matched if has_calls else None

    def rows(self) -> Array:
        return np.arange(self.bounds.start, self.bounds.stop) if self._rows is None else self._rows

    def positions(self, rows: Array) -> Array:
        """How many events of the scope come before each row."""
        if self._rows is None:
            return np.clip(rows - self.bounds.start, 0, self.count)  # type: ignore[no-any-return]
        return self._rows.searchsorted(rows.astype(np.int32))

    def position(self, row: int) -> int:
        return int(self.positions(np.array([row]))[0])

    def __contains__(self, row: int) -> bool:
        return self.bounds.start <= row < self.bounds.stop and (
            self.matched is None or bool(self.matched[row])
        )

    def selection(self, progress: Progress = silent) -> Selection:
        """As tables take it."""
        return _ScopeSelection(self.model, self.as_filter, self.picked_mask, progress, scope=self)

    def spans(self, progress: Progress = silent) -> Array | None:
        """The spans that pass as whole rows, or None for all."""
        return self.selection(progress).spans

    def activities(self, progress: Progress = silent) -> Array | None:
        """Likewise, the nodes."""
        return self.selection(progress).activities

    @property
    def as_filter(self) -> str:
        """The filter and the window as one text, for a command line. It leaves out the picked events."""
        if self.window is None:
            return self.filter_text
        return both(self.filter_text, f"time in {self.window[0]}ns..{self.window[1]}ns")


@dataclass(frozen=True, eq=False, kw_only=True)
class _ScopeSelection(Selection):
    """The scope has run the filter over the events already, and knows which spans were picked."""

    scope: Scope

    @cached_property
    def events(self) -> Array | None:
        return self.scope.selected

    @cached_property
    def spans(self) -> Array | None:
        picked = self.scope.picked
        if picked is None or picked.spans is None:
            return super().spans
        passing = select_spans(self.model, self.text, progress=self.progress)
        return picked.spans if passing is None else np.intersect1d(passing, picked.spans)


def _unpacked(model: Model, bits: Array) -> Array:
    return np.unpackbits(bits, count=len(model.timeline)).view(np.bool_)


def both(first: str, second: str) -> str:
    """Two filters joined by `and`. Either may be empty."""
    if not first.strip() or not second.strip():
        return first.strip() or second.strip()
    return " and ".join(f"({text})" if _OR.search(text) else text for text in (first, second))


@dataclass(frozen=True)
class Visit:
    """Somewhere that history returns to."""

    view: ViewName
    row: int
    node: int


class State:
    def __init__(self, model: Model) -> None:
        self.scope = Scope(model)
        self.row = 0
        """The event under the cursor. It may lie outside the scope."""
        self.node = node_under(model.graph, 0)
        """The cursor's activity, or what its event ran in or ended, or -1."""
        self.jumped = False
        """Whether the cursor has jumped since the scope last changed."""
        self.link_kinds = kinds.ALL_LINKS
        """Those that the Chain and Flow views show, and that hops and `*` follow."""
        self._undo: deque[Scope] = deque(maxlen=_UNDO_STEPS)
        """Their `matched` is packed."""
        self._back: deque[Visit] = deque(maxlen=_HISTORY_STEPS)
        self._forward: list[Visit] = []

    @property
    def model(self) -> Model:
        return self.scope.model

    @property
    def filter_text(self) -> str:
        return self.scope.filter_text

    @property
    def window(self) -> Window | None:
        return self.scope.window

    @property
    def selected(self) -> Array | None:
        return self.scope.selected

    def move(self, row: int, node: int | None = None) -> None:
        self.row = int(row)
        self.node = node_under(self.model.graph, self.row) if node is None else int(node)

    def rescope(self, scope: Scope) -> None:
        old = self.scope
        self._undo.append(replace(old, matched=None if old.matched is None else np.packbits(old.matched)))
        self.scope, self.jumped = scope, False

    def undo(self) -> bool:
        """Takes back the last change of scope, if there was one."""
        if not self._undo:
            return False
        old = self._undo.pop()
        matched = None if old.matched is None else _unpacked(self.model, old.matched)
        self.scope, self.jumped = replace(old, matched=matched), False
        return True

    def remember(self, view: ViewName) -> None:
        """Call before a jump."""
        visit = Visit(view, self.row, self.node)
        if not self._back or self._back[-1] != visit:
            self._back.append(visit)
        self._forward.clear()

    def travel(self, view: ViewName, *, back: bool) -> Visit | None:
        """One step through history, from the cursor in `view`."""
        source, other = (self._back, self._forward) if back else (self._forward, self._back)
        if not source:
            return None
        other.append(Visit(view, self.row, self.node))
        visit = source.pop()
        self.move(visit.row, visit.node)
        return visit
