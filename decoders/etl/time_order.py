"""Merges scanned chunks into one time order as they come, so that only a few are ever in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array
from decoders.base.jit import kernel
from decoders.base.tables import array_record
from decoders.etl.packing import WORDS


@array_record
class Run:
    """Some of a chunk's rows, in time order, and the file's numbers for the chunk's own."""

    position: int
    """That of the chunk's first buffer."""
    ticks: Array
    rows: Array
    kept: Array
    types: Array
    threads: Array
    ids: Array

    def part(self, rows: slice) -> Run:
        return replace(self, ticks=self.ticks[rows], rows=self.rows[rows])


@array_record
class Stretch:
    """All the events of a stretch of time, in order."""

    ticks: Array
    position: Array
    size: Array
    payload_at: Array
    cpu: Array
    table: Array
    type: Array
    thread: Array
    activity: Array
    related: Array
    kept: Array
    """Set only for the rows that have a table."""


_STRETCH_TYPES = (np.int64, *[np.uint16] * 3, np.int8, *[np.int32] * 4, np.dtype((np.int64, WORDS)))
"""Of the columns after `ticks`."""


class WaitingRuns:
    """The rows that have been scanned, and that a chunk yet to come might precede."""

    def __init__(self) -> None:
        self._runs: list[Run] = []

    def add(self, run: Run) -> None:
        self._runs.append(run)

    def count_before(self, ticks: int) -> int:
        return sum(int(run.ticks.searchsorted(ticks)) for run in self._runs)

    def take_before(self, ticks: int | None, most_rows: int) -> list[list[Run]]:
        """Gives up the rows before a time, or all, as stretches of time with about `most_rows` each."""
        runs, self._runs = self._runs, []
        if ticks is not None:
            runs, self._runs = _split(runs, ticks)
        if sum(len(run.ticks) for run in runs) < 2 * most_rows:
            return [runs] if runs else []
        every = max(most_rows >> 8, 1)
        samples = np.sort(np.concatenate([run.ticks[::every] for run in runs]))
        stretches = []
        for time in samples[most_rows // every :: most_rows // every].tolist():
            earlier, runs = _split(runs, time)
            stretches.append(earlier)
        return [own for own in (*stretches, runs) if own]


def _split(runs: Sequence[Run], ticks: int) -> tuple[list[Run], list[Run]]:
    """The rows before a time, and the rest."""
    earlier, later = [], []
    for run in runs:
        cut = int(run.ticks.searchsorted(ticks))
        if cut:
            earlier.append(run.part(slice(cut)))
        if cut < len(run.ticks):
            later.append(run.part(slice(cut, None)) if cut else run)
    return earlier, later


def merged(runs: Sequence[Run]) -> Stretch:
    """Equal times are in the order of the file."""
    runs = sorted(runs, key=lambda run: run.position)
    ticks = np.concatenate([run.ticks for run in runs])
    order, places = np.argsort(ticks, kind="stable"), np.empty(len(ticks), np.int32)
    places[order] = np.arange(len(ticks), dtype=np.int32)
    columns = [np.empty(len(ticks), dtype) for dtype in _STRETCH_TYPES]
    for run in runs:
        own, places = places[: len(run.rows)], places[len(run.rows) :]
        _place(run.rows, run.kept, run.position, run.types, run.threads, run.ids, own, *columns)
    return Stretch(ticks.take(order), *columns)


@kernel
def _place(
    rows: Array,
    own_kept: Array,
    first_position: int,
    types: Array,
    threads: Array,
    ids: Array,
    places: Array,
    position: Array,
    size: Array,
    payload_at: Array,
    cpu: Array,
    table: Array,
    type_of: Array,
    thread: Array,
    activity: Array,
    related: Array,
    kept: Array,
) -> None:
    """Writes each row to its place in the columns of a Stretch. `ids` ends in -1, for the rows with no ID."""
    for i in range(len(rows)):
        row, to = rows[i], places[i]
        position[to], size[to] = first_position + row["position"], row["size"]
        payload_at[to], cpu[to], table[to] = row["payload_at"], row["cpu"], row["table"]
        type_of[to], thread[to] = types[row["type"]], threads[row["thread"]]
        activity[to], related[to] = ids[row["activity"]], ids[row["related"]]
        if row["table"] >= 0:
            for word in range(WORDS):
                kept[to, word] = own_kept[row["kept"], word]
