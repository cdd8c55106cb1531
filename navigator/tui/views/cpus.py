"""What each CPU was doing, and the DPC and ISR tables. The visible stretch of time is the shared window."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from textual.app import ComposeResult

from decoders.base.arrays import Array
from navigator.base.progress import Progress
from navigator.model import Model
from navigator.system.capture import missing_capture
from navigator.tui.actions import action
from navigator.tui.controller import Navigator
from navigator.tui.counted_events import CountedEvents, of_cpu
from navigator.tui.state import Window
from navigator.tui.text import CURSOR, DIM, WARNING, Line
from navigator.tui.views.cpus_lanes import Lanes, Picture, chain_moments, paint
from navigator.tui.views.cpus_tables import LOOKS, CallTable, Stretch
from navigator.tui.views.lanes import LanesView, cell_at
from navigator.tui.widgets.grid import SortableGrid
from navigator.tui.widgets.notice import Notice

_LINES_AROUND_LANES = 3
_NEEDED = ["dpc", "isr", "switches", "images"]


def _missing(model: Model) -> list[str]:
    missing = missing_capture(model)
    # Where both kinds of call are missing, the table says so.
    shown = _NEEDED if len(model.graph.call_rows) else ["switches"]
    return [missing[feature] for feature in shown if feature in missing]


class CpusView(LanesView):
    DEFAULT_CSS = "CpusView > Lanes { max-height: 60%; }"
    hints = "v T t & u"
    lanes: Lanes

    def __init__(self, nav: Navigator) -> None:
        super().__init__(nav)
        self.lanes = Lanes(moved=lambda _: self._point(), opened=lambda _: self._open_holder())
        self.notice = Notice()
        self.table = SortableGrid(moved=lambda _: self._point_at_row(), opened=lambda _: self._open_row())
        self.panes = [self.lanes, self.table]
        self.table_name = next(iter(LOOKS))
        self._calls: CallTable | None = None
        self._own_row = -1
        """Where this view last put or found the shared cursor."""
        self._chain: tuple[Array, Array] | None = None
        self._painted_width = 0

    def compose(self) -> ComposeResult:
        yield from (self.lanes, self.notice, self.table)

    @property
    def opens(self) -> str:
        return "chain" if self.pane is self.lanes else "zoom" if LOOKS[self.table_name].stretch else "events"

    def take_settings(self, old: CpusView) -> None:
        self.table_name = old.table_name

    def drop_stale_work(self) -> None:
        """The picture stays only through a zoom or a pan, so that those do not flicker."""
        old, new = self._loaded, self.state.scope
        if old and old is not new and not (self.display and old.matched is new.matched):
            self.lanes.picture = None
        super().drop_stale_work()

    def load(self) -> None:
        if not self.lanes.picture:
            self.lanes.clear("Drawing the CPUs…")
            self.lanes.styles.height = int(self.model.timeline.lane_starts[-1]) + _LINES_AROUND_LANES
        self._paint()
        self._fill_table()

    def on_resize(self) -> None:
        if self._painted_width not in (0, self.nav.size.width):
            self.nav.guarded(self._paint)

    def redraw(self) -> None:
        """Symbols may have arrived, also while another view was on screen."""
        if self.table_name in ("routines", "longest") and self.model.addresses.symbols.enabled:
            self._fill_table(self.table.cursor)
        super().redraw()

    def follow_cursor(self) -> None:
        self._aim_at_cursor()
        if (self, "table") not in self.jobs.running:
            self.redraw()

    def _aim_at_cursor(self) -> None:
        state = self.state
        if state.row == self._own_row:
            return
        rows, model, node = np.array([state.row]), self.model, state.node
        self._own_row, self._chain = state.row, None
        self.at_ns = int(model.graph.standing_ns(rows)[0])
        self.lanes.cursor = int(model.timeline.lane(rows)[0])
        self.jobs.drop(self.lanes)
        self._place()

        def done(moments: tuple[Array, Array]) -> None:
            self._chain = moments
            self._place()

        if node >= 0:
            self.jobs.start(self.lanes, "Following links", lambda _: chain_moments(model, node), done)

    def extent(self) -> Window | None:
        if self.pane is self.table:
            stretch = self._stretch()
            return stretch.window if stretch else None
        nodes = np.array([self._holder()])
        if nodes[0] < 0:
            return None
        return int(self.model.graph.start_ns(nodes)[0]), int(self.model.graph.end_ns(nodes)[0])

    def counted_events(self) -> CountedEvents | None:
        if self.pane is self.table:
            return (
                self._calls.counted_events(self.table.item(self.table.cursor))
                if self._calls and self.table.count
                else None
            )
        starts = self.model.timeline.lane_starts
        machine = int(starts.searchsorted(self.lanes.cursor, "right")) - 1
        return of_cpu(self.model, machine, self.lanes.cursor - int(starts[machine]))

    # The lanes.

    def _paint(self) -> None:
        scope, window = self.state.scope, self.window
        width = self._painted_width = self.nav.size.width
        known = self.notice.texts if self.lanes.picture else None

        def work(progress: Progress) -> tuple[Picture, Sequence[str]]:
            return paint(scope, window, width, progress), _missing(scope.model) if known is None else known

        def done(result: tuple[Picture, Sequence[str]]) -> None:
            picture, missing = result
            self.lanes.picture, self.lanes.count = picture, len(picture.cells)
            self.notice.show(missing)
            self._place()

        self.jobs.start(self, "Drawing the CPUs", work, done, cancelled=lambda: self._cancelled(self.lanes))

    def _cancelled(self, pane: Lanes | SortableGrid) -> None:
        self._loaded = None
        pane.clear(self.cancelled_text)

    def _place(self) -> None:
        if picture := self.lanes.picture:
            self.lanes.x = cell_at(picture.edges_ns, self.at_ns)
            self.lanes.chain = picture.marks(*self._chain) if self._chain else None
            self.lanes.repaint()

    def _holder(self) -> int:
        picture = self.lanes.picture
        return picture.holder(self.lanes.cursor, self.lanes.x) if picture else -1

    def _point(self) -> None:
        """Aims at what the lanes' cursor is on, and takes the shared cursor there."""
        picture, x, graph = self.lanes.picture, self.lanes.x, self.model.graph
        if not picture:
            return
        start_ns, end_ns = picture.edges_ns[x : x + 2].tolist()
        if (node := self._holder()) >= 0:
            nodes = np.array([node])
            start_ns = max(start_ns, int(graph.start_ns(nodes)[0]))
            end_ns = min(end_ns, int(graph.end_ns(nodes)[0]))
            self.state.move(graph.first[node], node)
        self.at_ns, self._own_row = (start_ns + end_ns) // 2, self.state.row

    def _open_holder(self) -> None:
        if (node := self._holder()) < 0:
            self.nav.say("No ISR, DPC or thread run is under the cursor")
        else:
            self.nav.go(self.model.graph.first[node], node, view="chain")

    # The tables.

    def _fill_table(self, cursor: int = 0) -> None:
        scope, name, slot = self.state.scope, self.table_name, (self, "table")
        caption: Line = []
        for each in LOOKS:
            caption += [(f"[{each}]", CURSOR) if each == name else (each, DIM), (" ", "")]
        if scope.matched_calls is not None:
            caption.append(("filtered ", WARNING))
        self.table.caption = [*caption[:-1], (caption[-1][0].rstrip(), caption[-1][1])]

        def done(calls: CallTable) -> None:
            self._calls, self.table.empty_text, self.table.column = calls, calls.empty_text, 0
            self.table.show(calls.columns, calls.count, calls.cells, cursor=cursor)

        self.jobs.start(
            slot,
            "Counting",
            partial(CallTable, LOOKS[name], scope),
            done,
            cancelled=lambda: self._cancelled(self.table),
        )
        if slot in self.jobs.running:
            self.table.clear("Counting…")

    def _show_table(self, name: str) -> None:
        self.table_name = name
        self.activate(self.table)
        self._fill_table()

    def _turn(self, step: int) -> None:
        names = list(LOOKS)
        self._show_table(names[(names.index(self.table_name) + step) % len(names)])

    def _stretch(self) -> Stretch | None:
        """That of the table's row under the cursor."""
        return (
            self._calls.stretch(self.table.item(self.table.cursor))
            if self._calls and self.table.count
            else None
        )

    def _point_at_row(self) -> None:
        if (stretch := self._stretch()) and stretch.row is not None:
            self.state.move(stretch.row)
            self._aim_at_cursor()

    def _open_row(self) -> None:
        if not (stretch := self._stretch()):
            self.open_events()
            return
        if stretch.row is not None:
            self.nav.go(stretch.row)
            self.activate(self.lanes)
        if self.table_name == "longest":
            self.look_around(stretch.window)
        else:
            self.table_name = "cpus"
            self.nav.set_window(stretch.window)

    @action("v", "The next table", hint="table")
    def next_table(self) -> None:
        self._turn(1)

    @action("V", "The previous table")
    def previous_table(self) -> None:
        self._turn(-1)
