"""Which span is whose child, and the self times that follow."""

import random

import numpy as np
import pytest

from navigator.graph.spans import nesting as nesting_module
from navigator.graph.spans.inside import span_journeys
from navigator.graph.spans.sums import side_by_side_ns, times_by_name
from tests.support.builder import TraceBuilder
from tests.support.graphs import opened
from tests.support.shared import shared
from tests.support.spans import START, STOP, add_span, parents_of, trace_of


def nested(tmp_path, *spans):
    return opened(trace_of(tmp_path, *spans))


def test_calls_nest_on_their_thread_and_on_no_other(tmp_path):
    model = nested(
        tmp_path, ("A", 10, 100), ("B", 20, 50), ("C", 30, 40), ("B", 60, 70), ("D", 25, 35, {"tid": 9})
    )
    assert parents_of(model) == {10: None, 20: 10, 25: None, 30: 20, 60: 10}
    assert model.nesting.self_ns.tolist() == [50, 20, 10, 10, 10]
    assert model.nesting.depth.tolist() == [0, 1, 0, 2, 1]
    assert model.nesting.is_guess.tolist() == [False, True, False, True, True]


def test_spans_that_overlap_without_nesting_are_siblings(tmp_path):
    model = nested(tmp_path, ("A", 10, 100), ("B", 20, 50), ("C", 40, 80), ("D", 42, 44), ("D", 60, 70))
    assert parents_of(model) == {10: None, 20: 10, 40: 10, 42: 40, 60: 40}
    assert model.nesting.self_ns[0] == 30
    assert side_by_side_ns(model.graph.spans, model.nesting, np.arange(5)) == 10


def test_equal_times_go_by_the_order_of_the_events(tmp_path):
    builder = TraceBuilder()
    for time_ns, name, opcode in [
        *((10, "A", START), (10, "B", START), (20, "B", STOP), (20, "A", STOP)),
        *((20, "C", START), (20, "C", STOP)),
    ]:
        builder.event(time_ns, name, opcode)
    nesting = opened(builder.write(tmp_path / "t.etl")).nesting
    assert (nesting.parent.tolist(), nesting.self_ns.tolist()) == ([-1, 0, -1], [0, 10, 0])


def test_child_activities_nest_across_threads_while_their_parent_lasts(tmp_path):
    def child(start_ns, stop_ns, number):
        return "Query", start_ns, stop_ns, {"activity": number, "related": 1, "tid": 10 + number}

    model = nested(
        tmp_path, ("Request", 10, 100, {"activity": 1}), child(20, 80, 2), child(30, 90, 3), child(95, 120, 4)
    )
    assert parents_of(model) == {10: None, 20: 10, 30: 10, 95: None}
    assert model.nesting.self_ns[0] == 20
    assert not model.nesting.is_guess.any()


def test_a_span_with_no_id_can_stand_between_two_that_have_one(tmp_path):
    model = nested(
        tmp_path,
        ("Loop", 5, 200, {"tid": 9}),
        ("Request", 10, 100, {"activity": 1}),
        ("Lock", 20, 60),
        ("Query", 30, 40, {"activity": 2, "related": 1}),
        ("Query", 70, 80, {"activity": 3, "related": 1, "tid": 9}),
    )
    assert parents_of(model) == {5: None, 10: None, 20: 10, 30: 20, 70: 10}
    assert model.nesting.is_guess.tolist() == [False, False, True, True, False]


@pytest.mark.parametrize(
    "spans",
    [
        [("Op", 10, 90, {"activity": 1}), ("Op", 20, 50, {"activity": 2})],
        [("Op", 10, 90, {"stop_tid": 9, "Irp": 1 << 40}), ("Op", 20, 50, {"stop_tid": 9, "Irp": 2 << 40})],
        [
            ("Op", at, at + length, {"Irp": at << 40})
            for at, length in ((10, 80), (20, 30), (40, 30), (60, 90))
        ],
    ],
    ids=["own IDs", "stop elsewhere", "queue"],
)
def test_asynchronous_spans_are_neither_parents_nor_children_on_their_thread(tmp_path, spans):
    model = nested(tmp_path, ("Main", 1, 1000), ("Call", 22, 24), *spans)
    assert {start: parent for start, parent in parents_of(model).items() if parent} == {22: 1}


