"""Pictures of the tables that have one. Each is drawn from the rows that its command prints."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from decoders.base.arrays import Array, largest
from navigator.base.units import counted, duration_text, seconds_text
from navigator.graph.flow_order import causal_order
from navigator.report.document.grids import shortened
from navigator.report.document.model import Arrow, Bucket, Diagram, Histogram, Step, Waterfall
from navigator.tables import Rows

MOST_STEPS, MOST_ARROWS = 36, 14
_LONGEST_STEPS = 10
Record = dict[str, Any]


def journey_picture(rows: Rows) -> Waterfall:
    def describe(row: Record) -> tuple[str, str, bool]:
        label = row["label"] + (f" ×{row['count']:,}" if row["count"] > 1 else "")
        return label, _joined(row["detail"], f"CPU {row['cpu']}", f"event {row['index']}"), False

    ends_ns, lengths_ns = _values(rows, "time_ns"), _values(rows, "delta_ns")
    how = "Each bar is the time from the event above to this one."
    return _waterfall(rows, ends_ns - lengths_ns, lengths_ns, describe, how, are_delays=True)


def call_picture(rows: Rows, name: str, end_ns: int) -> Waterfall:
    """An ISR or a DPC stands in a journey at its entry, so its own time would not show without its end."""
    picture, times_ns = journey_picture(rows), _values(rows, "time_ns")
    if (rest_ns := end_ns - int(times_ns[-1])) <= 0:
        return picture
    is_longest = all(rest_ns > step.length_ns for step in picture.steps)
    steps = [replace(step, is_longest=step.is_longest and not is_longest) for step in picture.steps]
    end = Step(f"{name} returns", "", picture.length_ns, rest_ns, is_longest=is_longest)
    caption = f"{picture.caption} The last step is no event: it comes from the call's duration."
    return Waterfall([*steps, end], caption, are_delays=True)


def path_picture(rows: Rows) -> Waterfall:
    def describe(row: Record) -> tuple[str, str, bool]:
        thread = None if row["tid"] is None else f"{row['process'] or 'thread'} {row['tid']}"
        return row["state"], _joined(thread, row["what"]), row["evidence"] != "exact"

    how = "Each bar is the time that the path spent in one state."
    starts_ns, lengths_ns = _values(rows, "start_ns"), _values(rows, "duration_ns")
    return _waterfall(rows, starts_ns, lengths_ns, describe, how, are_delays=False)


def _joined(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def _values(rows: Rows, name: str) -> Array:
    return rows.frame([column for column in rows.columns if column.name == name]).to_series().to_numpy()


def _waterfall(
    rows: Rows,
    starts_ns: Array,
    lengths_ns: Array,
    describe: Callable[[Record], tuple[str, str, bool]],
    how: str,
    *,
    are_delays: bool,
) -> Waterfall:
    """Of many steps, the longest stay, and each run of others becomes one bar. So the bars still add up."""
    count, origin_ns, shown = len(rows), int(starts_ns[0]), np.arange(len(rows))
    caption = f"{how} Time counts from {seconds_text(origin_ns)} s."
    if count > MOST_STEPS:
        longest = largest(lengths_ns, _LONGEST_STEPS)
        shown = np.unique(np.r_[0, longest, (longest - are_delays).clip(0), count - 1])
        shown = np.union1d(
            shown, shown[:-1][np.diff(shown) == 2] + 1
        )  # One step is no shorter for being folded.
        caption += (
            f" Of {count:,} steps, {count - len(shown):,} are folded; the {_LONGEST_STEPS} longest are not."
        )
    steps, slowest, following = [], int(lengths_ns.argmax()) if lengths_ns.any() else -1, 0
    for at, row in zip(shown.tolist(), rows.frame(rows=shown).to_dicts(), strict=True):
        if at > following:
            start_ns, length_ns = int(starts_ns[following]) - origin_ns, int(lengths_ns[following:at].sum())
            label = f"{counted(at - following, 'shorter step')} folded"
            steps.append(Step(label, "", start_ns, length_ns, left_out=at - following))
        label, detail, is_guess = describe(row)
        times_ns = int(starts_ns[at]) - origin_ns, int(lengths_ns[at])
        steps.append(Step(shortened(label), shortened(detail), *times_ns, is_guess, at == slowest))
        following = at + 1
    return Waterfall(steps, caption, are_delays)


def histogram_picture(rows: Rows, marked: str = "", marked_ns: int = -1) -> Histogram:
    buckets = [
        Bucket(row["from_ns"], row["to_ns"], row["count"], row["from_ns"] <= marked_ns < row["to_ns"])
        for row in rows.frame().to_dicts()
    ]
    total = sum(bucket.count for bucket in buckets)
    caption = f"{total:,} in all. The durations are on a logarithmic scale, and the counts on a linear one."
    if not buckets[0].from_ns:
        caption += " The first bucket is off that scale: it starts at zero."
    return Histogram(buckets, marked if any(bucket.is_marked for bucket in buckets) else "", caption)


def flow_picture(rows: Rows, marked: str = "") -> Diagram:
    def claim(row: Record) -> tuple[bool, bool, int]:
        return row["is_slowest"], marked in (row["source"], row["target"]), row["count"]

    records = rows.frame().to_dicts()
    most = sorted(range(len(records)), key=lambda at: claim(records[at]), reverse=True)[:MOST_ARROWS]
    drawn = [records[at] for at in sorted(most)]
    names = list(dict.fromkeys(row[end] for row in drawn for end in ("source", "target")))
    order = causal_order((names.index(row["source"]), names.index(row["target"])) for row in drawn)
    boxes = [names[at] for at in order]
    arrows = [
        Arrow(
            boxes.index(row["source"]),
            boxes.index(row["target"]),
            [
                f"{row['kind']} ×{row['count']:,}",
                *(
                    f"{key} {duration_text(row[f'{key}_ns'])}"
                    for key in ("p50", "p99")
                    if row["p50_ns"] is not None
                ),
                *([row["evidence"]] if row["guessed"] else []),
            ],
            row["guessed"] > 0,
            row["is_slowest"],
        )
        for row in drawn
    ]
    caption = ["An arrow leads from causes to their effects, with the number of links and their delay."]
    if any(arrow.is_guess for arrow in arrows):
        caption.append("A dashed one has links that are guesses.")
    if any(arrow.is_slowest for arrow in arrows):
        caption.append("The thick one is the slowest, by p99.")
    if left_out := len(records) - len(drawn):
        caption.append(f"Of {len(records):,} arrows, {left_out:,} with fewer links are not drawn.")
    return Diagram(boxes, arrows, boxes.index(marked) if marked in boxes else None, " ".join(caption))


def nesting_picture(rows: Rows) -> Diagram | None:
    """Of `spans --tree`, whose rows are depth first. It draws the longest paths from their roots."""
    depths, totals_ns = _values(rows, "depth").tolist(), np.nan_to_num(_values(rows, "total_ns"))
    parents, above = [], list[int]()
    for at, depth in enumerate(depths):
        above[depth:] = [at]
        parents.append(above[-2] if depth else -1)
    children: set[int] = set()
    for at in np.argsort(-totals_ns, kind="stable")[: np.count_nonzero(totals_ns)].tolist():
        needed = set()
        while parents[at] >= 0 and at not in children:
            needed.add(at)
            at = parents[at]
        if len(children) + len(needed) <= MOST_ARROWS:
            children |= needed
    if not children:
        return None
    shown = sorted(children | {parents[at] for at in children})
    records = dict(zip(shown, rows.frame(rows=np.array(shown)).to_dicts(), strict=True))
    arrows = [
        Arrow(
            shown.index(parents[at]),
            shown.index(at),
            [f"×{row['count']:,}", *([] if row["total_ns"] is None else [duration_text(row["total_ns"])])],
            row["guessed"] > 0,
            is_slowest=False,
        )
        for at, row in records.items()
        if at in children
    ]
    caption = ["An arrow leads from spans to those inside them, with their number and their total time."]
    if any(arrow.is_guess for arrow in arrows):
        caption.append("A dashed one is a guess.")
    if left_out := len(rows) - len(shown):
        caption.append(
            f"Of {len(rows):,} paths of names, {left_out:,} are shorter or stand alone, and are not drawn."
        )
    return Diagram([row["name"] for row in records.values()], arrows, None, " ".join(caption))
