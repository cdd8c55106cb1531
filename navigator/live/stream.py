"""The events of a running capture that pass a filter: each once, as soon as it is known to pass."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator

import numpy as np

from decoders.base.arrays import Array, groups
from decoders.base.errors import UsageError
from decoders.base.problems import Problem
from decoders.base.tables import array_record
from decoders.etl.reader import TraceChangedError
from navigator.live.context import has_context
from navigator.live.file import PATIENCE_S, QUIET_S
from navigator.live.growing import GrowingScan, GrowingTable
from navigator.live.holding import NEVER_NS
from navigator.live.timeline import ARRIVAL_BITS, LiveTimeline
from navigator.live.trace import POLL_S, LiveModel, LiveTrace
from navigator.model import Inputs, Model
from navigator.query import Selection, select
from navigator.query.columns import COLUMN_PREFIX
from navigator.query.syntax import Comparison, Logic, Node, Walk, parse

_NOT_CLOSED = Problem("not_closed").message

_FROM_LINKS = ("activity", "node", "duration", "ran_in")
_NAMED_BY_OTHERS = ("process", "pid", "tid", "module", "routine", "stack", "connection", "path")


def can_pass_too_early(text: str) -> bool:
    """Whether an event can pass this filter for lack of others. Its trace should then hold back."""

    def within(node: Node, is_negated: bool) -> bool:
        if isinstance(node, Logic):
            return any(within(each, is_negated or node.operator == "not") for each in node.operands)
        if isinstance(node, Comparison):
            name = node.name.text.casefold().removeprefix(COLUMN_PREFIX)
            return name in _FROM_LINKS or (name in _NAMED_BY_OTHERS and (is_negated or node.negated))
        return isinstance(node, Walk)

    return bool(text.strip()) and within(parse(text), False)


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
        self._count, self._latest_ns = 0, NEVER_NS
        self._warned: set[str] = set()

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
                self._count, self._latest_ns = 0, NEVER_NS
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
        self.is_over = is_last
        self._warn(self._model, checks_schemas=is_first)
        return self._not_yet_given(self._model)

    def _warn(self, model: LiveModel, *, checks_schemas: bool) -> None:
        """Of each kind once, and at the end with its final count."""
        catalog = model.payloads.catalog
        for warning in model.warnings if checks_schemas else [*model.file_warnings, *catalog.problems_so_far]:
            kind = re.split(r" [(\[]", warning)[0]
            if kind != _NOT_CLOSED and (self.is_over or kind not in self._warned):
                self._warned.add(kind)
                self._tell(f"warning: {warning}")

    def _not_yet_given(self, model: LiveModel) -> Selection | None:
        count_before, seen = self._count, self._number(model.timeline)
        passing = self._passing(model)
        wanted = ~seen.was_given & (False if passing is None else passing)
        if self._text and model.timeline.is_partial:
            wanted &= has_context(model.graph, np.flatnonzero(seen.index > count_before))
        self._store(model.timeline, _Seen(seen.index, seen.was_given | wanted))
        if passing is None:
            return None
        if self.is_over and (wrong := np.count_nonzero(seen.was_given & (seen.index > 0) & ~passing)):
            self._tell(f"warning: {wrong:,} of the printed events do not pass in the finished trace")
        return Selection(model, within=wanted)

    def _tell_of_waits(self) -> None:
        if self.live.holding.came_too_late:
            self._tell(
                "warning: a CPU flushed long after the others, so events may have passed on incomplete links "
                "or names; `etwnav profile` prints a capture that flushes every second"
            )
        for file in self.live.files:
            if file.is_gone:
                self._tell(f"{file.source.name} is gone; waiting for it to come back")
            elif file.source.header.is_closed and not file.is_finished and file.still_s > QUIET_S:
                self._tell(f"{file.source.name} is a closed capture that ends early; waiting for the rest")

    def _passing(self, model: LiveModel) -> Array | None:
        """A mask, or None while the check fails."""
        notes: list[str] = []
        passing = select(model, self._text, notes=notes)
        # The newest events alone can lack what the trace has.
        for note in () if model.timeline.is_partial else notes:
            self._tell(note if self.is_over else f"so far: {note}")
        try:
            if self._check:
                self._check(model)
        except UsageError as error:
            if self.is_over:
                raise
            self._tell(f"so far: {error}")
            return None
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
