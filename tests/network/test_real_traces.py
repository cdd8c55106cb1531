"""Connections and the links between packets, on what Windows wrote."""

import re
from collections import Counter
from itertools import pairwise

import pytest

import navigator
from tests.support.commands import etwnav
from tests.support.packets import tshark
from tests.support.shared import shared


def rows(command, name, *options):
    return etwnav(command, shared(f"traces/{name}"), *options, "--format", "jsonl").rows


def test_kernel_network_has_nine_tcp_connections_with_their_bytes():
    tcp = [row for row in rows("connections", "kernel-network.etl") if row["protocol"] == "tcp"]
    assert len(tcp) == 9
    (download,) = (row for row in tcp if row["local"] == "10.121.106.118:61740")
    assert (download["remote"], download["process"]) == ("157.56.244.38:443", "pid 2716")
    assert (download["bytes_received"], download["bytes_sent"], download["events"]) == (15_315_506, 0, 7966)
    assert (download["packets"], download["drops"], download["evidence"]) == (None, None, "exact")


@pytest.mark.parametrize("name", ["kernel-network.etl", "dotnet-x64.etl.zip"])
def test_tcp_bytes_equal_the_sums_of_the_decoded_events(name):
    def end(host, port):
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    expected = Counter()
    for event in rows("events", name, "-f", 'name ~ "^Tcp.*(Send|Rec)"'):
        own = event["fields"]
        ends = end(own["saddr"], own["sport"]), end(own["daddr"], own["dport"])
        expected[*ends, "sent" if "Send" in event["name"] else "received"] += own["size"]
    found = {
        (row["local"], row["remote"], way): row[f"bytes_{way}"]
        for row in rows("connections", name, "-f", "tcp.port > 0")
        for way in ("sent", "received")
        if row[f"bytes_{way}"]
    }
    assert found == expected


def test_a_datagram_that_windows_7_logs_as_received_is_sent_if_it_is_from_this_machine():
    """The eight repeat after 2, 2 and 4 seconds, as the unanswered ones over IPv4 do."""
    found = rows("connections", "kernel-network.etl", "-f", "udp.port == 500")
    assert [(row["local"], row["bytes_sent"], row["bytes_received"], row["evidence"]) for row in found] == [
        ("10.121.106.118:500", 2912, 0, "exact"),
        ("[2001:4898:0:fff:0:5efe:a79:6a76]:500", 2480, 0, "assumed"),
    ]


def test_a_received_datagram_has_its_sender_as_the_remote_end():
    (row,) = rows("connections", "dotnet-x64.etl.zip", "-f", "udp.port == 60441")
    assert (row["local"], row["remote"]) == ("239.255.255.250:1900", "10.128.0.117:60441")
    assert (row["process"], row["bytes_received"]) == ("svchost.exe", 346)


@pytest.mark.parametrize("schemas", [None, "schemas/http-server.man", "reference/windows-10/HttpService.xml"])
def test_http_connections_show_their_ends_and_requests_with_any_manifest(schemas):
    options = ["--schemas", shared(schemas)] if schemas else []
    server, client = "[2001:4898:0:fff:0:5efe:a78:109d]:80", "[2001:4898:0:fff:0:5efe:a50:e410]"
    found = rows("connections", "http-server.etl", *options)
    assert [
        (row["local"], row["remote"], row["requests"], row["pid"], row["bytes_sent"]) for row in found
    ] == [
        (server, f"{client}:37837", 183, 4400, None),
        (server, f"{client}:37838", 108, 4400, None),
    ]
    ladders = [row for n in (1, 2) for row in rows("connections", "http-server.etl", "--ladder", n, *options)]
    pages = Counter(row["summary"].rpartition("/")[2] for row in ladders if row["kind"] == "request")
    assert pages == {"helloworld.htm": 283, "windir.txt": 8}
    assert sum(row["kind"] == "response" for row in ladders) == 291


