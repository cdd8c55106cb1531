"""The events that some I/O events need, to read alone as they do in the whole trace."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from navigator.system.io.combined import all_io, io_types
from navigator.system.io.naming import NameRecords
from navigator.system.io.operations import Kind
from navigator.system.io.reading import read_numbers
from navigator.system.system import System


def io_rows_needed(system: System, selected: Array) -> Array:
    """Both events of each operation, its file's name records, and its file object's opens and closes."""
    if not io_types(system).any():
        return np.zeros(0, np.int64)
    io, payloads = all_io(system), system.payloads
    own, which = io.operations, io.at_events(io.event_rows[selected[io.event_rows]])
    keys, objects = read_numbers(payloads, own.rows[which], ("FileKey", "FileObject"), ("FileObject",))
    edges = np.flatnonzero((own.kind == Kind.FILE_CREATE) | (own.kind == Kind.FILE_CLOSE))
    (edge_objects,) = read_numbers(payloads, own.rows[edges], ("FileObject",))
    # A create needs none of them, since it has its own path.
    edges = edges[np.isin(edge_objects, objects[own.kind[which] > Kind.FILE_CREATE])]
    records = NameRecords(payloads)
    return np.r_[io.events(np.r_[which, edges]), records.rows[np.isin(records.keys, keys)]]  # type: ignore[no-any-return]
