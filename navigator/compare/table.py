"""A comparison as the rows of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from decoders.base.errors import UsageError
from navigator.base.units import counted, duration_text
from navigator.base.value_types import ValueType
from navigator.compare.change import SIDES, Change
from navigator.compare.explaining import explained
from navigator.compare.judging import judged
from navigator.compare.matching import have_rows_in_common, matched_changes
from navigator.compare.measures import Measures
from navigator.compare.phrases import suspicion
from navigator.compare.ranking import ranked
from navigator.compare.recording import SLICE
from navigator.tables import Column, Rows
from navigator.tables.core.rows import no_events

COLUMNS = [
    Column("table", ValueType.CODE, "The command whose row this is."),
    Column("name", ValueType.TEXT, "The values of its key columns."),
    Column(
        "metric", ValueType.CODE, "p50_ns, p99_ns, mean_ns, per_second, ns_per_second or bytes_per_second."
    ),
    Column("before", ValueType.ANY, "Null if that trace has no such row."),
    Column("after", ValueType.ANY, "Likewise."),
    Column("change", ValueType.PERCENT, "In percent of before. Null if there was nothing to grow from."),
    Column("verdict", ValueType.CODE, "worse, better, same, new or gone."),
    Column(
        "support",
        ValueType.CODE,
        "clear, small, within spread, too few, lost events, partial trace or other mix.",
    ),
    Column("step", ValueType.TEXT, "For a span that changed, and for that step: the step that explains it."),
    Column("explains", ValueType.TEXT, "For such a step: the span."),
    Column("area", ValueType.CODE, "Which of the table's comparisons this is."),
    Column("unit", ValueType.CODE, "Of before and after: ns, 1/s, ns/s or B/s."),
    Column("samples_before", ValueType.COUNT, "How many samples the figure rests on."),
    Column("samples_after", ValueType.COUNT, "Likewise."),
    Column("evidence", ValueType.CODE, "exact, or assumed if any sample rests on a guess."),
]


@dataclass(frozen=True, eq=False)
class Comparison:
    before: Measures
    after: Measures
    changes: list[Change]
    """Those that matter most come first."""
    remarks: list[str]

    @classmethod
    def of(cls, before: Measures, after: Measures) -> Comparison:
        changes, remarks = matched_changes(before, after)
        changes = judged(changes)
        for side, own in zip(SIDES, (before, after), strict=True):
            shared = set(before.remarks) & set(after.remarks)
            remarks += [text if text in shared else f"{side}: {text}" for text in own.remarks]
            if own.lost_events:
                remarks.append(
                    f"the trace {side} lost about {counted(own.lost_events, 'event')}, "
                    "so no difference that they could explain is called a change"
                )
            if own.why_partial and not before.why_partial == after.why_partial == SLICE:
                remarks.append(
                    f"the trace {side} is {own.why_partial}, so having less of a thing is no change"
                )
        if not changes:
            remarks.append("nothing was compared: the traces, as filtered, recorded nothing of the same kind")
        changes = ranked(changes, explained(changes))
        return cls(before, after, changes, list(dict.fromkeys([*suspicion(changes), *remarks])))

    def check_for_gate(self, *, is_filtered: bool) -> None:
        """A gate must not pass what it could not judge at all."""
        if not have_rows_in_common(self.changes):
            cause = (
                "the filter leaves nothing to compare" if is_filtered else "the traces have no row in common"
            )
            raise UsageError(f"{cause}, so --fail-over would pass whatever happened")

    def rows(self) -> Rows:
        import polars as pl

        schema = {column.name: column.type.dtype or pl.Float64() for column in COLUMNS}
        lengths = [duration_text(each.length_ns) for each in (self.before, self.after)]
        differ = not 0.8 < self.before.length_ns / max(self.after.length_ns, 1) < 1.25
        return Rows.of_frame(
            pl.DataFrame(list(map(_record, self.changes)), schema, orient="row"),
            no_events,
            empty="",
            remarks=self.remarks,
            asides=[f"rates are over {lengths[0]} before and {lengths[1]} after"] if differ else [],
            columns=COLUMNS,
            key=["table", "area", "name", "metric"],
            event_count="",
        )

    def in_order_of(self, rows: Rows) -> list[Change]:
        """`rows` are this comparison's, perhaps sorted."""
        return list(self.changes) if rows.order is None else [self.changes[at] for at in rows.order.tolist()]


def compare(before: Measures, after: Measures) -> Rows:
    """Every figure of both traces with its verdict, in the columns of `COLUMNS`. The worst comes first.

    The rows have no events of their own, since they are of two traces: `events_behind` finds those.
    """
    return Comparison.of(before, after).rows()


def check_sort(keys: Sequence[str]) -> None:
    """Refuses a wrong `--sort` before any trace is read."""
    rows = Rows(0, {}, no_events, columns=COLUMNS)
    for key in keys:
        rows.sort_key(key)


def _record(change: Change) -> tuple[Any, ...]:
    return (
        change.area.table.command,
        change.name,
        change.metric.name,
        *(None if value is None else round(float(value), 6) for value in (change.before, change.after)),
        change.percent,
        change.verdict.value,
        change.support.value,
        change.step,
        change.explains,
        change.area.name,
        change.metric.unit,
        *(side.samples(change.metric) for side in change.sides),
        "assumed" if change.is_assumed else "exact",
    )
