"""A flow that scrolls, with a cursor that goes from box to arrow to box."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from textual import events

from navigator.base.units import counted, duration_text
from navigator.graph.flow import Arrow, Flow
from navigator.tui.flow_drawing import FlowDrawing
from navigator.tui.flow_layout import Stop
from navigator.tui.text import DIM, IDENTITY, Cell, fit, width_of
from navigator.tui.widgets.line_list import LineList

_OTHER_LINES = 2
"""The heading, and the line that describes what is under the cursor."""


class FlowChart(LineList):
    """Its `cursor` counts stops, and its `top` lines."""

    flow: Flow | None = None
    _names: Sequence[str] = ()
    _drawing: FlowDrawing | None = None
    _drawing_size = (0, 0)

    def show(self, flow: Flow, names: Sequence[str]) -> None:
        self.flow, self._names, self._drawing = flow, names, None
        self.count, self.top = len(flow.boxes) + len(flow.arrows), 0
        self.place(0)

    def clear(self, reason: str) -> None:
        self.flow = self._drawing = None
        super().clear(reason)

    @property
    def drawing(self) -> FlowDrawing:
        """For the present size. The cursor stays on its box or arrow, though a new drawing may move that."""
        assert self.flow
        size = (self.size.width or self.app.size.width, self.size.height or self.app.size.height)
        if self._drawing is None or size != self._drawing_size:
            old = self._drawing.layout.stops[self.cursor] if self._drawing else None
            self._drawing_size = size
            self._drawing = FlowDrawing(self.flow, self._names, size[0], size[1] - _OTHER_LINES)
            if old:
                self.cursor = self.position(old.box, old.arrow)
        return self._drawing

    @property
    def stop(self) -> Stop | None:
        """The one under the cursor."""
        return self.drawing.layout.stops[self.cursor] if self.flow else None

    def position(self, box: int, arrow: Arrow | None = None) -> int:
        stops = self.drawing.layout.stops
        return next(at for at, stop in enumerate(stops) if stop.box == box and stop.arrow is arrow)

    def draw(self, width: int, height: int) -> Sequence[Cell]:
        if not self.flow or not (stop := self.stop):
            return super().draw(width, height)
        drawing, page = self.drawing, max(height - _OTHER_LINES, 1)
        place, total = drawing.layout.places[stop.box], len(drawing.layout.box_at)
        first, last = (place.top, place.bottom) if place.bottom - place.top < page // 2 else [stop.line] * 2
        if first < self.top or last >= self.top + page:
            self.top = stop.line - page // 2
        self.top, self._page = max(0, min(self.top, total - page)), page
        lines = [drawing.line(line, stop) for line in range(self.top, min(self.top + page, total))]
        for at, sign, goes_on in ((0, "↑", self.top > 0), (-1, "↓", self.top + page < total)):
            if goes_on:
                lines[at] = [*fit(lines[at], width - 1), (sign, DIM)]
        title = f"{counted(len(self.flow.boxes), 'name')}, {counted(len(self.flow.arrows), 'arrow')}"
        return [drawing.heading(title), *lines, *[""] * (page - len(lines)), self._description(stop, width)]

    def _description(self, stop: Stop, width: int) -> Cell:
        assert self.flow
        if arrow := stop.arrow:
            name, facts = f"{self._names[arrow.source]} → {self._names[arrow.target]}", f"{arrow.kind}, "
            if 0 < arrow.guessed < arrow.count:
                facts += f"{arrow.guessed:,} of {arrow.count:,} not exact, "
            else:
                facts += f"{arrow.evidence}, "
            facts += "no delay is known" if arrow.max_ns is None else f"max {duration_text(arrow.max_ns)}"
        else:
            box, layout = self.flow.boxes[stop.box], self.drawing.layout
            ins, outs = len(layout.incoming[stop.box]), len(layout.outgoing[stop.box])
            name, facts = (
                box.name,
                f"{counted(box.count, 'activity')}, {counted(ins, 'arrow')} in, {outs:,} out",
            )
        room = max(width - width_of(facts) - 4, width // 2)
        return [
            (" ", ""),
            *fit([(name, IDENTITY)], min(width_of(name), room), keep_end=True),
            (f": {facts}", ""),
        ]

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # The list's own handler takes a line for a row.
        self.post_message(self.Clicked(self, self._click(event.x, event.y - 1, opens=event.chain == 2)))

    def _click(self, x: int, y: int, *, opens: bool) -> Callable[[], None]:
        def click() -> None:
            if not self.flow or not 0 <= y < min(self._page, len(self.drawing.layout.box_at) - self.top):
                return
            drawing, line = self.drawing, self.top + y
            box = drawing.layout.box_at[line]
            arrow = None if x - 1 in drawing.columns_of(box) else drawing.layout.arrow_at.get(line)
            self.move_to(self.position(box, arrow))
            if opens:
                self.open_row()

        return click
