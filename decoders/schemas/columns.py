"""Decodes many events of one type at once.

Payload `i` is `data[starts[i] : starts[i] + sizes[i]]`. Every function agrees with `decode_event`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from decoders.schemas.locate import FAULTS, Bytes, Ints, Locator, fixed_spans
from decoders.schemas.model import EventSchema, Extent, Field, Repeat, total_size

# Counting faults needs no polars, which is slow to import, so the other functions import it themselves.
if TYPE_CHECKING:
    import polars as pl

# Working arrays are several times the size of the payloads; these bounds keep them near the CPU's cache.
_BATCH_EVENTS = 1 << 16
_BATCH_BYTES = 4 << 20


def fixed_size(schema: EventSchema) -> int | None:
    """The size of every sound payload of this type, or None if that varies or is not known."""
    return None if schema.source is None else total_size(schema.layout)


def is_judged_by_size(schema: EventSchema) -> bool:
    """Whether a payload's fault depends on its size alone, as a stack's does."""
    return schema.source is not None and all(
        field.fixed_size is not None
        or (field.count is Repeat.TO_END and field.element_size is not None)
        or (field.extent is Extent.REST and not field.is_array and not field.members)
        for field in schema.layout
    )


def count_faults_by_size(schema: EventSchema, sizes: Ints, counts: Ints) -> dict[str, int]:
    """As `count_faults`, for so many events of each size, where `is_judged_by_size` holds."""
    if schema.fault:
        return {schema.fault: int(counts.sum())}
    zeros = np.zeros(sizes.max() + 8, np.uint8)
    found = np.bincount(Locator(schema, zeros, np.zeros_like(sizes), sizes).faults, counts, len(FAULTS))
    return {fault: int(count) for fault, count in zip(FAULTS, found, strict=True) if fault and count}


def count_faults(schema: EventSchema, data: Bytes, starts: Ints, sizes: Ints) -> dict[str, int]:
    """How many of the events have each fault."""
    counts: Counter[str | None] = Counter()
    if schema.fault or schema.source is None:
        counts[schema.fault] = len(starts)
    else:
        for batch in _batches(data, starts, sizes):
            found = np.bincount(Locator(schema, *batch).faults, minlength=len(FAULTS))
            counts.update(dict(zip(FAULTS, found.tolist(), strict=True)))
    return {fault: count for fault, count in counts.items() if fault and count}


def field_column(schema: EventSchema, path: str, data: Bytes, starts: Ints, sizes: Ints) -> pl.Series:
    """The values at one of `schema.paths`; null where they did not decode. Within arrays, one flat list."""
    import polars as pl

    chain = schema.paths[path]
    parts = [_values(schema, chain, *batch) for batch in _batches(data, starts, sizes)]
    return pl.concat(parts, rechunk=True)


def render_columns(schema: EventSchema, data: Bytes, starts: Ints, sizes: Ints) -> pl.DataFrame:
    """String columns: `fields` and `labels` as JSON objects, `message`, and `rest` in hex.

    All but `fields` are null where there is nothing to say.
    """
    import polars as pl

    from decoders.schemas.render import render_batch

    return pl.concat([render_batch(schema, *batch) for batch in _batches(data, starts, sizes)])


def json_columns(schema: EventSchema, data: Bytes, starts: Ints, sizes: Ints) -> dict[str, pl.Series]:
    """The members of `render_columns`' `fields`, each by itself."""
    import polars as pl

    from decoders.schemas.render import json_batch

    parts = [json_batch(schema, *batch) for batch in _batches(data, starts, sizes)]
    return {name: pl.concat([part[name] for part in parts]) for name in parts[0]}


def search_column(
    schema: EventSchema, needle: str, data: Bytes, starts: Ints, sizes: Ints
) -> NDArray[np.bool_]:
    """Which events have this lower-case text in a value, a reading or the message."""
    from decoders.schemas.render import search_batch

    return np.concatenate([search_batch(schema, needle, *batch) for batch in _batches(data, starts, sizes)])


def _batches(data: Bytes, starts: Ints, sizes: Ints) -> Iterator[tuple[Bytes, Ints, Ints]]:
    """At least one batch, so that an empty result still has its types."""
    data = np.ascontiguousarray(data)
    first = 0
    while True:
        batch_sizes = sizes[first : first + _BATCH_EVENTS].astype(np.int64, copy=False)
        if batch_sizes.sum() >= _BATCH_BYTES:
            batch_sizes = batch_sizes[: np.searchsorted(np.cumsum(batch_sizes), _BATCH_BYTES) + 1]
        yield data, starts[first : first + len(batch_sizes)].astype(np.int64, copy=False), batch_sizes
        first += len(batch_sizes)
        if first >= len(starts):
            return


def _values(
    schema: EventSchema, chain: tuple[Field, ...], data: Bytes, starts: Ints, sizes: Ints
) -> pl.Series:
    from decoders.schemas.series import grouped, scattered, value_series

    top, leaf = chain[0], chain[-1]
    if spans := fixed_spans(schema, chain, starts, sizes):
        return scattered(value_series(top, data, spans.starts, spans.sizes), spans.rows, len(starts))
    locator = Locator(schema, data, starts, sizes, chain, last=top)
    spans, rows = locator.spans(leaf, top), locator.decoded[top]
    values = value_series(leaf, data, spans.starts, spans.sizes)
    if any(field.is_array for field in chain):
        values = grouped(values, np.bincount(spans.rows, minlength=len(starts))[rows])
    return scattered(values, rows, len(starts))
