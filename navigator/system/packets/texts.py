"""A line about a captured frame, or about why a capture has none."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array
from decoders.network.summaries import summaries, summary_series
from navigator.base.progress import Progress, silent
from navigator.index.payloads import Payloads
from navigator.system.packets import frames
from navigator.system.packets.places import place_at
from navigator.system.system import System

if TYPE_CHECKING:
    import polars as pl


def sighting_text(system: System, row: int) -> str | None:
    """Such as `xdp.sys Lower Rx`, or where and why for a drop. None for an event that holds no packet."""
    kind = system.timeline.types[int(system.timeline.type[row])]
    return str(place_at(system.payloads, row)) if frames.carries_frame(kind) else None


def frame_summary(system: System, row: int) -> str | None:
    """One line about the frame that an event holds, or None."""
    kind = system.timeline.types[int(system.timeline.type[row])]
    if not frames.begins_frame(kind):
        return "the rest of an earlier frame" if frames.carries_frame(kind) else None
    return summaries(frames.frame_at(system.payloads, row))[0]


def frame_summaries(payloads: Payloads, rows: Array, progress: Progress = silent) -> pl.Series:
    """The same for the frames that begin at these events."""
    import polars as pl

    lines, position, count = [pl.Series([], dtype=pl.String)], np.empty(len(rows), np.int64), 0
    for which, part in frames.map_frames(payloads, rows, summary_series, progress):
        position[which] = np.arange(count, count + len(which))
        lines.append(part)
        count += len(which)
    return pl.concat(lines, rechunk=True).gather(position)


def no_packets_reason(system: System) -> str | None:
    """Why a trace with pktmon's events holds no frames. None for any other trace."""
    types = system.timeline.types
    logged = {kind.id for kind in types if kind.provider == frames.PKTMON}
    if not logged or any(map(frames.carries_frame, types)):
        return None
    if unread := sorted(logged & frames.OTHER_PACKET_EVENTS):
        return (
            f"pktmon logged packets only as event {', '.join(map(str, unread))}, which is not read as a frame"
        )
    return (
        "pktmon logged no packets: most likely --capture was missing from 'pktmon start'; "
        "if it was given, no packet passed pktmon's filters"
    )
