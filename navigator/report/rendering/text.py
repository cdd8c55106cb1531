"""A document as plain text, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from rich.cells import cell_len

from navigator.base.printable import printable, wrapped
from navigator.report.document.model import Document, Part
from navigator.report.formats import finding_lines, labelled_lines
from navigator.report.rendering import cautions_of
from navigator.report.rendering.text_bars import BarTable, bar_table


def text_page(document: Document) -> str:
    cautions = cautions_of(document)
    lines = [document.title, *labelled_lines([*document.facts, *(("Caution", text) for text in cautions)])]
    for part in document.parts:
        lines += ["", part.title, *_part_lines(part)]
    lines += [
        "",
        *_paragraph(document.how_to_run, ""),
        "This one makes the report again:",
        f"  > {document.command}",
    ]
    return "".join(printable(line).rstrip() + "\n" for line in lines)


def _paragraph(text: str, indent: str = "  ") -> list[str]:
    return wrapped(printable(text), indent, indent)


def _part_lines(part: Part) -> Iterator[str]:
    yield from _paragraph(part.lead)
    for entry in part.entries:
        yield from finding_lines(entry.held, f"{entry.headline} {entry.detail}", entry.command)
    yield from labelled_lines(part.facts)
    if table := bar_table(part):
        yield from _aligned(table)
        yield from _paragraph(table.caption)
    yield from (f"  {line}" for line in part.lines)
    for remark in part.remarks:
        yield from _paragraph(remark)
    if part.command:
        yield f"  > {part.command}"


def _aligned(table: BarTable) -> Iterator[str]:
    rows = [list(map(printable, row)) for row in ([each.title for each in table.headings], *table.cells)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        yield "".join(
            f"  {gap}{cell}" if heading.is_number else f"  {cell}{gap}"
            for cell, gap, heading in zip(row, gaps, table.headings, strict=True)
        )
