"""Pairs the rows of two traces, and says what only one of them recorded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from navigator.compare.area import TOTAL, Area, More, all_areas
from navigator.compare.change import SIDES, Change, Side, Verdict
from navigator.compare.measures import Measures
from navigator.report.phrases import listed

_LISTED_GAPS = 4


@dataclass
class Gaps:
    """What could not be compared, since the traces did not record the same."""

    unrecorded: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    """For each side, the areas and the sources that it lacks."""
    reshaped: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)

    def remarks(self) -> list[str]:
        found = [
            f"not recorded {side}, so not compared: {listed(list(dict.fromkeys(names)), _LISTED_GAPS)}"
            for side, names in zip(SIDES, self.unrecorded, strict=True)
            if names
        ]
        if names := list(dict.fromkeys(self.reshaped)):
            found.append(f"the traces recorded different events, so no {' or '.join(names)} are new or gone")
        return found + self.others


def matched_changes(before: Measures, after: Measures) -> tuple[list[Change], list[str]]:
    """In no order and with no verdicts yet, and remarks on what could not be compared."""
    changes: list[Change] = []
    gaps, shared = Gaps(), []
    differing = before.sources.keys() ^ after.sources.keys()
    in_both = before.areas.keys() & after.areas.keys()
    covered = {all_areas()[name].stands_in_for for name in in_both} - in_both
    for area in all_areas().values():
        has = [area.name in each.areas for each in (before, after)]
        if area.stands_in_for in in_both or area.name in covered:
            continue
        if not all(has):
            if any(own.areas[area.name].items for own in (before, after) if area.name in own.areas):
                gaps.unrecorded[has.index(False)].append(area.about)
        elif sources := differing.intersection(area.measured_by):
            gaps.others.append(f"{area.about} are not compared, since only one trace has {min(sources)}")
        else:
            shared.append(area)
    for area in shared:
        changes += _matched(area, (before, after), any(map(area.shaped_by, differing)), gaps)
    return changes, gaps.remarks()


def have_rows_in_common(changes: Sequence[Change]) -> bool:
    """Failures that only one trace has count if they are worse, or are all that a filter left."""
    if any(all(side.item for side in change.sides) or change.verdict is Verdict.WORSE for change in changes):
        return True
    # With the work itself missing, the lack of its failures tells nothing.
    return {change.metric.more for change in changes} - {More.NEUTRAL} == {More.FAILS}


def _matched(area: Area, both: tuple[Measures, Measures], is_reshaped: bool, gaps: Gaps) -> Iterator[Change]:
    parts = [each.areas[area.name] for each in both]
    left_out = parts[0].left_out | parts[1].left_out
    for key in {**parts[0].items, **parts[1].items}:
        before, after = (
            Side(each, part, part.items.get(key)) for each, part in zip(both, parts, strict=True)
        )
        is_shared = before.item and after.item
        lacking = [
            (other, side.measures.sources[need])
            for other, side in ((1, before), (0, after))
            if side.item and (key == (TOTAL,) or not is_shared)
            for need in side.item.needs
            if need in side.measures.sources and need not in both[other].sources
        ]
        for other, name in lacking:
            gaps.unrecorded[other].append(name)
        if lacking or key in left_out:
            continue
        if area.counts_attempts:
            metrics = [
                each for each in area.metrics if is_shared and (before.value(each) or after.value(each))
            ]
        elif is_shared:
            metrics = [each for each in area.metrics if before.samples(each) and after.samples(each)]
        elif is_reshaped:
            metrics = []
            gaps.reshaped.append(area.about)
        else:
            # One row is enough to say that it is new or gone.
            metrics = [each for each in area.metrics if before.samples(each) or after.samples(each)][:1]
        yield from (Change(area, key, metric, (before, after)) for metric in metrics)
