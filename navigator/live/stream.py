"""The events of a running capture that pass a filter: each once, as soon as it is known to pass."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

import numpy as np

from decoders.base.arrays import Array, groups
from decoders.base.errors import UsageError
from decoders.base.problems import Problem
from decoders.base.tables import array_record
from decoders.etl.reader import TraceChangedError
from navigator.live.context import has_context
from navigator.live.file import PATIENCE_S
from navigator.live.growing import GrowingScan, GrowingTable
from navigator.live.timeline import ARRIVAL_BITS, LiveTimeline
from navigator.live.trace import POLL_S, LiveModel, LiveTrace
from navigator.model import Inputs, Model
from navigator.query import Selection, select
from navigator.query.columns import COLUMN_PREFIX
from navigator.query.syntax import Comparison, Logic, Node, Walk, parse

_QUIET_S = 2.0
_NEVER_NS = -(2**63)
_NOT_CLOSED = Problem("not_closed").message

_LINKED_COLUMNS = ("activity", "node", "duration", "ran_in")


def depends_on_links(text: str) -> bool:
    """Whether an event's passing this filter depends on other events. Its trace should then hold back."""

    def within(node: Node) -> bool:
        if isinstance(node, Logic):
            return any(map(within, node.operands))
        if isinstance(node, Comparison):
            return node.name.text.casefold().removeprefix(COLUMN_PREFIX) in _LINKED_COLUMNS
        return isinstance(node, Walk)

    return bool(text.strip()) and within(parse(text))


@array_record
class _Seen:
    index: Array
    """Plus 1."""
    was_given: Array


class EventStream:
    def __init__(
        self,
        live: LiveTrace,
        inputs: Inputs,
        text: str,
        tell: Callable[[str], None],
        check: Callable[[Model], object] | None = None,
    ) -> None:
        """`tell` gets the remarks, some of them many times.

        No event is given while `check` raises a UsageError, as it may for a field that no event has had yet.
        """
        self.live, self._inputs, self._text, self._tell, self._check = live, inputs, text, tell, check
        self.is_over = False
        self._model: LiveModel | None = None
        self._seen: dict[GrowingScan | None, GrowingTable[_Seen]] = {}
        self._count, self._latest_ns = 0, _NEVER_NS

    def __iter__(self) -> Iterator[Selection]:
        """Until the capture closes. A selection lasts until the next is asked for."""
        readable_s = time.monotonic()
        try:
            while not self.is_over:
                started_s = time.monotonic()
                try:
                    selection, readable_s = self.step(), started_s
                except TraceChangedError:
                    # It is being replaced, or copied anew. A later look finds out which.
                    if started_s - readable_s > PATIENCE_S:
                        raise
                    selection = None
                if selection:
                    yield selection
                if not self.is_over:
                    time.sleep(max(started_s + POLL_S - time.monotonic(), 0))
        finally:
            self.close()

    def close(self) -> None:
        if self._model:
            self._model.close()
        self._model = None

    def step(self) -> Selection | None:
        """Reads once, without waiting. Gives the events that now pass, or None if nothing was written."""
        live = self.live
        for note in live.read_more():
            self._tell(note)
            if len(live.files) == 1:
                self._count, self._latest_ns = 0, _NEVER_NS
        self._tell_of_waits()
        is_last, is_first = live.is_finished, not self._seen
        if not live.has_begun or (self._model and live.is_shown_by(self._model.timeline) and not is_last):
            return None
        self.close()
        # At the end the whole trace is filtered, so that no event is missed for lack of an older one.
        if is_last and (self._text or self._check or is_first):
            self._model = live.whole(self._inputs, has_long_ids=not is_first)
        else:
            self._model = live.newest(self._inputs)
        for warning in self._model.warnings:
            if not warning.startswith(_NOT_CLOSED):
                self._tell(f"warning: {warning}")
        self.is_over = is_last
        return self._not_yet_given(self._model)

    def _not_yet_given(self, model: LiveModel) -> Selection | None:
        count_before, seen = self._count, self._number(model.timeline)
        passing = self._passing(model)
        wanted = ~seen.was_given & (False if passing is None else passing)
        if self._text and model.timeline.is_partial:
            wanted &= has_context(model.graph, np.flatnonzero(seen.index > count_before))
        self._store(model.timeline, _Seen(seen.index, seen.was_given | wanted))
        return None if passing is None else Selection(model, within=wanted)

    def _tell_of_waits(self) -> None:
        if self.live.holding.came_too_late:
            self._tell(
                "warning: a CPU flushed long after the others, so events may have passed on links that were "
                "incomplete; `etwnav profile` prints a capture that flushes every second"
            )
        for file in self.live.files:
            if file.source.header.is_closed and not file.is_finished and file.still_s > _QUIET_S:
                self._tell(f"{file.source.name} is a closed capture that ends early; waiting for the rest")

    def _passing(self, model: LiveModel) -> Array | None:
        """A mask, or None if what the filter names may be yet to come."""
        notes: list[str] = []
        try:
            if self._check:
                self._check(model)
            passing = select(model, self._text, notes=notes)
        except UsageError as error:
            if self.is_over:
                raise
            self._tell(f"no event passes so far: {str(error).splitlines()[0]}")
            return None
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
