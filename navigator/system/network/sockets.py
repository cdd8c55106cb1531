"""Reads what the kernel, TCPIP, AFD and HTTP.sys log about sockets and connections."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from decoders.base.arrays import Array
from decoders.etl.event_type import EventType
from decoders.network.frames import TCP, UDP
from decoders.schemas.builtin import BuiltinProviders
from decoders.schemas.catalog import Catalog
from decoders.schemas.locate import Locator, Spans, gather
from decoders.schemas.model import EventSchema
from navigator.index.payloads import Payloads
from navigator.system.network.layer import IN, OUT, Action, Source
from navigator.system.network.reading import RawEnds, Reading, raw_addresses

Columns = dict[str, Array | RawEnds | int]

_TCP_CLASS, _UDP_CLASS = "9a280ac0-c8e0-11d1-84e2-00c04fb998a2", "bf3a50c5-a9c9-4988-a005-2df0b7c80f80"
TCPIP, AFD = "2f07e2ee-15db-40f1-90ef-9d7ba282188a", "e53c6823-7bb8-44bb-90dc-3f86090d48a6"
_SOURCES = {
    _TCP_CLASS: Source.KERNEL,
    _UDP_CLASS: Source.KERNEL,
    "7dd42a49-5329-4832-8dfd-43d979153a88": Source.KERNEL_NETWORK,
    TCPIP: Source.TCPIP,
    AFD: Source.AFD,
    "dd5ef90a-6398-47a4-ad34-4dcecdef795f": Source.HTTP,
}
_AF_INET, _AF_INET6 = 2, 23


def source_of(schema: EventSchema) -> Source | None:
    return _SOURCES.get(schema.provider_guid)


class _Batch:
    """Payloads of one type. A method takes several names where Windows has several for one thing."""

    def __init__(
        self, kind: EventType, schema: EventSchema, data: Array, starts: Array, sizes: Array
    ) -> None:
        self.kind, self.schema, self._data = kind, schema, data
        self._starts, self._sizes = starts.astype(np.int64), sizes.astype(np.int64)

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.schema, self._data, self._starts, self._sizes, self.schema.layout)

    def has(self, name: str) -> bool:
        return len(self.schema.paths.get(name, ())) == 1

    def _spans(self, *names: str) -> Spans:
        for name in filter(self.has, names):
            (field,) = self.schema.paths[name]
            if not field.is_array:
                return self._locator.spans(field, field)
        return Spans(*np.zeros((3, 0), np.int64))

    def number(self, *names: str, order: str = "<") -> Array:
        """0 where the event lacks it."""
        spans, values = self._spans(*names), np.zeros(len(self._starts), np.uint64)
        if len(spans.rows) and (size := int(spans.sizes.min())) in (1, 2, 4, 8):
            values[spans.rows] = gather(self._data, spans.starts, f"{order}u{size}")
        return values

    def end(self, address: str, port: str) -> RawEnds:
        spans, words = self._spans(address), np.zeros((len(self._starts), 2), np.uint64)
        words[spans.rows] = raw_addresses(self._data, spans.starts, spans.sizes)
        return words, self.number(port, order=">").astype(np.int64)

    def sockaddr(self, *names: str) -> RawEnds:
        spans = self._spans(*names)
        rows, starts, sizes = (column[spans.sizes >= 8] for column in spans)
        family = gather(self._data, starts, "<u2")
        size = np.select([family == _AF_INET, (family == _AF_INET6) & (sizes >= 24)], [4, 16], 0)
        words, ports = np.zeros((len(self._starts), 2), np.uint64), np.zeros(len(self._starts), np.int64)
        words[rows] = raw_addresses(self._data, starts + np.where(size == 4, 4, 8), size)
        ports[rows] = np.where(size, gather(self._data, starts + 2, ">u2"), 0)
        return words, ports


_KERNEL_ACTIONS = {
    10: (Action.SENT, OUT),
    11: (Action.RECEIVE, IN),
    12: (Action.OPEN, 0),
    13: (Action.CLOSE, 0),
    14: (Action.RETRANSMIT, OUT),
    15: (Action.OPEN, 0),
    16: (Action.RETRANSMIT, OUT),  # Of a SYN.
}
"""By the kernel's opcode for IPv4. 18, a copy to the program, tells again of bytes that were received."""
_IPV6_STEP, _FIRST_UDP_ID = 16, 42
"""IPv6 has the same numbers plus 16, and Kernel-Network has them again for UDP."""


