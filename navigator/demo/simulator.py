"""Runs the simulation in stretches of bounded size and writes them as one trace."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from decoders.base.errors import UsageError
from decoders.etl.writer import EtlWriter
from navigator.demo.block import Block
from navigator.demo.housekeeping import LateTick, log_filler, log_housekeeping
from navigator.demo.machine import HOUSEKEEPING_CPU, MS, START_FILETIME, START_TICKS, TICK_NS, Machine
from navigator.demo.nic import array_savings, log_traffic
from navigator.demo.server import log_stray_interrupts, serve
from navigator.demo.traffic import History, Traffic, plan_traffic
from navigator.demo.truth import Truth
from navigator.demo.web_traffic import WebTraffic

CAUSES = ("dpc-wait", "late-interrupt", "thread-wait", "none")
STYLES = ("stop", "reverse", "reuse")
DEMO_REQUESTS = 40
MIN_EVENTS = 1000
MIN_CPUS, MAX_CPUS = 3, 256
_MAX_BURSTS = 6000
_EVENTS_PER_BURST = 36


class _Stretch(NamedTuple):
    block: Block
    end_ns: int
    traffic: Traffic | WebTraffic | None = None
    late_tick: LateTick | None = None


class _Sending(NamedTuple):
    """A stretch of transmit traffic."""

    stretch: _Stretch
    traffic: Traffic
    log_again: Callable[[], _Stretch]
    """Makes the stretch anew, with the same random numbers, after a change to `traffic`. Works once."""

    @property
    def spare_events(self) -> int:
        return int(array_savings(self.traffic.bursts).sum())


def simulate(
    path: str | os.PathLike[str],
    *,
    events: int = 200_000,
    seed: int = 1,
    cause: str = "dpc-wait",
    style: str = "stop",
    compress: bool = False,
    cpus: int = 8,
    requests: int = 0,
    displace: bool = False,
    step_factors: Mapping[str, float] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Truth:
    """Write a trace of exactly `events` events. The same arguments give the same file.

    After the transmit traffic, a web server answers `requests`. The transmit traffic keeps its packets and
    logs more descriptors as arrays, and there are fewer requests if that frees too little. With `displace`,
    all requests are answered and fewer packets are sent.

    A `cause` stalls one step of a few packets. `step_factors` stretches that step for all packets: with
    `{"dpc-wait": 1.3}`, every DPC starts 30% later after its ISR.

    `progress` gets the share done. If it raises, no file is left.
    """
    _check(events, seed, cause, style, cpus, requests)
    factors = step_factors or {}
    if any(name not in CAUSES[:-1] or not 1 <= factor <= 1000 for name, factor in factors.items()):
        raise UsageError(f"step_factors takes 1 to 1,000 for any of {', '.join(CAUSES[:-1])}, not {factors}")
    machine = Machine(cpus)
    rundown = machine.rundown()
    written = 1 + len(rundown)
    stretches = partial(
        _stretches, machine, events - written, seed, cause, style, requests, displace, factors
    )
    end_ns = 0
    late_tick = None
    with EtlWriter(path, machine.log_header(), compress=compress) as writer:
        for record in rundown:
            writer.add(HOUSEKEEPING_CPU, record, START_TICKS)
        for stretch in stretches():
            stretch.block.write(writer)
            written += len(stretch.block)
            end_ns = stretch.end_ns
            late_tick = late_tick or stretch.late_tick
            if progress:
                progress(written / events)
        writer.end_filetime = START_FILETIME + end_ns // TICK_NS

    def replay() -> Iterator[Traffic | WebTraffic]:
        return (stretch.traffic for stretch in stretches() if stretch.traffic is not None)

    return Truth(Path(path), events, late_tick, replay)


def _check(events: int, seed: int, cause: str, style: str, cpus: int, requests: int) -> None:
    if events < MIN_EVENTS:
        raise UsageError(f"a simulated trace has at least {MIN_EVENTS:,} events, not {events:,}")
    if not MIN_CPUS <= cpus <= MAX_CPUS:
        raise UsageError(f"the simulated machine has {MIN_CPUS} to {MAX_CPUS} CPUs, not {cpus}")
    if seed < 0:
        raise UsageError(f"a seed is zero or more, not {seed}")
    if requests < 0:
        raise UsageError(f"the web server answers zero or more requests, not {requests}")
    for name, value, known in (("cause", cause, CAUSES), ("style", style, STYLES)):
        if value not in known:
            raise UsageError(f"unknown {name} {value!r}: choose from {', '.join(known)}")


def _stretches(
    machine: Machine,
    room: int,
    seed: int,
    cause: str,
    style: str,
    requests: int,
    displace: bool,
    factors: Mapping[str, float],
) -> Iterator[_Stretch]:
    """Exactly `room` events: the transmit traffic, disk interrupts as filler, and then the web server."""
    needed = _server_events(machine, seed, requests)
    if displace and requests:
        if room - needed < MIN_EVENTS:
            raise UsageError(
                f"{requests:,} requests take {needed:,} events, which leaves too few for the rest"
            )
        room, needed = room - needed, 0

    # The last stretches are held back, since they may have to make room.
    held: deque[_Sending] = deque()
    end_ns = spare = 0
    for sending in _transmit(machine, room, seed, cause, style, factors):
        held.append(sending)
        room -= len(sending.stretch.block)
        end_ns, spare = sending.stretch.end_ns, spare + sending.spare_events
        while held and spare - held[0].spare_events >= needed:
            spare -= held[0].spare_events
            yield held.popleft().stretch
    while needed > spare:
        requests = requests * spare // needed
        needed = _server_events(machine, seed, requests)
    freed = 0
    for sending in held:
        spare -= sending.spare_events
        freed += _use_arrays(sending.traffic, needed - freed - spare)
        yield sending.log_again()

    filler = Block(machine)
    end_ns = log_filler(filler, end_ns, room)
    yield _Stretch(filler, end_ns)
    for block, traffic in serve(machine, seed, requests, end_ns + -end_ns % MS):
        end_ns = traffic.end_ns
        yield _Stretch(block, end_ns, traffic)
    if freed > needed:
        filler = Block(machine)
        yield _Stretch(filler, log_stray_interrupts(filler, machine, end_ns, freed - needed))


def _server_events(machine: Machine, seed: int, requests: int) -> int:
    return sum(len(block) for block, _ in serve(machine, seed, requests, 0))


def _use_arrays(traffic: Traffic, events: int) -> int:
    """Free at least `events` by putting the last large bursts' descriptors in arrays. Returns how many."""
    latest_first = np.argsort(-traffic.bursts["isr_ns"], kind="stable")
    savings = array_savings(traffic.bursts)[latest_first]
    chosen = (savings > 0) & (np.cumsum(savings) - savings < events)
    traffic.bursts["array"][latest_first[chosen]] = True
    return int(savings[chosen].sum())


