"""Many lines of text, each made of the same pieces. They are joined with polars, or for a few without it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from decoders.base.arrays import Array

if TYPE_CHECKING:
    import polars as pl


class Piece(NamedTuple):
    where: Array
    """Which lines have it."""
    text: str | Sequence[str] = ""
    """A text for them all, or a list from which `numbers` picks."""
    numbers: Array | None = None
    """One for each line. After a single text, they are written out."""


def spelled(where: Array, values: Array, spell: Callable[[Any], str]) -> Piece:
    """`values` has one for each line of `where`. Each different one is spelled once."""
    different, which = np.unique(values, return_inverse=True)
    numbers = np.zeros(len(where), np.int64)
    numbers[where] = which
    return Piece(where, list(map(spell, different.tolist())), numbers)


def joined(pieces: Sequence[Piece]) -> Array:
    """As an array of Python's strings."""
    lines = np.full(len(pieces[0].where), "", object)
    for where, text, numbers in pieces:
        if numbers is None:
            lines[where] += text
        elif where.any():
            chosen = numbers[where].tolist()
            parts = [f"{text}{n}" for n in chosen] if isinstance(text, str) else [text[n] for n in chosen]
            lines[where] += np.array(parts, object)
    return lines


def joined_series(pieces: Sequence[Piece]) -> pl.Series:
    import polars as pl

    parts = [pl.lit(pl.repeat("", len(pieces[0].where), eager=True))]
    for where, text, numbers in (piece for piece in pieces if piece.where.any()):
        if numbers is None:
            own = [pl.lit(text)]
        elif isinstance(text, str):
            own = [pl.lit(text), pl.lit(pl.Series(numbers))]
        else:
            own = [pl.lit(pl.Series(text, dtype=pl.String).gather(numbers))]
        parts += own if where.all() else [pl.when(pl.Series(where)).then(part) for part in own]
    return pl.select(pl.concat_str(parts, ignore_nulls=True)).to_series()
