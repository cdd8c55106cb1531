"""What is known of a trace file before it is scanned, whether or not it has been unpacked."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, TypeVar

from decoders.etl.log_header import LogHeader


class Unscanned(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def header(self) -> LogHeader: ...

    @property
    def size(self) -> int: ...

    def on_disk(self) -> AbstractContextManager[Path]:
        """Where its bytes are, while the block lasts. Ask only where the header does not tell enough."""


U = TypeVar("U", bound=Unscanned)
