"""A part's picture or grid as one table, with bars made of characters. Markdown and text show that."""

from __future__ import annotations

from dataclasses import dataclass

from navigator.base.units import duration_text
from navigator.report.document.model import Grid, Heading, Histogram, Part, Waterfall

_CELLS = 20


@dataclass(frozen=True)
class BarTable:
    headings: list[Heading]
    cells: list[list[str]]
    bar_column: int | None = None
    caption: str = ""


def bar_table(part: Part) -> BarTable | None:
    match part.picture:
        case Waterfall():
            return _of_waterfall(part.picture)
        case Histogram():
            return _of_histogram(part.picture)
    return _of_grid(part.grid) if part.grid and part.grid.headings else None


def _bar(share: float, start: float = 0.0) -> str:
    """What is too short for a cell gets a line, so that it differs from nothing at all."""
    first, last = round(start * _CELLS), round((start + share) * _CELLS)
    drawn = "█" * (last - first) if share * _CELLS >= 0.5 and last > first else "│" if share else ""
    return ("." * min(first, _CELLS - len(drawn)) + drawn).ljust(_CELLS, ".")


def _of_grid(grid: Grid) -> BarTable:
    headings, cells = list(grid.headings), [list(row) for row in grid.cells]
    if grid.bar_after is None:
        return BarTable(headings, cells)
    headings.insert(grid.bar_after + 1, Heading(""))
    for row, share in zip(cells, grid.shares, strict=True):
        row.insert(grid.bar_after + 1, _bar(share))
    return BarTable(headings, cells, grid.bar_after + 1)


def _of_waterfall(picture: Waterfall) -> BarTable:
    length_ns = max(picture.length_ns, 1)
    cells = [
        [
            f"{step.label} (a guess)" if step.is_guess else step.label,
            picture.length_text(step),
            _bar(step.length_ns / length_ns, step.start_ns / length_ns),
            step.detail,
        ]
        for step in picture.steps
    ]
    (label, length), axis = picture.titles, Heading(f"0 to {duration_text(picture.length_ns)}")
    return BarTable(
        [Heading(label), Heading(length, True), axis, Heading("detail")], cells, 2, picture.caption
    )


def _of_histogram(picture: Histogram) -> BarTable:
    most = max(bucket.count for bucket in picture.buckets)
    cells = [
        [
            duration_text(bucket.from_ns),
            duration_text(bucket.to_ns),
            f"{bucket.count:,}",
            _bar(bucket.count / most),
            *([picture.marked if bucket.is_marked else ""] if picture.marked else []),
        ]
        for bucket in picture.buckets
    ]
    headings = [Heading("from", True), Heading("below", True), Heading("count", True), Heading("")]
    if picture.marked:
        headings.append(Heading("holds"))
    return BarTable(headings, cells, 3, picture.caption)
