"""The record types of Windows' network providers, with the descriptors and fields of their manifests."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from decoders.etl import encode
from decoders.etl.encode import utf16
from navigator.demo.layouts import EVENT_HEADER, RELATED_ID, Layout
from navigator.demo.machine import SERVER_IP, SERVER_PID, SERVER_PORT
from navigator.demo.wire import MSS, WINDOW

Fields = Mapping[str, str | bytes]
"""A payload in order: the NumPy type of each field that varies, and the bytes of each that does not."""


class _Provider(NamedTuple):
    guid: str
    has_channel: bool = True


_PKTMON = _Provider("4d4f80d9-c8bd-4d73-bb5b-19c90402c5ac", has_channel=False)
_TCPIP = _Provider("2f07e2ee-15db-40f1-90ef-9d7ba282188a")
_KERNEL_NETWORK = _Provider("7dd42a49-5329-4832-8dfd-43d979153a88")
_AFD = _Provider("e53c6823-7bb8-44bb-90dc-3f86090d48a6")
_HTTP = _Provider("dd5ef90a-6398-47a4-ad34-4dcecdef795f")
_FIRST_CHANNEL, _FIRST_CHANNEL_KEYWORD = 16, 1 << 63
_INFO, _VERBOSE = 4, 5
_AF_INET, _SOCKADDR_BYTES = 2, 16
_GET, _OK = 4, 200
_SERVER_PROCESS, _LISTENER = 0xFFFF_B70F_4410_6080, 0xFFFF_B70F_4422_0A50


def _event(
    provider: _Provider,
    id: int,
    keywords: int,
    fields: Fields,
    *,
    task: int = 0,
    opcode: int = 0,
    level: int = _INFO,
    related: bool = False,
) -> Layout:
    payload, varying = b"", {}
    for name, field in fields.items():
        if isinstance(field, str):
            varying[name] = (field, len(payload))
        payload += bytes(np.dtype(field).itemsize) if isinstance(field, str) else field
    template = encode.event_record(
        0,
        provider.guid,
        id,
        payload,
        channel=_FIRST_CHANNEL if provider.has_channel else 0,
        level=level,
        opcode=opcode,
        task=task,
        keywords=keywords | (_FIRST_CHANNEL_KEYWORD if provider.has_channel else 0),
        related=0 if related else None,
    )
    payload_at = len(template) - len(payload)
    offsets = {name: (kind, payload_at + offset) for name, (kind, offset) in varying.items()}
    return Layout(template, EVENT_HEADER | (RELATED_ID if related else {}) | offsets)


def _u16(value: int) -> bytes:
    return struct.pack("<H", value)


def _u32(value: int) -> bytes:
    return struct.pack("<I", value)


def _u64(value: int) -> bytes:
    return struct.pack("<Q", value)


# Each end is a length and then a SOCKADDR_IN.
_LOCAL: Fields = {
    "local": _u32(_SOCKADDR_BYTES) + _u16(_AF_INET) + struct.pack(">HI8x", SERVER_PORT, SERVER_IP)
}
_REMOTE: Fields = {
    "remote_family": _u32(_SOCKADDR_BYTES) + _u16(_AF_INET),
    "client_port": ">u2",
    "client_ip": ">u4",
    "remote_padding": bytes(8),
}
_SUCCESS: Fields = {"Status": _u32(0)}


# PktMon

_RUNDOWN, _PAYLOAD, _ETHERNET = 0x2, 0x10, 1
RX, TX = 3, 4


@cache
def sighting(logged_bytes: int, *, drop: bool = False) -> Layout:
    fields: Fields = {
        "PktGroupId": "<u8",
        "PktNumber": _u16(1),
        "AppearanceCount": "<u2",
        "DirTag": "<u2",
        "PacketType": _u16(_ETHERNET),
        "ComponentId": "<u2",
        "EdgeId": "<u2",
        "FilterId": _u16(0),
        "DropReason": "<u4",
        "DropLocation": "<u4",
        "OriginalPayloadSize": "<u2",
        "LoggedPayloadSize": _u16(logged_bytes),
        "Payload": f"({logged_bytes},)u1",
    }
    return _event(_PKTMON, 170 if drop else 160, _PAYLOAD, fields)


def component(id: int, kind: int, name: str, description: str) -> Layout:
    fields = {"Id": _u16(id), "Type": _u16(kind), "Name": utf16(name), "Description": utf16(description)}
    return _event(_PKTMON, 20, _RUNDOWN, fields)


def edge_counters(name: str) -> Layout:
    fields: Fields = {
        "ComponentId": "<u2",
        "EdgeName": utf16(name),
        "EdgeId": "<u2",
        "DirTagIn": _u16(RX),
        "PacketsIn": "<u8",
        "BytesIn": "<u8",
        "DirTagOut": _u16(TX),
        "PacketsOut": "<u8",
        "BytesOut": "<u8",
    }
    return _event(_PKTMON, 90, _RUNDOWN, fields)


# TCPIP

_SEND_PATH, _RECEIVE_PATH = 1 << 32, 1 << 33
_TCB_ENDS: Fields = {
    **_LOCAL,
    **_REMOTE,
    **_SUCCESS,
    "ProcessId": _u32(SERVER_PID),
    "Compartment": _u32(1),
    "Tcb": "<u8",
}
_POSTED: Fields = {"Tcb": "<u8", "Injected": utf16(""), "NumBytes": "<u4", "SndNxt": "<u4"}
_SEGMENT: Fields = {
    "Tcb": "<u8",
    "Cwnd": _u32(10 * MSS),
    "SndWnd": _u32(WINDOW),
    "BytesSent": "<u4",
    "SeqNo": "<u4",
    "SRtt": _u32(0),
    "RttVar": _u32(0),
    "RTO": _u32(300),
}
TCP_ACCEPT = _event(_TCPIP, 1017, 0x4_0000_0486, _TCB_ENDS, task=1017)
TCP_CLOSE = _event(_TCPIP, 1038, 0x10_0000_0404, _TCB_ENDS, task=1038)
TCP_RECEIVE = _event(
    _TCPIP, 1074, _RECEIVE_PATH, {"Tcb": "<u8", "NumBytes": "<u4", "SeqNo": "<u4"}, task=1074
)
TCP_POST = _event(_TCPIP, 1159, _SEND_PATH, _POSTED, task=1159)
TCP_SEND = _event(_TCPIP, 1332, _SEND_PATH, _SEGMENT, task=1073)
TCP_SEND_DONE = _event(_TCPIP, 1426, _SEND_PATH, _POSTED, task=1417, level=_VERBOSE)


# Kernel-Network


def _kernel_network(id: int, middle: Fields) -> Layout:
    """`seqnum` and `connid` are zero, as in real traces. `connid` has the manifest's four bytes."""
    fields: Fields = {
        "PID": _u32(SERVER_PID),
        "size": "<u4",
        "client_ip": ">u4",
        "saddr": struct.pack(">I", SERVER_IP),
        "client_port": ">u2",
        "sport": struct.pack(">H", SERVER_PORT),
        **middle,
        "seqnum": _u32(0),
        "connid": _u32(0),
    }
    return _event(_KERNEL_NETWORK, id, 0x10, fields, task=10, opcode=id)


