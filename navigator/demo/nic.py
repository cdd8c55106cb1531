"""What the driver and the kernel log about planned traffic."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from navigator.demo import layouts
from navigator.demo import machine as code
from navigator.demo.block import Block
from navigator.demo.machine import GRID_NS, US, Ints, Machine
from navigator.demo.traffic import DPC_BUDGET, RING_SLOTS, Table, Traffic

_FIRST_VECTOR, _VECTORS, _GPU_VECTOR = 0x94, 64, 0x72


def log_traffic(block: Block, machine: Machine, traffic: Traffic, *, cause: str, reverse: bool) -> None:
    bursts = traffic.bursts
    _log_sends(block, machine, traffic)
    _log_interrupts(block, bursts)
    _log_workers(block, machine, bursts[bursts["worker"] != 0])
    _log_descriptors(block, traffic)
    _log_completions(block, traffic, reverse=reverse)
    _log_cause(block, machine, bursts[bursts["slow"]], cause)


def _id_fields(rows: Table, column: str = "id", related: str = "") -> dict[str, ArrayLike]:
    """The ID fields of events logged under `column`."""
    ids: dict[str, ArrayLike] = {"activity": rows[column], "device": rows["device"]}
    if related:
        ids |= {"related": rows[related], "related_device": rows["device"]}
    return ids


def _vector(queue: Ints) -> Ints:
    return _FIRST_VECTOR + queue % _VECTORS


def _log_sends(block: Block, machine: Machine, traffic: Traffic) -> None:
    bursts, packets = traffic.bursts, traffic.packets
    cpu = machine.sender_cpu(bursts["queue"])
    block.run(code.SENDING, cpu, bursts["send_ns"], bursts["sent_ns"], machine.sender_tid(bursts["queue"]))
    cpu, queue = cpu[traffic.burst_of], bursts["queue"][traffic.burst_of]
    ids = _id_fields(packets)
    block.log(layouts.PACKET_START, cpu, packets["start_ns"], Length=packets["length"], Queue=queue, **ids)
    tail = (packets["slot"].astype(np.int64) + 1) % RING_SLOTS
    block.log(layouts.MAILBOX, cpu, packets["mailbox_ns"], Tail=tail, **ids)


def _log_interrupts(block: Block, bursts: Table) -> None:
    def isr(rows: Table, entry: str, end: str, *, claimed: bool) -> None:
        cpu, queue, times_ns = rows["cpu"], rows["queue"], (rows[entry], rows[end])
        block.isr(code.NIC_ISR, cpu, *times_ns, claimed=claimed, vector=_vector(queue), message=queue)

    isr(bursts, "isr_ns", "isr_end_ns", claimed=True)
    vector = _vector(bursts["queue"])
    block.log(
        layouts.INTERRUPT, bursts["cpu"], bursts["isr_ns"] + GRID_NS, Vector=vector, **_id_fields(bursts)
    )
    again = bursts[bursts["spurious"]]
    isr(again, "spurious_ns", "spurious_end_ns", claimed=False)
    block.log(layouts.SPURIOUS, again["cpu"], again["spurious_ns"] + GRID_NS, **_id_fields(again))

    cpu = bursts["dpc_cpu"]
    block.dpc(code.NIC_DPC, cpu, bursts["dpc_ns"], bursts["dpc_end_ns"])
    block.log(layouts.DPC_START, cpu, bursts["dpc_ns"] + 2 * GRID_NS, **_id_fields(bursts))
    block.log(layouts.DPC_STOP, cpu, bursts["dpc_end_ns"] - GRID_NS, **_id_fields(bursts))


def _log_workers(block: Block, machine: Machine, bursts: Table) -> None:
    cpu, tid = bursts["dpc_cpu"], machine.worker_tid(bursts["queue"])
    block.log(layouts.READY_THREAD, cpu, bursts["ready_ns"], readied=tid)
    block.run(code.NIC_WORKER, cpu, bursts["run_ns"], bursts["run_end_ns"], tid)
    block.log(layouts.WORKER_START, cpu, bursts["run_ns"] + 2 * GRID_NS, **_id_fields(bursts, "worker", "id"))
    block.log(layouts.WORKER_STOP, cpu, bursts["run_end_ns"] - 2 * GRID_NS, **_id_fields(bursts, "worker"))


def _log_descriptors(block: Block, traffic: Traffic) -> None:
    """One event for each descriptor, or one array for all that the DPC takes and one for the worker's."""
    packets, burst_of = traffic.packets, traffic.burst_of
    cpu, in_array = traffic.bursts["dpc_cpu"][burst_of], traffic.bursts["array"][burst_of]
    single = np.compress(~in_array, packets)
    ids = _id_fields(single, "completer")
    block.log(layouts.DESCRIPTOR, cpu[~in_array], single["descriptor_ns"], Slot=single["slot"], **ids)

    heads = np.flatnonzero(in_array & np.isin(traffic.position, (0, DPC_BUDGET)))
    left = traffic.bursts["packets"][burst_of[heads]] - traffic.position[heads]
    lengths = np.where(traffic.position[heads] == 0, np.minimum(left, DPC_BUDGET), left)
    for length in np.unique(lengths).tolist():
        rows = heads[lengths == length]
        slots = packets["slot"][rows[:, None] + np.arange(length)]
        ids = _id_fields(packets[rows], "completer")
        block.log(
            layouts.descriptor_array(length), cpu[rows], packets["descriptor_ns"][rows], Slots=slots, **ids
        )


def array_savings(bursts: Table) -> Ints:
    """How many events fewer each burst would take with its descriptors in arrays. Only large ones may."""
    size = bursts["packets"]
    arrays = np.where(size > DPC_BUDGET, 2, 1)
    return np.where((size >= DPC_BUDGET) & ~bursts["array"], size - arrays, 0)


def _log_completions(block: Block, traffic: Traffic, *, reverse: bool) -> None:
    packets = traffic.packets
    if reverse:
        layout, ids = layouts.COMPLETE, _id_fields(packets, "completer", "id")
    else:
        layout, ids = layouts.PACKET_STOP, _id_fields(packets, "id", "completer")
    cpu = traffic.bursts["dpc_cpu"][traffic.burst_of]
    block.log(layout, cpu, packets["end_ns"], Status=packets["status"], **ids)


def _log_cause(block: Block, machine: Machine, slow: Table, cause: str) -> None:
    """Whatever holds the CPU has taken it before the NIC interrupts. A late interrupt has no such trace."""
    cpu, start_ns = slow["cpu"], slow["sent_ns"] + 2 * US
    if cause == "dpc-wait":
        block.isr(code.GPU_ISR, cpu, start_ns, start_ns + 2 * US, claimed=True, vector=_GPU_VECTOR, message=0)
        block.dpc(code.GPU_DPC, cpu, start_ns + 4 * US, slow["dpc_ns"] - 2 * GRID_NS)
    elif cause == "thread-wait":
        block.run(code.INDEXING, cpu, start_ns, slow["run_ns"], machine.indexer_tid(slow["queue"]))