def _kernel(batch: _Batch) -> Columns:
    kind = batch.kind
    number = kind.id if kind.kind == "event" else kind.opcode
    is_udp = batch.schema.provider_guid == _UDP_CLASS or number >= _FIRST_UDP_ID
    action, direction = _KERNEL_ACTIONS.get(10 + (number - 10) % _IPV6_STEP, (Action.OTHER, 0))
    ends = [batch.end("saddr", "sport"), batch.end("daddr", "dport")]
    # TCP always has the local end first. UDP has the sender first.
    local, remote = ends[::-1] if is_udp and direction == IN else ends
    return {
        "action": action,
        "direction": direction,
        "protocol": UDP if is_udp else TCP,
        "local": local,
        "remote": remote,
        "size": batch.number("size"),
        "pid": batch.number("PID", "ProcessId"),
    }


_TCPIP_ACTIONS = {
    **dict.fromkeys((1002, 1017, 1033), (Action.OPEN, 0)),
    **dict.fromkeys((1038, 1039, 1043, 1044, 1184), (Action.CLOSE, 0)),
    1159: (Action.POST, OUT),
    **dict.fromkeys((1073, 1153, 1332, 1333, 1169), (Action.SEGMENT, OUT)),
    **dict.fromkeys((1074, 1170), (Action.SEGMENT, IN)),
    1426: (Action.SENT, OUT),
    **dict.fromkeys((1186, 1187), (Action.RETRANSMIT, OUT)),
    **dict.fromkeys((1077, 1351), (Action.TIMEOUT, OUT)),
    1214: (Action.DROP, IN),
}
_TCPIP_UDP = frozenset((1169, 1170, *range(1389, 1402)))
_CONNECT, _STATE_CHANGE, _LISTENING = 1002, 1051, 1


def _tcpip(batch: _Batch) -> Columns:
    number = batch.kind.id
    action, direction = _TCPIP_ACTIONS.get(number, (Action.OTHER, 0))
    protocol: Array | int = UDP if number in _TCPIP_UDP else TCP
    if batch.has("IPTransportProtocol"):
        protocol = batch.number("IPTransportProtocol")
    leaves_closed = (batch.number("OldState") <= _LISTENING) & (number == _STATE_CHANGE)
    return {
        "action": action,
        "direction": IN if batch.has("SourceAddress") else direction,
        "protocol": protocol,
        "local": batch.sockaddr(
            "LocalAddress", "LocalSockAddr", "SocketAddress", "EndpointAddress", "DestAddress"
        ),
        "remote": batch.sockaddr("RemoteAddress", "RemoteSockAddr", "SendAddress", "SourceAddress"),
        "size": batch.number("BytesSent", "NumBytes", "PacketCount"),
        "seq": batch.number("SeqNo"),
        "pid": batch.number("ProcessId", "Pid"),
        "handle": batch.number("Tcb"),
        "is_new_handle": leaves_closed | (number == _CONNECT),
    }


_AFD_CREATE, _AFD_BIND, _AFD_CLOSE, _AFD_DROP = 1000, 1030, 1001, 1033
_AFD_SENDS, _AFD_RECEIVES = (1003, 1005, 1007, 1011, 1013), (1004, 1006, 1009, 1012, 1015)
_AFD_CONNECTS, _AFD_ACCEPTS = (1018, 1021), (1024, 1027)
_AFD_DATAGRAMS = frozenset((1005, 1006, 1007, 1009, 1011, 1012, 1013, 1015, 1033, 3004))
_ENTER, _EXIT = 0, 1
_KW_DATAGRAM, _KW_STREAM = 1, 2
_SOCK_STREAM, _SOCK_DGRAM = 1, 2
_FIRST_ERROR = 0x8000_0000


