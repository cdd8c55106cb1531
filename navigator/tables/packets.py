"""Captured packets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array
from decoders.network.headers import with_applications
from navigator.base.series import nullable, texts_at
from navigator.base.units import counted
from navigator.base.value_types import ValueType
from navigator.graph.packets import short_sightings
from navigator.model import Model
from navigator.query import Selection
from navigator.system.packets import frames
from navigator.system.packets.texts import frame_summaries
from navigator.tables import Column, Reader, Rows, Table
from navigator.tables.shared.packet_paths import Packets, no_capture_reason

if TYPE_CHECKING:
    import polars as pl

_TEXT_PARTS = ("source", "destination", "protocol", "info")


def make(selection: Selection) -> Rows:
    """A row for each packet of which any sighting is selected, in time order."""
    import polars as pl

    model = selection.model
    packets = Packets(model, selection.events)
    first, events = packets.row, packets.events
    node = np.where(packets.is_gathered, packets.node, model.graph.node_of[first])
    directions = [place.direction for place in packets.network.places]
    connection = events.connection[packets.entry] + 1

    def parts(at: Array) -> pl.DataFrame:
        texts = np.empty((len(_TEXT_PARTS), len(at)), object)
        for which, found in frames.map_frames(model.payloads, first[at], with_applications):
            texts[:, which] = found
        return pl.DataFrame(
            dict(zip(_TEXT_PARTS, texts.tolist(), strict=True)), dict.fromkeys(_TEXT_PARTS, pl.String)
        )

    unlisted: dict[str, tuple[Column, Reader]] = {
        **{name: (Column(name, ValueType.TEXT), parts) for name in _TEXT_PARTS},
        "retransmit": (Column("retransmit", ValueType.BOOLEAN), lambda at: packets.is_resent[at]),
    }
    readers: dict[str, Reader] = {
        "activity": lambda at: model.names.ids(node[at]),
        "time_ns": lambda at: model.timeline.time_ns[first[at]],
        "summary": lambda at: frame_summaries(model.payloads, first[at]),
        "path": packets.paths,
        "dropped": lambda at: packets.is_dropped[at],
        "drop": packets.drops,
        "direction": lambda at: texts_at(directions, events.place[packets.entry[at]]).replace("", None),
        "duration_ns": packets.duration_ns,
        "sightings": packets.counts,
        "index": lambda at: first[at],
        "evidence": packets.evidence,
        "connection": lambda at: nullable(connection[at], connection[at] == 0),
    }
    return Rows(
        len(packets),
        readers,
        lambda at: packets.rows(np.array([at])),
        empty=no_capture_reason(model) or "no packet has an event that passes the filter",
        remarks=_short_frame_remarks(model, first),
        asides=packets.evidence_remarks,
        hidden=[] if connection.any() else ["connection"],
        more_columns=unlisted.get,
    )


def _short_frame_remarks(model: Model, first: Array) -> list[str]:
    """One remark if any packet is a sighting that was cut too short to join."""
    if not (count := int(np.isin(first, short_sightings(model.graph)).sum())):
        return []
    return [
        f"{counted(count, 'frame')} cut too short to join by content, so one packet may show as several: "
        "capture with 'pktmon start --capture --pkt-size 128' or more, or 0 for whole packets"
    ]


TABLE = Table(
    "packets",
    "List captured packets and the components that each crossed.",
    make,
    [
        Column(
            "activity", ValueType.TEXT, "packet@INDEX for pktmon. For another frame, its event's activity."
        ),
        Column("time_ns", ValueType.MOMENT, "The time of the first sighting."),
        Column("summary", ValueType.TEXT, "One line about the first sighting's frame."),
        Column("path", ValueType.LIST, "The components crossed, in order. Both edges of one count once."),
        Column("dropped", ValueType.BOOLEAN, "Whether it was dropped."),
        Column("drop", ValueType.TEXT, "Where and why."),
        Column("direction", ValueType.TEXT, "That of the first sighting."),
        Column("duration_ns", ValueType.DURATION, "From the first sighting to the last."),
        Column("sightings", ValueType.COUNT, "Its events."),
        Column("index", ValueType.INTEGER, "The first of them."),
        Column(
            "evidence",
            ValueType.CODE,
            "exact by Windows' ID or a rule, assumed by content, or null if the frame is not pktmon's.",
        ),
        Column("connection", ValueType.INTEGER, "The number of its TCP or UDP connection."),
    ],
    key=["index"],
    event_count="sightings",
    details="--sort and SQL also take source, destination, protocol, info and retransmit.",
    examples=['etwnav packets pktmon.etl -f "ip.src == 10.9.1.14"'],
)
