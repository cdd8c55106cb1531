"""Array types and small array idioms that every stage uses."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

WORD_PADDING = 16
"""Spare bytes that `words_at_every_byte` needs after the last byte of interest."""


def words_at_every_byte(data: Array) -> Array:
    """A view in which item `i` is the little-endian int64 that starts at byte `i`."""
    return np.ndarray((len(data) - 7,), np.int64, data, strides=(1,))


def ranges(starts: Array, stops: Array) -> Array:
    """All of `range(start, stop)` for each pair, concatenated."""
    lengths = (stops - starts).astype(np.int64)
    ends = np.cumsum(lengths)
    return np.arange(ends[-1] if len(ends) else 0) + np.repeat(starts - (ends - lengths), lengths)  # type: ignore[no-any-return]


def groups(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct key, ascending, with the ascending positions that hold it."""
    if not len(keys):
        return
    low, high = int(keys.min()), int(keys.max())
    if low == high:
        yield low, np.arange(len(keys))
        return
    # NumPy sorts 16-bit keys by radix, several times faster.
    order = np.argsort(keys.astype(np.uint16) if low >= 0 and high < 1 << 16 else keys, kind="stable")
    ordered = keys[order]
    for part in np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1):
        yield int(keys[part[0]]), part


def sorted_with_order(values: Array) -> tuple[Array, Array]:
    """Integers, ascending, and where each was. Equal ones keep their order."""
    bits, low = len(values).bit_length(), values.min() if len(values) else 0
    if not len(values) or (int(values.max()) - int(low)).bit_length() + bits > 63:
        order = np.argsort(values, kind="stable")
        return values[order], order
    # NumPy sorts plain numbers several times as fast as it sorts positions.
    packed = np.subtract(values, low, dtype=np.int64)
    packed <<= bits
    packed |= (order := np.arange(len(values)))
    packed.sort()
    np.bitwise_and(packed, (1 << bits) - 1, out=order)
    packed >>= bits
    packed += int(low)
    return packed, order


def find(ascending: Array, wanted: Array) -> Array:
    """The position of each wanted value in a sorted array, or -1."""
    if not len(ascending):
        return np.full(len(wanted), -1, np.int64)
    # Matching the dtype keeps NumPy from converting the whole haystack.
    at = np.searchsorted(ascending, np.asarray(wanted).astype(ascending.dtype, copy=False))
    at = np.minimum(at, len(ascending) - 1)
    return np.where(ascending[at] == wanted, at, -1)


def distinct(values: Array) -> Array:
    """The sorted distinct values. Several times faster than `np.unique` on large integer arrays."""
    ordered = np.sort(values)
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]]] if len(ordered) else ordered


def narrow(values: Array) -> Array:
    """Non-negative integers in the smallest type that holds them. Not for arrays that kernels read, since
    each type would compile anew."""
    most = int(values.max(initial=0))
    return values.astype(
        next(kind for kind in (np.uint8, np.uint16, np.uint32, np.int64) if most < np.iinfo(kind).max)
    )


def frozen(values: Array) -> Array:
    """As read-only int32: one array type for a kernel, whether the values are mapped or fresh."""
    view = np.ascontiguousarray(values, np.int32).view()
    view.flags.writeable = False
    return view


def blocks(count: int, size: int = 1 << 17) -> list[slice]:
    """Cuts so many rows into slices that stay in the processor's cache. There is always one."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def is_among(numbers: Array, wanted: Array) -> Array:
    """`wanted[numbers]`, for a mask by number."""
    selected, few = np.zeros(len(numbers), np.bool_), np.flatnonzero(wanted).tolist()
    # A comparison runs some thirty times as fast as a table look-up, and blocks keep both in cache.
    for block in blocks(len(numbers)) if few else ():
        if len(few) > 16:
            wanted.take(numbers[block], out=selected[block])
        else:
            for number in few:
                selected[block] |= numbers[block] == number
    return selected


def take(values: Array, positions: Array, missing: Any = -1) -> Array:
    """`values[positions]`, with `missing` where a position is negative."""
    if not len(values):
        return np.full(len(positions), missing, values.dtype)
    taken: Array = values[np.maximum(positions, 0)]
    taken[positions < 0] = missing
    return taken


def latest(keys: Array, rows: Array, wanted_keys: Array, wanted_rows: Array, *, or_next: bool) -> Array:
    """For each wanted (key, row), the position of the last entry with that key at or before the row, or -1.

    With `or_next`, a key that has no earlier entry takes its first later one. Keys and rows fit 32 bits.
    """
    if not len(keys):
        return np.full(len(wanted_keys), -1, np.int64)
    packed = keys.astype(np.uint64) << np.uint64(32) | rows.astype(np.uint64)
    order = np.argsort(packed, kind="stable")
    wanted = wanted_keys.astype(np.uint64) << np.uint64(32) | wanted_rows.astype(np.uint64)
    after = np.searchsorted(packed[order], wanted, side="right")
    before = order[np.maximum(after - 1, 0)]
    found = np.where((after > 0) & (keys[before] == wanted_keys), before, -1)
    if or_next:
        following = order[np.minimum(after, len(order) - 1)]
        found = np.where((found < 0) & (keys[following] == wanted_keys), following, found)
    return found


def largest(values: Array, count: int) -> Array:
    """The positions of the largest values, largest first, and the earlier of equals first."""
    at = np.arange(len(values))
    if 0 < count < len(values):
        at = at[values >= np.partition(values, -count)[-count]]
    return at[np.argsort(-values[at], kind="stable")[:count]]


def first_positions(keys: Array, count: int | None = None) -> Array:
    """Where each key from 0 up to `count` first comes, or -1. By default, up to the largest."""
    first = np.full(int(keys.max(initial=-1)) + 1 if count is None else count, len(keys))
    np.minimum.at(first, keys, np.arange(len(keys)))
    return np.where(first < len(keys), first, -1)


def counts_of(length: int, keys_in: Callable[[slice], Array], count: int) -> Array:
    """How often each key below `count` comes in so many rows. `keys_in` gives those of some rows."""
    return np.asarray(sum(np.bincount(keys_in(block), minlength=count) for block in blocks(length)))


def first_and_last(length: int, keys_in: Callable[[slice], Array], present: Array) -> tuple[Array, Array]:
    """By key: its first and its last row, or -1. Each search ends once it has met all that are `present`."""
    first, last = np.full((2, len(present)), -1)
    for found, step in ((first, 1), (last, -1)):
        for block in blocks(length)[::step]:
            if not (missing := present & (found < 0)).any():
                break
            keys = keys_in(block)
            at = np.flatnonzero(is_among(keys, missing))[::-step]
            found[keys.take(at)] = at + block.start  # Of repeated assignments the last stays.
    return first, last


def spread(count: int, most: int) -> Array:
    """Up to `most` positions, evenly from the first of `count` to the last."""
    return np.linspace(0, count - 1, min(count, most), dtype=np.int64)
