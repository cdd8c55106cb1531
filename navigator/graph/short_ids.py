"""Short forms of IDs that are unique within a trace.

A short form is the last few hex digits of an ID's first 32 bits, where counters live. Where that is not
enough, as with two devices, letters that stand for the other 96 bits follow: `3f1.b`.
"""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.base.intern import Interner
from decoders.base.tables import array_record
from navigator.index.scan_layer import narrow

_MIN_DIGITS, _ALL_DIGITS = 3, 8


@array_record
class ShortIdColumns:
    digits: int
    groups: Array
    """By ID, the number that its letters spell. Empty if no letters are needed."""


def short_id_columns(ids: Array) -> ShortIdColumns:
    counters = ids[:, 0].astype(np.uint32).byteswap()
    reversed_digits = ((counters >> 4) & 0x0F0F0F0F | (counters & 0x0F0F0F0F) << 4).astype(np.int64)
    groups = np.zeros(0, np.int32)
    digits = _digits_needed(reversed_digits)
    if digits > _ALL_DIGITS:
        groups = _groups(ids, Interner())
        digits = _digits_needed(groups.astype(np.int64) << 32 | reversed_digits)
    return ShortIdColumns(digits, narrow(groups))


def _groups(ids: Array, known: Interner) -> Array:
    return known.add((ids[:, 0] >> np.uint64(32)) + np.uint64(1), ids[:, 1])


class LastingShortIds:
    """For the parts of a trace that grows. Each ID keeps its digits and letters from one part to the next."""

    def __init__(self) -> None:
        self._groups, self._has_letters = Interner(), False

    def columns(self, ids: Array, alone: ShortIdColumns) -> ShortIdColumns:
        """`alone` is what these IDs would have by themselves."""
        groups = _groups(ids, self._groups)
        self._has_letters |= len(alone.groups) > 0
        return ShortIdColumns(_ALL_DIGITS, groups if self._has_letters else groups[:0])


def _digits_needed(keys: Array) -> int:
    """Sorted by their digits from the last to the first, the most alike are neighbours."""
    ordered = np.sort(keys)
    closest = int((ordered[1:] ^ ordered[:-1]).min(initial=1 << 32))
    return max(_MIN_DIGITS, _ALL_DIGITS - (closest.bit_length() - 1) // 4)


class ShortIds:
    def __init__(self, ids: Array, columns: ShortIdColumns) -> None:
        self._ids, self._groups = ids, columns.groups
        self._mask = 16**columns.digits - 1

    def text(self, number: int) -> str:
        digits = f"{int(self._ids[number, 0]) & self._mask:03x}"
        if not len(self._groups):
            return digits
        letters, group = "", int(self._groups[number]) + 1
        while group:
            group, letter = divmod(group - 1, 26)
            letters = chr(ord("a") + letter) + letters
        return f"{digits}.{letters}"

    def matches(self, digits: str, letters: str) -> Array:
        """The IDs that a short form could mean: several, if it lacks its letters."""
        mask = max(self._mask, 16 ** len(digits) - 1)
        found = np.flatnonzero(self._ids[:, 0] & np.uint64(mask) == int(digits, 16))
        return (
            found[[self.text(number).partition(".")[2] == letters for number in found.tolist()]]
            if letters
            else found
        )
