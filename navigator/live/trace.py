"""The files of a running capture, as one trace that grows."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array, distinct
from navigator.base.progress import Progress, silent
from navigator.graph.layer import LinksLayer
from navigator.graph.short_ids import ShortIdColumns, short_id_columns
from navigator.index.column_files import ColumnFiles
from navigator.index.payloads import Payloads
from navigator.live.context import Context
from navigator.live.file import LiveFile, Replaced
from navigator.live.holding import Holding
from navigator.live.timeline import LiveTimeline, arrivals_by_file, keys_from
from navigator.model import Inputs, Model

POLL_S = 0.1


class LiveModel(Model):
    timeline: LiveTimeline

    def __init__(self, inputs: Inputs, timeline: LiveTimeline, context: Context, has_long_ids: bool) -> None:
        super().__init__(inputs, timeline=timeline)
        self._context, alone = context, short_id_columns(timeline)
        lasting = context.short_ids.columns(timeline.ids, alone)
        self._short_ids = lasting if has_long_ids else alone

    def _short_ids_source(self) -> Callable[[], ShortIdColumns]:
        columns = self._short_ids
        return lambda: columns

    def _build_links(self, payloads: Payloads, progress: Progress, files: ColumnFiles) -> LinksLayer:
        layer = super()._build_links(payloads, progress, files)
        if self.timeline.is_partial:
            lifetimes = self._context.lifetimes(self.timeline, layer.nodes)
            layer = replace(layer, nodes=replace(layer.nodes, lifetime=lifetimes))
        return layer


class LiveTrace:
    """Each buffer is scanned once. Linking looks at all that it is given, so there are two kinds of model:
    `whole`, whose cost grows with the trace, and `newest`, whose cost does not. One thread at a time.
    """

    def __init__(
        self, inputs: Inputs, clock: Callable[[], float] = time.monotonic, *, holds_back: bool = False
    ) -> None:
        """`holds_back` keeps events out of the models until all CPUs have had time to flush theirs."""
        self._clock, self._holds_back = clock, holds_back
        self.files = [LiveFile(source, clock) for source in inputs.sources]
        self._were_all_running = not any(source.header.is_closed for source in inputs.sources)
        self._start_over()

    def _start_over(self) -> None:
        self.holding = Holding()
        self._context: Context | None = None
        self._taken_counts = [0] * len(self.files)
        self._unlinked: list[Array] = []

    def __len__(self) -> int:
        return sum(map(len, self.files))

    @property
    def has_begun(self) -> bool:
        """Whether every file has its first buffer. There is no model before that."""
        return all(self.files)

    @property
    def is_finished(self) -> bool:
        return all(file.is_finished for file in self.files)

    def is_shown_by(self, timeline: LiveTimeline) -> bool:
        """Whether a new model would have nothing more."""
        return (
            self.has_keys_of(timeline)
            and timeline.whole_count == len(self) - len(self.holding.keys)
            and all(
                (file.source.header, file.problems) == (shown.header, shown.problems)
                for file, shown in zip(self.files, timeline.files, strict=True)
            )
        )

    def has_keys_of(self, timeline: LiveTimeline) -> bool:
        return timeline.scans == [file.scan for file in self.files]

    def read_more(self, progress: Progress = silent) -> list[str]:
        """Scans what has been written since the last call. Returns what users must be told."""
        notes, scans = [], [file.scan for file in self.files]
        try:
            for number, file in enumerate(self.files):
                try:
                    file.read_more(progress, may_forget=not len(self.holding.keys))
                except Replaced:
                    notes.append(f"{file.source.name} was replaced by another capture, which is now followed")
                    self.files[number] = LiveFile(file.source, self._clock)
                    self.files[number].read_more(progress, may_forget=False)
        finally:
            if scans != [file.scan for file in self.files]:
                self._start_over()
        self._take_new_events()
        return notes

    def _take_new_events(self) -> None:
        now_s = self._clock()
        zero = min(file.source.header.start_filetime for file in self.files)
        for number, file in enumerate(self.files):
            # A model needs an event of every file, so the first is never held.
            start, stop = self._taken_counts[number], len(file)
            held_from = min(max(start, 1), stop) if self._holds_back else stop
            self._add_unlinked(keys_from(number, start, held_from))
            if file.scan and held_from < stop:
                shift_ns = min((file.source.header.start_filetime - zero) * 100, 2**61)
                time_ns = file.scan.times_of(np.arange(held_from, stop)) + shift_ns
                self.holding.add(keys_from(number, held_from, stop), time_ns, now_s)
            self._taken_counts[number] = stop
        everything = self.is_finished or any(file.is_overfull for file in self.files)
        self._add_unlinked(self.holding.release(now_s, everything=everything))

    def _add_unlinked(self, keys: Array) -> None:
        if len(keys) and self._context:
            self._unlinked.append(keys)

    def whole(self, inputs: Inputs, progress: Progress = silent, *, has_long_ids: bool = False) -> LiveModel:
        """All that has been read, linked. `inputs` gives the schemas, rules and symbols."""
        keys = np.concatenate([keys_from(number, 0, len(file)) for number, file in enumerate(self.files)])
        if len(self.holding.keys):
            keys = np.delete(keys, keys.searchsorted(self.holding.keys))
        return self._linked(inputs, keys, self._context or Context(), progress, has_long_ids)

    def newest(self, inputs: Inputs, also: Array | None = None) -> LiveModel:
        """The events read since the last model, the newest before those, and the older ones that they need.

        `also` has the keys of further events to include.
        """
        if not (context := self._context):
            return self.whole(inputs, has_long_ids=True)
        keys = distinct(np.concatenate([context.keys, *self._unlinked, *([] if also is None else [also])]))
        by_file = zip(self.files, arrivals_by_file(keys, len(self.files)), strict=True)
        ids = np.concatenate([file.scan.ids_named_by(arrivals) for file, arrivals in by_file if file.scan])
        return self._linked(inputs, distinct(np.r_[keys, context.recall(ids)]), context, silent, True)

    def _linked(
        self, inputs: Inputs, keys: Array, context: Context, progress: Progress, has_long_ids: bool
    ) -> LiveModel:
        timeline = LiveTimeline(self.files, keys, len(self) - len(self.holding.keys))
        # Sessions that run on one machine overlap, though what they had flushed at first may not have.
        is_one_capture = self._were_all_running and timeline.machines == 1
        skipped = [
            each for each in inputs.skipped if not (is_one_capture and each.name == "several_captures")
        ]
        inputs = replace(inputs, sources=[file.source for file in self.files], skipped=skipped)
        model = LiveModel(inputs, timeline, context, has_long_ids)
        context.learn(model.link(progress), timeline)
        self._context, self._unlinked = context, []
        return model
