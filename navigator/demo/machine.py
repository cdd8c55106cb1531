"""The simulated machine: its clock, modules, code, processes and threads, and what each CPU is for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from decoders.etl import encode

Ints = NDArray[np.int64]

SESSION_NAME = "etwnav simulated trace"
START_FILETIME = 133_800_000_000_000_000
START_TICKS = 5_000_000_000
TICK_NS = 100
# Everything happens on even ticks, except samples: so a sample never ties with another event.
GRID_NS = 2 * TICK_NS
US, MS = 1_000, 1_000_000

DEVICES = np.array([0xFFFF_B70F_3C5A_1000, 0xFFFF_B70F_3D72_4000], np.uint64)
HOUSEKEEPING_CPU = 0

SYSTEM_PID, SENDER_PID, BACKUP_PID, INDEXER_PID = 4, 2140, 3312, 5208
BACKUP_TID = 3316

SERVER_PID = 6120
SERVER_HOST, SERVER_PORT = "192.0.2.1", 80
SERVER_IP, FIRST_CLIENT_IP = int(IPv4Address(SERVER_HOST)), int(IPv4Address("198.51.100.10"))
_MAX_RECEIVE_QUEUES = 4
_PROCESS, _THREAD, _IMAGE = 0x03, 0x05, 0x14
_START, _RUNDOWN, _LOAD = 1, 3, 10


def jitter(rng: np.random.Generator, low_ns: int, high_ns: int, count: int) -> Ints:
    """Uniform delays. They have no tail, so only a planted cause makes an outlier."""
    return rng.integers(low_ns // GRID_NS, high_ns // GRID_NS, count, endpoint=True) * GRID_NS


class Image(NamedTuple):
    path: str
    base: int
    size: int
    pid: int = 0


_SYSTEM32 = "\\SystemRoot\\System32\\"
_VOLUME = "\\Device\\HarddiskVolume3\\"
NTOSKRNL = Image(_SYSTEM32 + "ntoskrnl.exe", 0xFFFF_F805_3A80_0000, 0x104_0000)
HAL = Image(_SYSTEM32 + "hal.dll", 0xFFFF_F805_3A70_0000, 0xA_0000)
NDIS = Image(_SYSTEM32 + "drivers\\ndis.sys", 0xFFFF_F805_3F40_0000, 0x19_0000)
TCPIP = Image(_SYSTEM32 + "drivers\\tcpip.sys", 0xFFFF_F805_3F80_0000, 0x32_0000)
STORPORT = Image(_SYSTEM32 + "drivers\\storport.sys", 0xFFFF_F805_3E20_0000, 0x11_0000)
LABNIC = Image(_SYSTEM32 + "drivers\\labnic.sys", 0xFFFF_F805_4120_0000, 0x4_0000)
LABGPU = Image(_SYSTEM32 + "drivers\\labgpu.sys", 0xFFFF_F805_4300_0000, 0x28_0000)
SENDER = Image(_VOLUME + "lab\\sender.exe", 0x7FF6_1A20_0000, 0x3_0000, SENDER_PID)
BACKUP = Image(_VOLUME + "lab\\backup.exe", 0x7FF7_52C0_0000, 0x8_0000, BACKUP_PID)
INDEXER = Image(_VOLUME + "lab\\indexer.exe", 0x7FF6_E410_0000, 0x6_0000, INDEXER_PID)
NTDLL = Image(_VOLUME + "Windows\\System32\\ntdll.dll", 0x7FFC_2B70_0000, 0x21_0000)
LABWEB = Image(_SYSTEM32 + "drivers\\labweb.sys", 0xFFFF_F805_4160_0000, 0x3_0000)
LABFILTER = Image(_SYSTEM32 + "drivers\\labfilter.sys", 0xFFFF_F805_4180_0000, 0x1_0000)
SERVER = Image(_VOLUME + "lab\\webserver.exe", 0x7FF7_0B30_0000, 0x5_0000, SERVER_PID)
_DRIVERS = (NTOSKRNL, HAL, NDIS, TCPIP, STORPORT, LABNIC, LABGPU)
_PROGRAMS = (SENDER, BACKUP, INDEXER)


class Code(NamedTuple):
    """An ISR, a DPC or a thread's body, and the stacks that a sample may catch it in, innermost first."""

    routine: int
    stacks: tuple[tuple[int, ...], ...]


