"""Each CPU's time by holder, as the CPUs view adds it up."""

import numpy as np
import pytest

from navigator.graph import kinds
from navigator.graph.cpu_load import cpu_load
from navigator.graph.cpu_time import cpu_holders
from navigator.system.scheduling.cpu_runs import IDLE, UNKNOWN
from tests.kernel.machine import APP_CODE, Machine
from tests.support.graphs import opened
from tests.support.shared import shared

MS = 1_000_000


@pytest.fixture(scope="module")
def win7():
    return opened(shared("traces/dpc-isr-win7.etl"))


def totals(model, start_ns=0, end_ns=2**62):
    load = cpu_load(model.graph, model)
    found = load.total_ns(start_ns, end_ns)
    return {load.holders.title(number): int(found[number]) for number in np.flatnonzero(found)}


def test_on_each_cpu_of_a_real_trace_the_states_add_up_to_the_time_covered(win7):
    graph, whole = win7.graph, win7.timeline.time_ns[[0, -1]]
    load, lane_of_call = cpu_load(graph, win7), win7.timeline.lane(graph.call_rows)
    assert len(load.lanes) == 8
    for number, lane in enumerate(load.lanes):
        held_ns, kind = lane.held_ns(whole)[0], load.holders.kinds[lane.holders]
        states = {
            state: held_ns[kind == state].sum() for state in (kinds.RUN, IDLE, kinds.DPC, kinds.ISR, UNKNOWN)
        }
        assert sum(states.values()) == whole[1] - whole[0]
        assert states[UNKNOWN] < 0.01 * (whole[1] - whole[0])
        for state in (kinds.DPC, kinds.ISR):
            own = (lane_of_call == number) & (graph.kind[graph.calls] == state)
            assert states[state] == graph.call_exclusive_ns[own].sum()


def test_the_sums_by_block_are_those_of_the_pieces(win7):
    load, random = cpu_load(win7.graph, win7), np.random.default_rng(1)
    for number, lane in enumerate(load.lanes):
        edges_ns = np.sort(random.integers(-MS, win7.timeline.time_ns[-1] + MS, 5))
        edges_ns = np.r_[edges_ns, edges_ns[-1], edges_ns[-1] + 1000]
        for at, held_ns in enumerate(lane.held_ns(edges_ns)):
            found = {load.holders.title(lane.holders[own]): held_ns[own] for own in np.flatnonzero(held_ns)}
            start_ns, end_ns = edges_ns[at : at + 1], edges_ns[at + 1 : at + 2]
            assert found == dict(cpu_holders(win7.graph, win7, np.array([number]), start_ns, end_ns))


def test_compact_switches_give_the_threads_the_same_time():
    full, compact = (totals(opened(shared(f"traces/{name}.etl"))) for name in ("waits", "waits-compact"))
    for name in ("Thread hog.exe", "Thread service.exe", "DPC storport.sys"):
        assert compact[name] == full[name] > 0


def test_the_time_that_a_lost_switch_leaves_open_is_unknown(tmp_path):
    machine = Machine(cpus=1).cswitch(0, 101, 0).cswitch(100, 102, 101).cswitch(400, 0, 103)
    model = machine.dpc(200, 230, machine.nic).cswitch(450, 101, 0).open(tmp_path)
    assert totals(model) == {"Thread app.exe": 100, "Unknown thread": 270, "DPC nic.sys": 30, "Idle": 50}


def test_a_sample_stands_for_the_interval_that_it_ends_and_no_more(tmp_path):
    machine = Machine(cpus=1).sample(1 * MS, APP_CODE, 101).sample(2 * MS + 500, APP_CODE, 0)
    model = machine.sample(10 * MS, APP_CODE, 101).event(12 * MS, "End").open(tmp_path)
    assert cpu_load(model.graph, model).is_sampled
    assert totals(model) == {"Thread app.exe": 2 * MS, "Idle": MS + 500, "Unknown thread": 9 * MS - 500}


def test_samples_and_switches_agree_on_a_real_trace(win7):
    rows = win7.timeline.kernel.samples.rows
    sampled_ns = MS * np.count_nonzero(
        win7.inventory.process(rows) == win7.inventory.process_names.index("POWERPNT.EXE")
    )
    assert not cpu_load(win7.graph, win7).is_sampled
    assert totals(win7)["Thread POWERPNT.EXE"] == pytest.approx(sampled_ns, rel=0.01)
