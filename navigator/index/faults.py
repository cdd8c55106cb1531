"""Counts the payloads that do not fit their schemas, and reads only those whose size does not tell."""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from decoders.base.arrays import Array, blocks, groups, is_among
from decoders.base.workers import in_parallel
from decoders.schemas import columns
from navigator.base.progress import Progress, silent
from navigator.index.payloads import Payloads

_SIZE_BITS = 16


def payload_faults(payloads: Payloads, progress: Progress = silent) -> dict[int, Counter[str]]:
    """How many payloads of each type do not fit its schema, by fault."""
    timeline, schemas = payloads.timeline, payloads.schemas
    by_size = payloads.types_where(columns.is_judged_by_size)
    found: dict[int, Counter[str]] = defaultdict(Counter)
    keys, counts = _types_and_sizes(payloads, by_size)
    for number, at in groups(keys >> _SIZE_BITS):
        sizes = keys[at] & ((1 << _SIZE_BITS) - 1)
        found[number].update(columns.count_faults_by_size(schemas[number], sizes, counts[at]))

    rows = timeline.rows_of_types(payloads.types_where(lambda schema: schema.source is not None) & ~by_size)
    for number, _, faults in payloads.map(
        rows, lambda number, *where: columns.count_faults(schemas[number], *where), progress
    ):
        found[number].update(faults)
    return {number: faults for number, faults in sorted(found.items()) if faults}


def _types_and_sizes(payloads: Payloads, wanted: Array) -> tuple[Array, Array]:
    """Each type and payload size as one number, and how often it comes. Sound fixed sizes are left out."""
    timeline = payloads.timeline
    sizes = [None if schema.fault else columns.fixed_size(schema) for schema in payloads.schemas]
    sound_size = np.array([-1 if size is None else size for size in sizes], np.int32)

    def of_block(block: slice) -> tuple[Array, Array]:
        types, size = timeline.type[block], timeline.size[block] - timeline.payload_at[block]
        at = np.flatnonzero(sound_size.take(types) != size)
        at = at[is_among(types.take(at), wanted)]
        return np.unique(types.take(at).astype(np.int64) << _SIZE_BITS | size.take(at), return_counts=True)

    keys, counts = map(np.concatenate, zip(*in_parallel(of_block, blocks(len(timeline))), strict=True))
    different, which = np.unique(keys, return_inverse=True)
    return different, np.bincount(which, counts).astype(np.int64)
