"""Which file a key stood for at some event. Windows gives a closed file's key to the next one at once."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, take
from navigator.index.payloads import Payloads
from navigator.system.io.reading import FILE_CLASS, KERNEL_FILE, Meanings, events_meaning, read_numbers
from navigator.system.residents import NEVER, Says, neighbours, residents_of

NAME_RECORDS: Meanings = {
    FILE_CLASS: {0: Says.PRESENT, 32: Says.LOADED, 35: Says.UNLOADED, 36: Says.PRESENT},
    KERNEL_FILE: {10: Says.LOADED, 11: Says.UNLOADED},
}
"""A rename is logged as the old name's deletion and the new one's creation."""
_NAMED_WITHIN_NS = 1_000_000
"""The read that opens a file can complete before its name is created."""


class NameRecords:
    def __init__(self, payloads: Payloads) -> None:
        self._timeline = payloads.timeline
        self.rows, self._says = events_meaning(payloads, NAME_RECORDS)
        (self.keys,) = read_numbers(payloads, self.rows, ("FileKey", "FileObject"))

    def files_at(self, files: Array, keys: Array, rows: Array, start_ns: Array) -> tuple[Array, Array]:
        """The file of each operation, or -1, and which are guesses. `files` has one for each record.

        A name holds from its creation to its deletion. One with no creation held from the trace's start.
        """
        named = np.flatnonzero((files >= 0) & (self.keys != 0))
        own_rows, machine, time_ns = self.rows[named], self._timeline.machine, self._timeline.time_ns
        own_keys, sizes = self.keys[named].view(np.uint64), np.ones(len(named), np.uint64)
        stays, stay_of_record = residents_of(
            own_rows, machine(own_rows), own_keys, sizes, files[named], self._says[named]
        )
        file_of_stay = np.full(len(stays.first), -1, np.int32)
        file_of_stay[stay_of_record] = files[named]
        before, after = neighbours(stays, machine(rows), keys.view(np.uint64), rows)
        earlier, later = take(file_of_stay, before), take(file_of_stay, after)
        deleted, was_there = take(stays.unloaded, before), ~take(stays.is_load, after, True)
        # A name may be deleted while the last write to its file is under way.
        holds = (rows <= deleted) | (before >= 0) & (start_ns < time_ns.take(deleted, mode="clip"))
        is_soon = (after >= 0) & (time_ns[take(stays.first, after)] - time_ns[rows] < _NAMED_WITHIN_NS)
        found = np.where(holds, earlier, np.where(was_there | is_soon, later, -1))
        # With no deletion or no creation between two names, nothing says when the key changed hands.
        is_open = was_there & (before >= 0) & (~holds | (deleted == NEVER)) & (earlier != later)
        return found, is_open | (~holds & ~was_there & is_soon)
