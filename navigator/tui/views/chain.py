"""One activity between its causes and its effects, with its journey."""

from __future__ import annotations

import numpy as np
from textual.app import ComposeResult

from decoders.base.errors import UsageError
from navigator.graph import kinds
from navigator.tui import words
from navigator.tui.actions import action
from navigator.tui.chain_tree import COLUMNS, ChainTree, Spot
from navigator.tui.commands.explaining import explain_slowness
from navigator.tui.controller import Navigator
from navigator.tui.link_kinds import choose_link_kind, switched_off
from navigator.tui.neighbours import why_no_activity, why_no_cause
from navigator.tui.panes.detail import DetailPane
from navigator.tui.panes.journey import JourneyPane
from navigator.tui.state import Window
from navigator.tui.text import DIM
from navigator.tui.views.base import WIDE_COLUMNS, View
from navigator.tui.widgets.line_list import LineList
from navigator.tui.widgets.tree import Tree

_LEAST_JOURNEY_LINES = 5


class ChainView(View):
    hints = "[ ] < * t & m"
    DEFAULT_CSS = """
    ChainView > DetailPane { dock: right; width: 36%; max-width: 90; height: 100%; padding-left: 1; }
    """

    def __init__(self, nav: Navigator) -> None:
        super().__init__(nav)
        self.chain = Tree(moved=self._moved, opened=self._opened)
        self.chain.opened_empty = self._open_nearest
        self.journey, self.detail = JourneyPane(nav, filled=self._share_height), DetailPane()
        self.journey.moved = lambda at: self._point_at(self.journey.steps[at].index, None)
        self.panes = [self.chain, self.journey, self.detail]
        self.focus_node = -1
        """The activity that the chain is drawn around."""
        self._pointed: tuple[int, int] | None = None
        self._link_kinds = self.state.link_kinds

    def compose(self) -> ComposeResult:
        yield from self.panes

    @property
    def opens(self) -> str:
        return "open" if self.focus_node >= 0 and self.pane is not self.detail else ""

    def on_resize(self) -> None:
        self.nav.guarded(self._arrange)

    def activate(self, pane: LineList | None) -> None:
        super().activate(pane)
        self._share_height()

    def enter(self, pane: LineList) -> None:
        is_other = pane is not self.pane
        self.activate(pane)
        if is_other and pane.count:
            pane.move_to(pane.cursor)

    def load(self) -> None:
        """A new filter or window only changes which rows are dim."""
        self.chain.repaint()

    def follow_cursor(self) -> None:
        state = self.state
        if self._pointed == (state.row, state.node) and self._link_kinds == state.link_kinds:
            return
        self._pointed, self.focus_node = (state.row, state.node), state.node
        self._link_kinds, off = state.link_kinds, switched_off(state.link_kinds)
        self.chain.caption = [(off, DIM)] if off else ""
        if state.node < 0:
            more = "\nEnter opens the nearest activity." if len(self.model.graph) else ""
            self.chain.clear(why_no_activity(self.model) + more)
        else:
            root = ChainTree(state, state.node).root
            self.chain.top = 0
            self.chain.show_tree(COLUMNS, [root])
            self.chain.place(self.chain.branches.index(root))
            self.journey.describe(state.node)
            graph = self.model.graph
            if graph.kind[state.node] in (kinds.DPC, kinds.RUN) and not len(
                graph.links(state.node, backward=True)
            ):
                self.nav.say(why_no_cause(self.model, state.node, state.link_kinds))
        super().activate(self.chain)
        self._arrange()

    def _arrange(self) -> None:
        self.journey.display = self.focus_node >= 0
        self.detail.display = self.focus_node >= 0 and self.nav.size.width >= WIDE_COLUMNS
        self.activate(self.pane)
        self._describe()

    def _share_height(self) -> None:
        """The chain takes what it needs, and the journey the rest, or what it needs while it has the keys."""
        height = self.size.height or self.nav.size.height - 4
        reserved = _LEAST_JOURNEY_LINES
        if self.pane is self.journey:
            reserved = min(self.journey.count + 1, height - _LEAST_JOURNEY_LINES)
        elif self.journey.crosses_layers:  # Then it tells more than the chain does.
            reserved = max(min(self.journey.count + 2, height // 2), reserved)
        wanted = self.chain.count + 1 + bool(self.chain.caption)
        self.chain.styles.height = max(min(wanted, height - reserved), 2) if self.journey.display else "1fr"

    def _describe(self) -> None:
        if self.detail.display:
            self.detail.describe(self.model, self.state.row)

    def redraw(self) -> None:
        self.journey.forget()
        self.journey.describe(self.focus_node)
        self._describe()
        super().redraw()

    @property
    def _spot(self) -> Spot | None:
        return self.chain.branch.value if self.chain.branch else None

    def _point_at(self, row: int, node: int | None) -> None:
        self.state.move(row, node)
        self._pointed = self.state.row, self.state.node
        self.nav.keyboard.when_resting(self._describe)

    def _moved(self, _: int) -> None:
        if spot := self._spot:
            self._point_at(spot.row, spot.node)
        self._share_height()

    def _opened(self, _: int) -> None:
        spot = self._spot
        if spot is None or spot.is_group:
            self.chain.toggle()
        elif spot.is_activity and spot.node != self.focus_node:
            # History returns to the chain that was on screen, not to the row that was opened.
            self.state.move(int(self.model.graph.first[self.focus_node]), self.focus_node)
            self._pointed = None
            self.nav.go(spot.row, spot.node)
        else:
            self.nav.go(spot.row, spot.node, view="events")

    def _open_nearest(self) -> None:
        graph = self.model.graph
        if len(graph):
            first = graph.first[: graph.logged_count or len(graph)].astype(np.int64)
            node = int(np.abs(first - self.state.row).argmin())
            self.nav.go(int(first[node]), node)

    def clause(self) -> str | None:
        if self.pane is self.detail:
            return self.detail.entry.clause if self.detail.entry else None
        spot = self._spot
        if self.pane is self.chain and spot and spot.is_activity:
            return words.activity_clause(self.model, spot.node)
        return words.equals("name", self.model.payloads.schema(self.state.row).name)

    def extent(self) -> Window | None:
        if self.pane is self.journey:
            return self.journey.extent()
        if (spot := self._spot) and spot.is_activity:
            graph, nodes = self.model.graph, np.array([spot.node])
            return int(graph.start_ns(nodes)[0]), int(graph.end_ns(nodes)[0])
        return None

    @action("w", "Why slow: this activity against the others of its name")
    def why(self) -> None:
        model, node = self.model, self.focus_node
        if node < 0 or not len(model.graph.events(node)):
            raise UsageError("There is no activity with events here to explain")
        explain_slowness(self.nav, model.names.title(node), np.array([node]))

    @action("K", "Switch a kind of link off or on")
    def switch_link_kind(self) -> None:
        def redraw() -> None:
            if self.focus_node >= 0:
                self.state.move(int(self.model.graph.first[self.focus_node]), self.focus_node)
            self.follow_cursor()

        choose_link_kind(self.nav, redraw)
