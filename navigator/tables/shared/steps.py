"""The life of one activity or span as a single timeline, and the steps of many."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from decoders.base.arrays import Array, distinct, groups, take
from decoders.base.workers import in_parallel
from navigator.graph.journeys import Journeys, journeys
from navigator.graph.spans.inside import span_journeys
from navigator.model import Model
from navigator.system.bookkeeping import bookkeeping_types
from navigator.system.network.layer import LAYER_NAMES
from navigator.system.packets.frames import carries_frame, is_drop
from navigator.system.packets.places import places_of
from navigator.system.packets.texts import sighting_text
from navigator.system.stack_layers import layer_names, step_labels
from navigator.tables.shared.span_ids import span_subject

_BATCH = 20_000


@dataclass(frozen=True)
class JourneyRow:
    index: int
    time_ns: int
    delta_ns: int
    name: str
    label: str
    """The name, with `start` or `stop` where only the opcode says so."""
    layer: str | None
    cpu: int
    node: int
    count: int
    detail: str | None
    """The routine of an ISR or DPC, the thread that runs, where a packet was seen, or a span's subject."""
    is_drop: bool
    events: Array
    """All `count` that it stands for."""


@dataclass(frozen=True)
class Steps:
    """One entry for each step of each journey. `key` is an index into `names`."""

    names: list[str]
    key: Array
    delta_ns: Array
    start_row: Array
    end_row: Array
    of_spans: int = 0
    """How many of the last entries are steps of spans with no activity."""

    def events(self, name: str) -> Array:
        """Those at which the steps of this name start and end."""
        at = self.key == self.names.index(name)
        return np.concatenate([self.start_row[at], self.end_row[at]])


def _sighting_types(model: Model) -> Array:
    """A packet's sightings share a name, but each is at another component, so they must not fold."""
    return np.array([carries_frame(kind) for kind in model.timeline.types])


def _span_journeys(model: Model, which: Array) -> tuple[Array, Array]:
    """The kernel's records are no steps: samples and switches fall anywhere, and would cut all others up."""
    is_step = np.array([not schema.is_kernel for schema in model.payloads.schemas])
    return span_journeys(model.graph, model.nesting, which, is_step & ~bookkeeping_types(model))


def journey_rows(model: Model, node: int) -> list[JourneyRow]:
    label_of_type = step_labels(model.payloads)[1]
    return _rows(model, journeys(model.graph, np.array([node]), label_of_type, _sighting_types(model)))


def span_journey(model: Model, span: int) -> Array:
    """Its events. A half has just its own."""
    spans, which = model.graph.spans, np.array([span])
    return _span_journeys(model, which)[1] if spans.duration_ns[span] >= 0 else spans.first_row(which)


def span_journey_rows(model: Model, events: Array) -> list[JourneyRow]:
    """Nothing folds, since one of many like children may be the slow one."""
    ones = np.ones(len(events), np.int64)
    rows = _rows(model, Journeys(ones - 1, events, model.timeline.time_ns[events], ones, events, events))
    return [
        replace(row, detail=span_subject(model, span) or None) if span >= 0 else row
        for row, span in zip(rows, model.graph.spans.at(events).tolist(), strict=True)
    ]


def _rows(model: Model, found: Journeys) -> list[JourneyRow]:
    graph, timeline = model.graph, model.timeline
    labels, label_of_type = step_labels(model.payloads)
    nodes = graph.node_of[found.row]
    kernel = np.flatnonzero(graph.is_kernel(nodes))
    details = dict(zip(kernel.tolist(), model.names.names(nodes[kernel]), strict=True))
    folded = {row: found.unfolded_row[at] for row, at in groups(found.folded_into)}
    deltas = np.diff(found.time_ns, prepend=found.time_ns[:1])
    columns = (
        found.row,
        found.time_ns,
        deltas,
        timeline.type[found.row],
        timeline.cpu[found.row],
        nodes,
        found.count,
    )
    return [
        JourneyRow(
            row,
            time_ns,
            delta_ns,
            model.payloads.schemas[kind].name,
            labels[label_of_type[kind]],
            layer_names(model.payloads)[kind],
            cpu,
            own,
            count,
            (details[at] or "").partition(" ")[2] if at in details else sighting_text(model, row),
            is_drop(timeline.types[kind]),
            folded[row],
        )
        for at, (row, time_ns, delta_ns, kind, cpu, own, count) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        )
    ]


