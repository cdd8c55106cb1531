"""Numbers 128-bit keys in order of first appearance."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, blocks
from decoders.base.jit import kernel

MIX = -0x61C8864680B583EB  # 2**64 / golden ratio, as a signed number


@kernel
def _intern(table: Array, slots: Array, keys: Array, count: int, numbers: Array) -> int:
    """Open addressing. `slots` holds number + 1, and `keys` the low and high word of each number."""
    mask = len(slots) - 1
    for i in range(len(table)):
        lo, hi = table[i, 0], table[i, 1]
        if lo == 0 and hi == 0:
            numbers[i] = -1
            continue
        # The low three bits stay in place, so that consecutive counters share a cache line.
        mixed = ((lo >> 3) ^ (hi * MIX) ^ (hi >> 32)) * MIX
        mixed = (mixed ^ (mixed >> 32)) * MIX
        at = ((mixed >> 30) + (lo & 7)) & mask
        while True:
            number = slots[at] - 1
            if number < 0:
                number = count
                count += 1
                slots[at] = count
                keys[2 * number], keys[2 * number + 1] = lo, hi
                break
            if keys[2 * number] == lo and keys[2 * number + 1] == hi:
                break
            at = (at + 9) & mask
        numbers[i] = number
    return count


class Interner:
    """A growing table of keys. The key zero is never stored: its number is -1."""

    def __init__(self) -> None:
        self.count = 0
        self._slots = np.zeros(2, np.int32)
        self._keys = np.zeros(2, np.int64)

    @property
    def keys(self) -> Array:
        """One row per number: its low and high word."""
        return self._keys[: 2 * self.count].view(np.uint64).reshape(-1, 2)

    def add(self, low: Array, high: Array | int) -> Array:
        """The int32 number of each key."""
        numbers, highs = np.empty(len(low), np.int32), np.broadcast_to(high, len(low))
        # Keys mostly repeat, and block by block the table stays as small as they allow.
        for block in blocks(len(low)):
            table, before = np.empty((block.stop - block.start, 2), np.int64), self.count
            table[:, 0], table[:, 1] = low[block], highs[block]
            numbers[block] = self.add_columns(table)
            if block.start == 0 and 4 * (self.count - before) > len(table):
                self.reserve(before + (self.count - before) * len(low) // len(table))
        return numbers

    def add_columns(self, table: Array) -> Array:
        """As `add`, for keys in the two columns of a 64-bit table."""
        self.reserve(self.count + len(table))
        numbers = np.empty(len(table), np.int32)
        self.count = _intern(table.view(np.int64), self._slots, self._keys, self.count, numbers)
        return numbers

    def reserve(self, count: int) -> None:
        """Makes room for so many keys in all, which saves growing step by step."""
        if 2 * count > len(self._slots):
            old, size = self.keys, 1 << (2 * count).bit_length()
            self._slots, self._keys, self.count = np.zeros(size, np.int32), np.empty(size, np.int64), 0
            self.add_columns(old)
