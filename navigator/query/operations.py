"""Filters where the rows are I/O operations."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from decoders.base.arrays import Array, take
from decoders.etl.layout import NO_ID
from decoders.schemas.status import STATUS_NAMES
from navigator.base.spelling import suggestion
from navigator.query import compare
from navigator.query.columns.io import PATH
from navigator.query.columns.origin import PROCESS
from navigator.query.compare import Context, note_if_absent, test_texts
from navigator.query.own_columns import OwnColumn, OwnRows, own_numbers
from navigator.query.selection import Selection
from navigator.query.syntax import Test, Word
from navigator.system.descriptions import file_name
from navigator.system.io.combined import all_io, issuing_processes
from navigator.system.io.operations import KIND_NAMES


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

    def kind(_: Context, test: Test) -> Array:
        found = test_texts(KIND_NAMES, test)
        if test.operator == "==" and not found.any():
            hint = suggestion(test.value.text, KIND_NAMES) or f"; the kinds are {', '.join(KIND_NAMES)}"
            raise test.value.error(f"unknown kind {test.value.text!r}{hint}")
        return found[own.kind]

    def status(word: Word) -> compare.Number:
        code = STATUS_NAMES["ntstatus"].number_named(word.text)
        return compare.number(word) if code is None else code

    columns = {
        "file": OwnColumn(file),
        "path": OwnColumn(file),
        "kind": OwnColumn(kind),
        "process": OwnColumn(process, is_sparse=False),
        "pid": OwnColumn(own_numbers(own.pid, NO_ID), is_sparse=False),
        "tid": OwnColumn(own_numbers(own.tid, NO_ID), is_sparse=False),
        "duration": OwnColumn(own_numbers(own.duration_ns, read=compare.duration)),
        "bytes": OwnColumn(own_numbers(own.bytes)),
        "disk": OwnColumn(own_numbers(own.disk)),
        "status": OwnColumn(own_numbers(own.status, read=status)),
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
