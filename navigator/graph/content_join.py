"""Decides which sightings of the same bytes are one packet.

A *run* is the sightings of one content with no long silence between them. Most are one packet. Where a place
repeats, the run holds *twins*: packets that are alike to the byte. Twins are taken to keep their order.
"""

from __future__ import annotations

import numpy as np

from decoders.arrays import Array
from decoders.jit import kernel
from navigator.graph.draft import bucket
from navigator.index.sightings import Sightings

WINDOW_NS = 50_000_000
"""The longest that a packet may go unseen."""
_PROMPT_NS = 1_000_000
"""Within this, a second drop may be the same packet's, and a sighting is no sign that packets begin there."""
_IDLE_RATIO = 4
"""A packet that has stood still this many times as long as its twin has gone no further."""

_SIGHTING = np.dtype(
    [
        ("time_ns", np.int64),
        ("place", np.int32),
        ("cpu", np.int32),
        ("first_by_id", np.int32),  # A position among these sightings.
        ("component", np.uint16),
        ("is_drop", np.bool_),
        ("is_followed", np.bool_),
        ("at_entry", np.bool_),
    ]
)
_PACKET = np.dtype(
    [
        ("first", np.int32),
        ("last", np.int32),  # Its latest sighting that is no drop, or else its first.
        ("is_dropped", np.bool_),
    ]
)


def join_by_content(seen: Sightings, first_by_id: Array, is_followed: Array) -> Array:
    """For each sighting, the first of its packet.

    Sightings that an ID joins stay together. A packet that Windows follows gains nothing but a drop.
    """
    content = seen.content()[first_by_id]
    _, order = bucket(content, int(content.max()) + 1)
    first = first_by_id.copy()
    if not len(order):
        return first
    position = np.empty(len(content), np.int32)
    position[order] = np.arange(len(order))
    sightings = np.zeros(len(order), _SIGHTING)
    for name in ("time_ns", "place", "cpu", "component", "is_drop"):
        sightings[name] = getattr(seen, name)[order]
    sightings["first_by_id"], sightings["is_followed"] = position[first_by_id[order]], is_followed[order]

    silence_ns = np.diff(sightings["time_ns"], prepend=0)
    silence_ns[np.diff(content[order], prepend=-1) != 0] = WINDOW_NS + 1
    place = sightings["place"]
    # An entry is a place where most sightings are the first of their bytes, such as an adapter that receives.
    sightings["at_entry"] = (2 * np.bincount(place, silence_ns > _PROMPT_NS) > np.bincount(place))[place]
    bounds = np.r_[np.flatnonzero(silence_ns > WINDOW_NS), len(order)]

    packets, packet_of = np.zeros(len(order), _PACKET), np.zeros(len(order), np.int32)
    still_due, next_twin = np.zeros((2, int(place.max()) + 1), np.int32)
    _join_runs(sightings, bounds, packets, packet_of, still_due, next_twin)
    first[order] = order[packets["first"][packet_of]]
    return first


@kernel
def _join_runs(
    sightings: Array, bounds: Array, packets: Array, packet_of: Array, still_due: Array, next_twin: Array
) -> None:
    """Fills `packets` and `packet_of`.

    By place, `still_due` counts the run's sightings to come, and `next_twin` is the first packet not past it.
    `next_twin` only moves forward, so each place looks at each packet once.
    """
    count = 0
    for run in range(len(bounds) - 1):
        oldest = expected = run_first = count
        for i in range(bounds[run], bounds[run + 1]):
            still_due[sightings[i]["place"]] += 1
            expected = max(expected, run_first + still_due[sightings[i]["place"]])
        last_drop = -1
        for i in range(bounds[run], bounds[run + 1]):
            now = sightings[i]
            place = now["place"]
            while oldest < count and _has_ended(sightings, packets[oldest], now):
                oldest += 1
            if now["first_by_id"] != i:
                packet = packet_of[now["first_by_id"]]
            elif now["is_followed"]:
                packet = count
            else:
                # Twins may miss a place only as far as it has fewer sightings than there are twins.
                latest = max(expected, count) - still_due[place]
                earliest = max(next_twin[place], oldest)
                packet = _choose(sightings, packets, still_due, now, earliest, latest, count)
                if now["is_drop"] and last_drop >= 0:
                    dropped = packet_of[last_drop]
                    rival = packets[packet]["last"] if packet < count else -1
                    if _is_same_drop(sightings, now, last_drop, packets[dropped]["last"], rival):
                        packet = dropped

            if packet == count:
                packets[packet]["first"] = packets[packet]["last"] = i
                count += 1
            packet_of[i] = packet
            still_due[place] -= 1
            if not now["is_followed"]:
                next_twin[place] = max(next_twin[place], packet + 1)
            if now["is_drop"]:
                packets[packet]["is_dropped"] = True
                last_drop = i
            else:
                packets[packet]["last"] = i


