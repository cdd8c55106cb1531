"""Gives each span its parent, by activity or by thread, and its self time. A child lies within its parent."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array, take
from decoders.base.jit import kernel
from decoders.base.tables import array_record
from navigator.graph.graph import Graph
from navigator.graph.layer import LinksLayer
from navigator.graph.spans.keys import THREAD
from navigator.graph.spans.places import Places
from navigator.index.payloads import Payloads
from navigator.index.store import Layer

PLAIN_PYTHON_SPANS = 4000
"""So few are nested in plain Python before numba would have loaded."""
_MOST_TRIED = 1000
"""A span that this many open ones in a row do not contain is a root. That keeps the work linear."""
_OUTLIVING_SHARE = 0.25


@array_record
class NestingLayer(Layer):
    """All but the last two go by span. A path is a list of names from a root down."""

    suffix = "nesting"
    needs = (LinksLayer,)

    parent: Array
    """-1 for a root. A half with no partner can have a parent, and never is one."""
    is_guess: Array
    """Whether it has a parent that no ID vouches for."""
    holds_thread: Array
    """Whether it is like a call, so that what its thread does meanwhile is part of it."""
    depth: Array
    self_ns: Array
    """The time in which none of its children was open, or -1 for a half."""
    rank: Array
    """Its place in a depth-first walk. Its descendants have the ranks from there up to `end_rank`."""
    end_rank: Array
    path: Array
    path_parent: Array
    """By path, or -1. A path comes after its parent."""
    path_name: Array

    def ancestors(self, span: int) -> list[int]:
        """The nearest first."""
        found = []
        while (span := int(self.parent[span])) >= 0:
            found.append(span)
        return found

    def children(self, spans: Array) -> Array:
        """Those of any of the spans, ascending."""
        if len(spans) == 1:
            return np.flatnonzero(self.parent == spans[0])
        is_wanted = np.zeros(len(self.parent) + 1, np.bool_)
        is_wanted[spans] = True
        return np.flatnonzero(is_wanted[self.parent])

    def has_children(self, span: int) -> bool:
        return bool(self.end_rank[span] > self.rank[span] + 1)


@kernel
def _find_innermost(
    order: Array,
    times: tuple[Array, Array, Array],
    stacks: tuple[Array, Array, Array],
    tests: tuple[Array, Array, Array, Array],
    moves: tuple[Array, Array, Array],
    scratch: tuple[Array, Array],
    results: tuple[Array, Array],
) -> None:
    """Finds the latest open span that contains each, on the stack that it `looks` at.

    Each span then goes on the stack that it `joins`. Spans of one name must agree in `apart`, and a span
    with a `wanted_provider` contains only that provider's. When one of `moved` stops, its parent goes on
    the stack of its `last_stack` too, as an entry past those of the spans. `scratch` starts as -1.
    """
    first, last, end_ns = times
    looks, joins, top = stacks
    name, apart, provider, wanted_provider = tests
    moved, last_stack, can_move = moves
    below, carried = scratch
    parent, outlives = results
    count, done_moves = len(first), 0
    for span in order:
        while done_moves < len(moved) and last[moved[done_moves]] <= first[span]:
            mover = moved[done_moves]
            entry, host = top[last_stack[mover]], -1
            while entry >= 0:
                host = entry if entry < count else carried[entry - count]
                if host >= 0 and last[host] > last[mover]:
                    break
                entry, host = below[entry], -1
            # A thread that is inside other work only finished this span, and does not take its parents on.
            ancestor = parent[mover]
            while host >= 0 and ancestor >= 0 and ancestor != host:
                ancestor = parent[ancestor]
            if parent[mover] >= 0 and can_move[parent[mover]] and (host < 0 or ancestor == host):
                carried[done_moves], below[count + done_moves] = parent[mover], entry
                top[last_stack[mover]] = count + done_moves
            done_moves += 1

        entry, above, tried = top[looks[span]] if looks[span] >= 0 else -1, -1, 0
        while entry >= 0 and tried < _MOST_TRIED:
            host = entry
            if entry >= count:
                host = carried[entry - count]
                while host >= 0 and last[host] <= first[span]:
                    host = parent[host] if parent[host] >= 0 and can_move[parent[host]] else -1
                carried[entry - count] = host
            if host < 0 or last[host] <= first[span]:
                if above < 0:
                    top[looks[span]] = below[entry]
                else:
                    below[above] = below[entry]
            else:
                if end_ns[span] > end_ns[host]:
                    outlives[span] |= wanted_provider[host] < 0
                elif (name[host] != name[span] or apart[host] == apart[span]) and (
                    wanted_provider[host] < 0 or wanted_provider[host] == provider[span]
                ):
                    parent[span] = host
                    break
                above, tried = entry, tried + 1
            entry = below[entry]
        if joins[span] >= 0:
            below[span], top[joins[span]] = top[joins[span]], span


@kernel
def _grow_tree(
    order: Array,
    candidates: tuple[Array, Array],
    spans: tuple[Array, Array, Array],
    scratch: tuple[Array, Array, Array, Array],
    results: tuple[Array, Array, Array, Array, Array],
    paths: tuple[Array, Array, Array],
) -> int:
    """Picks each span's parent, fills in all that follows from that, and returns the number of paths.

    The parent by activity stands, unless the one by thread lies inside it.
    In `scratch`, `covered_ns` starts as `start_ns`, `size` as 1, and the other two as -1.
    """
    by_activity, by_thread = candidates
    start_ns, end_ns, name = spans
    covered_ns, first_child, next_sibling, size = scratch
    parent, depth, self_ns, rank, end_rank = results
    path, path_parent, path_name = paths
    path_count = 0
    for span in order:
        outer, ancestor = by_activity[span], by_thread[span]
        while outer >= 0 and ancestor >= 0 and depth[ancestor] > depth[outer]:
            ancestor = parent[ancestor]
        if outer < 0 or ancestor == outer:
            outer = by_thread[span]
        parent[span], above = outer, -1
        if outer >= 0:
            depth[span], above = depth[outer] + 1, path[outer]
            if end_ns[span] > covered_ns[outer]:
                self_ns[outer] -= end_ns[span] - max(start_ns[span], covered_ns[outer])
                covered_ns[outer] = end_ns[span]
        own = first_child[above]
        while own >= 0 and path_name[own] != name[span]:
            own = next_sibling[own]
        if own < 0:
            own, path_count = path_count, path_count + 1
            path_parent[own], path_name[own] = above, name[span]
            next_sibling[own], first_child[above] = first_child[above], own
        path[span] = own

    for span in order[::-1]:
        if parent[span] >= 0:
            size[parent[span]] += size[span]
    next_root = 0
    for span in order:
        if parent[span] < 0:
            rank[span] = next_root
            next_root += size[span]
        else:
            rank[span] = end_rank[parent[span]]
            end_rank[parent[span]] += size[span]
        end_rank[span] = rank[span] + 1
    return path_count


def _int32(*arrays: Array) -> tuple[Array, ...]:
    return tuple(np.require(array, np.int32, ["C", "W"]) for array in arrays)


def _innermost(
    places: Places, order: Array, looks: Array, joins: Array, apart: Array, *, by_thread: bool = False
) -> tuple[Array, Array]:
    """By span: the one around it or -1, and whether it started in one that stopped before it did."""
    count = len(order)
    parent, outlives = np.full(count, -1, np.int32), np.zeros(count, np.bool_)
    if looks.max(initial=-1) < 0 or joins.max(initial=-1) < 0:
        return parent, outlives
    has_moved = (joins >= 0) & (places.last_thread != places.thread) & by_thread
    moved = np.flatnonzero(has_moved)
    moved = moved[np.argsort(places.last[moved], kind="stable")]
    stacks = max(looks.max(), joins.max(), places.last_thread.max()) + 1
    first, last, name, provider = _int32(places.first, places.last, places.name, places.provider)
    looks, joins, apart, moved, last_thread = _int32(looks, joins, apart, moved, places.last_thread)
    (_find_innermost.python if count <= PLAIN_PYTHON_SPANS else _find_innermost)(
        order[((looks >= 0) | (joins >= 0))[order]],
        (first, last, places.end_ns),
        (looks, joins, np.full(stacks, -1, np.int32)),
        # Nothing says when a span left its thread, so there it takes in only its own provider's spans.
        (name, apart, provider, np.where(has_moved, provider, np.int32(-1))),
        (moved, last_thread, np.isin(name, name[moved], kind="table")),
        (np.full(count + len(moved), -1, np.int32), np.full(len(moved), -1, np.int32)),
        (parent, outlives),
    )
    return parent, outlives


def _by_thread(graph: Graph, places: Places, order: Array) -> tuple[Places, Array]:
    """A name whose spans often outlive the span that they start in proves to be asynchronous only here."""

    def search(found: Places) -> tuple[Array, Array]:
        joins = np.where(found.is_whole, found.thread, -1)
        return _innermost(found, order, found.thread, joins, found.node, by_thread=True)

    parent, outlives = search(places)
    spans, name = graph.spans, places.name
    outlives &= np.array([way != THREAD for way in spans.paired_by], np.bool_)[spans.way[: len(order)]]
    counts, whole = (np.bincount(name[at], minlength=len(spans.names)) for at in (outlives, places.is_whole))
    if (is_asynchronous := (counts > 1) & (counts > _OUTLIVING_SHARE * whole)).any():
        places = replace(places, thread=np.where(is_asynchronous[name], -1, places.thread))
        parent, _ = search(places)
    return places, parent


def _by_activity(places: Places, order: Array) -> Array:
    """In the span's own activity, or else in the one that began it."""
    node, joins = places.node, np.where(places.holds_activity, places.node, -1)
    holders = np.bincount(
        joins[joins >= 0], minlength=max(node.max(initial=0), places.cause.max(initial=0)) + 1
    )
    is_sound = ~(places.is_doubtful & places.is_whole)
    has_others = is_sound & (take(holders, node, 0) > places.holds_activity)
    # An asynchronous span is the child of no other of its name.
    apart = np.where(places.thread < 0, -1 - np.arange(len(node)), places.thread)
    in_own, _ = _innermost(places, order, np.where(has_others, node, -1), joins, apart)
    has_cause = is_sound & (in_own < 0) & (take(holders, places.cause, 0) > 0)
    in_cause, _ = _innermost(places, order, np.where(has_cause, places.cause, -1), joins, np.zeros_like(node))
    return np.maximum(in_own, in_cause)


