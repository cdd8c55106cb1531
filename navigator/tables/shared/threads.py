"""What the tables of threads, waits and paths have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array, take
from decoders.base.errors import UsageError
from decoders.etl.layout import NO_ID
from navigator.base.series import nullable, texts_at
from navigator.base.units import counted, duration_text
from navigator.base.value_types import ValueType
from navigator.model import Model
from navigator.system.capture import missing_capture
from navigator.system.labels import thread_process_labels
from navigator.system.scheduling.left_out import gap_rows
from navigator.system.scheduling.states import has_switches, schedule
from navigator.tables import Column

if TYPE_CHECKING:
    import polars as pl

PROCESS = Column("process", ValueType.TEXT, "Its name or, where the trace has none, pid and a number.")
NO_READY_EVENTS = (
    "this trace has no ReadyThread events, so a wait includes its ready time and has no known waker; "
    "capture them with xperf -on DISPATCHER, or the WPR keyword ReadyThread"
)


def tids(model: Model, threads: Array) -> pl.Series:
    """Null for -1, as are the next two."""
    return nullable(take(model.inventory.threads.tid, threads, 0), threads < 0)


def pids(model: Model, threads: Array) -> pl.Series:
    found = take(model.inventory.threads.pid, threads, NO_ID)
    return nullable(found, found == NO_ID)


def processes(model: Model, threads: Array) -> pl.Series:
    return texts_at(thread_process_labels(model), threads)


def threads_with_tid(model: Model, tid: int) -> Array:
    """Several, where Windows reused it or the traces are of several machines."""
    if tid == 0:
        raise UsageError("TID 0 is each CPU's idle thread, which waits for nothing")
    if not len(found := np.flatnonzero(model.inventory.threads.tid == tid)):
        raise UsageError(f"this trace has no thread {tid}; the threads table lists them")
    return found


def no_switches_reason(model: Model) -> str | None:
    return None if has_switches(model) else missing_capture(model)["switches"]


def no_time_reason(model: Model) -> str:
    end = duration_text(int(model.timeline.time_ns[-1]))
    return f"the filter's time range holds no stretch of this trace, which ends at {end}"


def has_ready_events(model: Model) -> bool:
    return len(model.timeline.kernel.readies) > 0


def loss_remarks(model: Model) -> list[str]:
    """What the schedule leaves open."""
    found = schedule(model)
    if len(gap_rows(model.timeline)):
        return ["this slice has only some of the context switches, so the time between is unknown"]
    if found.is_filtered:
        return [
            "the trace has only the context switches of some processes, so other threads' time is unknown"
        ]
    if found.states.is_sure.all():
        return []
    lost = f"are missing in {counted(found.breaks, 'place')}" if found.breaks else "may be missing"
    return [f"context switches {lost}: that time is unknown, and a wait across it may hide a run"]
