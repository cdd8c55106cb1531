"""Decides which sightings of the same bytes are one packet.

A *run* is the sightings of one content with no long silence between them. Most are one packet. Where a place
repeats, the run holds *twins*: packets that are alike to the byte. Twins are taken to keep their order.

An *exit* is a place where paths end. A packet that reaches one is delivered, unless it is dropped or turns
round at once. At any other place it may wait in a queue first.
"""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.base.jit import kernel
from navigator.graph.lists import bucket
from navigator.system.packets.sightings import Sightings

WINDOW_NS = 50_000_000
"""The longest that a packet may go unseen."""
_PROMPT_NS = 1_000_000
"""A sighting this soon after one of the same bytes is no sign that packets begin at its place."""
_AT_ONCE_NS = 100_000
"""The longest step of a packet that waits in no queue."""
_IDLE_RATIO = 4
"""A packet that has stood still this many times as long as its twin has gone no further."""

_SIGHTING = np.dtype(
    [
        ("time_ns", np.int64),
        ("place", np.int32),
        ("cpu", np.int32),
        ("first_by_id", np.int32),  # A position among these sightings.
        ("component", np.uint16),
        ("direction", np.uint8),
        ("is_drop", np.bool_),
        ("is_followed", np.bool_),
        ("is_first", np.bool_),  # Windows counts it as its packet's first appearance.
        ("at_exit", np.bool_),
        ("at_entry", np.bool_),
    ]
)
_PACKET = np.dtype(
    [
        ("first", np.int32),
        ("last", np.int32),  # Its latest sighting that is no drop, or else its first.
        ("step_ns", np.int64),  # How long it took to get to `last`.
        ("is_dropped", np.bool_),
    ]
)
_PLACE = np.dtype(
    [
        ("still_due", np.int32),  # The run's sightings that are yet to come here.
        ("next_twin", np.int32),  # Searches start here, and it only rises. That keeps the time linear.
        ("went_on", np.int32),  # Packets that were next seen somewhere else, late turns aside.
        ("has_late_turn", np.bool_),
    ]
)


def join_by_content(seen: Sightings, first_by_id: Array, is_followed: Array) -> Array:
    """For each sighting, the first of its packet.

    Sightings that an ID joins stay together. A packet that Windows follows gains nothing but a drop that
    Windows does not count.
    """
    content = seen.content()[first_by_id]
    _, order = bucket(content, int(content.max()) + 1)
    first = first_by_id.copy()
    if not len(order):
        return first
    position = np.empty(len(content), np.int32)
    position[order] = np.arange(len(order))
    sightings = np.zeros(len(order), _SIGHTING)
    for name in ("time_ns", "place", "cpu", "component", "direction", "is_drop"):
        sightings[name] = getattr(seen, name)[order]
    sightings["first_by_id"], sightings["is_followed"] = position[first_by_id[order]], is_followed[order]
    sightings["is_first"] = ((seen.appearance == 1) & (seen.id >= 0))[order]

    silence_ns = np.diff(sightings["time_ns"], prepend=0)
    silence_ns[np.diff(content[order], prepend=-1) != 0] = WINDOW_NS + 1
    place = sightings["place"]
    # An entry is a place where most sightings are the first of their bytes, such as an adapter that receives.
    sightings["at_entry"] = (2 * np.bincount(place, silence_ns > _PROMPT_NS) > np.bincount(place))[place]
    bounds = np.r_[np.flatnonzero(silence_ns > WINDOW_NS), len(order)]

    # Only a join shows where paths end, so the first one knows of no exits.
    packets, packet_of, places = _joined(sightings, bounds)
    ended = np.bincount(place[packets["last"][~packets["is_dropped"]]], minlength=len(places))
    is_exit = ended >= places["went_on"]
    if (is_exit & places["has_late_turn"]).any():
        sightings["at_exit"] = is_exit[place]
        packets, packet_of, _ = _joined(sightings, bounds)
    first[order] = order[packets["first"][packet_of]]
    return first


