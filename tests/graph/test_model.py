"""The rules of the graph, each as a small trace and what it must give."""

import random

import networkx as nx
import pytest

import navigator
from tests.support.builder import TraceBuilder, guid, provider_guid
from tests.support.commands import edges, etwnav

START, STOP, SEND, RECEIVE = 1, 2, 9, 240


@pytest.fixture
def write(tmp_path):
    """Events are (name, opcode, activity, related), 10 ns apart."""

    def write(*events):
        builder = TraceBuilder()
        for number, (name, *header) in enumerate(events, 1):
            builder.event(10 * number, name, *header)
        return builder.write(tmp_path / f"{len(list(tmp_path.iterdir()))}.etl")

    return write


def spans(path):
    frame = navigator.open(path).spans().select("start_ns", "end_ns", "status")
    return frame.rows()


def nodes(path, text=""):
    return (
        navigator.open(path)
        .events(text or "index > 0")["node"]
        .str.replace(guid(1), "a", literal=True)
        .to_list()
    )


@pytest.mark.parametrize(
    ("opcode", "link", "evidence"),
    [
        (START, (2, 1), "exact"),
        (STOP, (2, 1), "assumed"),
        (RECEIVE, (2, 1), "exact"),
        (SEND, (1, 2), "exact"),
        (0, (1, 2), "assumed"),
    ],
)
def test_the_opcode_gives_the_direction(write, opcode, link, evidence):
    graph = navigator.open(write(("Before", 0, 1), ("It", opcode, 1, 2), ("After", 0, 1))).graph
    assert list(graph.edges(data="evidence")) == [(*map(guid, link), evidence)]


@pytest.mark.parametrize("packet_is_own", [True, False])
@pytest.mark.parametrize("opcode", [0, START])
def test_one_packet_per_interrupt_links_forward_whichever_id_comes_first(write, packet_is_own, opcode):
    events = []
    for packet in range(10, 50, 2):
        ids = (packet, packet + 1) if packet_is_own else (packet + 1, packet)
        events += [
            ("Packet", opcode, packet),
            ("Mailbox", 0, packet),
            ("Interrupt", 0, packet + 1),
            ("Done", 0, *ids),
        ]
    assert edges(write(*events)) == {(guid(packet + 1), guid(packet)) for packet in range(10, 50, 2)}


def test_an_event_that_comes_first_acts_as_a_start(write):
    assert edges(write(("Parent", 0, 1), ("Begin", 0, 2, 1), ("Work", 0, 2))) == {(guid(1), guid(2))}
    assert edges(write(("Transfer", 0, 2, 1), ("Transfer", 0, 2, 3))) == {
        (guid(2), guid(1)),
        (guid(2), guid(3)),
    }


def test_an_event_that_begins_its_activity_names_an_older_parent(write):
    path = write(("Request", 0, 1), ("Fragment", 0, 2, 1), ("Fragment", 0, 3, 1))
    assert list(navigator.open(path).graph.edges(data="evidence")) == [
        (guid(1), guid(child), "assumed") for child in (2, 3)
    ]


def test_an_event_that_opens_an_activity_under_its_parents_id_belongs_to_the_child(write):
    events = [("Connect", 0, 1)]
    for child in (2, 3):
        events += [("Accept", 0, 1, child), ("Parse", 0, child), ("Reply", 0, child)]
    trace = navigator.open(write(*events))
    assert trace.events(f"node == {guid(3)}")["name"].to_list() == ["Accept", "Parse", "Reply"]
    assert trace.events(f"chain(node == {guid(3)})")["time_ns"].to_list() == [10, 50, 60, 70]
    assert list(trace.graph.nodes(data="name")) == [
        (guid(1), "Connect"),
        (guid(2), "Parse"),
        (guid(3), "Parse"),
    ]
    assert list(trace.graph.edges) == [(guid(1), guid(2)), (guid(1), guid(3))]


@pytest.mark.parametrize("false_id", [provider_guid("Test"), "ffffffff-ffff-ffff-ffff-ffffffffffff"])
def test_an_id_that_is_no_activity_makes_no_node_and_no_link(write, false_id):
    trace = navigator.open(write(("Paint", 0, false_id), ("Work", START, 1, false_id), ("Move", 0, false_id)))
    assert (list(trace.graph.nodes), list(trace.graph.edges)) == ([guid(1)], [])
    assert (trace.count("activity"), trace.count(f"activity == {false_id}")) == (1, 2)


def test_an_opener_after_a_close_begins_a_lifetime(write):
    path = write(("P", START, 1), ("P", STOP, 1), ("Late", 0, 1), ("P", START, 1), ("P", STOP, 1))
    assert nodes(path) == ["a", "a", "a", "a#2", "a#2"]


def test_a_lost_stop_fuses_two_lifetimes_at_most(write):
    path = write(("P", START, 1), *[("P", START, 1), ("P", STOP, 1)] * 2)
    assert nodes(path) == ["a"] * 3 + ["a#2"] * 2
    assert spans(path) == [(10, None, "no-stop"), (20, 30, "ok"), (40, 50, "ok")]


