"""Traces a minute for `etwnav batch`, and whether a trace costs more among many, or in a large cache."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from navigator.demo import simulate

TRACES, EVENTS = 200, 20_000
_MANY, _SMALL_EVENTS = 1000, 1000
"""Small traces show most plainly a cost that grows."""
_CACHE_FILES = 50_000
_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Timing:
    seconds: float
    early_memory: int
    """The workers' most, over the first quarter of the run."""
    memory: int


def _write(folder: Path, count: int, events: int) -> list[Path]:
    folder.mkdir(parents=True)
    return [simulate(folder / f"{seed:04}.etl", events=events, seed=seed).path for seed in range(count)]


def _run(traces: list[Path], cache: Path, cores: int) -> Timing:
    """The whole command, from its start to its exit."""
    output = cache.with_name("rows.parquet")
    command = [sys.executable, "-m", "navigator", "batch", *traces, "--run", "spans --summary"]
    folders = {f"ETWNAV_{name}_DIR": str(cache) for name in ("CACHE", "CONFIG", "DATA")}
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    started, memory = time.perf_counter(), [0]
    process = psutil.Popen(
        [*command, "--jobs", str(cores), "-o", output, "--force"],
        env=environment | folders,
        stderr=subprocess.DEVNULL,
        preexec_fn=partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores]),
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            memory.append(sum(worker.memory_info().rss for worker in process.children()))
        with suppress(psutil.TimeoutExpired):
            process.wait(_SAMPLE_SECONDS)
    seconds = time.perf_counter() - started
    import polars as pl

    table = pl.read_parquet(output)
    assert (table["trace"].n_unique(), table["error"].count()) == (len(traces), 0)
    output.unlink()
    return Timing(seconds, max(memory[: len(memory) // 4 + 1]), max(memory))


def _cold(traces: list[Path], cache: Path, cores: int, repeats: int) -> Timing:
    """The median run. Before each, the cache loses all but the files that pad it."""
    found = []
    for _ in range(repeats):
        for path in cache.glob("index/*"):
            if path.suffix != ".pad":
                path.unlink()
        (cache / "size").unlink(missing_ok=True)
        found.append(_run(traces, cache, cores))
    return sorted(found, key=lambda timing: timing.seconds)[len(found) // 2]


def batch_rows(folder: Path, repeats: int) -> Iterator[tuple[str, str, str]]:
    nightly, cache = _write(folder / "nightly", TRACES, EVENTS), folder / "cache"
    _run(nightly[:1], cache, 1)  # Compiles whatever has not been.
    for cores in (1, 2)[: len(os.sched_getaffinity(0))]:
        first = _cold(nightly, cache, cores, repeats).seconds
        again = statistics.median(_run(nightly, cache, cores).seconds for _ in range(repeats))
        yield (
            f"`batch` of {TRACES} traces of {EVENTS:,} events, on {cores} core{'s' * (cores > 1)}; run again",
            f"{60 * TRACES / first:,.0f} traces a minute; {60 * TRACES / again:,.0f}",
            "",
        )
    shutil.rmtree(folder / "nightly")

    small = _write(folder / "small", _MANY, _SMALL_EVENTS)
    one, some, many = (_cold(small[:count], cache, 1, repeats) for count in (1, TRACES, _MANY))

    def cost(timing: Timing, count: int) -> float:
        """Of each trace after the first, which pays for the start of the processes."""
        return (timing.seconds - one.seconds) / (count - 1)

    usual = cost(some, TRACES)
    yield (
        f"A small trace's cost in a batch of {_MANY:,}, against one of {TRACES}",
        f"{cost(many, _MANY) / usual:.2f} times {1000 * usual:.0f} ms",
        "1.2 times",
    )
    yield (
        f"A worker's memory over all {_MANY:,}, against the first quarter",
        f"{many.memory / many.early_memory:.2f} times {many.early_memory / 1e6:.0f} MB",
        "1.1 times",
    )
    for number in range(_CACHE_FILES):
        (cache / "index" / f"{number}.pad").touch()
    yield (
        f"Its cost with {_CACHE_FILES:,} files in the cache, against an empty one",
        f"{cost(_cold(small, cache, 1, repeats), _MANY) / cost(many, _MANY):.2f} times",
        "1.2 times",
    )
