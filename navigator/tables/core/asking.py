"""A table or an SQL query, as it is typed and as it is asked."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from decoders.base.errors import UsageError
from navigator.query import Selection
from navigator.tables.core.parameters import SORT
from navigator.tables.core.question import Question, parse_question
from navigator.tables.core.rows import Rows
from navigator.tables.core.sql import run_query, tables_in


@dataclass(frozen=True)
class SqlQuery:
    """It is asked as a `Question` is."""

    text: str
    sort: Sequence[str] = ()

    def answer(self, selection: Selection) -> Rows:
        rows = run_query(selection, self.text)
        return rows.sorted_by(self.sort) if self.sort else rows

    @property
    def words(self) -> list[str]:
        return ["sql", self.text, *(["--sort", ",".join(self.sort)] if self.sort else [])]


def parse_asked(text: str) -> Question | SqlQuery:
    """As `parse_question`, but it also takes `sql "QUERY"`, with or without `--sort`."""
    if text.split()[:1] != ["sql"]:
        return parse_question(text)
    try:
        words = shlex.split(text)[1:]
    except ValueError as error:
        raise UsageError(f"cannot read {text!r}: {str(error).lower()}") from None
    if len(words) != 1 and (len(words), words[1:2]) != (3, [SORT.flag]):
        raise UsageError("sql takes one query in quotes, as in sql 'SELECT * FROM spans', and perhaps --sort")
    tables_in(words[0])  # A wrong query fails before the wait for an index.
    return SqlQuery(words[0], SORT.checked(words[2]) if words[1:] else ())