def test_a_rare_lost_stop_and_lost_start_are_not_taken_for_nesting(write):
    once = [("P", START, 1), ("P", STOP, 1)]
    found = spans(write(("P", START, 1), *once * 8, ("P", STOP, 1)))
    assert (found[0], found[-1]) == ((10, None, "no-stop"), (None, 180, "no-start"))


def test_an_id_whose_openers_nest_closes_when_all_have(write):
    once = [("P", START, 1), *[("P", START, 1), ("P", STOP, 1)] * 2, ("P", STOP, 1)]
    path = write(*once * 2)
    assert nodes(path) == ["a"] * 6 + ["a#2"] * 6
    assert spans(path)[:3] == [(10, 60, "ok"), (20, 30, "ok"), (40, 50, "ok")]


def test_a_capture_that_begins_in_mid_activity_still_splits(write):
    path = write(("Middle", 0, 1), ("P", STOP, 1), ("P", START, 1), ("P", STOP, 1), ("P", START, 1))
    assert nodes(path) == ["a", "a", "a#2", "a#2", "a#3"]


def test_a_start_that_does_not_come_first_splits_nothing(write):
    path = write(("Interrupt", 0, 1), *[("Dpc", START, 1), ("Dpc", STOP, 1)] * 3)
    assert set(nodes(path)) == {"a"}


def test_inner_spans_do_not_split_or_hide_the_opener(write):
    once = [("P", START, 1), *[("Inner", START, 1), ("Inner", STOP, 1)] * 2, ("P", STOP, 1)]
    assert nodes(write(*once * 2)) == ["a"] * 6 + ["a#2"] * 6


def test_a_send_to_a_closed_lifetime_means_the_next(write):
    closed = [("P", START, 1), ("P", STOP, 1), ("Hand", SEND, 2, 1)]
    assert edges(write(*closed, ("P", START, 1))) == {(guid(2), guid(1) + "#2")}
    assert edges(write(*closed)) == {(guid(2), guid(1))}
    assert edges(write(*closed[:2], ("Take", RECEIVE, 2, 1), ("P", START, 1))) == {(guid(1), guid(2))}


def test_an_opener_with_no_stops_is_closed_by_a_link(write):
    path = write(
        *[("P", START, 1), ("Take", RECEIVE, 3, 1), ("Done", 0, 2, 1), ("Done", 0, 2, 1)] * 2, ("P", START, 1)
    )
    assert spans(path) == [(10, 30, "linked"), (50, 70, "linked"), (90, None, "no-stop")]
    assert nodes(path, "name == P") == ["a", "a#2", "a#3"]


def test_spans_nest_and_pair_by_id_or_else_by_thread(tmp_path):
    builder = TraceBuilder()
    builder.event(1, "WorkStart", START, tid=1).event(2, "WorkStart", START, tid=1).event(
        3, "WorkStop", STOP, tid=2
    )
    builder.event(4, "WorkStop", STOP, tid=1).event(5, "WorkStop", STOP, tid=1)
    builder.event(6, "Io", START, 1, tid=1).event(7, "Io", STOP, 1, tid=2, cpu=3).event(
        8, "Io", STOP, 1, provider="Other"
    )
    builder.thread(9, 4, 8, opcode=1).thread(10, 4, 8, opcode=2)
    assert spans(builder.write(tmp_path / "t.etl")) == [
        (1, 5, "ok"),
        (2, 4, "ok"),
        (None, 3, "no-start"),
        (6, 7, "ok"),
        (None, 8, "no-start"),
    ]


def test_an_activity_ends_at_its_last_event_or_incoming_link(write):
    graph = navigator.open(
        write(("SendStart", START, 1), ("Hand", SEND, 2, 1), ("Hand", SEND, 1, 3), ("Hand", SEND, 2, 1))
    ).graph
    assert [(data["name"], data["start_ns"], data["end_ns"]) for _, data in graph.nodes(data=True)] == [
        ("Send", 10, 40),
        ("Hand", 20, 40),
        (None, 30, 30),
    ]
    assert (graph.edges[guid(2), guid(1)]["count"], graph.edges[guid(2), guid(1)]["time_ns"]) == (2, 20)


def test_returns_are_walked_but_left_out_of_networkx(write):
    path = write(
        ("Go", SEND, 1, 2), ("Back", SEND, 2, 1), ("Self", SEND, 2, 2), ("Old", 0, 3), ("New", SEND, 4, 3)
    )
    trace = navigator.open(path)
    assert set(trace.graph.edges) == {(guid(1), guid(2)), (guid(4), guid(3))}
    assert {(link["source"], link["target"]) for link in trace.chain(guid(2)).graph["returns"]} == {
        (guid(2), guid(1)),
        (guid(2), guid(2)),
    }
    assert "Go" in trace.events("effects(name == Back, 1)")["name"]


