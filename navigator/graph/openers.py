"""Finds the openers: the families of Starts and Stops that begin and end an activity as a whole."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct, frozen
from decoders.base.jit import kernel
from navigator.graph.following import next_in_group
from navigator.graph.identities import Identities

_BUSY_HALVES = 4
"""Starts and Stops cannot overlap under an ID with fewer."""
_LATER_FAMILY, _BUSY = 1, 2


@kernel
def _survey(
    own: Array,
    first_own: Array,
    rows: Array,
    family: Array,
    is_start: Array,
    first_family: Array,
    halves: Array,
    votes: Array,
    marks: Array,
) -> None:
    """Counts in `votes`, by family, the IDs whose first half it has, and those among them that it leads.

    `first_family` and `halves` are by ID, and `marks` by half.
    """
    for i in range(len(rows)):
        key = own[rows[i]]
        if key < 0:
            continue
        if not halves[key]:
            first_family[key] = family[i]
            votes[family[i], 0] += 1
            # A capture can begin in mid-activity: a Stop that precedes every Start stands for the Start it
            # missed.
            votes[family[i], 1] += 1 if first_own[key] == rows[i] or not is_start[i] else 0
        halves[key] = min(halves[key] + 1, _BUSY_HALVES)
        marks[i] = _LATER_FAMILY if first_family[key] != family[i] else 0
    for i in range(len(rows)):
        if own[rows[i]] >= 0 and halves[own[rows[i]]] == _BUSY_HALVES:
            marks[i] |= _BUSY


def find_openers(
    ids: Identities, families: int, rows: Array, family: Array, is_start: Array
) -> tuple[Array, Array]:
    """By family: whether its Start comes first under most of the IDs that have one. And which of the halves
    are openers' under an ID that has enough of them to overlap."""
    votes, marks, id_count = (
        np.zeros((families, 2), np.int64),
        np.zeros(len(rows), np.uint8),
        len(ids.first_own),
    )
    if len(rows):
        by_id = np.empty(id_count, np.int32), np.zeros(id_count, np.uint8)
        _survey(frozen(ids.own), ids.first_own, rows, family, is_start, *by_id, votes, marks)
    # Few IDs have halves of a second family, and only those need sorting to count each ID once.
    later = np.flatnonzero(marks & _LATER_FAMILY > 0)
    pairs = distinct(ids.own[rows[later]].astype(np.int64) * families + family[later])
    openers = 2 * votes[:, 1] > votes[:, 0] + np.bincount(pairs % families, minlength=families)
    busy = np.flatnonzero(marks & _BUSY > 0)
    return openers, busy[openers[family[busy]]]


def overlapping_ids(ids: Array, is_start: Array) -> Array:
    """Those under which Starts often follow Starts, and Stops follow Stops. Lost events rarely do both."""
    following = next_in_group(ids)
    again = (following >= 0) & (is_start == is_start[following])
    size = int(ids.max(initial=-1)) + 1
    deeper, shallower, starts = (
        np.bincount(ids[at], minlength=size) for at in (again & is_start, again & ~is_start, is_start)
    )
    return np.flatnonzero(5 * np.minimum(deeper, shallower) >= np.maximum(starts, 1))
