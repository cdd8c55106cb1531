"""Payloads, decoded on demand: one event for display, or one field as a column."""

from __future__ import annotations

import copy
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from importlib import import_module
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from decoders.base.arrays import Array, counts_of, ranges
from decoders.base.workers import in_parallel
from decoders.schemas import columns
from decoders.schemas.catalog import Catalog
from decoders.schemas.decode import Decoded, decode_event
from decoders.schemas.digest import schemas_digest
from decoders.schemas.locate import gather
from decoders.schemas.model import EventSchema
from navigator.base.ownership import Owner
from navigator.base.progress import Progress, silent
from navigator.index.store import Input
from navigator.index.timeline import Timeline

if TYPE_CHECKING:
    import polars as pl

R = TypeVar("R")
FieldValues: TypeAlias = "tuple[Array, pl.Series]"
"""The rows of one type, ascending, and a value for each."""

_CACHED_BYTES = 160 << 20
_BATCH_BYTES = 8 << 20
_BLOCK_ROWS = 1 << 19
_SMALL_PART = 2048
_HALVES = {1: "start", 2: "stop"}


class Payloads(Owner):
    def __init__(self, timeline: Timeline, catalog: Catalog) -> None:
        self.timeline, self.catalog = timeline, catalog
        self.schemas, self.provider_aliases = _one_name_each([catalog.schema_for(k) for k in timeline.types])
        """By type number: its schema, and all the names that its provider's GUID goes by in the trace."""
        # The schemas themselves are the key, not their sources: a folder of binaries may hold gigabytes.
        self.layers = timeline.layers.with_input(Input.SCHEMAS, schemas_digest(self.schemas))
        """For the layers that read payloads."""
        self.event = lru_cache(maxsize=4096)(self._decode)
        self._columns: OrderedDict[tuple[int, str], FieldValues] = OrderedDict()
        self._lock = Lock()

    def part(self, rows: Array) -> Payloads:
        """Those of these ascending rows alone, with the same schemas."""
        part = copy.copy(self)
        part.forget_caches()
        del part.layers
        part.timeline, part._columns = self.timeline.part(rows), OrderedDict()
        part.event = lru_cache(maxsize=4096)(part._decode)
        return part

    def schema(self, row: int) -> EventSchema:
        return self.schemas[int(self.timeline.type[row])]

    def _decode(self, row: int) -> Decoded:
        return decode_event(self.schema(row), self.timeline.raw(row)[self.timeline.payload_at[row] :])

    @cached_property
    def labels(self) -> tuple[list[str], Array]:
        """The distinct labels, and each type's: its name, and `start` or `stop` if it does not say so."""
        numbers: dict[str, int] = {}
        found = []
        for kind, schema in zip(self.timeline.types, self.schemas, strict=True):
            suffix = "" if schema.is_kernel else _HALVES.get(kind.opcode, "")
            label = schema.name if schema.name.lower().endswith(suffix) else f"{schema.name} {suffix}"
            found.append(numbers.setdefault(label, len(numbers)))
        return list(numbers), np.array(found)

    def types_numbered(self, name: str) -> Array:
        """The types that go by this name, such as `Event 2` or `Task 9`, where no schema describes them.

        Those that the trace or the user's files name count only if there are no others.
        """
        wanted, found = name.casefold(), []
        for kind, schema in zip(self.timeline.types, self.schemas, strict=True):
            names, half = list(schema.number_names), _HALVES.get(kind.opcode)
            if names and half and not schema.is_kernel:
                names += [f"{names[0]} {half}", *([f"Task {kind.task}"] if kind.task else [])]
            found.append(any(own.casefold() == wanted for own in names))
        unnamed = self.types_where(lambda schema: not schema.is_named_by_input) & found
        return unnamed if unnamed.any() else np.array(found, np.bool_)

    def types_where(self, test: Callable[[EventSchema], bool]) -> Array:
        return np.array([test(schema) for schema in self.schemas], np.bool_)

    @cached_property
    def _types_by_field(self) -> dict[str, dict[int, str]]:
        found: dict[str, dict[int, str]] = defaultdict(dict)
        for number, schema in enumerate(self.schemas):
            for path in schema.paths:
                found[path.casefold()].setdefault(number, path)
        return dict(found)

    @property
    def field_names(self) -> list[str]:
        return sorted({path for types in self._types_by_field.values() for path in types.values()})

    def types_with(self, name: str) -> dict[int, str]:
        """The types that have this field in any letter case, and how each spells it."""
        return self._types_by_field.get(name.casefold(), {})

    def columns(self, paths: Mapping[int, str], progress: Progress = silent) -> dict[int, FieldValues]:
        """One field of every event of each given type, read in one pass. Recent columns are kept."""
        with self._lock:
            found = {
                number: self._columns[number, path]
                for number, path in paths.items()
                if (number, path) in self._columns
            }
        missing = np.zeros(len(self.schemas), np.bool_)
        missing[[number for number in paths if number not in found]] = True
        found |= self.read_columns(paths, self.timeline.rows_of_types(missing), progress)
        with self._lock:
            for number, column in found.items():
                self._columns[number, paths[number]] = column
                self._columns.move_to_end((number, paths[number]))
            held = sum(_size(column) for column in self._columns.values())
            while held > _CACHED_BYTES and len(self._columns) > len(found):
                held -= _size(self._columns.popitem(last=False)[1])
        return found

    def read_columns(
        self, paths: Mapping[int, str], rows: Array, progress: Progress = silent
    ) -> dict[int, FieldValues]:
        """As `columns`, for just these ascending rows, all of which are of the given types."""
        import polars as pl

        parts = defaultdict(list)
        for number, which, values in self.map(
            rows,
            lambda number, *where: columns.field_column(self.schemas[number], paths[number], *where),
            progress,
        ):
            parts[number].append((which, values))
        found = {}
        for number, pieces in parts.items():
            which = np.concatenate([piece[0] for piece in pieces])
            order = np.argsort(which, kind="stable")
            values = pl.concat([piece[1] for piece in pieces], rechunk=True).gather(order)
            found[number] = rows[which[order]].astype(np.int32), values
        return found

    def value_types(self, name: str, selected: Array | None) -> set[pl.DataType]:
        """Those that a field has among the events of a mask, or among all."""
        nothing = np.zeros(0, np.uint8), np.zeros(0, np.int64), np.zeros(0, np.int64)
        types, counts = self.timeline.type, self.timeline.type_counts
        if selected is not None:
            counts = counts_of(len(types), lambda block: types[block].compress(selected[block]), len(counts))
        return {
            columns.field_column(self.schemas[number], path, *nothing).dtype
            for number, path in self.types_with(name).items()
            if counts[number]
        }

    def values(
        self, name: str, rows: Array, progress: Progress = silent, kinds: set[pl.DataType] | None = None
    ) -> pl.Series:
        """A field of any rows, in their order: null where there is none, and text where types disagree.

        With `kinds`, the `value_types` of a selection, every part of that gets the type that the whole would.
        """
        import polars as pl

        paths = self.types_with(name)
        has = np.isin(np.arange(len(self.schemas)), list(paths)).take(self.timeline.type[rows])
        positions = np.flatnonzero(has)
        parts = list(
            self.map(
                rows[positions],
                lambda number, *where: columns.field_column(self.schemas[number], paths[number], *where),
                progress,
            )
        )
        series = [values for _, _, values in parts]
        kinds = kinds or {values.dtype for values in series} or {pl.Int64()}
        if len(kinds) == 1:
            (dtype,) = kinds
        elif all(kind.is_integer() for kind in kinds):
            dtype, series = pl.Int128(), [values.cast(pl.Int128) for values in series]
        else:
            dtype, series = pl.String(), [_as_text(values) for values in series]
        source = np.full(len(rows), len(positions), np.uint32)
        if parts:
            source[positions[np.concatenate([which for _, which, _ in parts])]] = np.arange(len(positions))
        return pl.concat([*series, pl.Series([None], dtype=dtype)], rechunk=True).gather(source)

    def map(
        self,
        rows: Array,
        work: Callable[[int, Array, Array, Array], R],
        progress: Progress = silent,
        least_rows: int = _SMALL_PART,
    ) -> Iterator[tuple[int, Array, R]]:
        """Calls `work(type, bytes, starts, sizes)` on batches of one type, on all cores.

        Yields the type, which of `rows` the batch held (as positions in it), and the result. Work that costs
        much for each call raises `least_rows`, below which payloads are copied together into larger batches.
        """
        import_module("polars")  # Under Wine it crashes once the thread that first imported it has ended.
        # Blocks bound the memory. With many types they grow, so that each type still fills a batch.
        block_rows = max(_BLOCK_ROWS, _SMALL_PART * len(self.schemas))

        def of_batch(batch: tuple[int, Array, Array, Array, Array]) -> list[tuple[int, Array, R]]:
            return [(batch[0], batch[1], work(batch[0], *batch[2:]))]

        def of_block(start: int) -> list[tuple[int, Array, R]]:
            batches = self._batches(rows[start : start + block_rows], least_rows)
            return [(number, start + which, work(number, *where)) for number, which, *where in batches]

        blocks, done = range(0, len(rows), block_rows), 0
        for results in (
            in_parallel(of_block, blocks)
            if len(blocks) > 2
            else in_parallel(of_batch, self._batches(rows, least_rows))
        ):
            for result in results:
                done += len(result[1])
                progress("Reading payloads", done / len(rows))
                yield result

    def _batches(self, rows: Array, least_rows: int) -> Iterator[tuple[int, Array, Array, Array, Array]]:
        """A call costs as much as a thousand events, so the few that a chunk has of a type are saved up."""
        saved: dict[int, list[tuple[Array, Array, Array]]] = defaultdict(list)
        held: Counter[int] = Counter()

        def flush(number: int) -> tuple[int, Array, Array, Array, Array]:
            which, data, sizes = (np.concatenate(part) for part in zip(*saved.pop(number), strict=True))
            del held[number]
            return number, which, data, np.cumsum(sizes) - sizes, sizes

        for number, which, data, starts, sizes in self.timeline.payload_chunks(rows):
            total = int(sizes.sum())
            if len(which) >= least_rows and total > 32 * len(which):
                yield number, which, data, starts, sizes
                continue
            saved[number].append((which, _packed(data, starts, sizes, total), sizes))
            held[number] += total + 64 * len(which)
            if held[number] > _BATCH_BYTES:
                yield flush(number)
        for number in list(saved):
            yield flush(number)


