"""A command for every declared table, and `etwnav tables`."""

import inspect
from typing import Annotated, Any

import typer

from decoders.base.errors import UsageError
from navigator.base.printable import wrapped
from navigator.base.value_types import ValueType
from navigator.cli.app import command
from navigator.cli.call import Call, Count, Follow, Format, Limit, TableFormat
from navigator.cli.output import note_limit, say, say_rows, warn, write_frames
from navigator.cli.table_options import as_given, choice_of, keyword, option_type
from navigator.tables import Column, Question, Table, Takes, all_tables, ask
from navigator.tables.core.parameters import SORT
from navigator.tables.core.question import table_named
from navigator.tables.core.registry import options_of, variants_of


def _run(
    table: Table,
    call: Call,
    *,
    count: bool,
    format: str,
    limit: int | None,
    follow: bool = False,
    **options: Any,
) -> None:
    question = ask(table.name, **{name: as_given(value) for name, value in options.items()})
    question.check_filter(bool(call.text))
    if follow:
        from navigator.cli.following import follow_events

        follow_events(call, question, format, limit, count=count)
    elif format not in list(TableFormat):
        _say_text_format(call, question, format, limit, count=count)
    elif count:
        call.count(question.answer)
    else:
        call.show(question.answer, format, limit)


def _say_text_format(call: Call, question: Question, format: str, limit: int | None, *, count: bool) -> None:
    if question.table.draws:
        others = [*([SORT.flag] if question.sort else []), *([] if limit is None else ["--limit"])]
    else:
        others = [SORT.flag] if question.sort else []
    if others := [*others, *(["--count"] if count else [])]:
        raise UsageError(f"{others[0]} does not go with --format {format}")
    with call.working() as selection:
        lines, remarks = question.table.text_formats[format](selection, **question.given)
    say(*lines[:limit])
    note_limit(limit, len(lines))
    for remark in remarks:
        warn(remark)


def _add_command(table: Table) -> None:
    def run(call: Call, **arguments: Any) -> None:
        _run(table, call, **arguments)

    formats = choice_of("Format", [*TableFormat, *table.text_formats])
    parameters = [
        inspect.Parameter("call", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=Call),
        *(
            keyword(option.name, option_type(option), False if option.takes is Takes.NOTHING else None)
            for option in (*options_of(table), SORT)
        ),
        keyword("count", Count, False),
        keyword("format", Annotated[formats, *Format.__metadata__], formats.table),  # type: ignore[attr-defined]
        keyword("limit", Limit),
        *([keyword("follow", Follow, False)] if table.name == "events" else []),
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__doc__ = f"{table.about}\n\n{table.details}".strip()
    examples = [example for each in (table, *variants_of(table)) for example in each.examples]
    command(table.name, *examples, hidden=bool(table.variant_of))(run)


for _table in all_tables().values():
    _add_command(_table)


@command("tables", "etwnav tables", "etwnav tables spans", "etwnav tables --format jsonl")
def tables(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[TABLE]...", help="Show the columns of these.")
    ] = None,
    format: Format = TableFormat.table,
) -> None:
    """List the tables. Each is a command, a view in SQL, and a sheet in the navigator."""
    listed = [table_named(name) for name in names] if names else list(all_tables().values())
    if format != "table":
        import polars as pl

        write_frames([pl.from_dicts(list(map(_described, listed)), infer_schema_length=None)], [], format)
    elif names:
        for table in listed:
            _say_columns(table)
    else:
        say_rows(
            [Column(name, ValueType.TEXT) for name in ("name", "about")],
            [[(table.name, table.about) for table in listed]],
        )


def _described(table: Table) -> dict[str, Any]:
    return {
        "name": table.name,
        "about": table.about,
        "columns": [
            {
                "name": column.name,
                "type": column.type.value,
                "unit": column.type.unit,
                "meaning": column.meaning,
            }
            for column in table.listed_columns
        ],
        "key": list(table.key),
        "parameters": [
            {"name": item.name, "about": item.about, "choices": list(item.choices), "required": item.required}
            for item in options_of(table)
        ],
        "command": " ".join(Question(table, {}).words),
    }


def _say_columns(table: Table) -> None:
    described = _described(table)
    say(*wrapped(f"{table.name}: {table.about} {table.details}", "", "  "), "")
    titles = ("name", "type", "unit", "meaning")
    say_rows(
        [Column(title, ValueType.TEXT) for title in titles],
        [[[column[title] for title in titles] for column in described["columns"]]],
    )
    say("", *(f"  {example}" for example in table.examples), "")
