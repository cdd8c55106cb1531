"""The report, as text and as an object for JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from navigator.base.printable import printable, wrapped
from navigator.base.units import duration_text
from navigator.graph.packets import assumed_packets
from navigator.inputs.command_line import command_line
from navigator.query import Selection
from navigator.report.finding import Finding
from navigator.report.overview import Overview, overview
from navigator.report.problems import problem_records
from navigator.report.sections import section_lines

_LABEL_WIDTH = 13


def command_of(finding: Finding, selection: Selection) -> str:
    evidence = finding.evidence
    return command_line(
        selection.model.inputs.request, evidence.command_filter(selection.text), evidence.command
    )


def held_text(finding: Finding) -> str:
    """Its rank's measure, if it has one."""
    return duration_text(finding.held_ns) if finding.held_ns else ""


def report_object(selection: Selection) -> dict[str, Any]:
    found, selected = overview(selection), selection.events
    facts = asdict(found.facts) | {
        "providers": [{"name": name, "events": n} for name, n in found.facts.providers]
    }
    return {
        "trace": selection.model.title,
        "simulated": selection.model.simulated,
        **facts,
        **({} if selected is None else {"selected": int(np.count_nonzero(selected))}),
        "findings": [
            {
                "kind": finding.kind,
                "text": finding.text,
                "command": command_of(finding, selection),
                "held_ns": finding.held_ns or None,
                "count": finding.count,
                "has_guess": finding.has_guess,
            }
            for finding in found.findings
        ],
        "clean": found.clean,
        "not_checked": [
            {"check": title, "needs": lack, "reason": reason} for title, lack, reason in found.unchecked
        ],
        "notes": [*found.failures, *found.notes],
        "problems": problem_records(selection.model, selection.progress),
    }


def report_text(selection: Selection) -> str:
    found = overview(selection)
    lines = [*_heading(selection, found), "", found.verdict + (":" if found.findings else ".")]
    for finding in found.findings:
        lines += wrapped(printable(finding.text), f"  {held_text(finding) or '-':>9}  ", " " * _LABEL_WIDTH)
        lines.append(f"{'':{_LABEL_WIDTH}}> {command_of(finding, selection)}")
    lines += ["", *_labelled(found.remarks), *section_lines(selection)]
    return "\n".join(map(printable, lines)) + "\n"


def _labelled(lines: list[tuple[str, str]]) -> list[str]:
    return [
        part
        for label, text in lines
        for part in wrapped(printable(text), label.ljust(_LABEL_WIDTH), " " * _LABEL_WIDTH)
    ]


def _heading(selection: Selection, found: Overview) -> list[str]:
    model, timeline, graph = selection.model, selection.model.timeline, selection.model.graph
    lines = [
        model.title + (" (simulated)" if model.simulated else ""),
        f"Events {len(timeline):,}   CPUs {timeline.lane_starts[-1]}   Activities {graph.activity_count:,}   "
        f"Spans {len(graph.spans):,}   DPCs and ISRs {len(graph.call_rows):,}",
        *_labelled(found.facts.lines),
    ]
    if guessed := len(assumed_packets(graph)):
        lines.append(
            f"Packets that are assumed, since content and not an ID joins their sightings: {guessed:,}."
        )
    if selection.events is not None:
        lines.append(f"The filter keeps {np.count_nonzero(selection.events):,} events.")
    return lines
