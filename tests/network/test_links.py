"""The links between packets and across layers. A pair is the times, in µs, of a cause and its effect."""

import dpkt
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import navigator
from navigator.graph.network import streams
from navigator.query import select
from tests.support import packets
from tests.support.sockets import ACK, FIN, LOCAL, REMOTE, RX, SYN, TX, US, frame
from tests.support.tables import table


def times(model, text):
    return (model.timeline.time_ns[select(model, text)] // US).tolist()


def journey(model, us):
    row = int(model.timeline.time_ns.searchsorted(us * US))
    found = table("journey", model, activity=model.names.id(model.graph.step_at(row)))
    return list(dict.fromkeys((found["time_ns"] // US).to_list()))


def test_a_reply_has_its_requests_number_and_hosts(stack):
    def echo(us, direction, kind, number, other=REMOTE, **how):
        body = dpkt.icmp.ICMP(type=kind, data=dpkt.icmp.ICMP.Echo(id=1, seq=number))
        stack.packet(
            us, frame(*((LOCAL, other) if direction == TX else (other, LOCAL)), 1, body), direction, **how
        )

    echo(10, TX, 8, 1)
    echo(11, TX, 8, 2)
    echo(12, TX, 8, 1, other=("10.0.0.3", 0))
    echo(13, RX, 8, 1)  # The other host pings too, with the same numbers.
    echo(14, TX, 8, 3, dropped=True)
    for us, number in ((20, 2), (21, 1), (22, 3), (23, 9)):
        echo(us, RX, 0, number)
    assert stack.links("reply") == [(10, 21), (11, 20)]


def test_a_dns_reply_has_its_querys_id_and_port(stack):
    def message(number, is_reply):
        return bytes(dpkt.dns.DNS(id=number, qr=is_reply, qd=[dpkt.dns.DNS.Q(name="lab.example")]))

    one, other = (stack.connection(("10.0.0.1", port), ("10.0.0.53", 53)) for port in (4000, 4001))
    one.udp(10, TX, message(7, 0)).udp(11, TX, message(8, 0))
    other.udp(12, TX, message(7, 0))
    one.udp(20, RX, message(7, 1)).udp(21, RX, message(9, 1))
    assert stack.links("reply") == [(10, 20)]


def test_frames_of_netsh_link_too_and_keep_their_columns(stack):
    own = stack.connection()
    for us, data, keyword in (
        (10, own.tcp_frame(TX, 5, 10), 1 << 32),
        (20, own.tcp_frame(RX, 1, ack=15), 1 << 33),
    ):
        packets.fragment(stack.builder, us * US, data, packets.START | packets.END | keyword)
    assert stack.links("acked") == [(10, 20)]
    assert table("packets", stack.open()).select("evidence", "connection").rows() == [(None, 1), (None, 1)]


@pytest.mark.parametrize("first", [1000, 2**32 - 150])
def test_a_segment_links_to_the_first_packet_that_acknowledges_all_of_it(stack, first):
    own = stack.connection()
    own.tcp(1, TX, first - 1, flags=SYN).tcp(2, RX, 500, ack=first, flags=SYN | ACK)
    own.tcp(10, TX, first, 100, ack=501).tcp(11, TX, first + 100, 100, ack=501)
    own.tcp(20, RX, 501, ack=first + 50).tcp(21, RX, 501, ack=first + 200, dropped=True)
    own.tcp(22, RX, 501, ack=first + 200).tcp(30, TX, first + 200, ack=501, flags=FIN | ACK)
    own.tcp(31, RX, 501, ack=first + 200)
    stack.connection(remote=("10.0.0.3", 1)).tcp(40, RX, 1, ack=first + 9000)
    assert stack.links("acked") == [(1, 2), (2, 10), (10, 22), (11, 22)]


def test_each_copy_links_to_the_next_and_only_the_last_is_acknowledged(stack):
    own = stack.connection()
    own.tcp(10, TX, 0, 100).tcp(300, TX, 0, 100).tcp(900, TX, 0, 100).tcp(950, RX, 1, ack=100)
    own.tcp(2000, TX, 99, 1).tcp(3000, TX, 99, 1)  # Keep-alives.
    assert stack.links("retransmit") == [(10, 300), (300, 900)]
    assert stack.links("acked") == [(900, 950)]
    assert set(table("links", stack.open(), links="retransmit")["evidence"]) == {"inferred"}


def test_a_packet_that_shows_again_further_down_is_no_retransmit(stack):
    own = stack.connection().tcp(10, TX, 0, 3000)
    own.tcp(12, TX, 0, 1500, component=5).tcp(13, TX, 1500, 1500, component=5)
    assert stack.links("retransmit") == []
    assert stack.connections("bytes_sent", "retransmits") == [(3000, 0)]


def test_tcpips_segments_show_retransmits_where_there_are_no_frames(stack):
    stack.connection().accepted(1).segment_out(10, 0, 100).segment_out(300, 0, 100)
    assert stack.links("retransmit") == [(10, 300)]
    assert stack.connections("bytes_sent", "retransmits") == [(100, 1)]


def test_a_receive_takes_the_oldest_bytes_that_wait(stack):
    own = stack.connection().accepted(1).socket_accept(2)
    own.receive(5, 999)  # Of bytes from before the trace.
    own.segment_in(10, 0, 100).segment_in(11, 100, 100).segment_in(12, 100, 100).segment_in(13, 200, 100)
    own.receive(20, 50).receive(21, 150).receive(22, 100)
    assert stack.links("delivered") == [(10, 20), (10, 21), (11, 21), (13, 22)]
    assert set(table("links", stack.open())["evidence"]) == {"assumed"}


def test_offloads_make_one_segment_of_several_packets(stack):
    own = stack.connection().accepted(1)
    own.tcp(5, RX, 0, 100).tcp(10, RX, 0, 100).tcp(11, RX, 100, 100).segment_in(13, 0, 200)
    own.segment_out(20, 0, 200).tcp(21, TX, 0, 100).tcp(22, TX, 100, 100).tcp(30, TX, 200, 100)
    assert stack.links("delivered") == [(10, 13), (11, 13)]
    assert stack.links("sent") == [(20, 21), (20, 22)]


def test_a_layer_links_to_the_nearest_one_that_the_trace_has(stack):
    stack.connection().tcp(10, RX, 0, 100).request(20).tcp(30, TX, 0, 50).kernel(40, 10, 50)
    stack.connection(remote=("10.0.0.3", 1)).tcp(50, RX, 0, 100).kernel(52, 11, 100)
    assert stack.links("delivered") == [(10, 20), (50, 52)]
    assert stack.links("sent") == [(20, 30), (30, 40)]


def test_a_request_is_not_made_of_the_handshake_or_of_the_body_before(stack):
    own = stack.connection().tcp(10, RX, 0, 200).tcp(12, TX, 0, 900)
    own.tcp(20, RX, 200, 100).tcp(21, RX, 300, 100).request(30).tcp(40, RX, 400, 500).tcp(50, TX, 900, 10)
    own.tcp(60, RX, 900, 100).request(70)
    assert stack.links("delivered") == [(20, 30), (21, 30), (60, 70)]


def test_a_refused_send_gives_its_bytes_to_nothing(stack):
    own = stack.connection().accepted(1).socket_accept(2)
    own.send(10, 50).sent(11, 50, status=0xC00000A3).send(20, 50).post(21, 50).sent(22, 50).done(30, 50)
    assert stack.links("sent") == [(20, 21), (20, 22), (21, 30)]


def test_a_datagram_that_never_arrived_does_not_shift_later_ones_for_good(stack):
    stack.connection().udp(10, RX, b"a").udp(2_000_000, RX, b"b").datagram(2_000_002, RX, 1)
    assert stack.links("delivered") == [(2_000_000, 2_000_002)]


def ping_pong(stack, rounds=5):
    """Each packet carries data, and acknowledges the one before."""
    own = stack.connection().accepted(1).socket_accept(2)
    for n in range(rounds):
        us = 100 * (n + 1)
        own.tcp(us, RX, 10 * n, 10, ack=20 * n).segment_in(us + 1, 10 * n, 10).receive(us + 2, 10).request(
            us + 3
        )
        own.send(us + 10, 20).segment_out(us + 11, 20 * n, 20).tcp(us + 12, TX, 20 * n, 20, ack=10 * n + 10)
    return stack.open()


def test_a_connection_does_not_join_everything_to_everything(stack):
    model = ping_pong(stack)
    request = "name == Request/Parse and time in 300us..399us"
    assert set(times(model, f"chain({request})")) == {300, 301, 302, 303, 304, 305, 310, 311, 312, 400}
    assert set(times(model, "effects(time == 300us)")) == {301, 302, 303, 304, 305, 310, 311, 312, 400}
    assert set(times(model, "causes(time == 300us)")) == {212}
    assert set(times(model, "chain(time == 300us)")) == {300, 301, 302, 303, 304, 305, 310, 311, 312}


def test_the_journeys_of_a_request_a_packet_and_a_send(stack):
    model = ping_pong(stack)
    assert journey(model, 303) == journey(model, 300) == [300, 301, 302, 303, 304, 305]
    assert journey(model, 312) == [310, 311, 312]
    assert journey(model, 310) == [310, 311, 312, 400]


def test_events_that_log_their_connections_id_still_get_steps_of_their_own(stack):
    """TCPIP and AFD log the address of the connection as the activity ID."""
    own = stack.connection().accepted(1).socket_accept(2)
    for n, us in enumerate((100, 200)):
        stack.builder.isr((us - 9) * US, (us - 8) * US, 0x1000).dpc((us - 5) * US, (us + 5) * US, 0x2000)
        own.segment_in(us, 10 * n, 10, activity=0x1000).receive(us + 1, 10, activity=0x1008)
    model = stack.open()
    assert journey(model, 201) == [195, 200, 201]
    assert times(model, "activity.low == 0x1000") == [100, 200]
    assert table("events", model, select(model, "id == 1074"))["node"].n_unique() == 1


def test_a_cycle_through_a_woken_thread_is_cut_for_the_dag(stack):
    own, builder = stack.connection().accepted(1).socket_accept(2), stack.builder
    builder.cswitch(5 * US, 8, 0).cswitch(40 * US, 0, 8)
    own.request(10).send(20, 5).tcp(21, TX, 0, 5)
    builder.dpc(49 * US, 55 * US, 0x2000).ready(53 * US, 8, from_dpc=True).cswitch(60 * US, 8, 0)
    own.tcp(50, RX, 0, 9, ack=5).receive(52, 9)
    builder.event(61 * US, "Done", activity=1 << 40 | 10)
    assert (52, 60) in stack.links("delivered")
    trace = navigator.open(stack.write())
    assert trace.table("links").filter("is_return")["kind"].to_list() == ["ran-in"]
    assert nx.is_directed_acyclic_graph(trace.graph)


RANGES = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 40), st.integers(1, 12)), max_size=20)


@given(RANGES, st.sampled_from([0, 2**31 - 20, 2**32 - 20]))
def test_new_bytes_and_repeats_agree_with_sets_of_bytes(ranges, first):
    stream, seq, size = np.array(ranges, np.int64).reshape(-1, 3).T
    start = streams.positions(stream, ((seq + first) % 2**32).astype(np.uint32))
    held = [{(own, at) for at in range(low, low + count)} for own, low, count in ranges]
    assert streams.new_bytes(start, start + size).sum() == len(set().union(*held))
    earlier, later = streams.repeats(start, start + size)
    assert all(one < other and held[one] & held[other] for one, other in zip(earlier, later, strict=True))
    sharing = {n for n, own in enumerate(held) if any(own & other for other in held[:n] + held[n + 1 :])}
    assert {*earlier, *later} == sharing


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5), st.booleans()), max_size=25))
@pytest.mark.parametrize("compiled_from", [0, 1000])
def test_handing_over_agrees_with_queues_of_single_bytes(compiled_from, entries):
    queues, expected = [[], [], []], set()
    for at, (stream, size, takes) in enumerate(entries):
        if takes:
            expected |= {(giver, at) for giver in queues[stream][:size]}
        queues[stream] = queues[stream][size:] if takes else queues[stream] + [at] * size
    stream, size, takes = np.array(entries, np.int64).reshape(-1, 3).T
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "_PLAIN_PYTHON_ENTRIES", compiled_from)
        found = streams.hand_over(stream, size, takes > 0, 0 * size, 0 * size)
    assert sorted(zip(*found, strict=True)) == sorted(expected)