@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("dotnet-x64.etl.zip", "tcp.port > 0", 490),
        ("dotnet-x64.etl.zip", "udp.port > 0", 36),
        ("dotnet-x64.etl.zip", "ip.src == 2001:4898:e0::/48", 250),
        ("kernel-network.etl", "tcp.port == 61740 and ip.dst == 10.121.106.118", 7966),
        ("kernel-network.etl", "connection == 2", 7966),
        ("kernel-network.etl", "not connection", 1),
        (
            "http-server.etl",
            "tcp.port == 80",
            2041 - 291,
        ),  # Less the writes to the log, which name no request.
    ],
)
def test_the_address_fields_reach_the_events_of_sockets(name, text, count):
    assert navigator.open(shared(f"traces/{name}")).count(text) == count


def test_an_address_field_that_no_event_has_says_so():
    result = etwnav("events", shared("traces/winrm.etl"), "-f", "tcp.port > 0", "--count")
    assert "no packet or network event of this trace has tcp.port" in result.err


def test_each_echo_request_links_to_the_reply_with_its_number():
    summaries = {row["activity"]: row["summary"] for row in rows("packets", "pktmon.etl")}
    links = rows("links", "pktmon.etl")
    assert [(link["kind"], link["evidence"]) for link in links] == [("reply", "exact")] * 19
    for link in links:
        request, reply = (re.search(r"echo (\w+) (.*)", summaries[link[end]]) for end in ("source", "target"))
        assert (request[1], reply[1], request[2]) == ("request", "reply", reply[2])


def test_the_hops_are_those_of_the_packets_paths():
    paths = [row["path"] for row in rows("packets", "pktmon.etl")]
    expected = Counter(hop for path in paths for hop in pairwise(path))
    assert {
        (row["source"], row["target"]): row["count"] for row in rows("packets", "pktmon.etl", "--hops")
    } == expected


def test_connections_of_frames_agree_with_tshark(tmp_path):
    trace = navigator.open(shared("traces/pktmon-win11.etl"))
    packets = trace.table("packets")
    firsts = ", ".join(map(str, packets["index"]))
    etwnav(
        "export", shared("traces/pktmon-win11.etl"), "-f", f"index in ({firsts})", "-o", tmp_path / "a.pcapng"
    )
    streams = [tuple(line) for line in tshark(tmp_path / "a.pcapng", "tcp.stream", "udp.stream")]
    assert len(set(zip(streams, packets["connection"], strict=True))) == len(set(streams)) == 3
    connections = trace.table("connections")
    assert connections["packets"].to_list() == list(Counter(streams).values())
    assert connections["drops"].sum() == 9


@pytest.mark.parametrize("name", ["kernel-network.etl", "dotnet-x64.etl.zip", "http-server.etl"])
def test_one_layer_alone_adds_nothing_to_the_graph(name):
    info = etwnav("info", shared(f"traces/{name}"), "--format", "json").object
    assert [info["links_by_kind"][kind] for kind in ("delivered", "sent", "retransmit")] == [0, 0, 0]
    assert name != "kernel-network.etl" or info["activities"] == 0


def test_a_trace_with_no_network_says_how_to_capture_one():
    assert "etwnav profile --network" in etwnav("connections", shared("traces/winrm.etl")).err
    assert "TCP or UDP connection" in etwnav("connections", shared("traces/pktmon.etl")).err
    result = etwnav("connections", shared("traces/http-server.etl"), "--ladder", "3")
    assert (result.code, "numbered from 1 to 2" in result.err) == (2, True)


def test_info_does_not_count_the_networks_links_as_the_kernels():
    lines = [" ".join(line.split()) for line in etwnav("info", shared("traces/pktmon.etl")).out.splitlines()]
    assert {"kernel 0 ISRs, DPCs and thread runs; 0 links", "network 19 links"} <= set(lines)


def test_connections_of_packets_that_were_joined_by_content_are_a_guess():
    assert [row["evidence"] for row in rows("connections", "pktmon-win11.etl")] == ["assumed"] * 3


def test_a_filter_that_leaves_out_a_connections_requests_says_so():
    result = etwnav("connections", shared("traces/http-server.etl"), "-f", "pid == 4400")
    assert "the counts of 2 connections are partial" in result.err
