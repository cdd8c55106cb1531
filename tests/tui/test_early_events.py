"""A large trace's events can be read while it is still being linked."""

import threading

import pytest

from navigator.inputs.request import Request
from navigator.model import Inputs, Model
from navigator.tui import early_events
from navigator.tui.text import plain
from tests.support.builder import TraceBuilder
from tests.support.shared import shared
from tests.tui.driver import navigate

HINT, CAPTION = "1 lists the events meanwhile", "once the events are linked"


@pytest.fixture
def trace(tmp_path):
    builder = TraceBuilder()
    for number in range(1, 101):
        builder.event(1000 * number, "Step", activity=number, Number=number)
    return builder.write(tmp_path / "a.etl")


@pytest.fixture
def may_link(monkeypatch):
    """Every trace counts as large, and its linking waits for this."""
    allowed, link = threading.Event(), Model.link_for_browsing
    monkeypatch.setattr(early_events, "LEAST_EVENTS", 0)
    monkeypatch.setattr(Model, "link_for_browsing", lambda *own: allowed.wait(60) and link(*own))
    yield allowed
    allowed.set()


def test_the_list_moves_and_hands_its_cursor_to_the_events_view(trace, may_link):
    with navigate(trace, settle=False, first_view="overview") as ui:
        ui.wait_for(HINT)
        ui.send("1").wait_for("Number=10")
        assert CAPTION in ui.text
        ui.send("G", "k", "k").wait_for("Number=100")
        ui.send("[").wait_for("still being indexed")
        may_link.set()
        ui.settle()
        assert (ui.app.view_name, ui.app.state.row) == ("events", 98)
        assert CAPTION not in ui.text and "still being indexed" not in ui.text
        assert "‥062" in ui.line_with("Number=98")


def test_another_view_or_a_filter_takes_the_list_away(trace, may_link):
    with navigate(trace, settle=False) as ui:
        ui.wait_for(CAPTION)
        ui.send("3").wait_for(HINT)
        ui.send("1").wait_for(CAPTION)
        ui.send("j", "&", *"Number == 70", "enter").wait_for(" lost")
        assert HINT not in ui.text
        may_link.set()
        ui.settle()
        assert (ui.app.state.scope.count, ui.app.state.row) == (1, 70)


def test_a_user_who_waits_lands_on_the_overview(trace, may_link):
    with navigate(trace, settle=False, first_view="overview") as ui:
        ui.wait_for(HINT)
        may_link.set()
        ui.settle()
        assert ui.app.view_name == "overview"


@pytest.mark.parametrize(
    "name", ["dpc-isr-win7.etl", "dotnet-x64.etl.zip", "pktmon.etl", "http-server.etl", "wpp-types.etl"]
)
def test_no_line_of_a_real_trace_needs_the_graph(name):
    model = Model(Inputs.of(Request([shared(f"traces/{name}")])))
    rows = early_events.listed_rows(model)
    listing, types = early_events.EarlyList(model, rows), model.timeline.type.tolist()
    examples = {kind: row for row, kind in enumerate(types) if row in rows}
    for row in examples.values():
        listing.cursor = rows.position(row)
        [line] = listing.lines(range(listing.cursor, listing.cursor + 1), 200)
        assert f"{model.timeline.time_ns[row] / 1e9:.7f}"[:4] in plain(line)
    assert examples
    assert not model.is_linked
