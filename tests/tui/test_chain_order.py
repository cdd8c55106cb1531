"""The Chain view reads in causal order."""

import re

import numpy as np
import pytest

from navigator.tui.chain_tree import ChainTree
from navigator.tui.neighbours import node_under
from navigator.tui.state import State
from tests.kernel.machine import Machine
from tests.support.builder import TraceBuilder
from tests.support.commands import etwnav
from tests.support.flows import received_request
from tests.support.graphs import opened
from tests.support.shared import shared
from tests.tui.driver import navigate


def down_to_the_centre(ui):
    lines = ui.lines[4 : ui.lines.index(ui.line_with("◆")) + 1]
    return [re.search("[A-Za-z]+", line)[0] for line in lines]


@pytest.mark.parametrize("by_worker", [False, True])
def test_a_slow_packet_reads_from_its_isr_to_its_completion(demo, by_worker):
    packets = demo.packets[(demo.packets["completer"] != demo.packets["interrupt"]) == by_worker]
    slowest = packets[[np.argmax(packets["end_ns"] - packets["start_ns"])]]
    with navigate(demo.path) as ui:
        ui.press(":").type(demo.guids(slowest)[0])
        assert down_to_the_centre(ui) == ["ISR", "TxInterrupt", "DPC", *["TxWorker"] * by_worker, "TxPacket"]
        assert re.search(r"ends +\d +\+(\S+ ms) +\1", ui.line_with("◆ TxPacket"))


def test_a_received_request_reads_through_the_layers_and_its_thread(tmp_path):
    path, rules = received_request(tmp_path)
    with navigate(path, rules=[rules]) as ui:
        ui.press("/").type("Request").press("2")
        assert down_to_the_centre(ui) == ["ISR", "DPC", "Packet", "Segment", "Receive", "Thread", "Request"]


def inversions(model, node):
    """Where a row stands later than its effect, with every row unfolded to some depth."""
    root = ChainTree(State(model), node).root
    pending = [(branch, root, True, 0) for branch in root.above]
    pending += [(branch, root, False, 0) for branch in root.children]
    for branch, near, is_cause, depth in pending:
        if not (spot := branch.value) or not (spot.is_activity or spot.is_group) or depth > 7:
            continue
        if spot.is_activity:
            cause, effect = (spot, near.value) if is_cause else (near.value, spot)
            yield cause.when_ns > effect.when_ns
        pending += [
            (child, branch if spot.is_activity else near, is_cause, depth + 1) for child in branch.children
        ]


@pytest.mark.parametrize(
    "name", ["nic-stop.etl", "nic-reverse.etl", "winrm.etl", "http-server.etl", "waits.etl", "diaghub"]
)
def test_no_cause_stands_later_than_its_effect(name):
    model = opened(shared(f"traces/{name}"))
    nodes = range(0, len(model.graph), len(model.graph) // 80 + 1)
    found = {node: list(inversions(model, node)) for node in nodes}
    assert any(found.values())
    assert [node for node, own in found.items() if any(own)] == []


@pytest.fixture
def handed_back(tmp_path):
    """A job starts a helper, and only then does a latecomer send to it. Both send to a sink."""
    builder = TraceBuilder().event(100, "Job", 1, 1).event(200, "Helper", 1, 2, related=1)
    builder.event(300, "Latecomer", 1, 3).event(400, "Post", 9, 3, related=1)
    builder.event(500, "Post", 9, 2, related=4).event(600, "Post", 9, 1, related=4).event(700, "Sink", 0, 4)
    return builder.write(tmp_path / "late.etl")


def test_a_cause_that_comes_after_an_effect_stands_below_it(handed_back):
    with navigate(handed_back) as ui:
        ui.press(":").type("1").press("2")
        order = [ui.lines.index(ui.line_with(words)) for words in ("◆ Job", "Helper ‥", "← Latecomer")]
        assert order == sorted(order)


def test_the_printed_tree_lists_a_cause_only_where_it_fits_in_time(handed_back):
    lines = etwnav("chain", handed_back, "-a", "7", "--forward", "0").out.splitlines()[1:-1]
    assert [re.match(r"\W+\w+", line)[0] for line in lines] == [
        "├  Helper",
        "│  └  Job",
        "└  Job",
        "   └  Latecomer",
    ]


def test_the_printed_tree_tells_a_later_context_from_a_cause():
    out = etwnav("chain", shared("traces/nic-stop.etl"), "-a", "1000", "--links", "all").out
    assert re.search(r"TxInterrupt .*\n│  ├  ISR .*\n│  └  then in DPC ", out)


@pytest.mark.parametrize("key", ["2", "enter"])
def test_a_switch_to_idle_opens_the_thread_that_blocked(key):
    with navigate(
        shared("traces/dpc-isr-win7.etl"), filter_text="NewThreadId == 0 and OldThreadId == 5984"
    ) as ui:
        row = ui.app.state.row
        ui.press(key).line_with("◆ Thread 5984")
        assert ui.app.model.graph.last[ui.app.state.node] == row


def test_a_switch_to_idle_opens_no_run_of_another_thread_or_cpu(tmp_path):
    machine = Machine().cswitch(100, 101, 0).cswitch(200, 0, 102)
    machine.cswitch(300, 103, 0, cpu=1).cswitch(350, 102, 0, cpu=2).cswitch(400, 0, 102, cpu=2)
    model = machine.open(tmp_path)
    lost, last = (node_under(model.graph, int(model.timeline.time_ns.searchsorted(at))) for at in (200, 400))
    assert (lost, model.names.name(last)) == (-1, "Thread 102 app.exe")
