"""Indexing into an empty cache, after a tiny trace has loaded the compiled kernels."""

import os
import time
from collections.abc import Callable

from benchmarks.probes import HEADER_FILTER, PeakMemory
from navigator.base.cache import entries
from navigator.inputs.request import Request
from navigator.model import Inputs, Model
from navigator.query import select
from navigator.report.info import info as facts_of

_LINES = 20


def _index_bytes() -> int:
    return sum(entry.size for entry in entries() if entry.kind == "index")


def _measured(work: Callable[[Model], object], path: str, warm_up: str) -> dict[str, float]:
    """From the opening of the trace to the end of `work`."""
    work(Model(Inputs.of(Request([warm_up]))))
    disk, memory, before, started = _index_bytes(), PeakMemory(), os.times(), time.perf_counter()
    model = Model(Inputs.of(Request([path])))
    work(model)
    elapsed, after = time.perf_counter() - started, os.times()
    return {
        "seconds": elapsed,
        "user": after.user - before.user,
        "system": after.system - before.system,
        "events": len(model.timeline),
        "memory": memory.bytes,
        "disk": _index_bytes() - disk,
        "uncompressed": int(model.timeline.files[0].reader.buffers["filled"].sum()),
    }


def header_filter(path: str, warm_up: str) -> dict[str, float]:
    return _measured(lambda model: select(model, HEADER_FILTER), path, warm_up)


def listed(path: str, warm_up: str) -> dict[str, float]:
    """To a screenful of the list that the navigator shows while it links."""
    from navigator.tui.early_events import EarlyList, listed_rows

    def first_page(model: Model) -> None:
        rows = listed_rows(model)
        EarlyList(model, rows).lines(range(min(_LINES, len(rows))), 80)

    return _measured(first_page, path, warm_up)


def info(path: str, warm_up: str) -> dict[str, float]:
    return _measured(facts_of, path, warm_up)


def browsing(path: str, warm_up: str) -> dict[str, float]:
    """To all that the navigator's views need: the graph, its lists and the short IDs."""
    return _measured(Model.link_for_browsing, path, warm_up)
