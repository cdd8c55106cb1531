"""What a trace recorded, when, and how much of it was lost."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from decoders.etl.clock import SECOND_NS
from decoders.etl.roles import DPC_ROLES, Role
from navigator.base.ownership import cached_on_owner
from navigator.compare.area import UNNAMED
from navigator.index.coverage import cpu_coverage
from navigator.model import Model
from navigator.query import Selection
from navigator.system.bookkeeping import bookkeeping_types, ordinary_stretch
from navigator.system.labels import UNKNOWN_NAME

DPCS, ISRS, SWITCHES, READIES = "DPCs", "ISRs", "context switches", "ReadyThread events"
MODULE_NAMES, PROCESS_NAMES = "module names", "process names"
KERNEL_PREFIX = "kernel "
_OF_ROLES = {
    **dict.fromkeys(DPC_ROLES, DPCS),
    Role.ISR: ISRS,
    Role.SWITCH: SWITCHES,
    Role.COMPACT_SWITCHES: SWITCHES,
    Role.READY: READIES,
}
_LOST_BUFFERS = ("buffers_lost", "zeroed_buffers", "damaged_buffers", "bad_compression", "damaged_records")
_FALLBACK_NAME = re.compile(rf"pid \d+|{UNKNOWN_NAME}|")


def stable_name(name: str | None) -> str:
    """A process's or a module's, without the PID that stands in for a missing one."""
    return UNNAMED if name is None or _FALLBACK_NAME.fullmatch(name) else name


@cached_on_owner
def type_sources(model: Model) -> list[str]:
    """By type: what a capture turns on to get it. The kernel has a flag for nearly each of its events."""
    return [
        f"{KERNEL_PREFIX}{schema.name}" if schema.is_kernel else schema.provider_guid
        for schema in model.payloads.schemas
    ]


def recorded_sources(model: Model) -> dict[str, str]:
    """Each with its name for people. One that was on and logged nothing looks as if it was off."""
    timeline, found = model.timeline, {}
    for number in np.flatnonzero(~bookkeeping_types(model) & (timeline.type_counts > 0)).tolist():
        source, schema = type_sources(model)[number], model.payloads.schemas[number]
        found[source] = source if schema.is_kernel else schema.provider_name or source
        if feature := _OF_ROLES.get(timeline.role_of_type[number]):
            found[feature] = feature
    names = {MODULE_NAMES: len(model.inventory.images), PROCESS_NAMES: len(model.inventory.process_names)}
    return found | {name: name for name, count in names.items() if count}


def shapes_links(source: str) -> bool:
    """Whether journeys and flows run through it."""
    return not source.startswith(KERNEL_PREFIX)


def measured_stretch(selection: Selection) -> tuple[int, int]:
    """The time that rates are of: without the header and the rundown, and within the filter's time range."""
    model = selection.model
    stretch = ordinary_stretch(model)
    problems = {problem.name for problem in model.timeline.problems}
    if problems & {"wrapped", "cut_short", "not_closed"}:
        # Each CPU's buffers end, or were overwritten, at a different time. An idle CPU tells nothing of that.
        cpus = cpu_coverage(model.timeline)
        busy = [cpu for cpu in cpus if 4 * len(cpus) * cpu["events"] >= len(model.timeline)]
        start_ns = max(cpu["first_ns"] for cpu in busy) if "wrapped" in problems else stretch[0]
        end_ns = min(cpu["last_ns"] for cpu in busy) if problems & {"cut_short", "not_closed"} else stretch[1]
        stretch = overlap(stretch, (start_ns, end_ns))
    return overlap(selection.window, stretch) if selection.window else stretch


def overlap(window: tuple[int, int], other: tuple[int, int] | None) -> tuple[int, int]:
    """The first, if they share no time."""
    start_ns, end_ns = (max(window[0], other[0]), min(window[1], other[1])) if other else window
    return (start_ns, end_ns) if start_ns < end_ns else window


def lost_events(model: Model) -> int:
    """An estimate where whole buffers were lost."""
    counts: Counter[str] = Counter()
    for problem in model.timeline.problems:
        counts[problem.name] += problem.count
    buffers = max(sum(len(file.reader.buffers) for file in model.timeline.files), 1)
    return (
        counts["events_lost"] + sum(counts[name] for name in _LOST_BUFFERS) * len(model.timeline) // buffers
    )


def tick_ns(model: Model) -> int:
    """That of the coarsest clock, rounded up."""
    return max(-(-SECOND_NS // file.header.frequency) for file in model.timeline.files)
