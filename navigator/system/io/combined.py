"""All of a trace's I/O as one table, with one list of paths."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decoders.base.arrays import Array, find, take
from decoders.base.tables import concatenated, rows_of
from decoders.etl.layout import NO_ID
from navigator.base.ownership import cached_on_owner
from navigator.system.io.disk import DISK_EVENTS, FAULT_EVENTS, disk_layer
from navigator.system.io.files import FILE_EVENTS, file_layer
from navigator.system.io.operations import FileNames, Operations
from navigator.system.io.paths import volumes
from navigator.system.io.reading import meaning_of_types
from navigator.system.system import System


@dataclass(eq=False)
class Io:
    operations: Operations
    """By their starts. `file` is a position in both lists."""
    paths: list[str]
    """With drive letters where the trace gives them."""
    logged_paths: list[str]

    @cached_property
    def _by_event(self) -> tuple[Array, Array]:
        own = self.operations
        has_other = np.flatnonzero(own.other_row >= 0)
        rows = np.r_[own.rows, own.other_row[has_other]]
        order = np.argsort(rows, kind="stable")
        return rows[order], np.r_[np.arange(len(own)), has_other][order]

    @property
    def event_rows(self) -> Array:
        """The events of all operations, ascending."""
        return self._by_event[0]

    def at_events(self, rows: Array) -> Array:
        """The position of each event's operation, or -1."""
        return take(self._by_event[1], find(self.event_rows, rows))

    def events(self, which: Array) -> Array:
        rows = np.r_[self.operations.rows[which], self.operations.other_row[which]]
        return np.asarray(rows[rows >= 0])


@cached_on_owner
def io_types(system: System) -> Array:
    """By type: whether its events may be part of an operation."""
    return meaning_of_types(system.payloads, {**DISK_EVENTS, **FAULT_EVENTS, **FILE_EVENTS}) >= 0


@cached_on_owner
def all_io(system: System) -> Io:
    disk, files, mapping = disk_layer(system), file_layer(system), volumes(system)
    numbers: dict[tuple[int, str], int] = {}
    paths: list[str] = []
    logged_paths: list[str] = []

    def renumbered(operations: Operations, names: FileNames) -> Operations:
        found = []
        for machine, logged in zip(names.machine.tolist(), names.paths, strict=True):
            path = mapping[machine].shown(logged)
            found.append(numbers.setdefault((machine, path.lower()), len(numbers)))
            if len(numbers) > len(paths):
                paths.append(path)
                logged_paths.append(logged)
        return replace(operations, file=take(np.array(found, np.int32), operations.file))

    on_disk = renumbered(concatenated([disk.operations, disk.hard_faults]), disk.names)
    operations = concatenated([renumbered(files.operations, files.names), on_disk])
    return Io(rows_of(operations, np.argsort(operations.start_ns, kind="stable")), paths, logged_paths)


def issuing_processes(system: System, operations: Operations, which: Array | slice) -> Array:
    """Indexes into the inventory's process names, or -1."""
    pids, rows = operations.pid[which], operations.rows[which]
    return np.where(pids == NO_ID, -1, system.inventory.process(rows, pids))
