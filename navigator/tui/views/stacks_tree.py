"""The call tree on screen, under two lines that keep the way down to the cursor in sight."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from navigator.system.stacks.tree import Fork
from navigator.tui.text import BOLD, DIM, Cell, Line, fit, visible, width_of
from navigator.tui.widgets.tree import Tree

_TRAIL_LINES = 2
_LEAST_HEIGHT_FOR_TRAIL = 8
_BETWEEN, _LEFT_OUT = " > ", "…"


class CallTree(Tree):
    level_width = 1  # Stacks are deep, and their names are long.
    _is_way_down_wanted = False

    @property
    def fork(self) -> Fork | None:
        """The one under the cursor."""
        return self.branch.value if self.branch else None

    def show_way_down(self) -> None:
        """Scrolls so that most rows are above the cursor: the way down matters more than what lies below."""
        self._is_way_down_wanted = True
        self.repaint()

    def draw(self, width: int, height: int) -> Sequence[Cell]:
        if not self.count or not self.branch or height < _LEAST_HEIGHT_FOR_TRAIL:
            return super().draw(width, height)
        if self._is_way_down_wanted:  # Only now is the height sure to be known.
            self.top, self._is_way_down_wanted = self.cursor - (height - _TRAIL_LINES - 2) * 3 // 4, False
        caption, *rest = super().draw(width, height - _TRAIL_LINES)
        self._header_lines += _TRAIL_LINES
        fork = self.fork or (self.branch.parent and self.branch.parent.value)
        lines = trail_lines(fork.trail if fork else (), len(fork.paths.owners) if fork else 0, width - 1)
        return [caption, *([(" ", ""), *line] for line in lines), *rest]


def trail_lines(trail: Sequence[str], owners: int, width: int) -> list[Line]:
    """The names from the process down. If they do not fit, the frames above the last go by their modules,
    and then the outermost of those are left out."""
    head, frames = list(trail[:owners]), list(trail[owners:])
    ways = [frames]
    if frames:
        modules = [name for name, _ in groupby(map(_module, frames[:-1]))]
        ways += [[*modules, frames[-1]]]
        most = min(len(modules), _TRAIL_LINES * width // len(_BETWEEN))
        ways += [[_LEFT_OUT, *modules[len(modules) - kept :], frames[-1]] for kept in range(most - 1, -1, -1)]
    for way in ways:
        if len(lines := _wrapped([*head, *way], width)) <= _TRAIL_LINES:
            break
    else:
        lines = [[(_BETWEEN.join(head), "")], [(frames[-1] if frames else "", BOLD)]]
    return [fit(line, width, keep_end=True) for line in [*lines, *[[]] * (_TRAIL_LINES - len(lines))]]


def _module(frame: str) -> str:
    module = frame.partition("!")[0].partition("+0x")[0]
    return module.removesuffix(".dll")


def _wrapped(names: list[str], width: int) -> list[Line]:
    """It stops at the first line too many."""
    lines: list[Line] = [[]]
    used = 0
    for at, name in enumerate(names):
        between = _BETWEEN if at else ""
        if at and used + len(between) + width_of(name) > width:
            if len(lines) == _TRAIL_LINES:
                return [*lines, []]
            lines.append([])
            used = 0
        lines[-1] += [(between, DIM), (visible(name), BOLD if at == len(names) - 1 else "")]
        used += len(between) + width_of(name)
    return lines
