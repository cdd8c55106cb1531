"""Filters where the rows are threads or their waits."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, take
from decoders.etl.layout import NO_ID
from navigator.base.spelling import suggestion
from navigator.graph.waiting.wakers import wakers_of
from navigator.model import Model
from navigator.query import compare
from navigator.query.columns.origin import PROCESS
from navigator.query.compare import Context, test_texts
from navigator.query.own_columns import OwnColumn, OwnRows, own_numbers
from navigator.query.selection import Selection
from navigator.query.syntax import Test
from navigator.system.labels import thread_label
from navigator.system.scheduler import wait_reason_names
from navigator.system.scheduling.states import thread_states
from navigator.system.scheduling.waits import Waits, reason_names, reasons, wait_events


def select_threads(selection: Selection) -> Array:
    """Ascending rows of the inventory's threads. A test of the time holds for all that had begun by then."""
    model = selection.model
    known, time_ns = model.inventory.threads, model.timeline.time_ns

    def with_events(events: Array) -> Array:
        threads = model.inventory.thread(np.flatnonzero(events))
        return np.bincount(threads[threads >= 0], minlength=len(known)) > 0

    return OwnRows(
        _thread_columns(model, np.arange(len(known))),
        time_ns[known.since_row],
        np.full(len(known), time_ns[-1]),
        with_events,
        lambda text: _named(model, text),
    ).passing(selection)


def select_waits(selection: Selection, waits: Waits) -> Array:
    """The ascending positions of those that pass."""
    model = selection.model
    states = thread_states(model)

    def reason(_: Context, test: Test) -> Array:
        found = test_texts(reason_names(), test)
        if test.operator == "==" and not found.any():
            hint = suggestion(test.value.text, wait_reason_names())
            raise test.value.error(f"unknown wait reason {test.value.text!r}{hint}")
        return found[reasons(states, waits.piece)]

    def waker_tid(context: Context, test: Test) -> Array:
        tids = take(model.inventory.threads.tid, wakers_of(model.graph, model, waits).thread, NO_ID)
        return own_numbers(tids, NO_ID)(context, test)

    def with_events(events: Array) -> Array:
        return np.any([take(events, rows, False) for rows in wait_events(states, waits.piece)], axis=0)  # type: ignore[no-any-return]

    def with_text(text: str) -> Array:
        by_reason = np.array([text in name.casefold() for name in reason_names()])
        return np.asarray(_named(model, text)[waits.thread] | by_reason[reasons(states, waits.piece)])

    columns = _thread_columns(model, waits.thread) | {
        "reason": OwnColumn(reason),
        "duration": OwnColumn(own_numbers(waits.duration_ns, read=compare.duration)),
        "waker_tid": OwnColumn(waker_tid),
    }
    return OwnRows(columns, waits.start_ns, waits.end_ns, with_events, with_text).passing(selection)


def _thread_columns(model: Model, threads: Array) -> dict[str, OwnColumn]:
    known = model.inventory.threads

    def process(context: Context, test: Test) -> Array:
        return take(PROCESS.named(context, test), model.inventory.process_of_thread, False)[threads]

    def number(values: Array) -> OwnColumn:
        return OwnColumn(lambda context, test: own_numbers(values, NO_ID)(context, test)[threads], False)

    return {"process": OwnColumn(process, False), "pid": number(known.pid), "tid": number(known.tid)}


def _named(model: Model, text: str) -> Array:
    names = enumerate(model.inventory.name_of_thread)
    return np.array(
        [text in f"{thread_label(model, thread)} {name or ''}".casefold() for thread, name in names], np.bool_
    )
