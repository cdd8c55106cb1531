"""What a trace recorded, when, and how much of it was lost."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from decoders.base.arrays import Array
from decoders.base.problems import LOST_BUFFERS
from decoders.etl.clock import SECOND_NS
from decoders.etl.roles import DPC_ROLES, Role
from navigator.base.ownership import cached_on_owner
from navigator.compare.area import UNNAMED
from navigator.index.coverage import cpu_coverage
from navigator.model import Model
from navigator.query import Selection
from navigator.system.bookkeeping import bookkeeping_types, is_lifetime_record, ordinary_stretch
from navigator.system.labels import UNKNOWN_NAME
from navigator.system.methods import RUNTIME
from navigator.system.scheduling.left_out import gap_rows

DPCS, ISRS, READIES = "DPCs", "ISRs", "ReadyThread events"
MODULE_NAMES, PROCESS_NAMES = "module names", "process names"
KERNEL_PREFIX, _SETTING_PREFIX = "kernel ", "setting "
_FEATURES = {
    DPCS: DPC_ROLES,
    ISRS: (Role.ISR,),
    READIES: (Role.READY,),
    "full context switches": (Role.SWITCH,),
}
SLICE, CUT_SHORT = "a slice", "cut short"
_INFORMATION = 4
_RUNTIME_CONTEXT = re.compile(r"Method.*(Load|Unload)|Module(Load|Unload)")
_LEAST_ACTIVE_SHARE = 0.1
"""With fewer other events, the trace is about those records."""
BODY_SHARE = 0.8
"""Strays matter if less of a trace than this is left without them."""
_MOST_STRAYS = 200
"""At each end of a trace that may be whole. More are its quiet part."""
_STRAY_GAP = 2
"""Times the longest silence among the other events."""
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


@cached_on_owner
def type_settings(model: Model) -> list[list[str]]:
    """By type: its source, and the keywords and the level that a capture may have left off."""
    found = []
    for kind, source in zip(model.timeline.types, type_sources(model), strict=True):
        # A flood of new warnings must not pass for a change of settings.
        is_routine = not source.startswith(KERNEL_PREFIX) and not 0 < kind.level < _INFORMATION
        settings = {f"{kind.keywords:#x}": kind.keywords, "verbose": kind.level > _INFORMATION}
        found.append(
            [
                source,
                *(
                    f"{_SETTING_PREFIX}{source} {name}"
                    for name, is_set in settings.items()
                    if is_set and is_routine
                ),
            ]
        )
    return found


def recorded_sources(model: Model) -> dict[str, str]:
    """Each with its name for people. One that was on and logged nothing looks as if it was off."""
    timeline = model.timeline
    found: dict[str, str] = {}
    for number in np.flatnonzero(~bookkeeping_types(model) & (timeline.type_counts > 0)).tolist():
        schema, role = model.payloads.schemas[number], timeline.role_of_type[number]
        name = (
            "some kernel events"
            if schema.is_kernel
            else f"events of {schema.provider_name or schema.provider_guid}"
        )
        found |= dict.fromkeys(type_settings(model)[number], name)
        found |= {feature: feature for feature, roles in _FEATURES.items() if role in roles}
    names = {MODULE_NAMES: len(model.inventory.images), PROCESS_NAMES: len(model.inventory.process_names)}
    return found | {name: name for name, count in names.items() if count}


def shapes_links(source: str) -> bool:
    """Whether journeys and flows run through it."""
    return not source.startswith((KERNEL_PREFIX, _SETTING_PREFIX))


@cached_on_owner
def context_types(model: Model) -> Array:
    """By type: the records of processes, threads and code, which a slice keeps from all of its trace."""
    return model.payloads.types_where(
        lambda schema: (
            is_lifetime_record(schema)
            or (schema.provider_guid == RUNTIME and bool(_RUNTIME_CONTEXT.search(schema.name)))
        )
    )


@cached_on_owner
def _active_stretch(model: Model) -> tuple[int, int]:
    timeline, is_ordinary = model.timeline, ~bookkeeping_types(model)
    is_active = is_ordinary & ~context_types(model)
    if _LEAST_ACTIVE_SHARE * timeline.type_counts[is_ordinary].sum() < timeline.type_counts[is_active].sum():
        mask = timeline.of_types(is_active)
        first_ns, last_ns = timeline.time_ns[[mask.argmax(), len(mask) - 1 - mask[::-1].argmax()]].tolist()
        return overlap(ordinary_stretch(model), (first_ns, last_ns))
    return ordinary_stretch(model)


@cached_on_owner
def _body(model: Model) -> tuple[int, int]:
    """Without the few events that lie far before or after the rest.

    A slice keeps such events to name and link its own, and not every slice says that it is one.
    """
    timeline = model.timeline
    time_ns = timeline.time_ns[timeline.of_types(~bookkeeping_types(model) & ~context_types(model))]
    most = len(time_ns) // 10 if is_slice(model) else min(len(time_ns) // 100, _MOST_STRAYS)
    start_ns, end_ns = _active_stretch(model)
    if not most or time_ns[most] == time_ns[-most - 1]:
        return start_ns, end_ns
    gap_ns = _STRAY_GAP * np.diff(time_ns[most:-most]).max()
    # From the middle outwards, the body ends at the first wide gap.
    earlier, later = time_ns[most::-1], time_ns[-most - 1 :]
    first, last = (side[:-1][np.abs(np.diff(side)) > gap_ns] for side in (earlier, later))
    body = overlap((start_ns, end_ns), (int(next(iter(first), start_ns)), int(next(iter(last), end_ns))))
    is_stretched = body[1] - body[0] < BODY_SHARE * (end_ns - start_ns)
    return body if is_stretched or is_slice(model) else (start_ns, end_ns)


def is_slice(model: Model) -> bool:
    """Only one that left out context switches says so."""
    return len(gap_rows(model.timeline)) > 0


def why_partial(model: Model) -> str:
    """Why an unknown share of the events is missing, or nothing."""
    if any(problem.name == "cut_short" for problem in model.timeline.problems):
        return CUT_SHORT
    return SLICE if is_slice(model) else ""


def measured_stretch(selection: Selection, *, with_strays: bool = False) -> tuple[int, int]:
    """The time that rates are of: without the header and the rundown, and within the filter's time range."""
    model = selection.model
    stretch = _active_stretch(model) if with_strays else _body(model)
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
    return counts["events_lost"] + sum(counts[name] for name in LOST_BUFFERS) * len(model.timeline) // buffers


def tick_ns(model: Model) -> int:
    """That of the coarsest clock, rounded up."""
    return max(-(-SECOND_NS // file.header.frequency) for file in model.timeline.files)
