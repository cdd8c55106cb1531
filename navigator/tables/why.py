"""The steps that make the selected activities slower than the others of their name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from decoders.base.arrays import Array, groups
from navigator.base.percentiles import percentiles
from navigator.base.units import duration_text
from navigator.base.value_types import ValueType
from navigator.graph.cpu_time import cpu_holders
from navigator.model import Model
from navigator.query import Selection
from navigator.tables import Column, Rows, Table
from navigator.tables.shared.remarks import drop_remarks, guess_remarks, trail_remarks
from navigator.tables.shared.selected import journey_nodes
from navigator.tables.shared.steps import Steps, steps

SAMPLE = 100_000
"""Past this many activities on either side, an evenly spaced sample stands for them."""


@dataclass(frozen=True)
class _Claim:
    """A step that stands out. `end_rows` and `delta_ns` are its cases."""

    row: dict[str, Any]
    events: Array
    end_rows: Array
    delta_ns: Array


def make(selection: Selection) -> Rows:
    """Worst first. A step is claimed only where its median exceeds twice the others' 95th percentile."""
    import polars as pl

    model, nodes = selection.model, journey_nodes(selection)
    name_of = model.names.all_groups
    unselected = np.ones(len(name_of), np.bool_)
    unselected[nodes] = False
    claims, compared, slower_ns = [], False, 0
    for name, at in groups(name_of[nodes]):
        if len(others := np.flatnonzero(unselected & (name_of == name))):
            slow, usual = _sample(nodes[at]), _sample(others)
            claims += _claims(steps(model, slow), steps(model, usual))
            compared, slower_ns = (
                True,
                max(slower_ns, _median_length_ns(model, slow) - _median_length_ns(model, usual)),
            )
    explained_ns = sum(claim.row["extra_ns"] for claim in claims)
    remark = _remark(len(nodes), compared, explained_ns, slower_ns)
    claims.sort(key=lambda claim: -claim.row["extra_ns"])
    if claims:
        claims[0].row["held_by"] = _held_by(model, claims[0].end_rows, claims[0].delta_ns)
    return Rows.of_frame(
        pl.DataFrame([claim.row for claim in claims], TABLE.schema),
        lambda at: claims[at].events,
        empty="",
        remarks=[
            *filter(None, [remark]),
            *drop_remarks(model, nodes),
            *guess_remarks(model, nodes),
            *trail_remarks(model, nodes),
        ],
    )


def _remark(selected: int, compared: bool, explained_ns: int, slower_ns: int) -> str | None:
    if not selected:
        return "the filter selects no activity"
    if not compared:
        return "the filter leaves no other activity of their name to compare with"
    if not explained_ns:
        return "no step of the selected activities stands out from the others of their name"
    if 2 * explained_ns < slower_ns:
        explained, slower = duration_text(explained_ns), duration_text(slower_ns)
        return f"these steps explain {explained} of {slower}: the selection may mix several causes"
    return None


def _median_length_ns(model: Model, nodes: Array) -> int:
    return int(np.median(model.graph.end_ns(nodes) - model.graph.start_ns(nodes)))


def _sample(nodes: Array) -> Array:
    return nodes if len(nodes) <= SAMPLE else nodes[np.arange(SAMPLE) * len(nodes) // SAMPLE]


def _claims(slow: Steps, usual: Steps) -> list[_Claim]:
    delays = {usual.names[key]: usual.delta_ns[at] for key, at in groups(usual.key)}
    claims = []
    for key, at in groups(slow.key):
        step, (median,) = slow.names[key], percentiles(slow.delta_ns[at], (50,))
        # A step that no other took is measured against their ways to the same event, or else all their steps.
        same_end = [delays[name] for name in delays if name.endswith(step[step.rindex(" → ") :])]
        baseline = delays[step] if step in delays else np.concatenate(same_end or [usual.delta_ns])
        typical, high = percentiles(baseline, (50, 95))
        if median is not None and typical is not None and high is not None and median > 2 * high:
            row: dict[str, Any] = {
                "step": step,
                "typical_ns": typical,
                "selected_ns": median,
                "extra_ns": median - typical,
            }
            row |= {"count": len(at), "held_by": None}
            claims.append(_Claim(row, slow.events(step), slow.end_row[at], slow.delta_ns[at]))
    return claims


def _held_by(model: Model, end_rows: Array, delta_ns: Array) -> str | None:
    """Who had the CPU on which the step ended, for how much of the step."""
    if not model.graph.kernel_count:
        return None
    end_ns = model.graph.standing_ns(end_rows)
    holders = cpu_holders(model.graph, model, model.timeline.lane(end_rows), end_ns - delta_ns, end_ns)
    shares = [(name, time_ns / int(delta_ns.sum())) for name, time_ns in holders[:3]]
    return ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= 0.05) or None


TABLE = Table(
    "why",
    "Find the steps that make the selected activities slower than others of their name.",
    make,
    [
        Column("step", ValueType.TEXT, "From one event to the next."),
        Column("typical_ns", ValueType.DURATION, "Its median in the other activities."),
        Column("selected_ns", ValueType.DURATION, "Its median in the selected ones."),
        Column("extra_ns", ValueType.DURATION, "The difference."),
        Column("count", ValueType.COUNT, "How often the selected journeys took it."),
        Column("held_by", ValueType.TEXT, "For the worst step: what had the CPU meanwhile."),
    ],
    key=["step"],
    needs_filter=True,
    examples=['etwnav why lab.etl -f "name == TxPacket and duration > 1ms"'],
)
