"""The one activity or span that a document draws: the one that was asked for, the worst, or the slowest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array
from navigator.graph import kinds
from navigator.model import Model
from navigator.query.columns.duration import span_at
from navigator.report.finding import Finding, Subject
from navigator.report.findings.tails import LEAST_SPANS, NO_WORK
from navigator.tables.shared.remarks import resolved
from navigator.tables.shared.selected import selected_activities, selected_spans
from navigator.tables.shared.span_ids import resolved_span, span_id, span_name

_VIEWS_OF_STRETCHES = ("threads", "cpus", "stacks")
"""Findings that lead there are about a stretch of time, whatever activity their event is in."""


@dataclass(frozen=True)
class Example:
    id: str
    """As `-a` takes it."""
    title: str
    name: str
    """That which it shares with its like."""
    node: int
    """-1 for a span that is no activity's own."""
    span: int
    """-1 for an activity with no span of its own."""
    duration_ns: int
    """Negative if it is not known."""

    @classmethod
    def of_span(cls, model: Model, span: int) -> Example:
        spans = model.graph.spans
        if (node := int(spans.node[span])) >= 0 and model.graph.span[node] == span:
            return cls.of_node(model, node)
        return cls._of_bare_span(model, span)

    @classmethod
    def _of_bare_span(cls, model: Model, span: int) -> Example:
        id, name = span_id(model, span), span_name(model, span)
        return cls(id, f"{name} {id}", name, -1, span, int(model.graph.spans.duration_ns[span]))

    @classmethod
    def of_node(cls, model: Model, node: int) -> Example:
        graph, names, nodes = model.graph, model.names, np.array([node])
        span, group = int(graph.span[node]), int(names.groups(nodes)[0])
        if span >= 0:
            name, duration_ns = span_name(model, span), int(graph.spans.duration_ns[span])
        else:
            name = names.group_names[group] if group >= 0 else ""
            duration_ns = int(graph.duration_ns[node]) if graph.has_events(nodes)[0] else -1
        return cls(names.id(node), names.title(node), name, node, span, duration_ns)

    @classmethod
    def named(cls, model: Model, activity: str) -> Example:
        """As `chain` and `journey` read `-a`."""
        if (span := resolved_span(model, activity)) is not None:
            return cls._of_bare_span(model, span)
        return cls.of_node(model, resolved(model, activity)[0])


def example_of_findings(model: Model, findings: Sequence[Finding]) -> tuple[Example, int] | None:
    """The case that the worst possible finding points at, and that finding's position."""
    graph = model.graph
    for at, finding in enumerate(findings):
        if (row := finding.evidence.row) < 0 or finding.evidence.view in _VIEWS_OF_STRETCHES:
            continue
        if (span := span_at(model, row)) >= 0 and graph.spans.duration_ns[span] >= 0:
            return Example.of_span(model, span), at
        if (node := int(graph.node_of[row])) >= 0 and graph.kind[node] not in (kinds.RUN, kinds.EVENT):
            return Example.of_node(model, node), at
    return None


def slowest_example(subject: Subject, *, with_many_alike: bool = False) -> Example | None:
    """A span, else an activity, else an ISR or a DPC. None is a wait, a lifetime or the profiler's."""
    model, graph, least = subject.model, subject.model.graph, LEAST_SPANS if with_many_alike else 1
    spans, which, own = graph.spans, selected_spans(subject.selection), subject.profiler.events
    which = which[(spans.duration_ns[which] >= 0) & ~spans.is_doubtful(which)]
    which = which[_is_work(spans.names, spans.name[which], least)]
    which = which if own is None else which[~own[spans.first_row(which)]]
    for candidates in (which[subject.is_logged_work(which)], which):
        if len(candidates):
            return Example.of_span(model, int(candidates[spans.duration_ns[candidates].argmax()]))
    calls = graph.call_nodes(np.flatnonzero(subject.keeps(graph.call_rows)))
    for nodes in (selected_activities(subject.selection), calls):
        nodes = nodes[graph.has_events(nodes) & (graph.duration_ns[nodes] > 0) & (graph.span[nodes] < 0)]
        nodes = nodes[_is_work(model.names.group_names, model.names.groups(nodes), least)]
        nodes = nodes if own is None else nodes[~own[graph.first[nodes]]]
        if len(nodes):
            return Example.of_node(model, int(nodes[graph.duration_ns[nodes].argmax()]))
    return None


def _is_work(names: Sequence[str], numbers: Array, least: int) -> Array:
    is_work = np.array([not NO_WORK.search(name) for name in names], np.bool_)
    return np.asarray((is_work & (np.bincount(numbers, minlength=len(names)) >= least))[numbers])
