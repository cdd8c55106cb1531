"""Fields that count clock ticks, as times: a moment on the trace's own axis, or a length."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array, groups
from decoders.etl.clock import SECOND_NS, Clock
from decoders.schemas.model import Ticks
from navigator.base.units import duration_text, seconds_text
from navigator.index.merge import clocks_of
from navigator.index.timeline import Timeline

if TYPE_CHECKING:
    import polars as pl

_MOST_NS = 86_400 * SECOND_NS
"""A moment this far from its event, or a length this long, is unset, damaged or on another clock."""
_POWERS_OF_TEN = 10 ** np.arange(19)


def tick_label(timeline: Timeline, row: int, kind: Ticks, ticks: int) -> str | None:
    """One value's label. `tick_labels` gives the same for many, but needs polars."""
    (ns,), (known,) = ticks_to_ns(timeline, np.array([row]), kind, np.array([ticks]))
    if not known:
        return None
    return f"{seconds_text(int(ns))} s" if kind is Ticks.MOMENT else duration_text(int(_three_digits(ns)))


def tick_labels(timeline: Timeline, rows: Array, kind: Ticks, ticks: pl.Series) -> pl.Series:
    """A label for the value of each of these events, or null."""
    import polars as pl

    ns, known = ticks_to_ns(timeline, rows, kind, ticks.fill_null(0).to_numpy())
    known &= ticks.is_not_null().to_numpy()
    if kind is Ticks.MOMENT:
        seconds, fraction = np.divmod(abs(ns), SECOND_NS)
        sign = pl.when(pl.Series(ns < 0)).then(pl.lit("-")).otherwise(pl.lit(""))
        digits = pl.lit(pl.Series(fraction + SECOND_NS)).cast(pl.String).str.slice(1)
        texts = pl.concat_str(sign, pl.lit(pl.Series(seconds)), pl.lit("."), digits, pl.lit(" s"))
    else:
        lengths, numbers = np.unique(_three_digits(ns), return_inverse=True)
        texts = pl.lit(pl.Series(map(duration_text, lengths.tolist()), dtype=pl.String).gather(numbers))
    return pl.select(pl.when(pl.Series(known)).then(texts)).to_series()


def ticks_to_ns(timeline: Timeline, rows: Array, kind: Ticks, ticks: Array) -> tuple[Array, Array]:
    """The times, and which of them can be believed."""
    headers, ticks = [file.header for file in timeline.files], ticks.astype(np.int64)
    ns, known = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.bool_)
    clocks = clocks_of(headers)
    for file, at in groups(timeline.file[rows]):
        if kind is Ticks.MOMENT:
            clock, shift_ns = clocks[file]
            ns[at] = clock.to_ns(ticks[at]) + shift_ns
            known[at] = (ticks[at] > 0) & (abs(ns[at] - timeline.time_ns[rows[at]]) < _MOST_NS)
        elif frequency := headers[file].counter_frequency:
            ns[at] = Clock(0, frequency).to_ns(ticks[at])
            known[at] = (ticks[at] >= 0) & (ns[at] < _MOST_NS)
    return np.where(known, ns, 0), known


def _three_digits(ns: Array) -> Array:
    """All that `duration_text` shows, so that few distinct lengths are left to spell out."""
    step = _POWERS_OF_TEN[np.maximum(np.searchsorted(_POWERS_OF_TEN, ns, "right") - 3, 0)]
    return (ns + step // 2) // step * step
