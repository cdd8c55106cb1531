"""A quick form of `benchmarks/compare.py`."""

import pickle
from itertools import permutations

import pytest

from benchmarks.compare import FACTORS, STEPS, first_failure, lists_new_or_gone, measured
from decoders.base.errors import UsageError
from navigator.demo import simulate


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return measured(tmp_path_factory.mktemp("good"), events=20_000, seed=50, cause="none")


def test_runs_that_differ_in_seed_and_length_pass(tmp_path):
    sizes = (5_000, 5_000, 5_000, 20_000, 20_000, 20_000, 50_000)
    runs = [measured(tmp_path, events=events, seed=seed) for seed, events in enumerate(sizes)]
    outcomes = [first_failure(*pair) for pair in permutations(runs, 2)]
    assert outcomes.count(None) >= 0.95 * len(outcomes), outcomes


@pytest.mark.parametrize("cause", STEPS)
def test_a_planted_stall_and_a_plain_slowdown_fail_and_name_their_step_first(tmp_path, good, cause):
    stalled = measured(tmp_path, events=20_000, cause=cause)
    slower = measured(tmp_path, events=20_000, cause="none", step_factors={cause: FACTORS[cause]})
    assert first_failure(good, stalled) == first_failure(good, slower) == STEPS[cause]
    assert first_failure(slower, good) is None


def test_the_steps_of_a_brief_episode_in_one_run_are_not_gone_from_another(tmp_path):
    runs = [measured(tmp_path, events=20_000, seed=seed, cause="none") for seed in (1, 9)]
    assert [("txdescriptor → readythread",) in run.areas["step"].items for run in runs] == [False, True]
    assert not any(map(lists_new_or_gone, permutations(runs, 2)))


def test_measures_are_small_and_survive_pickling(good):
    data = pickle.dumps(good)
    assert len(data) < 200_000
    assert first_failure(pickle.loads(data), good) is None


def test_the_simulator_refuses_a_step_that_it_lacks(tmp_path):
    with pytest.raises(UsageError, match="step_factors takes"):
        simulate(tmp_path / "t.etl", step_factors={"none": 2})
