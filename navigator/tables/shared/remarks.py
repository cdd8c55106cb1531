"""What tables say about the guesses behind their rows."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct, find
from navigator.base.units import counted
from navigator.graph.network.trails import has_trail
from navigator.graph.packets import assumed_packets, is_assumed_packet
from navigator.model import Model
from navigator.system.packets.frames import is_drop
from navigator.system.packets.places import place_at

_LISTED_NAMES = 5


def doubt_remarks(model: Model, which: Array) -> list[str]:
    """Which of the selected names have doubtful spans, and how to pair them."""
    table = model.graph.spans
    doubtful = which[table.is_doubtful(which)]
    if not len(doubtful):
        return []
    names = [table.names[name] for name in distinct(table.name[doubtful])]
    listed = ", ".join(names[:_LISTED_NAMES]) + (
        f" and {len(names) - _LISTED_NAMES} more" if len(names) > _LISTED_NAMES else ""
    )
    types = distinct(model.timeline.type[table.start[doubtful]])
    is_undecoded = any(model.payloads.schemas[number].source is None for number in types)
    advice = "pass the provider's manifest with --schemas, or " if is_undecoded else ""
    return [
        f"most Starts and Stops of {listed} found no partner, so the pairs that were guessed "
        f"({len(doubtful):,}) are left out of rankings; "
        f"to pair them, {advice}name their key in a [[span]] rule"
    ]


def assumed_remarks(model: Model, which: Array) -> list[str]:
    """How many of these spans rest on a guess. A narrow screen hides the column that says so."""
    spans = model.graph.spans
    return assumed_count_remarks(
        int(np.count_nonzero(spans.duration_ns[which[spans.is_assumed(which)]] >= 0))
    )


def assumed_count_remarks(count: int) -> list[str]:
    return [f"spans whose pairing is assumed, since no ID or rule joins them: {count:,}"] if count else []


def guess_remarks(model: Model, nodes: Array | None) -> list[str]:
    """One remark if any of these activities is a packet joined by content. None stands for all."""
    assumed = assumed_packets(model.graph)
    count = len(assumed) if nodes is None else int(np.count_nonzero(find(assumed, nodes) >= 0))
    if not count:
        return []
    return [f"this is a guess, with {counted(count, 'packet')} joined by content and not by ID"]


def drop_remarks(model: Model, nodes: Array) -> list[str]:
    """One remark if any of these activities is a dropped packet, since a drop is no slow step."""
    known, timeline = model.graph.network, model.timeline
    dropped = known.packet_node[known.is_dropped]
    if not len(dropped := dropped[np.isin(dropped, nodes)]):
        return []
    rows = model.graph.events(int(dropped[0])).tolist()
    place = place_at(model.payloads, next(row for row in rows if is_drop(timeline.types[timeline.type[row]])))
    if len(dropped) == 1:
        return [f"{model.names.title(int(dropped[0]))} was {place}"]
    return [f"{len(dropped):,} of these packets were dropped, and the first was {place}"]


def trail_remarks(model: Model, nodes: Array) -> list[str]:
    """One remark if the journey of any of these activities crosses the layers of the network stack."""
    if not has_trail(model.graph, nodes):
        return []
    return [
        "the links between the network's layers are assumed, from sequence numbers, byte counts and order"
    ]


def resolved(model: Model, activity: str) -> tuple[int, list[str]]:
    """The node that `-a` names, with remarks where it could have meant something else."""
    graph, node, remarks = model.graph, model.names.resolve(activity), []
    if activity.strip().isdecimal() and len(activity) < 32:
        remarks.append(f"event {activity} is in {model.names.title(node)}")
    elif (
        "#" not in activity and graph.id[node] >= 0 and (count := int((graph.id == graph.id[node]).sum())) > 1
    ):
        remarks.append(f"this ID has {count:,} lifetimes; showing the first. Add #2 for the second")
    if is_assumed_packet(graph, node):
        remarks.append("this packet is a guess: Windows' IDs do not join its sightings, so their content did")
    return node, remarks
