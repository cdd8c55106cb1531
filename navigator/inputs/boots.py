"""Whether two files come from one boot of one machine."""

from __future__ import annotations

from decoders.etl.clock import SECOND_NS
from decoders.etl.log_header import LogHeader

FILETIME_SECOND = 10**7
_BOOT_SLACK = 2 * FILETIME_SECOND
"""Windows moves its boot time when the wall clock is adjusted."""


def same_counter(a: LogHeader, b: LogHeader) -> bool:
    return (a.clock_name, a.frequency) == (b.clock_name, b.frequency)


def same_boot(a: LogHeader, b: LogHeader) -> bool:
    if a.cpus != b.cpus or abs(a.boot_filetime - b.boot_filetime) > _BOOT_SLACK:
        return False
    by_ticks_ns = (a.start_ticks - b.start_ticks) * SECOND_NS // a.frequency
    drift_ns = abs(by_ticks_ns - (a.start_filetime - b.start_filetime) * 100)
    return not same_counter(a, b) or drift_ns <= _BOOT_SLACK * 100
