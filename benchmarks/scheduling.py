"""A trace that is mostly context switches and ReadyThread events, with DPCs, samples, and disk and file I/O.

Time passes in slots. In each, every CPU runs a thread that was readied in the slot before, by another thread
or by a DPC. So a critical path changes threads in nearly every slot.
"""

import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from decoders.etl import encode
from decoders.etl.writer import EtlWriter
from navigator.demo import layouts
from navigator.demo import machine as code
from navigator.demo.block import Block, ticks
from navigator.demo.layouts import Layout
from navigator.demo.machine import START_FILETIME, START_TICKS, TICK_NS, US, Machine

_CPUS, _TEAMS, _PROCESSES, _FILES = 8, 40, 20, 20_000
"""A team is a thread for each CPU, and one team runs in a slot."""
_SLOT_NS, _SLOTS_A_BLOCK, _SLOTS_A_SAMPLE = 100 * US, 1 << 14, 10
_IDLE_SHARE, _DPC_SHARE, _DISK_SHARE, _FILE_SHARE = 0.15, 0.1, 0.03, 0.15
"""Of the runs. The DPCs include those that complete disk reads."""
_EVENTS_A_RUN = 2 + _IDLE_SHARE + _DPC_SHARE + 2 * _DISK_SHARE + 2 * _FILE_SHARE + 1 / _SLOTS_A_SAMPLE
_FIRST_TID, _FIRST_PID = 10_000, 7_000
_KEYS, _DISK_IRPS, _FILE_IRPS, _OBJECTS = (0x7FFF_A000_0000_0000 + (n << 32) for n in range(4))
_EXECUTIVE, _USER_REQUEST, _RUNNING, _WAITING = 0, 6, 2, 5
_VOLUME = "\\Device\\HarddiskVolume3\\"
_SYSTEM_CONFIG = "9b79ee91-b5fd-41c0-a243-4248e266e9d0"

SWITCH = layouts.kernel(
    0x05,
    36,
    encode.cswitch_payload(0, 0),
    new=("<u4", 0),
    old=("<u4", 4),
    reason=("u1", 12),
    state=("u1", 14),
)
READY = layouts.kernel(0x05, 50, encode.ready_payload(0), readied=("<u4", 0), from_dpc=("u1", 6))
_SAMPLE = layouts.kernel(0x0F, 46, encode.sample_payload(code.NTOSKRNL.base + 0x1000, 0), thread=("<u4", 8))
_DISK_START = layouts.kernel(0x01, 12, bytes(12), 3, irp=("<u8", 0), thread=("<u4", 8))
_DISK_READ = layouts.kernel(
    0x01,
    10,
    struct.pack("<III40x", 0, 0, 65536),
    3,
    key=("<u8", 24),
    irp=("<u8", 32),
    elapsed=("<u8", 40),
    thread=("<u4", 48),
)
_FILE_READ = layouts.kernel(
    0x04,
    67,
    struct.pack("<36xI8x", 4096),
    3,
    irp=("<u8", 8),
    file_object=("<u8", 16),
    key=("<u8", 24),
    thread=("<u4", 32),
)
_FILE_END = layouts.kernel(0x04, 76, struct.pack("<8xQ4x", 4096), 3, irp=("<u8", 0))


def _path(file: int) -> bytes:
    return encode.utf16(f"{_VOLUME}lab\\data\\{file:05}.bin")


@cache
def _file_create() -> Layout:
    digits = ("(5,)<u2", 32 + _path(0).index("00000".encode("utf-16-le")))
    fields = {"irp": ("<u8", 0), "file_object": ("<u8", 8), "thread": ("<u4", 16), "digits": digits}
    return layouts.kernel(0x04, 64, bytes(32) + _path(0), 3, **fields)


