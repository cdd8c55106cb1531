"""Columns that are not one plain array: coded and sparse ones, and those that are still growing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from decoders.base.arrays import Array, find, is_among, take
from decoders.base.tables import array_record


class _Indexed(NDArrayOperatorsMixin):
    """Indexing reads only the rows that are asked for. Any other use as an array makes the whole of it."""

    def __getitem__(self, rows: Any) -> Any:
        raise NotImplementedError

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*(own[:] if own is self else own for own in inputs), **options)


@array_record
class CodedColumn(_Indexed):
    """Each row holds the number of one of a few values."""

    values: Array
    codes: Array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        return self.values.take(self.codes[rows])

    def is_in(self, wanted: Any) -> Array:
        """A mask of the rows that have one of these values."""
        return is_among(self.codes, np.isin(self.values, wanted))


@array_record
class SparseColumn(_Indexed):
    """Numbers that are -1 in all but these ascending rows."""

    rows: Array
    values: Array
    length: int

    @classmethod
    def of(cls, dense: Array) -> SparseColumn:
        rows = np.flatnonzero(dense >= 0).astype(np.int32)
        return cls(rows, dense[rows], len(dense))

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: Any) -> Any:
        if not isinstance(rows, slice):
            wanted = np.atleast_1d(rows)
            if wanted.dtype == np.bool_:
                wanted = np.flatnonzero(wanted)
            found = take(self.values, find(self.rows, np.where(wanted < 0, wanted + self.length, wanted)))
            return found if np.ndim(rows) else found[0]
        start, stop, step = rows.indices(self.length)
        if step != 1:
            return self[np.arange(start, stop, step)]
        inside = slice(*self.rows.searchsorted(np.array([start, stop], self.rows.dtype)))
        dense = np.full(max(stop - start, 0), -1, self.values.dtype)
        dense[self.rows[inside] - start] = self.values[inside]
        return dense


class GrowingColumn(Protocol):
    def append(self, values: Array) -> None: ...

    def finish(self) -> Array:
        """All that was appended, which must be at least one array, though it may be empty."""


class MemoryColumn:
    """A growing column of the widest type that was appended."""

    def __init__(self) -> None:
        self._blocks: list[Array] = []

    def append(self, values: Array) -> None:
        self._blocks.append(values)

    def finish(self) -> Array:
        blocks, self._blocks = self._blocks, []
        return np.concatenate(blocks)


def append_to(columns: Sequence[GrowingColumn], values: Sequence[Array]) -> None:
    for column, own in zip(columns, values, strict=True):
        column.append(own)


def finished(columns: Sequence[GrowingColumn]) -> list[Array]:
    return [column.finish() for column in columns]
