"""Filters where the rows are I/O operations."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array, take
from decoders.etl.layout import NO_ID
from navigator.query.columns import COLUMNS
from navigator.query.columns.io import PATH
from navigator.query.columns.origin import PROCESS
from navigator.query.compare import Context, note_if_absent, test_texts
from navigator.query.own_columns import OwnColumn, OwnRows, own_codes, own_numbers, own_statuses, own_times
from navigator.query.selection import Selection
from navigator.query.syntax import Comparison, Test
from navigator.system.descriptions import file_name
from navigator.system.io.combined import all_io, issuing_processes
from navigator.system.io.operations import KIND_NAMES, LEVEL_NAMES, LEVEL_OF_KIND


def select_operations(selection: Selection, only: Collection[str] | None = None) -> Array:
    """The ascending positions in `all_io` of those that pass. Names outside `only` are left to the events."""
    model = selection.model
    io = all_io(model)
    own = io.operations

    def file(context: Context, test: Test) -> Array:
        found = PATH.matching(model, io.paths, test)
        if test.operator == "==" and not found.any():
            note_if_absent(context, found, "file with I/O", test, list(map(file_name, io.paths)))
        return take(found, own.file, False)

    def process(context: Context, test: Test) -> Array:
        return take(PROCESS.named(context, test), issuing_processes(model, own, slice(None)), False)

    def name(context: Context, test: Test) -> Array:
        names = list(map(file_name, io.paths))
        found = test_texts(names, test)
        note_if_absent(context, found, "file with I/O", test, names)
        return take(found, own.file, False)

    def is_of_files(context: Context, node: Comparison) -> bool:
        """Where no file has the name, an event's will do, as when the filter comes from the event list."""
        quiet = replace(context, notes=[])
        return any(name(quiet, test).any() for test in node.tests) or not any(
            COLUMNS["name"].test(quiet, test).any() for test in node.tests
        )

    def logged_file(_: Context, test: Test) -> Array:
        return take(test_texts(io.logged_paths, test), own.file, False)

    columns = {
        "file": OwnColumn(file),
        "path": OwnColumn(file),
        "name": OwnColumn(name, takes=is_of_files),
        "logged_file": OwnColumn(logged_file),
        "kind": own_codes("kind", KIND_NAMES, lambda: own.kind),
        "level": own_codes("level", LEVEL_NAMES, lambda: LEVEL_OF_KIND[own.kind])._replace(
            takes=lambda _, node: all(test.value.text.casefold() in LEVEL_NAMES for test in node.tests)
        ),
        "evidence": own_codes(
            "evidence",
            ("exact", "assumed"),
            lambda: (own.is_file_assumed | own.is_thread_assumed).astype(np.int8),
        ),
        "process": OwnColumn(process, is_sparse=False),
        "pid": OwnColumn(own_numbers(own.pid, NO_ID), is_sparse=False),
        "tid": OwnColumn(own_numbers(own.tid, NO_ID), is_sparse=False),
        **own_times("start", lambda: own.start_ns, np.iinfo(np.int64).min),
        **own_times("duration", lambda: own.duration_ns),
        "offset": OwnColumn(own_numbers(own.offset)),
        "bytes": OwnColumn(own_numbers(own.bytes)),
        "disk": OwnColumn(own_numbers(own.disk)),
        "status": own_statuses(own.status),
    }
    return OwnRows(
        columns if only is None else {name: columns[name] for name in only},
        own.start_ns,
        own.end_ns,
        lambda events: events[own.rows] | take(events, own.other_row, False),
        lambda text: take(
            np.array([text in path.casefold() for path in io.paths], np.bool_), own.file, False
        ),
    ).passing(selection)
