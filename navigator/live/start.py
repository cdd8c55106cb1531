"""Waits for a capture that has made its file, and has not yet written a header into it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from decoders.etl.layout import BUFFER_HEADER_SIZE
from decoders.etl.log_header import header_end, is_trace
from navigator.inputs.sources import head_of
from navigator.live.trace import POLL_S

_MARKS_END = BUFFER_HEADER_SIZE + 8
"""A trace can be told from other files by this many bytes."""


def wait_for_headers(paths: Iterable[str | os.PathLike[str]], tell: Callable[[str], None]) -> None:
    """Any other fault of a path is left to whoever opens it."""
    for path in map(Path, paths):
        while _lacks_header(path):
            tell(f"{path} has no trace header yet; waiting for it")
            time.sleep(POLL_S)


def _lacks_header(path: Path) -> bool:
    try:
        if path.is_dir():
            return bool(files := list(path.glob("*.etl"))) and all(map(_lacks_header, files))
        if not path.is_file():
            return False
        head = head_of(path)
    except OSError:
        return False
    if is_trace(head):
        return len(head) < header_end(head) or not any(head[header_end(head) - _MARKS_END :])
    # A buffer starts with its size, which is below 32 MB. Text and archives have no zero there.
    return not any(head[_MARKS_END:]) and head[3:4] in (b"", b"\0", b"\1")
