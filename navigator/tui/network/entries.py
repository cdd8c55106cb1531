"""What the detail panes say about a packet and about a connection."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decoders.base.arrays import distinct
from decoders.network.headers import headers
from navigator.base.units import counted, duration_text
from navigator.graph import kinds
from navigator.graph.packets import is_assumed_packet
from navigator.model import Model
from navigator.query.columns import COLUMNS
from navigator.system.network.building import connections_at
from navigator.system.network.texts import connection_text
from navigator.system.packets.frames import begins_frame, frame_at
from navigator.system.packets.places import place_at
from navigator.tui.sheets.sheet import Values
from navigator.tui.text import IDENTITY, WARNING, signed
from navigator.tui.widgets.entry_list import Entry

_LINK_WORDS = {
    # Towards its cause, and towards its effect.
    "reply": ("reply to", "answered by"),
    "acked": ("acknowledges", "acked by"),
    "retransmit": ("repeats", "sent again as"),
    "delivered": ("from", "delivered to"),
    "sent": ("sent by", "completed by"),
}
_MOST_LINKS = 3


def header_entries(model: Model, row: int) -> Iterator[Entry]:
    """The innermost first, since it tells most."""
    if begins_frame(model.timeline.types[model.timeline.type[row]]):
        for layer, text in reversed(headers(frame_at(model.payloads, row))):
            yield Entry(layer, text)


def connection_entries(model: Model, row: int) -> Iterator[Entry]:
    if (connection := int(connections_at(model.payloads, np.array([row]))[0])) >= 0:
        column, text = COLUMNS["connection"], f"{connection + 1}: {connection_text(model, connection)}"
        yield Entry("connection", text, IDENTITY, column.clause_at(model, row), column.spelling(model))


def packet_entries(model: Model, rows: list[int]) -> Iterator[Entry]:
    """`rows` are its sightings. Its fate and its whole path come first, since a short pane shows no more."""
    places, time_ns = [place_at(model.payloads, row) for row in rows], model.timeline.time_ns
    for text in dict.fromkeys(str(place) for place in places if place.drop_reason):
        yield Entry("drop", text, WARNING)
    steps = [
        f"{place.component} {signed(int(time_ns[row] - time_ns[rows[0]]))}" if at else place.component
        for at, (row, place) in enumerate(zip(rows, places, strict=True))
        if not at or place.component != places[at - 1].component
    ]
    node = model.graph.step_at(rows[0])
    is_assumed = is_assumed_packet(model.graph, node)
    label = f"{places[0].direction} path".strip()
    yield Entry(label, " → ".join(steps) + ("  ~joined by content" if is_assumed else ""))
    yield from header_entries(model, rows[0])
    yield from connection_entries(model, rows[0])
    yield from _link_entries(model, node)


def _link_entries(model: Model, node: int) -> Iterator[Entry]:
    graph = model.graph
    if not graph.is_logged(node):
        return
    start_ns = int(graph.start_ns(np.array([node]))[0])
    for side, far_ends in enumerate((graph.source, graph.target)):
        links = graph.links(node, backward=not side, wanted=kinds.NETWORK_LINKS)
        for kind in distinct(graph.link_kind(links)).tolist():
            own = links[graph.link_kind(links) == kind]
            texts = [
                f"{'' if graph.describe_link(link).evidence == 'exact' else '~'}{model.names.title(far)} "
                + signed(int(graph.start_ns(np.array([far]))[0]) - start_ns)
                for link, far in zip(own[:_MOST_LINKS].tolist(), far_ends[own].tolist(), strict=False)
            ]
            more = f" and {len(own) - _MOST_LINKS:,} more" if len(own) > _MOST_LINKS else ""
            yield Entry(_LINK_WORDS[kinds.LINK_KINDS[kind]][side], ", ".join(texts) + more)


def traffic_entries(model: Model, row: Values) -> Iterator[Entry]:
    """For a row of `connections`, whose columns a narrow list cuts or leaves out."""
    yield Entry("ends", connection_text(model, row["connection"] - 1))
    moved = [
        f"{row[f'bytes_{way}']:,} bytes {way}"
        for way in ("sent", "received")
        if row.get(f"bytes_{way}") is not None
    ]
    nouns = {"packets": "packet", "retransmits": "retransmit", "drops": "drop", "requests": "request"}
    moved += [counted(row[name], noun) for name, noun in nouns.items() if row.get(name) is not None]
    yield Entry("traffic", ", ".join(moved) or "no event counts it")
    yield Entry(
        "seen", f"for {duration_text(row['end_ns'] - row['start_ns'])}, by {', '.join(row['sources'])}"
    )
    if row["evidence"] == "assumed":
        yield Entry(
            "~assumed", "A guess decides its local end, which events belong to it, or a count.", WARNING
        )
