"""One trace's side of a comparison."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from decoders.base.arrays import Array, distinct, groups
from navigator.compare.area import TOTAL, Area, Key, More, Samples, StepTimes, Sums, all_areas
from navigator.compare.recording import (
    BODY_SHARE,
    lost_events,
    measured_stretch,
    overlap,
    recorded_sources,
    tick_ns,
    why_partial,
)
from navigator.compare.summaries import FINE_BLOCKS, Distribution, Rate, distribution_of, rates_of
from navigator.query import Selection
from navigator.report.phrases import moment


@dataclass(frozen=True, eq=False)
class Item:
    """A row of a table."""

    key: Key
    """As the trace spells it."""
    count: int
    is_assumed: bool
    needs: tuple[str, ...]
    rates: dict[Sums, Rate]
    durations: Distribution | None = None
    steps: StepTimes | None = None
    share: float = 1.0
    """Of the samples of all rows that `Area.choice_of` makes its alternatives."""
    repeats: int = 0
    """The samples that are another one over again, as a DPC's step is for each packet that it completes."""
    moments: int = 0
    """For a row with durations: in how many of the trace's FINE_BLOCKS they begin."""


@dataclass(frozen=True, eq=False)
class AreaMeasures:
    items: dict[Key, Item]
    """By `matching_key`."""
    length_ns: int
    left_out: frozenset[Key]
    is_continuous: bool


@dataclass(frozen=True, eq=False)
class Measures:
    """All that `compare` needs of one trace. It pickles, holds no model, and has a few KB for each row."""

    title: str
    areas: dict[str, AreaMeasures]
    """By name, those that the trace recorded."""
    sources: dict[str, str]
    """What it recorded, each with its name for people."""
    length_ns: int
    lost_events: int
    why_partial: str
    tick_ns: int
    remarks: tuple[str, ...]


def matching_key(key: Key) -> Key:
    """Windows spells one image or file in several cases."""
    return tuple(part.casefold() for part in key)


def measure(selection: Selection) -> Measures:
    """Summarises every area of the selected part of a trace."""
    model, window = selection.model, measured_stretch(selection)
    whole = measured_stretch(selection, with_strays=True)
    _ = selection.events
    # The other tables would add, for `name == TxPacket`, that no process has that name.
    remarks, found = list(selection.notes), {}
    noted = len(remarks)
    for number, area in enumerate(all_areas().values()):
        selection.progress(f"Measuring {area.about}", number / len(all_areas()))
        if (samples := area.samples(selection)) is not None:
            own = overlap(whole, samples.window) if samples.window else window
            found[area.name] = _measured(area, samples, own)
            remarks += samples.remarks
    del selection.notes[noted:]
    if window[1] - window[0] < BODY_SHARE * (whole[1] - whole[0]):
        remarks.append(
            f"rates are of {moment(window[0])} to {moment(window[1])}, since only stray events lie outside"
        )
    return Measures(
        model.title,
        found,
        recorded_sources(model),
        window[1] - window[0],
        lost_events(model),
        why_partial(model),
        tick_ns(model),
        tuple(dict.fromkeys(remarks)),
    )


class CountedSamples(NamedTuple):
    rows: Array
    """Ascending."""
    longest: int | None
    """The first event of the longest sample, where they have durations."""


def events_behind(selection: Selection, area_name: str, key: Key) -> CountedSamples:
    """The events of the samples that a row counts in one trace. `key` is a `matching_key`."""
    if (samples := all_areas()[area_name].samples(selection)) is None:
        return CountedSamples(np.zeros(0, np.int64), None)

    def events(at: Array) -> Array:
        rows = samples.events(at)
        return distinct(rows[rows >= 0]).astype(np.int64)

    is_own = np.array([key in (matching_key(each), (TOTAL,)) for each in samples.keys], np.bool_)
    at = np.flatnonzero(is_own[samples.key])
    if samples.duration_ns is None or not len(at):
        return CountedSamples(events(at), None)
    return CountedSamples(
        events(at), next(iter(events(at[[samples.duration_ns[at].argmax()]]).tolist()), None)
    )


