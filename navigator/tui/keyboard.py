"""When a key takes effect: now, or once the work just started is done."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable

from textual.events import Key

_TYPE_AHEAD_S = 1.0
"""A key typed this soon after work began is meant for its result, and waits that long at most."""
_NEVER_WAIT = frozenset([*"jkq?X123456789Y", "up", "down", "escape"])
_REST_S = 0.12
_ALT_DIGITS = dict(zip("¡™£¢∞§¶•ª", "123456789", strict=True))
"""Textual reads Alt with a digit as a Mac keyboard would."""


def keys_of(event: Key, *, typing: bool) -> list[str]:
    """A character, or a key's name. Over a slow link Esc and the next key arrive together, as if with Alt."""
    key = event.character if event.character and event.is_printable and event.key != "space" else event.key
    if key in _ALT_DIGITS and not typing:
        return ["escape", _ALT_DIGITS[key]]
    return ["escape", key.removeprefix("alt+")] if event.key.startswith("alt+") else [key]


class Keyboard:
    """`awaited` gives the start times of the work that a key may be meant for. `later` sets a timer."""

    def __init__(
        self,
        dispatch: Callable[[str], None],
        awaited: Callable[[], list[float]],
        later: Callable[[float, Callable[[], None]], None],
        report: Callable[[Exception], None],
    ) -> None:
        self._dispatch, self._awaited, self._later, self._report = dispatch, awaited, later, report
        self._waiting: deque[str] = deque()
        self._moved_s = 0.0
        self._deferred: Callable[[], None] | None = None

    def press(self, key: str) -> None:
        if key == "ctrl+c":
            self.forget()
        elif self._waiting or (self._should_wait() and key not in _NEVER_WAIT):
            self._waiting.append(key)
            return
        self._dispatch(key)

    def forget(self) -> None:
        """Drops the keys typed ahead, when the result that they were meant for will not come."""
        self._waiting.clear()

    def _should_wait(self) -> bool:
        return any(time.monotonic() - started_s < _TYPE_AHEAD_S for started_s in self._awaited())

    def release(self) -> None:
        """Call whenever work ends or time passes."""
        while self._waiting and not self._should_wait():
            try:
                self._dispatch(self._waiting.popleft())
            except Exception as error:
                self._report(error)

    def when_resting(self, update: Callable[[], None]) -> None:
        """For panes that follow the cursor: at once, or while a key is held, when it is let go."""
        since_s, self._moved_s = time.monotonic() - self._moved_s, time.monotonic()
        if since_s > _REST_S and not self._deferred:
            update()
            return
        if not self._deferred:
            self._later(_REST_S, self._check_rest)
        self._deferred = update

    def _check_rest(self) -> None:
        if time.monotonic() - self._moved_s < _REST_S:
            self._later(_REST_S / 2, self._check_rest)
        else:
            self.catch_up()

    def catch_up(self) -> None:
        update, self._deferred = self._deferred, None
        if update:
            update()
