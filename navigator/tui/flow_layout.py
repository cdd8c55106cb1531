"""Where the boxes and arrows of a flow stand on a grid of lines and lanes. No UI here.

Boxes stand one under the other. All arrows from a box share a trunk, which runs up or down a lane at the
left, and each arrow turns from it into its target on a line of its own.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from navigator.graph.flow import Arrow, Flow


@dataclass(eq=False)
class Trunk:
    source: int
    first_box: int
    last_box: int
    lane: int = 0
    is_under_box: bool = False
    """It drops from its box's lower edge. Any other leaves the lower left corner, to the left."""
    top: int = 0
    bottom: int = 0


@dataclass(frozen=True)
class Place:
    """That of a box."""

    top: int
    bottom: int
    indent: int
    """In lanes."""
    trunks: list[Trunk] = field(repr=False)
    """Those that pass it, and its own."""


@dataclass(frozen=True)
class Stop:
    """Somewhere for the cursor: a box, or an arrow into it."""

    box: int
    arrow: Arrow | None
    line: int


class FlowLayout:
    def __init__(self, flow: Flow, lanes: int, *, roomy: bool) -> None:
        """A roomy box has its name and its arrows between its edges. Any other uses the edges too."""
        self.flow, self.roomy = flow, roomy
        self.outgoing: dict[int, list[Arrow]] = defaultdict(list)
        self.incoming: dict[int, list[Arrow]] = defaultdict(list)
        for arrow in flow.arrows:
            self.outgoing[arrow.source].append(arrow)
            self.incoming[arrow.target].append(arrow)
        self.trunks = self._trunks_that_fit(lanes)
        """By source. A box for whose arrows no lane is left has none."""
        self.places: list[Place] = []
        self.stops: list[Stop] = []
        self.box_at: list[int] = []
        """By line."""
        self.arrow_at: dict[int, Arrow] = {}
        for box, trunks in enumerate(self._take_lanes(lanes)):
            self._place(box, trunks)
        self.line_of = {arrow: line for line, arrow in self.arrow_at.items()}
        for source, trunk in self.trunks.items():
            lines = [self.places[source].bottom, *(self.line_of[arrow] for arrow in self.outgoing[source])]
            trunk.top, trunk.bottom = min(lines), max(lines)

    @property
    def lacks_lanes(self) -> bool:
        return any(arrow.source not in self.trunks for arrow in self.flow.arrows)

    def _trunks_that_fit(self, lanes: int) -> dict[int, Trunk]:
        """The slowest arrow's has the first claim, and then those with the most links."""

        def claim(source: int) -> tuple[bool, int]:
            arrows = self.outgoing[source]
            return self.flow.slowest in arrows, sum(arrow.count for arrow in arrows)

        trunks, taken = {}, np.zeros(len(self.flow.boxes), np.int64)
        for source in sorted(self.outgoing, key=claim, reverse=True):
            boxes = [source, *(arrow.target for arrow in self.outgoing[source])]
            passed = taken[min(boxes) : max(boxes) + 1]
            if passed.max() < lanes:
                passed += 1
                trunks[source] = Trunk(source, min(boxes), max(boxes))
        return trunks

    def _take_lanes(self, lanes: int) -> list[list[Trunk]]:
        """The trunks at each box. Boxes step to the right while there is room, which shows the depth."""
        starting = defaultdict(list)
        for trunk in self.trunks.values():
            starting[trunk.first_box].append(trunk)
        found: list[list[Trunk]] = []
        live: list[Trunk] = []
        for box in range(len(self.flow.boxes)):
            live = [trunk for trunk in live if trunk.last_box >= box]
            for trunk in sorted(starting[box], key=lambda trunk: trunk.source == trunk.first_box):
                used = {other.lane for other in live}
                next_lane = max(used, default=-1) + 1
                only_descends = all(arrow.target > trunk.source for arrow in self.outgoing[trunk.source])
                trunk.is_under_box = only_descends and next_lane < lanes
                trunk.lane = next_lane if trunk.is_under_box else min(set(range(lanes)) - used)
                live.append(trunk)
            found.append(list(live))
        return found

    def _place(self, box: int, trunks: list[Trunk]) -> None:
        def crossings(arrow: Arrow) -> tuple[bool, int]:
            trunk = self.trunks.get(arrow.source)
            return arrow.source >= box, -trunk.lane if trunk else 1

        own, arrows = self.trunks.get(box), sorted(self.incoming[box], key=crossings)
        beside = [trunk.lane + 1 for trunk in trunks if not (trunk is own and trunk.is_under_box)]
        top = len(self.box_at)
        if self.roomy:
            height = max(len(arrows), 1) + 2
        else:
            height = max(len(arrows) + (own is not None and not own.is_under_box), 2)
        self.places.append(Place(top, top + height - 1, max(beside, default=0), trunks))
        self.box_at += [box] * height
        self.stops.append(Stop(box, None, top + self.roomy))
        for line, arrow in enumerate(arrows, top + self.roomy):
            self.arrow_at[line] = arrow
            self.stops.append(Stop(box, arrow, line))
