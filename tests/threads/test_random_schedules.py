"""Random schedules against a plain tick-by-tick model of them."""

import random
from itertools import pairwise

import numpy as np
import pytest

from navigator.system.scheduling.cpu_runs import cpu_runs
from navigator.system.scheduling.states import has_switches
from tests.support.commands import etwnav
from tests.support.graphs import opened
from tests.support.tables import table
from tests.threads.schedules import TICK_NS, random_schedule, time_of

STATES = ("running", "ready", "waiting")
each_form = pytest.mark.parametrize("compact", [False, True], ids=["full", "compact"])


def stretches(made, seed):
    rng = random.Random(seed)
    yield from ((tid, 0, made.ticks) for tid in made.state)
    for _ in range(4):
        yield rng.choice(list(made.state)), *sorted(rng.sample(range(made.ticks + 1), 2))


def path_by_tick(model, tid, first, last):
    """Fails unless the rows tile the stretch."""
    window = time_of(first), time_of(last)
    rows = table("path", model, window=window, tid=tid).to_dicts()
    assert (rows[0]["start_ns"], rows[-1]["end_ns"]) == window
    assert all(before["end_ns"] == after["start_ns"] for before, after in pairwise(rows))
    assert all(row["duration_ns"] > 0 and row["what"] for row in rows)
    assert table("path_summary", model, window=window, tid=tid)["total_ns"].sum() == window[1] - window[0]
    return [(row["state"], row["tid"]) for row in rows for _ in range(row["duration_ns"] // TICK_NS)]


@each_form
@pytest.mark.parametrize("seed", range(12))
def test_states_and_paths_are_the_schedule_s(seed, compact, tmp_path):
    made = random_schedule(seed)
    model = opened(made.write(tmp_path / "a.etl", compact=compact))
    for tid, first, last in stretches(made, seed):
        rows = table("threads", model, window=(time_of(first), time_of(last))).to_dicts()
        (own,) = [row for row in rows if row["tid"] == tid]
        assert [own[f"{state}_ns"] for state in STATES] == [
            TICK_NS * made.state[tid][first:last].count(state) for state in STATES
        ]
        assert path_by_tick(model, tid, first, last) == [
            made.step_at(tid, tick) for tick in range(first, last)
        ]
    ended = table("waits", model).filter(open=False).to_dicts()
    assert {(row["tid"], row["end_ns"]): row["waker_tid"] or 0 for row in ended}.items() <= {
        (tid, time_of(tick)): waker for (tid, tick), waker in made.woken.items()
    }.items()
    assert len(ended) == len(made.woken) - len({tid for tid, _ in made.woken})  # Less each one's first.


@each_form
@pytest.mark.parametrize("seed", range(12))
def test_with_switches_lost_a_path_still_tiles_its_stretch_and_ends(seed, compact, tmp_path):
    made = random_schedule(seed)
    lose = (0.02, 0.15, 0.5)[seed % 3]
    model = opened(
        made.write(tmp_path / "a.etl", compact=compact, lose=lose, with_readies=seed % 4, seed=seed)
    )
    for tid in made.state:
        assert len(path_by_tick(model, tid, 0, made.ticks)) == made.ticks
    runs, time_ns = cpu_runs(model), model.timeline.time_ns
    lengths_ns = runs.end_ns - runs.start_ns
    assert set(np.bincount(runs.lane, lengths_ns)) == {time_ns[-1] - time_ns[0]}
    threads = table("threads", model)
    assert threads["running_ns"].sum() == lengths_ns[runs.thread >= 0].sum()
    if lose > 0.1:
        assert threads["unknown_ns"].sum() > 0


@pytest.mark.parametrize("seed", range(12))
def test_one_lost_switch_is_never_counted_as_running(seed, tmp_path):
    made = random_schedule(seed)
    real = [switch for switch in made.switches if 0 < switch[0] < made.ticks]
    made.switches.remove(random.Random(seed).choice(real))
    model = opened(made.write(tmp_path / "a.etl"))
    assert table("threads", model)["unknown_ns"].sum() > 0
    for tid in made.state:
        for tick, (state, owner) in enumerate(path_by_tick(model, tid, 0, made.ticks)):
            assert state != "running" or made.state[owner][tick] == "running"


@each_form
@pytest.mark.parametrize("seed", range(12))
def test_a_slice_knows_less_but_nothing_wrong(seed, compact, tmp_path):
    made = random_schedule(seed)
    path = made.write(tmp_path / "0.etl", compact=compact, with_readies=False)
    filters = [
        "time in 9us..16us",
        "cpu == 0",
        "time < 4us or time > 30us",
        "NewThreadId == 200 or index == 9",
    ]
    for number in (1, 2):  # A slice of a slice too.
        text = filters[(seed + number) % 4].replace("NewThreadId", "tid" if compact else "NewThreadId")
        source, path = path, tmp_path / f"{number}.etl"
        assert etwnav("export", source, "-f", text, "-o", path).code == 0
        model = opened(path)
        if not has_switches(model):
            continue
        known = 0
        for tid, truth in made.state.items():
            for state, true in zip(path_by_tick(model, tid, 0, made.ticks), truth, strict=True):
                # With no ReadyThread events, a wait includes the ready time after it.
                assert state[0] in (true, "unknown") or (state[0], true) == ("waiting", "ready")
                known += state[0] != "unknown"
        assert known or number == 2
