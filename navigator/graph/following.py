"""What comes next under the same key, for many keys at once."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, take
from navigator.graph.lists import bucket


def next_in_group(keys: Array) -> Array:
    """The position of the next equal key, or -1. Keys are small and not negative."""
    _, order = bucket(keys, int(keys.max(initial=0)) + 1)
    following = np.full(len(keys), -1, np.int32)
    same = keys[order[1:]] == keys[order[:-1]]
    following[order[:-1][same]] = order[1:][same]
    return following


def next_of_kind(keys: Array, asks: Array) -> Array:
    """For entries in time order: for each one that asks, the next with its key that does not, or -1."""
    _, order = bucket(keys, int(keys.max(initial=0)) + 1)
    answers = np.where(asks[order], len(order), np.arange(len(order)))
    following = np.minimum.accumulate(answers[::-1])[::-1]
    found = take(order, np.where(following < len(order), following, -1))
    result = np.empty(len(keys), np.int32)
    result[order] = np.where((found >= 0) & (keys[found] == keys[order]), found, -1)
    return result
