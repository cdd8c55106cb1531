"""Whatever is selected, a slice gives the same numbers for it as the whole trace does."""

import random
from collections import Counter

import numpy as np
import pytest

from navigator.export import export
from navigator.graph import kinds
from navigator.query import select
from navigator.system.stacks.join import stack_of
from tests.support.builder import TraceBuilder, provider_guid
from tests.support.commands import etwnav
from tests.support.graphs import opened
from tests.support.shared import shared
from tests.support.tables import table

TRACES = {
    "nic-stop.etl": (),
    "nic-reverse.etl": (),
    "nic-reuse.etl": (),
    "nic-split": (),
    "http-server.etl": (),
    "winrm.etl": (),
    "diaghub": (),
    "msbuild-spans.etl": (),
    "pktmon-win11.etl": (),
    "diskio-win11.etl": (),
    "dxgkrnl.etl.zip": ("reference/windows-10/DxgKrnl.xml",),
}


def sliced(model, selected, path):
    export(model, selected, path, overwrite=True)
    return opened(path, schemas=model.inputs.request.schemas)


def activities(model, nodes):
    graph = model.graph
    times = (graph.start_ns(nodes), graph.end_ns(nodes), graph.duration_ns[nodes])
    return Counter(zip(model.names.names(nodes), *(each.tolist() for each in times), strict=True))


def calls(model):
    graph, rows = model.graph, model.graph.call_rows
    columns = (
        graph.call_entry_ns,
        graph.call_inclusive_ns,
        graph.call_exclusive_ns,
        model.timeline.pid[rows],
    )
    return Counter(zip(*(each.tolist() for each in columns), strict=True))


def span_rows(model, which=None):
    return Counter(table("spans", model, spans=which).select("name", "start_ns", "end_ns", "status").rows())


def packet_rows(model, selected=None):
    numbers = ("activity", "index", "connection")
    return Counter(map(repr, table("packets", model, selected).drop(*numbers, "evidence").rows()))


def with_events(model):
    nodes = np.arange(model.graph.runs.start)
    return nodes[model.graph.has_events(nodes)]


def check(model, selected, part):
    """All that was selected is there as it was, and what came along is true too."""
    graph = model.graph
    assert activities(model, graph.nodes_of(selected)) <= activities(part, np.arange(len(part.graph)))
    assert activities(part, with_events(part)) <= activities(model, with_events(model))
    closers = graph.spans.stop[graph.spans.status == kinds.LINKED]
    halves = selected & ~np.isin(np.arange(len(selected)), closers)
    assert span_rows(model, graph.spans.touching(halves)) <= span_rows(part) <= span_rows(model)
    assert calls(part) <= calls(model)
    assert packet_rows(model, selected) <= packet_rows(part) <= packet_rows(model)


def random_filter(model, rng, kind):
    timeline, graph = model.timeline, model.graph
    rows = np.r_[graph.members, graph.spans.first_row(np.arange(len(graph.spans)))]
    row = int(rows[rng.randrange(len(rows))])
    return [
        f"chain(index == {row}) or index == {row}",
        f"index in {row}..{row + rng.randrange(60)}",
        f"index in ({', '.join(str(rows[rng.randrange(len(rows))]) for _ in range(5))})",
        f"cpu == {timeline.cpu[row]} and index in {row}..{row + 500}",
    ][kind % 4]


@pytest.mark.parametrize("name", TRACES)
def test_any_selection_keeps_its_numbers(tmp_path, name):
    model, rng = opened(shared(f"traces/{name}"), schemas=[*map(shared, TRACES[name])]), random.Random(name)
    selected_events = 0
    for kind in range(8):
        text = random_filter(model, rng, kind)
        selected = select(model, text)
        part = sliced(model, selected, tmp_path / f"{kind}.etl")
        check(model, selected, part)
        assert len(part.timeline) >= selected.sum()
        selected_events += selected.sum()
    assert selected_events >= 8


