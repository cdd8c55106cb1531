"""The fields of kernel records that the scan keeps, so that linking never rereads the file.

Each column names its field in `decoders/schemas/classes/`, where the scan finds its offset. A column is 0
for a record that lacks the field or is cut short.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cache, partial
from typing import Annotated, Any, ClassVar, NamedTuple, Self, get_origin, get_type_hints

import numpy as np

from decoders.base.arrays import Array
from decoders.base.tables import array_record
from decoders.etl.roles import CALL_ROLES, Role


class Kept(NamedTuple):
    """Where a column comes from."""

    field: str
    dtype: type[np.integer[Any]]
    is_time: bool = False
    """Ticks in the file, and nanoseconds once scanned."""
    last: bool = False
    """Of an array that ends the record, the last element and not the first."""


@array_record
class KernelRecords:
    """The records of some roles, in time order."""

    roles: ClassVar[tuple[Role, ...]]
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    @cache
    def kept_columns(cls) -> dict[str, Kept]:
        """All columns but `rows`, in order."""
        return {
            name: hint.__metadata__[0] for name, hint in _hints(cls).items() if get_origin(hint) is Annotated
        }

    def with_times(self, convert: Callable[[Array], Array]) -> Self:
        times = [name for name, kept in self.kept_columns().items() if kept.is_time]
        return replace(self, **{name: convert(getattr(self, name)) for name in times})


@array_record
class SwitchRecords(KernelRecords):
    """Context switches. TID 0 is the CPU's idle thread."""

    roles = (Role.SWITCH,)
    new_tid: Annotated[Array, Kept("NewThreadId", np.uint32)]
    old_tid: Annotated[Array, Kept("OldThreadId", np.uint32)]
    new_priority: Annotated[Array, Kept("NewThreadPriority", np.int8)]
    old_priority: Annotated[Array, Kept("OldThreadPriority", np.int8)]
    old_state: Annotated[Array, Kept("OldThreadState", np.uint8)]
    wait_reason: Annotated[Array, Kept("OldThreadWaitReason", np.uint8)]


@array_record
class ReadyRecords(KernelRecords):
    roles = (Role.READY,)
    tid: Annotated[Array, Kept("ThreadId", np.uint32)]
    """The thread that became ready, not the one that made it so."""
    adjust_reason: Annotated[Array, Kept("AdjustReason", np.int8)]
    adjust_increment: Annotated[Array, Kept("AdjustIncrement", np.int8)]
    flags: Annotated[Array, Kept("Flag", np.uint8)]

    @property
    def from_dpc(self) -> Array:
        return np.asarray(self.flags & 1 != 0)


@array_record
class CallRecords(KernelRecords):
    """ISRs and DPCs, which are logged at their exit."""

    roles = CALL_ROLES
    entry_ns: Annotated[Array, Kept("InitialTime", np.int64, is_time=True)]
    routine: Annotated[Array, Kept("Routine", np.uint64)]
    claimed: Annotated[Array, Kept("ReturnValue", np.uint8)]
    """Not 0 if an ISR's device had raised the interrupt."""


@array_record
class WdfMarkerRecords(KernelRecords):
    """Logged inside the framework's ISR or DPC, to name the driver's callback."""

    roles = (Role.WDF_ISR, Role.WDF_DPC)
    routine: Annotated[Array, Kept("Routine", np.uint64)]


@array_record
class DpcQueueRecords(KernelRecords):
    """A DPC's enqueue and execute events, which share a key. Only the second has the routine."""

    roles = (Role.DPC_ENQUEUE, Role.DPC_EXECUTE)
    key: Annotated[Array, Kept("Key", np.int64)]
    routine: Annotated[Array, Kept("Routine", np.uint64)]


@array_record
class SampleRecords(KernelRecords):
    roles = (Role.SAMPLE,)
    address: Annotated[Array, Kept("InstructionPointer", np.uint64)]
    count: Annotated[Array, Kept("Count", np.uint16)]


@array_record
class ThreadRecords(KernelRecords):
    """Starts and ends of threads, and the rundown of those that were alive."""

    roles = (Role.THREAD_BEGIN, Role.THREAD_END)
    pid: Annotated[Array, Kept("ProcessId", np.uint32)]
    tid: Annotated[Array, Kept("ThreadId", np.uint32)]


@array_record
class FullStackRecords(KernelRecords):
    """Stack records that hold their own frames. `event_ns` is the time of the event that each describes."""

    roles = (Role.STACK,)
    event_ns: Annotated[Array, Kept("EventTimeStamp", np.int64, is_time=True)]
    innermost: Annotated[Array, Kept("Frames", np.int64)]
    outermost: Annotated[Array, Kept("Frames", np.int64, last=True)]


@array_record
class KeyedStackRecords(KernelRecords):
    """Stack records that hold a key in place of frames."""

    roles = (Role.KERNEL_STACK_KEY, Role.USER_STACK_KEY)
    event_ns: Annotated[Array, Kept("EventTimeStamp", np.int64, is_time=True)]
    key: Annotated[Array, Kept("StackKey", np.int64)]


@array_record
class StackDefinitionRecords(KernelRecords):
    """The records that give a key's frames."""

    roles = (Role.STACK_DEFINITION,)
    key: Annotated[Array, Kept("StackKey", np.int64)]
    innermost: Annotated[Array, Kept("Frames", np.int64)]
    outermost: Annotated[Array, Kept("Frames", np.int64, last=True)]


@array_record
class KernelTables:
    switches: SwitchRecords
    readies: ReadyRecords
    calls: CallRecords
    wdf_markers: WdfMarkerRecords
    dpc_queue: DpcQueueRecords
    samples: SampleRecords
    threads: ThreadRecords
    full_stacks: FullStackRecords
    keyed_stacks: KeyedStackRecords
    stack_definitions: StackDefinitionRecords

    def __iter__(self) -> Iterator[KernelRecords]:
        return (getattr(self, field.name) for field in fields(self))

    @classmethod
    def of(cls, tables: Sequence[Any]) -> KernelTables:
        """From one table of each of `table_types`, in that order."""
        return cls(*tables)


_hints: Callable[[type], dict[str, Any]] = cache(partial(get_type_hints, include_extras=True))


def table_types() -> list[type[KernelRecords]]:
    return list(_hints(KernelTables).values())


def table_numbers(roles: Sequence[Role]) -> Array:
    """For each role, its table's place in `table_types`, or -1."""
    numbers = {role: number for number, table in enumerate(table_types()) for role in table.roles}
    return np.array([numbers.get(role, -1) for role in roles], np.int8)