def test_what_outlives_the_calls_that_start_it_holds_no_later_calls(tmp_path):
    spans = []
    for at in (100, 200, 300):
        spans += [
            ("Open", at, at + 10),
            ("Handle", at + 5, at + 80, {"activity": at}),
            ("Use", at + 20, at + 30),
        ]
    assert not any(parents_of(nested(tmp_path, *spans)).values())


def test_work_that_resumes_on_another_thread_takes_its_parents_along(tmp_path):
    def span(name, start_ns, stop_ns, tid=8, stop_tid=8):
        return name, start_ns, stop_ns, {"activity": start_ns, "tid": tid, "stop_tid": stop_tid}

    spans = [
        span("Project", 10, 100, stop_tid=9),
        span("Task", 20, 30, stop_tid=9),
        span("Task", 40, 50, 9, 9),
    ]
    spans += [span("Task", 110, 120, 9, 9), span("Project", 200, 210)]
    assert parents_of(nested(tmp_path, *spans)) == {10: None, 20: 10, 40: 10, 110: None, 200: None}
    # A thread that is busy with other work keeps its own spans.
    assert parents_of(nested(tmp_path, *spans, span("Loop", 5, 300, 9, 9)))[40] == 5


def test_a_span_that_leaves_its_thread_holds_no_other_providers_spans(tmp_path):
    spans = [("Collect", 10, 100, {"activity": 1, "stop_tid": 9}), ("Collect", 200, 210, {"activity": 2})]
    assert parents_of(nested(tmp_path, *spans, ("Draw", 20, 30, {"provider": "App"})))[20] is None


def test_a_dpc_is_no_part_of_the_thread_that_it_interrupts(tmp_path):
    builder = TraceBuilder().dpc(20, 60, 0x1000)
    for span in (("Work", 10, 100), ("Drain", 25, 55), ("Packet", 30, 40)):
        add_span(builder, *span)
    assert parents_of(opened(builder.write(tmp_path / "t.etl"))) == {10: None, 25: None, 30: 25}


def test_halves_and_doubtful_spans_take_no_time_and_hold_no_sound_span(tmp_path):
    lone = [("Odd", at, None, {"tid": 9}) for at in range(200, 210)]
    spans = [("A", 10, 100), ("Odd", 20, 80), ("B", 30, 40), ("B", 50, None), ("C", 60, 70)]
    model = nested(tmp_path, *spans, *lone)
    assert {start: parent for start, parent in parents_of(model).items() if parent} == {
        30: 10,
        50: 10,
        60: 10,
    }
    assert model.nesting.self_ns[:4].tolist() == [70, 60, 10, -1]


def test_recursion_deeper_than_pythons_stack_counts_once(tmp_path):
    model = nested(tmp_path, *(("F", 10 + depth, 10_000 - depth) for depth in range(1500)))
    assert model.nesting.depth.tolist() == list(range(1500))
    total_ns, self_ns = times_by_name(model.graph.spans, model.nesting, np.arange(1500))
    assert (total_ns.tolist(), self_ns.tolist()) == ([9990], [9990])


def random_spans(seed):
    """Calls on three threads, with times that tie, and among them spans that overlap anyhow or move."""
    chance, spans = random.Random(seed), []

    def calls(low, high, tid):
        cuts = sorted(chance.randint(low, high) for _ in range(2 * chance.randint(0, 3)))
        for start_ns, stop_ns in zip(cuts[::2], cuts[1::2], strict=True):
            if stop_ns - start_ns > 2:
                spans.append((chance.choice("ABC"), start_ns, stop_ns, {"tid": tid}))
                calls(start_ns + 1, stop_ns - 1, tid)

    for tid in (1, 2, 3):
        calls(1, 400, tid)
    for number in range(1, chance.randint(2, 14)):
        start_ns, tid = chance.randint(1, 400), chance.randint(1, 3)
        details = {"activity": number, "related": chance.randrange(number), "tid": tid}
        details["stop_tid"] = chance.randint(1, 3) if seed % 3 == 0 else tid
        stop_ns = start_ns + chance.randint(0, 300) if chance.random() < 0.9 else None
        spans.append((f"Op{number % 5}", start_ns, stop_ns, details))
    return spans