_NO_OPTIONS = dict.fromkeys(("sackopt", "tsopt", "wsopt"), _u16(0))
_NO_SCALES = dict.fromkeys(("rcvwinscale", "sndwinscale"), _u16(0))
KERNEL_SEND = _kernel_network(10, {"startime": _u32(0), "endtime": _u32(0)})
KERNEL_RECEIVE = _kernel_network(11, {})
KERNEL_DISCONNECT = _kernel_network(13, {})
KERNEL_ACCEPT = _kernel_network(15, {"mss": _u16(MSS), **_NO_OPTIONS, "rcvwin": _u32(WINDOW), **_NO_SCALES})


# Winsock-AFD

ENTER, EXIT = 0, 1
_CONNECTED, _CLOSED = 12, 15


def _afd(id: int, opcode: int, fields: Fields) -> Layout:
    call: Fields = {"EnterExit": "<u4", "Location": _u32(0), "Process": _u64(_SERVER_PROCESS)}
    return _event(_AFD, id, 0x4, {**call, **fields}, task=id, opcode=opcode)


_TRANSFER: Fields = {
    "Endpoint": "<u8",
    "BufferCount": _u32(1),
    "Buffer": "<u8",
    "BufferLength": "<u4",
    **_SUCCESS,
}
_ACCEPTED: Fields = {
    "Endpoint": _u64(_LISTENER),
    "Buffer": _u64(0),
    "BufferLength": _u32(0),
    **_SUCCESS,
    **_REMOTE,
    "AcceptEndpoint": "<u8",
    "CurrentBacklog": _u32(0),
}
SOCKET_CLOSE = _afd(1001, _CLOSED, {"Endpoint": "<u8", **_SUCCESS})
SOCKET_SEND = _afd(1003, _CONNECTED, _TRANSFER)
SOCKET_RECEIVE = _afd(1004, _CONNECTED, _TRANSFER)
SOCKET_ACCEPT = _afd(1024, _CONNECTED, _ACCEPTED)


# HttpService

_REQUEST_TASK, _CONNECTION_TASK = 1, 4
_RESPONSE: Fields = {
    "RequestId": "<u8",
    "ConnectionId": "<u8",
    "StatusCode": _u16(_OK),
    "Verb": b"GET\0",
    "HeaderLength": "<u4",
    "EntityChunkCount": _u16(1),
    "CachePolicy": _u32(0),
}


def _http_request(id: int, opcode: int, keywords: int, fields: Fields, *, related: bool = False) -> Layout:
    return _event(_HTTP, id, keywords, fields, task=_REQUEST_TASK, opcode=opcode, related=related)


def _http_connection(id: int, opcode: int, fields: Fields) -> Layout:
    return _event(_HTTP, id, 0x10, {"ConnectionObj": "<u8", **fields}, task=_CONNECTION_TASK, opcode=opcode)


HTTP_OPEN = _http_connection(21, 28, {**_LOCAL, **_REMOTE})
HTTP_CLOSE = _http_connection(23, 29, {"Abortive": _u32(0)})
HTTP_CLEANUP = _http_connection(24, 30, {})
HTTP_RECEIVE = _http_request(
    1, 11, 0x102, {"RequestId": "<u8", "ConnectionId": "<u8", **_REMOTE}, related=True
)
HTTP_RESPONSE = _http_request(8, 19, 0x6, _RESPONSE)
HTTP_LAST_RESPONSE = _http_request(9, 18, 0x6, {"RequestId": "<u8"})
HTTP_SEND = _http_request(12, 21, 0x6, {"RequestId": "<u8", "HttpStatus": _u16(_OK)})


@cache
def http_parse(url: str) -> Layout:
    return _http_request(2, 12, 0x2, {"RequestObj": "<u8", "HttpVerb": _u32(_GET), "Url": utf16(url)})


@cache
def http_deliver(url: str) -> Layout:
    ids: Fields = {"RequestObj": "<u8", "RequestId": "<u8", "SiteId": _u32(1)}
    return _http_request(
        3, 13, 0x102, {**ids, "RequestQueueName": utf16("lab"), "Url": utf16(url), **_SUCCESS}
    )
