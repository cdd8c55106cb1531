"""How often `compare --fail-over 20%` is wrong on simulated runs: `python -m benchmarks.compare`."""

from __future__ import annotations

import argparse
import os
import tempfile
from collections import Counter
from collections.abc import Iterable
from itertools import permutations, product
from pathlib import Path
from typing import Any

from navigator.compare import Measures, compare, failing, measure
from navigator.demo import DEMO_REQUESTS, simulate
from navigator.inputs.request import Request
from navigator.model import Inputs, Model
from navigator.query import Selection

THRESHOLD = 20.0
STEPS = {
    "dpc-wait": "TxInterrupt → DPC",
    "late-interrupt": "TxMailbox → ISR",
    "thread-wait": "TxDpc stop → CSwitch",
}
"""The step that each cause delays."""
FACTORS = {"dpc-wait": 1.45, "late-interrupt": 1.45, "thread-wait": 1.32}
"""These make each whole step about 30% longer, since it holds more than the delay."""


def measured(folder: Path, **arguments: Any) -> Measures:
    """A run as `etwnav demo --write` makes it."""
    path = simulate(folder / "run.etl", requests=DEMO_REQUESTS, **arguments).path
    model = Model(Inputs.of(Request([path])))
    measures = measure(Selection(model))
    model.close()
    path.unlink()
    return measures


def first_failure(before: Measures, after: Measures) -> str | None:
    """The name in the first row, if the gate fails."""
    frame = compare(before, after).frame()
    return frame["name"][0] if failing(frame, THRESHOLD).any() else None


def lists_new_or_gone(pair: tuple[Measures, Measures]) -> bool:
    frame = compare(*pair).frame()
    return bool(
        (frame["verdict"].is_in(["new", "gone"]) & (frame["before"] + frame["after"]).is_null()).any()
    )


def tell(title: str, pairs: Iterable[tuple[Measures, Measures]], expected: str | None) -> None:
    outcomes = Counter(first_failure(*pair) for pair in pairs)
    total, right = outcomes.total(), outcomes.pop(expected, 0)
    others = "; ".join(f"{count} {name or 'passed'}" for name, count in outcomes.most_common(3))
    print(f"{title:52} {right:4} of {total:4} right  {others}", flush=True)


def sweep(folder: Path, sizes: list[int], seeds: int) -> None:
    usual = {}
    for events in sizes:
        runs = {
            cause: [
                measured(folder, events=events, seed=seed + seeds * at, cause=cause) for seed in range(seeds)
            ]
            for at, cause in enumerate(("none", *STEPS))
        }
        usual[events] = runs["dpc-wait"]
        for cause, own in runs.items():
            tell(f"{events:,} events, other seed, cause {cause}", permutations(own, 2), None)
        listing = sum(map(lists_new_or_gone, permutations(runs["none"], 2)))
        print(
            f"{events:,} events, other seed: {listing} pairs have a row that is new or gone, failures apart"
        )
        for cause, step in STEPS.items():
            tell(f"{events:,} events, planted {cause}", product(runs["none"][:3], runs[cause]), step)
            factors = {cause: FACTORS[cause]}
            slower = [
                measured(folder, events=events, seed=4 * seeds + seed, cause="none", step_factors=factors)
                for seed in range(3)
            ]
            tell(f"{events:,} events, {step} 30% slower", product(runs["none"], slower), step)
    for before, after in permutations(sizes, 2):
        tell(f"{before:,} against {after:,} events", product(usual[before][:4], usual[after]), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[5_000, 20_000, 50_000, 200_000])
    parser.add_argument("--seeds", type=int, default=12, help="Runs of each size and cause.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name in ("CACHE", "CONFIG", "DATA"):
            os.environ[f"ETWNAV_{name}_DIR"] = os.fspath(Path(folder, name.lower()))
        sweep(Path(folder), arguments.events, arguments.seeds)


if __name__ == "__main__":
    main()
