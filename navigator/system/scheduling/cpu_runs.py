"""Which thread had each CPU."""

from __future__ import annotations

from navigator.system.scheduling.layer import CpuRuns
from navigator.system.scheduling.states import schedule
from navigator.system.scheduling.switch_list import IDLE, UNKNOWN
from navigator.system.system import System

__all__ = ["IDLE", "UNKNOWN", "CpuRuns", "cpu_runs"]


def cpu_runs(system: System) -> CpuRuns:
    return schedule(system).runs
