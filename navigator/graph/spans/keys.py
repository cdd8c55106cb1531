"""Learns from a sample of one family's halves which of their fields identify an operation.

Under a true key, Starts and Stops take turns. A field that merely describes the operation has values that
are open twice at once, and one that changes during it pairs fewer halves than the thread does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decoders.arrays import Array
from decoders.intern import MIX
from navigator.graph.spans.fields import SharedField
from navigator.graph.spans.pairing import find_partners

THREAD, PROCESS, ANYWHERE = "thread", "process", "anywhere"

_MOST_KEY_FIELDS = 3
_BOUND_SHARE = 0.8
"""A family is bound to threads, or to processes, if these alone pair this share of what its key pairs."""


@dataclass(frozen=True)
class Method:
    fields: tuple[SharedField, ...]
    """Halves pair only if they agree in all of these."""
    scopes: tuple[str, ...]
    """Where a Stop looks for its Start, first to last."""


class _Tally(NamedTuple):
    """How the halves pair under one key."""

    partner: Array
    pairs: int
    direct: Array
    """The Starts whose next half under the key is a Stop."""
    clashes: int
    """How often a Start follows a Start, or a Stop a Stop."""

    @property
    def score(self) -> int:
        return len(self.direct) - self.clashes


def combined(columns: Sequence[Array]) -> Array:
    """One number for several columns of numbers."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        key = (key ^ column.astype(np.int64)) * MIX
        key ^= (key >> 32) & 0xFFFFFFFF
    return key