def _code(callers: tuple[int, ...], image: Image, offset: int, *callees: tuple[int, ...]) -> Code:
    routine = image.base + offset
    return Code(routine, tuple((*frames, routine + 0x4C, *callers) for frames in ((), *callees)))


def _addresses_in(image: Image, *offsets: int) -> tuple[int, ...]:
    return tuple(image.base + offset for offset in offsets)


_INTERRUPT = _addresses_in(NTOSKRNL, 0x2_1D35, 0x41_2A7C)
_DPC_QUEUE = _addresses_in(NTOSKRNL, 0x6_3B1E, 0x6_2F04, 0x41_0C9E)
_SYSTEM_THREAD = _addresses_in(NTOSKRNL, 0x15_8C05, 0x41_7E28)
_USER_THREAD = _addresses_in(NTDLL, 0x5_AA58)
_SYSTEM_CALL = _addresses_in(NTOSKRNL, 0x6C_1F50, 0x42_3505) + _addresses_in(NTDLL, 0x9_F0C4)
_SEND = (
    _addresses_in(NDIS, 0x3A1C)
    + _addresses_in(TCPIP, 0x5_71B2, 0x4_E630)
    + _SYSTEM_CALL
    + _addresses_in(SENDER, 0x2B44)
)
_COMPLETE = _addresses_in(NDIS, 0x51D3) + _addresses_in(LABNIC, 0x3A90)
_COMPLETIONS = (_addresses_in(LABNIC, 0x3A18), _COMPLETE, _addresses_in(TCPIP, 0x6_0C2A) + _COMPLETE)

CLOCK_ISR = _code(_INTERRUPT, HAL, 0x75D0)
NIC_ISR = _code(_INTERRUPT, LABNIC, 0x1400)
NIC_DPC = _code(_DPC_QUEUE, LABNIC, 0x2800, *_COMPLETIONS)
NIC_TIMER = _code(_DPC_QUEUE, LABNIC, 0x5100)
NIC_WORKER = _code(_SYSTEM_THREAD, LABNIC, 0x4200, *_COMPLETIONS)
STORAGE_ISR = _code(_INTERRUPT, STORPORT, 0x8A40)
STORAGE_DPC = _code(
    _DPC_QUEUE, STORPORT, 0x1_2C60, _addresses_in(HAL, 0x2E71) + _addresses_in(STORPORT, 0x1_9D08)
)
GPU_ISR = _code(_INTERRUPT, LABGPU, 0x3_1100)
GPU_DPC = _code(
    _DPC_QUEUE, LABGPU, 0x3_4800, _addresses_in(LABGPU, 0x9_02E6), _addresses_in(LABGPU, 0xA_7713, 0x9_0340)
)
SENDING = _code(
    _USER_THREAD,
    SENDER,
    0x1200,
    _SEND,
    _addresses_in(LABNIC, 0x6124) + _SEND,
    _addresses_in(LABNIC, 0x6310) + _SEND,
)
BACKING_UP = _code(
    _USER_THREAD,
    BACKUP,
    0x1800,
    _addresses_in(BACKUP, 0x2_41A7, 0x9C20),
    _addresses_in(BACKUP, 0x2_6F3B, 0x2_4210, 0x9C20),
    _SYSTEM_CALL + _addresses_in(BACKUP, 0x7315),
)
INDEXING = _code(
    _USER_THREAD,
    INDEXER,
    0x1500,
    _addresses_in(INDEXER, 0x1_88D2),
    _addresses_in(INDEXER, 0x2_0A4E, 0x1_8910),
)
_FILTERING = _addresses_in(LABFILTER, 0x21C6) + _addresses_in(NDIS, 0x6E41)
WEB_ISR = _code(_INTERRUPT, LABWEB, 0x1300)
WEB_DPC = _code(_DPC_QUEUE, LABWEB, 0x2600, _FILTERING, _addresses_in(TCPIP, 0x7_3D18) + _FILTERING)
SERVING = _code(
    _USER_THREAD,
    SERVER,
    0x1400,
    _addresses_in(SERVER, 0x8A52),
    _addresses_in(TCPIP, 0x4_E630) + _SYSTEM_CALL + _addresses_in(SERVER, 0x3C17),
)


class Thread(NamedTuple):
    pid: int
    tid: int
    name: str
    priority: int
    code: Code


