"""Boxes and arrows as Graphviz or Mermaid. Whatever a label holds stays text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from navigator.base.printable import printable


class Vertex(NamedTuple):
    number: int
    id: str
    """For Graphviz. Mermaid takes only plain words, and gets the number."""
    label: str
    is_bold: bool = False


class Edge(NamedTuple):
    source: int
    target: int
    label: str
    is_exact: bool
    is_bold: bool = False


def dot_lines(title: str, vertices: Iterable[Vertex], edges: Iterable[Edge]) -> Iterator[str]:
    def attributes(label: str, *, is_bold: bool, is_exact: bool = True) -> str:
        # Graphviz reads entities such as &lt; in a label.
        text = _dot_quoted(label.replace("&", "&amp;"))
        return f"[label={text}{'' if is_exact else ', style=dashed'}{', penwidth=3' if is_bold else ''}];"

    yield f"digraph {title} {{"
    yield "  rankdir=LR; node [shape=box];"
    ids = {}
    for vertex in vertices:
        ids[vertex.number] = _dot_quoted(vertex.id)
        yield f"  {ids[vertex.number]} {attributes(vertex.label, is_bold=vertex.is_bold)}"
    for source, target, label, is_exact, is_bold in edges:
        yield f"  {ids[source]} -> {ids[target]} {attributes(label, is_bold=is_bold, is_exact=is_exact)}"
    yield "}"


def mermaid_lines(vertices: Iterable[Vertex], edges: Iterable[Edge]) -> Iterator[str]:
    yield "flowchart LR"
    for vertex in vertices:
        yield f"  n{vertex.number}[{_mermaid_quoted(vertex.label)}]"
    for number, (source, target, label, is_exact, is_bold) in enumerate(edges):
        yield f"  n{source} {'-->' if is_exact else '-.->'}|{_mermaid_quoted(label)}| n{target}"
        if is_bold:
            yield f"  linkStyle {number} stroke-width:4px"


def _dot_quoted(text: str) -> str:
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _mermaid_quoted(text: str) -> str:
    return '"' + "".join(f"#{ord(mark)};" if mark in '"#<>&`%' else mark for mark in printable(text)) + '"'
