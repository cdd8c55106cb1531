"""Prints the table of docs/performance.md. Every figure, the peer's too, is of this run."""

import argparse
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from benchmarks.batch import batch_rows
from benchmarks.probes import WARM_UP_EVENTS
from benchmarks.scheduling import write_schedule
from benchmarks.shapes import shapes
from benchmarks.wpr_mix import write_wpr_mix
from navigator.base.units import duration_text
from navigator.demo import Truth, simulate

_PEER_EVENTS = 200_000
_FLIP = 'version = 1\n[[direction]]\nprovider = "Lab.Nic"\nevents = "{}"\ncause = "own"\n'
_SECTIONS = (
    "index",
    "wpr",
    "queries",
    "screen",
    "network",
    "scheduler",
    "real",
    "shapes",
    "scale",
    "follow",
    "batch",
)

_COLD_STEPS = (
    ("header_filter", "the result of a header filter", "45 times"),
    ("listed", "browsable events", "45 times"),
    ("browsing", "all that the views need", ""),
)
_EVENTS_PER_REQUEST = 58
"""A request has 12 sightings, so over a fifth of the events are sightings."""
_SCHEDULER_TABLES = {
    # A table, and the layers of the index that its first use builds.
    "threads": "*.schedule",
    "waits --longest 20": "*.schedule",
    "waits --by waker": "*.schedule",
    "waits": "*.schedule",
    "processes": "*.schedule",
    "io": "*.disk *.fileio",
    "io --by file": "*.disk *.fileio",
}
_OVERVIEW_LAYERS = "*.overview *.schedule *.disk *.fileio *.nesting *.audit"


def time_text(seconds: float) -> str:
    return duration_text(round(seconds * 1e9))


def processor_text(found: dict[str, float]) -> str:
    return f"{time_text(found['seconds'])} (user {found['user']:.2f} s, system {found['system']:.2f} s)"


def bytes_text(found: dict[str, float], name: str) -> str:
    return f"{found[name] / found['events']:.1f} bytes an event"


