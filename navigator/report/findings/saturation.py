"""Stretches in which a machine had no CPU to spare."""

from __future__ import annotations

from collections import Counter

import numpy as np

from decoders.base.arrays import groups
from decoders.base.tables import rows_of
from navigator.base.units import duration_text
from navigator.report.cpu_use import Runs, cpu_evidence, estimate_remark, process_names, runs_of, samples_of
from navigator.report.finding import Finding, Kind, NotCaptured, NotSelected, Subject
from navigator.report.phrases import listed, moment
from navigator.report.stretches import loaded, overlap_ns
from navigator.system.scheduling.states import has_switches, schedule

SHARE, LEAST_NS = 0.95, 1_000_000_000
_NAMED_SHARE = 0.1


def find(subject: Subject) -> list[Finding]:
    """One for each machine."""
    if has_switches(subject.model) and schedule(subject.model).is_filtered:
        raise NotCaptured("the context switches of all processes")
    runs, lane_starts, found = runs_of(subject, LEAST_NS), subject.model.timeline.lane_starts, []
    if not subject.is_only_a_window:
        raise NotSelected("all events of a stretch of time")
    for machine, at in groups(subject.model.inventory.threads.machine[runs.thread]):
        cpus, own = int(lane_starts[machine + 1] - lane_starts[machine]), rows_of(runs, at)
        starts_ns, ends_ns = loaded(own.start_ns, own.end_ns, SHARE * cpus, LEAST_NS)
        if count := len(starts_ns):
            longest, held_ns = int((ends_ns - starts_ns).argmax()), int((ends_ns - starts_ns).sum())
            window = int(starts_ns[longest]), int(ends_ns[longest])
            headline = (
                f"{f'All {cpus} CPUs were' if cpus > 1 else 'The only CPU was'} busy"
                f" for {duration_text(window[1] - window[0])} from {moment(window[0])}"
                f"{f', and for {duration_text(held_ns)} in all' if count > 1 else ''}."
            )
            detail = _users(subject, own, window) + estimate_remark(subject.model, machine)
            has_samples = len(samples_of(subject.model, own.thread, window)) > 0
            evidence = cpu_evidence("", window, has_samples=has_samples)
            found.append(Finding(KIND.name, headline, detail, evidence, held_ns, count))
    return sorted(found, key=lambda finding: -finding.held_ns)


def _users(subject: Subject, runs: Runs, window: tuple[int, int]) -> str:
    by_thread = np.bincount(runs.thread, overlap_ns(runs.start_ns, runs.end_ns, window))
    totals: Counter[str] = Counter()
    for name, time_ns in zip(process_names(subject.model), by_thread.tolist(), strict=False):
        totals[name or "unknown processes"] += time_ns
    shares = [(name, time_ns / totals.total()) for name, time_ns in totals.most_common(3)]
    named = [
        f"{name} ({share:.0%})" for at, (name, share) in enumerate(shares) if not at or share >= _NAMED_SHARE
    ]
    return f"The most time went to {listed(named, 3)}."


KIND = Kind("saturation", "CPU saturation", find, order=49)