def _transmit(
    machine: Machine, room: int, seed: int, cause: str, style: str, factors: Mapping[str, float]
) -> Iterator[_Sending]:
    """Stretches of at most `room` events in all. One that overshoots is drawn again, smaller."""

    def log(traffic: Traffic, start_ns: int, rng: np.random.Generator) -> _Stretch:
        block = Block(machine)
        log_traffic(block, machine, traffic, cause=cause, reverse=style == "reverse")
        late_tick = log_housekeeping(block, rng, start_ns, traffic.history.end_ns)
        block.close(rng)
        return _Stretch(block, traffic.history.end_ns, traffic, late_tick)

    rng = np.random.default_rng(seed)
    history = History.empty(machine)
    bursts = min(room // _EVENTS_PER_BURST, _MAX_BURSTS)
    while bursts > 0:
        traffic = plan_traffic(
            machine, rng, bursts, history, cause=cause, recycle=style == "reuse", step_factors=factors
        )
        log_again = partial(log, traffic, history.end_ns, deepcopy(rng))
        stretch = log(traffic, history.end_ns, rng)
        if len(stretch.block) > room:
            bursts = bursts * room // len(stretch.block)
            continue
        yield _Sending(stretch, traffic, log_again)
        history = traffic.history
        room -= len(stretch.block)
        bursts = min(room // _EVENTS_PER_BURST, _MAX_BURSTS)
