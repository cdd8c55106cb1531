"""Tells whether the buffer that was written last is whole. Buffers carry no checksum."""

from __future__ import annotations

from collections.abc import Callable

SETTLE_S = 0.3
_END_BYTES = 64


class Settling:
    """A buffer is written from front to back, over zeros or over an older buffer."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._data, self._since_s = b"", 0.0

    def is_whole(self, data: bytes, filled: int, before: bytes | None, *, is_final: bool) -> bool:
        """`data` is all of the buffer's place in the file, and `before` what that held, if it is known.

        A record can end in the very bytes that it replaces. Such a buffer must first stay the same for a
        moment. If much of its end is as before, it waits for the next buffer, unless it `is_final`: the
        last of a closed capture.
        """
        end = slice(filled - _END_BYTES, filled)
        has_new_end = before is None or data[end] != before[end]
        if (is_final and has_new_end) or (before is not None and data[filled - 1 :] != before[filled - 1 :]):
            return True
        if data != self._data:
            self._data, self._since_s = data, self._clock()
            return False
        return (is_final or has_new_end) and self._clock() - self._since_s >= SETTLE_S