def _joined(sightings: Array, bounds: Array) -> tuple[Array, Array, Array]:
    """The packets, the number of each sighting's, and the places."""
    packets, packet_of = np.zeros(len(sightings), _PACKET), np.zeros(len(sightings), np.int32)
    places = np.zeros(int(sightings["place"].max()) + 1, _PLACE)
    newest_at = np.full(int(sightings["component"].max()) + 1, -1, np.int32)
    _join_runs(sightings, bounds, packets, packet_of, places, newest_at)
    return packets[: packet_of.max() + 1], packet_of, places


@kernel
def _join_runs(
    sightings: Array, bounds: Array, packets: Array, packet_of: Array, places: Array, newest_at: Array
) -> None:
    """Fills `packets` and `packet_of`. `newest_at` is the newest packet to have reached each component."""
    count = 0
    for run in range(len(bounds) - 1):
        oldest = expected = run_first = count
        for i in range(bounds[run], bounds[run + 1]):
            place = places[sightings[i]["place"]]
            place["still_due"] += 1
            expected = max(expected, run_first + place["still_due"])
        last_drop = -1
        for i in range(bounds[run], bounds[run + 1]):
            now = sightings[i]
            place = places[now["place"]]
            while oldest < count and _has_ended(sightings, packets[oldest], now):
                oldest += 1
            earliest = max(place["next_twin"], oldest)
            # Twins may miss a place only as far as it has fewer sightings than there are twins.
            spare_until = max(expected, count) - place["still_due"]
            if now["first_by_id"] != i:
                packet = packet_of[now["first_by_id"]]
            elif now["is_followed"] or now["is_first"]:
                packet = count
            elif not now["is_drop"]:
                packet = _continued(sightings, packets[:count], places, now, earliest, spare_until)
            else:
                newest = newest_at[now["component"]]
                packet = _dropped(sightings, packets[:count], places, now, earliest, spare_until, newest)
                if last_drop >= 0 and packet_of[last_drop] >= place["next_twin"]:
                    place["next_twin"] = packet
                    rival = packets[packet]["last"] if packet < count else -1
                    if _is_same_drop(sightings, now, last_drop, packets[packet_of[last_drop]]["last"], rival):
                        packet = packet_of[last_drop]

            if packet == count:
                packets[packet]["first"] = packets[packet]["last"] = i
                count += 1
            else:
                _note_step(sightings, packets[packet], places, now)
            packet_of[i] = packet
            place["still_due"] -= 1
            if not now["is_followed"]:
                place["next_twin"] = max(place["next_twin"], packet + 1)
            if now["is_drop"]:
                packets[packet]["is_dropped"] = True
                last_drop = i
            else:
                packets[packet]["last"] = i
                newest_at[now["component"]] = max(newest_at[now["component"]], packet)


@kernel
def _idle_ns(sightings: Array, packet: Array, now: Array) -> int:
    return int(now["time_ns"] - sightings[packet["last"]]["time_ns"])


@kernel
def _note_step(sightings: Array, packet: Array, places: Array, now: Array) -> None:
    left = places[sightings[packet["last"]]["place"]]
    if _is_late_turn(sightings, packet, now):
        left["has_late_turn"] = True
    elif not now["is_drop"]:
        left["went_on"] += 1
    if not now["is_drop"]:
        packet["step_ns"] = _idle_ns(sightings, packet, now)


@kernel
def _is_late_turn(sightings: Array, packet: Array, now: Array) -> bool:
    """Whether `now` is a drop or a change of direction, after a wait that is long for this packet."""
    before, after = sightings[packet["last"]]["direction"], now["direction"]
    turns = now["is_drop"] or (before != after and before != 0 and after != 0)
    longest_ns = max(_AT_ONCE_NS, _IDLE_RATIO * packet["step_ns"])
    return bool(turns and _idle_ns(sightings, packet, now) > longest_ns)