def write_schedule(path: Path, events: int) -> Path:
    """Of about so many events."""
    machine, rng = Machine(_CPUS), np.random.default_rng(0)
    files = min(_FILES, events // 50)
    slots = max(int((events - files) / _EVENTS_A_RUN / _CPUS), 2)
    batches, end_ns = list(_batches(rng, slots, files)), (slots + 2) * _SLOT_NS
    with EtlWriter(path, machine.log_header()) as writer:
        for record in (*machine.rundown(), *_descriptions()):
            writer.add(0, record, START_TICKS)
        for start_ns in range(0, end_ns, _SLOTS_A_BLOCK * _SLOT_NS):
            block = Block(machine)
            for layout, cpu, time_ns, values in batches:
                own = (time_ns >= start_ns) & (time_ns < start_ns + _SLOTS_A_BLOCK * _SLOT_NS)
                block.log(
                    layout, cpu[own], time_ns[own], **{name: column[own] for name, column in values.items()}
                )
            block.write(writer)
        for file in range(files):
            name = struct.pack("<Q", _KEYS + 16 * file) + _path(file)
            writer.add(0, encode.kernel_record(ticks(end_ns), 0x04, 36, name), ticks(end_ns))
        writer.end_filetime = START_FILETIME + end_ns // TICK_NS
    return path


def _descriptions() -> Iterator[bytes]:
    def rundown(group: int, payload: bytes) -> bytes:
        return encode.kernel_record(START_TICKS + 100, group, 3, payload, header="system", version=3)

    for number in range(_PROCESSES):
        yield rundown(0x03, encode.process_payload(_FIRST_PID + 4 * number, f"service{number}.exe", parent=4))
    for number in range(_TEAMS * _CPUS):
        pid = _FIRST_PID + 4 * (number % _PROCESSES)
        yield rundown(0x05, encode.thread_payload(pid, _FIRST_TID + 4 * number))
    mapping = encode.utf16(_VOLUME) + encode.utf16("C:\\")
    yield encode.classic_record(START_TICKS + 100, _SYSTEM_CONFIG, 35, mapping)


def _batches(
    rng: np.random.Generator, slots: int, files: int
) -> Iterator[tuple[Layout, np.ndarray, np.ndarray, dict[str, np.ndarray]]]:
    """Each has a layout, and the CPU, the time and the fields of each record. The arrays go by run."""
    slot, cpu = np.divmod(np.arange(slots * _CPUS), _CPUS)
    team = np.cumsum(rng.integers(1, _TEAMS, slots)) % _TEAMS  # Never the same one twice running.
    thread = team[slot] * _CPUS + (cpu + rng.integers(_CPUS, size=slots)[slot]) % _CPUS
    tid, slot_ns = _FIRST_TID + 4 * thread, (slot + 1) * _SLOT_NS
    by_thread = np.argsort(thread, kind="stable")
    is_again = thread[by_thread[1:]] == thread[by_thread[:-1]]
    previous = np.full(len(tid), -1)
    previous[by_thread[1:][is_again]] = by_thread[:-1][is_again]

    def chance(share: float) -> np.ndarray:
        return rng.random(len(tid)) < share

    def batch(layout: Layout, which: np.ndarray, cpus: np.ndarray, time_ns: np.ndarray, **values: np.ndarray):
        return layout, cpus[which], time_ns[which], {name: column[which] for name, column in values.items()}

    woken_by = rng.random(len(tid))
    after_disk, by_dpc = (woken_by < _DISK_SHARE) & (previous >= 0), woken_by < _DPC_SHARE
    reason = np.full(len(tid), _USER_REQUEST)
    reason[previous[after_disk]] = _EXECUTIVE
    idles, every = chance(_IDLE_SHARE) | (slot == slots - 1), np.ones(len(tid), np.bool_)
    old = np.where(np.roll(idles, _CPUS), 0, np.roll(tid, _CPUS))
    state, in_ns = np.where(old == 0, _RUNNING, _WAITING), slot_ns + rng.integers(50, size=len(tid)) * TICK_NS
    yield batch(SWITCH, every, cpu, in_ns, new=tid, old=old, state=state, reason=np.roll(reason, _CPUS))
    state = np.full(len(tid), _WAITING)
    yield batch(SWITCH, idles, cpu, slot_ns + 70 * US, old=tid, state=state, reason=reason)
    yield batch(_SAMPLE, slot % _SLOTS_A_SAMPLE == 0, cpu, slot_ns + 30 * US, thread=tid)

    waker_cpu, dpc_ns = (cpu + rng.integers(_CPUS, size=slots)[slot]) % _CPUS, slot_ns - 60 * US
    ready_ns = dpc_ns + np.where(by_dpc, 3 * US, 15 * US)
    yield batch(READY, slot > 0, waker_cpu, ready_ns, readied=tid, from_dpc=by_dpc)
    routine = np.where(after_disk, np.uint64(code.STORAGE_DPC.routine), np.uint64(code.NIC_TIMER.routine))
    yield batch(
        layouts.DPC, by_dpc & (slot > 0), waker_cpu, dpc_ns + 5 * US, entry=ticks(dpc_ns), routine=routine
    )

    file = rng.integers(files, size=len(tid))
    key, irp, issue_ns = _KEYS + 16 * file, _DISK_IRPS + 16 * thread, slot_ns[previous] + 25 * US
    elapsed = (dpc_ns + 2 * US - issue_ns) // TICK_NS
    yield batch(_DISK_START, after_disk, cpu[previous], issue_ns, irp=irp, thread=tid)
    yield batch(
        _DISK_READ, after_disk, waker_cpu, dpc_ns + 2 * US, key=key, irp=irp, elapsed=elapsed, thread=tid
    )

    asks, opens = chance(_FILE_SHARE), chance(0.2)
    request = {"irp": _FILE_IRPS + 16 * cpu, "file_object": _OBJECTS + 16 * file, "thread": tid}
    yield batch(_FILE_READ, asks & ~opens, cpu, slot_ns + 10 * US, key=key, **request)
    digits = (ord("0") + np.arange(files)[:, None] // 10 ** np.arange(4, -1, -1) % 10).astype(np.uint16)
    yield batch(_file_create(), asks & opens, cpu, slot_ns + 10 * US, digits=digits[file], **request)
    yield batch(_FILE_END, asks, cpu, in_ns + 15 * US, irp=request["irp"])
