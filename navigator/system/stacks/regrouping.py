"""Call paths made easier to read: split by thread, or with the frames of a module folded into one."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array, ranges
from decoders.etl.layout import NO_ID
from navigator.system.labels import merge_labels, process_labels
from navigator.system.stacks.samples import CallPaths, sample_weights_ns, sums_by_label
from navigator.system.system import System


def thread_labels(system: System, rows: Array) -> tuple[Array, list[str]]:
    """A number for the thread of each event, and names such as "thread 812 (Worker)".

    Names differ among processes of one name: a later thread with the same ID is "thread 812 #2".
    """
    timeline, inventory = system.timeline, system.inventory
    process, _ = process_labels(system, rows)
    _, ids = np.unique(process.astype(np.int64) << 32 | timeline.tid[rows], return_inverse=True)
    thread = inventory.thread(rows)
    _, first, numbers = np.unique(ids << 32 | (thread + np.int64(1)), return_index=True, return_inverse=True)
    names, seen = [], Counter[int]()
    for tid, own, same_id in zip(
        *(part[first].tolist() for part in (timeline.tid[rows], thread, ids)), strict=True
    ):
        seen[same_id] += 1
        given = inventory.name_of_thread[own] if own >= 0 else None
        name = "unknown thread" if tid == NO_ID else f"thread {tid}"
        name += f" #{seen[same_id]}" if seen[same_id] > 1 else ""
        names.append(f"{name} ({given})" if given else name)
    return numbers, names


def by_thread(system: System, paths: CallPaths) -> CallPaths:
    """A path that several threads took becomes one for each."""
    thread, names = merge_labels(*thread_labels(system, paths.rows))
    _, first, number = np.unique(
        paths.number.astype(np.int64) << 32 | thread, return_index=True, return_inverse=True
    )
    old = paths.number[first]
    kept = ranges(paths.offsets[old], paths.offsets[old + 1])
    return replace(
        paths,
        number=number,
        example=paths.rows[first],
        count=np.bincount(number, minlength=len(first)),
        weight_ns=sums_by_label(number, sample_weights_ns(system, paths.rows), len(first)),
        process=paths.process[old],
        thread=thread[first] + len(paths.names),
        offsets=np.r_[0, np.cumsum(np.diff(paths.offsets)[old])],
        frames=paths.frames[kept],
        depth=paths.depth[kept],
        names=paths.names + names,
    )


def by_module(paths: CallPaths, *, keep_functions: bool = False) -> CallPaths:
    """Consecutive frames of one module become one. With `keep_functions`, only those that have no name."""
    becomes, kept_count = paths.module, len(paths.module)
    if keep_functions:
        becomes = np.where(paths.is_function, np.arange(kept_count), becomes)
    frames = becomes[paths.frames]
    is_kept = np.diff(frames, prepend=-1) != 0
    is_kept[paths.offsets[:-1]] = True
    if keep_functions:
        is_kept |= paths.is_function[paths.frames]  # Recursion stays as deep as it was.
    offsets = np.r_[0, np.cumsum(is_kept)][paths.offsets]
    return replace(paths, offsets=offsets, frames=frames[is_kept], depth=paths.depth[is_kept])
