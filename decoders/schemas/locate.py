"""Finds where the fields lie in many payloads of one type.

The walk goes field by field, and each step moves every event's cursor at once in NumPy, so nothing has to
be compiled. It follows the same rules as the reader in `decode.py`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decoders.schemas.model import (
    BUDGET_BASE,
    BUDGET_PER_BYTE,
    PREFIX_BYTES,
    TOO_LONG,
    TOO_MANY_VALUES,
    TOO_SHORT,
    EventSchema,
    Extent,
    Field,
    Form,
    Repeat,
    total_size,
)
from decoders.schemas.values import NULL_SID

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]

FAULTS = (None, TOO_SHORT, TOO_LONG, TOO_MANY_VALUES)
"""By the codes in `Locator.faults`."""

_LARGER_THAN_ANY_PAYLOAD = 1 << 32
_SEARCH_BYTES = 64
_WORD_SIZES = (1, 2, 4, 8)


class Spans(NamedTuple):
    """Every occurrence of a field, in payload order. `rows` says whose each is."""

    rows: Ints
    starts: Ints
    sizes: Ints


def gather(data: Bytes, starts: Ints, dtype: str) -> NDArray[Any]:
    """The values that lie at `starts`, aligned or not."""
    size = np.dtype(dtype).itemsize
    if not len(starts):
        return np.empty(0, dtype)
    if size in _WORD_SIZES and not np.bitwise_or.reduce(starts) & size - 1:
        # Records lie at multiples of 8, so most values are aligned, and those NumPy copies much faster.
        words = np.ndarray((len(data) // size,), f"u{size}", buffer=data)
        return words.take(starts >> size.bit_length() - 1).view(dtype)
    return np.ndarray((len(data) - size + 1,), dtype, buffer=data, strides=(1,))[starts]


def ragged_range(starts: Ints, counts: Ints, step: int) -> Ints:
    """For each start in turn, `count` positions `step` apart."""
    before = np.cumsum(counts) - counts
    positions: Ints = np.repeat(starts - before * step, counts) + np.arange(counts.sum()) * step
    return positions


def units_before_zero(data: Bytes, starts: Ints, limits: Ints, unit: int) -> Ints:
    """How many units precede the first zero unit at each start; its limit if there is none within that."""
    found = np.zeros(len(starts), np.int64)
    width = min(_SEARCH_BYTES, len(data)) // unit
    searching = np.flatnonzero(limits > 0)
    while len(searching):
        at = starts[searching] + found[searching] * unit
        # A window that would pass the end of the data slides back, by whole units, and ignores the overlap.
        overlap = np.maximum(-((len(data) - width * unit - at) // unit), 0)
        if (at < overlap * unit).any():
            width -= 1
            continue
        windows = gather(data, at - overlap * unit, f"V{width * unit}").view(f"<u{unit}")
        zeros = windows.reshape(-1, width) == 0
        for row in np.flatnonzero(overlap):
            zeros[row, : overlap[row]] = False
        first = zeros.argmax(axis=1)
        hit = zeros[np.arange(len(first)), first]
        found[searching] += np.where(hit, first, width) - overlap
        searching = searching[~hit & (found[searching] < limits[searching])]
    return np.minimum(found, limits)


def fixed_spans(schema: EventSchema, chain: tuple[Field, ...], starts: Ints, sizes: Ints) -> Spans | None:
    """As `Locator.spans` but with no walk, if the field is a single value that always lies at one offset."""
    field = chain[0]
    offset = total_size(schema.layout[: schema.layout.index(field)])
    if offset is None or len(chain) > 1 or field.is_array or not field.fixed_size:
        return None
    fits = sizes >= offset + field.size
    rows, starts = (np.arange(len(starts)), starts) if fits.all() else (np.flatnonzero(fits), starts[fits])
    return Spans(rows, starts + offset, np.broadcast_to(np.int64(field.size), len(rows)))


class Locator:
    """The positions of the `wanted` fields. With `last`, the walk ends after that top-level field."""

    def __init__(
        self,
        schema: EventSchema,
        data: Bytes,
        starts: Ints,
        sizes: Ints,
        wanted: Iterable[Field] = (),
        last: Field | None = None,
    ) -> None:
        self.data = data
        self.ends = starts + sizes
        self.at = starts.astype(np.int64)
        """After the walk, where the bytes that did not decode begin."""
        self.faults = np.zeros(len(starts), np.uint8)
        self.decoded: dict[Field, Ints] = {}
        """For each top-level field, the rows in which it decoded."""
        self._budget = BUDGET_BASE + BUDGET_PER_BYTE * sizes
        self._unterminated = np.zeros(len(starts), np.bool_)
        self._droppable = schema.droppable_string
        self._wanted = set(wanted)
        self._referenced = {
            name for field in descendants(schema.layout) for name in (field.length, field.count)
        }
        self._counters: dict[Field, Ints] = {}
        self._spans: dict[Field, list[Spans]] = defaultdict(list)
        self._arrays: dict[Field, list[Spans]] = defaultdict(list)
        self._walk(schema, last)

    def spans(self, field: Field, top: Field) -> Spans:
        """The elements of a field that is no struct, and is or lies within the top-level field `top`."""
        return self._merged(self._spans[field], top)

    def counts(self, field: Field, top: Field) -> Ints:
        """The length of each occurrence of an array."""
        return self._merged(self._arrays[field], top).sizes

    def _merged(self, parts: list[Spans], top: Field) -> Spans:
        if not parts:
            return Spans(*np.empty((3, 0), np.int64))
        spans = parts[0]
        if len(parts) > 1:
            spans = Spans(*map(np.concatenate, zip(*parts, strict=True)))
            order = np.argsort(spans.rows, kind="stable")
            spans = Spans(*(column[order] for column in spans))
        if len(self.decoded[top]) < len(self.at):
            whole = np.isin(spans.rows, self.decoded[top], kind="table")
            spans = Spans(*(column[whole] for column in spans))
        return spans

    def _walk(self, schema: EventSchema, last: Field | None) -> None:
        rows = np.arange(len(self.at), dtype=np.int64)
        scope: dict[str, Field] = {}
        fields = schema.layout if last is None else schema.layout[: schema.layout.index(last) + 1]
        for are_plain, group in groupby(fields, lambda field: field.is_plain):
            run = tuple(group)
            if are_plain and len(rows) and self._left(rows).min() >= sum(field.size for field in run):
                self._pass_over(run, rows, scope)
                continue
            for field in run:
                rows = self._top_field(field, rows, scope)
        if last is not None:
            return
        if not schema.last_zero_optional:
            self.faults[(self.faults == 0) & self._unterminated] = FAULTS.index(TOO_SHORT)
        self.faults[(self.faults == 0) & (self.at < self.ends)] = FAULTS.index(TOO_LONG)

    def _pass_over(self, run: tuple[Field, ...], rows: Ints, scope: dict[str, Field]) -> None:
        """Plain fields that are known to fit, in one step. Most payloads are little else."""
        starts, offset = self.at[rows], 0
        for field in run:
            self.decoded[field] = rows
            if field in self._wanted:
                self._spans[field].append(
                    Spans(rows, starts + offset, np.full(len(rows), field.size, np.int64))
                )
            offset += field.size
            if field.can_count and field.name in self._referenced:
                self.at[rows] = starts + offset
                self._keep_count(field, rows, scope)
        self.at[rows] = starts + offset

    def _keep_count(self, field: Field, rows: Ints, scope: dict[str, Field]) -> None:
        """Of a field that has just been read, for a later one to take its length from."""
        scope[field.name] = field
        if field not in self._counters:
            self._counters[field] = np.zeros(len(self.at), np.int64)
        self._counters[field][rows] = self._just_read(rows, f"<u{field.size}")

    # Each step below takes the rows that have come this far and returns those that got through it.

    def _top_field(self, field: Field, rows: Ints, scope: dict[str, Field]) -> Ints:
        if field.optional:
            rows = rows[self._left(rows) > 0]
        before = self.at[rows]
        self.decoded[field] = self._field(field, rows, scope)
        if len(self.decoded[field]) < len(rows):
            failed = self.faults[rows] > 0
            self.at[rows[failed]] = before[failed]
        return self.decoded[field]

    def _field(self, field: Field, rows: Ints, scope: dict[str, Field]) -> Ints:
        if field.is_array:
            return self._array(field, rows, scope)
        rows = self._element(field, rows, scope)
        if field.can_count and field.name in self._referenced:
            self._keep_count(field, rows, scope)
        return rows

    def _array(self, field: Field, rows: Ints, scope: dict[str, Field]) -> Ints:
        size = field.element_size
        if field.count is Repeat.PREFIXED:
            rows = self._skip(rows, 2)
            counts = self._just_read(rows, "<u2")
        elif field.count is Repeat.TO_END:
            counts = self._left(rows) // (size or 1)
        elif isinstance(field.count, str):
            counts = self._counters[scope[field.count]][rows]
        else:
            counts = np.full(len(rows), field.count, np.int64)
        fits = self._check(rows, counts * (size or 0) <= self._left(rows), TOO_SHORT)
        rows, counts = rows[fits], counts[fits]
        cost = field.weight + (0 if size is None else _inner_cost(field))
        self._budget[rows] -= counts * min(cost, _LARGER_THAN_ANY_PAYLOAD // 4)
        fits = self._check(rows, self._budget[rows] >= 0, TOO_MANY_VALUES)
        rows, counts = rows[fits], counts[fits]
        if size is not None:
            self._place_array(field, rows, self.at[rows], counts)
            self.at[rows] += counts * size
            return rows
        if field in self._wanted:
            self._arrays[field].append(Spans(rows, self.at[rows], counts))
        active = rows
        while (more := (counts > 0) & (self.faults[active] == 0)).any():
            active, counts = active[more], counts[more] - 1
            self._element(field, active, scope)
        return rows[np.flatnonzero(self.faults[rows] == 0)]

    def _place_array(self, field: Field, rows: Ints, starts: Ints, counts: Ints) -> None:
        """Records fixed-size elements, which are known to fit."""
        if field in self._wanted:
            self._arrays[field].append(Spans(rows, starts, counts))
            self._place(field, np.repeat(rows, counts), ragged_range(starts, counts, field.element_size or 0))

    def _place(self, field: Field, rows: Ints, starts: Ints) -> None:
        if field.form is not Form.STRUCT:
            self._spans[field].append(Spans(rows, starts, np.full(len(rows), field.size, np.int64)))
        for member in field.members:
            if isinstance(member.count, int):
                self._place_array(member, rows, starts, np.full(len(rows), member.count, np.int64))
            elif member in self._wanted:
                self._place(member, rows, starts)
            starts = starts + (member.fixed_size or 0)

    def _element(self, field: Field, rows: Ints, scope: dict[str, Field]) -> Ints:
        if field.form is Form.STRUCT:
            inner = dict(scope)
            for member in field.members:
                rows = self._field(member, rows, inner)
            return rows
        if field.extent is Extent.FIXED and field not in self._wanted:
            return self._skip(rows, field.size)
        rows, sizes, trailing = self._measure(field, rows, scope)
        starts = self.at[rows]
        fits = self._check(rows, starts + sizes <= self.ends[rows], TOO_SHORT)
        if not fits.all():
            rows, starts, sizes = rows[fits], starts[fits], sizes[fits]
            trailing = trailing[fits] if isinstance(trailing, np.ndarray) else trailing
        self.at[rows] = starts + sizes + trailing
        if field in self._wanted:
            self._spans[field].append(Spans(rows, starts, sizes))
        return rows

    def _measure(self, field: Field, rows: Ints, scope: dict[str, Field]) -> tuple[Ints, Ints, Ints | int]:
        """Steps over any prefix. Gives the rows, the bytes of their values, and of their terminators."""
        extent, unit = field.extent, field.size
        if extent is Extent.FIXED:
            return rows, np.full(len(rows), unit, np.int64), 0
        if extent is Extent.REFERENCED:
            return rows, self._counters[scope[field.length or ""]][rows] * unit, 0
        if extent is Extent.REST:
            return rows, self._left(rows) // unit * unit, 0
        if extent is Extent.ZERO_ENDED:
            limits = self._left(rows) // unit
            units = units_before_zero(self.data, self.at[rows], limits, unit)
            ended = units < limits
            self._unterminated[rows[~ended]] = True
            fits = limits > 0
            if field is self._droppable:
                fits |= self._left(rows) == 0
            return rows, np.where(fits, units, 1) * unit, ended * unit
        if extent in PREFIX_BYTES:
            rows = self._skip(rows, PREFIX_BYTES[extent])
            order = ">" if extent is Extent.COUNTED_BIG_ENDIAN else "<"
            return rows, self._just_read(rows, f"{order}u{PREFIX_BYTES[extent]}") * unit, 0
        present = np.ones(len(rows), np.bool_)
        if extent is Extent.TOKEN_SID:
            rows = self._skip(rows, 4)
            present = self._just_read(rows, "<u4") != 0
            self.at[rows[present]] += 2 * unit - 4
        sizes = np.where(present, 8, 0)
        has_head = present & (self._left(rows) >= 8)
        sizes[has_head] += 4 * self.data[self.at[rows[has_head]] + 1].astype(np.int64)
        roomy = np.flatnonzero(present & (self._left(rows) >= len(NULL_SID)))
        heads = gather(self.data, self.at[rows[roomy]], f"V{len(NULL_SID)}")
        sizes[roomy[heads == np.void(NULL_SID)]] = len(NULL_SID)
        return rows, sizes, 0

    def _skip(self, rows: Ints, size: int) -> Ints:
        rows = rows[self._check(rows, self._left(rows) >= size, TOO_SHORT)]
        self.at[rows] += size
        return rows

    def _just_read(self, rows: Ints, dtype: str) -> Ints:
        """The unsigned integer before each cursor, capped so that arithmetic on it cannot overflow."""
        values = gather(self.data, self.at[rows] - np.dtype(dtype).itemsize, dtype).astype(np.uint64)
        capped: Ints = np.minimum(values, _LARGER_THAN_ANY_PAYLOAD).astype(np.int64)
        return capped

    def _check(self, rows: Ints, passed: NDArray[np.bool_], fault: str) -> NDArray[np.bool_]:
        self.faults[rows[~passed]] = FAULTS.index(fault)
        return passed

    def _left(self, rows: Ints) -> Ints:
        return self.ends[rows] - self.at[rows]


def descendants(fields: Iterable[Field]) -> Iterator[Field]:
    """The fields and their members, at every depth."""
    for field in fields:
        yield field
        yield from descendants(field.members)


def _inner_cost(field: Field) -> int:
    """What the arrays inside one fixed-size element draw from the budget."""
    return sum(
        member.count * (member.weight + _inner_cost(member))
        if isinstance(member.count, int)
        else _inner_cost(member)
        for member in field.members
    )
