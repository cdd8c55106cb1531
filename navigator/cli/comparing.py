"""The work of `etwnav compare`, which other commands need not load."""

import sys
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import typer
from rich.cells import cell_len

from decoders.base.errors import UsageError
from navigator.base.printable import printable
from navigator.base.units import counted
from navigator.cli.call import Call
from navigator.cli.output import aligned_line, for_stream, note_limit, progress_bar, say, warn, write_frames
from navigator.cli.pipes import until_the_reader_leaves
from navigator.compare import GATE_EXIT_CODE, Measures, failing, measure, parse_threshold, phrases
from navigator.compare.change import SIDES, Change
from navigator.compare.judging import LEAST_CHANGE_PERCENT
from navigator.compare.ranking import is_notable
from navigator.compare.table import Comparison, check_sort
from navigator.model import Model
from navigator.query import FilterError, Selection

_WIDTH, _NAME_AT, _LEAST_NAME_WIDTH = 80, 1, 20
_SHOWN_ROWS, _NAMED_FAILURES = 15, 5


def run_comparison(
    call: Call,
    fail_over: str | None,
    keys: Sequence[str],
    format: str,
    limit: int | None,
    *,
    show_all: bool,
    count: bool,
) -> None:
    threshold = None if fail_over is None else parse_threshold(fail_over)
    check_sort(keys)
    # The shell makes two words of an unquoted `20 %`.
    paths = [path for path in call.traces if threshold is None or str(path) != "%"]
    if len(paths) != len(SIDES):
        advice = "put the files of one capture in a folder, or use batch for many runs" if paths[2:] else ""
        raise UsageError(
            f"compare takes two traces, BEFORE and AFTER, not {len(paths)}" + (advice and f"; {advice}")
        )
    sides = [replace(call, traces=[path]) for path in paths]
    for side in sides:
        _ = side.inputs  # A wrong second path fails before the wait for the first index.
    comparison = Comparison.of(*map(_measured, SIDES, sides))
    ranked = comparison.rows()
    rows = ranked.sorted_by(keys) if keys else ranked
    # The exit code of a gate must not depend on whether anybody reads on.
    with until_the_reader_leaves():
        if count:
            say(str(len(rows)))
        elif format == "table":
            _say_for_people(comparison, comparison.in_order_of(rows), show_all, limit)
        else:
            write_frames(rows.batches(rows.for_scripts, limit), rows.for_scripts, format)
            note_limit(limit, len(rows))
    with until_the_reader_leaves():
        call.tell(rows.notes if format == "table" and not count else rows.remarks)
    if threshold is None:
        return
    comparison.check_for_gate(is_filtered=bool(call.text))
    failures = list(compress(comparison.changes, failing(ranked.frame(), threshold)))
    with until_the_reader_leaves():
        _say_failures(failures, threshold)
    if failures:
        raise typer.Exit(GATE_EXIT_CODE)


def _measured(name: str, side: Call) -> Measures:
    """One trace is open at a time."""
    with progress_bar() as progress:
        model = Model(side.inputs, progress)
        model.progress = progress
        try:
            measures = measure(Selection(model, side.text, progress=progress))
        except FilterError:
            warn(f"the filter does not fit the trace {name}, {model.title}")
            raise
    with until_the_reader_leaves():
        for text in model.warnings:
            warn(f"warning: {name}: {text}")
    model.close()
    return measures


def _say_for_people(comparison: Comparison, changes: list[Change], show_all: bool, limit: int | None) -> None:
    listed = changes if show_all else list(filter(is_notable, changes))
    shown = listed[: _SHOWN_ROWS if limit is None and not show_all else limit]
    say(*_wrapped(phrases.headline(comparison.changes), _WIDTH))
    if shown:
        say("", *_table_lines(shown), "")
    more = f" Showing {len(shown):,}; --all shows every row." if len(shown) < len(listed) else ""
    guess = " ~ marks a guess." if any(change.is_assumed for change in shown) else ""
    if changes:
        say(*_wrapped(f"{phrases.tally(changes)}.{guess}{more}", _WIDTH))


def _as_printed(text: str) -> str:
    """With the escapes that the stream would add, since they take room."""
    encoding = sys.stdout.encoding or "utf-8"
    return for_stream(printable(text), sys.stdout).encode(encoding, "backslashreplace").decode(encoding)


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    plain = _as_printed(text)
    # textwrap counts characters, and one of an East Asian script takes two cells.
    width = width if cell_len(plain) == len(plain) else width // 2
    return textwrap.wrap(plain, width, subsequent_indent=indent, break_on_hyphens=False)


def _table_lines(changes: Sequence[Change]) -> list[str]:
    """A long name goes on in the next lines."""
    table = [list(phrases.TITLES), *map(phrases.cells, changes)]
    table = [list(map(_as_printed, row)) for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    room = _WIDTH - sum(widths) + widths[_NAME_AT] - 2 * (len(widths) - 1)
    widths[_NAME_AT] = min(widths[_NAME_AT], max(room, _LEAST_NAME_WIDTH))
    right, lines = [False, False, False, True, True, True], []
    for row in table:
        name = row[_NAME_AT]
        row[_NAME_AT], *rest = (
            [name] if cell_len(name) <= widths[_NAME_AT] else _wrapped(name, widths[_NAME_AT], "  ")
        )
        lines += [
            aligned_line(row, widths, right),
            *(aligned_line(["", part], widths, right) for part in rest),
        ]
    return lines


def _say_failures(failures: list[Change], threshold: float) -> None:
    if threshold < LEAST_CHANGE_PERCENT:
        warn(f"a change of less than {LEAST_CHANGE_PERCENT:g}% is never called, whatever --fail-over says")
    if not failures:
        return
    warn(f"worse by more than {threshold:g}%, in {counted(len(failures), 'row')}:")
    for change in failures[:_NAMED_FAILURES]:
        warn(f"  {phrases.full_name(change)}: {phrases.figure_text(change)}")
    if failures[_NAMED_FAILURES:]:
        warn(f"  and {len(failures) - _NAMED_FAILURES:,} more")