def _afd(batch: _Batch) -> Columns:
    number, stage, status = batch.kind.id, batch.number("EnterExit"), batch.number("Status")
    size, is_done = batch.number("BufferLength"), (stage == _EXIT) & (status == 0)
    columns: Columns = {
        "protocol": _afd_protocol(batch),
        "local" if number == _AFD_BIND else "remote": batch.sockaddr("Address"),
        "size": size,
        "pid": batch.number("ProcessId"),
        "handle": batch.number("Endpoint"),
        "is_new_handle": number == _AFD_CREATE,
    }
    if number in _AFD_SENDS:
        stages = [stage == _ENTER, is_done, status >= _FIRST_ERROR]
        columns |= {"action": np.select(stages, [Action.SEND, Action.SENT, Action.REFUSED]), "direction": OUT}
    elif number in _AFD_RECEIVES:
        columns |= {"action": np.where(is_done & (size > 0), Action.RECEIVE, Action.OTHER), "direction": IN}
    elif number in _AFD_CONNECTS:
        columns["action"] = Action.OPEN
    elif number in _AFD_ACCEPTS:
        handles = {"handle": batch.number("AcceptEndpoint"), "listener": batch.number("Endpoint")}
        columns |= {"action": Action.OPEN, **handles}
    elif number == _AFD_CLOSE:
        columns["action"] = np.where(stage == _ENTER, Action.CLOSE, Action.OTHER)
    elif number == _AFD_DROP:
        columns |= {"action": Action.DROP, "direction": IN, "size": 1}
    return columns


def _afd_protocol(batch: _Batch) -> Array | int:
    number, keywords = batch.kind.id, batch.kind.keywords & (_KW_DATAGRAM | _KW_STREAM)
    if number == _AFD_CREATE:
        socket_type = batch.number("SocketType")
        return np.select([socket_type == _SOCK_STREAM, socket_type == _SOCK_DGRAM], [TCP, UDP])
    if keywords in (_KW_DATAGRAM, _KW_STREAM):
        return UDP if keywords == _KW_DATAGRAM else TCP
    return UDP if number in _AFD_DATAGRAMS and batch.has("Address") else 0


_HTTP_ACTIONS = {
    1: (Action.REQUEST, IN),
    **dict.fromkeys((4, 8, 16, 17), (Action.RESPONSE, OUT)),
    21: (Action.OPEN, 0),
    23: (Action.CLOSE, 0),
}
HTTP_FROM_PROGRAM = (4, 8)
"""The events that are logged in the thread of the program that answers."""


def _http(batch: _Batch) -> Columns:
    action, direction = _HTTP_ACTIONS.get(batch.kind.id, (Action.OTHER, 0))
    return {
        "action": action,
        "direction": direction,
        "protocol": TCP,
        "local": batch.sockaddr("LocalAddr"),
        "remote": batch.sockaddr("RemoteAddr"),
        "handle": batch.number("RequestId"),
        "is_new_handle": action is Action.REQUEST,
    }


_READERS: dict[Source, Callable[[_Batch], Columns]] = {
    Source.KERNEL: _kernel,
    Source.KERNEL_NETWORK: _kernel,
    Source.TCPIP: _tcpip,
    Source.AFD: _afd,
    Source.HTTP: _http,
}


def socket_types(payloads: Payloads) -> Array:
    """Version 0 of the kernel's classes has another layout. AFD's events below 1000 are Windows Vista's."""
    return np.array(
        [
            (source := source_of(schema)) is not None
            and not (source is Source.KERNEL and kind.version == 0)
            and not (source is Source.AFD and kind.id < _AFD_CREATE)
            for kind, schema in zip(payloads.timeline.types, payloads.schemas, strict=True)
        ]
    )


def read_sockets(reading: Reading, payloads: Payloads, at: Array) -> None:
    """The built-in layouts come first, since a manifest rebuilt from a binary has lost its addresses."""
    timeline, events = payloads.timeline, reading.events
    builtin = Catalog(fallbacks=[BuiltinProviders(timeline.files[0].header.build)])

    def read(number: int, *where: Array) -> Columns:
        kind, given = timeline.types[number], payloads.schemas[number]
        own, source = builtin.schema_for(kind), _SOURCES[given.provider_guid]
        schema = own if own.source and not (own.fault and given.source and not given.fault) else given
        return {"source": source, **_READERS[source](_Batch(kind, schema, *where))}

    for _, which, columns in payloads.map(events.row[at], read):
        reading.fill(at[which], columns)

    answers = np.array([kind.id in HTTP_FROM_PROGRAM for kind in timeline.types])[
        timeline.type[events.row[at]]
    ]
    in_program = np.where(events.source[at] == Source.HTTP, answers, events.action[at] == Action.SEND)
    reading.pid[at[in_program]] = timeline.pid[events.row[at[in_program]]]
