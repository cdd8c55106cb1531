"""The events read so far, or the newest of them. A `key` names an event by file and arrival."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from decoders.base.arrays import Array
from navigator.index.timeline import Timeline
from navigator.live.file import LiveFile

ARRIVAL_BITS = 32


def keys_from(file: int, start: int, stop: int) -> Array:
    return np.arange(start, stop) + (file << ARRIVAL_BITS)


def arrivals_by_file(keys: Array, file_count: int) -> list[Array]:
    """Of ascending keys."""
    parts = np.split(keys, keys.searchsorted(np.arange(1, file_count) << ARRIVAL_BITS))
    return [part & ((1 << ARRIVAL_BITS) - 1) for part in parts]


class LiveTimeline(Timeline):
    def __init__(self, files: Sequence[LiveFile], keys: Array, whole_count: int) -> None:
        """`keys` ascend, and include some of every file."""
        parts = list(map(LiveFile.as_it_stands, files, arrivals_by_file(keys, len(files))))
        super().__init__([file for file, _ in parts], in_memory=True)
        self.keys = np.empty(len(self), np.int64)
        """By row."""
        for number, (_, arrivals) in enumerate(parts):
            self.keys[self.file == number] = arrivals + (number << ARRIVAL_BITS)
        self._whole_count, self._is_finished = whole_count, all(file.is_finished for file in files)
        self.scans = [file.scan for file in files]
        """Keys are comparable among timelines of the same scans."""
        self.counts = [len(file) for file in files]
        """How many events of each file had been read."""

    @property
    def whole_count(self) -> int:
        return self._whole_count

    @property
    def may_lack_names(self) -> bool:
        return self.is_partial or not self._is_finished

    def rows_after(self, counts: Sequence[int]) -> Array:
        """Those of the events that were read after so many of each file."""
        files = self.keys >> ARRIVAL_BITS
        return np.flatnonzero(self.keys - (files << ARRIVAL_BITS) >= np.take(counts, files))
