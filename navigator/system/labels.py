"""The names under which tables count processes and modules."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.etl.layout import NO_ID
from navigator.base.ownership import cached_on_owner
from navigator.system.system import System

UNKNOWN_NAME = "unknown"


def process_labels(system: System, rows: Array) -> tuple[Array, list[str]]:
    """A number for the process of each event, and the distinct names so numbered."""
    pids, process = system.timeline.pid[rows].astype(np.int64), system.inventory.process(rows)
    keys, numbers = np.unique(np.where(process >= 0, process, -1 - pids), return_inverse=True)
    special = {-1: "Idle", -1 - NO_ID: UNKNOWN_NAME}
    names = [
        system.inventory.process_names[key] if key >= 0 else special.get(key, f"pid {-1 - key}")
        for key in keys.tolist()
    ]
    return merge_labels(numbers, names)


def module_labels(system: System, images: Array) -> tuple[Array, list[str]]:
    """As `process_labels`, for the modules of rows of the inventory's images."""
    return system.inventory.module(images) + 1, [UNKNOWN_NAME, *system.inventory.modules]


def frame_module_labels(system: System, addresses: Array, rows: Array) -> tuple[Array, list[str]]:
    """The same for addresses, each at an event, which may be in .NET's methods."""
    return system.addresses.modules(addresses, rows) + 1, [UNKNOWN_NAME, *system.addresses.module_names]


def merge_labels(numbers: Array, names: list[str]) -> tuple[Array, list[str]]:
    """Gives equal names one number."""
    merged: dict[str, int] = {}
    table = np.array([merged.setdefault(name, len(merged)) for name in names], np.int32)
    return table[numbers], list(merged)


def thread_process_label(system: System, thread: int) -> str | None:
    """For a row of the inventory's threads."""
    inventory = system.inventory
    process, pid = inventory.process_of_thread[thread], inventory.threads.pid[thread]
    return inventory.process_names[process] if process >= 0 else None if pid == NO_ID else f"pid {pid}"


@cached_on_owner
def thread_process_labels(system: System) -> list[str | None]:
    return [thread_process_label(system, thread) for thread in range(len(system.inventory.threads))]


def thread_label(system: System, thread: int) -> str:
    """Such as "app.exe 104"."""
    process, tid = system.inventory.process_of_thread[thread], system.inventory.threads.tid[thread]
    return f"{system.inventory.process_names[process] if process >= 0 else 'thread'} {tid}"
