"""The simulator's record types, each as a template in which a few fields vary."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decoders.etl import encode

PROVIDER_NAME = "Lab.Nic"
PROVIDER_GUID = "6b1f0c52-3d7e-4a19-9c40-52e8a7d31f06"
_PACKETS, _DESCRIPTORS, _INTERRUPTS, _TIMER = 0x1, 0x2, 0x4, 0x8
_START, _STOP = 1, 2
_VERBOSE = 5
_IN_UINT32, _OUT_NTSTATUS = 8, 14
_PERFINFO_BYTES = 16
EVENT_HEADER = {
    "tid": ("<u4", 8),
    "pid": ("<u4", 12),
    "ticks": ("<i8", 16),
    "activity": ("<u8", 64),
    "device": ("<u8", 72),
}
RELATED_ID = {"related": ("<u8", 88), "related_device": ("<u8", 96)}


class Layout:
    """A record of fixed size. `fields` gives the NumPy type and the offset of each part that varies."""

    def __init__(self, template: bytes, fields: Mapping[str, tuple[str, int]]) -> None:
        self.fields = fields
        self._template = np.frombuffer(template + bytes(-len(template) % 8), np.uint64)
        self.words = len(self._template)
        formats, offsets = zip(*fields.values(), strict=True)
        self._dtype = np.dtype(
            {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": 8 * self.words}
        )

    def fill(self, count: int, values: Mapping[str, ArrayLike]) -> NDArray[Any]:
        """`count` padded records, each one opaque element."""
        records = np.tile(self._template, count).view(self._dtype)
        for name, value in values.items():
            records[name] = value
        return records.view(f"V{8 * self.words}")


def _driver(
    name: str, keywords: int, *fields: str, opcode: int = 0, related: bool = False, array: int = 0
) -> Layout:
    """A TraceLogging event whose fields have 32 bits. With `array`, its one field has that many elements."""
    metadata = [
        encode.tracelogging_field(
            field, _IN_UINT32, _OUT_NTSTATUS if field == "Status" else 0, count="variable" if array else None
        )
        for field in fields
    ]
    payload = array.to_bytes(2, "little") + bytes(4 * array) if array else bytes(4 * len(fields))
    template = encode.event_record(
        0,
        PROVIDER_GUID,
        payload=payload,
        channel=encode.TRACELOGGING_CHANNEL,
        level=_VERBOSE,
        opcode=opcode,
        keywords=keywords,
        related=0 if related else None,
        items=[
            (encode.ITEM_TRAITS, encode.provider_traits(PROVIDER_NAME)),
            (encode.ITEM_TRACELOGGING, encode.tracelogging_metadata(name, metadata)),
        ],
    )
    offsets = EVENT_HEADER | (RELATED_ID if related else {})
    if array:
        offsets[fields[0]] = (f"({array},)<u4", len(template) - 4 * array)
    else:
        offsets |= {field: ("<u4", len(template) - len(payload) + 4 * n) for n, field in enumerate(fields)}
    return Layout(template, offsets)


def kernel(group: int, opcode: int, payload: bytes, version: int = 2, /, **fields: tuple[str, int]) -> Layout:
    """A perfinfo record. The offsets of `fields` are in its payload."""
    offsets = {name: (kind, _PERFINFO_BYTES + offset) for name, (kind, offset) in fields.items()}
    return Layout(
        encode.kernel_record(0, group, opcode, payload, version=version), {"ticks": ("<i8", 8), **offsets}
    )


def system_record(record: bytes) -> Layout:
    """A finished record with a system header, which lacks only its time."""
    return Layout(record, {"ticks": EVENT_HEADER["ticks"]})


PACKET_START = _driver("TxPacket", _PACKETS, "Length", "Queue", opcode=_START)
MAILBOX = _driver("TxMailbox", _PACKETS, "Tail")
PACKET_STOP = _driver("TxPacket", _PACKETS, "Status", opcode=_STOP, related=True)
COMPLETE = _driver("TxComplete", _PACKETS, "Status", related=True)
DESCRIPTOR = _driver("TxDescriptor", _DESCRIPTORS, "Slot")
INTERRUPT = _driver("TxInterrupt", _INTERRUPTS, "Vector")
SPURIOUS = _driver("TxSpurious", _INTERRUPTS)
DPC_START = _driver("TxDpc", _INTERRUPTS, opcode=_START)
DPC_STOP = _driver("TxDpc", _INTERRUPTS, opcode=_STOP)
WORKER_START = _driver("TxWorker", _INTERRUPTS, opcode=_START, related=True)
WORKER_STOP = _driver("TxWorker", _INTERRUPTS, opcode=_STOP)
TIMER_TICK = _driver("TimerTick", _TIMER, "Tick")


@cache
def descriptor_array(length: int) -> Layout:
    return _driver("TxDescriptorBatch", _DESCRIPTORS, "Slots", array=length)


_CALL = {"entry": ("<i8", 0), "routine": ("<u8", 8)}
_ISR = {**_CALL, "claimed": ("u1", 16), "vector": ("<u2", 17)}
LINE_ISR = kernel(0x0F, 67, encode.isr_payload(0, 0), **_ISR)
MESSAGE_ISR = kernel(0x0F, 50, encode.isr_payload(0, 0, message=0), **_ISR, message=("<u4", 20))
DPC = kernel(0x0F, 68, encode.dpc_payload(0, 0), **_CALL)
TIMER_DPC = kernel(0x0F, 69, encode.dpc_payload(0, 0), **_CALL)
READY_THREAD = kernel(0x05, 50, encode.ready_payload(0, from_dpc=True), readied=("<u4", 0))
CSWITCH = kernel(
    0x05,
    36,
    encode.cswitch_payload(0, 0),
    new=("<u4", 0),
    old=("<u4", 4),
    new_priority=("i1", 8),
    old_priority=("i1", 9),
    old_state=("u1", 14),
)


@cache
def sample(address: int) -> Layout:
    return kernel(0x0F, 46, encode.sample_payload(address, 0), tid=("<u4", 8))


@cache
def stack(addresses: tuple[int, ...]) -> Layout:
    payload = encode.stack_payload(0, 0, 0, addresses)
    return kernel(0x18, 32, payload, event_ticks=("<i8", 0), pid=("<u4", 8), tid=("<u4", 12))
