"""Gathers pktmon's sightings into `packet` activities."""

from __future__ import annotations

import numpy as np

from decoders.arrays import Array
from decoders.intern import Interner
from decoders.schemas.locate import gather
from navigator.graph.draft import Draft
from navigator.index import frames
from navigator.index.payloads import Payloads

PACKET = "packet"
"""The built-in rule that this module stands in for."""


def add_packets(draft: Draft, payloads: Payloads) -> tuple[Array, Array]:
    """Returns the ascending rows of the sightings, and their nodes."""
    timeline = draft.timeline
    rows = timeline.rows_of_types(
        np.array([kind.provider == frames.PKTMON and frames.carries_frame(kind) for kind in timeline.types])
    )
    if not len(rows):
        return rows, rows
    ids = np.zeros((len(rows), 2), np.int64)
    for _, which, data, starts, sizes in timeline.payload_chunks(rows):
        which, starts = which[sizes >= 10], starts[sizes >= 10]
        ids[which, 0], ids[which, 1] = gather(data, starts, "<i8"), gather(data, starts + 8, "<u2")
    packet = Interner().add(ids[:, 0], ids[:, 1] | (timeline.machine(rows) + 1) << 16)
    first, last = np.zeros((2, packet.max() + 1), np.int32)
    first[packet[::-1]], last[packet] = rows[::-1], rows
    nodes = draft.add_nodes(draft.node_kind(PACKET), first, last) + packet
    draft.add_members(rows, nodes)
    return rows, nodes
