"""The chain of a span as a tree, JSON, Graphviz or Mermaid."""

from __future__ import annotations

from collections.abc import Iterator

from navigator.base.units import duration_text
from navigator.cli.chain_formats import write_json, write_links
from navigator.cli.output import say
from navigator.query.columns.duration import span_duration_text
from navigator.tables.shared.diagrams import Edge, Vertex, dot_lines, mermaid_lines
from navigator.tables.shared.span_chain import CONTAINS, SpanChain
from navigator.tables.shared.span_ids import span_id, span_name, span_subject

_DEEPEST_INDENT = 24


def write_span_chain(chain: SpanChain, format: str) -> None:
    if format in ("table", "csv"):
        write_links(chain.link_rows(), format)
    elif format in ("json", "jsonl"):
        write_json(chain.tables(), format)
    else:
        for line in _tree(chain) if format == "tree" else _diagram(chain, format):
            say(line)


def _title(chain: SpanChain, span: int) -> str:
    return f"{span_name(chain.model, span)} {span_id(chain.model, span)}"


def _tree(chain: SpanChain) -> Iterator[str]:
    model, nesting = chain.model, chain.model.nesting
    top = int(nesting.depth[chain.spans].min())
    for span in chain.spans.tolist():
        depth = int(nesting.depth[span]) - top
        lead = "  " * min(depth, _DEEPEST_INDENT) + (f"[{depth}] " if depth > _DEEPEST_INDENT else "")
        mark = "~" if nesting.is_guess[span] else ""
        own = f", self {duration_text(int(nesting.self_ns[span]))}" if nesting.has_children(span) else ""
        parts = (_title(chain, span), span_duration_text(model, span) + own, span_subject(model, span))
        yield f"{'▶' if span == chain.root else ' '} {lead}{mark}{'  '.join(parts)}"


def _diagram(chain: SpanChain, format: str) -> Iterator[str]:
    model, nesting = chain.model, chain.model.nesting
    vertices = (
        Vertex(span, span_id(model, span), _title(chain, span), span == chain.root)
        for span in chain.spans.tolist()
    )
    children = chain.children
    links = zip(nesting.parent[children].tolist(), children.tolist(), nesting.is_guess[children], strict=True)
    edges = (
        Edge(parent, child, f"{CONTAINS}, assumed" if is_guess else CONTAINS, not is_guess)
        for parent, child, is_guess in links
    )
    return dot_lines("chain", vertices, edges) if format == "dot" else mermaid_lines(vertices, edges)
