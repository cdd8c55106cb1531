"""A set of events that is counted and indexed like a sorted list, in a bit and a half for each event."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decoders.base.arrays import Array

_WORD_BITS = 64
_WORD = np.dtype("<u8")


@dataclass(frozen=True, eq=False)
class RowSet:
    """The rows from `start` up to `stop` whose bits are set. A position is a place among those."""

    start: int
    stop: int
    words: Array | None = None
    """A bit for each event of the trace, and at least one to spare. None for all set."""
    set_before: Array | None = None
    """For each word, how many bits the earlier ones have set."""

    @classmethod
    def of(cls, mask: Array) -> RowSet:
        words, packed = np.zeros(len(mask) // _WORD_BITS + 1, _WORD), np.packbits(mask, bitorder="little")
        words.view(np.uint8)[: len(packed)] = packed
        return cls._of_words(0, len(mask), words)

    @classmethod
    def _of_words(cls, start: int, stop: int, words: Array) -> RowSet:
        counts = np.bitwise_count(words)
        return cls(start, stop, words, np.cumsum(counts, dtype=np.uint32) - counts)

    def within(self, rows: slice) -> RowSet:
        start = min(max(self.start, rows.start), self.stop)
        return replace(self, start=start, stop=max(min(self.stop, rows.stop), start))

    def __and__(self, other: RowSet) -> RowSet:
        if self.words is None:
            return other.within(slice(self.start, self.stop))
        both = (
            self if other.words is None else self._of_words(self.start, self.stop, self.words & other.words)
        )
        return both.within(slice(other.start, other.stop))

    def _ranks(self, rows: Array) -> Array:
        """How many bits are set before each row, whatever `start` is."""
        rows = rows.astype(np.int64)
        if self.words is None or self.set_before is None:
            return rows
        word, bit = np.divmod(rows, _WORD_BITS)
        lower = (np.uint64(1) << bit.astype(np.uint64)) - np.uint64(1)
        ranks: Array = self.set_before[word].astype(np.int64) + np.bitwise_count(self.words[word] & lower)
        return ranks

    @cached_property
    def _end_ranks(self) -> list[int]:
        return [int(rank) for rank in self._ranks(np.array([self.start, self.stop]))]

    def __len__(self) -> int:
        return self._end_ranks[1] - self._end_ranks[0]

    def __contains__(self, row: int) -> bool:
        word, bit = divmod(int(row), _WORD_BITS)
        return self.start <= row < self.stop and (
            self.words is None or bool(int(self.words[word]) >> bit & 1)
        )

    def positions(self, rows: Array) -> Array:
        """How many rows of the set come before each of these."""
        return self._ranks(np.clip(rows, self.start, self.stop)) - self._end_ranks[0]

    def position(self, row: int) -> int:
        return int(self.positions(np.array([row]))[0])

    def rows_at(self, positions: Array) -> Array:
        """For a screenful of positions, since each unpacks a word."""
        ranks: Array = positions + self._end_ranks[0]
        if self.words is None or self.set_before is None:
            return ranks
        word = self.set_before.searchsorted(ranks.astype(np.uint32), "right") - 1
        bits = np.unpackbits(self.words[word].view(np.uint8), bitorder="little").reshape(-1, _WORD_BITS)
        passed = bits.cumsum(axis=1, dtype=np.int64) <= (ranks - self.set_before[word])[:, None]
        rows: Array = word * _WORD_BITS + passed.sum(axis=1)
        return rows

    def row(self, position: int) -> int:
        return int(self.rows_at(np.array([position]))[0])

    def nearest(self, row: int) -> int:
        """The row itself, or else the next of the set, or else its last. The set must have one."""
        return self.row(min(self.position(row), len(self) - 1))
