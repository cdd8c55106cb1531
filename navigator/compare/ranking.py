"""The order of a comparison's rows, and the step behind each span that changed."""

from __future__ import annotations

from navigator.compare.area import TOTAL, More, Sums
from navigator.compare.judging import Change, Verdict
from navigator.compare.measures import matching_key
from navigator.compare.recording import shapes_links

_LEAST_STEP_SHARE = 0.3
"""Below this, the change is spread over many steps, and to name one would mislead."""
_SECOND_NS = 1e9
_NOMINAL_NS = {Sums.SAMPLES: 100, Sums.AMOUNTS: 0.1}
"""What an event and a byte count for, so that rates which cost nothing rank below the times beside them."""
_GROUPS = (Verdict.WORSE, Verdict.BETTER, Verdict.NEW, Verdict.GONE, Verdict.SAME)


def ranked(changes: list[Change]) -> list[Change]:
    """By verdict, and then by how much each matters. A step stands just before the span that it explains."""
    places = {change: (_group(change), -_importance(change), 1) for change in changes}
    steps = {(change.key, change.metric): change for change in changes if change.area.name == "step"}
    for change in sorted(changes, key=places.__getitem__):
        if change.verdict not in (Verdict.WORSE, Verdict.BETTER) or not _find_step(change):
            continue
        key = matching_key((change.step or "",))
        # A step that only some spans take can move its median and their tail.
        own = [steps.get((key, metric)) for metric in (change.metric, *change.area.metrics)]
        step = next((each for each in own if each and each.verdict is change.verdict), None)
        if step and not step.explains:
            step.step, step.explains = change.step, change.name
            group, importance, _ = min(places[step], places[change])
            places[step], places[change] = (group, importance, -1), (group, importance, 0)
    return sorted(
        changes, key=lambda change: (places[change], change.area.name, change.key, change.metric.name)
    )


def _group(change: Change) -> tuple[bool, int]:
    return not is_notable(change), _GROUPS.index(change.verdict)


def is_notable(change: Change) -> bool:
    """Whether people are shown it without asking. A failure that the other trace lacks always is."""
    return change.is_clear or (change.metric.more is More.FAILS and change.verdict is Verdict.NEW)


def _importance(change: Change) -> float:
    """The time gained or lost in each second of the trace, times the share of the figure that this is."""
    metric, difference = change.metric, change.high_value - change.low_value
    if metric.percentile:
        per_second = change.high.samples(metric) * _SECOND_NS / change.high.area.length_ns
        stake_ns = difference * per_second * (100 - metric.percentile) / 100
    elif metric.more is More.FAILS:
        # A failure takes no time, so it counts as a millisecond, and even a rare one as a tenth of the trace.
        stake_ns = min(_SECOND_NS / 10 + difference * 1e6, _SECOND_NS)
    else:
        stake_ns = difference * _NOMINAL_NS.get(metric.sums, 1)
    # A total follows the row that makes it.
    weight = change.area.weight / (2 if change.key == (TOTAL,) else 1)
    return weight * stake_ns * difference / (change.high_value or 1)


def _find_step(change: Change) -> bool:
    """The step in which the spans around this percentile gained or lost the most."""
    if not (change.low.item and change.low.item.steps and change.high.item and change.high.item.steps):
        return False
    if not change.metric.percentile:
        return False
    low, high = (steps[change.metric.percentile] for steps in (change.low.item.steps, change.high.item.steps))
    growth = {name: ns - low.get(name, 0) for name, ns in high.items()}
    if any(map(shapes_links, change.low.measures.sources.keys() ^ change.high.measures.sources.keys())):
        # A step that one trace lacks may be only the same time, cut at other events.
        growth = {name: ns for name, ns in growth.items() if name in low}
    total = sum(high.values()) - sum(low.values())
    name = max(growth, key=growth.__getitem__, default=None)
    if name is None or total <= 0 or growth[name] < _LEAST_STEP_SHARE * total:
        return False
    change.step, change.step_share = name, min(growth[name] / total, 1.0)
    return True
