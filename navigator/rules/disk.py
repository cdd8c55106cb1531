"""Tells apart the disk operations that share an IRP's address, which the built-in rule's key cannot."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from navigator.index.payloads import Payloads
from navigator.rules.keys import Keyed

DISK = "disk"


def keyed_by_operation(payloads: Payloads, found: Keyed) -> Keyed:
    """A completion joins only a start of its own kind that is the address's event just before it.

    Otherwise events were lost or filtered out, and the address has passed to another operation.
    """
    names = [schema.name for schema in payloads.schemas]
    kinds = np.unique(
        [name.removesuffix("Init").removesuffix("Buffers") for name in names], return_inverse=True
    )[1]
    order = np.argsort(found.key, kind="stable")
    address, types = found.key[order], payloads.timeline.type[found.rows[order]]
    is_start, kind = np.array([name.endswith("Init") for name in names])[types], kinds[types]
    is_first = np.ones(len(order), np.bool_)
    is_first[1:] = (address[1:] != address[:-1]) | (kind[1:] != kind[:-1]) | is_start[1:] | ~is_start[:-1]
    key = np.empty_like(found.key)
    key[order] = np.cumsum(is_first) - 1
    return replace(found, key=key, key_count=int(is_first.sum()))
