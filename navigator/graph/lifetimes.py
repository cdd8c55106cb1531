"""Splits reused IDs into lifetimes: one pass over the events that carry an ID."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from decoders.base.arrays import Array, blocks, frozen
from decoders.base.columns import SparseColumn
from decoders.base.jit import kernel

# What an event type does, as bits.
OPENS = 0x01
"""The Start of an opener type: after a close of that type under its ID, it begins a new lifetime."""
CLOSES = 0x02
AWAITS_LINK = 0x04
"""The Start of an opener type that has no Stops: the next event that can close its related activity does."""
CLOSES_RELATED = 0x08
SENDS = 0x10
NEVER_SPLITS = 0x20

_MIXED = -1
"""In place of the sort of a node's events."""
_CURRENT, _CLOSED, _AWAITING, _SENDS, _OPEN = range(5)


@dataclass(frozen=True)
class Lifetimes:
    """Nodes are numbered from 0 in order of appearance. Events are positions in the arrays given."""

    node_of: Array
    """For each event, or -1."""
    related_node: Array
    """For each event that has a related ID, in order."""
    closed_opener: Array
    """Likewise: the opener type whose span it closes in that node, or -1."""
    ids: Array
    """This and the rest are for each node. Its `lifetime` counts from 1."""
    lifetime: Array
    seen: Array
    first: Array
    """The first and last own event, or -1."""
    last: Array
    mixed: Array
    """Whether it has events of more than one sort."""


@kernel
def _split(
    first_event: int,
    own: Array,
    related: Array,
    types: Array,
    node_of: Array,
    traits: Array,
    links: tuple[Array, Array, Array],
    nodes: tuple[Array, Array, Array, Array, Array, Array],
    state: Array,
    lists: Array,
    counts: Array,
) -> None:
    """Goes on through a block of events. `counts` has the nodes, links and cells so far.

    `state` has a row per ID. `lists` holds the cells (value, next) of its two linked lists: the opener
    types that its lifetime has closed, and the Sends that wait for its next lifetime. For an ID
    whose openers overlap, it counts those that are open."""
    related_node, closed_opener, link_event = links
    ids, lifetime, seen, first, last, sorts = nodes
    count, link, cells = counts[0], counts[1], counts[2]
    for i in range(len(own)):
        event, node_of[i] = first_event + i, -1
        does, opener, sort = traits[types[i], 0], traits[types[i], 1], traits[types[i], 2]
        for side in range(2):
            key = related[i] if side else own[i]
            if key < 0:
                continue
            node = state[key, _CURRENT]
            closed = state[key, _CLOSED]
            closing = state[key, _AWAITING] if side else opener
            while closed >= 0 and lists[closed, 0] != closing:
                closed = lists[closed, 1]
            if node < 0 or (side == 0 and closed >= 0 and does & (OPENS | NEVER_SPLITS) == OPENS):
                ids[count], seen[count], lifetime[count] = key, event, 1 if node < 0 else lifetime[node] + 1
                first[count], last[count], sorts[count] = -1, -1, 0
                node = count
                count += 1
                while state[key, _SENDS] >= 0:
                    send = lists[state[key, _SENDS], 0]
                    related_node[send], seen[node] = node, link_event[send]
                    state[key, _SENDS] = lists[state[key, _SENDS], 1]
                state[key, _CURRENT], state[key, _CLOSED], state[key, _AWAITING] = node, -1, -1
                closing = -1 if side else opener
                closed = -1
            if side == 0:
                node_of[i], last[node] = node, event
                if first[node] < 0:
                    first[node], sorts[node] = event, sort
                elif sorts[node] != sort:
                    sorts[node] = _MIXED
                if does & AWAITS_LINK:
                    state[key, _AWAITING] = opener
                closes = does & CLOSES != 0
                if state[key, _OPEN] >= 0 and does & (OPENS | CLOSES):
                    state[key, _OPEN] = max(state[key, _OPEN] + (-1 if closes else 1), 0)
                    closes = closes and state[key, _OPEN] == 0
            else:
                closes = does & CLOSES_RELATED != 0 and closing >= 0
                related_node[link], link_event[link] = node, event
                closed_opener[link] = closing if closes else -1
                if closes:
                    state[key, _AWAITING] = -1
                if does & SENDS and state[key, _CLOSED] >= 0:
                    lists[cells, 0], lists[cells, 1], state[key, _SENDS] = link, state[key, _SENDS], cells
                    cells += 1
                link += 1
            if closes and closed < 0:
                lists[cells, 0], lists[cells, 1], state[key, _CLOSED] = closing, state[key, _CLOSED], cells
                cells += 1
    counts[0], counts[1], counts[2] = count, link, cells


def split_lifetimes(
    own: Array,
    related: SparseColumn,
    id_count: int,
    types: Array,
    does: Array,
    opener: Array,
    sort: Array,
    overlapping: Array | None = None,
) -> Lifetimes:
    """`own` and `related` are ID numbers or -1, for events in time order.

    The next three are by type: its bits, the opener type that it starts or stops, and a number that is
    equal for types that count as one. The `overlapping` IDs close only when all their openers have.
    """
    count, with_related = len(own), len(related.rows)
    traits = np.stack([does, opener, sort], axis=1).astype(np.int32)
    node_of, counts = np.empty(count, np.int32), np.zeros(3, np.int64)
    links: Any = tuple(np.empty(with_related, np.int32) for _ in range(3))
    # Sized for the worst case, of which only the part in use is ever touched.
    nodes: Any = tuple(np.empty(id_count + count, np.int32) for _ in range(6))
    lists, state = np.empty((count + with_related, 2), np.int32), np.full((id_count, 5), -1, np.int32)
    if overlapping is not None:
        state[overlapping, _OPEN] = 0
    for block in blocks(count):
        events = frozen(own[block]), frozen(related[block]), frozen(types[block]), node_of[block]
        _split(block.start, *events, traits, links, nodes, state, lists, counts)
    ids, lifetime, seen, first, last, sorts = (column[: counts[0]] for column in nodes)
    return Lifetimes(node_of, links[0], links[1], ids, lifetime, seen, first, last, sorts == _MIXED)
