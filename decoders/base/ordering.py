"""Merges tables that are each in time order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from decoders.base.arrays import Array
from decoders.base.columns import GrowingColumn, MemoryColumn, append_to, finished
from decoders.base.tables import Table, columns_of
from decoders.base.workers import in_parallel

_BLOCK_ROWS = 1 << 17
_SAMPLE_EVERY = 1 << 9


def merge_ordered(
    parts: Sequence[Table], keys: Sequence[Array], new_column: Callable[[], GrowingColumn] = MemoryColumn
) -> Table:
    """The rows of all parts by their ascending `keys`, and on a tie in the order of the parts.

    Works a stretch of time at a go, which stays in the processor's cache and lets all cores help.
    `new_column` gives the room for each column, which has the widest of the parts' types.
    """
    samples = np.sort(np.concatenate([key[::_SAMPLE_EVERY] for key in keys]))
    splits = samples[_BLOCK_ROWS // _SAMPLE_EVERY :: _BLOCK_ROWS // _SAMPLE_EVERY]
    cuts = np.array([[0, *np.searchsorted(key, splits), len(key)] for key in keys])
    columns = list(zip(*map(columns_of, parts), strict=True))
    dtypes = [np.result_type(*{piece.dtype for piece in column}) for column in columns]

    def merged(block: int) -> list[Array]:
        present = np.flatnonzero(cuts[:, block + 1] > cuts[:, block]).tolist() or [0]
        pieces = [(part, slice(*cuts[part, block : block + 2])) for part in present]
        order = np.argsort(np.concatenate([keys[part][rows] for part, rows in pieces]), kind="stable")
        return [
            np.concatenate([column[part][rows] for part, rows in pieces], dtype=dtype).take(order)
            for column, dtype in zip(columns, dtypes, strict=True)
        ]

    result = [new_column() for _ in columns]
    for block in in_parallel(merged, range(len(splits) + 1)):
        append_to(result, block)
    return type(parts[0])(*finished(result))