def simple_parents(model, on_thread):
    """By the words of the manual, given which names are like calls. No span may move."""
    graph, time_ns, tid = model.graph, model.timeline.time_ns, model.timeline.tid
    spans, parents = graph.spans, []
    first = spans.first_row(np.arange(len(spans))).tolist()
    whole = [span for span in range(len(spans)) if spans.duration_ns[span] >= 0]
    for span, row in enumerate(first):
        end_ns = time_ns[row] + max(spans.duration_ns[span], 0)
        around = [s for s in whole if first[s] < row < spans.stop[s] and end_ns <= time_ns[spans.stop[s]]]
        causes = {int(graph.source[link]) for link in [graph.related_link(row)] if link >= 0}
        by_activity = max((s for s in around if spans.node[s] in causes), default=-1)
        by_thread = max(
            (
                s
                for s in around
                if tid[first[s]] == tid[row]
                and {spans.name[s], spans.name[span]} <= on_thread
                and (spans.name[s] != spans.name[span] or spans.node[s] == spans.node[span])
            ),
            default=-1,
        )
        above = by_thread
        while above >= 0 and above != by_activity:
            above = parents[above]
        parents.append(by_thread if above == by_activity else by_activity)
    return parents


@pytest.mark.parametrize("seed", range(45))
def test_random_spans_nest_as_a_simple_version_does(tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(nesting_module, "PLAIN_PYTHON_SPANS", 0)
    model = nested(tmp_path, *random_spans(seed))
    spans, nesting, time_ns = model.graph.spans, model.nesting, model.timeline.time_ns
    if seed % 3:
        assert nesting.parent.tolist() == simple_parents(model, set(spans.name[nesting.holds_thread]))

    whole = np.flatnonzero(spans.duration_ns >= 0)
    moments = {span: set(range(time_ns[spans.start[span]], time_ns[spans.stop[span]])) for span in whole}
    for span in whole:
        inside = [moments[child] for child in whole if nesting.parent[child] == span]
        assert all(each <= moments[span] for each in inside)
        assert nesting.self_ns[span] == len(moments[span].difference(*inside))
        assert nesting.depth[span] == len(nesting.ancestors(span))
    roots_ns = spans.duration_ns[whole[nesting.parent[whole] < 0]].sum()
    assert nesting.self_ns[whole].sum() == roots_ns + side_by_side_ns(spans, nesting, whole)

    some = whole[np.random.default_rng(seed).random(len(whole)) < 0.7]
    total_ns, _ = times_by_name(spans, nesting, some)
    for name in set(spans.name[some]):
        alike = {span for span in some if spans.name[span] == name}
        outer = [span for span in alike if alike.isdisjoint(nesting.ancestors(span))]
        assert total_ns[name] == spans.duration_ns[outer].sum()

    owner, rows = span_journeys(model.graph, nesting, some, np.ones(len(model.timeline.types), np.bool_))
    for span in some:
        own = rows[owner == span]
        assert (own[0], own[-1]) == (spans.start[span], spans.stop[span])
        assert (np.diff(time_ns[own]) >= 0).all()


def children_by_name(model):
    spans, parent = model.graph.spans, model.nesting.parent
    whole = np.flatnonzero((parent >= 0) & (spans.duration_ns >= 0))
    return {(spans.names[spans.name[parent[span]]], spans.names[spans.name[span]]) for span in whole}


def test_every_target_and_task_of_a_real_build_finds_its_place_though_some_change_threads():
    model = opened(shared("traces/msbuild-spans.etl"))
    spans, found = model.graph.spans, children_by_name(model)
    assert {parent for parent, child in found if child == "ExecuteTask"} == {"Target"}
    assert {parent for parent, child in found if child == "Target"} == {"BuildProject", "ExecuteTask"}
    is_part = np.isin(spans.name, [spans.names.index(name) for name in ("Target", "ExecuteTask")])
    assert (model.nesting.parent[is_part] >= 0).all()


@pytest.mark.parametrize(
    ("name", "schemas", "apart"),
    [
        ("http-server.etl", [], "HttpRequest"),
        ("dotnet-x64.etl.zip", [], "DiskIO/Read DiskIO/Write DiskIO/Flush Process"),
        ("diskio-win11.etl", [], "DiskIO/Read DiskIO/Write"),
        ("nic-stop.etl", [], "TxPacket TxDpc"),
        ("dxgkrnl.etl.zip", ["DxgKrnl.xml"], "QueuePacket DmaPacket GpuVirtualAddressRange"),
    ],
)
def test_real_requests_ios_and_packets_stay_apart(name, schemas, apart):
    schemas = [shared(f"reference/windows-10/{each}") for each in schemas]
    model = opened(shared(f"traces/{name}"), schemas=schemas)
    assert set(apart.split()) <= set(model.graph.spans.names)
    assert not set(apart.split()) & {each for pair in children_by_name(model) for each in pair}
