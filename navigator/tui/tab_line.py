"""The line of tabs, in as much detail as its width allows."""

from __future__ import annotations

from collections.abc import Sequence

from navigator.tui.controller import Tab
from navigator.tui.state import ViewName
from navigator.tui.text import BOLD, CURSOR, KEY, Line, width_of

_TITLE_LENGTHS = (None, 5, 4, 3, 0)


def tab_cells(tabs: Sequence[Tab], current: ViewName, width: int) -> list[tuple[ViewName, Line]]:
    """The spaces go first, then the ends of the other titles, then the tabs farthest from the current."""

    def spaced(tab: Tab) -> Line:
        if tab.name == current:
            return [(f" {tab.key} {tab.title} ", f"{CURSOR} {BOLD}")]
        return [(f" {tab.key}", KEY), (f" {tab.title} ", "")]

    def tight(tab: Tab, length: int | None) -> Line:
        # Without colour, a letter would run into its title.
        title = tab.title if tab.name == current else tab.title[:length]
        title = f":{title}" if title and not tab.key.isdigit() else title
        if tab.name == current:
            return [(" ", ""), (tab.key + title, f"{CURSOR} {BOLD}")]
        return [(f" {tab.key}", KEY), (title, "")]

    forms = [[spaced(tab) for tab in tabs], *([tight(tab, size) for tab in tabs] for size in _TITLE_LENGTHS)]
    cells = next((form for form in forms if sum(map(width_of, form)) <= width), forms[-1])
    names = [tab.name for tab in tabs]
    start, stop, at = 0, len(tabs), names.index(current)
    while stop - start > 1 and sum(map(width_of, cells[start:stop])) > width:
        start, stop = (start + 1, stop) if at - start > stop - 1 - at else (start, stop - 1)
    return list(zip(names, cells, strict=True))[start:stop]
