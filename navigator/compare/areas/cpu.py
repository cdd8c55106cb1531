"""Where the CPUs' time went, and what threads waited for."""

from __future__ import annotations

import numpy as np

from decoders.base.tables import rows_of
from navigator.compare.area import P50, P99, RATE, TIME, UNNAMED, Area, Samples
from navigator.compare.recording import DPCS, ISRS, MODULE_NAMES, PROCESS_NAMES, READIES, stable_name
from navigator.model import Model
from navigator.query import Selection
from navigator.query.processes import select_processes
from navigator.system.labels import frame_module_labels, merge_labels, module_labels, thread_process_labels
from navigator.system.process_list import process_list, processes_of_events
from navigator.system.processes import process_numbers
from navigator.system.scheduling.layer import PIECES_PER_TURN
from navigator.system.scheduling.left_out import gap_rows
from navigator.system.scheduling.states import has_switches, schedule, thread_states
from navigator.system.scheduling.waits import is_sleep, reason_names, reasons, wait_events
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
    return has_switches(model) and not schedule(model).is_filtered and not len(gap_rows(model.timeline))


def _switched_stretch(model: Model) -> tuple[int, int]:
    covered_ns = schedule(model).covered_ns
    return int(covered_ns[:, 0].min()), int(covered_ns[:, 1].max())


def _processes(selection: Selection) -> Samples | None:
    """From the context switches or, as an estimate, from the samples. Idle time is no cost."""
    model, window = selection.model, None
    if is_switched := _has_all_switches(model):
        runs, threads, window = schedule(model).runs, model.inventory.threads, _switched_stretch(model)
        owners = process_numbers(
            process_list(model).processes, threads.pid, threads.since_row, threads.machine
        )
        at = np.flatnonzero((runs.thread >= 0) & (runs.end_ns > runs.start_ns))
        owner, rows, time_ns = owners[runs.thread[at]], runs.row[at], runs.start_ns[at]
        duration_ns = runs.end_ns[at] - time_ns
    elif len(rows := model.timeline.kernel.samples.rows):
        rows = rows[model.timeline.tid[rows] != 0]
        owner, time_ns = processes_of_events(model, rows), model.timeline.time_ns[rows]
        duration_ns = sample_weights_ns(model, rows)
    else:
        return None
    is_kept = np.ones(len(owner), np.bool_)
    if selection.is_narrowed:
        is_kept = np.isin(owner, select_processes(selection))
    if selection.window:
        is_kept &= (time_ns + duration_ns >= selection.window[0]) & (time_ns <= selection.window[1])
    rows = rows[is_kept]
    return Samples(
        [(UNNAMED,), *((stable_name(name),) for name in process_list(model).names)],
        owner[is_kept] + 1,
        time_ns[is_kept],
        lambda at: rows[at],
        duration_ns[is_kept],
        is_assumed=not is_switched,
        window=window,
        is_continuous=is_switched,
    )


def _modules(selection: Selection) -> Samples | None:
    """The idle thread's samples are no cost."""
    model, samples = selection.model, selection.model.timeline.kernel.samples
    if not len(samples.rows):
        return None
    is_kept = model.timeline.tid[samples.rows] != 0
    if selection.events is not None:
        is_kept &= selection.events[samples.rows]
    rows = samples.rows[is_kept]
    modules, names = frame_module_labels(model, samples.address[is_kept], rows)
    keys = [(stable_name(name),) for name in names]
    return Samples(
        keys, modules, model.timeline.time_ns[rows], lambda at: rows[at], sample_weights_ns(model, rows)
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


AREAS = [
    Area(
        "call",
        "DPCs and ISRs",
        dpcisr.TABLE,
        _calls,
        [TIME, P50, P99, RATE],
        by=("kind", "module"),
        has_total=True,
        shaped_by=MODULE_NAMES.__eq__,
    ),
    Area(
        "cpu",
        "CPU times of processes",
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
        "CPU times of modules",
        stacks.TABLE,
        _modules,
        [TIME],
        weight=0.2,
        shaped_by=MODULE_NAMES.__eq__,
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
    ),
]
