"""Scans one chunk of buffers by itself, so that any thread can."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, sorted_with_order, words_at_every_byte
from decoders.base.tables import array_record
from decoders.etl import scan_kernel as k
from decoders.etl.buffer_stamps import stamps_to_ticks
from decoders.etl.layout import BUFFER_TIMESTAMP
from decoders.etl.log_header import LogHeader
from decoders.etl.packing import WORDS, scan_plan
from decoders.etl.reader import Chunk

_FIRST_KEYS = 1 << 10
_SMALLEST_RECORD = 8


@array_record
class ScannedChunk:
    """Its types, threads and IDs have numbers of their own. So the tables of the whole file, which no
    processor's cache holds and only one thread may touch, see each just once."""

    ticks: Array
    """Ascending, and on a tie in the order of the file."""
    rows: Array
    kept: Array
    keys: list[Array]
    """By kind: the two words of each number."""
    examples: Array
    """The row of each type that comes first in the file."""
    report: Array
    first_ticks: Array
    """Like `report`, by buffer. It is 0 for one with no records."""


class ChunkScanner:
    """For one thread. It keeps its working memory from one chunk to the next."""

    def __init__(self, header: LogHeader) -> None:
        self._header, self._most_keys = header, _FIRST_KEYS
        self._make_room(0)

    def _make_room(self, records: int) -> None:
        """Only the rows in use are ever touched."""
        self._ticks, self._rows = np.empty(records, np.int64), np.empty(records, k.ROW)
        self._kept = np.empty((records, WORDS), np.int64)

    def scan(self, chunk: Chunk, positions: Array, cpus: Array) -> ScannedChunk:
        """`positions` and `cpus` are those of the chunk's buffers."""
        if len(self._ticks) < (most := len(chunk.data) // _SMALLEST_RECORD):
            self._make_room(most + most // 4)
        words, aligned = words_at_every_byte(chunk.data), chunk.data.view(np.int64)
        stamps = stamps_to_ticks(self._header, words[chunk.starts + BUFFER_TIMESTAMP])
        buffers = np.stack([chunk.starts, chunk.lengths, positions - positions[0], cpus, stamps], axis=1)
        while True:
            slots = np.zeros((k.KINDS, 2 * self._most_keys), np.int32)
            keys, counts = np.empty((k.KINDS, self._most_keys, 3), np.int64), np.zeros(k.KINDS, np.int64)
            report = np.zeros((len(buffers), k.REPORTED), np.int64)
            out = self._ticks, self._rows, self._kept, slots, keys, counts, report
            if (count := k.scan_records(words, aligned, buffers, *scan_plan(), *out)) != k.OUT_OF_ROOM:
                break
            self._most_keys *= 4

        sizes, first_ticks = report[:, k.RECORDS], np.zeros(len(buffers), np.int64)
        first_ticks[sizes > 0] = self._ticks[(np.cumsum(sizes) - sizes)[sizes > 0]]
        ticks, order = sorted_with_order(self._ticks[:count])
        return ScannedChunk(
            ticks,
            self._rows.take(order),
            self._kept[: report[:, k.WITH_TABLE].sum()].copy(),
            [keys[kind, : counts[kind], : k.FIRST_ROW].copy() for kind in range(k.KINDS)],
            self._rows[keys[k.TYPES, : counts[k.TYPES], k.FIRST_ROW]],
            report,
            first_ticks,
        )
