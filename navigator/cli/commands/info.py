"""`etwnav info`."""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

from navigator.base.printable import wrapped
from navigator.base.units import duration_text
from navigator.base.value_types import ValueType
from navigator.cli.app import command
from navigator.cli.call import Call, Limit
from navigator.cli.output import say, say_rows, warn, write_frames
from navigator.graph.kinds import KERNEL_LINK_KINDS, NETWORK_LINK_KINDS
from navigator.tables import Column

_NO_LOSS = ("undecoded", "bad_payloads", "unjoined_stacks", "schema_files", "no_packets", "carried_marks")
"""The problems that say nothing about which stretch of time each CPU's events cover."""
_EVENTS, _TIMES = (
    Column("events", ValueType.COUNT),
    [Column(name, ValueType.MOMENT) for name in ("first_ns", "last_ns")],
)
_PROVIDERS = [
    _EVENTS,
    Column("decoded", ValueType.COUNT),
    *_TIMES,
    Column("source", ValueType.TEXT),
    Column("name", ValueType.TEXT, heading="provider"),
]
_COVERAGE = [Column("machine", ValueType.INTEGER), Column("cpu", ValueType.INTEGER), _EVENTS, *_TIMES]


class InfoFormat(StrEnum):
    table = "table"
    json = "json"
    jsonl = "jsonl"
    csv = "csv"


@command("info", "etwnav info lab.etl", "etwnav info lab.etl --format json")
def info(
    call: Call,
    format: Annotated[
        InfoFormat, typer.Option(case_sensitive=False, help="How to print the facts.")
    ] = InfoFormat.table,
    limit: Limit = None,
) -> None:
    """Show a trace's facts, providers and problems."""
    from navigator.report.info import info

    with call.working() as selection:
        facts, selected = info(selection.model, selection.progress), selection.events
    if selected is not None:
        facts["selected"] = int(selected.sum())
    if limit is not None and limit < len(facts["providers"]):
        warn(f"showing {limit} of {len(facts['providers'])} providers")
        del facts["providers"][limit:]
    if format == "csv":
        import polars as pl

        flat = {
            key: json.dumps(value) if isinstance(value, list | dict) else value
            for key, value in facts.items()
        }
        write_frames([pl.from_dicts([flat])], [], "csv")
    elif format == "table":
        _say_facts(facts)
    else:
        say(*json.dumps(facts, indent=2 if format == "json" else None).split("\n"))


def _say_facts(facts: dict[str, Any]) -> None:
    for file in facts["files"]:
        system = f"Windows {file['os_version']}, {8 * file['pointer_size']}-bit"
        say(f"{file['name']}: {system}, {file['clock']} clock, session {file['session']}")
    if facts["simulated"]:
        say("This trace is simulated.")
    kernel_links, network_links = (
        sum(facts["links_by_kind"][kind] for kind in names)
        for names in (KERNEL_LINK_KINDS, NETWORK_LINK_KINDS)
    )
    no_ids = "" if facts["activity_ids"] else " (this trace has no activity IDs)"
    lines = {
        "events": f"{facts['events']:,} ({facts['decoded']:,} decoded, {facts['events_lost']:,} lost)",
        "selected": f"{facts['selected']:,}" if "selected" in facts else "",
        "cpus": facts["cpus"],
        "start": facts["start"],
        "length": duration_text(facts["last_ns"] - facts["first_ns"]),
        "activities": f"{facts['activities']:,}{no_ids}",
        "links": f"{facts['links']:,}" + (f" ({facts['returns']:,} returns)" if facts["returns"] else ""),
        "spans": f"{facts['spans']:,}",
        "kernel": f"{facts['kernel_activities']:,} ISRs, DPCs and thread runs; {kernel_links:,} links",
        "network": f"{network_links:,} links" if network_links else "",
    }
    say("", *(f"{name:<11} {value}" for name, value in lines.items() if value), "")
    _say_records(_PROVIDERS, facts["providers"])
    if any(problem["name"] not in _NO_LOSS for problem in facts["problems"]):
        say("")
        has_machines = len({file["machine"] for file in facts["files"]}) > 1
        _say_records(_COVERAGE if has_machines else _COVERAGE[1:], facts["coverage"])
    sections = {
        "Problems": [f"{item['name']} ({item['count']:,}): {item['message']}" for item in facts["problems"]],
        "Undecoded": [f"{item['name']}: {item['advice']}" for item in facts["providers"] if item["advice"]],
        "Not captured": facts["not_captured"],
    }
    for title, items in sections.items():
        if items:
            say("", title, *(line for item in items for line in wrapped(item, "  ", "    ")))


def _say_records(columns: Sequence[Column], records: list[dict[str, Any]]) -> None:
    say_rows(columns, [[[record[column.name] for column in columns] for record in records]])
