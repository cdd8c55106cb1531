"""Where each span may find a parent: on which thread, and in which activity.

A span nests by thread only if it is like a call, which has its thread from Start to Stop. No event says
so. The spans of one name are judged together, by how they behave in the whole trace.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array, distinct, find, sorted_with_order, take
from navigator.graph import kinds
from navigator.graph.graph import Graph
from navigator.index.payloads import Payloads

_CLASHES_OF_OVERLAPS = 0.1
_CLASHES_OF_SPANS = 0.01
"""Fewer than either share are put down to lost events."""
_FIRST_CALL_KEY = -(1 << 40)
"""Below the numbers that `Timeline.thread` gives to idle threads."""


def thread_keys(graph: Graph, rows: Array) -> Array:
    """A number for each event's thread. An ISR or a DPC is no part of the thread that it interrupts."""
    keys = graph.timeline.thread(rows)
    if len(graph.call_rows):
        context = graph.context(rows)
        in_call = graph.is_call(context)
        keys[in_call] = _FIRST_CALL_KEY - context[in_call].astype(np.int64)
    return keys


@dataclass(frozen=True)
class Places:
    """By span. A half with no partner is a moment: its first and last row are the same."""

    first: Array
    last: Array
    start_ns: Array
    end_ns: Array
    is_whole: Array
    name: Array
    provider: Array
    node: Array
    cause: Array
    """The activity that began this span's activity, by a related ID, or -1."""
    is_exact_cause: Array
    thread: Array
    """A small number for the thread of its Start, or -1 if its name is asynchronous."""
    last_thread: Array
    holds_activity: Array
    """Whether the other spans of its activity, and those of child activities, may be its children."""
    is_doubtful: Array

    @classmethod
    def of(cls, graph: Graph, payloads: Payloads, count: int) -> Places:
        """For the first `count` spans."""
        spans, timeline, which = graph.spans, graph.timeline, np.arange(count)
        first, name, node = spans.first_row(which), np.array(spans.name[:count]), np.array(spans.node[:count])
        is_whole = spans.status[:count] <= kinds.LINKED
        last = np.where(is_whole, spans.stop[:count], first)
        end_ns, names = timeline.time_ns[last], len(spans.names)
        is_doubtful = spans.doubtful_names[name] & spans.is_assumed(which)
        cause, is_exact_cause = _causes(graph, node, first)

        keys, last_keys = thread_keys(graph, first), thread_keys(graph, last)
        # The kernel logs a completion under the thread that asked for it, wherever that thread is by then.
        by_kernel = np.array([schema.is_kernel for schema in payloads.schemas])[timeline.type[last]]
        ends_elsewhere = is_whole & ((keys != last_keys) | by_kernel)
        whole = np.bincount(name[is_whole], minlength=names)
        is_call = (whole > 0) & (2 * np.bincount(name[ends_elsewhere], minlength=names) <= whole)
        calls = np.flatnonzero(is_call[name])
        known = distinct(np.r_[keys[calls], last_keys[calls]])
        thread, last_thread = np.full(count, -1, np.int32), np.full(count, -1, np.int32)
        # Doubtful spans get threads of their own, so that they take no time from sound ones.
        thread[calls] = 2 * known.searchsorted(keys[calls]) + is_doubtful[calls]
        last_thread[calls] = 2 * known.searchsorted(last_keys[calls]) + is_doubtful[calls]

        def overlaps(at: Array, place: Array) -> tuple[Array, Array]:
            """Spans that are open when the next of their name starts in the same place, and those next."""
            ordered, order = sorted_with_order(place[at].astype(np.int64) * names + name[at])
            same = np.flatnonzero(ordered[1:] == ordered[:-1])
            earlier, later = at[order[same]], at[order[same + 1]]
            is_open = first[later] < last[earlier]
            return earlier[is_open], later[is_open]

        def are_queued(later: Array, clashes: Array) -> Array:
            """By name: whether its spans overlap as those in a queue do, and as calls cannot."""
            counts = np.bincount(name[later[clashes]], minlength=names)
            least = _CLASHES_OF_OVERLAPS * np.bincount(name[later], minlength=names)
            return np.asarray(counts > np.maximum(least, _CLASHES_OF_SPANS * whole))

        earlier, later = overlaps(calls[is_whole[calls]], thread)
        unrelated = (node[earlier] != node[later]) & ((cause[later] < 0) | (cause[later] != node[earlier]))
        thread[are_queued(later, (end_ns[later] > end_ns[earlier]) | unrelated)[name]] = -1

        holds_activity = is_whole & ~is_doubtful & (node >= 0)
        members = np.flatnonzero(holds_activity)
        earlier, later = overlaps(members[np.bincount(node[members])[node[members]] > 1], node)
        holds_activity &= ~are_queued(later, end_ns[later] > end_ns[earlier])[name]
        providers = np.unique([kind.provider for kind in timeline.types], return_inverse=True)[1]
        return cls(
            first,
            last,
            timeline.time_ns[first],
            end_ns,
            is_whole,
            name,
            providers.astype(np.int32)[timeline.type[first]],
            node,
            cause,
            is_exact_cause,
            thread,
            last_thread,
            holds_activity,
            is_doubtful,
        )


def _causes(graph: Graph, node: Array, first: Array) -> tuple[Array, Array]:
    """By the related ID of the span's first event, or else by an earlier link to its activity."""
    reach = graph.link_row.searchsorted(first[-1], "right") if len(first) else 0
    links = np.flatnonzero(graph.is_kind(slice(reach), "related") & ~graph.is_return(slice(reach)))
    earliest = np.full(len(graph), -1, np.int32)
    earliest[graph.target[links[::-1]]] = links[::-1]
    own = take(links, find(graph.link_row[links], first))
    link = np.where((own >= 0) & (take(graph.target, own) == node), own, take(earliest, node))
    link[take(graph.link_row, link) > first] = -1
    is_exact = np.zeros(len(link), np.bool_)
    is_exact[link >= 0] = graph.has_evidence(link[link >= 0], "exact")
    return take(graph.source, link), is_exact
