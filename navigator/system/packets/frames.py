"""The frames that the events of packet captures carry, and their addresses and ports as columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from decoders.base.arrays import Array, ranges
from decoders.base.errors import UsageError
from decoders.etl.event_type import EventType
from decoders.network.frames import (
    ETHERNET,
    RAW_IP,
    TCP,
    UDP,
    WIFI,
    Frames,
    Layers,
    address_text,
    with_ip_lengths,
    with_true_media,
)
from decoders.schemas.decode import decode_event
from decoders.schemas.field_types import make_field
from decoders.schemas.locate import Locator, gather
from decoders.schemas.model import EventSchema, Extent, Field, Form
from navigator.base.ownership import cached_on_owner
from navigator.base.progress import Progress, silent
from navigator.index.payloads import FieldValues, Payloads

if TYPE_CHECKING:
    import polars as pl

R = TypeVar("R")

FRAME_FIELDS = ("ip.src", "ip.dst", "ip.addr", "tcp.port", "udp.port")

PKTMON, NDIS_CAPTURE = "4d4f80d9-c8bd-4d73-bb5b-19c90402c5ac", "2ed6006e-4729-4609-b423-3ee7bcd678ef"
VPN_CAPTURE = "d84521f7-2235-4237-a7c0-14e3a9676286"
"""Microsoft-Windows-Ras-NdisWanPacketCapture."""
COMPONENT, EDGE_COUNTERS, SIGHTING, DROP = 20, 90, 160, 170
OTHER_PACKET_EVENTS = frozenset((120, 130, 140, 150, 200, 210, 220, 230, 240))
"""pktmon's other events with the keyword NblParsed or Payload."""
_FRAGMENT, _SWITCH_FRAGMENT = 1001, 1003
VPN_SENT, _VPN_RECEIVED = 5001, 5002
_CARRIERS = {
    *((PKTMON, SIGHTING), (PKTMON, DROP)),
    *((NDIS_CAPTURE, _FRAGMENT), (NDIS_CAPTURE, _SWITCH_FRAGMENT)),
    *((VPN_CAPTURE, VPN_SENT), (VPN_CAPTURE, _VPN_RECEIVED)),
}

# Keywords of NDIS-PacketCapture.
KW_SEND, KW_RECEIVE = 1 << 32, 1 << 33
_KW_WIRELESS_WAN, _KW_NATIVE_802_11, _KW_PACKET_START, _KW_PACKET_END = 0x200, 0x10000, 1 << 30, 1 << 31
_KW_TRUNCATED = 0x2000000
_VLAN_SLOT = 4
"""Ieee8021QNetBufferListInfo, among the pointer-sized slots of a switch frame's out-of-band data."""

_LEAST_BATCH = 10_000
"""Taking frames apart costs hundreds of array operations for each batch."""

_PKTMON_FIELDS = (
    "PktGroupId:u64 PktNumber:u16 AppearanceCount:u16 DirTag:u16 PacketType:u16 ComponentId:u16 EdgeId:u16 "
    "FilterId:u16 DropReason:u32 DropLocation:x32 OriginalPayloadSize:u16 LoggedPayloadSize:u16"
)
_NAMING_FIELDS = {
    COMPONENT: "Id:u16 Type:u16 Name:wstr Description:wstr",
    EDGE_COUNTERS: "ComponentId:u16 EdgeName:wstr EdgeId:u16",
}


def carries_frame(kind: EventType) -> bool:
    return (kind.provider, kind.id) in _CARRIERS


def is_drop(kind: EventType) -> bool:
    return (kind.provider, kind.id) == (PKTMON, DROP)


def begins_frame(kind: EventType) -> bool:
    """Before Windows 8.1, NDIS-PacketCapture could spread a frame over several events."""
    return carries_frame(kind) and (kind.provider != NDIS_CAPTURE or bool(kind.keywords & _KW_PACKET_START))


