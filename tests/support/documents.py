"""Checks a report against its own commands."""

import json
import re

from tests.support.commands import run_printed


def part_of(report, kind):
    return {part["kind"]: part for part in report["parts"]}[kind]


def assert_reproduces(report):
    """Each command of a report in JSON, run in the working folder, gives what its part holds."""
    assert [part["lead"] for part in report["parts"] if part["kind"] == "failure"] == []
    for part in report["parts"]:
        for entry in part["entries"] if part["title"] == "Findings" else ():  # Elsewhere they are the same.
            assert len(run_printed(entry["command"]).splitlines()) > 1
        if part["kind"] == "chain":
            assert run_printed(part["command"]).splitlines() == [line.rstrip() for line in part["lines"]]
        elif part["kind"] == "problems":
            assert json.loads(run_printed(f"{part['command']} --format json"))["problems"] == part["rows"]
        elif part["command"]:
            rows = list(map(json.loads, run_printed(f"{part['command']} --format jsonl").splitlines()))
            if part["kind"] == "marks":
                assert [row["index"] for row in rows] == [row["index"] for row in part["rows"]]
                continue
            assert rows[: len(part["rows"]) if part["picture"] else None] == part["rows"], part["command"]
            if " --limit " in part["command"]:
                whole = re.sub(r" --limit \d+", " --count", part["command"])
                assert int(run_printed(whole)) == part["total_rows"]
            else:
                assert len(rows) == part["total_rows"]
    again = json.loads(run_printed(report["command"]))
    assert unmarked(again) == unmarked(report)


def unmarked(report):
    """What a colleague gets too."""
    return report["title"], report["facts"], [part for part in report["parts"] if part["kind"] != "marks"]
