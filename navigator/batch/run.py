"""The command that a batch runs on each trace: a table, `sql`, `report`, `info` or `compare`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from decoders.base.errors import UsageError
from navigator.base.spelling import suggestion
from navigator.base.units import counted
from navigator.base.value_types import ValueType
from navigator.batch.report_rows import finding_rows, info_rows
from navigator.batch.words import split_words, take_options
from navigator.inputs.request import Request
from navigator.query import Selection, with_options
from navigator.query.syntax import all_of, check_syntax
from navigator.tables import Column, Parameter, Question, Rows, Takes, all_tables, parse_question, run_query
from navigator.tables.core.parameters import SORT
from navigator.tables.core.rows import no_events
from navigator.tables.core.sql import tables_in

if TYPE_CHECKING:
    from navigator.batch.comparing import Baseline

_OTHER_COMMANDS = ("sql", "report", "info", "compare")
_PATH_OPTIONS = ("--schemas", "--rules", "--symbols")
_SHARED_OPTIONS = ("-f", "--filter", "--cpu", "--keyword", "--limit", SORT.flag, *_PATH_OPTIONS)
_BATCH_OPTIONS = ("--format", "-o", "--output", "--force", "--jobs", "--scheduler", "--memory", "--threads")
_LIMIT = Parameter("limit", Takes.COUNT, "")
_COUNT = Column("count", ValueType.COUNT)


@dataclass(frozen=True)
class Answer:
    rows: Rows
    count: int
    """Of the first rows, which are the ones to give."""
    gate_failure: str = ""


@dataclass(frozen=True)
class Run:
    """Checked as far as it can be without a trace. It pickles."""

    command: str
    words: Sequence[str]
    """The command's own arguments and options."""
    filter: str
    sort: Sequence[str]
    limit: int | None
    counts: bool
    baseline: Baseline | None = None

    @property
    def question(self) -> Question:
        return parse_question(shlex.join([self.command, *self.words]))

    @property
    def declared_columns(self) -> Sequence[Column]:
        """Some or all of these are what the command gives, unless its options name columns."""
        return () if self.command in _OTHER_COMMANDS else self.question.table.listed_columns

    def answer(self, selection: Selection, *, for_people: bool) -> Answer:
        if self.baseline:
            rows, failure = self.baseline.rows(
                selection, self.sort, for_people=for_people and not self.counts
            )
        else:
            rows, failure = self._rows(selection), ""
            rows = rows.sorted_by(self.sort) if self.sort else rows
        if self.counts:
            return Answer(_count_of(rows), 1, failure)
        if self.limit is None or len(rows) <= self.limit:
            return Answer(rows, len(rows), failure)
        more = f"showing the first {counted(self.limit, 'row')}; there are more"
        return Answer(replace(rows, remarks=[*rows.remarks, more]), self.limit, failure)

    def _rows(self, selection: Selection) -> Rows:
        match self.command:
            case "sql":
                needs_all = self.limit is None or self.sort or self.counts
                return run_query(selection, self.words[0], None if needs_all else (self.limit or 0) + 1)
            case "report":
                return finding_rows(selection)
            case "info":
                return info_rows(selection)
        return self.question.answer(selection)


def _count_of(rows: Rows) -> Rows:
    import polars as pl

    frame = pl.DataFrame({_COUNT.name: [len(rows)]})
    return Rows.of_frame(frame, no_events, columns=[_COUNT], remarks=rows.remarks)


def parse_run(text: str, request: Request, filter_text: str = "") -> tuple[Run, Request]:
    """Also the request, with the schemas, rules and symbols that the text adds. So does its filter add."""
    command, *words = split_words(text) or [""]
    command = command.lower()
    _check_command(command)
    for word in words:
        if (option := word.partition("=")[0]) in _BATCH_OPTIONS:
            raise UsageError(f"{option} is for the whole batch, so it goes outside the quotes of --run")
    options, words = take_options(words, _SHARED_OPTIONS, ["--count"])
    filters = [text for text in (*options["-f"], *options["--filter"]) if text.strip()]
    is_narrowed = bool(filters or filter_text.strip() or options["--cpu"] or options["--keyword"])
    _check_words(command, words, is_narrowed=is_narrowed, has_own_filter=bool(filters))
    for each in filters:
        check_syntax(each)
    cpus, keywords = (",".join(options[name]) or None for name in ("--cpu", "--keyword"))
    run = Run(
        command,
        words,
        with_options(all_of(filter_text, *filters), cpus, keywords),
        SORT.checked(",".join(options[SORT.flag])) if options[SORT.flag] else (),
        _LIMIT.checked(options["--limit"][-1]) if options["--limit"] else None,
        bool(options["--count"]),
    )
    check_syntax(run.filter)
    if command == "compare":
        from navigator.batch.comparing import Baseline
        from navigator.compare.table import check_sort

        check_sort(run.sort)
        run = replace(run, baseline=Baseline.parse(words))
    return run, Request(
        request.paths, *([*getattr(request, name[2:]), *options[name]] for name in _PATH_OPTIONS)
    )


def _check_command(command: str) -> None:
    known = [*all_tables(), *_OTHER_COMMANDS]
    if command not in known:
        hint = suggestion(command, known) or "; etwnav tables lists the tables"
        raise UsageError(f"--run starts with a table, sql, report, info or compare, not {command!r}{hint}")


def _check_words(command: str, words: list[str], *, is_narrowed: bool, has_own_filter: bool) -> None:
    advice = "The traces go outside the quotes of --run"
    if has_own_filter:
        advice += ", and a filter with spaces needs quotes of its own: --run \"spans -f 'name == Tx'\""
    if command == "sql":
        if len(words) != 1:
            raise UsageError(
                "sql takes one query, in quotes of its own: --run \"sql 'SELECT count(*) FROM spans'\". "
                + advice
            )
        tables_in(words[0])
    elif command in _OTHER_COMMANDS:
        if words and command != "compare":
            raise UsageError(f"{command} does not take {words[0]!r} here. {advice}")
    else:
        try:
            question = parse_question(shlex.join([command, *words]))
        except UsageError as error:
            _, _, extra = str(error).partition("unrecognized arguments: ")
            if extra and not extra.startswith("-"):
                raise UsageError(f"{error}. {advice}") from None
            raise
        question.check_filter(is_narrowed)
