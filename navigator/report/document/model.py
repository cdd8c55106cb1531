"""What a document holds. All text is as it came, and each format escapes it in its own way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from navigator.base.units import duration_text

Labelled = tuple[str, str]


@dataclass(frozen=True)
class Heading:
    title: str
    is_number: bool = False


@dataclass(frozen=True)
class Grid:
    """The first rows of a table."""

    headings: Sequence[Heading]
    cells: Sequence[Sequence[str]]
    """As people read them."""
    records: Sequence[dict[str, Any]] = ()
    """The same rows, as `--format jsonl` gives them."""
    total: int = 0
    bar_after: int | None = None
    """The column that bars are drawn for."""
    shares: Sequence[float] = ()
    """For each row, its part of that column's largest value."""


@dataclass(frozen=True)
class Step:
    label: str
    detail: str
    start_ns: int
    """From the start of the first step."""
    length_ns: int
    is_guess: bool = False
    is_longest: bool = False
    left_out: int = 0
    """How many steps it stands for, if it is none itself."""


@dataclass(frozen=True)
class Waterfall:
    """A journey or a critical path. The steps follow each other with no gap."""

    kind: ClassVar[str] = "waterfall"
    steps: Sequence[Step]
    caption: str
    are_delays: bool
    """Whether a step's length is the time before its event. Otherwise it is that which the step took."""

    @property
    def titles(self) -> tuple[str, str]:
        """Of the steps' labels and of their lengths."""
        return ("event", "delay") if self.are_delays else ("state", "lasted")

    def length_text(self, step: Step) -> str:
        sign = "+" if self.are_delays else ""
        return sign + duration_text(step.length_ns) if step.length_ns else "0"

    @property
    def length_ns(self) -> int:
        return max(step.start_ns + step.length_ns for step in self.steps)


@dataclass(frozen=True)
class Bucket:
    from_ns: int
    to_ns: int
    count: int
    is_marked: bool = False


@dataclass(frozen=True)
class Histogram:
    kind: ClassVar[str] = "histogram"
    buckets: Sequence[Bucket]
    marked: str
    """What the marked bucket holds, if one is."""
    caption: str


@dataclass(frozen=True)
class Arrow:
    source: int
    """Like `target`, a position among the boxes."""
    target: int
    lines: Sequence[str]
    is_guess: bool
    is_slowest: bool


@dataclass(frozen=True)
class Diagram:
    """A flow."""

    kind: ClassVar[str] = "diagram"
    boxes: Sequence[str]
    """Causes before their effects."""
    arrows: Sequence[Arrow]
    marked: int | None
    caption: str


@dataclass(frozen=True)
class Entry:
    """A finding."""

    kind: str
    held: str
    headline: str
    detail: str
    has_guess: bool
    command: str


@dataclass(frozen=True)
class Part:
    """A section. Each format shows its contents in this order."""

    kind: str
    title: str
    lead: str = ""
    entries: Sequence[Entry] = ()
    facts: Sequence[Labelled] = ()
    picture: Waterfall | Histogram | Diagram | None = None
    grid: Grid | None = None
    """With a picture, the rows that it was drawn from."""
    lines: Sequence[str] = ()
    """A tree, whose spaces count."""
    remarks: Sequence[str] = ()
    command: str = ""


@dataclass(frozen=True)
class Document:
    title: str
    simulated: bool
    facts: Sequence[Labelled]
    cautions: Sequence[str]
    """What the commands cannot reproduce."""
    parts: Sequence[Part]
    how_to_run: str
    command: str
    """The one that makes the document again, but for its format."""
