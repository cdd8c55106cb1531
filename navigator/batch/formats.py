"""Writes the table of a batch. Each format starts as early as it can know its columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from decoders.base.atomic import atomic_file
from decoders.base.errors import FileError
from navigator.batch.results import Result
from navigator.batch.table import (
    ERROR_COLUMN,
    TRACE_COLUMN,
    all_columns,
    frames_of,
    joined_columns,
    typed_frames,
)
from navigator.export import check_path
from navigator.export.tabular import SUFFIXES, write_parquet
from navigator.tables import Column
from navigator.tables.core.files import write_table

if TYPE_CHECKING:
    import polars as pl

PAGE_ROWS = 1000
"""A table for people waits for so many rows, so that its columns line up."""
CSV_WAIT_ROWS = 100_000


def write_jsonl(results: Iterable[Result], stream: BinaryIO) -> None:
    """A row has only the keys of its own trace, so each trace is written as soon as it is its turn."""
    for result in results:
        columns = [TRACE_COLUMN, *([ERROR_COLUMN] if result.outcome.error else result.outcome.columns)]
        write_table(frames_of(result, columns), columns, stream, "jsonl")
        stream.flush()


def write_csv(results: Iterable[Result], declared: Sequence[Column], stream: BinaryIO) -> None:
    """The header needs every trace's columns. A long table starts with the `declared` ones, if it can."""
    rest = iter(results)
    first, is_all = _take(rest, CSV_WAIT_ROWS)
    names = {column.name for column in declared}
    if not is_all and any(column.name not in names for each in first for column in each.outcome.columns):
        first, is_all = [*first, *rest], True
    columns = all_columns(first, () if is_all else declared)

    def frames() -> Iterator[pl.DataFrame]:
        for result in chain(first, rest):
            if not is_all and any(column.name not in names for column in result.outcome.columns):
                raise FileError(f"{result.name} has columns that the header lacks; write to a file with -o")
            yield from frames_of(result, columns)

    write_table(frames(), columns, stream, "csv")


def pages(
    results: Iterable[Result], rows: int | None
) -> Iterator[tuple[list[Column], Iterator[tuple[object, ...]]]]:
    """For people: stretches of at least so many rows, or of all. A column stays once it has been needed."""
    rest, own, has_errors = iter(results), list[Column](), False
    while page := (list(rest) if rows is None else _take(rest, rows)[0]):
        if page := [result for result in page if result.row_count]:
            own = joined_columns([own, *map(_shown_columns, page)])
            has_errors |= any(result.outcome.error for result in page)
            columns = [TRACE_COLUMN, *own, *([ERROR_COLUMN] if has_errors else [])]
            yield columns, _rows_of(page, columns)


def _shown_columns(result: Result) -> list[Column]:
    return [column for column in result.outcome.columns if column.name not in result.outcome.hidden]


def _rows_of(page: list[Result], columns: list[Column]) -> Iterator[tuple[object, ...]]:
    for result in page:
        for frame in frames_of(result, columns):
            yield from frame.iter_rows()


def _take(results: Iterator[Result], rows: int) -> tuple[list[Result], bool]:
    """The first results that have so many rows between them, and whether there were too few."""
    taken, count = [], 0
    for result in results:
        taken.append(result)
        if (count := count + result.row_count) >= rows:
            return taken, False
    return taken, True


def check_output(path: Path, *, overwrite: bool) -> None:
    """Before the run, which may take hours."""
    check_path(path, overwrite=overwrite, suffixes=SUFFIXES)


def write_file(results: Iterable[Result], path: Path, *, overwrite: bool) -> None:
    """In the format of its extension. The file appears whole or not at all."""
    suffix = path.suffix.lower()
    try:
        with atomic_file(path) as unfinished:
            if suffix == ".parquet":
                write_parquet(typed_frames(list(results)), unfinished)
            else:
                with unfinished.open("wb") as stream:
                    if suffix == ".csv":
                        write_csv(results, (), stream)
                    else:
                        write_jsonl(results, stream)
            check_output(path, overwrite=overwrite)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error