@pytest.mark.parametrize(
    ("name", "node", "duration_ns"),
    [
        ("winrm.etl", "ad23c1a1-bcf5-0000-765e-2cadf5bccb01", 12_521_800),
        ("nic-reverse.etl", "run@2345", 37_200),
    ],
)
def test_an_activity_that_ends_at_anothers_event_keeps_that_end(tmp_path, name, node, duration_ns):
    model = opened(shared(f"traces/{name}"))
    selected = select(model, f"chain(node == {node})")
    part = sliced(model, selected, tmp_path / "part.etl")
    check(model, selected, part)
    assert duration_ns in part.graph.duration_ns


def test_a_requests_chain_holds_no_other_requests_start(tmp_path):
    model = opened(shared("traces/http-server.etl"))
    row = model.graph.spans.start[100]
    part = sliced(model, select(model, f"chain(index == {row})"), tmp_path / "part.etl")
    assert span_rows(part) == span_rows(model, np.array([100]))
    assert select(part, "id == 1").sum() == 1


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("cases/deferred-user-stack/trace.etl", "name == Sample"),
        ("cases/stack-matchid/trace.etl", "name == Open"),
        ("cases/cached-stack-keys/trace.etl", "id == 1"),
        ("traces/diskio-win11.etl", "name == CSwitch"),
    ],
)
def test_events_keep_their_whole_stacks(tmp_path, path, text):
    def stacks(model):
        rows = np.flatnonzero(select(model, text))
        return {(int(model.timeline.time_ns[row]), tuple(stack_of(model, row))) for row in rows.tolist()}

    model = opened(shared(path))
    selected = select(model, text)
    selected[np.flatnonzero(selected)[1::2]] = False
    found = stacks(sliced(model, selected, tmp_path / "part.etl"))
    times = set(model.timeline.time_ns[selected].tolist())
    wanted = {each for each in stacks(model) if each[0] in times}
    assert any(frames for _, frames in wanted)
    assert wanted <= found


def test_a_provider_keeps_the_name_that_other_events_gave_it(tmp_path):
    builder = TraceBuilder().manifest_event(1, provider_guid("Lab"), 7).event(2, "Hello", provider="Lab")
    model = opened(builder.write(tmp_path / "both.etl"))
    part = sliced(model, select(model, "id == 7"), tmp_path / "part.etl")
    assert select(part, "id == 7 and provider == Lab").sum() == 1


def test_an_activity_whose_events_are_left_out_shows_no_length(tmp_path):
    path = TraceBuilder().event(1, "Hand", 9, 1, 2).event(5, "Done", 0, 1).write(tmp_path / "one.etl")
    (line,) = [line for line in etwnav("chain", path, "-a", "1").out.splitlines() if "(no events)" in line]
    assert " ns" not in line


PROVIDERS = [
    provider_guid("Lab"),
    "83ed54f0-4d48-4e45-b16e-726ffd1fa4af",  # Networking-Correlation
    "dd5ef90a-6398-47a4-ad34-4dcecdef795f",  # HTTP.sys
    "e13c0d23-ccbc-4e12-931b-d9cc2eee27e4",  # .NET
]


@pytest.mark.parametrize("seed", range(30))
def test_even_senseless_events_keep_their_numbers(tmp_path, seed):
    rng, builder = random.Random(seed), TraceBuilder()
    for at in range(1, rng.choice([5, 12, 80])):
        header = {"opcode": rng.choice([0, 1, 1, 2, 2, 9]), "tid": rng.choice([0, 4, 8])}
        header |= {"activity": rng.randrange(6), "related": rng.randrange(6) * (rng.random() < 0.3)}
        if rng.random() < 0.5:
            builder.event(at, rng.choice("AB"), **header, Irp=rng.choice([0, 1, 2**40, 2**41]))
        else:
            header |= {"task": rng.randrange(3), "version": rng.randrange(2)}
            payload = bytes(rng.randrange(2) for _ in range(rng.choice([0, 4, 20])))
            builder.manifest_event(at, rng.choice(PROVIDERS), rng.choice([1, 2, 3, 10]), payload, **header)
    model = opened(builder.write(tmp_path / "whole.etl"))
    selected = np.array([rng.random() < 0.2 for _ in range(len(model.timeline))])
    part = sliced(model, selected, tmp_path / "part.etl")
    check(model, selected, part)
    assert len(model.timeline) == at + 1
    assert set(model.timeline.time_ns[selected]) <= set(part.timeline.time_ns)