@dataclass(frozen=True)
class Machine:
    """One transmit queue for every two CPUs. Queues share no CPU, and none uses the housekeeping CPU."""

    cpus: int

    @property
    def queues(self) -> int:
        return max(len(DEVICES), self.cpus // 2)

    def interrupt_cpu(self, queue: Ints) -> Ints:
        return self.cpus - self.queues + queue

    def sender_cpu(self, queue: Ints) -> Ints:
        has_own = (queue != HOUSEKEEPING_CPU) & (queue < self.cpus - self.queues)
        return np.where(has_own, queue, self.interrupt_cpu(queue))

    @staticmethod
    def worker_tid(queue: Ints) -> Ints:
        return 416 + 4 * queue

    @staticmethod
    def sender_tid(queue: Ints) -> Ints:
        return 2200 + 4 * queue

    @staticmethod
    def indexer_tid(queue: Ints) -> Ints:
        return 5300 + 4 * queue

    @property
    def receive_queues(self) -> int:
        """Of the web server's NIC. Each has a CPU, and a thread of the server on that CPU."""
        return min(_MAX_RECEIVE_QUEUES, self.cpus - 1)

    @staticmethod
    def receive_cpu(queue: Ints) -> Ints:
        return HOUSEKEEPING_CPU + 1 + queue

    @staticmethod
    def server_tid(queue: Ints) -> Ints:
        return 6124 + 4 * queue

    def server_threads(self) -> list[Thread]:
        tids = self.server_tid(np.arange(self.receive_queues))
        return [Thread(SERVER_PID, int(tid), f"serve {n}", 9, SERVING) for n, tid in enumerate(tids)]

    def threads(self) -> list[Thread]:
        queues = np.arange(self.queues)
        threads = [Thread(BACKUP_PID, BACKUP_TID, "copy", 8, BACKING_UP)]
        for pid, tids, name, priority, code in (
            (SYSTEM_PID, self.worker_tid(queues), "tx worker", 12, NIC_WORKER),
            (SENDER_PID, self.sender_tid(queues), "send", 8, SENDING),
            (INDEXER_PID, self.indexer_tid(queues), "index", 15, INDEXING),
        ):
            threads += [Thread(pid, int(tid), f"{name} {n}", priority, code) for n, tid in enumerate(tids)]
        return threads

    def log_header(self) -> bytes:
        return encode.log_header_record(
            start_ticks=START_TICKS,
            start_filetime=START_FILETIME,
            boot_filetime=START_FILETIME - START_TICKS,
            cpus=self.cpus,
            frequency=10**9 // TICK_NS,
            session=SESSION_NAME,
        )

    def rundown(self) -> list[bytes]:
        """The records that open the trace by naming every process, thread and image."""
        entries = [(_PROCESS, encode.process_payload(0, "Idle"))]
        entries.append((_PROCESS, encode.process_payload(SYSTEM_PID, "System")))
        entries.append((_THREAD, encode.thread_payload(0, 0)))
        entries += _entries(_DRIVERS, _PROGRAMS, self.threads())
        return [
            encode.kernel_record(START_TICKS + 1 + n, group, _RUNDOWN, payload, header="system", version=3)
            for n, (group, payload) in enumerate(entries)
        ]

    def server_start(self) -> list[bytes]:
        """The records of the web server starting and its NIC's drivers loading, with no time yet."""
        return [
            encode.kernel_record(
                0, group, _LOAD if group == _IMAGE else _START, payload, header="system", version=3
            )
            for group, payload in _entries((LABWEB, LABFILTER), (SERVER,), self.server_threads())
        ]


def _entries(
    drivers: Sequence[Image], programs: Sequence[Image], threads: list[Thread]
) -> list[tuple[int, bytes]]:
    """The group and the payload of a record for each process, thread and image."""
    entries, images = [], list(drivers)
    for program in programs:
        name = program.path.rpartition("\\")[2]
        entries.append((_PROCESS, encode.process_payload(program.pid, name, command_line=name)))
        images += [program, NTDLL._replace(pid=program.pid)]
    entries += [
        (_THREAD, encode.thread_payload(t.pid, t.tid, start_address=t.code.routine, name=t.name))
        for t in threads
    ]
    return entries + [(_IMAGE, encode.image_payload(i.path, i.base, i.size, pid=i.pid)) for i in images]
