"""Turns located bytes into polars series. The vectorised counterpart of `values.py`."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from decoders.base.arrays import Array
from decoders.schemas.locate import Bytes, Ints, gather, ragged_range, units_before_zero
from decoders.schemas.model import Extent, Field, Form
from decoders.schemas.values import read_value

_HEX_PAIRS = np.frombuffer(bytes(range(256)).hex().encode(), "<u2")
_GUID_BYTE_ORDER = [3, 2, 1, 0, 5, 4, 7, 6, *range(8, 16)]
_GUID_DIGIT_PLACES = [place for place in range(36) if place not in (8, 13, 18, 23)]
_CODECS = {1: "utf-8", 2: "utf-16-le"}
_UNQUOTED = (Form.SIGNED, Form.UNSIGNED, Form.PORT, Form.BOOL)


def integers(field: Field, data: Bytes, starts: Ints) -> Array:
    """Elements of a field that is a whole number, as wide as they are stored."""
    if field.form is Form.PORT:
        return gather(data, starts, f">u{field.size}").astype(f"u{field.size}")
    return gather(data, starts, f"<{'i' if field.form is Form.SIGNED else 'u'}{field.size}")


def value_series(field: Field, data: Bytes, starts: Ints, sizes: Ints) -> pl.Series:
    """Elements of a field, as values that compare and sort."""
    match field.form:
        case Form.SIGNED:
            return pl.Series(integers(field, data, starts).astype(np.int64))
        case Form.UNSIGNED | Form.HEX | Form.PORT:
            return pl.Series(integers(field, data, starts).astype(np.uint64))
        case Form.BOOL:
            return pl.Series(gather(data, starts, f"<u{field.size}") != 0)
        case Form.FLOAT:
            floats = pl.Series(gather(data, starts, f"<f{field.size}"))
            # By way of text, a 32-bit 0.1 becomes the 0.1 that a user types.
            return floats if field.size == 8 else floats.cast(pl.String).cast(pl.Float64)
        case Form.BINARY:
            return hex_series(data, starts, sizes).str.decode("hex")
        case Form.GUID:
            return _guids(data, starts)
        case Form.UTF16 | Form.ANSI if (texts := _strings(field, data, starts, sizes)) is not None:
            return texts
    return map_distinct(
        hex_series(data, starts, sizes), lambda raw: str(read_value(field, bytes.fromhex(raw)))
    )


def text_series(field: Field, values: pl.Series) -> pl.Series:
    """`values.plain_text`, for a result of `value_series`."""
    match field.form:
        case Form.HEX:
            return _hex_numbers(values)
        case Form.BINARY:
            return values.bin.encode("hex")
        case Form.FLOAT:
            # Through text, since -0.0 and 0.0 are one value to polars.
            return map_distinct(values.cast(pl.String), lambda text: json.dumps(float(text)))
    return values.cast(pl.String)


def json_series(field: Field, values: pl.Series) -> pl.Series:
    texts = text_series(field, values)
    if field.form in _UNQUOTED:
        return texts
    if field.form in (Form.UTF16, Form.ANSI):
        return json_strings(texts)
    quoted = '"' + texts + '"'
    return texts.zip_with(values.is_finite(), quoted) if field.form is Form.FLOAT else quoted


def json_strings(texts: pl.Series) -> pl.Series:
    """Each text as a JSON string. Nulls stay nulls."""
    objects = texts.to_frame("s").to_struct().struct.json_encode()
    return objects.str.strip_prefix('{"s":').str.strip_suffix("}").zip_with(texts.is_not_null(), texts)


def map_distinct(values: pl.Series, function: Callable[[Any], str | None]) -> pl.Series:
    """The function's text for each value, with one call per distinct value."""
    distinct = values.drop_nulls().unique()
    if distinct.is_empty():
        return pl.Series(dtype=pl.String).extend_constant(None, len(values))
    texts = pl.Series([function(value) for value in distinct], dtype=pl.String)
    return values.replace_strict(distinct, texts, default=None, return_dtype=pl.String)


def hex_series(data: Bytes, starts: Ints, sizes: Ints) -> pl.Series:
    digits = _HEX_PAIRS[data[ragged_range(starts, sizes, 1)]]
    return _split(np.insert(digits, np.cumsum(sizes), 0).tobytes().decode(), "\0\0")


def grouped(values: pl.Series, counts: Ints) -> pl.Series:
    """Consecutive values gathered into lists of the given lengths."""
    owners = pl.Series("owner", np.repeat(np.arange(len(counts)), counts)).set_sorted()
    lists = (
        pl.DataFrame([owners, values.alias("value")]).group_by("owner", maintain_order=True).all()["value"]
    )
    filled = counts > 0
    if filled.all():
        return lists
    empty = values.clear().implode()
    return pl.concat([empty.alias("value"), lists]).gather(np.where(filled, np.cumsum(filled), 0))


def scattered(values: pl.Series, rows: Ints, length: int) -> pl.Series:
    """A series of the given length with the values at the ascending `rows`, and null elsewhere."""
    if len(rows) == length:
        return values
    positions = np.full(length, len(rows))
    positions[rows] = np.arange(len(rows))
    return values.extend_constant(None, 1).gather(positions)


def _split(text: str, terminator: str) -> pl.Series:
    return pl.Series([text]).str.split(terminator)[0][:-1]  # type: ignore[no-any-return]


def _lines(characters: Bytes) -> pl.Series:
    """The rows of a matrix of ASCII characters whose last column is zero."""
    return _split(characters.tobytes().decode(), "\0")


def _guids(data: Bytes, starts: Ints) -> pl.Series:
    raw = gather(data, starts, "V16").view(np.uint8).reshape(-1, 16)
    characters = np.full((len(starts), 37), ord("-"), np.uint8)
    characters[:, _GUID_DIGIT_PLACES] = _HEX_PAIRS[raw.take(_GUID_BYTE_ORDER, axis=1)].view(np.uint8)
    characters[:, -1] = 0
    return _lines(characters)


def _hex_numbers(values: pl.Series) -> pl.Series:
    characters = np.zeros((len(values), 17), np.uint8)
    raw = values.to_numpy().astype(">u8").view(np.uint8).reshape(-1, 8)
    characters[:, :16] = _HEX_PAIRS[raw].view(np.uint8)
    return "0x" + _lines(characters).str.strip_chars_start("0").str.pad_start(1, "0")


def _strings(field: Field, data: Bytes, starts: Ints, sizes: Ints) -> pl.Series | None:
    """Decodes all strings as one, with zeros between. None if some string does not allow that."""
    unit = 2 if field.form is Form.UTF16 else 1
    dtype = f"<u{unit}"
    if (sizes % unit).any():
        return None
    counts = sizes // unit
    if field.extent is Extent.FIXED:
        counts = units_before_zero(data, starts, counts, unit)
    elif field.extent is not Extent.ZERO_ENDED:
        filled = np.flatnonzero(counts)
        counts[filled] -= gather(data, starts[filled] + sizes[filled] - unit, dtype) == 0
    units = gather(data, ragged_range(starts, counts, unit), dtype)
    if not units.all():
        return None
    try:
        return _split(np.insert(units, np.cumsum(counts), 0).tobytes().decode(_CODECS[unit]), "\0")
    except UnicodeDecodeError:
        return None
