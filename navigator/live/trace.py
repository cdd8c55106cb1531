"""The files of a running capture, as one trace that grows."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array, distinct
from navigator.base.progress import Progress, silent
from navigator.graph.layer import LinksLayer
from navigator.index.payloads import Payloads
from navigator.live.context import Context
from navigator.live.file import LiveFile, Replaced
from navigator.live.timeline import LiveTimeline, arrivals_by_file, keys_from
from navigator.model import Inputs, Model

POLL_S = 0.1


class LiveModel(Model):
    timeline: LiveTimeline

    def __init__(self, inputs: Inputs, timeline: LiveTimeline, context: Context, has_long_ids: bool) -> None:
        super().__init__(inputs, timeline=timeline)
        self._context, self._has_long_ids = context, has_long_ids

    def _build_links(self, payloads: Payloads, progress: Progress) -> LinksLayer:
        layer = super()._build_links(payloads, progress)
        lasting = self._context.short_ids.columns(self.timeline.ids, layer.short_ids)
        if self._has_long_ids:
            layer = replace(layer, short_ids=lasting)
        if self.timeline.is_partial:
            lifetimes = self._context.lifetimes(self.timeline, layer.nodes)
            layer = replace(layer, nodes=replace(layer.nodes, lifetime=lifetimes))
        return layer


class LiveTrace:
    """Each buffer is scanned once. Linking looks at all that it is given, so there are two kinds of model:
    `whole`, whose cost grows with the trace, and `newest`, whose cost does not. One thread at a time.
    """

    def __init__(self, inputs: Inputs, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self.files = [LiveFile(source, clock) for source in inputs.sources]
        self._context = Context()
        self._linked_counts: list[int] | None = None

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
        """Whether nothing has been read since it was made."""
        return self.has_keys_of(timeline) and all(
            (len(file), file.source.header, file.problems) == (count, shown.header, shown.problems)
            for file, count, shown in zip(self.files, timeline.counts, timeline.files, strict=True)
        )

    def has_keys_of(self, timeline: LiveTimeline) -> bool:
        return timeline.scans == [file.scan for file in self.files]

    def read_more(self, progress: Progress = silent) -> list[str]:
        """Scans what has been written since the last call. Returns what users must be told."""
        notes, scans = [], [file.scan for file in self.files]
        for number, file in enumerate(self.files):
            try:
                file.read_more(progress)
            except Replaced:
                notes.append(
                    f"{file.source.name} was replaced by another capture, which is followed from its start"
                )
                self.files[number] = LiveFile(file.source, self._clock)
                self.files[number].read_more(progress)
        if scans != [file.scan for file in self.files]:
            self._context, self._linked_counts = Context(), None
        return notes

    def whole(self, inputs: Inputs, progress: Progress = silent, *, has_long_ids: bool = False) -> LiveModel:
        """All that has been read, linked. `inputs` gives the schemas, rules and symbols."""
        keys = np.concatenate([keys_from(number, 0, len(file)) for number, file in enumerate(self.files)])
        return self._linked(inputs, keys, progress, has_long_ids)

    def newest(self, inputs: Inputs, also: Array | None = None, progress: Progress = silent) -> LiveModel:
        """The events read since the last model, the newest before those, and the older ones that they need.

        `also` has the keys of further events to include.
        """
        if self._linked_counts is None:
            return self.whole(inputs, progress, has_long_ids=True)
        parts = [self._context.keys, *([] if also is None else [also])]
        parts += map(keys_from, range(len(self.files)), self._linked_counts, map(len, self.files))
        keys = distinct(np.concatenate(parts))
        by_file = zip(self.files, arrivals_by_file(keys, len(self.files)), strict=True)
        ids = np.concatenate([file.scan.ids_named_by(arrivals) for file, arrivals in by_file if file.scan])
        return self._linked(inputs, distinct(np.r_[keys, self._context.recall(ids)]), progress, True)

    def _linked(self, inputs: Inputs, keys: Array, progress: Progress, has_long_ids: bool) -> LiveModel:
        inputs = replace(inputs, sources=[file.source for file in self.files])
        timeline = LiveTimeline(self.files, keys)
        model = LiveModel(inputs, timeline, self._context, has_long_ids)
        self._context.learn(model.link(progress), timeline)
        self._linked_counts = timeline.counts
        return model
