"""The one description of a payload that every schema source compiles to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile

MAX_NESTING = 32
MAX_FIELDS = 2048

TOO_SHORT = "too short"
TOO_LONG = "too long"
TOO_MANY_VALUES = "too many values"
UNKNOWN_VERSION = "unknown version"
BAD_SCHEMA = "bad schema"
GUESSED_SCHEMA = "guessed schema"

OPCODE_NAMES = {
    0: "Info",
    1: "Start",
    2: "Stop",
    3: "DCStart",
    4: "DCStop",
    5: "Extension",
    6: "Reply",
    7: "Resume",
    8: "Suspend",
    9: "Send",
    240: "Receive",
}


class SchemaError(Exception):
    """A schema cannot be used. `line` is its place in a text file, where it came from one."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


class Form(Enum):
    """What the bytes of a value mean."""

    SIGNED = auto()
    UNSIGNED = auto()
    HEX = auto()
    PORT = auto()
    """A 16-bit number in network order."""
    FLOAT = auto()
    BOOL = auto()
    UTF16 = auto()
    ANSI = auto()
    BINARY = auto()
    GUID = auto()
    FILETIME = auto()
    SYSTEMTIME = auto()
    IP = auto()
    SOCKADDR = auto()
    SID = auto()
    STRUCT = auto()
    PADDING = auto()
    """Alignment or reserved bytes, which are stepped over."""


INTEGER_FORMS = frozenset({Form.SIGNED, Form.UNSIGNED, Form.HEX})


class Extent(Enum):
    """Where a value ends. A unit is `Field.size` bytes."""

    FIXED = auto()
    """One unit."""
    ZERO_ENDED = auto()
    """Up to a unit of zeros."""
    COUNTED = auto()
    """A 16-bit count of units, then the units."""
    COUNTED_BIG_ENDIAN = auto()
    COUNTED_32 = auto()
    REFERENCED = auto()
    """As many units as the field named by `Field.length` says."""
    REST = auto()
    SID = auto()
    TOKEN_SID = auto()
    """Four zero bytes, or a TOKEN_USER of two pointer-sized units and then a SID."""


PREFIX_BYTES = {Extent.COUNTED: 2, Extent.COUNTED_BIG_ENDIAN: 2, Extent.COUNTED_32: 4}


class Repeat(Enum):
    """Array lengths that the payload gives without a field of their own."""

    PREFIXED = auto()
    """A 16-bit count precedes the elements."""
    TO_END = auto()
    """As many fixed-size elements as fit."""


class Ticks(Enum):
    """What an integer that counts clock ticks stands for. Only the trace knows how long a tick is."""

    MOMENT = auto()
    """A reading of the session's clock."""
    ELAPSED = auto()
    """A length, on the performance counter whatever the session's clock."""


@dataclass(frozen=True, eq=False)
class ValueNames:
    """Names for the values, or with `flags` the bits, of an integer."""

    names: Mapping[int, str]
    flags: bool = False
    hex_if_unknown: bool = False

    def reading(self, value: int, size: int) -> str | None:
        """The name of a value that is `size` bytes wide, or None if the number says as much."""
        bits = value & ((1 << size * 8) - 1)
        name = self.names.get(bits) or self.names.get(value & 0xFFFF_FFFF if value < 0 else value)
        if name:
            return name
        if self.flags:
            found = {mask: name for mask, name in self.names.items() if mask and bits & mask == mask}
            for mask in found:
                bits &= ~mask
            return " | ".join([*found.values(), *([hex(bits)] if bits else [])]) if found else None
        return f"0x{bits:08x}" if self.hex_if_unknown else None

    def number_named(self, name: str) -> int | None:
        """For lists in which a number has more names than its reading."""
        return None


@dataclass(frozen=True, eq=False)
class Field:
    """One named value, struct or array of a payload."""

    name: str
    form: Form
    size: int = 1
    extent: Extent = Extent.FIXED
    length: str | None = None
    count: int | str | Repeat | None = None
    """For an array: a constant, or the name of an earlier field, or a `Repeat`."""
    members: tuple[Field, ...] = ()
    names: ValueNames | None = None
    is_address: bool = False
    """A pointer that may be a code address."""
    ticks: Ticks | None = None
    optional: bool = False
    """The payload may end just before this top-level field."""

    @property
    def is_array(self) -> bool:
        return self.count is not None

    @cached_property
    def is_plain(self) -> bool:
        """One value of a fixed size, which is always there."""
        is_single = not self.is_array and self.form is not Form.STRUCT
        return is_single and self.extent is Extent.FIXED and not self.optional

    @cached_property
    def element_size(self) -> int | None:
        """The bytes of one element, if that never varies."""
        if self.form is Form.STRUCT:
            return total_size(self.members)
        return self.size if self.extent is Extent.FIXED else None

    @cached_property
    def fixed_size(self) -> int | None:
        """The bytes of the whole field, if that never varies."""
        if self.element_size is None or isinstance(self.count, str | Repeat):
            return None
        return self.element_size * (1 if self.count is None else self.count)

    @cached_property
    def weight(self) -> int:
        """What one array element draws from the payload's budget of values."""
        return 1 + sum(member.weight for member in self.members)

    @cached_property
    def can_count(self) -> bool:
        """Whether a later field may take its length or count from this one."""
        return self.form in INTEGER_FORMS and self.count is None


