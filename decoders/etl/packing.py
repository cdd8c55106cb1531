"""How the scan carries a kernel record's kept fields: packed into a few words, until they become tables."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from decoders.base.arrays import Array
from decoders.etl.kernel_tables import Kept, KernelRecords, table_numbers, table_types
from decoders.etl.roles import BY_HOOK, Meaning
from decoders.schemas.kernel import field_places, latest_version

WORDS = 3
OFFSET, WIDTH, DESTINATION = range(3)
"""The columns of a copy. A negative offset counts from the record's end."""
TO_PID, TO_TID = -1, -2
"""Destinations. Any other is a byte of the packed words."""


class ScanPlan(NamedTuple):
    table_of_hook: Array
    """A place in `table_types()`, or -1."""
    first_copies: Array
    """By hook, version, and 0 or 1 for 4- or 8-byte pointers: a row of `copies`. Versions past the last take
    the last."""
    copies: Array
    """What to copy: from a record's first row on, up to one of width 0."""


@cache
def scan_plan() -> ScanPlan:
    versions, end = latest_version() + 1, (0, 0, 0)
    table_of_hook, first_copies = np.full(1 << 16, -1, np.int8), np.zeros((1 << 16, versions, 2), np.uint16)
    table_of_hook[list(BY_HOOK)] = table_numbers([meaning.role for meaning in BY_HOOK.values()])
    copies = [end]
    for hook, meaning in BY_HOOK.items():
        wanted = list(_wanted(meaning, int(table_of_hook[hook])))
        for version, (wide, pointer_size) in product(range(versions), enumerate((4, 8))):
            places = field_places(*divmod(hook, 256), version, pointer_size)
            first_copies[hook, version, wide] = len(copies)
            for kept, to in wanted:
                if kept.field in places:
                    offset, size = places[kept.field]
                    width = min(size, np.dtype(kept.dtype).itemsize)
                    copies.append((-size if kept.last else offset, width, to))
            copies.append(end)
    return ScanPlan(table_of_hook, first_copies, np.array(copies, np.int64))


def _wanted(meaning: Meaning, table: int) -> Iterator[tuple[Kept, int]]:
    """The fields to copy, with their destinations."""
    for field, destination in ((meaning.pid, TO_PID), (meaning.tid, TO_TID)):
        if field:
            yield Kept(field, np.uint32), destination
    if table >= 0:
        yield from _packed(table_types()[table])


def _packed(table: type[KernelRecords]) -> list[tuple[Kept, int]]:
    """Each column's first byte in the words. It is aligned, so that no value spans two words."""
    places, end = [], 0
    for kept in table.kept_columns().values():
        size = np.dtype(kept.dtype).itemsize
        end += -end % size
        places.append((kept, end))
        end += size
    if end > 8 * WORDS:
        raise ValueError(f"{table.__name__} needs {end} bytes, and the scan keeps {8 * WORDS}")
    return places


def unpack(table: type[KernelRecords], rows: Array, words: Array) -> KernelRecords:
    """`words` has a row of WORDS for each record."""
    columns: list[Any] = [
        words.view(kept.dtype)[:, at // np.dtype(kept.dtype).itemsize].copy() for kept, at in _packed(table)
    ]
    return table(rows, *columns)
