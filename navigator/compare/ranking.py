"""The order of a comparison's rows."""

from __future__ import annotations

from collections.abc import Mapping

from navigator.compare.area import TOTAL, More, Sums
from navigator.compare.change import Change, Verdict

_SECOND_NS = 1e9
_NOMINAL_NS = {Sums.SAMPLES: 100, Sums.AMOUNTS: 0.1}
"""What an event and a byte count for, so that rates which cost nothing rank below the times beside them."""


def ranked(changes: list[Change], steps: Mapping[Change, Change]) -> list[Change]:
    """The worse first, each group by how much it matters.

    `steps` gives a span's row that of its step, which stands just before the first span that it explains.
    """
    places = {change: (_group(change), -_importance(change), 1) for change in changes}
    for span in sorted(steps, key=places.__getitem__):
        if not (step := steps[span]).explains:
            step.step, step.explains = span.step, span.name
            group, importance, _ = min(places[step], places[span])
            places[step], places[span] = (group, importance, -1), (group, importance, 0)
    return sorted(
        changes, key=lambda change: (places[change], change.area.name, change.key, change.metric.name)
    )


def _group(change: Change) -> tuple[bool, ...]:
    return change.verdict is not Verdict.WORSE, not is_notable(change), not is_suspect(change)


def is_suspect(change: Change) -> bool:
    """Whether it may well be worse, though that is not called."""
    return change.is_unclear and change.has_risen and change.is_judged


def is_notable(change: Change) -> bool:
    """Whether people are shown it without asking. A failure that the other trace lacks always is."""
    return change.is_clear or (change.metric.more is More.FAILS and change.verdict is Verdict.NEW)


def _importance(change: Change) -> float:
    """The time gained or lost in each second of the trace, times the share of the figure that this is."""
    metric, difference = change.metric, change.high_value - change.low_value
    if not metric.is_rate:
        per_second = change.high.samples(metric) * _SECOND_NS / change.high.area.length_ns
        stake_ns = difference * per_second * (100 - metric.percentile) / 100
    elif metric.more is More.FAILS:
        # A failure takes no time, so each counts as a millisecond, and a clear change as a tenth more.
        stake_ns = min(change.is_clear * _SECOND_NS / 10 + difference * 1e6, _SECOND_NS)
    else:
        stake_ns = difference * _NOMINAL_NS.get(metric.sums, 1)
    # A total follows the row that makes it.
    weight = change.area.weight / (2 if change.key == (TOTAL,) else 1)
    return weight * stake_ns * difference / (change.high_value or 1)