@dataclass(frozen=True, eq=False)
class EventSchema:
    """The name and the payload layout of one event type."""

    provider_name: str
    provider_guid: str
    name: str
    span_name: str
    fields: tuple[Field, ...] = ()
    """What an event shows. Built from `layout` by leaving out padding; see `with_layout`."""
    layout: tuple[Field, ...] = ()
    message: str | None = None
    """A FormatMessage template: `%1` is the first field."""
    source: str | None = None
    """`TraceLogging`, `kernel`, `trace`, `built-in`, a file's name or the like. None if it is undecoded."""
    number_names: tuple[str, ...] = ()
    """What the event is called with no schema, such as `Event 2`. Filters and rules take these too."""
    is_named_by_input: bool = False
    """The trace or a file from the user names it, so that nobody knows it by `number_names`."""
    is_kernel: bool = False
    opcode_name: str = ""
    keyword_names: Mapping[str, int] = field(default_factory=dict)
    level: int = 0
    keywords: int = 0
    """With `level`, what a WPP format says, since the record's header has neither."""
    pointer_size: int = 8
    last_zero_optional: bool = False
    """A string may end with the payload. TDH allows that, and HTTP.sys logs its URLs so."""
    fault: str | None = None
    """A fault that every event of the type has, whatever its payload."""

    def with_layout(self, fields: Iterable[Field]) -> EventSchema:
        """This schema with the given payload."""
        layout = checked_layout(fields)
        return replace(self, layout=layout, fields=shown(layout))

    @cached_property
    def droppable_string(self) -> Field | None:
        """The last field, if it is a string that takes no bytes when it is empty and lacks its zero."""
        last = self.layout[-1] if self.layout and self.last_zero_optional else None
        return last if last and last.extent is Extent.ZERO_ENDED and not last.is_array else None

    @cached_property
    def head(self) -> list[tuple[Field, int, int]]:
        """The plain fields that the layout starts with, each with its start and its end."""
        found, at = [], 0
        for item in takewhile(lambda item: item.is_plain, self.layout):
            found.append((item, at, at + item.size))
            at += item.size
        return found

    @cached_property
    def named_paths(self) -> dict[str, tuple[Field, ...]]:
        """Those of `paths` whose values have names."""
        return {path: chain for path, chain in self.paths.items() if chain[-1].names}

    @cached_property
    def paths(self) -> dict[str, tuple[Field, ...]]:
        """Each value's dotted path, with the fields that lead to it, outermost first."""
        return {".".join(item.name for item in chain): chain for chain in _chains(self.fields)}


def checked_layout(fields: Iterable[Field]) -> tuple[Field, ...]:
    """The fields, with repeated names told apart. Raises SchemaError past a limit or for a bad reference."""
    layout = _settle(fields, {}, 0)
    if sum(item.weight for item in layout) > MAX_FIELDS:
        raise SchemaError(f"more than {MAX_FIELDS} fields")
    return layout


def shown(fields: Iterable[Field]) -> tuple[Field, ...]:
    return tuple(item for item in fields if item.form is not Form.PADDING)


def total_size(fields: Iterable[Field]) -> int | None:
    """The bytes that the fields take together, if that never varies."""
    total = 0
    for item in fields:
        if item.fixed_size is None or item.optional:
            return None
        total += item.fixed_size
    return total


# How many values the arrays of one payload may hold.
# Arrays of empty elements take no bytes, so the payload's size alone would not bound the work.
BUDGET_BASE = 256
BUDGET_PER_BYTE = 16


def opcode_name(opcode: int) -> str:
    return OPCODE_NAMES.get(opcode, str(opcode))


def _chains(fields: Iterable[Field]) -> Iterator[tuple[Field, ...]]:
    for item in shown(fields):
        if item.form is Form.STRUCT:
            yield from ((item, *chain) for chain in _chains(item.members))
        else:
            yield (item,)


def _settle(fields: Iterable[Field], outer: Mapping[str, str], depth: int) -> tuple[Field, ...]:
    if depth > MAX_NESTING:
        raise SchemaError(f"structs nest more than {MAX_NESTING} deep")
    counters = dict(outer)
    settled: dict[str, Field] = {}
    for item in fields:
        if len(settled) == MAX_FIELDS:
            raise SchemaError(f"more than {MAX_FIELDS} fields")
        for reference in (item.length, item.count):
            if isinstance(reference, str) and reference not in counters:
                raise SchemaError(f"the size of {item.name!r} is {reference!r}, which is no earlier integer")
        name = stem = item.name or "Field"
        suffix = 1
        while name in settled:
            suffix += 1
            name = f"{stem}_{suffix}"
        settled[name] = replace(
            item,
            name=name,
            length=None if item.length is None else counters[item.length],
            count=counters[item.count] if isinstance(item.count, str) else item.count,
            members=_settle(item.members, counters, depth + 1) if item.members else (),
        )
        if item.can_count:
            counters[item.name] = name
    return tuple(settled.values())
