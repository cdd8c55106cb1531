"""A chain as a tree, JSON, Graphviz or Mermaid."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from navigator.cli.output import say, write_frames
from navigator.model import Model
from navigator.tables import Rows
from navigator.tables.core.files import json_lines
from navigator.tables.shared.chain import Chain, link_rows, link_tables, node_table
from navigator.tables.shared.chain_trees import chain_tree, labelled_links, node_titles
from navigator.tables.shared.diagrams import Edge, Vertex, dot_lines, mermaid_lines

if TYPE_CHECKING:
    import polars as pl


def write_chain(model: Model, chain: Chain, format: str) -> None:
    if format in ("table", "csv"):
        write_links(link_rows(model, chain), format)
    elif format in ("json", "jsonl"):
        write_json((node_table(model, chain.nodes), *link_tables(model, chain)), format)
    else:
        for line in {"tree": chain_tree, "dot": _dot, "mermaid": _mermaid}[format](model, chain):
            say(line)


def write_links(rows: Rows, format: str) -> None:
    if len(rows) or format == "csv":
        write_frames(rows.batches(), rows.columns, format)


def write_json(frames: Sequence[pl.DataFrame], format: str) -> None:
    """`frames` are the nodes, the edges and the returns."""
    tables = zip(("nodes", "edges", "returns"), frames, strict=True)
    gap = "\n" if format == "json" else ""
    lists = {name: f",{gap}".join(json_lines(frame).decode().splitlines()) for name, frame in tables}
    sys.stdout.write("{" + ",".join(f'"{name}":[{gap}{rows}{gap}]' for name, rows in lists.items()) + "}\n")


def _diagram(model: Model, chain: Chain) -> tuple[Iterator[Vertex], Iterator[Edge]]:
    titles = zip(node_titles(model, chain).items(), model.names.ids(chain.nodes), strict=True)
    vertices = (Vertex(node, id, title, node == chain.root) for (node, title), id in titles)
    return vertices, (Edge(*link) for link in labelled_links(model, chain))


def _dot(model: Model, chain: Chain) -> Iterator[str]:
    return dot_lines("chain", *_diagram(model, chain))


def _mermaid(model: Model, chain: Chain) -> Iterator[str]:
    return mermaid_lines(*_diagram(model, chain))