class Run:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.events, self.repeats, self.traces = (
            folder,
            options.events,
            options.repeats,
            options.traces,
        )
        self.cache = folder / "cache"
        self.tiny = simulate(folder / "tiny.etl", events=WARM_UP_EVENTS).path
        for name in ("info", "browsing"):  # Compiles whatever has not been.
            self.probe(f"cold.{name}", self.tiny, self.tiny, repeats=1)

    @cached_property
    def big(self) -> Path:
        return simulate(self.folder / "big.etl", events=self.events).path

    @cached_property
    def peer_rate(self) -> float:
        return self.probe("peer", simulate(self.folder / "peer.etl", events=_PEER_EVENTS).path)["rate"]

    def probe(
        self, name: str, *arguments: object, empty: str = "", repeats: int = 0, **variables: str
    ) -> dict[str, float]:
        """Medians over fresh processes. Before each, the cache loses its files that match `empty`."""
        results = defaultdict(list)
        environment = (
            os.environ
            | {"ETWNAV_CACHE_DIR": str(self.cache), "ETWNAV_CONFIG_DIR": str(self.folder)}
            | variables
        )
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        for _ in range(repeats or self.repeats):
            for pattern in empty.split():
                for path in self.cache.glob(f"index/{pattern}"):
                    path.unlink()
            command = [sys.executable, "-m", "benchmarks.probes", name, *map(str, arguments)]
            for key, value in json.loads(subprocess.check_output(command, env=environment)).items():
                results[key].append(value)
        return {key: statistics.median(values) for key, values in results.items()}

    def cold(
        self, path: Path, repeats: int = 0, warm_up: Path | None = None, until: str = "info"
    ) -> dict[str, float]:
        """`until` is a probe of `cold.py`."""
        self.read_seconds = self.probe("read", path, repeats=1)["seconds"]
        return self.probe(f"cold.{until}", path, warm_up or self.tiny, empty="*", repeats=repeats)

    def against_peer(self, cold: dict[str, float], peer_rate: float) -> str:
        ratio = cold["events"] / cold["seconds"] / peer_rate
        return f"{processor_text(cold)}: {ratio:.1f} times dissect.etl"

    def index(self) -> None:
        row("dissect.etl iterating over records", f"{self.peer_rate:,.0f} events a second")
        for until, what, target in _COLD_STEPS:
            cold = self.cold(self.big, until=until)
            row(f"From a cold start to {what}", self.against_peer(cold, self.peer_rate), target)
        row(
            "Index on disk with all that the views need",
            f"{cold['disk'] / cold['uncompressed']:.1%} of the trace",
            "60%",
        )
        packed = self.cold(simulate(self.folder / "packed.etl", events=self.events, compress=True).path)
        row("Cold `info`, compressed buffers", self.against_peer(packed, self.peer_rate), "30 times")
        cold = self.cold(self.big)
        row("Cold `info`", self.against_peer(cold, self.peer_rate), "30 times")
        row(f"A plain read of its {self.big.stat().st_size / 1e9:.2f} GB", time_text(self.read_seconds))
        row("Peak private memory while indexing", bytes_text(cold, "memory"), "50")
        row("Index on disk after `info`", bytes_text(cold, "disk"), "55")
        whole = self.probe("command", "info", self.big, empty="*")["seconds"]
        row("The whole command `info`, with the start of Python and numba", time_text(whole))
        (self.folder / "flip.first").write_text(_FLIP.format("TxWorker"))
        (self.folder / "flip.toml").write_text(_FLIP.format("TxPacket"))
        relink = self.probe("relink", self.big, self.folder / "flip.toml", empty="*.links")["seconds"]
        row(
            "Relinking after a link is flipped",
            f"{time_text(relink)}: {relink / cold['seconds']:.0%} of the cold `info`",
            "50%",
        )

    def wpr(self) -> None:
        path = write_wpr_mix(self.folder / "wpr.etl", self.events)
        warm_up = write_wpr_mix(self.folder / "tiny-wpr.etl", 10 * WARM_UP_EVENTS)
        rate = self.probe("peer", write_wpr_mix(self.folder / "peer-wpr.etl", _PEER_EVENTS))["rate"]
        row("dissect.etl on the mix of a WPR capture", f"{rate:,.0f} events a second")
        found = self.cold(path, warm_up=warm_up, until="header_filter")
        row("On that mix, from a cold start to a header filter", self.against_peer(found, rate), "45 times")
        cold = self.cold(path, warm_up=warm_up)
        row("On that mix, cold `info`", self.against_peer(cold, rate), "30 times")
        sizes = f"{bytes_text(cold, 'memory')}; {bytes_text(cold, 'disk')}"
        row("Its peak private memory; its index on disk", sizes, "50; 55")

    def queries(self) -> None:
        found = self.probe("queries", self.big)
        for name, value in found.items():
            if name in ("jsonl", "csv"):
                row(f"`events --format {name}`", f"{value:,.0f} events a second", "300,000")
            else:
                quick = name in ("header filter", "activity filter", "field filter again")
                target = "200 ms" if quick else "1.5 s" if name.startswith(("field", "search")) else "2 s"
                target = "1 s" if name == "search for digits" else target
                row(
                    name.capitalize() if " filter" in name or "search" in name else f"`{name}`",
                    time_text(value),
                    target,
                )
        pivot = self.probe("pivot.pivot", self.big)
        measured = f"{time_text(pivot['seconds'])}, in {pivot['memory'] / 1e6:.0f} MB"
        row("The worst of six pivots of all events", measured, "400 MB")

    def screen(self) -> None:
        row(
            "Navigator up and answering while it indexes",
            time_text(self.probe("while_indexing", self.big, empty="*")["seconds"]),
            "2 s",
        )
        listed = self.probe("events_while_linking", self.big, empty="*")["seconds"]
        row("From the navigator's start to events on screen, with an empty cache", time_text(listed))
        first = self.probe(
            "first_screen", self.tiny, empty="*", repeats=1, NUMBA_CACHE_DIR=str(self.folder / "numba")
        )
        row("First run ever on a small trace, compilation included", time_text(first["seconds"]), "15 s")
        self.cold(self.big, repeats=1, until="browsing")
        self.overview(self.big, self.tiny, "trace")
        found = self.probe("browsing", self.big, repeats=1)
        row("A hop; a jump to the end", f"{time_text(found['hop'])}; {time_text(found['end'])}", "50 ms")
        row("Private memory after a tour of all views", f"{found['memory'] / 1e6:.0f} MB", "400 MB")
        shapes(1_000_000)["a hub with a million children"](self.folder / "hub.etl")
        self.cold(self.folder / "hub.etl", repeats=1, until="browsing")
        found = self.probe("hub", self.folder / "hub.etl")
        row(
            "A hop to a hub of a million children; opening them",
            f"{time_text(found['hop'])}; {time_text(found['expand'])}",
            "50 ms",
        )

    def network(self) -> None:
        def serving(name: str, events: int) -> Truth:
            requests = events // _EVENTS_PER_REQUEST
            return simulate(self.folder / name, events=events, requests=requests, displace=True)

        truth = serving("network.etl", self.events)
        warm_up = serving("tiny-network.etl", 2 * WARM_UP_EVENTS).path
        cold = self.cold(truth.path, warm_up=warm_up)
        row(
            "Cold `info` of the network trace",
            f"{processor_text(cold)}, in {cold['memory'] / 1e9:.1f} GB",
        )
        for name in ("packets", "connections", "flow"):
            self.probe("whole_table", warm_up, name, repeats=1)  # Compiles whatever has not been.
            found = self.probe("whole_table", truth.path, name)
            size = f"{found['sightings']:,.0f} sightings on {len(truth.connections):,} connections"
            row(
                f"`{name}`, with {size}",
                f"{time_text(found['seconds'])} for {found['rows']:,.0f} rows",
                "2 s",
            )

    def scheduler(self) -> None:
        path = write_schedule(self.folder / "schedule.etl", self.events)
        warm_up = write_schedule(self.folder / "tiny-schedule.etl", 10 * WARM_UP_EVENTS)
        cold = self.cold(path, warm_up=warm_up)
        row(
            f"Cold `info` of {cold['events']:,.0f} events, mostly the scheduler's",
            f"{processor_text(cold)}, in {cold['memory'] / 1e9:.1f} GB",
        )
        for words, layers in _SCHEDULER_TABLES.items():
            self.probe("table", warm_up, words, repeats=1)  # Compiles whatever has not been.
            first, again = self.probe("table", path, words, empty=layers), self.probe("table", path, words)
            measured = f"{time_text(first['seconds'])}; {time_text(again['seconds'])}"
            row(f"`{words}`, {again['rows']:,.0f} rows: its first use; on a reopen", measured, "2 s")
        self.probe("paths", warm_up, repeats=1)
        found = self.probe("paths", path)
        for name in ("a wait", "100 ms"):
            measured = f"{time_text(found[name])} for {found[name + ' rows']:,.0f} rows"
            row(f"`path --tid` over {name}", measured, "200 ms")
        self.overview(path, warm_up, "scheduler trace")

    def overview(self, path: Path, warm_up: Path, name: str) -> None:
        self.probe("overview", warm_up, repeats=1)  # Compiles whatever has not been.
        first = self.probe("overview", path, empty=_OVERVIEW_LAYERS)["seconds"]
        keys = self.probe("keys_during_overview", path, empty=_OVERVIEW_LAYERS)
        row(
            f"The whole overview of the {name}, once it is indexed; a key meanwhile",
            f"{time_text(first)}; {time_text(keys['median'])}, and at worst {time_text(keys['worst'])}",
        )
        self.probe("overview", path, repeats=1)  # The last probe may have ended before it was stored.
        row("Reopen to that overview", time_text(self.probe("overview", path)["seconds"]), "1.5 s")

    def real(self) -> None:
        for name in ("dpc-isr-win7.etl", "dotnet-x64.etl.zip"):
            path = self.traces / name
            if not path.exists():
                row(name, "not measured: pass --traces")
                continue
            if path.suffix == ".zip":
                with zipfile.ZipFile(path) as archive:
                    path = Path(
                        archive.extract(
                            next(item for item in archive.namelist() if item.endswith(".etl")), self.folder
                        )
                    )
            row(
                f"Cold `info` of {name}",
                self.against_peer(self.cold(path), self.probe("peer", path, repeats=1)["rate"]),
                "20 times",
            )

    def shapes(self) -> None:
        for name, write in shapes(1_000_000).items():
            write(self.folder / "shape.etl")
            cold, walk = (
                self.cold(self.folder / "shape.etl"),
                self.probe("walk", self.folder / "shape.etl", repeats=1),
            )
            measured = self.against_peer(cold, self.peer_rate)
            measured += f"; chain and spans {time_text(walk['seconds'])}"
            row(name[0].upper() + name[1:], measured)

    def scale(self) -> None:
        """The buffers are compressed, so that the largest trace stays in the page cache beside its index."""

        def trace(times: int) -> Path:
            return simulate(self.folder / "scale.etl", events=times * self.events, compress=True).path

        small, large = self.cold(trace(1)), self.cold(trace(10))
        growth = f"{large['seconds'] / small['seconds']:.1f} times the time"
        measured = f"{processor_text(large)}: {growth}, in {large['memory'] / 1e9:.1f} GB"
        row(
            f"Cold `info` of {large['events']:,.0f} events against {small['events']:,.0f}",
            measured,
            "12 times, 5 GB",
        )
        path = trace(5)
        self.cold(path, repeats=1, until="browsing")
        keys = self.probe("every_key", path)
        slowest = max(keys, key=keys.__getitem__)
        measured = time_text(statistics.median(keys.values()))
        measured += f", and at worst {time_text(keys[slowest])} ({slowest})"
        row(f"Each of {len(keys)} keys across the views, at {5 * self.events:,} events", measured, "50 ms")

    def follow(self) -> None:
        small, large = self.events // 20, self.events // 2
        path = simulate(self.folder / "followed.etl", events=large + 1_200_000).path
        first, second = (self.probe("following.update", path, events) for events in (small, large))
        times = f"{time_text(first['seconds'])}; {time_text(second['seconds'])}"
        row(
            f"Following: an update at {small:,} events; at {large:,}",
            f"{times}: {second['seconds'] / first['seconds']:.2f} times",
            "2 times",
        )
        row("Linking all of them, on a pause", f"{time_text(first['whole'])}; {time_text(second['whole'])}")
        for probe, where in (("screen", "on screen"), ("command", "in `events --follow --format jsonl`")):
            delay = self.probe(f"following.{probe}", path, large, repeats=1)
            row(
                f"From a flush to its events {where}, at 100,000 a second and {large:,} events",
                f"{time_text(delay['median'])}, and at worst {time_text(delay['worst'])}",
                "1 s",
            )

    def batch(self) -> None:
        for cells in batch_rows(self.folder / "batch", self.repeats):
            row(*cells)


def row(what: str, measured: str, target: str = "") -> None:
    print(f"| {what} | {measured} | {target} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(_SECTIONS)}; all by default"
    )
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--traces", type=Path, default=Path(os.environ.get("ETWNAV_TEST_DATA", "../shared")) / "traces"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(_SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    folder = Path(tempfile.mkdtemp(prefix="etwnav-benchmark-"))
    try:
        host = f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"
        print(f"{options.events:,} events, {host}\n")
        run = Run(folder, options)
        print("| What | Measured | Target |\n|---|---|---|")
        for section in options.sections or _SECTIONS:
            getattr(run, section)()
    finally:
        shutil.rmtree(folder)


main()
