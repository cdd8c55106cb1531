"""Gives an activity and its span one name, so that every view calls a request the same."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from decoders.base.arrays import Array, groups, narrow, take
from decoders.schemas import builtin
from decoders.schemas.locate import gather
from decoders.schemas.model import EventSchema
from decoders.schemas.provider_names import provider_names
from decoders.schemas.values import guid_text
from navigator.graph import kinds
from navigator.graph.layer import LinksLayer
from navigator.graph.lists import Members, members_of
from navigator.graph.names import without_start
from navigator.graph.spans.own import own_spans
from navigator.index.payloads import Payloads

CORRELATION = "83ed54f0-4d48-4e45-b16e-726ffd1fa4af"
"""Microsoft-Windows-Networking-Correlation, which logs Starts, Stops and transfers for other providers."""

_GUID_BYTES = 16


def name_activities(layer: LinksLayer, payloads: Payloads) -> LinksLayer:
    """The layer with the nodes' given names, and the spans' names to match."""
    timeline = payloads.timeline
    first = layer.nodes.first
    members = cache(lambda: members_of(layer.node_of, layer.further_members, len(first)))
    is_logged, own_span = layer.nodes.kind == kinds.ACTIVITY, own_spans(layer)
    span_name, span_names = layer.spans.name.astype(np.int32), _Numbers(layer.span_names)
    node_name = np.where(is_logged, take(span_name, own_span), -1)

    def with_events(nodes: Array) -> Array:
        """Any other is only named as related."""
        return np.asarray(nodes[layer.node_of[first[nodes]] == nodes])

    is_correlation = np.array([kind.provider == CORRELATION for kind in timeline.types])
    if is_correlation.any():
        correlated = with_events(np.flatnonzero(is_logged & is_correlation[timeline.type[first]]))
        for name, at in _correlated_names(layer, members(), payloads, is_correlation, correlated):
            node_name[correlated[at]] = span_names.of(name)
        starts = layer.spans.first_rows
        spans = np.flatnonzero(is_correlation[timeline.type[starts]])
        is_whole = take(np.where(is_logged, own_span, -1), layer.spans.node[spans]) == spans
        span_name[spans[is_whole]] = node_name[layer.spans.node[spans[is_whole]]]
        for name, at in _source_names(payloads, starts[spans[~is_whole]]):
            span_name[spans[~is_whole][at]] = span_names.of(name)

    # The event by which a parent opens an activity says little about it: `Transfer`.
    node_names = _Numbers(span_names.names)
    opened = with_events(np.flatnonzero(is_logged & (node_name < 0)))
    opened = opened[timeline.activity[first[opened]] != layer.nodes.id[opened]]
    if len(opened):
        offsets, rows = members().offsets, members().items
        opened = opened[offsets[opened + 1] - offsets[opened] > 1]
        for number, at in groups(timeline.type[rows[offsets[opened] + 1]]):
            node_name[opened[at]] = node_names.of(without_start(payloads.schemas[number].name))

    return replace(
        layer,
        nodes=replace(layer.nodes, given_name=narrow(node_name + 1)),
        given_names=node_names.names,
        spans=replace(layer.spans, name=narrow(span_name)),
        span_names=span_names.names,
    )


class _Numbers:
    def __init__(self, names: list[str]) -> None:
        self._numbers = {name: number for number, name in enumerate(names)}

    def of(self, name: str) -> int:
        return self._numbers.setdefault(name, len(self._numbers))

    @property
    def names(self) -> list[str]:
        return list(self._numbers)


def _correlated_names(
    layer: LinksLayer, members: Members, payloads: Payloads, is_correlation: Array, nodes: Array
) -> Iterator[tuple[str, Array]]:
    """After each activity's first event of another provider or, with none, after its `SourceProvider`."""
    timeline, offsets = payloads.timeline, members.offsets
    others = np.flatnonzero(~is_correlation[timeline.type[members.items]])
    next_other = np.r_[others, offsets[-1]][np.searchsorted(others, offsets[nodes])]
    has_other = next_other < offsets[nodes + 1]
    for number, at in groups(timeline.type[members.items[next_other[has_other]]]):
        schema = payloads.schemas[number]
        yield correlated_name(payloads, schema, schema.name), np.flatnonzero(has_other)[at]
    for name, at in _source_names(payloads, layer.nodes.first[nodes[~has_other]]):
        yield name, np.flatnonzero(~has_other)[at]


def correlated_name(payloads: Payloads, schema: EventSchema, event_name: str) -> str:
    """A number or a built-in name, such as `Connect`, does not say which of many providers it is from."""
    needs_provider = schema.source in (None, builtin.SOURCE)
    provider = f"{_provider_name(payloads, schema.provider_guid)} " if needs_provider else ""
    return provider + without_start(event_name)


def _source_names(payloads: Payloads, rows: Array) -> Iterator[tuple[str, Array]]:
    """These Correlation events, by the provider that their payload starts with."""
    guids = np.zeros(len(rows), f"V{_GUID_BYTES}")
    for _, which, data, starts, sizes in payloads.timeline.payload_chunks(rows):
        if (fits := sizes >= _GUID_BYTES).any():
            guids[which[fits]] = gather(data, starts[fits], f"V{_GUID_BYTES}")
    different, numbers = np.unique(guids, return_inverse=True)
    for number, at in groups(numbers):
        raw = different[number].tobytes()
        yield _provider_name(payloads, guid_text(raw)) if any(raw) else "Networking-Correlation", at


def _provider_name(payloads: Payloads, guid: str) -> str:
    logged = (schema.provider_name for schema in payloads.schemas if schema.provider_guid == guid)
    return (provider_names().get(guid) or next(logged, guid)).removeprefix("Microsoft-Windows-")
