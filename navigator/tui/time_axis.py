"""A row of cells for a stretch of time, in which long pauses shrink to a break. No UI here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decoders.base.arrays import Array
from navigator.base.units import duration_text
from navigator.index.row_set import RowSet

BREAK = "┄"
_CELLS_PER_BREAK = 6
"""An axis has one break for this many cells, at most."""
_EVENTS_PER_BREAK = 8
"""And beyond two, one for this many events. Else a sparse trace would be all breaks."""
_LONG = 3
"""A pause is long if the time that stays to scale is at most this many times as long."""
_STANDS_OUT = 2
"""And it is this many times the longest pause that stays, so a steady beat is drawn as one."""
_PROBES_PER_BREAK = 4


class Pause(NamedTuple):
    """Time with no event: from `start_ns` up to `stop_ns`, which is not included."""

    start_ns: int
    stop_ns: int

    @property
    def length_ns(self) -> int:
        return self.stop_ns - self.start_ns


@dataclass(frozen=True, eq=False)
class TimeAxis:
    edges_ns: Array
    """Cell `n` has the time from `edges_ns[n]` up to `edges_ns[n + 1]`, which can be none."""
    breaks: dict[int, str]
    """By its first cell, the text of each break, a character to a cell."""

    @classmethod
    def of(cls, time_ns: Array, events: RowSet, stretch: tuple[int, int], cells: int) -> TimeAxis:
        """`stretch` includes both ends, and holds all of `events`. Outside the breaks, time has one scale."""
        start_ns, stop_ns = stretch[0], stretch[1] + 1
        most = min(cells // _CELLS_PER_BREAK, max(len(events) // _EVENTS_PER_BREAK, 2))
        pauses = _long_pauses(time_ns, events, start_ns, stop_ns, most)
        texts = _break_texts(pauses, cells // 3)
        starts_ns, stops_ns = _between(pauses, start_ns, stop_ns)
        widths = _share(stops_ns - starts_ns, cells - sum(map(len, texts)))
        edges_ns: list[int] = []
        breaks = {}
        for at, width in enumerate(widths):
            first_ns, length_ns = int(starts_ns[at]), int(stops_ns[at] - starts_ns[at])
            edges_ns += [first_ns + length_ns * cell // width for cell in range(width)]
            if at < len(pauses):
                # The two outer cells share the time, so that a cursor never covers a digit.
                pause, breaks[len(edges_ns)] = pauses[at], texts[at]
                edges_ns += [pause.start_ns, *[pause.start_ns + pause.length_ns // 2] * (len(texts[at]) - 1)]
        return cls(np.array([*edges_ns, stop_ns]), breaks)

    def cell_at(self, time_ns: int) -> int | None:
        cell = int(self.edges_ns.searchsorted(time_ns, "right")) - 1
        return cell if 0 <= cell < len(self.edges_ns) - 1 else None


def _long_pauses(time_ns: Array, events: RowSet, start_ns: int, stop_ns: int, most: int) -> list[Pause]:
    """In time order. They are found by probing, so the cost does not grow with the number of events."""
    if not len(events):
        return []
    found: list[Pause] = []
    left_ns, long_count = stop_ns - start_ns, 0
    while len(found) <= most and left_ns > len(found) + 1:
        pause = _longest_pause(time_ns, events, sorted(found), start_ns, stop_ns, most)
        if found and found[-1].length_ns >= max(left_ns / _LONG, pause.length_ns * _STANDS_OUT):
            long_count = len(found)
        if pause.length_ns * (most + _LONG) < left_ns:  # Neither it nor a shorter one can turn out long.
            break
        found.append(pause)
        left_ns -= pause.length_ns
    return sorted(found[:long_count])


def _longest_pause(
    time_ns: Array, events: RowSet, known: list[Pause], start_ns: int, stop_ns: int, most: int
) -> Pause:
    """Of those that are not known yet, and that evenly spread probes hit."""
    starts_ns, stops_ns = _between(known, start_ns, stop_ns)
    passed_ns = np.cumsum(stops_ns - starts_ns)
    count = (most + _LONG) * _PROBES_PER_BREAK
    offsets_ns = np.array([int(passed_ns[-1]) * at // count for at in range(count)])
    part = passed_ns.searchsorted(offsets_ns, "right")
    following = events.positions(time_ns.searchsorted(stops_ns[part] - passed_ns[part] + offsets_ns))
    before_ns = time_ns[events.rows_at(np.maximum(following - 1, 0))]
    after_ns = time_ns[events.rows_at(np.minimum(following, len(events) - 1))]
    firsts_ns = np.maximum(np.where(following > 0, before_ns + 1, start_ns), starts_ns[part])
    lasts_ns = np.where(following < len(events), after_ns, stop_ns)
    longest = int(np.argmax(lasts_ns - firsts_ns))
    return Pause(int(firsts_ns[longest]), int(lasts_ns[longest]))


def _between(pauses: list[Pause], start_ns: int, stop_ns: int) -> tuple[Array, Array]:
    """The starts and stops of the parts around the pauses. The first and the last can be empty."""
    bounds = np.array([start_ns, *(end for pause in pauses for end in pause), stop_ns])
    return bounds[::2], bounds[1::2]


def _break_texts(pauses: list[Pause], room: int) -> list[str]:
    """The longest say how long they are, while there is room."""
    texts = dict.fromkeys(pauses, BREAK)
    for pause in sorted(pauses, key=lambda pause: -pause.length_ns):
        text = f"{BREAK}{duration_text(pause.length_ns)}{BREAK}"
        if sum(map(len, texts.values())) + len(text) - 1 > room:
            break
        texts[pause] = text
    return list(texts.values())


def _share(lengths_ns: Array, cells: int) -> list[int]:
    """In proportion, but a cell for any part that is not empty."""
    least = (lengths_ns > 0).astype(np.int64)
    passed_ns = np.cumsum(lengths_ns)
    ends = np.round(passed_ns / passed_ns[-1] * (cells - least.sum())).astype(np.int64)
    return [int(width) for width in np.diff(ends, prepend=0) + least]
