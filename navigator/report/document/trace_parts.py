"""The parts about the trace itself: its findings, its marks, its problems and a few short tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from decoders.base.problems import DESCRIPTIONS
from navigator.base.units import counted, seconds_text
from navigator.notes.marks import Marks
from navigator.query import Selection
from navigator.report.document.commands import Commands
from navigator.report.document.grids import shortened
from navigator.report.document.model import Entry, Grid, Heading, Part
from navigator.report.document.table_parts import Tables
from navigator.report.finding import Subject
from navigator.report.formats import held_text, mark_records
from navigator.report.overview import Overview
from navigator.report.problems import problem_records
from navigator.report.sections import errors_filter
from navigator.tables import ask

_MARKS_IN_A_COMMAND = 500


def findings_part(found: Overview, selection: Selection, commands: Commands, title: str) -> Part:
    entries = [
        Entry(
            finding.kind,
            held_text(finding),
            finding.headline,
            finding.detail,
            finding.has_guess,
            commands.line(finding.evidence.command, finding.evidence.command_filter(selection.text)),
        )
        for finding in found.findings
    ]
    return Part("findings", title, f"{found.verdict}.", entries, found.remarks)


def marks_part(selection: Selection, marks: Marks, commands: Commands) -> Part | None:
    """All marks, whatever the filter, since their notes are the sender's own words."""
    # The details of these name the sender's folders. A slice's own problems stand with the trace's.
    remarks = [
        f"{DESCRIPTIONS[each.name]} ({each.count:,})"
        if each.name == "absent_marks"
        else "The stored marks could not be read."
        for each in marks.problems
        if each.name != "carried_marks"
    ]
    if not (records := mark_records(selection, marks.notes)):
        return Part("marks", "Marks", remarks=remarks) if remarks else None
    is_marked = np.zeros(len(selection.model.timeline), np.bool_)
    is_marked[indexes := [record["index"] for record in records]] = True
    events = ask("events").answer(Selection(selection.model, within=is_marked))
    summaries = events.frame([column for column in events.columns if column.name == "summary"]).to_series()
    cells = [
        [
            record["note"],
            str(record["index"]),
            seconds_text(record["time_ns"]),
            *map(shortened, (record["name"], summary)),
        ]
        for record, summary in zip(records, summaries, strict=True)
    ]
    if outside := [str(record["index"]) for record in records if not record["selected"]]:
        remarks.append(
            f"The filter leaves out {counted(len(outside), 'marked event')}: {shortened(', '.join(outside))}."
        )
    if len(indexes) > _MARKS_IN_A_COMMAND:
        remarks.append(f"The command lists the first {_MARKS_IN_A_COMMAND} of these {len(indexes):,} events.")
    remarks.append(
        "The command lists the events. Their notes travel only in this report, or in an exported slice."
    )
    headings = [
        Heading("note"),
        Heading("index", True),
        Heading("time", True),
        Heading("name"),
        Heading("fields"),
    ]
    command = commands.line(["events"], f"index in ({', '.join(map(str, indexes[:_MARKS_IN_A_COMMAND]))})")
    return Part(
        "marks", "Marks", grid=Grid(headings, cells, records, len(records)), remarks=remarks, command=command
    )


def problems_part(selection: Selection, commands: Commands) -> Part:
    records, title = problem_records(selection.model, selection.progress), "Loss and problems"
    if not records:
        return Part("problems", title, "None.", command=commands.line(["info"]))
    cells = [[f"{record['count']:,}", record["message"]] for record in records]
    grid = Grid([Heading("count", True), Heading("problem")], cells, records, len(records))
    return Part("problems", title, grid=grid, command=commands.line(["info"]))


def short_tables(tables: Tables, subject: Subject) -> Sequence[tuple[str, Callable[[], Part]]]:
    """Titles, and the work for each table that the trace has events for."""
    graph, own = subject.model.graph, subject.profiler.events
    has_own_spans = own is not None and own[graph.spans.first_row(np.arange(len(graph.spans)))].any()
    others = tables.narrowed(subject.profiler.others) if has_own_spans else tables
    listed = [
        (
            "Slowest spans, by name" + (", less the profiler's" if has_own_spans else ""),
            others,
            ask("spans", summary=True, sort="max_ns:desc"),
            len(graph.spans),
        ),
        ("Longest DPCs and ISRs", tables, ask("dpcisr", longest=tables.limit), len(graph.call_rows)),
        ("CPU samples, by process", tables, ask("stacks"), len(graph.timeline.kernel.samples.rows)),
        ("Errors", tables.narrowed(errors_filter(subject)), ask("group", by="provider,name"), True),
        ("Providers", tables, ask("group", by="provider"), True),
    ]
    return [(title, partial(source.part, asked, title)) for title, source, asked, wanted in listed if wanted]
