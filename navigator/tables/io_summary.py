"""I/O by file, process, kind or disk."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array
from decoders.etl.layout import NO_ID
from navigator.base.series import nullable, texts_at
from navigator.base.value_types import ValueType
from navigator.model import Model
from navigator.query import Selection
from navigator.query.operations import select_operations
from navigator.system.io.combined import all_io, issuing_processes
from navigator.system.io.operations import KIND_NAMES, LEVEL_NAMES, LEVEL_OF_KIND, Kind
from navigator.tables import Column, Parameter, Rows, Table, Takes
from navigator.tables.shared.calls import MACHINE
from navigator.tables.shared.operations import (
    SHORT_NAME,
    gap_remarks,
    no_operations_reason,
    process_texts,
    short_names,
    watch_remarks,
    watching,
)

if TYPE_CHECKING:
    import polars as pl

_BY = Parameter(
    "by", Takes.CHOICE, "Sum the operations by this.", "file", choices=("file", "process", "kind", "disk")
)
_FLUSHES = "a disk's flushes are of no one file, so they count in the row that has none"


def make(selection: Selection, by: str) -> Rows:
    """The disks' rows come first, and within a level those that took the most time."""
    import polars as pl

    model, which = selection.model, select_operations(selection)
    io, empty = all_io(model), no_operations_reason(model)
    own = io.operations
    if by == "disk":
        empty = "only disk operations have a disk, and none is selected" if len(which) else empty
        which = which[own.kind[which] < Kind.HARD_FAULT]
    is_watch = watching(model, which) & (by != "kind")
    level, machine = LEVEL_OF_KIND[own.kind[which]], model.timeline.machine(own.rows[which])
    group = (_keys(model, by, which) * model.timeline.machines + machine) * len(LEVEL_NAMES) + level
    frame = pl.DataFrame(
        {
            "group": group,
            "first": which,
            "level": level,
            "bytes": nullable(own.bytes[which], own.bytes[which] < 0),
            "ns": nullable(own.duration_ns[which], (own.duration_ns[which] < 0) | is_watch),
        }
    )
    ns = pl.col("ns")
    sums = (
        frame.group_by("group")
        .agg(
            pl.first("first", "level"),
            count=pl.len(),
            bytes=pl.when(pl.col("bytes").count() > 0).then(pl.sum("bytes")),
            total_ns=pl.when(ns.count() > 0).then(ns.sum()),
            max_ns=ns.max(),
            timed=ns.count(),
            ascending=ns.drop_nulls().sort(),
        )
        .with_columns(p50_ns=_percentile(50), p99_ns=_percentile(99))
        .sort("level", "total_ns", "count", "first", descending=[False, True, True, False], nulls_last=True)
    )
    levels = sums["level"].to_numpy()
    labels = _labels(model, by, sums["first"].to_numpy())
    groups = sums["group"].to_numpy()
    sums = sums.select("count", "bytes", "total_ns", "p50_ns", "p99_ns", "max_ns")
    return Rows.of_frame(
        sums.with_columns(level=texts_at(LEVEL_NAMES, levels), **labels),
        lambda at: io.events(which[group == groups[at]]),
        empty=empty,
        remarks=[*gap_remarks(model, which), *watch_remarks(int(is_watch.sum()), "the times")],
        asides=[_FLUSHES] if by == "file" and (own.kind[which] == Kind.FLUSH).any() else [],
        hidden=["level"] if by in ("kind", "disk") else [],
    )


def _percentile(percent: int) -> pl.Expr:
    """By nearest rank."""
    import polars as pl

    rank = (pl.col("timed").cast(pl.Int64) * percent + 99) // 100 - 1
    return pl.col("ascending").list.get(rank, null_on_oob=True)


def _keys(model: Model, by: str, which: Array) -> Array:
    own = all_io(model).operations
    if by == "process":
        return np.asarray((issuing_processes(model, own, which).astype(np.int64) + 1) << 32 | own.pid[which])
    return {"file": own.file, "kind": own.kind, "disk": own.disk}[by][which].astype(np.int64)


def _labels(model: Model, by: str, firsts: Array) -> dict[str, pl.Series]:
    """From one operation of each row."""
    import polars as pl

    io, labels = all_io(model), {}
    own = io.operations
    if model.timeline.machines > 1:
        labels["machine"] = pl.Series(model.timeline.machine(own.rows[firsts]))
    match by:
        case "file":
            labels["file"] = texts_at(io.paths, own.file[firsts])
            labels["short_name"] = short_names(labels["file"]).fill_null("(no file)")
        case "process":
            labels["process"] = process_texts(model, firsts)
            labels["pid"] = nullable(own.pid[firsts], own.pid[firsts] == NO_ID)
        case "kind":
            labels["kind"] = texts_at(KIND_NAMES, own.kind[firsts])
        case _:
            labels["disk"] = nullable(own.disk[firsts], own.disk[firsts] < 0)
    return labels


TABLE = Table(
    "io_summary",
    "Sum I/O operations by file, process, kind or disk.",
    make,
    [
        MACHINE,
        Column("level", ValueType.CODE, "disk, hard-fault or file. One read can count at each of them."),
        Column("kind", ValueType.CODE, "With --by kind."),
        Column("disk", ValueType.INTEGER, "With --by disk."),
        Column("process", ValueType.TEXT, "With --by process: the issuer."),
        Column("pid", ValueType.INTEGER, "Its ID."),
        SHORT_NAME,
        Column("count", ValueType.COUNT, "Operations."),
        Column("bytes", ValueType.COUNT, "What they read and wrote."),
        Column("total_ns", ValueType.DURATION, "The sum of their durations, which may overlap."),
        Column("p50_ns", ValueType.DURATION, "The median duration."),
        Column("p99_ns", ValueType.DURATION, "The 99th percentile."),
        Column("max_ns", ValueType.DURATION, "The longest."),
        Column("file", ValueType.TEXT, "With --by file. Null for flushes, and where the trace names none."),
    ],
    key=["machine", "level", "kind", "disk", "process", "pid", "file"],
    parameters=[_BY],
    has_own_columns=True,
    variant_of="io",
    chosen_by=[_BY],
    examples=['etwnav io dotnet-x64.etl.zip -f "kind == write" --by file'],
)
