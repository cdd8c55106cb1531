"""Joins the events of one I/O request by its IRP, whose address is used again as soon as it completes."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from navigator.index.timeline import Timeline

_SAME_MOMENT_NS = 100_000
"""Two sources log one request closer together than this."""


def sources_of(timeline: Timeline, rows: Array) -> Array:
    """A number for each event's file and provider. The kernel's own classes come first."""
    is_manifest = np.array([kind.kind == "event" for kind in timeline.types])[timeline.type[rows]]
    return np.asarray(is_manifest * len(timeline.files) + timeline.file[rows])


def previous_alike(scope: Array, addresses: Array) -> Array:
    """For events in time order, the position of the one before with the same scope and address, or -1."""
    order = np.argsort(addresses, kind="stable")
    if len(scope) and scope.min() != scope.max():
        order = order[np.argsort(scope[order], kind="stable")]
    scope, addresses = scope[order], addresses[order]
    follows = np.flatnonzero((addresses[1:] == addresses[:-1]) & (scope[1:] == scope[:-1]))
    previous = np.full(len(order), -1, np.int64)
    previous[order[follows + 1]] = order[follows]
    return previous


def repeats(timeline: Timeline, rows: Array, irps: Array, *alike: Array) -> Array:
    """Which operations another source logs too: a second session, or a provider beside the kernel's own."""
    sources, is_repeat = sources_of(timeline, rows), np.zeros(len(rows), np.bool_)
    if not len(rows) or sources.min() == sources.max():
        return is_repeat
    previous = previous_alike(timeline.machine(rows), irps)
    second = np.flatnonzero(previous >= 0)
    first, times = previous[second], timeline.time_ns[rows]
    same = (sources[first] != sources[second]) & (times[second] - times[first] < _SAME_MOMENT_NS)
    for column in alike:
        same &= column[first] == column[second]
    is_repeat[np.where(sources[first] > sources[second], first, second)[same]] = True
    return is_repeat
