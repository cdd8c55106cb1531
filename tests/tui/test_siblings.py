"""`*`: choosing the shared step."""

import pytest

from navigator.graph import sharing
from tests.support.shared import nic_truth, shared
from tests.tui.driver import navigate


def listed(ui):
    """The activity of each row of the event list."""
    model = ui.app.model
    assert ui.app.view_name == "events"
    return sorted(model.names.id(node) for node in model.graph.node_of[ui.app.state.scope.rows()])


def with_worker():
    path, interrupts = nic_truth()
    return path, max(
        (each for each in interrupts if each.get("worker")), key=lambda each: len(each["packets"])
    )


@pytest.mark.parametrize(
    ("packet", "shared_step", "keys"),
    [(0, "id", "* enter"), (-1, "worker", "* enter"), (-1, "id", "* j enter")],
)
def test_from_a_packet_to_all_that_shared_its_interrupt_or_its_worker(packet, shared_step, keys):
    path, interrupt = with_worker()
    expected = [
        one["id"] for one in interrupt["packets"] if shared_step == "id" or one["by"] == interrupt["worker"]
    ]
    with navigate(path) as ui:
        ui.press(":").type(interrupt["packets"][packet]["id"])
        before = ui.keys_pressed
        assert listed(ui.press(*keys.split())) == sorted(expected)
        assert ui.keys_pressed - before <= 4
        assert not ui.app.state.scope.picked


def test_every_ancestor_is_offered_and_lists_as_many_as_it_says():
    path, interrupt = with_worker()
    packet = interrupt["packets"][-1]["id"]
    with navigate(path) as ui:
        ui.press(":").type(packet).press("*")
        rows = [line.split() for line in ui.lines[-1 - ui.app.picker.count : -1]]
        assert [row[0] for row in rows] == ["TxWorker", "TxInterrupt", "Thread", "Thread", "DPC", "ISR"]
        counts = [row[row.index("TxPacket") - 1] for row in rows]
        assert [count.startswith("~") for count in counts] == [True, True, True, False, True, True]
        ui.press("escape")
        for at, count in enumerate(counts):
            ui.press("U", ":").type(packet).press("*", *"j" * at, "enter")
            assert len(set(listed(ui))) == len(listed(ui)) == int(count.lstrip("~"))
            assert packet in listed(ui)


def test_a_real_request_shares_its_connection():
    with navigate(shared("traces/http-server.etl")) as ui:
        ui.press("3", "enter", "*").line_with("Connection/Open", " HttpRequest")
        node, graph = ui.app.state.node, ui.app.model.graph
        connection = graph.source[graph.links(node, backward=True)[0]]
        requests = graph.target[graph.links(connection, backward=False)]
        assert listed(ui.press("enter")) == sorted(map(ui.app.model.names.id, requests))


def test_ancestors_that_are_left_out_are_counted(monkeypatch):
    monkeypatch.setattr(sharing, "MOST_ANCESTORS", 2)
    path, interrupt = with_worker()
    with navigate(path) as ui:
        ui.press(":").type(interrupt["packets"][-1]["id"]).press("*").line_with(
            "Left out: 4 further ancestors."
        )


def test_an_isr_has_nothing_to_share():
    with navigate(nic_truth()[0], filter_text="name == ISR") as ui:
        ui.press("*").line_with("has no cause to share")
        assert ui.app.state.filter_text == "name == ISR"
