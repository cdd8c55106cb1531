"""An order for the boxes of a flow, in which causes come before their effects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable


def causal_order(arrows: Iterable[tuple[int, int]]) -> list[int]:
    """The boxes that these arrows join. Where they make a cycle, the last of its arrows points backward.

    A box stands as late as its effects allow, which keeps arrows short. Boxes that are joined stay together.
    """
    causes, descendants = _without_cycles(arrows)
    depth: dict[int, int] = {}
    for box in sorted(causes, key=lambda box: -descendants[box].bit_count()):
        depth[box] = 1 + max((depth[cause] for cause in causes[box]), default=0)

    ends = [box for box in causes if descendants[box] == 1 << box]
    part = _parts(causes)
    order: list[int] = []
    seen = set()
    pending = [(box, False) for box in sorted(ends, key=part.__getitem__)[::-1]]
    while pending:
        box, is_ready = pending.pop()
        if is_ready:
            order.append(box)
        elif box not in seen:
            seen.add(box)
            pending.append((box, True))
            deepest_first = sorted(causes[box], key=lambda cause: -depth[cause])
            pending += [(cause, False) for cause in reversed(deepest_first)]
    return order


def _without_cycles(arrows: Iterable[tuple[int, int]]) -> tuple[dict[int, list[int]], dict[int, int]]:
    """By box: its direct causes, and a bit for itself and for each box that it leads to."""
    causes: dict[int, list[int]] = {}
    descendants: dict[int, int] = {}
    for source, target in dict.fromkeys(arrows):
        for box in (source, target):
            causes.setdefault(box, [])
            descendants.setdefault(box, 1 << box)
        if descendants[target] >> source & 1:
            continue
        causes[target].append(source)
        gained, pending = descendants[target], [source]
        while pending:
            box = pending.pop()
            if gained & ~descendants[box]:
                descendants[box] |= gained
                pending += causes[box]
    return causes, descendants


def _parts(causes: dict[int, list[int]]) -> dict[int, int]:
    """Equal numbers for boxes that are joined, ascending as the parts first appear."""
    neighbours = defaultdict(list)
    for box, own in causes.items():
        for cause in own:
            neighbours[box].append(cause)
            neighbours[cause].append(box)
    part: dict[int, int] = {}
    for number, first in enumerate(causes):
        pending = [first]
        while pending:
            if (box := pending.pop()) not in part:
                part[box] = number
                pending += neighbours[box]
    return part
