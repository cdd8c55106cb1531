"""Where the CPUs' time went, and what threads waited for."""

from __future__ import annotations

from functools import partial

import numpy as np

from decoders.base.tables import rows_of
from navigator.compare.area import DURATIONS, RATE, TIME, UNNAMED, Area, Key, Samples
from navigator.compare.measures import matching_key
from navigator.compare.recording import (
    DPCS,
    ISRS,
    MODULE_NAMES,
    PROCESS_NAMES,
    READIES,
    is_slice,
    stable_name,
)
from navigator.model import Model
from navigator.query import Selection
from navigator.query.processes import select_processes
from navigator.system.labels import (
    frame_module_labels,
    merge_labels,
    module_labels,
    process_labels,
    thread_process_labels,
)
from navigator.system.process_list import process_list
from navigator.system.processes import process_numbers
from navigator.system.scheduling.layer import PIECES_PER_TURN
from navigator.system.scheduling.states import has_switches, schedule, thread_states
from navigator.system.scheduling.waits import FOR_LOCKS_OR_PAGES, is_sleep, reason_names, reasons, wait_events
from navigator.system.stacks.samples import sample_weights_ns
from navigator.tables import dpcisr, processes, stacks, waits_summary
from navigator.tables.shared.calls import CALL_KINDS, Calls
from navigator.tables.shared.waits import selected_waits


def _calls(selection: Selection) -> Samples | None:
    model = selection.model
    if not len(model.graph.call_rows):
        return None
    calls = Calls.of(model, selection.events, selection.window)
    modules, names = module_labels(model, model.graph.call_image[calls.numbers])
    return Samples(
        [(kind, stable_name(name)) for name in names for kind in CALL_KINDS],
        2 * modules + calls.is_isr,
        calls.entry_ns,
        lambda at: calls.rows[at],
        calls.duration_ns,
        busy_ns=model.graph.call_exclusive_ns[calls.numbers],
        needs=lambda key: [ISRS if key[0] == "isr" else DPCS],
    )


def _has_all_switches(model: Model) -> bool:
    return has_switches(model) and not schedule(model).is_filtered and not is_slice(model)


def _switched_stretch(model: Model) -> tuple[int, int]:
    covered_ns = schedule(model).covered_ns
    return int(covered_ns[:, 0].min()), int(covered_ns[:, 1].max())


def _processes(selection: Selection) -> Samples | None:
    """Idle time is no cost."""
    model = selection.model
    if not _has_all_switches(model):
        return None
    runs, threads, listed = schedule(model).runs, model.inventory.threads, process_list(model)
    owners = process_numbers(listed.processes, threads.pid, threads.since_row, threads.machine)
    at = np.flatnonzero((runs.thread >= 0) & (runs.end_ns > runs.start_ns))
    if selection.is_narrowed:
        at = at[np.isin(owners[runs.thread[at]], select_processes(selection))]
    if selection.window:
        at = at[(runs.end_ns[at] > selection.window[0]) & (runs.start_ns[at] < selection.window[1])]
    return Samples(
        [(UNNAMED,), *((stable_name(name),) for name in listed.names)],
        owners[runs.thread[at]] + 1,
        runs.start_ns[at],
        lambda own: np.r_[runs.row[at[own]], runs.row[at[own] + 1]],
        runs.end_ns[at] - runs.start_ns[at],
        window=_switched_stretch(model),
        is_continuous=True,
    )


def _sampled(by: str, selection: Selection) -> Samples | None:
    """The idle thread's samples are no cost."""
    model, samples = selection.model, selection.model.timeline.kernel.samples
    if not len(samples.rows):
        return None
    is_kept = model.timeline.tid[samples.rows] != 0
    if selection.events is not None:
        is_kept &= selection.events[samples.rows]
    rows = samples.rows[is_kept]
    key, names = (
        frame_module_labels(model, samples.address[is_kept], rows)
        if by == "module"
        else process_labels(model, rows)
    )
    keys = [(stable_name(name),) for name in names]
    return Samples(
        keys, key, model.timeline.time_ns[rows], lambda at: rows[at], sample_weights_ns(model, rows)
    )


def _waits(selection: Selection) -> Samples | None:
    """Those that look like mere sleep stay out, which is a guess, and so do those across lost switches."""
    model = selection.model
    if not _has_all_switches(model):
        return None
    states, waits = thread_states(model), selected_waits(selection, None)
    waits = rows_of(waits, ~is_sleep(model, waits) & states.is_sure[waits.piece // PIECES_PER_TURN])
    process, names = merge_labels(waits.thread, list(map(stable_name, thread_process_labels(model))))
    pairs, key = np.unique(process.astype(np.int64) << 8 | reasons(states, waits.piece), return_inverse=True)
    return Samples(
        [(names[pair >> 8], reason_names()[pair & 0xFF]) for pair in pairs.tolist()],
        key,
        waits.start_ns,
        lambda at: np.concatenate(wait_events(states, waits.piece[at])),
        waits.duration_ns,
        is_assumed=True,
        window=_switched_stretch(model),
    )


def _running(key: Key) -> tuple[str, Key] | None:
    """A thread that is done sooner waits longer for its next work, but not for a lock."""
    return None if key[1] in FOR_LOCKS_OR_PAGES else ("cpu", matching_key(key[:1]))


AREAS = [
    Area(
        "call",
        "DPCs and ISRs",
        dpcisr.TABLE,
        _calls,
        [TIME, *DURATIONS, RATE],
        by=("kind", "module"),
        has_total=True,
        shaped_by=MODULE_NAMES.__eq__,
    ),
    Area(
        "cpu",
        "CPU times",
        processes.TABLE,
        _processes,
        [TIME],
        by=("name",),
        weight=0.25,
        has_total=True,
        shaped_by=PROCESS_NAMES.__eq__,
    ),
    Area(
        "module",
        "CPU samples",
        stacks.TABLE,
        partial(_sampled, "module"),
        [TIME],
        weight=0.2,
        shaped_by=MODULE_NAMES.__eq__,
    ),
    Area(
        "sampled-cpu",
        "CPU samples",
        stacks.TABLE,
        partial(_sampled, "process"),
        [TIME],
        weight=0.25,
        has_total=True,
        shaped_by=PROCESS_NAMES.__eq__,
        stands_in_for="cpu",
    ),
    Area(
        "wait",
        "waits",
        waits_summary.TABLE,
        _waits,
        [TIME],
        by=("process", "reason"),
        weight=0.02,
        shaped_by=PROCESS_NAMES.__eq__,
        measured_by=[READIES],
        fills_time_of=_running,
    ),
]