def _one_name_each(schemas: list[EventSchema]) -> tuple[list[EventSchema], list[list[str]]]:
    """One GUID may log TraceLogging events, which carry a name, and others, which have none or another."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for schema in schemas:
        names[schema.provider_guid][schema.provider_name] = None
    aliases = {guid: sorted(own, key=lambda name: (name == guid, name)) for guid, own in names.items()}
    renamed = [
        schema if schema.provider_name == name else replace(schema, provider_name=name)
        for schema in schemas
        for name in aliases[schema.provider_guid][:1]
    ]
    return renamed, [aliases[schema.provider_guid] for schema in schemas]


def _packed(data: Array, starts: Array, sizes: Array, total: int) -> Array:
    """The payloads back to back. Those of about one size, as most are, copy whole, not byte by byte."""
    size = int(sizes.max())
    if not total or size * len(sizes) > 4 * total or int(starts.max()) + size > len(data):
        return data.take(ranges(starts, starts + sizes))
    copies = gather(data, starts, f"V{size}").view(np.uint8)
    if total == len(copies):
        return copies
    return copies[(np.arange(size, dtype=np.int32) < sizes.astype(np.int32)[:, None]).ravel()]


def _size(column: FieldValues) -> int:
    return column[0].nbytes + int(column[1].estimated_size())


def _as_text(values: Any) -> pl.Series:
    import polars as pl

    if values.dtype == pl.Binary:
        return values.bin.encode("hex")  # type: ignore[no-any-return]
    if isinstance(values.dtype, pl.List):
        return pl.Series([None if item is None else str(item) for item in values.to_list()], dtype=pl.String)
    return values.cast(pl.String)  # type: ignore[no-any-return]
