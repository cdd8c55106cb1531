"""The events of a running capture that pass a filter: each once, as soon as it is known to pass."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

import numpy as np

from decoders.base.arrays import Array, groups
from decoders.base.problems import Problem
from decoders.base.tables import array_record
from navigator.live.context import has_context
from navigator.live.growing import GrowingScan, GrowingTable
from navigator.live.timeline import ARRIVAL_BITS, LiveTimeline
from navigator.live.trace import POLL_S, LiveModel, LiveTrace
from navigator.model import Inputs
from navigator.query import FilterError, Selection, select

_QUIET_S = 2.0
_NOT_CLOSED = Problem("not_closed").message


@array_record
class _Seen:
    index: Array
    """Plus 1."""
    was_given: Array


class EventStream:
    """`tell` gets the remarks, some of them many times."""

    def __init__(self, live: LiveTrace, inputs: Inputs, text: str, tell: Callable[[str], None]) -> None:
        self.live, self._inputs, self._text, self._tell = live, inputs, text, tell
        self.is_over = False
        self._model: LiveModel | None = None
        self._seen: dict[GrowingScan | None, GrowingTable[_Seen]] = {}
        self._count, self._latest_ns = 0, -(2**63)

    def __iter__(self) -> Iterator[Selection]:
        """Until the capture closes. A selection lasts until the next is asked for."""
        try:
            while not self.is_over:
                started_s = time.monotonic()
                if selection := self.step():
                    yield selection
                if not self.is_over:
                    time.sleep(max(started_s + POLL_S - time.monotonic(), 0))
        finally:
            self.close()

    def close(self) -> None:
        if self._model:
            self._model.close()

    def step(self) -> Selection | None:
        """Reads once, without waiting. Gives the events that now pass, or None if nothing was written."""
        live = self.live
        for note in live.read_more():
            self._tell(note)
            self._count, self._latest_ns = self._count * (len(live.files) > 1), -(2**63)
        self._tell_of_waits()
        self.is_over = live.is_finished
        if not live.has_begun or (
            self._model and live.is_shown_by(self._model.timeline) and not self.is_over
        ):
            return None
        self.close()
        # At the end the whole trace is filtered, so that no event is missed for lack of an older one.
        self._model = model = (
            live.whole(self._inputs, has_long_ids=self._model is not None)
            if self.is_over and (self._text or not self._model)
            else live.newest(self._inputs)
        )
        count_before, seen = self._count, self._number(model.timeline)
        wanted = self._passing(model) & ~seen.was_given
        if self._text and model.timeline.is_partial:
            wanted &= has_context(model.graph, np.flatnonzero(seen.index > count_before))
        self._store(model.timeline, _Seen(seen.index, seen.was_given | wanted))
        for warning in model.warnings:
            if warning != _NOT_CLOSED:
                self._tell(f"warning: {warning}")
        return Selection(model, within=wanted)

    def _tell_of_waits(self) -> None:
        for file in self.live.files:
            if file.source.header.is_closed and not file.is_finished and file.still_s > _QUIET_S:
                self._tell(f"{file.source.name} is a closed capture that ends early; waiting for the rest")

    def _passing(self, model: LiveModel) -> Array:
        notes: list[str] = []
        try:
            passing = select(model, self._text, notes=notes)
        except FilterError as error:
            if self.is_over:
                raise
            # The events that have this field, or this activity, may be yet to come.
            self._tell(f"no event passes so far: {error.reason}")
            return np.zeros(len(model.timeline), np.bool_)
        for note in notes if self.is_over else ():
            self._tell(note)
        return np.ones(len(model.timeline), np.bool_) if passing is None else passing

    def _number(self, timeline: LiveTimeline) -> _Seen:
        """Gives the new events the next indexes, so that no index is used twice or ever changes."""
        seen = _Seen(np.zeros(len(timeline), np.int64), np.zeros(len(timeline), np.bool_))
        self._seen = {scan: self._seen.get(scan) or GrowingTable(seen) for scan in timeline.scans}
        for number, rows, arrivals in _by_file(timeline):
            table = self._seen[timeline.scans[number]]
            table.grow_to(timeline.counts[number])
            stored = table.take(arrivals)
            seen.index[rows] = stored.index
            seen.was_given[rows] = stored.was_given | (arrivals < self.live.files[number].repeated)
        new = np.flatnonzero((seen.index == 0) & ~seen.was_given)
        seen.index[new] = np.arange(len(new)) + self._count + 1
        self._count += len(new)
        if len(new) and timeline.time_ns[new[0]] < self._latest_ns:
            self._tell("CPUs flush at different times, so the order and the indexes are those of reading")
        self._latest_ns = int(timeline.time_ns[-1])
        timeline.indexes = seen.index - 1
        return seen

    def _store(self, timeline: LiveTimeline, seen: _Seen) -> None:
        for number, rows, arrivals in _by_file(timeline):
            self._seen[timeline.scans[number]].put(arrivals, _Seen(seen.index[rows], seen.was_given[rows]))


def _by_file(timeline: LiveTimeline) -> Iterator[tuple[int, Array, Array]]:
    for number, rows in groups(timeline.keys >> ARRIVAL_BITS):
        yield number, rows, timeline.keys[rows] - (number << ARRIVAL_BITS)
