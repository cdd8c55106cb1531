"""Short forms of IDs that are unique within a trace.

A short form is the last few hex digits of an ID's first 32 bits, where counters live. Where that is not
enough, as with two devices, letters that stand for the other 96 bits follow: `3f1.b`.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from decoders.base.arrays import Array, blocks, narrow
from decoders.base.intern import Interner
from decoders.base.tables import array_record
from decoders.base.workers import meanwhile
from decoders.etl.reader import chunked
from navigator.index.scan_layer import ScanLayer
from navigator.index.store import Layer
from navigator.index.timeline import Timeline

_MIN_DIGITS, _ALL_DIGITS = 3, 8
_CHUNK_BYTES = 4 << 20


@array_record
class ShortIdColumns(Layer):
    suffix = "short"
    needs = (ScanLayer,)

    digits: int
    groups: Array
    """By ID, the number that its letters spell. Empty if no letters are needed."""


def short_id_columns(timeline: Timeline) -> ShortIdColumns:
    ids = timeline.ids
    counters = ids[:, 0].astype(np.uint32).byteswap()
    reversed_digits = (counters >> 4) & 0x0F0F0F0F | (counters & 0x0F0F0F0F) << 4
    if (digits := _digits_needed(reversed_digits)) <= _ALL_DIGITS:
        return ShortIdColumns(digits, np.zeros(0, np.uint8))
    groups = _groups(ids, Interner())
    with meanwhile(lambda: _digits_needed(groups.astype(np.int64) << 32 | reversed_digits)) as needed:
        ranks = narrow(_ranks(timeline, groups))
    return ShortIdColumns(needed(), ranks.take(groups))


def _ranks(timeline: Timeline, groups: Array) -> Array:
    """By group: its place among the letters. Stored filters hold short forms, so this order must stay.

    It is that of first mention: by file, by chunk of the file, own IDs before related ones, and by place.
    """
    first, related = np.full(int(groups.max()) + 2, 2**63 - 1), timeline.related
    groups = np.append(groups, len(first) - 1)  # For the events with no ID.
    buffers = [file.reader.buffers for file in timeline.files]
    file_starts = np.cumsum([0, *(own["start"][-1] + own["filled"][-1] for own in buffers)])
    chunk_starts = np.concatenate(
        [
            start + own["start"][[part.start for part in chunked(own["filled"], _CHUNK_BYTES)]]
            for start, own in zip(file_starts, buffers, strict=False)
        ]
    )

    def first_places(numbers: Array, rows: Callable[[slice], Array | slice]) -> Array:
        found = first.copy()
        for block in blocks(len(numbers)):
            places = timeline.position[rows(block)].astype(np.int64)
            if len(buffers) > 1:
                places += file_starts[timeline.file[rows(block)]]
            np.minimum.at(found, groups.take(numbers[block]), places)
        return found[:-1]

    as_own = first_places(timeline.activity, lambda block: block)
    as_related = first_places(related.values, lambda block: related.rows[block])
    own_chunk, related_chunk = (
        np.where(places < first[0], chunk_starts.searchsorted(places, "right"), len(chunk_starts) + 1)
        for places in (as_own, as_related)
    )
    is_related = related_chunk < own_chunk
    places, chunks = np.where(is_related, as_related, as_own), np.minimum(own_chunk, related_chunk)
    return np.argsort(np.lexsort((places, is_related, chunks)))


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
    closest = min(int((ordered[1:] ^ ordered[:-1]).min()), 1 << 32) if len(keys) > 1 else 1 << 32
    return max(_MIN_DIGITS, _ALL_DIGITS - (closest.bit_length() - 1) // 4)


class ShortIds:
    def __init__(self, ids: Array, columns: Callable[[], ShortIdColumns]) -> None:
        """`columns` is called whenever a short form is needed."""
        self._ids, self._columns = ids, columns

    @property
    def _groups(self) -> Array:
        return self._columns().groups

    @property
    def _mask(self) -> int:
        return (1 << 4 * self._columns().digits) - 1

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
