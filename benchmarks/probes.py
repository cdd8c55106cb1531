"""Single measurements. Each runs in a process of its own and prints one JSON object."""

import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

WARM_UP_EVENTS = 3000
HEADER_FILTER = "keyword & 0x4 and cpu in 0..3 and name ~ Tx"


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


class PeakMemory:
    """The most private (anonymous) memory seen, sampled every 10 ms. Zero where /proc does not tell."""

    def __init__(self) -> None:
        self.bytes = 0
        if Path("/proc/self/status").exists():
            threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            kilobytes = Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]
            self.bytes = max(self.bytes, 1024 * int(kilobytes))
            time.sleep(0.01)


def open_model(path: str) -> Any:
    from navigator.inputs.request import Request
    from navigator.model import Inputs, Model

    return Model(Inputs.of(Request([path]))).link()


def answer(model: Any, name: str, text: str = "", nodes: Any = None, **parameters: Any) -> Any:
    from navigator.query import Selection
    from navigator.tables import ask

    return ask(name, **parameters).answer(Selection(model, text, given_activities=nodes))


def read(path: str) -> dict[str, float]:
    def read_all() -> None:
        block = bytearray(4 << 20)
        with Path(path).open("rb", buffering=0) as file:
            while file.readinto(block):
                pass

    read_all()
    return {"seconds": seconds(read_all)}


def peer(path: str) -> dict[str, float]:
    """dissect.etl is AGPL, and is used here only."""
    from dissect.etl import ETL

    with Path(path).open("rb") as file:
        started = time.perf_counter()
        count = sum(1 for _ in ETL(file))
    return {"rate": count / (time.perf_counter() - started)}


def command(*words: str) -> dict[str, float]:
    run = partial(
        subprocess.run, [sys.executable, "-m", "navigator", *words], check=True, capture_output=True
    )
    return {"seconds": seconds(run)}


def relink(path: str, rules: str) -> dict[str, float]:
    from navigator.rules import load_rules

    model = open_model(path)
    model.with_rules(load_rules([Path(rules).with_suffix(".first")]))  # Loads the kernels.
    return {"seconds": seconds(lambda: model.with_rules(load_rules([Path(rules)])))}


def queries(path: str) -> dict[str, float]:
    """The first filter on a field and the first search read the file; the rest are medians of three."""
    import numpy as np

    from navigator.query import Selection, select, select_activities, select_spans
    from navigator.tables import run_query
    from navigator.tables.core.files import write_table

    model, found = open_model(path), {}
    durations = np.sort(model.graph.spans.duration_ns)
    slow = select_activities(
        model, f"name == TxPacket and duration >= {durations[-min(100_000, len(durations) // 20)]}ns"
    )
    interrupts = np.flatnonzero(select(model, "name == TxInterrupt"))[:100_000]
    activity = model.names.id(int(model.graph.node_of[interrupts[-1]]))
    repeated = {
        "header filter": lambda: select(model, HEADER_FILTER),
        "activity filter": lambda: select(model, f"activity == {activity}"),
        "spans --summary": lambda: answer(model, "spans_summary").frame(),
        "dpcisr": lambda: answer(model, "dpcisr").frame(),
        "why": lambda: answer(model, "why", nodes=slow).frame(),
        "common": lambda: answer(model, "common", nodes=slow).frame(),
        "effects()": lambda: select(model, f"effects(name == TxInterrupt and index <= {interrupts[-1]})"),
    }
    found |= {name: seconds(work, 3) for name, work in repeated.items()}
    found["field filter"] = seconds(lambda: select(model, "Length > 1000"))
    found["field filter again"] = seconds(lambda: select(model, "Length < 100"), 3)
    found["span filter again"] = seconds(lambda: select_spans(model, "Length < 100 and cpu == 1"), 3)
    found["search for words"] = seconds(lambda: select(model, '"timeout"'))
    found["search for digits"] = seconds(lambda: select(model, '"1514"'))
    pivot = {"rows": "spans", "by": "Queue", "of": "duration"}
    found["group --rows spans --by Queue --of duration"] = seconds(
        lambda: answer(model, "group", **pivot).frame()
    )
    found["activities --sort -duration --limit 20"] = seconds(
        lambda: answer(model, "activities", sort="-duration").frame(rows=slice(20))
    )
    query = "SELECT name, cpu, count(*) FROM events GROUP BY name, cpu"
    found[query] = seconds(lambda: run_query(Selection(model), query))
    rows = answer(model, "events", "index < 2000000")
    with Path(os.devnull).open("wb") as sink:
        for form in ("jsonl", "csv"):
            found[form] = len(rows) / seconds(
                lambda form=form: write_table(rows.batches(), rows.columns, sink, form)
            )
    return found


def whole_table(path: str, name: str) -> dict[str, float]:
    """Every row and column, on its first use in the process."""
    from navigator.query import select

    import_module("polars")
    model, frames = open_model(path), []
    elapsed = seconds(lambda: frames.append(answer(model, name).frame()))
    sightings = int(select(model, "provider ~ PktMon and (id == 160 or id == 170)").sum())
    return {"seconds": elapsed, "rows": len(frames[0]), "sightings": sightings}


def table(path: str, words: str) -> dict[str, float]:
    """A command's table with every row and column, on its first use in the process."""
    from navigator.query import Selection
    from navigator.tables import parse_question

    import_module("polars")
    model, question, frames = open_model(path), parse_question(words), []
    elapsed = seconds(lambda: frames.append(question.answer(Selection(model)).frame()))
    return {"seconds": elapsed, "rows": len(frames[0])}


def paths(path: str) -> dict[str, float]:
    """Of the thread with the longest wait, as after a look at `waits`. Each is timed on its first use."""
    model, found = open_model(path), {}
    (wait,) = answer(model, "waits", longest=1).frame().to_dicts()
    middle_ns = int(model.timeline.time_ns[-1]) // 2
    stretches = {"a wait": (wait["start_ns"], wait["duration_ns"]), "100 ms": (middle_ns, 100_000_000)}
    for name, (start_ns, length_ns) in stretches.items():
        text, started = f"time_ns in {start_ns}..{start_ns + length_ns}", time.perf_counter()
        found[f"{name} rows"] = len(answer(model, "path", text, tid=wait["tid"]).frame())
        found[name] = time.perf_counter() - started
    return found


def walk(path: str) -> dict[str, float]:

    from navigator.query import select

    model = open_model(path)

    def work() -> object:
        return select(model, "chain(index < 100)"), answer(model, "spans_summary").frame()

    return {"seconds": seconds(work, 3)}


if __name__ == "__main__":
    import_module("navigator.base.heap").share_one_heap()  # As the command does.
    module, _, name = sys.argv[1].rpartition(".")
    probe = globals().get(sys.argv[1]) or getattr(import_module(f"benchmarks.{module or 'screen'}"), name)
    print(json.dumps(probe(*sys.argv[2:])))
