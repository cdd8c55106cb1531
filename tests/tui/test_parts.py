"""The parts that need no screen."""

import queue
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from navigator.base.progress import silent
from navigator.inputs.request import Request
from navigator.model import Inputs, Model
from navigator.query import select
from navigator.tui import registry, words
from navigator.tui.actions import actions_of
from navigator.tui.jobs import Jobs
from navigator.tui.listing import Listing
from navigator.tui.reference import keys_page
from navigator.tui.state import Scope, both
from navigator.tui.terminal import speaks_utf8
from navigator.tui.text import fit, plain, width_of
from navigator.tui.views.threads import ThreadsView
from navigator.tui.widgets.grid import SortableGrid
from navigator.tui.widgets.prompt import Prompt
from navigator.tui.widgets.tree import Tree
from tests.support.builder import TraceBuilder
from tests.support.shared import shared

LENGTHS = [3, 0, 1, 2, 5, 1, 4, 0, 2]


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    builder = TraceBuilder()
    for at, length in enumerate(LENGTHS):
        builder.event(1000 * (at + 1), "Batch", Slots=list(range(length)))
    return Model(Inputs.of(Request([builder.write(tmp_path_factory.mktemp("arrays") / "arrays.etl")])))


@given(st.lists(st.booleans(), min_size=10, max_size=10), st.integers(0, 9), st.integers(0, 9))
def test_the_listing_agrees_with_a_plain_list(arrays, matched, first, cursor):
    scope = Scope(arrays, "a filter", np.array(matched), (1000 * first, 8000))
    expected = []
    for row, length in enumerate([0, *LENGTHS]):
        inside = matched[row] and first <= row <= 8
        expected += [(row, element) for element in range(max(length, 1) if inside else row == cursor)]
    listing = Listing.expanded(scope.events, arrays.payloads, "Slots", silent).showing(cursor)
    assert [listing.at(line) for line in range(len(listing))] == expected
    assert all(listing.line_of(row) == expected.index((row, 0)) for row, _ in expected)


def test_an_activitys_filter_selects_its_own_lifetime_alone():
    model = Model(Inputs.of(Request([shared("traces/nic-reuse.etl")])))
    assert model.graph.lifetime.max() > 1
    for node in range(0, model.graph.logged_count, 7):
        selected = select(model, words.activity_clause(model, node))
        assert np.array_equal(np.flatnonzero(selected), model.graph.events(node))


def test_narrowing_keeps_the_meaning_of_or():
    assert both("cpu == 1 OR(cpu == 2)", "a||b") == "(cpu == 1 OR(cpu == 2)) and (a||b)"
    assert both("", "name == Worker") == "name == Worker"


@given(st.text("ab 界\x1b\n", max_size=20), st.integers(0, 24), st.booleans())
def test_fitted_text_has_exactly_its_width(text, width, keep_end):
    line = fit([(text[:3], "bold"), (text[3:], "")], width, keep_end=keep_end)
    assert width_of(line) == width
    assert plain(line).isprintable()


def test_names_are_cut_where_they_agree():
    assert plain(fit("Microsoft-Windows-Kernel/Start", 16, keep_end=True)) == "Micro…rnel/Start"


def test_tab_completes_as_far_as_candidates_agree_and_then_tries_each():
    prompt = Prompt("filter", print, "x == T", lambda before: (5, ["TxDpc", "TxPacket"]))
    seen = []
    for key in ("tab", "tab", "tab", "shift+tab", "ctrl+w"):
        prompt.press(key)
        seen.append(prompt.text.removeprefix("x == "))
    assert seen == ["Tx", "TxDpc", "TxPacket", "TxDpc", ""]


def test_a_replaced_or_cancelled_job_delivers_nothing():
    posted, results, go_on = queue.Queue(), [], threading.Event()
    jobs = Jobs(posted.put, lambda: None, results.append)
    jobs.start("slot", "old", lambda _: go_on.wait(60) and "old", results.append)
    jobs.start("other", "cancelled", lambda _: go_on.wait(60) and "cancelled", results.append)
    jobs.drop("other")
    jobs.start("slot", "new", lambda _: "new", results.append)
    go_on.set()
    for _ in range(3):
        posted.get(timeout=60)()
    assert results == ["new"]
    assert not jobs.running


def test_the_c_locale_gets_ascii(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("sys.__stdout__", type("Out", (), {"encoding": "utf-8"}))
    for locale, expected in (("C", False), ("en_GB.UTF-8", True)):
        monkeypatch.setenv("LC_ALL", locale)
        assert speaks_utf8() == expected


def test_no_key_means_two_things_everywhere_and_each_action_has_a_printable_one():
    everywhere = [action for _, module in registry.COMMANDS for action in actions_of(module)]
    keys = [key for action in everywhere for key in action.keys] + [tab.key for tab in registry.TABS]
    assert len(keys) == len(set(keys))
    # On a thread's lane these still mean the cause and the path, but of the wait and not of an event.
    refined = {ThreadsView: {"[", "y"}}
    for owner in (SortableGrid, Tree, *(tab.make for tab in (*registry.TABS, *registry.LATER_TABS))):
        own = actions_of(owner)
        assert {key for action in own for key in action.keys} & set(keys) == refined.get(owner, set()), owner
        assert all(len(action.keys[0]) == 1 or action.keys[0] == "space" for action in own + everywhere)


def test_the_page_of_keys_is_current():
    page = Path(__file__).parents[2] / "docs" / "keys.md"
    assert page.read_text(encoding="utf-8") == keys_page(), (
        "run: python -m navigator.tui.reference docs/keys.md"
    )
