"""Gathers pktmon's sightings into `packet` activities: by Windows' ID, and by content where that fails."""

from __future__ import annotations

import numpy as np

from decoders.arrays import Array
from navigator.graph.content_join import WINDOW_NS, join_by_content
from navigator.graph.draft import Draft, bucket
from navigator.graph.graph import Graph
from navigator.index import frames
from navigator.index.payloads import Payloads
from navigator.index.sightings import Sightings

PACKET = "packet"
"""The built-in rule that this module stands in for."""

_ASSUMED = "assumed_packets"


def assumed_packets(graph: Graph) -> Array:
    """The ascending nodes of the packets that rest on content, and not on Windows' ID alone."""
    return graph.arrays.get(_ASSUMED, np.zeros(0, np.int32))


def add_packets(draft: Draft, payloads: Payloads) -> tuple[Array, Array]:
    """Returns the ascending rows of the sightings, and their nodes."""
    timeline = draft.timeline
    rows = timeline.rows_of_types(
        np.array([kind.provider == frames.PKTMON and frames.carries_frame(kind) for kind in timeline.types])
    )
    if not len(rows):
        return rows, rows
    first, is_assumed = _join(Sightings(payloads, rows))
    begins = first == np.arange(len(rows))
    packet = (np.cumsum(begins, dtype=np.int32) - 1)[first]
    last = rows[begins]
    np.maximum.at(last, packet, rows)
    nodes = draft.add_nodes(draft.node_kind(PACKET), rows[begins], last) + packet
    draft.add_members(rows, nodes)
    draft.arrays[_ASSUMED] = nodes[begins & is_assumed]
    return rows, nodes


def _join(seen: Sightings) -> tuple[Array, Array]:
    """For each sighting, the first of its packet; and for a first, whether its packet is assumed."""
    by_id = _first_by_id(seen)
    is_alone = np.bincount(by_id, minlength=len(by_id))[by_id] == 1
    # A build that follows a packet counts its appearances from 1. Its ID is good even for a lone sighting.
    is_followed = ((seen.appearance > 0) & (seen.id >= 0))[by_id]
    has_shared_ids = _count_by_machine(seen, ~is_alone) > 0
    is_unproven = is_followed & ~has_shared_ids
    if is_followed.all() and not is_unproven.any():
        return by_id, ~is_followed

    content = seen.content()
    if is_unproven.any():
        # No ID repeats in a capture of the adapters alone, and two adapters may hear one broadcast.
        # Longer paths than that show that the IDs do not follow packets after all.
        trial = join_by_content(seen, content, by_id, is_followed & ~is_unproven)
        packets = _count_by_machine(seen, is_unproven & (trial == by_id))
        is_followed &= ~is_unproven | (_count_by_machine(seen, is_unproven) <= 2 * packets)
    first = join_by_content(seen, content, by_id, is_followed)
    is_assumed = is_alone & ~is_followed
    is_assumed[first[first != by_id]] = True
    return first, is_assumed


def _count_by_machine(seen: Sightings, mask: Array) -> Array:
    """For each sighting, how many of its machine's the mask selects."""
    return np.bincount(seen.machine[mask], minlength=int(seen.machine.max()) + 1)[seen.machine]


def _first_by_id(seen: Sightings) -> Array:
    """For each sighting, the first with its ID since that ID last began a packet."""
    _, order = bucket(seen.id, int(seen.id.max()) + 1)
    before, now = order[:-1], order[1:]
    count, count_before = seen.appearance[now], seen.appearance[before]
    is_other, is_drop = seen.head[now] != seen.head[before], seen.is_drop[now]
    is_late = seen.time_ns[now] - seen.time_ns[before] > WINDOW_NS
    # While the count rises it is one packet, however long it waits and whatever rewrites it.
    is_reused = np.where(
        is_drop,
        is_other & (is_late | ((count_before == 0) & (count == 0)) | seen.is_drop[before]),
        is_late | ((count <= 1) & (is_other | seen.is_drop[before] | (count < count_before))),
    ) & (count <= count_before)
    begins = np.r_[True, (seen.id[now] != seen.id[before]) | is_reused][: len(order)]
    first = np.arange(len(seen.id), dtype=np.int32)
    first[order] = order[begins][np.cumsum(begins) - 1]
    return first