@kernel
def _was_delivered(sightings: Array, packet: Array, now: Array) -> bool:
    return bool(sightings[packet["last"]]["at_exit"] and _is_late_turn(sightings, packet, now))


@kernel
def _has_ended(sightings: Array, packet: Array, now: Array) -> bool:
    return bool(packet["is_dropped"] or _idle_ns(sightings, packet, now) > WINDOW_NS)


@kernel
def _is_staler(sightings: Array, packet: Array, twin: Array, now: Array) -> bool:
    return _idle_ns(sightings, packet, now) > _IDLE_RATIO * _idle_ns(sightings, twin, now)


@kernel
def _continued(
    sightings: Array, packets: Array, places: Array, now: Array, earliest: int, spare_until: int
) -> int:
    """The packet that a sighting continues, or the number for a new one."""
    for at in range(earliest, len(packets)):
        packet = packets[at]
        began = sightings[packet["first"]]
        # A packet whose beginning the capture missed does not go on to where its twin begins.
        is_twin_entering = (
            now["at_entry"] and not began["at_entry"] and places[began["place"]]["still_due"] > 0
        )
        if began["is_followed"] or is_twin_entering or _has_ended(sightings, packet, now):
            continue
        if _was_delivered(sightings, packet, now):
            continue
        if at >= spare_until or at + 1 == len(packets) or _was_delivered(sightings, packets[at + 1], now):
            return at
        twin = packets[at + 1]
        if not (packet["last"] < twin["first"] and _is_staler(sightings, packet, twin, now)):
            return at
    return len(packets)


@kernel
def _dropped(
    sightings: Array, packets: Array, places: Array, now: Array, earliest: int, spare_until: int, newest: int
) -> int:
    """The packet that a drop ends, or the number for a new one. `newest` is of the drop's component."""
    for at in range(earliest, len(packets)):
        packet, can_spare = packets[at], at < spare_until
        if _has_ended(sightings, packet, now) or _was_delivered(sightings, packet, now):
            continue
        if newest > at and not _was_delivered(sightings, packets[newest], now):
            has_left = sightings[packet["last"]]["component"] != now["component"]
            if has_left or (can_spare and _is_staler(sightings, packet, packets[newest], now)):
                continue
        if at + 1 == len(packets) or _was_delivered(sightings, packets[at + 1], now):
            return at
        if not _fits_twin_better(sightings, places, packet, packets[at + 1], now, can_spare):
            return at
    return len(packets)


@kernel
def _fits_twin_better(
    sightings: Array, places: Array, packet: Array, twin: Array, drop: Array, can_spare: bool
) -> bool:
    own, other = sightings[packet["last"]], sightings[twin["last"]]
    if not twin["is_dropped"]:
        if own["component"] == drop["component"] and other["component"] != drop["component"]:
            return False
        if own["place"] != other["place"] and places[own["place"]]["still_due"] == 0:
            return True  # The twin never gets as far.
        if own["place"] == other["place"] and own["cpu"] != drop["cpu"] and other["cpu"] == drop["cpu"]:
            return True
    stood_still, twin_has_moved = packet["last"] < twin["first"], twin["first"] < twin["last"]
    return bool(stood_still and ((can_spare and twin_has_moved) or _is_staler(sightings, packet, twin, drop)))


@kernel
def _is_same_drop(sightings: Array, now: Array, drop: int, before_drop: int, rival: int) -> bool:
    """Whether a drop at another component tells again of the packet that was last dropped.

    `before_drop` is that packet's `last`, and `rival` that of another packet that the drop may end, or -1.
    """
    told, dropped = sightings[drop], sightings[before_drop]
    is_late = now["time_ns"] - told["time_ns"] >= _AT_ONCE_NS
    if is_late or dropped["is_drop"] or told["component"] == now["component"]:
        return False
    if rival < 0:
        return True
    waiting = sightings[rival]
    return bool(waiting["place"] != dropped["place"] and waiting["component"] != now["component"])