def _measured(area: Area, samples: Samples, window: tuple[int, int]) -> AreaMeasures:
    numbers: dict[Key, int] = {}
    spelled: dict[int, Key] = {}
    merged = np.zeros(len(samples.keys), np.int64)
    for at in np.flatnonzero(np.bincount(samples.key)).tolist():
        merged[at] = number = numbers.setdefault(matching_key(samples.keys[at]), len(numbers))
        spelled.setdefault(number, samples.keys[at])
    items = _items(area, samples, list(spelled.values()), merged[samples.key], window)
    if area.has_total and items:
        needs = tuple(dict.fromkeys(need for item in items for need in item.needs))
        total = replace(area, metrics=[metric for metric in area.metrics if metric.is_rate])
        whole = replace(samples, needs=lambda _: needs)
        items += _items(total, whole, [(TOTAL,)], np.zeros(len(samples.key), np.int64), window)
    left_out = frozenset(map(matching_key, samples.left_out))
    return AreaMeasures(
        {matching_key(item.key): item for item in items},
        max(window[1] - window[0], 1),
        left_out,
        samples.is_continuous,
    )


def _items(area: Area, samples: Samples, keys: list[Key], key: Array, window: tuple[int, int]) -> list[Item]:
    """`key` is each sample's position in `keys`, each of which has some."""
    if not keys:
        return []
    weights = {
        Sums.DURATIONS: samples.duration_ns if samples.busy_ns is None else samples.busy_ns,
        Sums.AMOUNTS: samples.amount,
    }
    # A failure counts even in the ragged end of a trace, which is where a crash leaves it.
    fails = any(metric.more is More.FAILS for metric in area.metrics)
    time_ns, rates = np.clip(samples.time_ns, *window) if fails else samples.time_ns, {}
    for sums in {metric.sums for metric in area.metrics if metric.is_rate}:
        values = weights.get(sums)
        values = np.ones(len(key), np.int8) if values is None else np.maximum(values, 0)
        rates[sums] = rates_of(
            key,
            len(keys),
            time_ns,
            values,
            window,
            lasts=sums is Sums.DURATIONS,
            is_continuous=samples.is_continuous,
        )
    durations: list[Distribution | None] = [None] * len(keys)
    steps: list[StepTimes | None] = [None] * len(keys)
    repeats, moments = [0] * len(keys), [0] * len(keys)
    block_ns = max(window[1] - window[0], 1) / FINE_BLOCKS
    if samples.duration_ns is not None and any(metric.percentile for metric in area.metrics):
        timed = np.flatnonzero(samples.duration_ns >= 0)
        positions = {number: timed[at] for number, at in groups(key[timed])}
        for number, at in positions.items():
            at = at[np.argsort(samples.time_ns[at], kind="stable")]
            own_ns, starts_ns = samples.duration_ns[at], samples.time_ns[at]
            durations[number] = distribution_of(own_ns, starts_ns)
            repeats[number] = int(((np.diff(own_ns) == 0) & (np.diff(starts_ns) == 0)).sum())
            moments[number] = 1 + int(np.count_nonzero(np.diff((starts_ns - window[0]) // block_ns)))
        if samples.steps:
            for number, times in zip(positions, samples.steps(list(positions.values())), strict=True):
                steps[number] = times
    counts = np.bincount(key).tolist()
    choices: Counter[object] = Counter()
    for own, count in zip(keys, counts, strict=True):
        choices[area.choice_of(own)] += count
    assumed = np.bincount(key[np.broadcast_to(samples.is_assumed, len(key))], minlength=len(keys)).tolist()
    return [
        Item(
            own,
            counts[at],
            assumed[at] > 0,
            tuple(samples.needs(own)),
            {sums: each[at] for sums, each in rates.items()},
            durations[at],
            steps[at],
            counts[at] / choices[area.choice_of(own)],
            repeats[at],
            moments[at],
        )
        for at, own in enumerate(keys)
    ]
