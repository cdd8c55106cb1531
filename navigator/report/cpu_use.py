"""When each thread had a CPU: exactly from context switches, or else as estimated from samples."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct, latest, take
from decoders.base.tables import array_record, concatenated, rows_of
from navigator.base.ownership import cached_on_owner
from navigator.model import Model
from navigator.query.syntax import tested_names
from navigator.report.finding import Evidence, NotCaptured, NotSelected, Subject
from navigator.report.profiler import is_profiler
from navigator.system.labels import thread_process_labels
from navigator.system.scheduling.cpu_runs import cpu_runs
from navigator.system.scheduling.states import has_switches
from navigator.system.stacks.samples import sample_weights_ns


@array_record
class Runs:
    thread: Array
    """A row of `Inventory.threads`."""
    lane: Array
    start_ns: Array
    end_ns: Array


def runs_of(subject: Subject, least_ns: int) -> Runs:
    """Cut to the window, less the profiler's. A filter keeps all runs of its events' threads.

    One that tests `cpu` keeps only those on its events' CPUs.
    A window shorter than `least_ns` cannot be judged.
    """
    model, timeline, threads = subject.model, subject.model.timeline, subject.model.inventory.threads
    runs, (first_ns, last_ns) = _all_runs(model), subject.window
    subject.need_length(least_ns)
    is_wanted = ~np.array([is_profiler(name) for name in process_names(model)], np.bool_)
    is_kept = (runs.end_ns > first_ns) & (runs.start_ns < last_ns)
    if not subject.is_only_a_window:
        rows = subject.selection.rows
        is_selected = np.isin(threads.tid, distinct(timeline.tid[rows]))
        is_kept &= (is_selected & np.isin(threads.machine, distinct(timeline.machine(rows))))[runs.thread]
        if "cpu" in tested_names(subject.selection.text):
            is_kept &= np.isin(runs.lane, distinct(timeline.lane(rows)))
        if not is_kept.any():
            raise NotSelected("events of a thread that ran")
    runs = rows_of(runs, is_kept & is_wanted[runs.thread] & ~_in_rundown(subject, runs))
    return Runs(runs.thread, runs.lane, np.maximum(runs.start_ns, first_ns), np.minimum(runs.end_ns, last_ns))


def _all_runs(model: Model) -> Runs:
    if not has_switches(model) and not len(model.timeline.kernel.samples.rows):
        raise NotCaptured("context switches or samples")
    parts, sampled = [], np.flatnonzero(~_have_switches(model))
    if len(sampled) < model.timeline.machines:
        runs = cpu_runs(model)
        parts.append(rows_of(Runs(runs.thread, runs.lane, runs.start_ns, runs.end_ns), runs.thread >= 0))
    if len(sampled):
        samples = model.samples
        samples = rows_of(
            samples, (samples.thread >= 0) & np.isin(model.timeline.machine(samples.rows), sampled)
        )
        end_ns = model.timeline.time_ns[samples.rows]
        start_ns = end_ns - sample_weights_ns(model, samples.rows)
        parts.append(Runs(samples.thread, model.timeline.lane(samples.rows), start_ns, end_ns))
    return concatenated(parts)


@cached_on_owner
def _have_switches(model: Model) -> Array:
    """By machine."""
    found = np.zeros(model.timeline.machines, np.bool_)
    if has_switches(model):
        threads = cpu_runs(model).thread
        found[model.inventory.threads.machine[threads[threads >= 0]]] = True
    return found


def _in_rundown(subject: Subject, runs: Runs) -> Array:
    """Whether each run's thread logged a rundown event in it, which the profiler had asked for."""
    timeline, rows = subject.model.timeline, subject.profiler.rundown_rows
    found = np.zeros(len(runs.thread), np.bool_)
    if len(rows):
        tids = subject.model.inventory.threads.tid[runs.thread]
        at = np.flatnonzero(np.isin(tids, distinct(timeline.tid[rows])))
        last = latest(
            timeline.tid[rows], rows, tids[at], timeline.time_ns.searchsorted(runs.end_ns[at]), or_next=False
        )
        found[at] = take(timeline.time_ns[rows], last, np.iinfo(np.int64).min) >= runs.start_ns[at]
    return found


@cached_on_owner
def process_names(model: Model) -> list[str]:
    """By thread. Empty where the trace does not say whose it is."""
    return [name or "" for name in thread_process_labels(model)]


def estimate_remark(model: Model, machine: int) -> str:
    return "" if _have_switches(model)[machine] else " The times are estimated from samples."


def samples_of(model: Model, threads: Array, window: tuple[int, int]) -> Array:
    """The ascending rows of those threads' samples in the window."""
    if not len(model.timeline.kernel.samples.rows):
        return np.zeros(0, np.int64)
    samples, inside = model.samples, model.timeline.rows_between(*window)
    is_inside = (samples.rows >= inside.start) & (samples.rows < inside.stop)
    return np.asarray(samples.rows[is_inside & np.isin(samples.thread, distinct(threads))])


def cpu_evidence(text: str, window: tuple[int, int], *, has_samples: bool) -> Evidence:
    """The samples, which tell what the code was, or else the threads. The overview's filter may hide both."""
    if has_samples:
        command = ["stacks", *(["--by", "module"] if text else [])]
        return Evidence(command, text, "stacks", list(window), keeps_selection=False)
    return Evidence(["threads"], text, "threads", list(window), keeps_selection=False)
