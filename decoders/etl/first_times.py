"""Guesses the earliest time in each chunk of a file, from the first records of a few of its buffers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from decoders.base.arrays import Array, words_at_every_byte
from decoders.etl import layout
from decoders.etl.copies import Copies
from decoders.etl.log_header import LogHeader
from decoders.etl.reader import read_chunk
from decoders.etl.scan_kernel import HEADER_TABLE

NO_TIME = 2**63 - 1

_HEAD_BYTES = layout.BUFFER_HEADER_SIZE + 48
"""Enough for the time of any kind of record."""


def first_times(
    path: Path, header: LogHeader, buffers: Array, parts: Sequence[slice], copies: Copies | None
) -> Array:
    """In ticks, for each part of the buffers. NO_TIME where there is nothing to go by."""
    part_of = np.repeat(np.arange(len(parts)), [part.stop - part.start for part in parts])
    asked = np.flatnonzero(buffers["filled"] > layout.BUFFER_HEADER_SIZE)
    if not header.circular:  # Then a CPU's buffers follow each other in time, and its first one tells.
        _, firsts = np.unique(part_of[asked] << 16 | buffers["cpu"][asked], return_index=True)
        asked = np.sort(asked[firsts])
    found = np.full(len(parts), NO_TIME)
    if len(asked):
        np.minimum.at(found, part_of[asked], _first_ticks(path, buffers[asked], copies))
    return found


def _first_ticks(path: Path, buffers: Array, copies: Copies | None) -> Array:
    buffers["filled"] = np.minimum(buffers["filled"], _HEAD_BYTES)
    # Compressed bytes can take a little more room than they give.
    buffers["stored"] = np.minimum(buffers["stored"], np.where(buffers["compressed"], 2, 1) * _HEAD_BYTES)
    chunk = read_chunk(path, buffers, bulk=True, copies=copies)
    words, record = words_at_every_byte(chunk.data), chunk.starts + layout.BUFFER_HEADER_SIZE
    first = words.take(record, mode="clip")
    marker, (family, size, _) = (first >> 24) & 0xFF, HEADER_TABLE[(first >> 16) & 0xFF].T
    flags = first >> 48
    in_message = (
        layout.MESSAGE_HEADER_SIZE
        + np.where(flags & layout.TRACE_MESSAGE_SEQUENCE, 4, 0)
        + np.select(
            [flags & layout.TRACE_MESSAGE_GUID > 0, flags & layout.TRACE_MESSAGE_COMPONENTID > 0], [16, 4]
        )
    )
    in_header = np.where(size == layout.PERFINFO_HEADER_SIZE, layout.THREAD, layout.TIME)
    is_message = (marker == layout.MARKER_MESSAGE) & (flags & layout.TRACE_MESSAGE_TIMESTAMPS > 0)
    at = record + np.where(is_message, in_message, in_header)
    is_timed = is_message | ((marker == layout.MARKER_HEADER) & (family > 0))
    return np.where(is_timed & (at + 8 <= chunk.starts + chunk.lengths), words.take(at, mode="clip"), NO_TIME)
