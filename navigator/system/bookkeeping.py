"""Which events describe the trace, the machine or another event, rather than something that happened.

It goes by event type alone, so no payload is read.
"""

from __future__ import annotations

import re
from enum import Enum

import numpy as np

from decoders.base.arrays import Array
from decoders.etl.event_type import EventType
from decoders.schemas.embedded import carries_schema
from decoders.schemas.model import EventSchema
from navigator.base.ownership import cached_on_owner
from navigator.index.row_set import RowSet
from navigator.system import carried_marks
from navigator.system.methods import RUNDOWN, RUNTIME
from navigator.system.packets.frames import NDIS_CAPTURE, PKTMON
from navigator.system.processes import KERNEL_PROCESS
from navigator.system.scheduling import left_out
from navigator.system.system import System


class Bookkeeping(Enum):
    HEADER = "header"
    RUNDOWN = "rundown"
    """What existed as the capture began or ended, and what merging adds about the machine and its images."""
    SCHEMA = "schema"
    STACK = "stack"
    """The stack of another event, logged as a record of its own."""


_WHOLE_PROVIDERS = {
    "68fdd900-4a3e-11d1-84f4-0000f80464e3": Bookkeeping.HEADER,  # EventTrace
    left_out.PROVIDER: Bookkeeping.HEADER,
    carried_marks.PROVIDER: Bookkeeping.HEADER,
    "01853a65-418f-4f36-aefc-dc0f1d2fd235": Bookkeeping.RUNDOWN,  # SystemConfig
    "b3e675d7-2554-4f18-830b-2762732560de": Bookkeeping.RUNDOWN,  # ImageID, from merging
    "9b79ee91-b5fd-41c0-a243-4248e266e9d0": Bookkeeping.RUNDOWN,  # SysConfig, likewise
    "ed54dff8-c409-4cf6-bf83-05e1e61a09c4": Bookkeeping.RUNDOWN,  # WinSAT's scores, likewise
    RUNDOWN: Bookkeeping.RUNDOWN,
    "def2fe46-7bd6-4b80-bd94-f57fe20d0ce3": Bookkeeping.STACK,
}
_STACK_EVENTS = {
    (RUNTIME, 82),
    ("763fd754-7086-4dfe-95eb-c01a46faf4ca", 151),  # DotNETRuntimePrivate
    ("b675ec37-bdb6-4648-bc92-f3fdc74d3ca2", 18),  # Kernel-EventTracing
}
_RUNDOWN_EVENTS = {
    RUNTIME: (*range(135, 141), 149, 150),
    # Components, their properties and filters. The counters are results, and may be all that was captured.
    PKTMON: (20, 30, 40, 50, 60, 65, 66, 70, 73, 75, 100, 110),
    NDIS_CAPTURE: (5100,),
    KERNEL_PROCESS: (15,),
    # TCPIP's interfaces, routes, neighbours and connections.
    "2f07e2ee-15db-40f1-90ef-9d7ba282188a": (1202, 1245, 1246, 1300, 1452, 1518, 1527, 1542, 1589, 1636),
}
_KERNEL_RUNDOWN = re.compile(
    r"DCStart|DCStop|Rundown"
    r"|^(Process/Defunct|Image/(KernelBase|HypercallPage)|PerfInfo/Collection(Start|End)|FileIO/Name)$"
)
"""The kernel's events have the names that `decoders/schemas/classes` gives them."""
_DC_OPCODES = (3, 4)
"""win:DC_Start and win:DC_Stop. Only a manifest is held to those meanings."""
_LIFETIME_RECORDS = ("Process/", "Image/", "Thread/Start", "Thread/Stop", "Thread/SetName")


def bookkeeping_kind(header: EventType, schema: EventSchema) -> Bookkeeping | None:
    if carries_schema(header):
        return Bookkeeping.SCHEMA
    if kind := _WHOLE_PROVIDERS.get(schema.provider_guid):
        return kind
    if schema.is_kernel:
        return Bookkeeping.RUNDOWN if _KERNEL_RUNDOWN.search(schema.name) else None
    if header.kind != "event" or header.tracelogging:
        return None
    if (header.provider, header.id) in _STACK_EVENTS:
        return Bookkeeping.STACK
    if header.opcode in _DC_OPCODES or header.id in _RUNDOWN_EVENTS.get(header.provider, ()):
        return Bookkeeping.RUNDOWN
    return None


def is_lifetime_record(schema: EventSchema) -> bool:
    """Whether a process, a thread or an image comes, goes or is named. It happens, and also names others."""
    is_system = schema.is_kernel or schema.provider_guid == KERNEL_PROCESS
    return is_system and schema.name.startswith(_LIFETIME_RECORDS)


@cached_on_owner
def bookkeeping_types(system: System) -> Array:
    """A mask over the event types."""
    kinds = map(bookkeeping_kind, system.timeline.types, system.payloads.schemas)
    return np.array([kind is not None for kind in kinds], np.bool_)


@cached_on_owner
def ordinary_events(system: System) -> RowSet:
    """All events that are not bookkeeping."""
    return RowSet.of(~system.timeline.of_types(bookkeeping_types(system)))


def ordinary_stretch(system: System) -> tuple[int, int]:
    """The times in ns of the first and the last ordinary event, or of all events if those are not apart.

    A header can lie hours before the first such event, and a rundown seconds after the last. An ISR, a DPC,
    an I/O or a batch of compact switches is logged at its end, so it can begin before this stretch.
    """
    events, time_ns = ordinary_events(system), system.timeline.time_ns
    if len(events):
        start_ns, end_ns = int(time_ns[events.row(0)]), int(time_ns[events.row(len(events) - 1)])
        if start_ns < end_ns:
            return start_ns, end_ns
    return int(time_ns[0]), int(time_ns[-1])
