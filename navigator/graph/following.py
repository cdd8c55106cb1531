"""What comes next under the same key, for many keys at once."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, frozen
from decoders.base.jit import kernel


@kernel
def _follow(keys: Array, asks: Array, upcoming: Array, following: Array) -> None:
    for i in range(len(keys) - 1, -1, -1):
        following[i] = upcoming[keys[i]]
        if not asks[i]:
            upcoming[keys[i]] = i


def next_in_group(keys: Array) -> Array:
    """The position of the next equal key, or -1. Keys are small and not negative."""
    return next_of_kind(keys, np.zeros(len(keys), np.bool_))


def next_of_kind(keys: Array, asks: Array) -> Array:
    """For entries in time order: the next entry with the same key that does not ask, or -1."""
    upcoming, following = np.full(int(keys.max(initial=0)) + 1, -1, np.int32), np.empty(len(keys), np.int32)
    if len(keys):
        _follow(frozen(keys), np.require(asks, np.bool_, ["C", "W"]), upcoming, following)
    return following
