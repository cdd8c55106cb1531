"""What tables say about nested spans."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct
from navigator.base.units import counted, duration_text
from navigator.graph.spans.sums import side_by_side_ns
from navigator.model import Model
from navigator.tables.shared.span_ids import first_row, span_id, span_name

GUESSED_NESTING = "~ marks nesting that is a guess, since no ID gives it"


def span_choice_remarks(model: Model, span: int) -> list[str]:
    """Which span `-a` was taken for, and how to ask for what else its Start is in."""
    remark = f"this is {span_name(model, span)} {span_id(model, span)}"
    if (node := model.graph.node_at(first_row(model, span))) >= 0:
        remark += f"; -a {model.names.short(node)} gives the {model.names.name(node)} that it starts in"
    return [remark]


def side_by_side_remarks(model: Model, which: Array) -> list[str]:
    if not (extra_ns := side_by_side_ns(model.graph.spans, model.nesting, which)):
        return []
    return [
        f"some children ran side by side, so self times add up to {duration_text(extra_ns)} more than "
        "the totals above them"
    ]


def span_step_remarks(model: Model, which: Array) -> list[str]:
    """What the steps of spans with no activity rest on."""
    if not len(which):
        return []
    spans, holds_thread, remarks = model.graph.spans, model.nesting.holds_thread[which], []
    if holds_thread.any():
        remarks.append("with no activity ID, what the thread does inside a span is assumed to be part of it")
    if len(apart := which[~holds_thread & (spans.duration_ns[which] >= 0)]):
        names = [spans.names[name] for name in distinct(spans.name[apart])]
        others = f" and of {counted(len(names) - 1, 'other name')}" if names[1:] else ""
        remarks.append(f"spans of {names[0]}{others} are asynchronous, so nothing is known to be inside them")
    if doubtful := np.count_nonzero(spans.is_doubtful(which)):
        remarks.append(f"pairs that may be false, since most of their name found no partner: {doubtful:,}")
    return remarks
