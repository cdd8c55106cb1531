"""The chain of a span as a tree, JSON, Graphviz or Mermaid."""

from __future__ import annotations

from collections.abc import Iterator

from navigator.cli.chain_formats import write_json, write_links
from navigator.cli.output import say
from navigator.tables.shared.chain_trees import span_chain_tree, span_title
from navigator.tables.shared.diagrams import Edge, Vertex, dot_lines, mermaid_lines
from navigator.tables.shared.span_chain import CONTAINS, SpanChain
from navigator.tables.shared.span_ids import span_id


def write_span_chain(chain: SpanChain, format: str) -> None:
    if format in ("table", "csv"):
        write_links(chain.link_rows(), format)
    elif format in ("json", "jsonl"):
        write_json(chain.tables(), format)
    else:
        for line in span_chain_tree(chain) if format == "tree" else _diagram(chain, format):
            say(line)


def _diagram(chain: SpanChain, format: str) -> Iterator[str]:
    model, nesting = chain.model, chain.model.nesting
    vertices = (
        Vertex(span, span_id(model, span), span_title(chain, span), span == chain.root)
        for span in chain.spans.tolist()
    )
    children = chain.children
    links = zip(nesting.parent[children].tolist(), children.tolist(), nesting.is_guess[children], strict=True)
    edges = (
        Edge(parent, child, f"{CONTAINS}, assumed" if is_guess else CONTAINS, not is_guess)
        for parent, child, is_guess in links
    )
    return dot_lines("chain", vertices, edges) if format == "dot" else mermaid_lines(vertices, edges)