class Sample:
    """Consecutive halves. `scopes` has a column for THREAD, PROCESS and ANYWHERE."""

    def __init__(self, is_start: Array, scopes: dict[str, Array], values: dict[SharedField, Array]) -> None:
        self.is_start, self.scopes = is_start, scopes
        self.starts = int(is_start.sum())
        # A value that only the Stops fill in, or only the Starts, is a result or an argument.
        self.values = {
            field: column
            for field, column in values.items()
            if column[is_start].any() == column[~is_start].any()
        }
        self.variety = {field: len(np.unique(column[is_start])) for field, column in self.values.items()}
        self._tallies: dict[tuple[str, tuple[SharedField, ...]], _Tally] = {}

    def tally(self, scope: str, fields: tuple[SharedField, ...] = ()) -> _Tally:
        if (scope, fields) not in self._tallies:
            key = combined([self.scopes[scope], *(self.values[field] for field in fields)])
            order = np.argsort(key, kind="stable")
            same, is_start = np.diff(key[order]) == 0, self.is_start[order]
            slots = np.zeros(len(key), np.int32)
            slots[order[1:]] = np.cumsum(~same)
            partner, _ = find_partners(slots, self.is_start)
            self._tallies[scope, fields] = _Tally(
                partner,
                int(np.count_nonzero(partner >= 0)) // 2,
                order[:-1][same & is_start[:-1] & ~is_start[1:]],
                int(np.count_nonzero(same & (is_start[:-1] == is_start[1:]))),
            )
        return self._tallies[scope, fields]

    def widest_scope(self, fields: tuple[SharedField, ...]) -> str:
        """A counter or an address may mean something only within its process."""
        return PROCESS if self.tally(PROCESS, fields).score > self.tally(ANYWHERE, fields).score else ANYWHERE

    def best_tally(self, fields: tuple[SharedField, ...]) -> _Tally:
        return self.tally(self.widest_scope(fields), fields)

    def mostly_distinct(self, field: SharedField) -> bool:
        return self.variety[field] >= max(self.starts // 2, 3)

    def is_telling(self, field: SharedField) -> bool:
        """Whether equal values are unlikely to be chance."""
        return self.mostly_distinct(field) or (field.looks_like_identifier and self.variety[field] > 1)


def method_without_ids(sample: Sample) -> Method:
    key = _best_key(sample)
    if key and _beats_the_thread(sample, key):
        key = _with_invariants(sample, sample.widest_scope(key), key)
        return Method(key, _scopes(sample, key, sample.widest_scope(key)))
    key = _with_invariants(sample, THREAD, ())
    found = sample.best_tally(key)
    # Operations that stay on their thread may have the odd one that does not, and that one is often slow.
    if any(map(sample.is_telling, key)) and 50 * found.clashes <= len(found.direct):
        return Method(key, _scopes(sample, key, sample.widest_scope(key)))
    return Method(key, (THREAD,))


def method_within_ids(sample: Sample) -> Method:
    """For Starts that are open at once under one activity ID, which is then part of every scope."""
    key = _with_invariants(sample, ANYWHERE, ())
    key = key if sample.tally(ANYWHERE, key).pairs else ()
    return Method(key, _scopes(sample, key, ANYWHERE))


def _scopes(sample: Sample, key: tuple[SharedField, ...], widest: str) -> tuple[str, ...]:
    enough = _BOUND_SHARE * sample.tally(widest, key).pairs
    narrower = (THREAD,) if widest == PROCESS else (THREAD, PROCESS)
    return (*(scope for scope in narrower if sample.tally(scope, key).pairs >= enough), widest)


def _best_key(sample: Sample) -> tuple[SharedField, ...]:
    """The fields under which halves take turns best, grown one field at a time."""

    def rank(key: tuple[SharedField, ...]) -> tuple[int, int, bool, int]:
        return sample.best_tally(key).score, -len(key), key[-1].looks_like_identifier, sample.variety[key[-1]]

    def grown(key: tuple[SharedField, ...]) -> tuple[SharedField, ...]:
        while len(key) < _MOST_KEY_FIELDS and sample.best_tally(key).clashes:
            longer = [(*key, field) for field in fields if field not in key]
            longer = [each for each in longer if 2 * pairs(each) >= pairs(key)]
            if (best := max([key, *longer], key=rank)) == key:
                break
            key = best
        return key

    def pairs(key: tuple[SharedField, ...]) -> int:
        return sample.tally(ANYWHERE, key).pairs

    fields = [
        field
        for field in sample.values
        if (sample.variety[field] > 1 or field.looks_like_identifier) and pairs((field,))
    ]
    if not fields:
        return ()
    # Each part of a key of several fields clashes often, and so ranks below a field that hardly ever pairs.
    most = max(pairs((field,)) for field in fields)
    seeds = [(field,) for field in fields], [(field,) for field in fields if 2 * pairs((field,)) >= most]
    return max((grown(max(keys, key=rank)) for keys in seeds), key=rank)


def _beats_the_thread(sample: Sample, key: tuple[SharedField, ...]) -> bool:
    by_key, by_thread = sample.best_tally(key), sample.tally(THREAD)
    gained = int(np.count_nonzero(by_key.partner[by_key.direct] != by_thread.partner[by_key.direct]))
    lost = max(by_thread.pairs - by_key.pairs, 0)
    if 5 * by_key.clashes > len(by_key.direct) or gained <= by_key.clashes + lost:
        return False
    if all(sample.variety[field] == 1 for field in key):
        return gained > by_thread.pairs
    if any(field.looks_like_identifier for field in key):
        return True
    # A gauge, such as the number of workers, comes back to earlier values on other threads.
    is_gauge = lost and not by_thread.clashes and 2 * sample.tally(THREAD, key).pairs < by_key.pairs
    return not is_gauge and 4 * by_key.pairs >= min(sample.starts, len(sample.is_start) - sample.starts)


def _with_invariants(sample: Sample, scope: str, key: tuple[SharedField, ...]) -> tuple[SharedField, ...]:
    """Adds the fields that stay the same from Start to Stop, so that halves that disagree are no span."""
    for field in sorted(sample.values, key=lambda field: not sample.is_telling(field)):
        if field in key:
            continue
        before, after = sample.tally(scope, key), sample.tally(scope, (*key, field))
        has_identifier = any(map(sample.is_telling, key))
        if has_identifier and (scope != THREAD or not before.clashes) and after.pairs < before.pairs:
            continue
        is_useful = (before.partner != after.partner).any() or (
            sample.is_telling(field) and not has_identifier
        )
        if is_useful and before.pairs - after.pairs <= _allowed_loss(
            sample, field, before.pairs, after.pairs
        ):
            key = (*key, field)
    return key


def _allowed_loss(sample: Sample, field: SharedField, before: int, after: int) -> int:
    """How many pairs may disagree in a field before it counts as one that changes during the operation."""
    if field.looks_like_identifier:
        if not after:  # With a pair or two, the name is all that there is to go by.
            return 0 if field.is_text else 2
        return 1 + before // 2 if sample.mostly_distinct(field) else 1 + before // 10
    if sample.mostly_distinct(field):
        return before // 4
    return before // 50 if sample.variety[field] >= 8 else 0
