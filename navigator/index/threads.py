"""Gives a thread and a process to the kernel records whose header names none."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array, blocks, first_positions, frozen, narrow
from decoders.base.jit import kernel
from decoders.etl.columns import Scan, ThreadNumbers
from decoders.etl.layout import NO_ID
from decoders.etl.roles import CALL_ROLES, Role, logged_by_caller, role_of

_LOGGED_IN_PASSING = (
    *CALL_ROLES,
    *(Role.WDF_ISR, Role.WDF_DPC, Role.DPC_ENQUEUE, Role.DPC_EXECUTE, Role.READY, Role.NONE),
)
"""These belong to whichever thread has the CPU."""

# What an event type is or does, as bits.
_IN_PASSING, _BY_CALLER, _SWITCHES, _NAMES_THREAD = 1, 2, 4, 8


@kernel
def _fill_in(
    thread: Array,
    types: Array,
    cpus: Array,
    traits: Array,
    pids: Array,
    tids: Array,
    switched_in: Array,
    named: Array,
    running: Array,
    with_process: Array,
    next_records: Array,
) -> None:
    """Goes through some events in time order. A thread is bare if it has a TID and no PID.

    `switched_in` has the bare thread of each context switch. `named` has, for each thread record, its bare
    thread and its whole one. The rest carries over to the next call: each CPU's bare thread or -1, what each
    thread is once it has its process, and the next place in `switched_in` and in `named`.
    """
    switch, record = next_records[0], next_records[1]
    for i in range(len(thread)):
        does, own, on_cpu = traits[types[i]], thread[i], running[cpus[i]]
        if does & _NAMES_THREAD:
            with_process[named[record, 0]] = named[record, 1]
            record += 1
        if tids[own] == NO_ID and on_cpu >= 0:
            if pids[own] == NO_ID:
                own = on_cpu if does & _IN_PASSING else own
            # A thread may act on another process, and an event's thread must be one of its process.
            elif does & _BY_CALLER and pids[with_process[on_cpu]] == pids[own]:
                own = on_cpu
        thread[i] = with_process[own]
        if does & _SWITCHES:
            running[cpus[i]] = switched_in[switch]
            switch += 1
    next_records[0], next_records[1] = switch, record


def with_threads(scan: Scan) -> Scan:
    """The scan has taken what payloads say. The rest comes from the CPU's thread, and a PID from its TID.

    A TID has the process of its latest thread record or, before any, of its first.
    """
    events, switches, records = scan.events, scan.kernel.switches, scan.kernel.threads
    numbers = ThreadNumbers.of(scan.threads)
    switched_in = numbers.add(NO_ID, switches.new_tid)
    first_switches = first_positions(events.cpu[switches.rows], int(scan.buffers["cpu"].max()) + 1)
    running = np.full(len(first_switches), -1, np.int32)
    running[first_switches >= 0] = numbers.add(NO_ID, switches.old_tid[first_switches[first_switches >= 0]])

    # The idle threads are process 0's, and a record that lacks its TID says nothing.
    is_plain = (records.tid != 0) & (records.tid != NO_ID)
    pids, tids = np.r_[0, np.where(is_plain, records.pid, 0)], np.r_[0, np.where(is_plain, records.tid, 0)]
    named = np.stack([numbers.add(NO_ID, tids), numbers.add(pids, tids)], axis=1)
    ids = numbers.ids
    with_process = np.arange(len(ids.pid), dtype=np.int32)
    with_process[named[::-1, 0]] = named[::-1, 1]  # Of repeated assignments the last stays.

    roles = np.array([role_of(kind) for kind in scan.types])
    traits = (
        np.where(np.isin(roles, _LOGGED_IN_PASSING), _IN_PASSING, 0)
        | np.where([logged_by_caller(kind) for kind in scan.types], _BY_CALLER, 0)
        | np.where(np.isin(roles, switches.roles), _SWITCHES, 0)
        | np.where(np.isin(roles, records.roles), _NAMES_THREAD, 0)
    )
    known = traits, ids.pid, ids.tid, switched_in, named[1:], running, with_process, np.zeros(2, np.int64)
    thread = events.thread.astype(narrow(with_process).dtype, copy=False)
    for block in blocks(len(thread)):
        own = thread[block].astype(np.int32)
        _fill_in(own, frozen(events.type[block]), frozen(events.cpu[block]), *known)
        thread[block] = own
    return replace(scan, events=replace(events, thread=thread), threads=ids)
