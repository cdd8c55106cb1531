"""Filters on spans and activities test the whole row."""

import random

import pytest

import navigator
from navigator.query import select_activities, select_spans
from tests.support.builder import TraceBuilder, guid
from tests.support.commands import etwnav
from tests.support.graphs import opened
from tests.support.shared import shared

START, STOP = 1, 2


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Three requests, 1 to 3, of connection 9. Only the last holds a Lookup, and it never stops."""
    builder = TraceBuilder().event(1, "Connect", 0, 9, Peer="a")
    builder.event(100, "Request", START, 1, 9, Queue=0).event(110, "Parse", 0, 1, Url="/a")
    builder.event(120, "Request", STOP, 1, cpu=1, Status=5).event(130, "Log", 0, 1, Url="/late")
    builder.event(200, "Request", START, 2, 9, Queue=1).event(210, "Parse", 0, 2, Url="/b")
    builder.event(290, "Request", STOP, 2, Status=0)
    builder.event(300, "Request", START, 3, 9, Queue=0).event(310, "Lookup", START, 3)
    builder.event(315, "Lookup", STOP, 3).event(400, "Parse", 0, 3, Url="/c")
    return builder.write(tmp_path_factory.mktemp("rows") / "requests.etl")


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("Queue == 0 and Status != 0", [100]),
        ("Url == /b", [200]),
        ("Url == /late", []),
        ("Url == /c", [300]),
        ("Queue == 0 and not Status", [300]),
        ("not Status == 0", [100, 300, 310]),
        ("Status != 0 or Url == /b", [100, 200]),
        ("cpu == 0 and cpu == 1", [100]),
        ('"/b"', [200]),
        ("name == Lookup", [310]),
        ("name != Lookup", [100, 200, 300]),
        ("name == Parse", []),
        ("name == 'Request stop' and Queue == 1", [200]),
        ("duration > 10ns", [100, 200]),
        ("duration != 20ns", [200, 310]),
        ("not duration", [300]),
        ("chain(Url == /b)", [200]),
        ("chain(Queue == 0 and Status != 0)", [100]),
        ("effects(Peer == a) and name == Request", [100, 200, 300]),
    ],
)
def test_spans(path, text, starts):
    assert navigator.open(path).spans(text)["start_ns"].to_list() == starts


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("Queue == 0 and Status != 0", [1]),
        ("Url == /late and Url == /a", [1]),
        ("name == Request and not Status", [3]),
        ("name != Request", [9]),
        ("name == Log", [1]),
        ("duration == 20ns", [1]),
        ("name == Request and not duration", [3]),
        ("name == Lookup and duration == 5ns", [3]),
        ("name in (Lookup, Other) and duration == 5ns", [3]),
        ("(name == Lookup or name == Connect) and duration < 10ns", [9, 3]),
        ("name == 'Lookup stop' and duration == 5ns", [3]),
        ("name == Lookup and duration > 5ns", []),
        ("chain(duration == 0ns)", []),
        ("chain(duration == 20ns)", [9, 1]),
        ("causes(Url == /b and Status == 0)", [9]),
    ],
)
def test_activities(path, text, ids):
    model = opened(path)
    assert model.names.ids(select_activities(model, text)).to_list() == [guid(each) for each in ids]


def test_flags_test_the_row_too(path):
    assert navigator.open(path).spans("Queue == 0", cpu=1)["start_ns"].to_list() == [100]
    assert len(etwnav("spans", path, "-f", "Queue == 0", "--cpu", "1", "--format", "jsonl").rows) == 1


def test_the_commands_on_activities_test_the_row(path):
    text = ("-f", "Queue == 0 and Status != 0", "--format", "jsonl")
    assert [row["name"] for row in etwnav("common", path, *text).rows] == ["Connect"]
    assert [row["count"] for row in etwnav("journey", path, "--summary", *text).rows] == [1, 1, 1]
    assert "selects no activity" not in etwnav("why", path, *text).err
    assert etwnav("events", path, *text).rows == []


def test_an_error_points_into_the_filter(path):
    result = etwnav("spans", path, "-f", "Queue == 0 and duration > soon")
    assert (result.code, result.err.splitlines()[-1].index("^")) == (2, 28)


@pytest.mark.parametrize("seed", range(5))
def test_a_field_test_agrees_with_a_look_at_each_event(tmp_path, seed):
    rng, builder, events = random.Random(seed), TraceBuilder(), []
    for at in range(1, 300):
        events.append((at, rng.randrange(4), rng.randrange(12)))
        builder.event(at, rng.choice("AB"), rng.randrange(3), events[-1][1], Value=events[-1][2])
    model = opened(builder.write(tmp_path / "random.etl"))
    graph, spans = model.graph, model.graph.spans

    def passes(span):
        start, stop, node = spans.start[span], spans.stop[span], spans.node[span]
        return any(
            value == 0
            and (
                at in (start, stop) or (node >= 0 and graph.node_of[at] == node and start < at < stop % 10**6)
            )
            for at, _, value in events
        )

    expected = [span for span in range(len(spans)) if passes(span)]
    assert select_spans(model, "Value == 0").tolist() == expected
    assert 0 < len(expected) < len(spans)


@pytest.mark.parametrize("text", ["Url ~ windir", "chain(Url ~ windir)"])
def test_http_requests_by_url(text):
    trace = navigator.open(shared("traces/http-server.etl"), schemas=shared("schemas/http-server.man"))
    assert len(trace.spans(text)) == 8


@pytest.mark.parametrize("schemas", [(), ("schemas/http-server.man",)])
def test_an_http_request_is_one_thing(schemas):
    trace = navigator.open(shared("traces/http-server.etl"), schemas=[*map(shared, schemas)])
    request = trace.spans().row(10, named=True)
    journey = trace.journey(request["activity"])
    assert (journey["index"][0], journey["activity"][0]) == (request["start_index"], request["activity"])
    assert trace.graph.nodes[request["activity"]]["name"] == request["name"] == "HttpRequest"
    assert trace.count(f"chain(node == {request['activity']}) and id == 1") == 1
    assert trace.count(f"activity == {request['activity']} and id == 1") == 1
    assert trace.common("name == HttpRequest")["covers"].sum() == 291


def test_the_failed_packets_of_one_queue(tmp_path):
    demo = tmp_path / "demo.etl"
    assert etwnav("demo", "--events", "60000", "--write", demo).code == 0
    trace = navigator.open(demo)
    failed, found = set(trace.events("Status != 0")["node"]), []
    for queue in range(4):
        found.append(set(trace.spans(f"Queue == {queue} and Status != 0")["activity"]))
        assert found[-1] == failed & set(trace.events(f"Queue == {queue}")["node"])
    assert sorted(map(len, found)) == [0, 0, 0, 5]
