"""One test against numbers or against text."""

from __future__ import annotations

import contextlib
import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decoders.base.arrays import Array
from decoders.base.errors import UsageError
from navigator.base.progress import Progress
from navigator.base.spelling import suggestion
from navigator.base.units import parse_duration
from navigator.model import Model
from navigator.query.syntax import Test, Word, quote

ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
Number = int | float
_BEFORE_NAME = re.compile(r"(?<!\\)\\\w\w")
"""A lone backslash before a name, as in a Windows path."""


@dataclass(frozen=True)
class Context:
    model: Model
    progress: Progress
    notes: list[str] = field(default_factory=list)
    """Remarks on values that the trace does not hold."""

    def mask(self, rows: Array | slice) -> Array:
        selected = np.zeros(len(self.model.timeline), np.bool_)
        selected[rows] = True
        return selected


def as_number(text: str) -> Number | None:
    """Integers stay exact."""
    try:
        return int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        try:
            value = float(text)
        except ValueError:
            return None
    return value if math.isfinite(value) else None


def number(word: Word) -> Number:
    if (value := as_number(word.text)) is None:
        raise word.error(f"expected a number, not {word.text!r}")
    return value


def duration(word: Word) -> int:
    try:
        return parse_duration(word.text)
    except UsageError as error:
        raise word.error(str(error)) from None


def bounds(test: Test, read: Callable[[Word], Number]) -> tuple[int | None, int | None]:
    """The integers that pass an ordering or a range, both ends included; None where there is no end."""
    if test.operator not in (*ORDERINGS, ".."):
        raise test.value.error(f"{test.operator} does not apply to this value; use == != < <= > >= or in")
    value = read(test.value)
    upper = read(test.upper) if test.upper else value
    if upper < value:
        raise test.value.error("this range ends before it starts")
    return {
        "<": (None, math.ceil(value) - 1),
        "<=": (None, math.floor(value)),
        ">": (math.floor(value) + 1, None),
        ">=": (math.ceil(value), None),
    }.get(test.operator, (math.ceil(value), math.floor(upper)))


def test_integers(values: Array, test: Test, read: Callable[[Word], Number] = number) -> Array:
    if not test.operator:
        return np.ones(len(values), np.bool_)
    if test.operator == "&":
        mask = read(test.value)
        if not isinstance(mask, int) or not 0 <= mask < 2**64:
            raise test.value.error("a mask is a whole number of up to 64 bits")
        return values.astype(np.uint64) & np.uint64(mask) != 0  # type: ignore[no-any-return]
    low, high = bounds(test, read)
    if low == high:
        return values == low  # type: ignore[no-any-return]
    if low is None or high is None:
        return values <= high if low is None else values >= low
    return (values >= low) & (values <= high)


def is_part_of_guid(text: str) -> bool:
    """A short word, such as `face`, does not pass for one."""
    return re.fullmatch(r"\^?[0-9a-fA-F][-0-9a-fA-F]{3,}\$?", text) is not None and (
        len(text) >= 8 or not text.isalpha()
    )


def pattern(word: Word) -> re.Pattern[str]:
    try:
        return re.compile(word.text, re.IGNORECASE)
    except (re.error, RecursionError, OverflowError) as error:
        advice = f"; {_path_advice(word)}" if _BEFORE_NAME.search(word.text) else ""
        raise word.error(f"bad regular expression: {error}{advice}") from None


def _as_path(word: Word) -> str:
    return word.text.replace("\\", "\\\\")


def _path_advice(word: Word) -> str:
    return f"after ~ a backslash escapes, so for a path write {quote(_as_path(word))}"


def with_path_note(run: Callable[[Context, Test], Array], context: Context, test: Test) -> Array:
    """Runs a test. A pattern that matches nothing, but would as a path, gets a note."""
    found = run(context, test)
    if test.operator == "~" and _BEFORE_NAME.search(test.value.text) and not found.any():
        as_path = Test("~", Word(_as_path(test.value), test.value.position))
        with contextlib.suppress(UsageError):
            if run(context, as_path).any():
                context.notes.append(_path_advice(test.value))
    return found


def test_texts(texts: Sequence[str], test: Test) -> Array:
    """For a short list, such as the names of the event types."""
    if test.operator == "~":
        search = pattern(test.value).search
        return np.array([search(text) is not None for text in texts], np.bool_)
    if test.operator not in ("==", ""):
        raise test.value.error("this is text: use ==, !=, ~, !~ or a list with in")
    wanted = test.value.text.casefold()
    return np.array([not test.operator or text.casefold() == wanted for text in texts], np.bool_)


def note_if_absent(context: Context, found: Array, what: str, test: Test, known: Sequence[str]) -> None:
    if test.operator == "==" and not found.any():
        context.notes.append(
            f"no {what} in this trace is {test.value.text!r}{suggestion(test.value.text, known)}"
        )
