"""Waits by their reason, their waker, their thread or a stack."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.base.tables import rows_of
from navigator.base.value_types import ValueType
from navigator.graph.waiting.wakers import wakers_of
from navigator.model import Model
from navigator.query import Selection
from navigator.system.labels import UNKNOWN_NAME, merge_labels, thread_label, thread_process_label
from navigator.system.scheduling.states import thread_states
from navigator.system.scheduling.waits import (
    Waits,
    arrival_rows,
    is_sleep,
    ready_rows,
    reason_names,
    reasons,
    wait_events,
)
from navigator.tables import Column, Parameter, Rows, Table, Takes
from navigator.tables.shared.threads import PROCESS, loss_remarks
from navigator.tables.shared.waits import (
    REASON,
    SLEEPS,
    TID,
    WAKER,
    no_waits_reason,
    ready_asides,
    selected_waits,
    stacks_at,
    waker_labels,
)

_BY = Parameter(
    "by",
    Takes.CHOICE,
    "A row for each of these. stack is where the thread was blocked.",
    "reason",
    ("reason", "stack", "waker", "waker-stack", "thread", "process"),
)
_LONGEST = Parameter("longest", Takes.COUNT, "Only the first N rows.")
_STACK_EVENTS = {"stack": (arrival_rows, "CSwitch"), "waker-stack": (ready_rows, "ReadyThread")}


def make(selection: Selection, by: str, tid: int | None, longest: int | None, sleeps: bool) -> Rows:
    """Most blocked time first."""
    import polars as pl

    model, waits = selection.model, selected_waits(selection, tid)
    labels, names = _labels(model, waits, by)
    remarks = loss_remarks(model) if len(waits) else []
    if by in _STACK_EVENTS and len(waits) and not names:
        event = _STACK_EVENTS[by][1]
        remarks.append(
            f"these waits have no stacks: capture them with xperf -stackwalk {event}, "
            f"or the WPR stack {event}"
        )
    duration_ns, asleep = pl.col("duration_ns"), pl.col("sleep")
    frame = (
        pl.DataFrame({"label": labels, "duration_ns": waits.duration_ns, "sleep": is_sleep(model, waits)})
        .group_by("label")
        .agg(
            count=pl.len(),
            total_ns=duration_ns.sum(),
            blocked_ns=(duration_ns * ~asleep).sum(),
            max_ns=duration_ns.max(),
        )
    )
    key = by.replace("-", "_")
    frame = frame.with_columns(pl.Series(key, [*names, UNKNOWN_NAME], pl.String).gather(frame["label"]))
    frame = frame.sort(-pl.col("total_ns" if sleeps else "blocked_ns"), -pl.col("total_ns"), key)[:longest]

    def events_at(at: int) -> Array:
        own = rows_of(waits, labels == frame["label"][at])
        return (rows := np.concatenate(wait_events(thread_states(model), own.piece)))[rows >= 0]

    return Rows.of_frame(
        frame, events_at, empty=no_waits_reason(model), remarks=remarks, asides=ready_asides(model, waits)
    )


def _labels(model: Model, waits: Waits, by: str) -> tuple[Array, list[str]]:
    """-1 where it is unknown."""
    states = thread_states(model)
    if by == "reason":
        return reasons(states, waits.piece).astype(np.int64), reason_names()
    if by == "waker":
        return waker_labels(model, wakers_of(model.graph, model, waits))
    if by in _STACK_EVENTS:
        numbers, stacks = stacks_at(model, _STACK_EVENTS[by][0](states, waits.piece))
        return numbers, [" ← ".join(stack) for stack in stacks]
    label = thread_label if by == "thread" else thread_process_label
    names = [label(model, thread) or UNKNOWN_NAME for thread in range(len(model.inventory.threads))]
    return merge_labels(waits.thread, names)


TABLE = Table(
    "waits_summary",
    "Sum the waits by reason, stack, waker, thread or process.",
    make,
    [
        Column("count", ValueType.COUNT, "Waits."),
        Column(
            "blocked_ns", ValueType.DURATION, "Their time, less that of those which look like mere sleep."
        ),
        Column("total_ns", ValueType.DURATION, "All their time."),
        Column("max_ns", ValueType.DURATION, "The longest."),
        REASON,
        WAKER,
        Column("thread", ValueType.TEXT, "The waiting thread's process and TID."),
        PROCESS,
        Column("stack", ValueType.TEXT, "Where the thread was blocked, from the innermost frame outward."),
        Column("waker_stack", ValueType.TEXT, "The stack that readied it, likewise."),
    ],
    key=[choice.replace("-", "_") for choice in _BY.choices],
    variant_of="waits",
    chosen_by=[_BY],
    parameters=[_BY, TID, _LONGEST, SLEEPS],
    has_own_columns=True,
    examples=["etwnav waits lab.etl --by reason", "etwnav waits lab.etl --by waker"],
)
