"""Packets that pktmon saw dropped."""

from __future__ import annotations

import numpy as np

from navigator.base.units import counted
from navigator.query import Selection
from navigator.report.finding import Evidence, Finding, Kind, NotCaptured, Subject
from navigator.report.phrases import listed
from navigator.system.packets import frames
from navigator.tables import ask

DROPS = f"provider_guid == {frames.PKTMON} and id == {frames.DROP}"


def find(subject: Subject) -> list[Finding]:
    """One for all drops, with the most common places and reasons."""
    model, types = subject.model, subject.model.timeline.types
    if not any(kind.provider == frames.PKTMON and frames.carries_frame(kind) for kind in types):
        raise NotCaptured("pktmon packets")
    if not any(map(frames.is_drop, types)):
        return []
    rows = ask("packets_drops").answer(Selection(model, within=subject.selection.events))
    if not (drops := rows.frame().to_dicts()):
        return []
    count, is_assumed = (
        sum(row["packets"] for row in drops),
        any(row["evidence"] == "assumed" for row in drops),
    )
    headline = f"{counted(count, 'packet')} {'was' if count == 1 else 'were'} dropped"
    if len(drops) == 1:
        headline, detail = f"{headline} at {drops[0]['place']}: {drops[0]['reason']}.", ""
    else:
        places = [f"{row['packets']:,} at {row['place']} ({row['reason']})" for row in drops]
        headline, detail = f"{headline}.", f"{listed(places, 3)}."
    if is_assumed:
        detail += " The count is a guess, since content and not an ID joins a packet's sightings."
    evidence = Evidence(["packets"], DROPS, view="packets", row=int(np.min(rows.events(0))))
    return [Finding(KIND.name, headline, detail.strip(), evidence, count=count, has_guess=is_assumed)]


KIND = Kind("drop", "dropped packets", find, order=44)
