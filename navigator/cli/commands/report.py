"""`etwnav report`."""

import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from decoders.base.errors import UsageError
from navigator.cli.app import command
from navigator.cli.call import Call
from navigator.cli.output import say, warn
from navigator.query import Selection

NoMarks = Annotated[bool, typer.Option("--no-marks", help="Leave out the marks and their notes.")]


class ReportFormat(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    html = "html"


@command(
    "report",
    "etwnav report lab.etl",
    "etwnav report lab.etl --format json",
    "etwnav report lab.etl -o lab.html",
    "etwnav report lab.etl -a 1000 --links all -o packet.md",
    'etwnav report lab.etl --run "dpcisr --by routine" --format markdown',
    "etwnav report lab.etl --before lab.etl -o changes.html",
)
def report(
    call: Call,
    format: Annotated[
        ReportFormat | None,
        typer.Option(
            case_sensitive=False,
            metavar="text|json|markdown|html",
            help="By default that of the file's ending, or else text.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write it here. Ends in .html, .md, .json or .txt."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="With -o: replace the file if it exists.")] = False,
    activity: Annotated[
        str | None,
        typer.Option(
            "--activity",
            "-a",
            metavar="ACTIVITY",
            help="Report on this activity or span: its journey, its chain, and others of its name.",
        ),
    ] = None,
    links: Annotated[
        str | None, typer.Option(metavar="KINDS", help="With -a: the kinds of link that the chain follows.")
    ] = None,
    run: Annotated[
        list[str] | None,
        typer.Option(metavar="COMMAND", help="Report on this table, given with its options. Repeatable."),
    ] = None,
    before: Annotated[
        list[Path] | None, typer.Option(metavar="TRACE", help="Report on what changed since this trace.")
    ] = None,
    after: Annotated[
        list[Path] | None,
        typer.Option(metavar="TRACE", help="Report on what changed from here to this trace."),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", help="The rows of each table. By default 10, or with --run 100."),
    ] = None,
    no_marks: NoMarks = False,
) -> None:
    """Say what was captured and what is wrong in it, worst first, with the commands that dig in.

    As Markdown or HTML it is a page to send, with the marks and their notes.
    """
    from navigator.export import check_target, export_text
    from navigator.notes.marks import Marks, Notebook
    from navigator.report.topic import Topic
    from navigator.report.writing import format_of, report_page
    from navigator.tables.core.asking import parse_asked

    topic = Topic(activity, [parse_asked(text) for text in run or ()], links, limit, not no_marks)
    chosen = format_of(output, format) if output else format or ReportFormat.text
    if before and after:
        raise UsageError("give either --before or --after")
    other = replace(call, traces=before or after or []) if before or after else None
    if output:
        for each in filter(None, (call, other)):
            check_target(each.model, output, overwrite=force, suffixes=None)
    if other:
        from navigator.compare.sending import Compared

        own = Selection(call.model, call.text)
        with other.working() as second:
            compared = Compared.of(own, second, other_is_after=bool(after))
        topic = replace(topic, compared=compared)
    marks = Marks() if no_marks else Notebook(call.model).snapshot()
    with call.working() as selection:
        page = report_page(selection, topic, marks, chosen)
    call.tell(f"warning: {problem.message}" for problem in marks.problems)
    if output:
        export_text(call.model, page, output, overwrite=force)
        warn(f"wrote the report to {output}{marks.aside}")
    elif chosen == "text":
        say(*page.rstrip("\n").split("\n"))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(page.encode())  # A page is UTF-8, whatever the locale.