def _guesses(graph: Graph, places: Places, parent: Array) -> Array:
    """A parent is sure where IDs lead to its activity, and it is that whole activity or on the thread."""
    child = np.flatnonzero(parent >= 0)
    outer, is_guess = parent[child], parent >= 0
    node = places.node[outer]
    is_sure = (node == places.node[child]) | ((node == places.cause[child]) & places.is_exact_cause[child])
    is_sure &= (node >= 0) & ~graph.spans.is_assumed(child) & ~graph.spans.is_assumed(outer)
    if is_sure.any():
        on_thread = (places.thread[child] >= 0) & (places.thread[child] == places.thread[outer])
        is_sure &= on_thread | (take(graph.span, node) == outer)
    is_guess[child[is_sure]] = False
    return is_guess


def nest(graph: Graph, payloads: Payloads, count: int | None = None) -> NestingLayer:
    """`count` takes only the first spans."""
    count = len(graph.spans) if count is None else count
    places = Places.of(graph, payloads, count)
    order = np.arange(count, dtype=np.int32)
    if (places.first[1:] == places.first[:-1]).any():  # Of spans from one Start, the longest is outermost.
        order = np.lexsort((-places.last, places.first)).astype(np.int32)
    places, by_thread = _by_thread(graph, places, order)
    by_activity = _by_activity(places, order)
    shares_both = (by_thread >= 0) & (places.node >= 0) & (take(places.node, by_thread) == places.node)
    by_activity[shares_both] = -1
    by_thread = np.where((by_activity >= 0) & (by_thread < 0), by_activity, by_thread)

    self_ns = np.where(places.is_whole, places.end_ns - places.start_ns, -1)
    parent, depth, rank, end_rank, path, path_parent, path_name = np.zeros((7, count), np.int32)
    # The children of each path, as a linked list. The last place stands for the roots.
    first_child, next_sibling = np.full(count + 1, -1, np.int32), np.full(count, -1, np.int32)
    paths = (_grow_tree.python if count <= PLAIN_PYTHON_SPANS else _grow_tree)(
        order,
        (by_activity, by_thread),
        (places.start_ns, places.end_ns, places.name.astype(np.int32)),
        (places.start_ns.copy(), first_child, next_sibling, np.ones(count, np.int32)),
        (parent, depth, self_ns, rank, end_rank),
        (path, path_parent, path_name),
    )
    return NestingLayer(
        parent=parent,
        is_guess=_guesses(graph, places, parent),
        holds_thread=places.is_whole & (places.thread >= 0),
        depth=depth,
        self_ns=self_ns,
        rank=rank,
        end_rank=end_rank,
        path=path,
        path_parent=path_parent[:paths],
        path_name=path_name[:paths],
    )
