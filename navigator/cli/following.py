"""`events --follow`: prints the events of a running capture as they are flushed."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from decoders.base.errors import UsageError
from decoders.etl.reader import TraceChangedError
from navigator.cli.call import Call
from navigator.cli.output import progress_bar, say_rows, warn
from navigator.live.start import wait_for_headers
from navigator.live.stream import EventStream, can_pass_too_early
from navigator.live.trace import LiveTrace
from navigator.query.syntax import check_syntax
from navigator.tables import Column, Question, Rows
from navigator.tables.core.files import write_table
from navigator.tables.shared.array_field import ArrayField

if TYPE_CHECKING:
    import polars as pl

_ROWS_AT_ONCE = 1 << 17


def follow_events(call: Call, question: Question, format: str, limit: int | None, *, count: bool) -> None:
    if count or question.sort:
        raise UsageError(
            f"{'--count' if count else '--sort'} does not go with --follow, which has no last row"
        )
    check_syntax(call.text)
    wait_for_headers(call.traces, lambda note: call.tell([note]))
    with closing(_batches(call, question, format, limit)) as batches:
        if format == "table":
            filled = ((columns, frame) for columns, frames in batches for frame in frames if len(frame))
            if first := next(filled, None):
                parts = (part for _, frame in chain([first], filled) for part in frame.iter_slices())
                say_rows(first[0], (part.rows() for part in parts))
            return
        for number, (columns, frames) in enumerate(batches):
            write_table(frames, columns, sys.stdout.buffer, format, with_header=number == 0)


def _batches(
    call: Call, question: Question, format: str, limit: int | None
) -> Generator[tuple[list[Column], Iterator[pl.DataFrame]]]:
    """The columns and the rows of each update. What has been printed is flushed before the next."""
    inputs = call.inputs
    live = LiveTrace(inputs, holds_back=can_pass_too_early(call.text))
    with progress_bar() as progress:
        call.tell(live.read_more(progress))
    if not all(file.source.header.is_closed for file in live.files):
        call.tell(["following until the capture closes; Ctrl+C stops"])
    check = partial(ArrayField, name=question.given["expand"]) if "expand" in question.given else None
    for selection in EventStream(live, inputs, call.text, lambda note: call.tell([note]), check):
        rows = question.answer(selection)
        columns = rows.for_people if format == "table" else rows.for_scripts
        yield columns, _frames(rows, columns, len(rows) if limit is None else min(limit, len(rows)))
        sys.stdout.flush()
        call.tell(rows.remarks)
        if limit is not None and (limit := limit - len(rows)) <= 0:
            return


def _frames(rows: Rows, columns: list[Column], count: int) -> Iterator[pl.DataFrame]:
    """An update is read in one go, since each read has a fixed cost."""
    try:
        if count > _ROWS_AT_ONCE:
            yield from rows.batches(columns, count)
        else:
            yield rows.frame(columns, slice(count))
    except TraceChangedError:
        warn("warning: the file was replaced before its last events could be printed")
