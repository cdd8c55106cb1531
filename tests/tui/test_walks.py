"""The engineer's questions, answered by keys at 80×24 and checked against the simulators' truth."""

import numpy as np
import pytest

from navigator.base.units import duration_text
from tests.support.builder import TraceBuilder
from tests.support.shared import nic_truth, shared
from tests.tui.driver import navigate


def node_id(ui):
    return ui.app.model.names.id(ui.app.state.node)


def selected_activities(ui):
    model = ui.app.model
    return {model.names.id(node) for node in model.graph.nodes_of(ui.app.state.selected)}


def slowest_of_demo(demo):
    packets = demo.packets
    slowest = packets[[np.argmax(packets["end_ns"] - packets["start_ns"])]]
    own = packets[(packets["interrupt"] == slowest["interrupt"]) & (packets["device"] == slowest["device"])]
    in_dpc = int((own["completer"] == own["interrupt"]).sum())
    return demo.path, demo.guids(slowest, "interrupt")[0], in_dpc, len(own) - in_dpc


def slowest_of_nic_stop(_):
    path, interrupts = nic_truth()
    worst = max(interrupts, key=lambda each: max(one["end_ns"] - one["start_ns"] for one in each["packets"]))
    in_dpc = sum(packet["by"] == worst["id"] for packet in worst["packets"])
    return path, worst["id"], in_dpc, len(worst["packets"]) - in_dpc


@pytest.mark.parametrize("truth", [slowest_of_demo, slowest_of_nic_stop])
def test_from_the_slowest_packet_to_its_interrupt_and_one_keyword_on_one_cpu(demo, truth):
    path, interrupt, in_dpc, in_thread = truth(demo)
    with navigate(path) as ui:
        ui.press("3", "enter", "enter", "[")
        if node_id(ui) != interrupt:
            ui.press("[")
        assert node_id(ui) == interrupt
        ui.line_with(f"TxPacket ×{in_dpc} ", "DPC labnic.sys")
        if in_thread >= 3:
            ui.line_with(f"TxPacket ×{in_thread} ", "Thread ")
        timeline = ui.app.model.timeline
        cpu = timeline.cpu[ui.app.state.row]
        ui.press("1", "&").type(f"keyword & 0x4 and cpu == {cpu}")
        rows = ui.app.state.scope.rows()
        assert set(timeline.cpu[rows]) == {cpu}
        assert {timeline.types[kind].keywords for kind in timeline.type[rows]} == {4}
        assert "TxPacket" not in ui.text
        assert ui.keys_pressed <= 25


def test_an_interrupts_packets_are_split_by_dpc_and_thread(demo):
    full = demo.interrupts[
        (demo.interrupts["packets"] == 12) & (demo.interrupts["cpu"] == demo.interrupts["dpc_cpu"])
    ]
    with navigate(demo.path) as ui:
        ui.press(":").type(demo.guids(full)[0])
        ui.line_with("TxPacket ×8", "DPC labnic.sys")
        ui.line_with("TxPacket ×4", "Thread ")
        order = [ui.lines.index(ui.line_with(words)) for words in ("ISR labnic", "◆ TxInterrupt", "← DPC")]
        assert order == sorted(order)


def test_a_dpc_queued_from_another_cpu_says_that_its_cause_is_unknown(demo):
    remote = demo.interrupts[demo.interrupts["cpu"] != demo.interrupts["dpc_cpu"]]
    with navigate(demo.path) as ui:
        ui.press(":").type(demo.guids(remote)[0])
        ui.line_with("Cause unknown")


def test_siblings_need_no_typed_id(demo):
    _, interrupt, _, _ = slowest_of_demo(demo)
    own = demo.packets[np.array(demo.guids(demo.packets, "interrupt")) == interrupt]
    with navigate(demo.path) as ui:
        ui.press("3", "enter", "*", "/").type("TxInterrupt")
        assert ui.app.view_name == "events"
        assert selected_activities(ui) == set(demo.guids(own))


