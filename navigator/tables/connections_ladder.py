"""One connection, rung by rung: what its local end did, and what crossed the wire."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array, find, take
from decoders.base.errors import UsageError
from decoders.network.frames import Frames, Layers
from decoders.network.summaries import frame_texts
from navigator.base.series import nullable, texts_at
from navigator.base.value_types import ValueType
from navigator.model import Model
from navigator.query import Selection
from navigator.query.columns.fields import field_text
from navigator.system.network.layer import LAYER_NAMES, SOURCE_NAMES, Action
from navigator.system.network.texts import no_connections_reason
from navigator.system.packets.frames import map_frames
from navigator.tables import Audience, Column, Parameter, Reader, Rows, Table, Takes
from navigator.tables.shared.packet_paths import Packets

if TYPE_CHECKING:
    import polars as pl

_KINDS = {
    **dict.fromkeys((Action.FRAME, Action.QUESTION, Action.ANSWER), "packet"),
    Action.OPEN: "open",
    Action.CLOSE: "close",
    Action.SEND: "send",
    Action.POST: "post",
    Action.SEGMENT: "segment",
    Action.SENT: "sent",
    Action.REFUSED: "refused",
    Action.RECEIVE: "receive",
    Action.RETRANSMIT: "retransmit",
    Action.TIMEOUT: "timeout",
    Action.DROP: "drop",
    Action.REQUEST: "request",
    Action.RESPONSE: "response",
}
_KIND_NAMES = [_KINDS.get(action, "") for action in Action]
_WITH_BYTES = (Action.SEND, Action.POST, Action.SEGMENT, Action.SENT, Action.RECEIVE, Action.RETRANSMIT)
_REQUEST_EVENTS = 4
"""How many of a request's first events may have its URL."""
_LADDER = Parameter("ladder", Takes.COUNT, "Show the connection of this number, event by event.", 1)


def make(selection: Selection, ladder: int) -> Rows:
    """A packet is one row, at its first sighting."""
    import polars as pl

    model, selected = selection.model, selection.events
    packets = Packets(model, selected)
    events, count = packets.events, len(packets.network.connections)
    if count and not 1 <= ladder <= count:
        raise UsageError(f"there is no connection {ladder}: they are numbered from 1 to {count}")
    own = events.connection == ladder - 1 if count else np.zeros(len(events), np.bool_)
    logged = np.flatnonzero(own & ~events.is_frame & (events.action != Action.OTHER))
    logged = logged if selected is None else logged[selected[events.row[logged]]]
    entries = np.sort(np.r_[logged, packets.entry[own[packets.entry]]])
    rows, packet = events.row[entries], find(packets.entry, entries)
    is_resent = find(model.graph.network.resent_entries, entries) >= 0
    kind = np.select(
        [take(packets.is_dropped, packet, False), is_resent],
        [Action.DROP, Action.RETRANSMIT],
        events.action[entries],
    )
    has_bytes = (packet >= 0) | np.isin(events.action[entries], _WITH_BYTES)
    time_ns = model.timeline.time_ns[rows]

    def summaries(at: Array) -> pl.Series:
        texts, framed = np.full(len(at), "", object), np.flatnonzero(packet[at] >= 0)
        for which, details in map_frames(model.payloads, rows[at[framed]], _details):
            texts[framed[which]] = details
        for position, drop in zip(framed, packets.drops(packet[at[framed]])["drop"], strict=True):
            texts[position] = f"{drop}; {texts[position]}" if drop else texts[position]
        for position in np.flatnonzero(
            np.isin(events.action[entries[at]], (Action.REQUEST, Action.RESPONSE))
        ):
            texts[position] = _http_text(model, int(rows[at[position]]))
        return pl.Series(texts.tolist(), dtype=pl.String).replace("", None)

    readers: dict[str, Reader] = {
        "time_ns": lambda at: time_ns[at],
        "delta_ns": lambda at: time_ns[at] - time_ns[np.maximum(at - 1, 0)],
        "direction": lambda at: texts_at(["out", "in"], events.direction[entries[at]].astype(np.int8) - 1),
        "arrow": lambda at: texts_at(["", "→", "←"], events.direction[entries[at]]),
        "kind": lambda at: texts_at(_KIND_NAMES, kind[at]),
        "layer": lambda at: texts_at(LAYER_NAMES, events.source[entries[at]]),
        "source": lambda at: texts_at(SOURCE_NAMES, events.source[entries[at]]),
        "bytes": lambda at: nullable(events.size[entries[at]], ~has_bytes[at]),
        "summary": summaries,
        "index": lambda at: rows[at],
    }
    is_guessed = (is_resent | take(packets.is_assumed, packet, False)).any()
    return Rows(
        len(entries),
        readers,
        lambda at: packets.rows(packet[at : at + 1]) if packet[at] >= 0 else rows[at : at + 1],
        no_connections_reason(model)
        or f"connection {ladder} has no packet, send or receive among the selected events",
        asides=[*packets.evidence_remarks, *(_RESENT_REMARK if is_resent.any() else [])]
        if is_guessed
        else [],
    )


_RESENT_REMARK = [
    "a retransmit is inferred from its sequence number, and may be a copy that the network made"
]


def _details(frames: Frames) -> Array:
    return frame_texts(Layers(frames)).details


def _http_text(model: Model, row: int) -> str:
    """A request's verb and URL, or a response's status."""
    node = int(model.graph.node_of[row])
    is_request = (
        node >= 0 and model.graph.first[node] == row and "RemoteAddr" in model.payloads.schema(row).paths
    )
    for event in model.graph.events(node)[:_REQUEST_EVENTS].tolist() if is_request else [row]:
        fields = model.payloads.event(event).fields
        if names := [name for name in ("HttpVerb", "Url", "StatusCode") if name in fields]:
            return " ".join(field_text(model, event, name) for name in names)
    return ""


TABLE = Table(
    "connections_ladder",
    "Show one connection's packets, retransmits, sends, receives and requests in time order.",
    make,
    [
        Column("time_ns", ValueType.MOMENT, "The event's time, or that of a packet's first sighting."),
        Column("delta_ns", ValueType.DURATION, "Since the row before."),
        Column("direction", ValueType.CODE, "out from the local end, in, or null.", Audience.SCRIPTS),
        Column("layer", ValueType.CODE, "packet, transport, socket or http."),
        Column("kind", ValueType.CODE, f"One of {', '.join(dict.fromkeys(_KINDS.values()))}."),
        Column("arrow", ValueType.TEXT, audience=Audience.PEOPLE, heading="direction"),
        Column("bytes", ValueType.COUNT, "The data that it moves."),
        Column(
            "summary", ValueType.TEXT, "A packet's header and drop, a request's URL, or a response's status."
        ),
        Column("source", ValueType.CODE, "What logged it."),
        Column("index", ValueType.INTEGER, "The event."),
    ],
    key=["index"],
    parameters=[_LADDER],
    variant_of="connections",
    chosen_by=[_LADDER],
    examples=["etwnav connections http-server.etl --ladder 1 --limit 5"],
)
