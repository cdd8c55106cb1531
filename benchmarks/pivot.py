"""Pivots of all events, on columns that differ within an event type."""

from functools import partial

from benchmarks.probes import PeakMemory, answer, open_model, seconds

PIVOTS = (
    {"by": "cpu"},
    {"by": "Length"},
    {"by": "name,cpu,pid,time/100ms"},
    {"by": "Queue,cpu", "of": "Length"},
    {"by": "process", "of": "time"},
    {"by": "name,cpu", "of": "duration"},
)


def pivot(path: str) -> dict[str, float]:
    """The slowest of PIVOTS, and the most private memory during any, one after another in one process."""
    model = open_model(path)
    memory = PeakMemory()

    def work(parameters: dict[str, str]) -> object:
        return answer(model, "group", **parameters).frame()

    slowest = max(seconds(partial(work, parameters)) for parameters in PIVOTS)
    return {"seconds": slowest, "memory": memory.bytes}
