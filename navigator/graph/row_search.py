"""Searches a long column of rows that are only roughly in order, as the Stops of spans are."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, ranges

_BLOCK = 1 << 10


class RowSearch:
    """It keeps the least and the greatest of each block, and reads only the blocks that can hold a match."""

    def __init__(self, rows: Array) -> None:
        """`rows` are int32, and -1 where there is none."""
        self.rows, self._starts = rows, np.arange(0, len(rows), _BLOCK)
        # As unsigned, -1 is the greatest.
        self._least = np.minimum.reduceat(rows.view(np.uint32), self._starts)
        self._greatest = np.maximum.reduceat(rows, self._starts)

    def between(self, low: int, high: int) -> Array:
        """The ascending positions of the rows from `low` to `high`, both included."""
        starts = self._starts[(self._least <= high) & (self._greatest >= low)]
        if 8 * len(starts) > len(self._starts):
            return np.flatnonzero((self.rows >= low) & (self.rows <= high))
        at = ranges(starts, np.minimum(starts + _BLOCK, len(self.rows)))
        rows = self.rows.take(at)
        return at[(rows >= low) & (rows <= high)]
