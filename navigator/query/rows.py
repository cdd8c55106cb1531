"""Filters where the rows are spans or activities: a test holds if any of the row's events passes it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from typing import Protocol

import numpy as np

from decoders.arrays import Array, take
from navigator.graph.graph import Graph
from navigator.model import Model
from navigator.progress import Progress, silent
from navigator.query import compare
from navigator.query.columns import COLUMNS
from navigator.query.compare import Context, test_integers, test_texts
from navigator.query.evaluate import evaluate, located_errors, walked_nodes
from navigator.query.syntax import Comparison, Logic, Node, Test, Walk, parse

_NO_NODES = np.zeros(0, np.int64)


def select_spans(
    model: Model, text: str | None, *, progress: Progress = silent, notes: list[str] | None = None
) -> Array | None:
    """The ascending numbers of the spans that pass, or None for an empty filter."""
    return _select(lambda context, node: _passing(_Spans(context), node), model, text, progress, notes)


def select_activities(
    model: Model, text: str | None, *, progress: Progress = silent, notes: list[str] | None = None
) -> Array | None:
    """The ascending nodes that pass and have events, or None for an empty filter."""
    nodes = _select(_passing_activities, model, text, progress, notes)
    return None if nodes is None else nodes.compress(model.graph.has_events(nodes))


def _select(
    passing: Callable[[Context, Node], Array],
    model: Model,
    text: str | None,
    progress: Progress,
    notes: list[str] | None,
) -> Array | None:
    if not text or not text.strip():
        return None
    with located_errors(text):
        return np.flatnonzero(passing(Context(model, progress, [] if notes is None else notes), parse(text)))


class _Rows(Protocol):
    context: Context

    @property
    def names(self) -> list[str]: ...

    def named(self, wanted: Array) -> Array:
        """The rows whose name is among those wanted of `names`."""

    def duration_ns(self) -> Array:
        """-1 for a row that has none."""

    def with_events(self, events: Array, bare_nodes: Array = _NO_NODES) -> Array:
        """The rows that hold an event of the mask, or are one of these activities with no events."""

    def known_by(self, events: Array) -> Array:
        """The rows that may go by the name of an event of the mask."""

    def in_activities(self, nodes: Array) -> Array:
        """The rows that are, or have an event in, an activity of the mask."""


def _passing(rows: _Rows, node: Node) -> Array:
    match node:
        case Logic("not", (operand,)):
            return ~_passing(rows, operand)
        case Logic(operator, operands):
            join = np.logical_and if operator == "and" else np.logical_or
            return reduce(join, (_passing(rows, operand) for operand in operands))
        case Walk():
            seeds = np.flatnonzero(_passing_activities(rows.context, node.inner))
            return rows.in_activities(walked_nodes(rows.context.model.graph, node, seeds))
        case Comparison(name, tests, negated) if name.text.casefold() == "name":
            return reduce(np.logical_or, (_name(rows, test) for test in tests)) != negated  # type: ignore[no-any-return]
        case Comparison(name, tests, negated) if name.text.casefold() == "duration":
            duration_ns = rows.duration_ns()
            found = reduce(
                np.logical_or, (test_integers(duration_ns, test, compare.duration) for test in tests)
            )
            return (found != negated) & (duration_ns >= 0)  # type: ignore[no-any-return]
    return rows.with_events(*evaluate(rows.context, node))


def _name(rows: _Rows, test: Test) -> Array:
    """Where no row has the name, that of an event will do, as when the filter comes from the event list."""
    found = rows.named(test_texts(rows.names, test))
    return found if found.any() else rows.known_by(COLUMNS["name"](rows.context, test))


def _passing_activities(context: Context, node: Node) -> Array:
    """A filter that names spans within activities is about those spans, and about their durations."""
    activities, spans = _Activities(context), context.model.graph.spans
    for test in _name_tests(node):
        if (
            test_texts(spans.names, test).any()
            and not activities.named(test_texts(activities.names, test)).any()
        ):
            nodes = spans.node[_passing(_Spans(context), node)]
            return activities.mask(nodes[nodes >= 0])
    return _passing(activities, node)


def _name_tests(node: Node) -> Iterator[Test]:
    """The tests of `name` that a row must pass, whatever else the filter says."""
    match node:
        case Logic("and", operands):
            for operand in operands:
                yield from _name_tests(operand)
        case Comparison(name, (test,), False) if name.text.casefold() == "name":
            yield test


class _Activities:
    def __init__(self, context: Context) -> None:
        self.context, self._graph = context, context.model.graph

    @property
    def names(self) -> list[str]:
        return self.context.model.names.group_names

    def mask(self, nodes: Array) -> Array:
        found = np.zeros(len(self._graph), np.bool_)
        found[nodes] = True
        return found

    def named(self, wanted: Array) -> Array:
        return take(wanted, self.context.model.names.all_groups, False)

    def duration_ns(self) -> Array:
        return self._graph.duration_ns

    def with_events(self, events: Array, bare_nodes: Array = _NO_NODES) -> Array:
        return self.mask(np.r_[self._graph.nodes_of(events), bare_nodes])

    def known_by(self, events: Array) -> Array:
        return self.with_events(events)

    def in_activities(self, nodes: Array) -> Array:
        return nodes


class _Spans:
    def __init__(self, context: Context) -> None:
        self.context, self._graph, self._spans = context, context.model.graph, context.model.graph.spans

    @property
    def names(self) -> list[str]:
        return self._spans.names

    def named(self, wanted: Array) -> Array:
        return take(wanted, self._spans.name, False)

    def duration_ns(self) -> Array:
        return self._spans.duration_ns

    def with_events(self, events: Array, bare_nodes: Array = _NO_NODES) -> Array:
        first, end = self._members_between
        passing = np.r_[np.int32(0), np.cumsum(events.take(self._graph.members), dtype=np.int32)]
        return self.known_by(events) | (passing[end] > passing[first])  # type: ignore[no-any-return]

    def known_by(self, events: Array) -> Array:
        spans = self._spans
        if len(originals := spans.repeat_originals[events[spans.repeat_rows]]):
            events = events.copy()
            events[originals] = True
        return take(events, spans.start, False) | take(events, spans.stop, False)

    def in_activities(self, nodes: Array) -> Array:
        events = self.context.mask(self._graph.events_of(np.flatnonzero(nodes)))
        return take(nodes, self._spans.node, False) | self.known_by(events)

    @cached_property
    def _members_between(self) -> tuple[Array, Array]:
        """For each span, the stretch of `members` that holds its activity's events from Start to Stop."""
        graph, spans = self._graph, self._spans
        stop = np.where(spans.stop < 0, len(graph.timeline), spans.stop)
        return _first_member_from(graph, spans.node, spans.start), _first_member_from(
            graph, spans.node, stop + 1
        )


def _first_member_from(graph: Graph, nodes: Array, rows: Array) -> Array:
    """The position in `members` of each node's first event at or after a row. Zero for the node -1."""
    low, high = (take(graph.member_offsets, at, 0) for at in (nodes, np.where(nodes < 0, -1, nodes + 1)))
    # Most spans are their activity from end to end, and need no search.
    unsettled = np.flatnonzero(low < high)
    is_past = graph.members[high[unsettled] - 1] < rows[unsettled]
    low[unsettled[is_past]] = high[unsettled[is_past]]
    unsettled = unsettled[
        ~is_past & (graph.members[low[unsettled].clip(max=len(graph.members) - 1)] < rows[unsettled])
    ]
    while len(unsettled):
        middle = low[unsettled] + (high[unsettled] - low[unsettled]) // 2
        is_before = graph.members[middle] < rows[unsettled]
        low[unsettled[is_before]], high[unsettled[~is_before]] = middle[is_before] + 1, middle[~is_before]
        unsettled = unsettled[low[unsettled] < high[unsettled]]
    return low
