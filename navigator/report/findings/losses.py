"""Events that the capture or the file lost."""

from __future__ import annotations

from collections import Counter

from decoders.base.problems import DAMAGED_BUFFERS, DESCRIPTIONS
from navigator.base.units import counted
from navigator.report.finding import Evidence, Finding, Kind, Subject

_COUNTED = {"events_lost": "event", "buffers_lost": "buffer"}
_DAMAGE = ("cut_short", *DAMAGED_BUFFERS)
_OTHERS = (*_DAMAGE, "not_closed", "overwritten")
"""A circular log is meant to wrap, so that is no loss, unless it outruns whoever follows it."""


def find(subject: Subject) -> list[Finding]:
    """One for the whole trace, whatever is selected: what was lost might have passed the filter."""
    counts: Counter[str] = Counter()
    for problem in subject.model.timeline.problems:
        counts[problem.name] += problem.count
    lost = [counted(counts[name], noun) for name, noun in _COUNTED.items() if counts[name]]
    details = [DESCRIPTIONS[name] for name in _OTHERS if counts[name]]
    if lost:
        headline = f"The capture lost {' and '.join(lost)}."
        details.insert(0, "Counts and times may be too low. Capture with more or larger buffers.")
    elif any(counts[name] for name in _DAMAGE):
        headline = "The file is damaged, so events are missing."
    elif details:
        headline = details.pop()
    else:
        return []
    evidence = Evidence(["info"], view="info", keeps_selection=False)
    count = sum(counts[name] for name in (*_COUNTED, *_OTHERS))
    return [Finding(KIND.name, headline, " ".join(details), evidence, count=count)]


KIND = Kind("loss", "lost events", find, order=0)
