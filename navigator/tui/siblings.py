"""Choosing the step that an activity shares with others like it, and listing those."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct
from decoders.base.errors import UsageError
from navigator.base.progress import Progress
from navigator.base.units import counted
from navigator.graph.graph import Graph
from navigator.graph.sharing import SharedStep, led_to, shared_steps
from navigator.index.short_names import short_name
from navigator.model import Model
from navigator.query import quote
from navigator.tui import words
from navigator.tui.controller import Navigator
from navigator.tui.counted_events import CountedEvents
from navigator.tui.neighbours import why_no_activity, why_no_cause
from navigator.tui.text import WARNING, Cell, signed
from navigator.tui.widgets.grid import GridColumn

_COLUMNS = [
    GridColumn("shared step", least=24, keep_end=True),
    GridColumn("leads to"),
    GridColumn("steps back", right=True),
    GridColumn("began", right=True),
    GridColumn("cpu", right=True),
]


def offer_shared_steps(nav: Navigator) -> None:
    model, graph, node, wanted = nav.model, nav.model.graph, nav.state.node, nav.state.link_kinds
    if node < 0:
        raise UsageError(why_no_activity(model))
    if not len(graph.events(node)):
        raise UsageError(f"{model.names.short(node)} logged no events, so no other activity is like it")
    if not len(graph.links(node, backward=True, wanted=wanted)):
        raise UsageError(
            f"{model.names.title(node)} has no cause to share. {why_no_cause(model, node, wanted)}"
        )
    name = short_name(model.payloads, model.names.group_names[model.names.groups(np.array([node]))[0]])

    def work(progress: Progress) -> tuple[list[SharedStep], int]:
        return shared_steps(graph, node, model.names.all_groups, wanted, progress)

    def show(result: tuple[list[SharedStep], int]) -> None:
        steps, left_out = result
        if not steps:
            raise UsageError(f"{model.names.title(node)} has no cause but itself")

        def cells(at: int) -> list[Cell]:
            step = steps[at]
            own_ns, step_ns = graph.start_ns(np.array([node, step.node])).tolist()
            return [
                words.node_title(model, step.node),
                [(" " if step.is_exact else "~", WARNING), (f"{step.count:,} {name}", "")],
                str(step.steps_back),
                signed(step_ns - own_ns),
                str(model.timeline.cpu[graph.first[step.node]]),
            ]

        nav.picker.offer(
            f"List all like {model.names.title(node)} that share",
            _COLUMNS,
            len(steps),
            cells,
            lambda at: nav.open_events(_siblings(model, node, name, steps[at], wanted)),
            verb="list them",
            footnote=f"Left out: {counted(left_out, 'further ancestor')}." if left_out else "",
        )

    nav.jobs.start("report", "Finding the ancestors", work, show)


def _siblings(model: Model, node: int, name: str, step: SharedStep, wanted: int) -> CountedEvents:
    graph = model.graph
    row = int(_one_event_each(graph, np.array([node]))[0])
    like = words.equals("name", model.payloads.schema(row).name)
    if opcode := model.timeline.types[model.timeline.type[row]].opcode:
        like += f" and opcode == {opcode}"
    ancestor = (
        words.activity_clause(model, step.node)
        if graph.is_logged(step.node)
        else f"node == {quote(model.names.id(step.node))}"
    )
    return CountedEvents(
        f"{step.count:,} {name} that share {model.names.title(step.node)}",
        lambda _: _one_event_each(graph, led_to(graph, step.node, node, model.names.all_groups, wanted)[0]),
        f"{like} and effects({ancestor})",
    )


def _one_event_each(graph: Graph, nodes: Array) -> Array:
    """A node's first event, or the first that leads to it if another node has claimed that one."""
    rows = graph.events_of(nodes)
    sizes = graph.member_offsets[nodes + 1] - graph.member_offsets[nodes]
    starts = np.cumsum(sizes) - sizes
    own = np.flatnonzero(graph.node_of[rows] == np.repeat(nodes, sizes))
    first_own = np.r_[own, len(rows)][own.searchsorted(starts)]
    return distinct(rows[np.where(first_own < starts + sizes, first_own, starts)])
