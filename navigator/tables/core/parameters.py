"""A table's parameter: an option on the command line, and a keyword in the API."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from numbers import Integral
from typing import Any

from decoders.base.errors import UsageError
from navigator.base.units import exact_duration_text, parse_duration


class Takes(Enum):
    NOTHING = auto()
    """A flag."""
    COUNT = auto()
    TIME = auto()
    TEXT = auto()
    NAMES = auto()
    """With commas between them, or in a list."""
    CHOICE = auto()
    ACTIVITY = auto()


_PLACEHOLDERS = {Takes.COUNT: "N", Takes.TIME: "TIME", Takes.NAMES: "COLUMNS", Takes.ACTIVITY: "ACTIVITY"}


@dataclass(frozen=True)
class Parameter:
    name: str
    takes: Takes
    about: str
    default: Any = None
    """As `checked` would give it."""
    choices: Sequence[str] = ()
    required: bool = False
    value_name: str = ""
    """What stands for its value in the help, if not the usual word."""
    unless: Sequence[Parameter] = ()
    """A required one is not needed where one of these is given."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def spellings(self) -> list[str]:
        return [self.flag, "-a"] if self.takes is Takes.ACTIVITY else [self.flag]

    @property
    def placeholder(self) -> str:
        return self.value_name or "|".join(self.choices) or _PLACEHOLDERS.get(self.takes, "")

    def checked(self, value: Any) -> Any:
        """The value as a table takes it, from what was typed or passed."""
        match self.takes, value:
            case Takes.NOTHING, _:
                return bool(value)
            case Takes.COUNT | Takes.TIME, Integral():
                if int(value) < 0:
                    raise UsageError(f"{self.flag} cannot be negative")
                return int(value)
            case Takes.COUNT, str() if value.strip().removeprefix("-").isdecimal() and len(value) < 100:
                return self.checked(int(value))
            case Takes.TIME, str():
                return self.checked(parse_duration(value))
            case Takes.TIME, float() if abs(value) < 2**63:
                return self.checked(int(value))
            case Takes.CHOICE, str() if value.strip().lower() in self.choices:
                return value.strip().lower()
            case Takes.NAMES, Iterable():
                return self._names(value)
            case (Takes.TEXT | Takes.ACTIVITY, str()) | (Takes.ACTIVITY, Integral()):
                return str(value)
        expected = {Takes.CHOICE: f"one of {', '.join(self.choices)}", Takes.COUNT: "a whole number"}
        raise UsageError(f"{self.flag} takes {expected.get(self.takes, self.placeholder)}, not {value!r}")

    def _names(self, value: Iterable[Any]) -> tuple[str, ...]:
        items = value.split(",") if isinstance(value, str) else value
        names = tuple(dict.fromkeys(str(name).strip() for name in items))
        if not names or not all(names):
            raise UsageError(f"{self.flag} takes names with commas between them, and none may be empty")
        return names

    def words(self, value: Any) -> list[str]:
        """A checked value as it is typed."""
        if self.takes is Takes.NOTHING:
            return [self.flag]
        if self.takes is Takes.NAMES:
            return [self.flag, ",".join(value)]
        return [self.flag, exact_duration_text(value) if self.takes is Takes.TIME else str(value)]


SORT = Parameter(
    "sort", Takes.NAMES, "Order the rows by these columns. -count or count:desc puts the largest first."
)
"""Every table has it."""
