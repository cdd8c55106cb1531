"""A report in any format, as text or as a file. The command, the API and the navigator all come here."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from decoders.base.errors import UsageError
from navigator.notes.marks import Marks
from navigator.query import Selection
from navigator.report.document.building import document_of
from navigator.report.document.model import Document
from navigator.report.formats import report_object, report_text
from navigator.report.rendering.html import html_page
from navigator.report.rendering.markdown import markdown_page
from navigator.report.rendering.objects import document_object
from navigator.report.rendering.text import text_page
from navigator.report.topic import Topic

SUFFIXES = {
    ".html": "html",
    ".htm": "html",
    ".md": "markdown",
    ".markdown": "markdown",
    ".json": "json",
    ".txt": "text",
}
FORMATS = ("text", "json", "markdown", "html")


def format_of(path: Path, given: str | None = None) -> str:
    """A format that is given holds for any name but one of another format."""
    implied = SUFFIXES.get(path.suffix.lower())
    if given and implied and given != implied:
        raise UsageError(f"{path.name} is named as {implied}, but the format is {given}")
    if chosen := given or implied:
        return chosen
    raise UsageError(f"cannot tell a format from {path.name!r}: end it in .html, .md, .json or .txt")


def rendered(document: Document, format: str) -> str:
    return {"text": text_page, "markdown": markdown_page, "html": html_page}[format](document)


def report_page(
    selection: Selection, topic: Topic, marks: Marks, format: str, cautions: Sequence[str] = ()
) -> str:
    """`cautions` say what the commands cannot reproduce."""
    if format not in FORMATS:
        raise UsageError(f"a report's format is one of {', '.join(FORMATS)}, not {format!r}")
    if format == "text" and topic.is_whole and not cautions and topic.limit is None:
        return report_text(selection, marks.notes)
    document, found = document_of(selection, topic, marks, cautions)
    if format != "json":
        return rendered(document, format)
    return (
        json.dumps(
            report_object(topic.overall(selection), found, marks.notes) | document_object(document), indent=2
        )
        + "\n"
    )
