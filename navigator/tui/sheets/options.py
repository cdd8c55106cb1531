"""A table's options as they are typed and completed. No UI here."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from itertools import chain

from decoders.base.errors import UsageError
from navigator.query.columns import column_names
from navigator.tables import Parameter, Question, Takes, all_tables, parse_question
from navigator.tables.core.parameters import SORT
from navigator.tables.core.registry import options_of
from navigator.tui.neighbours import why_no_activity
from navigator.tui.state import State


def typed_question(text: str, state: State) -> Question:
    """A table that needs an activity and is given none takes the cursor's."""
    try:
        return parse_question(text)
    except UsageError as error:
        words = text.split()
        table = all_tables().get(words[0].lower()) if words else None
        if table and "unrecognized arguments" in str(error):
            flags = ", ".join(each.flag for each in options_for(table.name))
            raise UsageError(f"{error}. It takes {flags}. The key & filters, and e exports") from None
        needed = (
            [each for each in table.parameters if each.required and each.takes is Takes.ACTIVITY]
            if table
            else []
        )
        ways = [flag for each in needed for way in (each, *each.unless) for flag in way.spellings]
        if not needed or any(word.partition("=")[0] in ways for word in words):
            raise
    if state.node < 0:
        raise UsageError(f"{words[0]} needs an activity. {why_no_activity(state.model)}")
    return parse_question(f"{text} {shlex.join(needed[0].words(state.model.names.id(state.node)))}")


def options_for(command: str) -> list[Parameter]:
    table = all_tables().get(command.lower())
    return [*options_of(table), SORT] if table else []


def with_option(words: Sequence[str], option: Parameter, value: str | None) -> tuple[str, str]:
    """The command with one option replaced, or for None removed, and the others that had to make way.

    A flag's value is the empty text.
    """
    command, others = words[0], []
    for each in options_for(command):
        if each != option and each.flag in words:
            at = words.index(each.flag)
            others.append(list(words[at : at + (1 if each.takes is Takes.NOTHING else 2)]))
    new = [] if value is None else [option.flag] if option.takes is Takes.NOTHING else [option.flag, value]
    kept = others
    if new and _table_of([command, *new]):
        kept = [other for other in others if _table_of([command, *other, *new])]
    # Another table has other columns to sort by.
    if _table_of([command, *chain(*kept), *new]) not in (None, _table_of(words)):
        kept = [other for other in kept if other[0] != SORT.flag]
    dropped = [other for other in others if other not in kept]
    return shlex.join([command, *chain(*kept), *new]), shlex.join(chain(*dropped)) if new else ""


def _table_of(words: Sequence[str]) -> str | None:
    """None where the options are refused."""
    try:
        return parse_question(shlex.join(words)).table.name
    except UsageError:
        return None


def place_of_error(query: str, complaint: str) -> int:
    """Where the parser stopped, or the name that the complaint is about stands. -1 if it tells neither."""
    if column := re.search(r"at Line: 1, Column: (\d+)", complaint):
        return len(query) - len(query.lstrip()) + int(column[1]) - 1
    name = re.search(r"there is no (?:table|column) '(.+?)'", complaint)
    found = name and re.search(rf"(?<!\w){re.escape(name[1])}(?!\w)", query)
    return found.start() if found else -1


def complete_options(state: State, sortable: Sequence[str], before: str) -> tuple[int, list[str]]:
    """A table's name, then its options, their choices, and the names of columns."""
    begun = re.split(r"[\s,]", before)[-1]
    start, words = len(before) - len(begun), re.sub(r"\S*$", "", before).split()
    options = options_for(words[0]) if words else []
    last = next((each for each in options if words[-1] in each.spellings), None)
    candidates: Sequence[str]
    if not words:
        candidates = list(all_tables())
    elif last is None or last.takes is Takes.NOTHING:
        candidates = [each.flag for each in options]
    elif last is SORT:
        candidates = sortable
    else:
        candidates = column_names(state.model) if last.takes is Takes.NAMES else last.choices
    return start, [each for each in candidates if each.casefold().startswith(begun.casefold())]


def complete_sql(state: State, before: str) -> tuple[int, list[str]]:
    """The names of tables, and of the columns and fields that they may have."""
    start = len(re.sub(r"\w*$", "", before))
    tables = all_tables()
    names = list(tables)
    if before[:start].split()[-1:] not in (["from"], ["FROM"], ["join"], ["JOIN"]):
        names = [column.name for table in tables.values() for column in table.columns]
        names += state.model.payloads.field_names
    spelled = (name if name.isidentifier() else f'"{name}"' for name in dict.fromkeys(names))
    return start, sorted(
        name for name in spelled if name.strip('"').casefold().startswith(before[start:].casefold())
    )