@kernel
def _has_ended(sightings: Array, packet: Array, now: Array) -> bool:
    return bool(packet["is_dropped"] or now["time_ns"] - sightings[packet["last"]]["time_ns"] > WINDOW_NS)


@kernel
def _choose(
    sightings: Array, packets: Array, still_due: Array, now: Array, earliest: int, latest: int, count: int
) -> int:
    """The packet that a sighting continues, or `count`. Before `latest` there are twins to spare."""
    for packet in range(earliest, count):
        began = sightings[packets[packet]["first"]]
        if _has_ended(sightings, packets[packet], now):
            continue
        # A packet whose beginning the capture missed does not go on to where its twin begins.
        is_twin_entering = now["at_entry"] and not began["at_entry"] and still_due[began["place"]] > 0
        if not now["is_drop"] and (began["is_followed"] or is_twin_entering):
            continue
        if packet + 1 == count:
            return packet
        own, twin = packets[packet], packets[packet + 1]
        if now["is_drop"]:
            gives_way = _is_twin_dropped(sightings, still_due, own, twin, now, packet < latest)
        else:
            gives_way = packet < latest and _has_stalled(sightings, own, twin, now)
        if not gives_way:
            return packet
    return count


@kernel
def _has_stalled(sightings: Array, packet: Array, twin: Array, now: Array) -> bool:
    idle_ns = now["time_ns"] - sightings[packet["last"]]["time_ns"]
    twin_idle_ns = now["time_ns"] - sightings[twin["last"]]["time_ns"]
    return bool(packet["last"] < twin["first"] and idle_ns > _IDLE_RATIO * twin_idle_ns)


@kernel
def _is_twin_dropped(
    sightings: Array, still_due: Array, packet: Array, twin: Array, now: Array, has_spare_twins: bool
) -> bool:
    """Whether a drop fits a later twin better than the packet whose turn it is."""
    own, other = sightings[packet["last"]], sightings[twin["last"]]
    if not twin["is_dropped"]:
        if (own["component"] == now["component"]) != (other["component"] == now["component"]):
            return bool(other["component"] == now["component"])
        if own["place"] != other["place"] and still_due[own["place"]] == 0:
            return True  # The twin never gets as far.
        if own["place"] == other["place"] and own["cpu"] != now["cpu"] and other["cpu"] == now["cpu"]:
            return True
    if has_spare_twins and packet["last"] < twin["first"] < twin["last"]:
        return True  # The packet has stood still while its twin travelled.
    return _has_stalled(sightings, packet, twin, now)


@kernel
def _is_same_drop(sightings: Array, now: Array, drop: int, before_drop: int, rival: int) -> bool:
    """Whether a drop tells again of the packet that was last dropped.

    `before_drop` is that packet's `last`, and `rival` that of another packet that the drop may end, or -1.
    """
    if now["time_ns"] - sightings[drop]["time_ns"] > _PROMPT_NS:
        return False
    if sightings[before_drop]["is_drop"]:
        # With no sightings to count them by, drops at one place are as many packets.
        return bool(
            rival < 0
            and now["place"] != sightings[before_drop]["place"]
            and now["place"] != sightings[drop]["place"]
        )
    if rival < 0:
        return True
    waiting = sightings[rival]
    return bool(
        waiting["place"] != sightings[before_drop]["place"] and waiting["component"] != now["component"]
    )
