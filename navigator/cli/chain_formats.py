"""A chain as a tree, JSON, Graphviz or Mermaid."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from navigator.base.units import duration_text, seconds_text
from navigator.cli.output import say, write_frames
from navigator.model import Model
from navigator.tables.core.files import json_lines
from navigator.tables.shared.chain import Chain, link_rows, link_tables, node_table
from navigator.tables.shared.diagrams import Edge, Vertex, dot_lines, mermaid_lines

_DEEPEST_INDENT = 24


def write_chain(model: Model, chain: Chain, format: str) -> None:
    if format in ("table", "csv"):
        rows = link_rows(model, chain)
        if len(rows) or format == "csv":
            write_frames(rows.batches(), rows.columns, format)
    elif format in ("json", "jsonl"):
        tables = zip(
            ("nodes", "edges", "returns"),
            (node_table(model, chain.nodes), *link_tables(model, chain)),
            strict=True,
        )
        gap = "\n" if format == "json" else ""
        lists = {name: f",{gap}".join(json_lines(frame).decode().splitlines()) for name, frame in tables}
        sys.stdout.write(
            "{" + ",".join(f'"{name}":[{gap}{rows}{gap}]' for name, rows in lists.items()) + "}\n"
        )
    else:
        for line in {"tree": _tree, "dot": _dot, "mermaid": _mermaid}[format](model, chain):
            say(line)


def _titles(model: Model, chain: Chain) -> dict[int, str]:
    names = zip(chain.nodes.tolist(), model.names.names(chain.nodes), strict=True)
    return {node: f"{name or '(no events)'} {model.names.short(node)}" for node, name in names}


def _links(model: Model, chain: Chain) -> Iterator[tuple[int, int, str, bool]]:
    """Source, target, what to write on the arrow, and whether the link is exact."""
    graph, links = model.graph, chain.links
    for link, count in zip(links.tolist(), chain.counts.tolist(), strict=True):
        kind, evidence, is_return = graph.describe_link(link)
        remarks = [kind, evidence, "return" if is_return else "", f"×{count}"]
        label = ", ".join(remark for remark in remarks if remark not in ("", "exact", "×1"))
        yield int(graph.source[link]), int(graph.target[link]), label, evidence == "exact"


def _tree(model: Model, chain: Chain) -> Iterator[str]:
    """Depth first, without recursion. A node opens once, and later mentions say so."""
    graph, titles = model.graph, _titles(model, chain)
    lengths_ns = (graph.end_ns(chain.nodes) - graph.start_ns(chain.nodes)).tolist()
    # Nobody knows how long an activity took whose own events are not in the trace.
    lengths = {
        node: f"  {duration_text(length_ns)}" if is_known else ""
        for node, length_ns, is_known in zip(titles, lengths_ns, graph.has_events(chain.nodes), strict=True)
    }
    times = graph.link_ns(chain.links).tolist()

    def branches(top: list[int], backward: bool, within: set[int] | None) -> Iterator[str]:
        children = defaultdict(list)
        for link, time_ns, (source, target, label, exact) in zip(
            chain.links.tolist(), times, _links(model, chain), strict=True
        ):
            if within is None or link in within:
                near, far = (target, source) if backward else (source, target)
                children[near].append((far, f"  ({label} at {seconds_text(time_ns)})", " " if exact else "~"))
        opened: set[int] = set()
        for root in top:
            stack = [] if root in opened else [(root, "", "", "", 0)]
            while stack:
                node, lead, indent, remark, depth = stack.pop()
                again = "  (see above)" if node in opened and children[node] else ""
                level = f"[{depth}] " if depth > _DEEPEST_INDENT else ""
                yield f"{lead}{level}{titles[node]}{lengths[node]}{remark}{again}"
                for i, (child, text, mark) in enumerate(reversed([] if node in opened else children[node])):
                    deeper = indent + ("│  " if i else "   ") if depth < _DEEPEST_INDENT else indent
                    stack.append((child, f"{indent}{'├' if i else '└'}{mark} ", deeper, text, depth + 1))
                opened.add(node)

    if chain.root is None:
        caused = np.isin(chain.nodes, graph.target[chain.links[~graph.is_return(chain.links)]])
        yield from branches(chain.nodes[~caused].tolist(), False, None)
        return
    for title, backward, crossed in (("causes", True, chain.backward), ("effects", False, chain.forward)):
        # A walk may cross only a later repeat of a link, for which the first stands.
        ends = set(zip(graph.source[crossed].tolist(), graph.target[crossed].tolist(), strict=True))
        within = {
            link
            for link in chain.links.tolist()
            if (int(graph.source[link]), int(graph.target[link])) in ends
        }
        lines = list(branches([chain.root], backward, within))
        yield f"{title} of {lines[0]}" + ("" if lines[1:] else ": all left out" if len(crossed) else ": none")
        yield from lines[1:]


def _diagram(model: Model, chain: Chain) -> tuple[Iterator[Vertex], Iterator[Edge]]:
    titles = zip(_titles(model, chain).items(), model.names.ids(chain.nodes), strict=True)
    vertices = (Vertex(node, id, title, node == chain.root) for (node, title), id in titles)
    return vertices, (Edge(*link) for link in _links(model, chain))


def _dot(model: Model, chain: Chain) -> Iterator[str]:
    return dot_lines("chain", *_diagram(model, chain))


def _mermaid(model: Model, chain: Chain) -> Iterator[str]:
    return mermaid_lines(*_diagram(model, chain))
