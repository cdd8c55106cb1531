"""Packets that pktmon saw dropped, and those that TCP/IP and Winsock log as dropped."""

from __future__ import annotations

from collections import Counter

import numpy as np

from decoders.base.arrays import Array, spread
from navigator.base.units import counted
from navigator.model import Model
from navigator.query import Selection
from navigator.query.columns import column_named
from navigator.query.columns.fields import field_text
from navigator.report.finding import Evidence, Finding, Kind, NotCaptured, Subject
from navigator.report.phrases import listed
from navigator.system.network.sockets import AFD, TCPIP
from navigator.system.packets import frames
from navigator.tables import ask

DROPS = f"provider_guid == {frames.PKTMON} and id == {frames.DROP}"
STACK_DROPS = {TCPIP: ("TCP/IP", (1214, 1215, 1478)), AFD: ("Winsock", (1033,))}
"""For each provider, a name and its events for dropped packets."""
_SAMPLED_EVENTS = 200


def find(subject: Subject) -> list[Finding]:
    """One for each provider. They may tell of the same packets, so their counts are not added."""
    types = subject.model.timeline.types
    is_packet = np.array([kind.provider == frames.PKTMON and frames.carries_frame(kind) for kind in types])
    is_any_drop = np.array(list(map(frames.is_drop, types)))
    found = _seen_by_pktmon(subject) if is_any_drop.any() else []
    for provider, (name, ids) in STACK_DROPS.items():
        is_drop = np.array([kind.provider == provider and kind.id in ids for kind in types])
        is_any_drop |= is_drop
        if len(rows := subject.rows_of_types(is_drop)):
            text = f"provider_guid == {provider} and id in ({', '.join(map(str, ids))})"
            found.append(_logged_by_stack(subject.model, name, rows, text))
    # The stack's drop events have keywords of their own, so a trace with none of them proves nothing.
    if not found:
        is_read = is_any_drop if is_any_drop.any() else is_packet
        if not is_read.any():
            raise NotCaptured("pktmon packets")
        subject.need_selected(subject.model.timeline.rows_of_types(is_read), "packets or their drops")
    return found


def _were_dropped(count: int) -> str:
    return f"{counted(count, 'packet')} {'was' if count == 1 else 'were'} dropped"


def _seen_by_pktmon(subject: Subject) -> list[Finding]:
    """With the most common places and reasons."""
    rows = ask("packets_drops").answer(Selection(subject.model, within=subject.selection.events))
    if not (drops := rows.frame().to_dicts()):
        return []
    count = sum(row["packets"] for row in drops)
    is_assumed = any(row["evidence"] == "assumed" for row in drops)
    if len(drops) == 1:
        headline, detail = f"{_were_dropped(count)} at {drops[0]['place']}: {drops[0]['reason']}.", ""
    else:
        places = [f"{row['packets']:,} at {row['place']} ({row['reason']})" for row in drops]
        headline, detail = f"{_were_dropped(count)}.", f"{listed(places, 3)}."
    if is_assumed:
        detail += " The count is a guess, since content and not an ID joins a packet's sightings."
    evidence = Evidence(["packets"], DROPS, view="packets", row=int(np.min(rows.events(0))))
    return [Finding(KIND.name, headline, detail.strip(), evidence, count=count, has_guess=is_assumed)]


def dropped_packets(model: Model, rows: Array) -> Array:
    """How many packets each of the stack's drop events stands for."""
    if not len(rows) or not model.payloads.types_with("PacketCount"):
        return np.ones(len(rows), np.int64)
    return column_named(model, "PacketCount").values(model, rows).fill_null(1).cast(int).to_numpy()


def _logged_by_stack(model: Model, name: str, rows: Array, text: str) -> Finding:
    count = int(dropped_packets(model, rows).sum())
    sample = rows[spread(len(rows), _SAMPLED_EVENTS)].tolist()
    reasons = [
        field_text(model, row, "Reason") if "Reason" in model.payloads.schema(row).paths else ""
        for row in sample
    ]
    reason = Counter(reasons).most_common(1)[0][0]
    detail = f"The most common reason is {reason}. " if reason else ""
    return Finding(
        KIND.name,
        f"{_were_dropped(count)} by {name}.",
        f"{detail}A healthy machine also drops packets that it has no use for.",
        Evidence(["events"], text, view="events", row=sample[reasons.index(reason)]),
        count=count,
    )


KIND = Kind("drop", "dropped packets", find, order=44)
