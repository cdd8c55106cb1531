"""The chain of an activity or of a span, as the lines of a tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from decoders.base.arrays import Array
from navigator.base.units import duration_text, seconds_text
from navigator.graph import kinds
from navigator.graph.stages import is_later_stage
from navigator.model import Model
from navigator.query.columns.duration import span_duration_text
from navigator.tables.shared.chain import Chain
from navigator.tables.shared.span_chain import SpanChain
from navigator.tables.shared.span_ids import span_id, span_name, span_subject

_DEEPEST_INDENT = 24
_ALWAYS = 2**63


def node_titles(model: Model, chain: Chain) -> dict[int, str]:
    names = zip(chain.nodes.tolist(), model.names.names(chain.nodes), strict=True)
    is_named_by_id = model.graph.kind >= kinds.RULE_NODES
    return {
        node: ("" if is_named_by_id[node] else f"{name or '(no events)'} ") + model.names.short(node)
        for node, name in names
    }


def labelled_links(model: Model, chain: Chain) -> Iterator[tuple[int, int, str, bool]]:
    """Source, target, what to write on the arrow, and whether the link is exact."""
    graph, links = model.graph, chain.links
    for link, count in zip(links.tolist(), chain.counts.tolist(), strict=True):
        kind, evidence, is_return = graph.describe_link(link)
        remarks = [kind, evidence, "return" if is_return else "", f"×{count}"]
        label = ", ".join(remark for remark in remarks if remark not in ("", "exact", "×1"))
        yield int(graph.source[link]), int(graph.target[link]), label, evidence == "exact"


class _Twig(NamedTuple):
    """A line of the tree, as seen from the node above it."""

    link: int
    node: int
    mark: str
    prefix: str
    remark: str
    earliest_ns: int
    latest_ns: int
    """Those of the link's repeats that the walk crossed."""


def chain_tree(model: Model, chain: Chain) -> Iterator[str]:
    """Depth first, without recursion. A link is listed once, and later mentions of its node say so.

    Around a root, a link is listed only where it fits in time: under a cause, those up to that cause's link.
    """
    graph, titles = model.graph, node_titles(model, chain)
    lengths_ns = (graph.end_ns(chain.nodes) - graph.start_ns(chain.nodes)).tolist()
    # Nobody knows how long an activity took whose own events are not in the trace.
    lengths = {
        node: f"  {duration_text(length_ns)}" if is_known else ""
        for node, length_ns, is_known in zip(titles, lengths_ns, graph.has_events(chain.nodes), strict=True)
    }

    def branches(top: list[int], backward: bool, crossed: Array | None) -> Iterator[str]:
        twigs = _twigs(model, chain, backward, crossed)
        listed: set[int] = set()
        for root in top:
            stack = [(_Twig(-1, root, "", "", "", -_ALWAYS, _ALWAYS), "", "", 0)]
            while stack:
                twig, lead, indent, depth = stack.pop()
                waiting = twigs[twig.node]
                fitting = []
                while waiting and (
                    waiting[-1].earliest_ns <= twig.latest_ns
                    if backward
                    else waiting[-1].latest_ns >= twig.earliest_ns
                ):
                    fitting.append(waiting.pop())
                again = "  (see above)" if twig.node in listed else ""
                level = f"[{depth}] " if depth > _DEEPEST_INDENT else ""
                yield f"{lead}{level}{twig.prefix}{titles[twig.node]}{lengths[twig.node]}{twig.remark}{again}"
                for i, child in enumerate(sorted(fitting, reverse=True)):
                    deeper = indent + ("│  " if i else "   ") if depth < _DEEPEST_INDENT else indent
                    stack.append((child, f"{indent}{'├' if i else '└'}{child.mark} ", deeper, depth + 1))
                if fitting:
                    listed.add(twig.node)

    if chain.root is None:
        caused = np.isin(chain.nodes, graph.target[chain.links[~graph.is_return(chain.links)]])
        yield from branches(chain.nodes[~caused].tolist(), False, None)
        return
    for title, backward, crossed in (("causes", True, chain.backward), ("effects", False, chain.forward)):
        lines = list(branches([chain.root], backward, crossed))
        yield f"{title} of {lines[0]}" + ("" if lines[1:] else ": all left out" if len(crossed) else ": none")
        yield from lines[1:]


def _twigs(model: Model, chain: Chain, backward: bool, crossed: Array | None) -> dict[int, list[_Twig]]:
    """By the node that they hang on. The last of a list is the first to fit in time."""
    graph, twigs = model.graph, defaultdict(list)
    # A walk may cross only a later repeat of a link, for which the first stands.
    stretches: dict[tuple[int, int, int], tuple[int, int]] = {}
    if crossed is not None:
        links = np.sort(crossed)
        keys = zip(
            graph.source[links].tolist(),
            graph.target[links].tolist(),
            graph.link_kind(links).tolist(),
            strict=True,
        )
        for key, time_ns in zip(keys, graph.timeline.time_ns[graph.link_row[links]].tolist(), strict=True):
            stretches[key] = (stretches.get(key, (time_ns,))[0], time_ns)
    facts = (
        chain.links,
        graph.link_kind(chain.links),
        graph.link_ns(chain.links),
        is_later_stage(graph, chain.links),
    )
    for link, kind, time_ns, is_later, (source, target, label, exact) in zip(
        *(values.tolist() for values in facts), labelled_links(model, chain), strict=True
    ):
        if stretch := ((-_ALWAYS, _ALWAYS) if crossed is None else stretches.get((source, target, kind))):
            near, far = (target, source) if backward else (source, target)
            prefix = "then in " if backward and is_later else ""
            remark = f"  ({label} at {seconds_text(time_ns)})"
            twigs[near].append(_Twig(link, far, " " if exact else "~", prefix, remark, *stretch))
    for own in twigs.values():
        own.sort(key=lambda twig: -twig.earliest_ns if backward else twig.latest_ns)
    return twigs


def span_title(chain: SpanChain, span: int) -> str:
    return f"{span_name(chain.model, span)} {span_id(chain.model, span)}"


def span_chain_tree(chain: SpanChain) -> Iterator[str]:
    model, nesting = chain.model, chain.model.nesting
    top = int(nesting.depth[chain.spans].min())
    for span in chain.spans.tolist():
        depth = int(nesting.depth[span]) - top
        lead = "  " * min(depth, _DEEPEST_INDENT) + (f"[{depth}] " if depth > _DEEPEST_INDENT else "")
        mark = "~" if nesting.is_guess[span] else ""
        own = f", self {duration_text(int(nesting.self_ns[span]))}" if nesting.has_children(span) else ""
        parts = (span_title(chain, span), span_duration_text(model, span) + own, span_subject(model, span))
        yield f"{'▶' if span == chain.root else ' '} {lead}{mark}{'  '.join(parts)}"
