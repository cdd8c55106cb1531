"""`etwnav report`."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from navigator.cli.app import command
from navigator.cli.call import Call
from navigator.cli.output import say

NoMarks = Annotated[bool, typer.Option("--no-marks", help="Leave out the marks and their notes.")]


class ReportFormat(StrEnum):
    text = "text"
    json = "json"


@command("report", "etwnav report lab.etl", "etwnav report lab.etl --format json")
def report(
    call: Call,
    format: Annotated[
        ReportFormat, typer.Option(case_sensitive=False, help="How to print the report.")
    ] = ReportFormat.text,
) -> None:
    """Say what was captured and what is wrong in it, worst first, with the commands that dig in."""
    from navigator.report.formats import report_object, report_text

    with call.working() as selection:
        text = report_text(selection) if format == "text" else json.dumps(report_object(selection), indent=2)
    say(*text.rstrip("\n").split("\n"))
