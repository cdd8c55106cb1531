"""A connection as a ladder: the local end's own events on the left, and arrows between the two ends."""

from __future__ import annotations

import re

from navigator.base.units import duration_text
from navigator.tui.sheets.sheet import Values
from navigator.tui.text import DIM, KERNEL, WARNING, Cell, Line, fit, spread, width_of

_DELTA_WIDTH = 10
_WIRE = "─"
_LENGTH = re.compile(r" ?len=\d+")
_TROUBLE = ("drop", "retransmit", "timeout", "refused")


def _widths(width: int) -> tuple[int, int]:
    """Of the local end's column, and of the wire between the rails."""
    local = min(max(width // 3 - 3, 12), 34)
    return local, max(min(width - _DELTA_WIDTH - local - 6, 110), 8)


def ladder_heading(local: str, remote: str, width: int) -> Line:
    left, wire = _widths(width)
    room = left + wire + 3
    far = fit(
        [(remote, DIM)], min(width_of(remote), max(room // 2, room - width_of(local) - 2)), keep_end=True
    )
    near = fit([(local, DIM)], min(width_of(local), room - width_of(far) - 2), keep_end=True)
    near = fit(near, min(max(left + 2, width_of(near)), room - width_of(far) - 2), right=True)
    return [
        *fit([("after", DIM)], _DELTA_WIDTH, right=True),
        (" ", ""),
        *spread(near, far, room),
    ]


def ladder_line(row: Values, width: int, *, has_packets: bool) -> Line:
    """Without captured packets, the events that move data stand for them, with dotted arrows."""
    left, wire = _widths(width)
    style = WARNING if row["kind"] in _TROUBLE else ""
    size = f"{row['bytes']:,} B" if row["bytes"] else ""
    summary = _LENGTH.sub("", row["summary"] or "")
    if row["layer"] == "packet":
        summary = summary.removeprefix("dropped ")  # The local column says so.
        local: Cell = [({"drop": "dropped", "retransmit": "~retransmit"}.get(row["kind"], ""), style)]
        middle = _arrow(row["arrow"], f"{size} {summary}".strip(), wire, _WIRE, style)
    else:
        layer = "kernel" if row["source"] in ("kernel", "Kernel-Network") else row["source"]
        local = [(f"{layer} ", KERNEL), (row["kind"], style)]
        middle = fit(f" {size} {summary}".replace("  ", " "), wire, keep_end=True)
        if row["arrow"] and not has_packets:
            middle = _arrow(row["arrow"], f"{size} {summary}".strip(), wire, "·", style)
    delta = f"+{duration_text(row['delta_ns'])}" if row["delta_ns"] else "0"
    return [
        *fit(delta, _DELTA_WIDTH, right=True),
        (" ", ""),
        *fit(local, left, right=True),
        (" │", DIM),
        *middle,
        ("│", DIM),
    ]


def _arrow(arrow: str, text: str, width: int, stroke: str, style: str) -> Line:
    """A packet's header tells most at its start, and a URL at its end."""
    label = fit([(text, style)], min(width_of(text), width - 6), keep_end=stroke != _WIRE)
    label = [(" ", ""), *label, (" ", "")] if text else []
    rest = stroke * (width - 2 - width_of(label) - 1)
    if arrow == "←":
        return [(f"◀{stroke}", style), *label, (rest + stroke, style)]
    return [(stroke * 2, style), *label, (f"{rest}▶", style)]
