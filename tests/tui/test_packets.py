"""The Packets view."""

import json

import pytest

from navigator.demo import DEMO_REQUESTS, simulate
from tests.support.packets import ethernet, ipv4
from tests.support.shared import shared
from tests.support.sockets import RX, Stack
from tests.tui.driver import column, navigate


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("web") / "lab.etl", events=30_000, requests=DEMO_REQUESTS).path


def test_three_keys_lead_from_the_first_screen_to_a_dropped_packets_whole_path():
    truth = json.loads(shared("traces/pktmon-win11.truth.json").read_text(encoding="utf-8"))
    with navigate(shared("traces/pktmon-win11.etl")) as ui:
        ui.line_with("Press 9 for the packets, then D")
        ui.press("9", "D").line_with("~9", "tcpip.sys", "reason 209 (location 0xe0004138)")
        ui.press("enter").line_with("9 packets")
        assert column(ui, "time_ns") == [packet["time_ns"] for packet in truth if packet["dropped"]]
        ui.line_with("drop", "dropped at tcpip.sys: reason 209")
        ui.line_with("Rx path", "labwifi.sys → wfplwfs.sys", "nwifi.sys")
        ui.line_with("npcap.sys", "ndisuio.sys", "tcpip.sys")
        ui.line_with("~joined by content")
        assert ui.keys_pressed == 3
        assert ui.press("enter").text.count(" Rx") == 9


def test_a_row_has_ends_protocol_and_time_and_the_pane_its_headers_and_its_reply():
    with navigate(shared("traces/pktmon.etl"), size=(160, 40)) as ui:
        ui.press("9").line_with(
            "10.9.1.14  10.9.1.22", "ICMP", "3.40 µs", "echo request", "netvsc.sys → xdp.sys"
        )
        ui.line_with("IPv4", "10.9.1.14 → 10.9.1.22", "TTL 64")
        ui.line_with("answered by", "packet@22 +4.27 ms")
        ui.press("j").line_with("reply to", "packet@20")
        ui.press("1").line_with("packet@22", "xdp.sys Lower Tx", "10.9.1.22 →")
        ui.press("j", "j", "j", "j", "9").line_with("packet at event 26")
        ui.press("H").line_with("Rx", "netvsc.sys", "xdp.sys", "19")
        ui.press("H").line_with("packet at event 26")
        ui.press("L").line_with("Only a TCP or UDP packet has a connection")
        assert ui.press("K").app.state.filter_text == "ip.addr == 10.9.1.14 and ip.addr == 10.9.1.22"


def test_one_key_keeps_the_connection_even_from_the_drops(web):
    with navigate(web) as ui:
        ui.press("9", "D", "enter", "K").line_with("37 packets")
        ui.line_with("drop: labfi")
        assert ui.app.state.filter_text == f"connection == {column(ui, 'connection')[0]}"
        ui.press("j").line_with("~retransmit")
        ui.press("u").line_with("1 packet ")


def test_a_journey_through_the_layers_gets_half_of_a_small_screen(web):
    with navigate(web) as ui:
        ui.press("9", "D", "enter", "enter").line_with("◆ packet@")
        ui.line_with("interrupt", "ISR")
        ui.line_with("packet", "Drop", "dropped at labfil")
        ui.press("w").line_with("No cause found for packet@")


def test_a_requests_chain_shows_its_connection_but_not_the_handshake(web):
    with navigate(web, size=(120, 60)) as ui:
        ui.press("&", *"name == HttpRequest", "enter", "G", "2").line_with("Connection/Open")
        above = ui.text.partition("◆")[0]
        assert above.count("ISR labweb.sys") == 1
        ui.line_with("journey of HttpRequest", "end to end, ~assumed", "slower than")


def test_a_ladder_has_two_sides_and_leads_to_the_journey(web):
    with navigate(web, size=(100, 50)) as ui:
        ui.press("9", "D", "enter", "L").line_with("selected events only")
        ui.press("K").line_with("192.0.2.1:80", "198.51.100.")
        ui.line_with("dropped │◀─", "at labfilter.sys: reason 3")
        ui.line_with("~retransmit │◀─", "PUSH,ACK")
        ui.line_with("HTTP.sys request │ GET http://192.0.2.1:80/")
        ui.line_with("│──", "B PUSH,ACK", "▶│")
        ui.press(*"jjjjj", "enter").line_with("journey of HttpRequest", "~assumed")
        for layer in ("interrupt  ISR", "packet     Drop", "transport  Receive", "socket     Receive"):
            ui.line_with(layer)
        ui.press("<").line_with("~retransmit │")


def test_a_trace_without_frames_opens_on_its_connections():
    with navigate(shared("traces/kernel-network.etl")) as ui:
        ui.line_with("Press 9 for the connections")
        ui.press("9", *"llllll", "s")
        assert "15,315,506" in ui.lines[5]
        ui.press("enter").line_with("kernel receive │◀· 4,101 B")
        ui.press("L", "v").line_with("no captured packets")
        assert ui.press("=").app.state.scope.count == 7966


def test_requests_show_with_their_connections():
    with navigate(shared("traces/http-server.etl")) as ui:
        ui.press("9").line_with(":80", ":37837", "pid 4400", "183")
        ui.press("j", "enter").line_with("HTTP.sys request │◀· GET", "windir.txt")
        ui.press("R").line_with("2 connections")


def test_search_and_steps_go_by_the_packets(web):
    with navigate(web, size=(120, 30)) as ui:
        ui.press("9", "/").type("echo reply").line_with("ICMP", "echo reply id=1")
        assert ui.app.view.table.cursor == 1
        ui.press("J").line_with("The steps of all packets")


def test_an_empty_view_says_why_and_its_keys_do_no_harm():
    with navigate(shared("traces/winrm.etl")) as ui:
        ui.press("9").line_with("no network events")
        ui.press("K").line_with("no packet or connection under the cursor")
        ui.press("L", "enter", "s", "=", "t", "D").line_with("no packets")


def test_text_from_a_packet_stays_text_and_ascii_has_no_other_signs(tmp_path):
    stack = Stack(tmp_path)
    question = b"\0\1\0\0\0\1" + bytes(6) + b"\x09\x1b[31m[/x]\0\0\1\0\1"
    stack.connection(remote=("10.0.0.53", 53)).udp(10, RX, question)
    stack.packet(20, ethernet(0x0800, ipv4(6, b"cut")), RX)
    with navigate(stack.write(), size=(140, 24), ascii_only=True) as ui:
        for keys in ("9", "L", "v"):
            assert ui.press(keys).text.isascii() and "\x1b" not in ui.text
            assert keys == "v" or "[31m[/x]" in ui.text
