"""Exporting the view or a chain, and the command line that reproduces the view."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from decoders.base.arrays import Array
from decoders.base.errors import EtwnavError
from navigator.base.progress import Progress
from navigator.base.units import counted
from navigator.model import Model
from navigator.query import select
from navigator.tables import Rows
from navigator.tui.actions import action
from navigator.tui.controller import Navigator
from navigator.tui.export_paths import complete_path, typed_path
from navigator.tui.exported_table import ExportedTable
from navigator.tui.rules_actions import unsaved_rules


@dataclass(frozen=True)
class FileChoice:
    title: str
    file_name: str
    write: Callable[..., str]
    """Takes the path, `overwrite` and `progress`. Gives the message that says what was written."""
    suffixes: Collection[str]
    prompt: str = "export to"


@action("e", "Export the events shown, this chain or this table; show the command line", hint="export")
def export_view(nav: Navigator) -> None:
    _offer(nav, with_marks=True)


def _offer(nav: Navigator, *, with_marks: bool) -> None:
    table = nav.view.exported_table()
    choices, width = _choices(nav, table, with_marks), max(nav.size.width - 6, 20)
    switches = [f"[{'x' if with_marks else ' '}] Marks and their notes go along"] if nav.saved.notes else []
    commands = {} if nav.view_name == "table" and table else {"this view": nav.command_line()}
    if table and table.command_line:
        commands["these rows"] = table.command_line
    lacking = ", less its unsaved rules" if unsaved_rules(nav.model) else ""
    lines: list[tuple[str, str]] = []
    for what, command in commands.items():
        texts = [f"Copy the command line of {what}{lacking}:"]
        texts += [f"  {command[start : start + width]}" for start in range(0, len(command), width)]
        if nav.state.scope.picked:
            texts.append("  It cannot carry the picked events, so it selects more.")
        lines += [(text, command) for text in texts]

    def chosen(at: int) -> None:
        if at < len(choices):
            ask_path(nav, choices[at], choices[at].file_name)
        elif at < len(choices) + len(switches):
            _offer(nav, with_marks=not with_marks)
        else:
            nav.copy_to_clipboard(lines[at - len(choices) - len(switches)][1])
            nav.say("Sent to the clipboard. If your terminal ignores that, select it under e")

    nav.choose(
        "Export", [choice.title for choice in choices] + switches + [text for text, _ in lines], chosen
    )


def _choices(nav: Navigator, table: ExportedTable | None, with_marks: bool) -> list[FileChoice]:
    """What the view is about comes first."""
    from navigator.export import FORMATS, export, export_rows, tabular

    model, state, scope = nav.model, nav.state, nav.state.scope
    marks = list(nav.saved.notes.items()) if with_marks else []
    stem = Path(model.timeline.files[0].short_name).stem

    def of_events(title: str, find: Callable[[Progress], Array | None]) -> FileChoice:
        def write(path: Path, *, overwrite: bool, progress: Progress) -> str:
            remarks: list[str] = []
            count = export(
                model,
                find(progress),
                path,
                overwrite=overwrite,
                marks=marks,
                progress=progress,
                remarks=remarks,
            )
            return "; ".join([f"Wrote {counted(count, 'event')} to {path}", *remarks])

        return FileChoice(title, f"{stem}-part.etl", write, FORMATS)

    def write_rows(rows: Callable[[], Rows], path: Path, *, overwrite: bool, progress: Progress) -> str:
        count = export_rows(model, rows(), path, overwrite=overwrite, progress=progress)
        return f"Wrote {counted(count, 'row')} to {path}"

    shown = f"The {counted(len(state.listed), 'event')} shown"
    if state.folded_count:
        shown += f" and the {state.folded_count:,} folded"
    choices = [of_events(shown, lambda _: scope.selected)]
    if state.node >= 0 and (row := _own_event(model, state.node)) >= 0:
        title = f"The chain of {model.names.title(state.node)}"
        chain = of_events(title, lambda progress: select(model, f"chain(index == {row})", progress=progress))
        choices.insert(0 if nav.view_name == "chain" else len(choices), chain)
    if table:
        title, name = f"The {counted(table.count, 'row')} of this table", f"{stem}-{table.name}.csv"
        rows = FileChoice(title, name, partial(write_rows, table.rows), tabular.SUFFIXES)
        choices.insert(0 if nav.view_name in ("table", "compare") else len(choices), rows)
    return choices


def _own_event(model: Model, node: int) -> int:
    """An event by which a filter can name the node, or -1."""
    rows = model.graph.events(node)
    own = np.flatnonzero(model.graph.node_of[rows] == node)
    return int(rows[own[0] if len(own) else 0]) if len(rows) else -1


def ask_path(nav: Navigator, choice: FileChoice, text: str, complaint: str = "") -> None:
    from navigator.export import check_target

    def accept(typed: str) -> None:
        path = typed_path(typed)
        try:
            check_target(nav.model, path, overwrite=True, suffixes=choice.suffixes)
        except EtwnavError as error:
            ask_path(nav, choice, typed, str(error))
            return

        def confirmed(at: int) -> None:
            if at:
                _start(nav, choice, path, overwrite=True)
            else:
                ask_path(nav, choice, typed)

        if path.exists():
            nav.choose(f"{path.name} exists", ["Choose another name", "Overwrite it"], confirmed)
        else:
            _start(nav, choice, path, overwrite=False)

    is_perfetto = ".etl" in choice.suffixes
    endings = (
        f"{suffix} (for Perfetto)" if is_perfetto and suffix == ".json" else suffix
        for suffix in choice.suffixes
    )
    note = complaint or f"End it in {' '.join(endings)}"
    nav.ask(
        choice.prompt,
        accept,
        text=text,
        note=note,
        complete=complete_path,
        error_at=-1 if complaint else None,
    )


def _start(nav: Navigator, choice: FileChoice, path: Path, *, overwrite: bool) -> None:
    nav.jobs.start(
        ("export", path),
        "Exporting",
        lambda progress: choice.write(path, overwrite=overwrite, progress=progress),
        nav.say,
    )
