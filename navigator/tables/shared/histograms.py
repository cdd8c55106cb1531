"""Durations counted in buckets that are equally wide on a logarithmic scale."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from decoders.base.arrays import Array
from navigator.base.value_types import ValueType
from navigator.tables import Audience, Column, Parameter, Rows, Takes

_EDGES_NS = np.array([0, *(step * 10**power for power in range(17) for step in (10, 16, 25, 40, 63))])
"""Five to a decade: the preferred numbers of the series R5."""
_BAR_CELLS = 40

HISTOGRAM = Parameter("histogram", Takes.NOTHING, "Counts by duration, in five buckets to a power of ten.")
BUCKET_COLUMNS = [
    Column("from_ns", ValueType.DURATION, "They take at least this long."),
    Column("to_ns", ValueType.DURATION, "They take less than this."),
    Column("count", ValueType.COUNT, "How many do."),
    Column("share", ValueType.TEXT, audience=Audience.PEOPLE),
]


def bucket_rows(durations_ns: Array, events_of: Callable[[Array], Array], **others: Any) -> Rows:
    """From the first bucket in use to the last. `events_of` takes a mask over the durations."""
    import polars as pl

    buckets = _EDGES_NS[:-1].searchsorted(durations_ns, "right") - 1
    counts = np.bincount(buckets)
    shown = np.arange(buckets.min(initial=len(counts)), len(counts))
    frame = pl.DataFrame({"from_ns": _EDGES_NS[shown], "to_ns": _EDGES_NS[shown + 1], "count": counts[shown]})
    cells = (pl.col("count") * _BAR_CELLS / pl.col("count").max()).ceil().cast(pl.Int64)
    frame = frame.with_columns(share=pl.lit("█" * _BAR_CELLS).str.head(cells))
    return Rows.of_frame(frame, lambda at: events_of(buckets == shown[at]), **others)
