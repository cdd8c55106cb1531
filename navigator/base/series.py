"""Arrays as polars series."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from decoders.base.arrays import Array

if TYPE_CHECKING:
    import polars as pl


def nullable(values: Array, missing: Array) -> pl.Series:
    import polars as pl

    return pl.select(pl.when(pl.Series(~missing)).then(pl.Series(values))).to_series()


def texts_at(texts: Sequence[str | None], numbers: Array) -> pl.Series:
    """`texts[numbers]`, null for -1."""
    import polars as pl

    return pl.Series([*texts, None], dtype=pl.String).gather(numbers)


def signed(values: pl.Series) -> pl.Series:
    """Integers in a type in which a difference does not wrap round. Other values stay as they are."""
    import polars as pl

    def widened(dtype: Any, bits: Any) -> Any:
        return (
            pl.List(widened(dtype.inner, bits))
            if isinstance(dtype, pl.List)
            else bits
            if dtype.is_integer()
            else dtype
        )

    try:
        return values.cast(widened(values.dtype, pl.Int64))
    except pl.exceptions.InvalidOperationError:
        return values.cast(widened(values.dtype, pl.Int128))
