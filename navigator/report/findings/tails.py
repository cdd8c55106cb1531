"""Spans that took far longer than the others of their name, and the step that explains it."""

from __future__ import annotations

import re

import numpy as np

from decoders.base.arrays import Array, groups, take
from navigator.base.percentiles import percentiles
from navigator.base.units import duration_text, exact_duration_text
from navigator.index.short_names import short_name
from navigator.query.syntax import quote
from navigator.report.finding import MOST_LISTED, Evidence, Finding, Kind, NotCaptured, Subject
from navigator.report.phrases import listed
from navigator.report.stretches import covered_ns
from navigator.tables import ask
from navigator.tables.shared.selected import Subjects, selected_spans

LEAST_SPANS = 10
FACTOR = 10
REQUEST_NS, OTHER_NS = 1_000_000, 100_000_000
"""The least that is slow. Spans with an activity of their own are requests, which are alike. Others of one
name, such as a build's tasks, often do different work."""
_MOST_UNMATCHED = 0.1
"""Guessed pairs with more open halves than this are the lifetimes of objects, and not operations."""
_NO_WORK = re.compile(r"(Process|Thread|Session|Connection)$|Wait|Idle|Sleep")
"""The names of lifetimes and of waits, which may be as long as they like."""


def find(subject: Subject) -> list[Finding]:
    """One for each name. What is usual comes from the whole trace, so selecting the slow ones keeps them."""
    model, spans = subject.model, subject.model.graph.spans
    is_selected = np.zeros(len(spans), np.bool_)
    is_selected[selected_spans(subject.selection)] = True
    candidates, tails, compared = np.flatnonzero(subject.is_logged_work(np.arange(len(spans)))), [], False
    untimed, unsure = [], []
    for name, at in groups(spans.name[candidates]):
        if _NO_WORK.search(spans.names[name]):
            continue
        whole = candidates[at][spans.duration_ns[candidates[at]] >= 0]
        if is_untimed := 2 * len(whole) < len(at) >= LEAST_SPANS:
            untimed.append(spans.names[name])
        if len(whole) < (1 - _MOST_UNMATCHED) * len(at):
            paired, whole = len(whole), whole[~spans.is_assumed(whole)]
            if len(whole) < LEAST_SPANS <= paired and not is_untimed:
                unsure.append(spans.names[name])
        if len(whole) >= LEAST_SPANS:
            compared, limit_ns = True, _limit_ns(subject, whole)
            if len(slow := whole[is_selected[whole] & (spans.duration_ns[whole] >= limit_ns)]):
                ends_ns = (model.timeline.time_ns[ends[slow]] for ends in (spans.start, spans.stop))
                tails.append((covered_ns(*ends_ns), slow, whole, limit_ns))
    if untimed:
        subject.notes.append(
            f"Most Starts and Stops of {listed(untimed, 3)} have no partner, and so no duration."
        )
    if unsure:
        subject.notes.append(
            f"Slow spans of {listed(unsure, 3)} were not looked for: their pairing is a guess, and many lack"
            " a half."
        )
    if not compared:
        raise NotCaptured(f"{LEAST_SPANS} spans of a name")
    tails.sort(key=lambda tail: -tail[0])
    return [_finding(subject, *tail, explain=rank < MOST_LISTED) for rank, tail in enumerate(tails)]


def _limit_ns(subject: Subject, whole: Array) -> int:
    """Tukey's far fence on a logarithmic scale, so that it widens with the spread of the usual spans."""
    spans = subject.model.graph.spans
    low_ns, high_ns = (max(each or 0, 1) for each in percentiles(spans.duration_ns[whole], (25, 75)))
    nodes = spans.node[whole]
    has_own = take(subject.model.graph.span, nodes) == whole
    has_id = subject.model.timeline.activity[spans.start[whole]] >= 0
    are_requests = 2 * np.count_nonzero(has_own & (has_id | ~spans.is_assumed(whole))) > len(whole)
    fence_ns = min(int(high_ns * max(FACTOR, (high_ns / low_ns) ** 3)), 2**62)
    fence_ns = round(fence_ns, 2 - len(str(fence_ns)))
    return max(fence_ns, REQUEST_NS if are_requests else OTHER_NS)


def _finding(
    subject: Subject, held_ns: int, slow: Array, whole: Array, limit_ns: int, *, explain: bool
) -> Finding:
    spans = subject.model.graph.spans
    name, lengths_ns = spans.names[spans.name[slow[0]]], spans.duration_ns[slow]
    (median_ns,), worst = percentiles(spans.duration_ns[whole], (50,)), slow[lengths_ns.argmax()]
    took = " to ".join(
        dict.fromkeys(duration_text(int(each)) for each in (lengths_ns.min(), lengths_ns.max()))
    )
    usual = duration_text(median_ns or 0)
    headline = f"{len(slow):,} of {len(whole):,} {name} spans took {took}; the median is {usual}."
    step = _step(subject, slow) if explain else ""
    is_assumed = bool(spans.is_assumed(slow).any())
    guess = "The pairing of their Starts and Stops is a guess." if is_assumed else ""
    text = f"name == {quote(name)} and duration >= {exact_duration_text(limit_ns)}"
    text = subject.without_profiler(text, spans.start[spans.name == spans.name[worst]].clip(0))
    evidence = Evidence(
        ["why"] if step else ["spans", "--slowest", "20"], text, "spans", row=int(spans.start[worst])
    )
    return Finding(KIND.name, headline, f"{step} {guess}".strip(), evidence, held_ns, len(slow), is_assumed)


def _step(subject: Subject, slow: Array) -> str:
    """What `why` says, if it names a step."""
    model = subject.model
    selection = Subjects.of_spans(model.graph, slow).selection(model, subject.selection.progress)
    if not (steps := ask("why").answer(selection).frame().to_dicts()):
        return ""
    worst = steps[0]
    text = (
        f"The step {short_name(model.payloads, worst['step'])} took {duration_text(worst['selected_ns'])}"
        f" and not the usual {duration_text(worst['typical_ns'])}."
    )
    if worst["held_by"] == "Idle 100%":
        return f"{text} Its CPU was idle meanwhile."
    return f"{text} Its CPU was held by: {worst['held_by']}." if worst["held_by"] else text


KIND = Kind("tail-latency", "slow spans", find, order=30)
