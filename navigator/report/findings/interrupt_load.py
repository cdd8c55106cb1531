"""CPUs that short DPCs and ISRs keep from their threads, as in an interrupt storm."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import groups
from navigator.base.units import duration_text
from navigator.report.finding import Evidence, Finding, Kind, NotCaptured, Subject
from navigator.report.findings.long_calls import DPC_NS
from navigator.report.phrases import moment
from navigator.report.stretches import covered_ns, loaded, overlap_ns
from navigator.system.labels import module_labels
from navigator.tables.shared.calls import Calls

SHARE, LEAST_NS = 0.5, 1_000_000_000


def find(subject: Subject) -> list[Finding]:
    """One for all CPUs, about the longest such stretch. Long calls have a finding of their own."""
    model, graph = subject.model, subject.model.graph
    if not len(graph.call_rows):
        raise NotCaptured("DPC or ISR events")
    subject.need_selected(graph.call_rows, "DPC or ISR events")
    subject.need_length(LEAST_NS)
    calls = Calls.of(model, subject.selection.events, subject.selection.window)
    own_ns = graph.call_exclusive_ns[calls.numbers]
    start_ns = calls.exit_ns - np.where(own_ns < DPC_NS, np.maximum(own_ns, 0), 0)
    stretches = [
        (first_ns, last_ns, at)
        for _, at in groups(model.timeline.lane(calls.rows))
        for first_ns, last_ns in np.c_[loaded(start_ns[at], calls.exit_ns[at], SHARE, LEAST_NS)].tolist()
    ]
    if not stretches:
        return []
    first_ns, last_ns, at = max(stretches, key=lambda stretch: stretch[1] - stretch[0])
    inside_ns = overlap_ns(start_ns[at], calls.exit_ns[at], (first_ns, last_ns))
    modules, names = module_labels(model, graph.call_image[calls.numbers[at]])
    by_module, row = np.bincount(modules, inside_ns), int(calls.rows[at[inside_ns.argmax()]])
    cpus = len({int(own[0]) for _, _, own in stretches})
    headline = (
        f"DPCs and ISRs took {inside_ns.sum() / (last_ns - first_ns):.0%} of CPU {model.timeline.cpu[row]}"
        f" for {duration_text(last_ns - first_ns)} from {moment(first_ns)}."
    )
    detail = f"{by_module.max() / inside_ns.sum():.0%} of that was in {names[by_module.argmax()]}."
    detail += f" In all, they took {SHARE:.0%} or more of {cpus} CPUs." if cpus > 1 else ""
    evidence = Evidence(["dpcisr"], view="cpus", window=[first_ns, last_ns], row=row)
    held_ns = covered_ns(*np.array([stretch[:2] for stretch in stretches]).T)
    return [Finding(KIND.name, headline, detail, evidence, held_ns, len(stretches))]


KIND = Kind("interrupt-load", "interrupt storms", find, order=21)