def frame_rows(payloads: Payloads, selected: Array | None = None) -> Array:
    """The selected events at which a frame begins."""
    timeline = payloads.timeline
    rows = timeline.rows_of_types(np.array([begins_frame(kind) for kind in timeline.types]))
    return rows if selected is None else rows[selected[rows]]


def frame_schema(payloads: Payloads, number: int) -> EventSchema:
    """The layout of a type that carries frames, up to `Payload`. It needs no manifest."""
    kind, schema = payloads.timeline.types[number], payloads.schemas[number]
    own = _own_schema(kind.id)
    same_fields = all(
        name in schema.paths and (schema.paths[name][0].can_count or name == "Payload") for name in own.paths
    )
    return schema if kind.provider == PKTMON and same_fields and not schema.fault else own


def naming_events(payloads: Payloads, event_id: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """The machine and fields of pktmon's COMPONENT or EDGE_COUNTERS events. They need no manifest."""
    timeline, own = payloads.timeline, _own_schema(event_id)
    rows = timeline.rows_of_types(
        np.array([(kind.provider, kind.id) == (PKTMON, event_id) for kind in timeline.types])
    )
    for row, machine in zip(rows.tolist(), timeline.machine(rows).tolist(), strict=True):
        schema = payloads.schema(row) if own.paths.keys() <= payloads.schema(row).paths.keys() else own
        fields = decode_event(schema, timeline.raw(row)[timeline.payload_at[row] :]).fields
        if all(isinstance(fields.get(name), int | str) for name in own.paths):
            yield machine, fields


@cache
def _own_schema(event_id: int) -> EventSchema:
    def fields(layout: str) -> list[Field]:
        return [make_field(name, kind, 8) for name, kind in (item.split(":") for item in layout.split())]

    schema = EventSchema("", "", "", "", source="etwnav")
    if event_id in _NAMING_FIELDS:
        return schema.with_layout(fields(_NAMING_FIELDS[event_id]))
    if event_id in (SIGHTING, DROP):
        layout = fields(_PKTMON_FIELDS)
    elif event_id in (VPN_SENT, _VPN_RECEIVED):
        layout = fields("RoutingDomainID:wstr RRASUserName:wstr FragmentSize:u32")
    else:
        layout = fields("MiniportIfIndex:u32 LowerIfIndex:u32")
        if event_id == _SWITCH_FRAGMENT:
            port = tuple(fields("PortId:u32 PortName:wstr NicName:wstr NicType:wstr"))
            layout += [*port, *fields("DestinationCount:u32")]
            layout.append(Field("Destinations", Form.STRUCT, count="DestinationCount", members=port))
        layout += fields("FragmentSize:u32")
    layout.append(Field("Payload", Form.BINARY, extent=Extent.REFERENCED, length=layout[-1].name))
    return schema.with_layout(layout)


def numbers_in(schema: EventSchema, names: Sequence[str], data: Array, starts: Array, sizes: Array) -> Array:
    """A row of int64 for each of these integer fields, with 0 where a payload ends before it."""
    wanted = [schema.paths[name][0] for name in names]
    locator = Locator(schema, data, starts.astype(np.int64), sizes.astype(np.int64), wanted)
    numbers = np.zeros((len(wanted), len(starts)), np.int64)
    for field, values in zip(wanted, numbers, strict=True):
        spans = locator.spans(field, field)
        values[spans.rows] = gather(data, spans.starts, f"<u{field.size}").astype(np.int64)
    return numbers


def frames_in(payloads: Payloads, number: int, data: Array, starts: Array, sizes: Array) -> Frames:
    """The frames in payloads of one type. That of a payload that does not decode is empty."""
    return with_ip_lengths(with_true_media(logged_frames(payloads, number, data, starts, sizes)))


def logged_frames(payloads: Payloads, number: int, data: Array, starts: Array, sizes: Array) -> Frames:
    """Frames, or parts of frames, with the medium and the length that their events state."""
    kind, schema = payloads.timeline.types[number], frame_schema(payloads, number)
    payload = schema.paths["Payload"][0]
    locator = Locator(schema, data, starts.astype(np.int64), sizes.astype(np.int64), [payload], last=payload)
    at, length, original = np.zeros((3, len(starts)), np.int64)
    spans = locator.spans(payload, payload)
    at[spans.rows], length[spans.rows] = spans.starts, spans.sizes
    medium, vlan = np.full(len(starts), ETHERNET), np.full(len(starts), -1)
    is_cut = np.zeros(len(starts), np.bool_)
    if kind.provider == PKTMON:
        medium, original = numbers_in(schema, ("PacketType", "OriginalPayloadSize"), data, starts, sizes)
    elif kind.provider == NDIS_CAPTURE:
        is_wan, is_wifi = kind.keywords & _KW_WIRELESS_WAN, kind.keywords & _KW_NATIVE_802_11
        medium[:] = WIFI if is_wifi else RAW_IP if is_wan else ETHERNET
        is_cut[:] = bool(kind.keywords & _KW_TRUNCATED)
        if kind.id == _SWITCH_FRAGMENT:
            ends = (starts + sizes)[spans.rows]
            vlan[spans.rows] = _switch_vlans(data, spans.starts + spans.sizes, ends, kind.pointer_size)
    found = Frames(data, at, length, np.maximum(original, length), medium, vlan, is_cut)
    if kind.provider == VPN_CAPTURE:
        # It has no keyword for a cut frame.
        return replace(found, length_unknown=Layers(found).end > length)
    return found


def _switch_vlans(data: Array, starts: Array, ends: Array, pointer_size: int) -> Array:
    """From `OOBDataSize` and `OOBData`, which lie at `starts`. -1 for none."""
    slot = _VLAN_SLOT * pointer_size
    at = np.flatnonzero(starts + 4 + slot + 2 <= ends)
    at = at[gather(data, starts[at], "<u4") >= slot + 2]
    vlan = np.zeros(len(starts), np.int64)
    vlan[at] = gather(data, starts[at] + 4 + slot, "<u2") >> 4
    return np.where(vlan > 0, vlan, -1)


def map_frames(
    payloads: Payloads, rows: Array, work: Callable[[Frames], R], progress: Progress = silent
) -> Iterator[tuple[Array, R]]:
    """Calls `work` on batches of the frames that begin at `rows`. Yields which of `rows`, and the result."""
    split = is_partial(payloads)[payloads.timeline.type[rows]]
    whole = np.flatnonzero(~split)
    for _, which, result in payloads.map(
        rows[whole], lambda *batch: work(frames_in(payloads, *batch)), progress, _LEAST_BATCH
    ):
        yield whole[which], result
    if split.any():
        yield np.flatnonzero(split), work(_joined(payloads, rows[split]))


def is_partial(payloads: Payloads) -> Array:
    """By type: whether its events hold only a part of a frame."""
    both = _KW_PACKET_START | _KW_PACKET_END
    return np.array(
        [
            kind.provider == NDIS_CAPTURE and carries_frame(kind) and kind.keywords & both != both
            for kind in payloads.timeline.types
        ]
    )


def _joined(payloads: Payloads, heads: Array) -> Frames:
    """The parts of a frame follow one another on one CPU, up to the one that ends it."""
    timeline = payloads.timeline
    rows = timeline.rows_of_types(is_partial(payloads))
    rows = rows[np.argsort(timeline.lane(rows), kind="stable")]
    keywords = np.array([kind.keywords for kind in timeline.types], np.uint64)[timeline.type[rows]]
    breaks = keywords & _KW_PACKET_START != 0
    breaks[1:] |= (keywords[:-1] & _KW_PACKET_END != 0) | (np.diff(timeline.lane(rows)) != 0)
    by_row, bounds = np.argsort(rows), np.r_[np.flatnonzero(breaks), len(rows)]
    first = by_row[np.searchsorted(rows[by_row], heads)]
    counts = bounds[np.searchsorted(bounds, first, side="right")] - first
    parts = rows[ranges(first, first + counts)]

    pieces, held = [], 0
    starts, sizes, medium, vlan, is_cut = np.zeros((5, len(parts)), np.int64)
    for _, which, frames in payloads.map(parts, lambda *batch: logged_frames(payloads, *batch)):
        pieces.append(frames.data[ranges(frames.starts, frames.starts + frames.sizes)])
        starts[which] = held + np.cumsum(frames.sizes) - frames.sizes
        sizes[which], medium[which] = frames.sizes, frames.medium
        vlan[which], is_cut[which] = frames.vlan, frames.length_unknown
        held += len(pieces[-1])
    first = np.cumsum(counts) - counts
    totals = np.add.reduceat(sizes, first)
    data = np.concatenate(pieces)[ranges(starts, starts + sizes)]
    vlan, any_cut = np.maximum.reduceat(vlan, first), np.add.reduceat(is_cut, first) > 0
    whole = Frames(data, np.cumsum(totals) - totals, totals, totals, medium[first], vlan, any_cut)
    return with_ip_lengths(with_true_media(whole))


def frame_at(payloads: Payloads, row: int) -> Frames:
    """The one frame that begins at an event, read through the cache of buffers."""
    timeline = payloads.timeline
    kind = timeline.types[int(timeline.type[row])]
    if kind.provider == NDIS_CAPTURE and not kind.keywords & _KW_PACKET_END:
        return _joined(payloads, np.array([row]))
    return frames_in(payloads, *batch_of_one(payloads, row))


def batch_of_one(payloads: Payloads, row: int) -> tuple[int, Array, Array, Array]:
    """An event's type and payload, as `Payloads.map` hands them out."""
    timeline = payloads.timeline
    payload = timeline.raw(row)[timeline.payload_at[row] :]
    data = np.frombuffer(payload + bytes(8), np.uint8)
    return int(timeline.type[row]), data, np.array([0]), np.array([len(payload)])


@cached_on_owner
def _known_columns(_: Payloads) -> dict[str, list[FieldValues]]:
    return {}


def frame_columns(payloads: Payloads, name: str, progress: Progress = silent) -> list[FieldValues]:
    """One of FRAME_FIELDS: ascending rows and their values. Two such columns where either end counts."""
    import polars as pl

    name = name.lower()
    if name not in FRAME_FIELDS:
        raise UsageError(f"unknown packet field {name!r}; the fields are {', '.join(FRAME_FIELDS)}")
    known = _known_columns(payloads)
    key = "ip.addr" if name.startswith("ip.") else name
    if key not in known:
        rows = frame_rows(payloads)
        empty = pl.Series(name, [], pl.String if key == "ip.addr" else pl.UInt64)
        parts = list(map_frames(payloads, rows, lambda frames: _both_ends(frames, key), progress))
        order = np.argsort(np.concatenate([rows[:0], *(which for which, _ in parts)]))
        ends = [pl.concat([empty, *(pair[end] for _, pair in parts)]).gather(order) for end in (0, 1)]
        known[key] = [(rows[values.is_not_null().to_numpy()], values.drop_nulls()) for values in ends]
    return known[key][{"ip.src": slice(1), "ip.dst": slice(1, 2)}.get(name, slice(2))]


def _both_ends(frames: Frames, name: str) -> list[pl.Series]:
    import polars as pl

    from decoders.schemas.series import hex_series, map_distinct, scattered

    layers = Layers(frames)
    if name != "ip.addr":
        ports = (layers.port(TCP if name == "tcp.port" else UDP, destination=end) for end in (False, True))
        return [pl.Series(numbers).cast(pl.UInt64, strict=False) for numbers in ports]
    ends = []
    for offsets in (layers.source, layers.destination):
        at = np.flatnonzero(offsets >= 0)
        digits = hex_series(frames.data, (frames.starts + offsets)[at], layers.address_size[at])
        ends.append(
            scattered(map_distinct(digits, lambda raw: address_text(bytes.fromhex(raw))), at, len(offsets))
        )
    return ends
