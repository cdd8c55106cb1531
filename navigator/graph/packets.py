"""Gathers pktmon's sightings into `packet` activities: by Windows' ID, and by content where that fails."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, find
from navigator.graph.content_join import WINDOW_NS, join_by_content
from navigator.graph.draft import Draft
from navigator.graph.graph import Graph
from navigator.graph.kinds import PACKET
from navigator.graph.lists import bucket
from navigator.index.payloads import Payloads
from navigator.system.packets import frames
from navigator.system.packets.sightings import Sightings


def assumed_packets(graph: Graph) -> Array:
    """The ascending nodes of the packets that rest on content, and not on Windows' ID alone."""
    return graph.layer.assumed_packets


def is_assumed_packet(graph: Graph, node: int) -> bool:
    return bool(find(assumed_packets(graph), np.array([node], np.int32))[0] >= 0)


def short_sightings(graph: Graph) -> Array:
    """The ascending rows of the sightings that only content could join, and whose frames are too short."""
    return graph.layer.short_sightings


def add_packets(draft: Draft, payloads: Payloads) -> tuple[Array, Array]:
    """Returns the ascending rows of the sightings, and their nodes."""
    timeline = draft.timeline
    rows = timeline.rows_of_types(
        np.array([kind.provider == frames.PKTMON and frames.carries_frame(kind) for kind in timeline.types])
    )
    if not len(rows):
        return rows, rows
    seen = Sightings(payloads, rows)
    first, is_assumed = _join(seen)
    begins = first == np.arange(len(rows))
    packet = (np.cumsum(begins, dtype=np.int32) - 1)[first]
    last = rows[begins]
    np.maximum.at(last, packet, rows)
    nodes = draft.add_nodes(draft.node_kind(PACKET), rows[begins], last) + packet
    draft.add_members(rows, nodes)
    draft.assumed_packets = nodes[begins & is_assumed]
    draft.short_sightings = rows[begins & is_assumed & seen.is_short]
    return rows, nodes


def _join(seen: Sightings) -> tuple[Array, Array]:
    """For each sighting, the first of its packet; and for a first, whether its packet is assumed."""
    by_id = _first_by_id(seen)
    is_alone = np.bincount(by_id, minlength=len(by_id))[by_id] == 1
    # A build that follows packets counts their appearances from 1, so there a lone sighting is no guess.
    is_counted = ((seen.appearance > 0) & (seen.id >= 0))[by_id]
    is_followed = is_counted & _ids_follow_packets(seen, is_counted, is_alone)
    first = by_id if is_followed.all() else join_by_content(seen, by_id, is_followed)
    is_assumed = is_alone & ~is_counted
    is_assumed[first[first != by_id]] = True
    return first, is_assumed


def _ids_follow_packets(seen: Sightings, is_counted: Array, is_alone: Array) -> Array:
    """For each sighting, of its machine. They do, unless appearances add up while no ID ever comes twice."""
    has_shared_id = np.bincount(seen.machine, is_counted & ~is_alone) > 0
    counts_past_one = np.bincount(seen.machine, seen.appearance > 1) > 0
    follows: Array = (has_shared_id | ~counts_past_one)[seen.machine]
    return follows


def _first_by_id(seen: Sightings) -> Array:
    """For each sighting, the first with its ID since that ID last began a packet."""
    _, order = bucket(seen.id, int(seen.id.max()) + 1)
    begins = np.diff(seen.id[order], prepend=-1) != 0
    # While the count of appearances rises it is one packet, however long it waits and whatever rewrites it.
    doubtful = np.flatnonzero(~begins & (np.diff(seen.appearance[order].astype(np.int32), prepend=0) <= 0))
    begins[doubtful] = _is_reused(seen, order[doubtful - 1], order[doubtful])
    first = np.arange(len(seen.id), dtype=np.int32)
    first[order] = order[begins][np.cumsum(begins) - 1]
    return first


def _is_reused(seen: Sightings, before: Array, now: Array) -> Array:
    """Whether successive sightings of an ID are two packets, as when two captures are opened together."""
    count, count_before = seen.appearance[now], seen.appearance[before]
    is_other, is_same_place = seen.head[now] != seen.head[before], seen.place[now] == seen.place[before]
    repeats = np.flatnonzero(is_same_place & (count == count_before))
    is_other[repeats] |= seen.payload_hashes(now[repeats]) != seen.payload_hashes(before[repeats])
    is_late = seen.time_ns[now] - seen.time_ns[before] > WINDOW_NS
    follows_drop, has_fallen = seen.is_drop[before], count < count_before
    begins_again = (count <= 1) & (is_other | follows_drop | has_fallen)
    comes_back = is_late & (is_other | is_same_place | has_fallen)
    # A drop may be logged with other headers, and with no count.
    is_other_drop = is_other & (is_late | follows_drop | (count_before == 0))
    is_reused: Array = np.where(seen.is_drop[now], is_other_drop, begins_again | comes_back)
    return is_reused