def test_walks_respect_time(write):
    worker = 9
    trace = navigator.open(
        write(("A", SEND, 1, worker), ("W", SEND, worker, 2), ("B", SEND, 3, worker), ("W", SEND, worker, 4))
    )
    assert set(trace.chain(guid(2))) == {guid(1), guid(worker), guid(2)}
    assert set(trace.chain(guid(3))) == {guid(3), guid(worker), guid(4)}
    assert len(trace.chain(guid(worker))) == 5
    assert set(trace.chain(guid(4), back=1)) == {guid(worker), guid(4)}


def test_a_long_chain_walks_and_prints_without_recursion(write):
    path = write(*[("Hop", SEND, number, number + 1) for number in range(1, 3001)])
    assert len(navigator.open(path).chain(guid(3001))) == 3001
    assert len(etwnav("chain", path, "-a", guid(1)).out.splitlines()) == 3002


def test_short_forms_stay_unique_across_devices(write):
    ids = [0xAAAA << 64 | 0x3F1, 0xBBBB << 64 | 0x3F1, 0xAAAA << 64 | 0x13F1]
    path = write(*[("P", 0, number) for number in ids])
    shorts = [line.split()[-1] for line in etwnav("events", path, "-f", "name == P").out.splitlines()[1:]]
    assert shorts == ["‥3f1.a", "‥3f1.b", "‥13f1.a"]
    assert [navigator.open(path).chain(short).graph["root"] for short in shorts] == [
        guid(number) for number in ids
    ]
    with pytest.raises(navigator.UsageError, match="could be any of"):
        navigator.open(path).chain("3f1")


def test_the_view_is_read_only_and_copies(write):
    graph = navigator.open(write(("Go", SEND, 1, 2))).graph
    with pytest.raises(nx.NetworkXError):
        graph.add_edge("a", "b")
    assert [key in graph for key in (guid(2), guid(3), guid(2).upper() + "#1", 1, "1", [])] == [True] + [
        False
    ] * 5
    assert nx.utils.graphs_equal(graph.copy(), nx.DiGraph(graph))
    assert (nx.ancestors(graph, guid(2)), list(graph.reverse(copy=False).edges)) == (
        {guid(1)},
        [(guid(2), guid(1))],
    )


def reference_walk(links, node, bound, depth):
    """Every path back, with no cleverness."""
    steps = (
        [(source, time) for source, target, time in links if target == node and time <= bound]
        if depth
        else []
    )
    return {
        found for source, time in steps for found in (source, *reference_walk(links, source, time, depth - 1))
    }


@pytest.mark.parametrize("seed", range(25))
def test_random_streams_lose_no_link_and_leave_a_dag(write, seed):
    pick = random.Random(seed)
    opcodes = [0, 0, START, STOP, SEND, RECEIVE]
    events = [
        (pick.choice("ABC"), pick.choice(opcodes), pick.randrange(7), pick.randrange(7)) for _ in range(60)
    ]
    path = write(*events)
    chain = etwnav("chain", path, "--all", "--format", "json").object
    graph = navigator.open(path).graph
    assert nx.is_directed_acyclic_graph(graph)
    assert set(graph.edges) == {(link["source"], link["target"]) for link in chain["edges"]}
    assert sum(link["count"] for link in chain["edges"] + chain["returns"]) == sum(
        event[3] != 0 for event in events
    )
    whole = nx.DiGraph([(link["source"], link["target"]) for link in chain["edges"] + chain["returns"]])
    assert all(nx.has_path(whole, link["target"], link["source"]) for link in chain["returns"])
    halves = [
        end
        for start, stop, status in spans(path)
        for end in (start, None if status == "linked" else stop)
        if end
    ]
    assert sorted(halves) == [
        10 * number for number, event in enumerate(events, 1) if event[1] in (START, STOP)
    ]


@pytest.mark.parametrize("seed", range(8))
def test_walks_agree_with_a_search_of_every_path(write, seed):
    pick = random.Random(seed)
    links = [(pick.randint(1, 12), pick.randint(1, 12), time) for time in range(30)]
    trace = navigator.open(write(*[("Hand", SEND, source, target) for source, target, _ in links]))
    mirrored = [(target, source, -time) for source, target, time in links]
    for node in {source for source, _, _ in links}:
        for depth in (1, 3):
            assert set(trace.chain(guid(node), back=depth, forward=0)) == set(
                map(guid, {node} | reference_walk(links, node, 99, depth))
            )
            assert set(trace.chain(guid(node), back=0, forward=depth)) == set(
                map(guid, {node} | reference_walk(mirrored, node, 99, depth))
            )


def test_the_idle_threads_of_two_cpus_do_not_share_spans(tmp_path):
    builder = TraceBuilder()
    for cpu, start, stop in ((0, 100, 120), (1, 110, 900)):
        builder.event(start, "Dpc", START, cpu=cpu, tid=0).event(stop, "Dpc", STOP, cpu=cpu, tid=0)
    assert spans(builder.write(tmp_path / "t.etl")) == [(100, 120, "ok"), (110, 900, "ok")]
