"""Switching kinds of link off and on, for all the views that follow links."""

from __future__ import annotations

from collections.abc import Callable

from decoders.base.errors import UsageError
from navigator.graph import kinds
from navigator.tui.controller import Navigator


def choose_link_kind(nav: Navigator, then: Callable[[], None]) -> None:
    state = nav.state

    def switch(bit: int) -> None:
        state.link_kinds ^= 1 << bit
        then()

    options = [
        f"[{'x' if state.link_kinds >> bit & 1 else ' '}] {name}" for bit, name in enumerate(kinds.LINK_KINDS)
    ]
    nav.choose("Kinds of link", options, switch)


def link_names(wanted: int) -> str:
    """As `--links` takes them."""
    names = [name for bit, name in enumerate(kinds.LINK_KINDS) if wanted >> bit & 1]
    if not names:
        raise UsageError("Every kind of link is switched off; K switches one on")
    return "all" if wanted == kinds.ALL_LINKS else ",".join(names)


def switched_off(wanted: int) -> str:
    """Empty if all are on."""
    off = [name for bit, name in enumerate(kinds.LINK_KINDS) if not wanted >> bit & 1]
    return f"switched off: {', '.join(off)}" if off else ""
