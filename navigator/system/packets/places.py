"""Where a frame was seen: a pktmon component's edge, an interface, a switch port or a VPN."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from decoders.base.arrays import Array, groups
from decoders.base.intern import Interner
from decoders.network.drop_reasons import drop_reason_text
from decoders.schemas.decode import decode_event
from navigator.base.ownership import cached_on_owner
from navigator.base.progress import Progress, silent
from navigator.index.payloads import Payloads
from navigator.system.packets import frames

_DIRECTIONS = dict(enumerate(("", "In", "Out", "Rx", "Tx", "Ingress", "Egress")))
_PKTMON_FIELDS = ("ComponentId", "EdgeId", "DirTag", "DropReason", "DropLocation")
_HASHED_FIELDS = ("PortId", "PortName", "NicName", "RoutingDomainID", "RRASUserName")


@dataclass(frozen=True)
class CapturePoint:
    component: str
    edge: str
    direction: str
    drop_reason: str = ""

    def __str__(self) -> str:
        if self.drop_reason:
            return f"dropped at {self.component}: {self.drop_reason}"
        return " ".join(filter(None, (self.component, self.edge, self.direction)))


def places_of(
    payloads: Payloads, rows: Array, progress: Progress = silent
) -> tuple[Array, list[CapturePoint]]:
    """The distinct places of events that hold frames, and the number of each event's among them."""
    timeline = payloads.timeline
    keys = np.zeros((len(rows), 2), np.int64)
    for _, which, words in payloads.map(rows, partial(_place_words, payloads), progress):
        keys[which] = words
    source = timeline.machine(rows) << 32 | timeline.type[rows]
    numbers = Interner().add(Interner().add_columns(keys), source + 1)
    return numbers, [place_at(payloads, int(rows[at[0]])) for _, at in groups(numbers)]


def _place_words(payloads: Payloads, number: int, *where: Array) -> Array:
    """Two words that are equal for events of one type that `place_at` describes alike."""
    from decoders.schemas.columns import field_column

    schema = frames.frame_schema(payloads, number)
    if payloads.timeline.types[number].provider == frames.PKTMON:
        component, edge, direction, reason, location = frames.numbers_in(schema, _PKTMON_FIELDS, *where)
        return np.stack([component << 32 | edge << 16 | direction, reason << 32 | location], axis=1)
    words = np.zeros((len(where[1]), 2), np.int64)
    interfaces, port = words.T
    if "LowerIfIndex" in schema.paths:
        lower, adapter = frames.numbers_in(schema, ("LowerIfIndex", "MiniportIfIndex"), *where)
        interfaces[:] = lower << 32 | adapter
    if "PortId" in schema.paths:
        port[:] = frames.logged_frames(payloads, number, *where).vlan
    for seed, name in enumerate(_HASHED_FIELDS):
        if name in schema.paths:
            port ^= field_column(schema, name, *where).hash(seed).to_numpy().view(np.int64)
    return words


def place_at(payloads: Payloads, row: int) -> CapturePoint:
    """Of an event that holds a frame."""
    timeline = payloads.timeline
    number = int(timeline.type[row])
    kind, schema = timeline.types[number], frames.frame_schema(payloads, number)
    fields = decode_event(schema, timeline.raw(row)[timeline.payload_at[row] :]).fields
    if kind.provider == frames.PKTMON:
        return _pktmon_place(payloads, row, fields, is_drop=kind.id == frames.DROP)
    if kind.provider == frames.VPN_CAPTURE:
        domain = fields.get("RoutingDomainID", "")
        words = ("VPN", fields.get("RRASUserName"), f"in {domain}" if domain.strip("{0-}") else "")
        return CapturePoint(" ".join(filter(None, words)), "", "Tx" if kind.id == frames.VPN_SENT else "Rx")

    adapter, lower = fields.get("MiniportIfIndex", 0), fields.get("LowerIfIndex", 0)
    sent, received = kind.keywords & frames.KW_SEND, kind.keywords & frames.KW_RECEIVE
    direction = "Tx" if sent else "Rx" if received else ""
    if "PortId" not in fields:
        return CapturePoint(
            f"interface {lower}", f"of adapter {adapter}" if adapter != lower else "", direction
        )
    vlan = frames.logged_frames(payloads, *frames.batch_of_one(payloads, row)).vlan[0]
    port = f"port {fields['PortId']}" + (f", VLAN {vlan}" if vlan >= 0 else "")
    name = fields.get("PortName") or fields.get("NicName") or "switch"
    return CapturePoint(f"{name} ({port})", f"of interface {lower}", direction)


def _pktmon_place(payloads: Payloads, row: int, fields: dict[str, Any], *, is_drop: bool) -> CapturePoint:
    component, edge, direction, reason, location = (fields.get(name, 0) for name in _PKTMON_FIELDS)
    timeline = payloads.timeline
    names, machine = _component_names(payloads), int(timeline.machine_of_file[timeline.file[row]])
    return CapturePoint(
        names.get((machine, component), f"component {component}"),
        names.get((machine, component, edge), f"edge {edge}"),
        _DIRECTIONS.get(direction, ""),
        f"{_drop_reason(payloads, row, reason)} (location {location})" if is_drop else "",
    )


def _drop_reason(payloads: Payloads, row: int, reason: int) -> str:
    """In Windows' words if the trace has them, which may be in the schema of another pktmon event."""
    types = payloads.timeline.types
    others = (
        schema for kind, schema in zip(types, payloads.schemas, strict=True) if kind.provider == frames.PKTMON
    )
    for schema in (payloads.schema(row), *others):
        names = schema.paths["DropReason"][0].names if "DropReason" in schema.paths else None
        if names and reason in names.names:
            return names.names[reason]
    return drop_reason_text(reason)


@cached_on_owner
def _component_names(payloads: Payloads) -> dict[tuple[int, ...], str]:
    """By machine and component, and for an edge its number too. pktmon logs them when it stops."""
    names: dict[tuple[int, ...], str] = {}
    for machine, fields in frames.naming_events(payloads, frames.COMPONENT):
        has_driver = fields["Name"] not in ("", "NULL")
        names[machine, fields["Id"]] = fields["Name" if has_driver else "Description"]
    for machine, fields in frames.naming_events(payloads, frames.EDGE_COUNTERS):
        names[machine, fields["ComponentId"], fields["EdgeId"]] = fields["EdgeName"]
    return names
