"""The parts about one activity or span: its journey, its chain, the durations of its like, and their flow."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from decoders.base.errors import UsageError
from navigator.base.units import counted, duration_text
from navigator.graph import kinds
from navigator.model import Model
from navigator.query.syntax import quote
from navigator.report.document.examples import Example
from navigator.report.document.grids import shortened
from navigator.report.document.model import Part
from navigator.report.document.pictures import call_picture, flow_picture, histogram_picture
from navigator.report.document.table_parts import Tables, sentences
from navigator.report.phrases import listed
from navigator.tables import ask
from navigator.tables.shared import chain as chains
from navigator.tables.shared.chain_trees import chain_tree, span_chain_tree
from navigator.tables.shared.span_chain import SpanChain
from navigator.tables.shared.span_ids import span_subject
from navigator.tables.shared.span_remarks import GUESSED_NESTING, span_choice_remarks
from navigator.tables.shared.steps import journey_rows, span_journey

_CHAIN_NODES = 40
_CHAIN_LINES = 200
_JOURNEY_EVENTS = 50_000
_LISTED_GUESSES = 6


def journey_part(tables: Tables, example: Example, why: str = "") -> Part:
    """It is whole, whatever the filter, since a step that is left out would hide where the time went."""
    model, node = tables.selection.model, example.node
    lead, title = " ".join(filter(None, [why, *_description(model, example)])), f"Journey of {example.title}"
    asked, graph, draw = ask("journey", activity=example.id), model.graph, None
    if node < 0:
        size = len(span_journey(model, example.span))
    else:
        size = len(graph.events(node)) + len(graph.links(node, backward=True))
    if size > _JOURNEY_EVENTS:
        lead += f" With {size:,} events and links it is too long to draw. The command prints it."
        return Part("journey", title, lead, command=tables.commands.line(asked.words))
    if node >= 0 and graph.kind[node] in (kinds.ISR, kinds.DPC):
        draw = partial(call_picture, name=example.name, end_ns=int(graph.end_ns(np.array([node]))[0]))
    part = tables.whole().part(asked, title, lead, draw)
    if node >= 0:
        return replace(part, remarks=[*_guessed_links(model, node), *part.remarks])
    in_the_title = sentences(span_choice_remarks(model, example.span))
    return replace(part, remarks=[remark for remark in part.remarks if remark not in in_the_title])


def _guessed_links(model: Model, node: int) -> list[str]:
    """A journey has the events of causes, and is only as sure as the links to those."""
    graph, nodes = model.graph, sorted({row.node for row in journey_rows(model, node)} - {-1})
    links = np.concatenate([graph.links(each, backward=True) for each in (node, *nodes)])
    links = links[np.isin(graph.source[links], nodes) & (graph.link_evidence(links) > 0)]
    names = [*model.names.group_names, "(no events)"]
    ends = (model.names.groups(end[links]).tolist() for end in (graph.source, graph.target))
    guesses = dict.fromkeys(zip(*ends, graph.link_evidence(links).tolist(), strict=True))
    texts = [
        f"{names[one]} → {names[other]} ({kinds.EVIDENCE[evidence]})" for one, other, evidence in guesses
    ]
    return [f"Links on this journey that are guesses: {listed(texts, _LISTED_GUESSES)}."] if texts else []


def _description(model: Model, example: Example) -> list[str]:
    if example.duration_ns < 0:
        return ["Its duration is not known, since the trace lacks its start or its end."]
    texts = [f"It took {duration_text(example.duration_ns)}."]
    if example.span >= 0:
        spans, which = model.graph.spans, np.array([example.span])
        if about := span_subject(model, example.span):
            texts.append(f"It is about {about}.")
        if spans.is_assumed(which)[0]:
            doubt = ", and likely false" if spans.is_doubtful(which)[0] else ""
            texts.append(f"The pairing of its Start and Stop is a guess{doubt}.")
    return texts


def histogram_part(tables: Tables, example: Example, why: str = "") -> Part:
    table = "spans" if example.span >= 0 else "activities"
    marked = f"{example.title}, at {duration_text(example.duration_ns)}"
    return tables.narrowed(f"name == {quote(example.name)}").part(
        ask(table, histogram=True),
        f"Durations of {example.name}",
        why,
        partial(histogram_picture, marked=marked, marked_ns=example.duration_ns),
    )


def flow_part(tables: Tables, example: Example | None) -> Part:
    """What leads to the example's like. Failing that, all links of the selection, or else its nesting."""
    draw = partial(flow_picture, marked=example.name if example else "")
    if example and example.node >= 0 and example.name:
        alike = tables.narrowed(f"name == {quote(example.name)}")
        if (part := alike.part(ask("flow", causes=True), f"Flow into {example.name}", draw=draw)).grid:
            return part
    title = "Flow of the selected activities" if tables.selection.is_narrowed else "Flow of all activities"
    part = tables.part(ask("flow"), title, draw=draw)
    if not part.grid and len(tables.selection.model.graph.spans):
        nested = tables.part(ask("spans", tree=True), "Flow of spans", "Nothing links them, but they nest.")
        return nested if nested.picture else part
    return part


def chain_part(tables: Tables, example: Example, links: str | None) -> Part:
    model, words = tables.selection.model, ["chain", "-a", example.id]
    if example.node < 0:
        if links is not None:
            raise UsageError("--links does not go with a span, whose chain is its parents and children")
        nested = SpanChain.of(model, example.span, most=_CHAIN_NODES)
        lines, shown, total = list(span_chain_tree(nested)), len(nested.spans), nested.total
        has_guess = model.nesting.is_guess[nested.spans].any()
        noun, remarks = "span", sentences([GUESSED_NESTING] if has_guess else [])
    else:
        whole = chains.chain(model, example.node, wanted=None if links is None else kinds.link_set(links))
        found = chains.narrowed(model, whole, None, _CHAIN_NODES)
        lines, shown, total = list(chain_tree(model, found)), len(found.nodes), len(whole.nodes)
        has_guess = model.graph.link_evidence(found.links).any()
        noun, remarks = "activity", ["~ marks a link that is a guess."] if has_guess else []
        words += [] if links is None else ["--links", links]
    if shown < total:
        words += ["--limit", str(_CHAIN_NODES)]
        remarks.insert(0, f"Of {counted(total, noun)}, the {total - shown:,} furthest are left out.")
    if len(lines) > _CHAIN_LINES:
        remarks.insert(0, f"The last {len(lines) - _CHAIN_LINES:,} of {len(lines):,} lines are left out.")
    lines = list(map(shortened, lines[:_CHAIN_LINES]))
    return Part(
        "chain",
        f"Chain of {example.title}",
        lines=lines,
        remarks=remarks,
        command=tables.commands.line(words),
    )
