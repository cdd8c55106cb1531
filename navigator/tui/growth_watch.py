"""Notices that the files on screen have grown, when they are not being followed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from navigator.live.growth import growth_text
from navigator.model import Inputs
from navigator.tui.background import in_background
from navigator.tui.controller import Navigator

LOOK_EVERY_S = 1.0


class GrowthWatch:
    def __init__(self, nav: Navigator, is_followed: Callable[[], bool]) -> None:
        self._nav, self._is_followed = nav, is_followed
        self._inputs: Inputs | None = None
        self._text = ""

    @property
    def flag(self) -> str:
        """For the header."""
        return f"{self._text}: R or $" if self._text and self._inputs is self._nav.inputs else ""

    def look_later(self) -> None:
        self._nav.later(LOOK_EVERY_S, self._look)

    def _look(self) -> None:
        if self._is_followed():
            self.look_later()
            return
        inputs = self._nav.inputs
        # A file on a share can take its time.
        in_background(lambda: self._nav.post(partial(self._seen, inputs, growth_text(inputs.sources))))

    def _seen(self, inputs: Inputs, text: str) -> None:
        self._inputs, self._text = inputs, text
        self.look_later()
