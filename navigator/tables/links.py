"""The links of the graph."""

from __future__ import annotations

from collections.abc import Sequence

from navigator.graph import kinds
from navigator.query import Selection
from navigator.tables import Rows, Table
from navigator.tables.shared.chain import LINK_COLUMNS, LINKS, link_rows, narrowed, whole_graph


def make(selection: Selection, links: Sequence[str] | None) -> Rows:
    model = selection.model
    found = whole_graph(model, wanted=None if links is None else kinds.link_set(links))
    return link_rows(model, narrowed(model, found, selection.events, None))


TABLE = Table(
    "links",
    "List the links between activities.",
    make,
    LINK_COLUMNS,
    key=["source", "target", "kind"],
    parameters=[LINKS],
    details="A filter keeps the links of which both ends have an event that passes.",
    examples=['etwnav links lab.etl -f "time < 1ms" --links related --limit 5'],
)
