"""Tells an activity's causes from the ISRs, DPCs and thread runs that it went on in."""

from __future__ import annotations

from decoders.base.arrays import Array
from navigator.graph.graph import Graph


def is_later_stage(graph: Graph, links: Array) -> Array:
    """Whether each is a `ran-in` link to an activity that had logged an event elsewhere before."""
    first_rows = graph.members.take(graph.member_offsets[graph.target[links]], mode="clip")
    return graph.is_kind(links, "ran-in") & (graph.link_row[links] > first_rows)
