"""Writing the view as a report to send."""

from __future__ import annotations

from pathlib import Path

from navigator.base.progress import Progress
from navigator.base.units import counted
from navigator.tui.actions import action
from navigator.tui.controller import Navigator
from navigator.tui.export_actions import FileChoice, ask_path
from navigator.tui.rules_actions import unsaved_rules

_SUFFIXES = (".html", ".md", ".json", ".txt")


@action("@", "Write this view as a page to send, with the marks and the commands that reproduce it")
def send_view(nav: Navigator) -> None:
    model, sending, marks = nav.model, nav.view.sending(), nav.saved.notebook.snapshot()
    if rules := unsaved_rules(model):
        sending = sending.with_caution(
            f"This report rests on {counted(len(rules), 'rule')} made in the navigator and not saved. "
            "No command can carry those, so the commands may link and pair otherwise."
        )

    def write(path: Path, *, overwrite: bool, progress: Progress) -> str:
        from navigator.export import export_text
        from navigator.report.writing import format_of, report_page

        page = report_page(sending.select(progress), sending.topic, marks, format_of(path), sending.cautions)
        progress("Writing", 1.0)  # The last chance to cancel.
        export_text(model, page, path, overwrite=overwrite)
        return f"Wrote {sending.what} to {path}{marks.aside}"

    name = f"{Path(model.timeline.files[0].short_name).stem}-{nav.view_name}.html"
    ask_path(
        nav, FileChoice(sending.what, name, write, _SUFFIXES, f"write {sending.what}{marks.aside} to"), name
    )
