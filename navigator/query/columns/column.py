"""What every column can do, and the two kinds that most columns are: numbers, and texts from a short list."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from decoders.base.arrays import Array, take
from decoders.schemas.values import plain_text
from navigator.base.progress import Progress, silent
from navigator.base.series import nullable, texts_at
from navigator.base.value_types import ValueType
from navigator.model import Model
from navigator.query.compare import Context, note_if_absent, test_integers, test_texts
from navigator.query.syntax import Test, quote, quote_name

if TYPE_CHECKING:
    import polars as pl

COLUMN_PREFIX = "column."
BlockReader: TypeAlias = "Callable[[Array], pl.Series]"


@dataclass(frozen=True)
class EventColumn(ABC):
    """Only `values` and `shown` may import polars, and `test` if it reads payloads."""

    name: str
    type: ValueType
    about: str
    _: KW_ONLY
    aliases: tuple[str, ...] = ()
    is_sparse: bool = False
    """Most events lack it, so `!=` asks only about those that have it."""
    yields_to_field: bool = False
    """A payload field of the same name takes the name, and `column.NAME` is left for the column.

    Every column that is added needs this, or it would change the meaning of filters that users have saved.
    """
    of_type: ClassVar[bool] = False
    """It is the same for all events of an event type."""
    is_field: ClassVar[bool] = False

    @abstractmethod
    def values(self, model: Model, rows: Array, progress: Progress = silent) -> pl.Series:
        """Of ascending rows, with null where an event has none."""

    def block_reader(self, model: Model, selected: Array | None, progress: Progress) -> BlockReader:
        """`values` for one block after another of the events of a mask, or of all. All have one type."""
        return lambda rows: self.values(model, rows)

    @abstractmethod
    def value(self, model: Model, row: int) -> Any:
        """What `values` gives for one event."""

    @abstractmethod
    def test(self, context: Context, test: Test) -> Array:
        """A mask of the events that pass one test of a filter."""

    def takes_from_field(self, model: Model, tests: Sequence[Test]) -> bool:
        """Whether these tests mean the column even where a field has its name: they cannot apply to that."""
        return False

    def completions(self, model: Model) -> list[str]:
        """The values that Tab offers in a filter."""
        return []

    def shown(self, model: Model, values: pl.Series, readings: bool) -> pl.Series:
        """`values` as tables print them. With `readings`, statuses and enumerations go by name."""
        return values

    def text(self, model: Model, row: int) -> str:
        """One event's cell in the event list."""
        return self.type.text(self.value(model, row))

    def spelling(self, model: Model) -> str:
        """The name that means this column in this trace."""
        is_taken = self.yields_to_field and model.payloads.types_with(self.name)
        return COLUMN_PREFIX + self.name if is_taken else self.name

    def clause(self, model: Model, value: Any) -> str | None:
        """The filter for the events with this value or, for None, those with none. None if there is none."""
        name = quote_name(self.spelling(model))
        if value is None:
            return f"not {name}"
        return f"{name} == {quote(plain_text(value))}{self.type.unit or ''}"

    def clause_at(self, model: Model, row: int) -> str | None:
        """The filter for the events that are like one event in this column, if it has a value."""
        value = self.value(model, row)
        return None if value is None else self.clause(model, value)


@dataclass(frozen=True)
class NumberColumn(EventColumn):
    read: Callable[[Model, Array | slice], Array]
    """The number of each of these rows."""
    missing: int | None = None
    """The number that stands for none."""

    def values(self, model: Model, rows: Array, progress: Progress = silent) -> pl.Series:
        import polars as pl

        numbers = self.read(model, rows)
        if self.missing is None:
            return pl.Series(numbers, dtype=pl.Int64)
        return nullable(numbers.astype(np.int64), numbers == self.missing)

    def value(self, model: Model, row: int) -> int | None:
        number = int(self.read(model, np.array([row]))[0])
        return None if number == self.missing else number

    def test(self, context: Context, test: Test) -> Array:
        numbers = self.read(context.model, slice(None))
        found = test_integers(numbers, test)
        if test.operator == "==" and not found.any():
            context.notes.append(f"no event has {self.name} {test.value.text}")
        return found if self.missing is None else found & (numbers != self.missing)


@dataclass(frozen=True)
class TextColumn(EventColumn):
    read: Callable[[Model, Array], tuple[Array, Sequence[str]]]
    """For ascending rows: a list of texts, and each row's position in it, or -1."""

    def values(self, model: Model, rows: Array, progress: Progress = silent) -> pl.Series:
        numbers, texts = self.read(model, rows)
        return texts_at(texts, numbers)

    def value(self, model: Model, row: int) -> str | None:
        (number,), texts = self.read(model, np.array([row]))
        return texts[number] if number >= 0 else None

    def candidates(self, model: Model) -> Array:
        """The ascending rows that may have a text."""
        return np.arange(len(model.timeline))

    def matching(self, model: Model, texts: Sequence[str], test: Test) -> Array:
        return test_texts(texts, test)

    def test(self, context: Context, test: Test) -> Array:
        rows = self.candidates(context.model)
        numbers, texts = self.read(context.model, rows)
        found = self.matching(context.model, texts, test)
        note_if_absent(context, found, self.name, test, texts)
        return context.mask(rows[take(found, numbers, False)])

    def completions(self, model: Model) -> list[str]:
        return sorted(self.read(model, self.candidates(model))[1])


def spelled(values: pl.Series, text: Callable[[int], str]) -> pl.Series:
    """The text of each number that is not null."""
    import polars as pl

    texts = [None if value is None else text(value) for value in values.to_list()]
    return pl.Series(values.name, texts, pl.String)
