"""Where the Chain view puts each cause, so that time runs down from every cause to its effect. No UI here."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array
from navigator.graph import kinds
from navigator.graph.graph import Graph
from navigator.graph.stages import is_later_stage
from navigator.tui.neighbours import Neighbours, links_of, neighbours

_MOST_STAGES = 3


@dataclass(frozen=True)
class Standing:
    """A node at the moment that its row stands for."""

    node: int
    when_ns: int
    causes: Neighbours
    """Those up to that moment, which are drawn above it."""


class ChainOrder:
    def __init__(self, graph: Graph, wanted: int) -> None:
        self._graph, self._wanted = graph, wanted

    def centre(self, node: int) -> tuple[Standing, Neighbours]:
        """The activity that the chain is about, and the causes that come too late to stand above it."""
        graph = self._graph
        causes = neighbours(graph, node, backward=True, wanted=self._wanted)
        effects = links_of(graph, node, backward=False, wanted=self._wanted)
        is_late = np.zeros(len(causes), np.bool_)
        if len(effects) and graph.is_logged(node):
            is_late = is_later_stage(graph, causes.links) | (
                self._time_ns(causes.links) > self._time_ns(effects[:1])
            )
        return self._standing(node, causes.part(~is_late)), causes.part(is_late)

    def cause(self, link: int) -> Standing:
        """The source of a link. It stands no later than the link does."""
        graph, node = self._graph, int(self._graph.source[link])
        causes = neighbours(graph, node, backward=True, wanted=self._wanted, via=link)
        standing = self._standing(node, causes.part(~is_later_stage(graph, causes.links)))
        return Standing(node, min(standing.when_ns, int(self._time_ns(link))), standing.causes)

    def stages(self, link: int, cause: Standing, effect: Standing) -> list[int]:
        """The `ran-in` links, in time order, of what ran between a logged cause and its effect.

        Those are the last few contexts that the cause went on in, and the one in which the effect took over.
        """
        graph = self._graph
        if not graph.is_logged(cause.node):
            return []
        entered = self.entries(cause.node, link)
        later = entered[is_later_stage(graph, entered) & (self._time_ns(entered) > cause.when_ns)]
        found = later[-_MOST_STAGES:].tolist()
        # A related ID is the provider's own hand-over, to an activity that stands for the thread's work.
        if graph.describe_link(link).kind != kinds.LINK_KINDS[kinds.RELATED]:
            taken = self.entries(effect.node, None)
            taken = taken[graph.link_row[taken] >= graph.link_row[link]][:1]
            is_new = ~np.isin(graph.source[taken], graph.source[entered])
            found += taken[is_new & (self._time_ns(taken) <= effect.when_ns)].tolist()
        return list({int(graph.source[each]): each for each in found}.values())

    def stage(self, link: int, cause: Standing, above: Standing) -> Standing:
        """The context of one of `stages`, with those of its causes that the chain does not show anyway."""
        graph, standing = self._graph, self.cause(link)
        shown = np.r_[graph.source[self.entries(cause.node, link)], above.node]
        causes = standing.causes.part(~np.isin(graph.source[standing.causes.links], shown))
        # One that was running before the row above it stands where the activity entered it.
        when_ns = standing.when_ns if standing.when_ns >= above.when_ns else int(self._time_ns(link))
        return Standing(standing.node, when_ns, causes)

    def entries(self, node: int, via: int | None) -> Array:
        """The `ran-in` links to an activity, up to the time of a link."""
        return links_of(self._graph, node, backward=True, wanted=self._wanted & 1 << kinds.RAN_IN, via=via)

    def _standing(self, node: int, causes: Neighbours) -> Standing:
        """At its start, or at the last of these causes: a packet stands where it is completed."""
        start_ns = int(self._graph.start_ns(np.array([node]))[0])
        return Standing(node, int(self._time_ns(causes.links[-1:]).max(initial=start_ns)), causes)

    def _time_ns(self, links: Array | int) -> Array:
        return np.asarray(self._graph.timeline.time_ns[self._graph.link_row[links]])
