"""Tells from its records whether a buffer has been written only in part, over an older one."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import WORD_PADDING, words_at_every_byte
from decoders.etl import scan_kernel as k
from decoders.etl.buffer_stamps import stamps_to_ticks
from decoders.etl.layout import BUFFER_HEADER_SIZE, BUFFER_TIMESTAMP
from decoders.etl.log_header import LogHeader
from decoders.etl.packing import scan_plan


def looks_torn(filled: bytes, log: LogHeader) -> bool:
    """The older bytes either make no records, or make records from an earlier time."""
    words = words_at_every_byte(np.frombuffer(bytearray(filled + bytes(WORD_PADDING)), np.uint8))
    starts, lengths = np.zeros(1, np.int64), np.array([len(filled)], np.int64)
    out, report = np.empty((len(filled) // 7, k.COLUMNS), np.int64), np.zeros((1, 3), np.int64)
    plan_of_hook, copies, _ = scan_plan()
    stamps = stamps_to_ticks(log, words[starts + BUFFER_TIMESTAMP])
    count = k.scan_records(words, starts, lengths, stamps, plan_of_hook, copies, out, report)
    if not count:
        return len(filled) > BUFFER_HEADER_SIZE
    first, last = out[0], out[count - 1]
    ends_early = last[k.AT] + last[k.SIZE] + 8 <= len(filled)
    return bool(report[0, k.DAMAGED] or ends_early or last[k.TICKS] < first[k.TICKS])
