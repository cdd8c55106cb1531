"""Small runs to compare, and the rows of a comparison."""

import warnings

import numpy as np

import navigator
from navigator.compare import compare, measure
from navigator.query import Selection
from tests.support.builder import TraceBuilder

US, MS = 1_000, 1_000_000


def selection_of(path, text=""):
    with warnings.catch_warnings(action="ignore"):
        return Selection(navigator.open(path)._model, text)


def measured(path, text=""):
    return measure(selection_of(path, text))


def requests(count=300, *, seed=0, queue=1.0, every_ns=MS, name="Request", ids=True, **header):
    """Each waits for about 100 µs in a queue, times `queue`, and then works for about 100 µs."""
    builder, rng = TraceBuilder(**header), np.random.default_rng(seed)
    for number in range(1, count + 1):
        start_ns, activity = number * every_ns, number * ids
        taken_ns = start_ns + int(queue * 100 * US * rng.lognormal(0, 0.15))
        builder.event(start_ns, name, 1, activity).event(taken_ns, "Taken", 0, activity)
        builder.event(taken_ns + int(100 * US * rng.lognormal(0, 0.15)), name, 2, activity)
    return builder


class Compared:
    def __init__(self, before, after):
        found = compare(before, after)
        self.frame, self.remarks = found.frame(), " ".join(found.remarks)
        self.rows = self.frame.to_dicts()

    def row(self, area, name, metric):
        (found,) = (
            row for row in self.rows if (row["area"], row["name"], row["metric"]) == (area, name, metric)
        )
        return found

    def names(self, *verdicts):
        return {(row["area"], row["name"]) for row in self.rows if row["verdict"] in verdicts}

    @property
    def changed(self):
        return self.names("worse", "better", "new", "gone")
