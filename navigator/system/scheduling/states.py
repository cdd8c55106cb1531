"""The way to a trace's schedule, which is built on first use."""

from __future__ import annotations

from decoders.etl.roles import Role
from navigator.system.scheduling.layer import Schedule, ThreadStates
from navigator.system.system import System


def has_switches(system: System) -> bool:
    return len(system.timeline.kernel.switches) > 0 or Role.COMPACT_SWITCHES in system.timeline.role_of_type


def schedule(system: System) -> Schedule:
    def build() -> Schedule:
        from navigator.system.scheduling.building import build_schedule

        return build_schedule(system.inventory)

    return system.timeline.layers.get(Schedule, build)


def thread_states(system: System) -> ThreadStates:
    return schedule(system).states
