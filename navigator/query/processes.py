"""Filters where the rows are processes."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, take
from navigator.query.columns.origin import PROCESS
from navigator.query.compare import Context, note_if_absent, test_texts
from navigator.query.own_columns import OwnColumn, OwnRows, own_numbers
from navigator.query.selection import Selection
from navigator.query.syntax import Test
from navigator.system.process_list import process_list, processes_of_events


def select_processes(selection: Selection) -> Array:
    """The ascending positions in `process_list` of those that pass."""
    model, listed = selection.model, process_list(selection.model)
    own, time_ns = listed.processes, model.timeline.time_ns

    def given(texts: list[str]) -> Array:
        return np.array(list(map(bool, texts)), np.bool_)

    def name(context: Context, test: Test) -> Array:
        found = PROCESS.matching(model, listed.names, test) & given(listed.names)
        note_if_absent(context, found, "process", test, listed.names)
        return np.asarray(found)

    def with_events(events: Array) -> Array:
        numbers = processes_of_events(model, np.flatnonzero(events))
        return np.bincount(numbers + 1, minlength=len(own) + 1)[1:] > 0

    def with_text(text: str) -> Array:
        texts = zip(listed.names, listed.command_lines, strict=True)
        return np.array(
            [text in name.casefold() or text in line.casefold() for name, line in texts], np.bool_
        )

    lines = listed.command_lines
    columns = {
        "name": OwnColumn(name, is_sparse=False),
        "process": OwnColumn(name, is_sparse=False),
        "pid": OwnColumn(own_numbers(own.pid.astype(np.int64))),
        "parent_pid": OwnColumn(own_numbers(own.parent_pid)),
        "command_line": OwnColumn(lambda _, test: test_texts(lines, test) & given(lines)),
    }
    start_ns = time_ns[np.maximum(own.start_row, own.since_row).clip(max=len(time_ns) - 1)]
    end_ns = np.where(own.was_alive, take(time_ns, own.end_row, time_ns[-1]), np.iinfo(np.int64).min)
    return OwnRows(columns, start_ns, end_ns, with_events, with_text).passing(selection)
