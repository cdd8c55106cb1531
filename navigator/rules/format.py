"""What a rules file says, once it is read. docs/rules.md describes the format."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TypeAlias

FORMAT_VERSION = 1
HEADER_KEYS = ("activity", "related", "tid", "pid", "cpu")
FIELD_PREFIX = "fields."
"""Reaches a payload field that a header column shadows."""
_BYTES = re.compile(r"payload\s*\[\s*([0-9]{1,5})\s*:\s*([0-9]{1,5})\s*\]", re.IGNORECASE)


def bytes_of(part: str) -> slice | None:
    """The bytes that a part of a key such as `payload[0:4]` names, for events with no schema."""
    return slice(int(match[1]), int(match[2])) if (match := _BYTES.fullmatch(part)) else None


@dataclass(frozen=True)
class Origin:
    file: str
    line: int
    built_in: bool = False

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file


@dataclass(frozen=True)
class Selector:
    """Some of a provider's event types, and the key that their events carry."""

    origin: Origin
    provider: str
    event: str | int = "*"
    """An ID, or a name in which `*` stands for any text."""
    opcode: int | None = None
    key: tuple[str, ...] = ()

    @property
    def is_pattern(self) -> bool:
        return isinstance(self.event, str) and "*" in self.event

    def is_keyed_by(self, column: str) -> bool:
        return [part.casefold() for part in self.key] == [column]


Selectors: TypeAlias = tuple[Selector, ...]


@dataclass(frozen=True)
class ActivityRule:
    origin: Origin
    name: str
    events: Selectors
    begin: Selectors
    end: Selectors


@dataclass(frozen=True)
class SpanRule:
    origin: Origin
    name: str
    start: Selectors
    stop: Selectors


@dataclass(frozen=True)
class LinkRule:
    origin: Origin
    earlier: Selectors
    later: Selectors
    earlier_is_cause: bool
    earlier_activity: str | None
    later_activity: str | None


@dataclass(frozen=True)
class DirectionRule:
    origin: Origin
    events: Selectors
    related_is_cause: bool


@dataclass(frozen=True)
class ProviderRule:
    origin: Origin
    provider: Selector
    lifetimes: bool | None
    keywords: tuple[tuple[str, int], ...]


Rule: TypeAlias = ActivityRule | SpanRule | LinkRule | DirectionRule | ProviderRule
