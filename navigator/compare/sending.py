"""A comparison as a part of a report to send."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace

from navigator.compare import phrases
from navigator.compare.measures import measure
from navigator.compare.ranking import is_notable, is_suspect
from navigator.compare.table import Comparison
from navigator.model import Inputs, Model
from navigator.query import Selection
from navigator.report.document.grids import grid_of, shortened
from navigator.report.document.model import Heading, Part
from navigator.report.document.table_parts import Tables, cut_remarks, sentences
from navigator.report.document.trace_parts import findings_part
from navigator.report.overview import overview

_FIGURES = ("before", "after", "change")


@dataclass(frozen=True)
class Compared:
    """Another trace, and what differs between it and the report's."""

    other: Inputs
    other_is_after: bool
    comparison: Comparison

    @classmethod
    def of(cls, own: Selection, other: Selection, *, other_is_after: bool) -> Compared:
        before, after = (own, other) if other_is_after else (other, own)
        return cls(other.model.inputs, other_is_after, Comparison.of(measure(before), measure(after)))

    @property
    def flag(self) -> str:
        return "--after" if self.other_is_after else "--before"

    def part(self, tables: Tables, limit: int | None) -> Part:
        return _part(tables, self, limit)

    def findings_after(self, tables: Tables) -> list[Part]:
        """Those of the other trace, if it is the one after. The reader wants to know what is wrong now."""
        if not self.other_is_after:
            return []
        own, commands = tables.selection, tables.commands
        commands = replace(commands, request=replace(commands.request, paths=commands.other_paths))
        with closing(Model(replace(self.other, rules=own.model.inputs.rules), own.progress)) as model:
            whole = Selection(model, progress=own.progress)
            return [findings_part(overview(whole), whole, commands, f"Findings in all of {model.title}")]


def _part(tables: Tables, compared: Compared, limit: int | None) -> Part:
    """Without a `limit`, the rows are the changes, and the large rises that are not called."""
    commands, changes, rows = tables.commands, compared.comparison.changes, compared.comparison.rows()
    telling = [at for at, change in enumerate(changes) if is_notable(change) or is_suspect(change)]
    shown = changes[: limit or min(max(telling, default=-1) + 1, tables.limit)]
    grid = replace(
        grid_of(rows, len(shown)),
        headings=[Heading(title, title in _FIGURES) for title in (*phrases.TITLES, "rests on")],
        cells=[list(map(shortened, [*phrases.cells(change), phrases.details(change)])) for change in shown],
        bar_after=None,
    )
    sides = [commands.request.paths, commands.other_paths][:: 1 if compared.other_is_after else -1]
    names = [" ".join(map(str, paths)) for paths in sides]
    remarks = [*(cut_remarks(len(shown), len(changes)) if shown else []), *sentences(rows.notes)]
    command = ""
    if all(len(paths) == 1 for paths in sides):
        both = replace(commands, request=replace(commands.request, paths=names))
        command = both.line(
            ["compare", "--all", "--limit", str(len(shown))] if shown else ["compare"], tables.selection.text
        )
    else:
        remarks.append(
            "The command compare takes one path for each side, so only the last command gives this."
        )
    lead = " ".join([phrases.headline(changes), *sentences([phrases.tally(changes)])])
    title = f"From {names[0]} to {names[1]}"
    return Part("compare", title, lead, grid=grid if shown else None, remarks=remarks, command=command)
