"""Tells from its records whether a buffer has been written only in part, over an older one."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import WORD_PADDING
from decoders.etl import scan_kernel as k
from decoders.etl.layout import BUFFER_HEADER_SIZE
from decoders.etl.log_header import LogHeader
from decoders.etl.reader import Chunk
from decoders.etl.scan_chunk import ChunkScanner


def looks_torn(filled: bytes, log: LogHeader) -> bool:
    """The older bytes either make no records, or make records from an earlier time."""
    data = np.frombuffer(bytearray(filled + bytes(WORD_PADDING + -len(filled) % 8)), np.uint8)
    zero = np.zeros(1, np.int64)
    scanned = ChunkScanner(log).scan(Chunk(data, zero, zero + len(filled)), zero, zero)
    if not len(scanned.rows):
        return len(filled) > BUFFER_HEADER_SIZE
    last = scanned.rows["position"].argmax()
    ends_early = int(scanned.rows["position"][last]) + int(scanned.rows["size"][last]) + 8 <= len(filled)
    return bool(scanned.report[0, k.DAMAGED] or ends_early or scanned.ticks[last] < scanned.first_ticks[0])
