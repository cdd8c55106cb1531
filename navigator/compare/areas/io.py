"""Disk and file operations."""

from __future__ import annotations

import re
from functools import partial

import numpy as np

from navigator.compare.area import BYTES, DURATIONS, RATE, TIME, UNNAMED, Area, Key, Samples
from navigator.compare.recording import PROCESS_NAMES, type_sources
from navigator.query import Selection
from navigator.query.operations import select_operations
from navigator.system.io.combined import all_io, issuing_processes
from navigator.system.io.operations import KIND_NAMES, LEVEL_NAMES, LEVEL_OF_KIND
from navigator.tables import io_summary
from navigator.tables.shared.operations import watching

_VOLUME = re.compile(r"^(\\Device\\HarddiskVolume\w+|(\\\?\?\\)?[a-z]:)(?=\\|$)", re.IGNORECASE)
_GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def stable_path(path: str) -> str:
    """Volumes are numbered anew at each boot, and only some traces give their letters."""
    return _GUID.sub("GUID", _VOLUME.sub("", path)) or "\\"


def _operations(by: str, selection: Selection) -> Samples | None:
    model, io = selection.model, all_io(selection.model)
    if not len(own := io.operations):
        return None
    which = select_operations(selection)
    if by == "kind":
        numbers, names = own.kind[which].astype(np.int64), KIND_NAMES
    elif by == "process":
        numbers, names = issuing_processes(model, own, which) + 1, [UNNAMED, *model.inventory.process_names]
    else:
        numbers, names = own.file[which] + 1, [UNNAMED, *map(stable_path, io.paths)]
    levels = LEVEL_OF_KIND[own.kind[which]]
    pairs, first, key = np.unique(
        numbers.astype(np.int64) << 2 | levels, return_index=True, return_inverse=True
    )
    keys: list[Key] = [
        (names[pair >> 2],) if by == "kind" else (LEVEL_NAMES[pair & 3], names[pair >> 2])
        for pair in pairs.tolist()
    ]
    types = dict(zip(keys, model.timeline.type[own.rows[which[first]]].tolist(), strict=True))
    is_guess = {"process": own.is_thread_assumed, "file": own.is_file_assumed}.get(by)
    return Samples(
        keys,
        key,
        own.start_ns[which],
        lambda at: io.events(which[at]),
        np.where(watching(model, which), -1, own.duration_ns[which]),
        amount=own.bytes[which],
        is_assumed=False if is_guess is None else is_guess[which],
        needs=lambda key: [type_sources(model)[types[key]]],
    )


AREAS = [
    Area(
        "io",
        "I/O operations",
        io_summary.TABLE,
        partial(_operations, "kind"),
        [RATE, *DURATIONS, BYTES],
        by=("kind",),
        weight=0.5,
    ),
    Area(
        "io-by",
        "I/O operations",
        io_summary.TABLE,
        partial(_operations, "process"),
        [TIME, BYTES],
        by=("level", "process"),
        label="{1} ({0})",
        weight=0.1,
        shaped_by=PROCESS_NAMES.__eq__,
    ),
    Area(
        "file",
        "I/O operations",
        io_summary.TABLE,
        partial(_operations, "file"),
        [TIME, BYTES],
        by=("level", "file"),
        label="{1} ({0})",
        weight=0.05,
    ),
]
