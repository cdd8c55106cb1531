"""A model links on first use, owns what it caches, and frees it when it is closed."""

import gc
import os
import pickle
import shutil
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from decoders.base.errors import UsageError
from navigator import query
from navigator.graph.cpu_time import call_lanes
from navigator.inputs.request import Request
from navigator.model import Inputs, Model
from navigator.report.problems import audit
from navigator.rules import load_rules
from navigator.system.stacks.join import stack_of
from tests.support.builder import TraceBuilder, guid
from tests.support.graphs import opened
from tests.support.shared import shared

UNMATCHED_RULE = 'version = 1\n[[activity]]\nname = "thing"\nprovider = "Nobody"\nkey = "Id"\n'


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ETWNAV_CACHE_DIR", os.fspath(tmp_path / "cache"))
    return tmp_path / "cache"


def small_trace(path, events=2):
    builder = TraceBuilder()
    for number in range(events):
        builder.event(10 + number, "Step", activity=guid(number + 1), Id=number)
    return builder.write(path)


def files_held(folder):
    """Those in the folder that this process has open or mapped. Elsewhere than Linux, deleting them tells."""
    if sys.platform != "linux":
        return []
    held = [os.path.realpath(entry) for entry in Path("/proc/self/fd").iterdir()]
    return [line for line in held + Path("/proc/self/maps").read_text().split() if str(folder) in line]


def use(model):
    """Fills every kind of cache."""
    model.names.short(0)
    model.payloads.event(1)
    model.inventory.thread_name(1)
    model.inventory.pdb(0)
    model.addresses.text(0x1000, 1)
    query.select(model, '"step" or tcp.port == 80')
    stack_of(model, 1)
    call_lanes(model.graph)
    audit(model)


def test_counting_events_does_not_link_them(tmp_path, cache):
    (tmp_path / "rules.toml").write_text(UNMATCHED_RULE)
    model = opened(small_trace(tmp_path / "a.etl"), rules=[tmp_path / "rules.toml"])
    assert (len(model.timeline), model.problems, model.warnings, model.is_linked) == (3, [], [], False)
    assert not list(cache.rglob("*.links"))
    assert len(model.graph) == 2
    assert model.is_linked
    assert [problem.name for problem in model.problems] == ["rules"]


def test_threads_that_ask_at_once_link_once_and_a_cancelled_link_can_be_repeated(tmp_path):
    model, steps = opened(small_trace(tmp_path / "a.etl")), []

    def cancel(*_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        model.link(cancel)
    assert not model.is_linked
    with ThreadPoolExecutor(8) as pool:
        graphs = set(pool.map(lambda _: model.link(lambda *step: steps.append(step)).graph, range(8)))
    assert (len(graphs), steps.count(("Linking", 0.0))) == (1, 1)


@pytest.mark.parametrize("real", [None, "traces/waits.etl"])
def test_twenty_closed_models_leave_no_model_and_no_descriptor(tmp_path, cache, real):
    paths = [shared(real)] if real else [small_trace(tmp_path / f"{count}.etl", count) for count in (2, 3)]
    models = [opened(*paths) for _ in range(20)]
    gc.disable()  # Closing must not depend on when cycles are collected.
    try:
        for model in models:
            use(model)
        assert files_held(tmp_path) or sys.platform != "linux"
        for model in models:
            model.close()
            model.close()
        assert files_held(tmp_path) == []
        shutil.rmtree(cache)
        references = [weakref.ref(model) for model in models]
        del models, model
        assert [reference() for reference in references] == [None] * 20
    finally:
        gc.enable()


def test_a_model_that_is_only_dropped_goes_too(tmp_path):
    model = opened(small_trace(tmp_path / "a.etl"))
    use(model)
    references = [weakref.ref(part) for part in (model, model.graph, model.payloads, model.timeline)]
    del model
    gc.collect()
    assert ([reference() for reference in references], files_held(tmp_path)) == ([None] * 4, [])


def test_what_a_caller_holds_outlives_the_model_and_the_rest_says_that_it_is_closed(tmp_path):
    model = opened(small_trace(tmp_path / "a.etl"))
    graph, times, frame = model.graph, model.timeline.time_ns, pl.DataFrame({"node": model.graph.node_of})
    model.close()
    assert (times.tolist(), frame["node"].to_list()) == ([0, 10, 11], [-1, 0, 1])
    for attempt in (lambda: model.graph, lambda: model.timeline, lambda: graph.events(0), model.link):
        with pytest.raises(UsageError, match="the trace is closed"):
            attempt()
    del times, frame
    assert files_held(tmp_path) == []


def test_models_that_share_a_scan_close_apart(tmp_path):
    old = opened(small_trace(tmp_path / "a.etl")).link()
    new = old.with_rules(load_rules([]))
    old.close()
    use(new)
    assert new.payloads.event(2).fields == {"Id": 1}
    new.close()
    assert files_held(tmp_path) == []


def test_what_to_open_pickles(tmp_path):
    (tmp_path / "rules.toml").write_text(UNMATCHED_RULE)
    request = Request([small_trace(tmp_path / "a.etl")], rules=[tmp_path / "rules.toml"])
    assert pickle.loads(pickle.dumps(request)) == request
    first = Model(Inputs.of(request)).link()
    second = Model(pickle.loads(pickle.dumps(first.inputs))).link()
    assert np.array_equal(first.graph.node_of, second.graph.node_of)
    assert (second.inputs.rules.key, second.warnings) == (first.inputs.rules.key, first.warnings)