def test_why_names_the_step_and_who_held_the_cpu_and_leads_there(demo):
    with navigate(demo.path) as ui:
        ui.press("3", "w")
        ui.line_with("→ DPC", " ms")
        ui.line_with("held by", "labgpu.sys")
        ui.press("enter")
        start_ns, end_ns = ui.app.state.window
        assert end_ns in demo.slow_interrupts["dpc_ns"]
        assert end_ns - start_ns > 2_000_000
        assert ui.app.view_name == "cpus"


def test_why_explains_the_activity_of_the_chain_too(demo):
    with navigate(demo.path) as ui:
        ui.press("3", "enter", "enter", "w").line_with("What slows TxPacket ‥")
        ui.line_with("held by", "labgpu.sys")


def test_the_slow_step_of_a_journey_becomes_the_window(demo):
    with navigate(demo.path) as ui:
        ui.press("3", "enter", "enter", "tab", "t").line_with("◆ TxPacket")
        assert ui.app.state.window[1] in demo.slow_interrupts["dpc_ns"]
        ui.press("4").line_with("DPC", "labgpu.sys", " ms")


def test_the_journey_summary_lists_steps(demo):
    with navigate(demo.path) as ui:
        ui.press("3", "J")
        ui.line_with("TxPacket start → TxMailbox", f"{len(demo.packets):,}")


def test_failures_have_one_common_cause(demo):
    with navigate(demo.path, filter_text="Status != 0") as ui:
        ui.press("c", "enter")
        failed = demo.interrupts[demo.interrupts["failed"]]
        assert node_id(ui) in demo.guids(failed)


def test_the_late_tick_and_the_driver_that_delayed_it(demo):
    with navigate(demo.path) as ui:
        ui.press("&").type("name == TimerTick").press("T", "enter")
        start_ns, end_ns = ui.app.state.window
        assert end_ns - start_ns > 19_000_000
        ui.line_with("DPC", "storport.sys", " ms")
        assert ui.keys_pressed <= 20


def test_a_histogram_bar_selects_its_spans(demo):
    durations = demo.packets["end_ns"] - demo.packets["start_ns"]
    slow = demo.packets[(durations >= 2_000_000) & (durations < 5_000_000)]
    with navigate(demo.path) as ui:
        ui.press("3")
        ui.line_with("TxPacket", f"{len(durations):,}", duration_text(int(durations.max())))
        ui.press("tab", "tab", "enter")
        assert selected_activities(ui) == set(demo.guids(slow))


def test_the_pivot_nests_sorts_and_opens_to_events(demo):
    lengths, counts = np.unique(demo.packets["length"], return_counts=True)
    with navigate(demo.path, filter_text="Length > 0") as ui:
        ui.press("7", "B").type("Length").press("a").type("cpu")
        for length, count in zip(lengths, counts, strict=True):
            ui.line_with(f"Length {length} ", f"{count:,}")
        ui.press("v").type("duration")
        ui.line_with("p99", "max")
        ui.press("s", "enter", "l", "l", "enter")
        assert ui.app.view_name == "events"
        assert ui.app.state.filter_text.startswith(f"Length > 0 and Length == {lengths[0]} and cpu == ")
        assert 0 < ui.app.state.scope.count < counts[0]


def test_real_connections_lead_to_their_requests():
    with navigate(shared("traces/http-server.etl"), schemas=[shared("schemas/http-server.man")]) as ui:
        requests = 0
        for index in ("1", "2"):
            ui.press("1", ":").type(index).press("]")
            requests += ui.app.picker.count
            assert "~assumed" in ui.text
            ui.press("escape")
        assert requests == 291


def test_a_journey_ranks_its_span_among_the_finished_ones_of_its_name(tmp_path):
    builder = TraceBuilder().event(5, "Job", 2, 100).event(7, "Job", 1, 101)
    for number in range(1, 21):
        builder.event(1000 * number, "Job", 1, number).event(1010 * number, "Job", 2, number)
        builder.event(1000 * number + 500, "Other", 1, 50 + number)
        builder.event(1000 * number + 900, "Other", 2, 50 + number)
    with navigate(
        builder.write(tmp_path / "jobs.etl"), filter_text="name == Job and duration == 160ns"
    ) as ui:
        ui.press("2").line_with("journey of", "160 ns, slower than 75%")
