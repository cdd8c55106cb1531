"""How traces are dealt to slots. The slots here only note what they are given."""

import threading
from types import SimpleNamespace

import pytest

from decoders.base.errors import FileError
from navigator.batch.dispatch import Dispatcher
from navigator.batch.messages import Outcome, Task, WorkerLost
from navigator.batch.pool import Memory

GB = 1 << 30


class Slots:
    """A trace runs until the dispatcher has nothing more to start, and then the oldest ends."""

    def __init__(self, count, memory_gb, deaths=()):
        memory = Memory(memory_gb * GB)
        self._slots = [type("Slot", (), {"memory": memory, "ask": self._ask})() for _ in range(count)]
        self._deaths, self._turns, self.together, self.is_gone = list(deaths), {}, [], False

    def slots(self):
        if self.is_gone:
            raise FileError("the cluster is gone")
        return self._slots

    def _ask(self, task):
        assert self._turns[task.name].acquire(timeout=60)
        if task.name in self._deaths:
            self._deaths.remove(task.name)
            raise WorkerLost("it died")
        yield Outcome(count=1)

    def results(self, sizes_gb, jobs=None):
        tasks = [Task(name, [SimpleNamespace(expanded_size=size * GB)]) for name, size in sizes_gb.items()]
        self._turns = {name: threading.Semaphore(0) for name in sizes_gb}
        dispatcher, let_go = Dispatcher(self, tasks, None, jobs), set()

        def step(_):
            running = list(dispatcher._running.values())
            if running and not let_go.intersection(running):
                self.together.append("".join(attempt.task.name for attempt in running))
                let_go.add(running[0])
                self._turns[running[0].task.name].release()

        return dispatcher.results(step)


def test_fewer_large_traces_run_at_once_and_one_too_large_runs_alone():
    slots = Slots(3, memory_gb=8)
    results = slots.results({"a": 0, "b": 0, "c": 0, "D": 1, "E": 1, "F": 1, "G": 9, "h": 0})
    assert "".join(result.name for result in results) == "abcDEFGh"
    assert slots.together == ["abc", "bcD", "cDE", "DE", "EF", "F", "G", "h"]


def test_jobs_bounds_them_too():
    slots = Slots(3, memory_gb=8)
    list(slots.results(dict.fromkeys("abc", 0), jobs=2))
    assert slots.together == ["ab", "bc", "c"]


@pytest.mark.parametrize(("deaths", "error"), [("aa", None), ("aaa", "gave up after 3 tries: it died")])
def test_a_trace_whose_worker_died_runs_again_alone(deaths, error):
    slots = Slots(2, memory_gb=8, deaths=deaths)
    assert [result.outcome.error for result in slots.results(dict.fromkeys("abc", 0))] == [error, None, None]
    assert slots.together == ["ab", "b", "a", "a", "c"]


def test_what_is_done_is_kept_when_the_cluster_goes():
    slots = Slots(1, memory_gb=8)
    results = slots.results(dict.fromkeys("abc", 0))
    assert next(results).outcome.error is None
    slots.is_gone = True
    assert [result.outcome.error for result in results] == ["the cluster is gone"] * 2
