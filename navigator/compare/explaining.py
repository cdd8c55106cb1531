"""The step behind each span that got slower or faster."""

from __future__ import annotations

from navigator.compare.change import Change, Support, Verdict
from navigator.compare.measures import matching_key
from navigator.compare.recording import shapes_links

_LEAST_STEP_SHARE = 0.3
"""Below this, the change is spread over many steps, and to name one would mislead."""


def explained(changes: list[Change]) -> dict[Change, Change]:
    """Names the step in each such span's row. Returns the steps' own rows, where those changed alike."""
    steps = {(change.key, change.metric): change for change in changes if change.area.name == "step"}
    found = {}
    for span in changes:
        if span.verdict not in (Verdict.WORSE, Verdict.BETTER) or not _find_step(span):
            continue
        # A step that only some spans take can move its median and their tail.
        key, metrics = matching_key((span.step or "",)), (span.metric, *span.area.metrics)
        own = [steps[key, metric] for metric in metrics if (key, metric) in steps]
        if step := next((each for each in own if _bears_out(each, span)), None):
            found[span] = step
            if step.is_one_sided:
                step.verdict = Verdict.NEW if step.has_risen else Verdict.GONE
            elif step.verdict is Verdict.SAME:
                step.verdict = span.verdict
            step.support = Support.CLEAR
    return found


def _bears_out(step: Change, span: Change) -> bool:
    """The span's own test covers a step that moved by most of what the span did."""
    if step.verdict is span.verdict or (step.is_one_sided and step.has_risen == span.has_risen):
        return True
    step_ns, span_ns = (each.high_value - each.low_value for each in (step, span))
    is_open = step.support in (Support.FEW, Support.SPREAD) and step.percent is not None
    return is_open and step.has_risen == span.has_risen and 2 * step_ns >= span_ns


def _find_step(change: Change) -> bool:
    """The step in which the spans around this percentile gained or lost the most."""
    if not (change.low.item and change.low.item.steps and change.high.item and change.high.item.steps):
        return False
    if change.metric.is_rate:
        return False
    low, high = (steps[change.metric.percentile] for steps in (change.low.item.steps, change.high.item.steps))
    growth = {name: ns - low.get(name, 0) for name, ns in high.items()}
    if any(map(shapes_links, change.low.measures.sources.keys() ^ change.high.measures.sources.keys())):
        # A step that one trace lacks may be only the same time, cut at other events.
        growth = {name: ns for name, ns in growth.items() if name in low}
    total = sum(high.values()) - sum(low.values())
    if not change.metric.percentile and 2 * total < change.high_value - change.low_value:
        return False  # The spans that were looked at miss the few that moved the mean.
    name = max(growth, key=growth.__getitem__, default=None)
    if name is None or total <= 0 or growth[name] < _LEAST_STEP_SHARE * total:
        return False
    change.step, change.step_share = name, min(growth[name] / total, 1.0)
    return True