def crosses_layers(rows: Sequence[JourneyRow]) -> bool:
    """Whether a journey is of network data, and has several layers to tell apart."""
    layers = {row.layer for row in rows if row.layer}
    return len(layers) > 1 and not layers.isdisjoint(LAYER_NAMES)


def steps(model: Model, nodes: Array, spans: Array | None = None) -> Steps:
    """Those of activities, and then those of whole spans."""
    label_of_type, sighting = step_labels(model.payloads)[1], _sighting_types(model)

    def of_batch(start: int) -> tuple[Array, Array, Array]:
        found = journeys(model.graph, nodes[start : start + _BATCH], label_of_type, sighting)
        ends = np.flatnonzero(found.owner[1:] == found.owner[:-1]) + 1
        return found.row[ends - 1], found.row[ends], found.time_ns[ends] - found.time_ns[ends - 1]

    none = np.zeros(0, np.int64)
    parts, of_spans = [(none, none, none), *in_parallel(of_batch, range(0, len(nodes), _BATCH))], 0
    if spans is not None and len(spans):
        _, start_row, end_row = _span_steps(model, spans)
        # A span with nothing inside is a step of its parent too, and counts once.
        start_row, end_row = np.divmod(distinct(start_row.astype(np.int64) << 32 | end_row), 1 << 32)
        parts.append(
            (start_row, end_row, model.timeline.time_ns[end_row] - model.timeline.time_ns[start_row])
        )
        of_spans = len(end_row)
    found = _named(model, *(np.concatenate(part) for part in zip(*parts, strict=True)))
    return replace(found, of_spans=of_spans)


def steps_inside(model: Model, spans: Array) -> tuple[Steps, Array]:
    """As `span_steps`, but a span that is a whole activity has the steps of its journey, causes included."""
    graph, time_ns = model.graph, model.timeline.time_ns
    nodes = graph.spans.node[spans]
    is_whole = take(graph.span, nodes) == spans
    found = journeys(graph, nodes[is_whole], step_labels(model.payloads)[1], _sighting_types(model))
    ends = np.flatnonzero(found.owner[1:] == found.owner[:-1]) + 1
    owner = spans[is_whole][found.owner[ends]]
    # A request's journey begins at the interrupt, before its span does.
    since_ns, until_ns = (
        np.clip(found.time_ns[at], time_ns[graph.spans.start[owner]], time_ns[graph.spans.stop[owner]])
        for at in (ends - 1, ends)
    )
    parts = [(owner, found.row[ends - 1], found.row[ends], until_ns - since_ns)]
    if not is_whole.all():
        owner, start_row, end_row = _span_steps(model, spans[~is_whole])
        parts.append((owner, start_row, end_row, time_ns[end_row] - time_ns[start_row]))
    owner, *columns = (np.concatenate(part) for part in zip(*parts, strict=True))
    return _named(model, *columns), owner


def span_steps(model: Model, spans: Array) -> tuple[Steps, Array]:
    """The steps of ascending whole spans, and the span of each. A span's steps add up to its duration."""
    (owner, start_row, end_row), time_ns = _span_steps(model, spans), model.timeline.time_ns
    return _named(model, start_row, end_row, time_ns[end_row] - time_ns[start_row]), owner


def _span_steps(model: Model, spans: Array) -> tuple[Array, Array, Array]:
    owner, row = _span_journeys(model, spans)
    ends = np.flatnonzero(owner[1:] == owner[:-1]) + 1
    return owner[ends], row[ends - 1], row[ends]


def _named(model: Model, start_row: Array, end_row: Array, delta_ns: Array) -> Steps:
    """A packet's sightings go by where they were, since they all have one name."""
    (labels, label_of_type), sighting = step_labels(model.payloads), _sighting_types(model)
    rows = np.r_[start_row, end_row]
    types = model.timeline.type[rows]
    label = label_of_type[types]
    if len(sightings := np.flatnonzero(sighting[types])):
        numbers, places = places_of(model.payloads, rows[sightings])
        texts = {text: len(labels) + i for i, text in enumerate(dict.fromkeys(map(str, places)))}
        label[sightings] = np.array([texts[str(place)] for place in places])[numbers]
        labels = [*labels, *texts]
    pairs = label[: len(end_row)] * len(labels) + label[len(end_row) :]
    names, key = [], np.empty(len(pairs), np.int32)
    for number, (pair, at) in enumerate(sorted(groups(pairs), key=lambda group: group[1][0])):
        names.append(" → ".join(labels[label] for label in divmod(pair, len(labels))))
        key[at] = number
    return Steps(names, key, delta_ns, start_row, end_row)
