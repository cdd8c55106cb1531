"""Processes, threads and loaded images. Windows reuses IDs and addresses, so every lookup takes an event."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np

from decoders.base.arrays import Array, find, groups, latest, take
from decoders.base.tables import array_record
from decoders.schemas.model import EventSchema
from navigator.base.ownership import Owner, cached_on_owner
from navigator.index.payloads import Payloads
from navigator.index.scan_layer import ScanLayer
from navigator.index.store import Input, Layer
from navigator.system.descriptions import as_integer, descriptions, file_name
from navigator.system.methods import Methods, MethodsLayer, ProcessEdges, find_methods, has_methods
from navigator.system.processes import described_processes
from navigator.system.threads import Threads, find_threads, thread_numbers

_END = 2**31 - 1

_NAMED = np.dtype([("machine", np.uint16), ("id", np.uint32), ("row", np.int32), ("name", np.int32)])
_IMAGE = np.dtype(
    [
        ("machine", np.uint16),
        ("pid", np.uint32),  # 0 for the kernel's
        ("base", np.uint64),
        ("size", np.uint64),
        ("loaded", np.int32),  # rows
        ("unloaded", np.int32),
        ("row", np.int32),  # of a record that describes it
        ("module", np.int32),
    ]
)
_IMAGE_FIELDS = ("ImageBase", "ImageSize", "FileName")
_UNLOADED, _MODULE = map(list(_IMAGE.fields or ()).index, ("unloaded", "module"))


@dataclass(frozen=True)
class Pdb:
    name: str
    guid: str
    age: int


@array_record
class NamesLayer(Layer):
    suffix = "names"
    needs = (ScanLayer, Input.SCHEMAS)

    processes: Array
    """Like `threads`, a _NAMED row for each time that an ID gets a name."""
    process_names: list[str]
    threads: Array
    thread_names: list[str]


@array_record
class ImagesLayer(Layer):
    suffix = "images"
    needs = (ScanLayer, Input.SCHEMAS)

    images: Array
    modules: list[str]


@array_record
class PdbsLayer(Layer):
    suffix = "pdbs"
    needs = (ImagesLayer,)

    images: Array
    """Ascending: the images whose symbol file the trace names."""
    pdbs: list[Pdb]


class Inventory(Owner):
    def __init__(self, payloads: Payloads) -> None:
        self.timeline, self._payloads = payloads.timeline, payloads
        self.thread_name = lru_cache(maxsize=1024)(self._thread_name)

    # Each table is built when first asked for: linking needs only the images, and only symbols the PDBs.

    @property
    def _names(self) -> NamesLayer:
        return self._payloads.layers.get(NamesLayer, lambda: _names(self._payloads))

    @property
    def _images(self) -> ImagesLayer:
        return self._payloads.layers.get(ImagesLayer, lambda: _images(self._payloads))

    @property
    def _pdbs(self) -> PdbsLayer:
        return self._payloads.layers.get(PdbsLayer, lambda: _pdbs(self._payloads, self.images))

    @property
    def process_names(self) -> list[str]:
        return self._names.process_names

    @property
    def modules(self) -> list[str]:
        """File names in lower case."""
        return self._images.modules

    @property
    def has_images(self) -> bool:
        """Whether some event describes an image. That needs no reading."""
        is_record = self._payloads.types_where(partial(_describes, "Image/", _IMAGE_FIELDS))
        return bool(self.timeline.type_counts[is_record].any())

    @property
    def images(self) -> Array:
        return self._images.images

    @property
    @cached_on_owner
    def methods(self) -> Methods | None:
        """Those of .NET, if the trace describes any."""
        if not has_methods(self.timeline):
            return None
        return Methods(
            self.timeline, self._payloads.layers.get(MethodsLayer, lambda: _methods(self._payloads))
        )

    def process(self, rows: Array, pids: Array | None = None) -> Array:
        """Each event's process, or that of `pids` at its time: an index into `process_names`, or -1."""
        return self._lookup(self._names.processes, self.timeline.pid[rows] if pids is None else pids, rows)

    def events_of_processes(self, wanted: Array) -> Array:
        """A mask of the events of the processes for which `wanted`, by `process_names`, is true."""
        table, pid = self._names.processes, self.timeline.pid
        passing = wanted.astype(np.bool_)[table["name"]]
        pids = np.unique(table["id"][passing])
        selected = pid.is_in(pids)
        # Only an ID that another process had too needs a look at each event's time.
        unsure = pids if self.timeline.machines > 1 else np.intersect1d(pids, table["id"][~passing])
        if len(unsure):
            rows = np.flatnonzero(pid.is_in(unsure))
            selected[rows] = take(wanted, self.process(rows), False)
        return selected

    def process_name(self, row: int) -> str | None:
        number = int(self.process(np.array([row]))[0])
        return self.process_names[number] if number >= 0 else None

    @property
    @cached_on_owner
    def threads(self) -> Threads:
        return find_threads(self.timeline)

    def thread(self, rows: Array, tids: Array | None = None) -> Array:
        """Each event's thread, or that of `tids` at its time: a row of `threads`, or -1."""
        return thread_numbers(
            self.timeline, self.threads, self.timeline.tid[rows] if tids is None else tids, rows
        )

    def _thread_name(self, row: int) -> str | None:
        rows = np.array([row])
        number = int(self._lookup(self._names.threads, self.timeline.tid[rows], rows)[0])
        return (self._names.thread_names[number] or None) if number >= 0 else None

    @cached_property
    def process_of_thread(self) -> Array:
        """By row of `threads`: an index into `process_names`, or -1."""
        threads = self.threads
        return self._lookup(self._names.processes, threads.pid, threads.since_row, threads.machine)

    @cached_property
    def name_of_thread(self) -> list[str | None]:
        """By row of `threads`: the last name that it had."""
        threads = self.threads
        is_reused = (np.diff(threads.tid, append=0) == 0) & (np.diff(threads.machine, append=-1) == 0)
        last_rows = np.where(is_reused, np.roll(threads.since_row, -1) - 1, _END)
        numbers = self._lookup(self._names.threads, threads.tid, last_rows, threads.machine, or_next=False)
        names = [*self._names.thread_names, ""]
        return [names[number] or None for number in numbers.tolist()]

    def _lookup(
        self, table: Array, ids: Array, rows: Array, machines: Array | None = None, *, or_next: bool = True
    ) -> Array:
        names = np.full(len(rows), -1, np.int32)
        for machine, at in groups(self.timeline.machine(rows) if machines is None else machines):
            own = table[table["machine"] == machine]
            names[at] = take(own["name"], latest(own["id"], own["row"], ids[at], rows[at], or_next=or_next))
        return names

    def image(self, addresses: Array, rows: Array) -> Array:
        """The row of `images` that held each address in each event's process or the kernel, or -1."""
        addresses = addresses.astype(np.uint64, copy=False)
        found = np.full(len(rows), -1, np.int32)
        machines = self.timeline.machine(rows) << 32
        for kernel in (True, False):
            left = np.flatnonzero(found < 0)
            for space, at in groups(
                machines[left] if kernel else machines[left] | self.timeline.pid[rows[left]]
            ):
                if space in self._spaces:
                    found[left[at]] = self._search(self._spaces[space], addresses[left[at]], rows[left[at]])
        return found

    def module(self, images: Array) -> Array:
        """For rows of `images`: indexes into `modules`, or -1."""
        return take(self.images["module"], images)

    def pdb(self, image: int) -> Pdb | None:
        """What the trace says of an image's symbols."""
        at = int(find(self._pdbs.images, np.array([image]))[0])
        return self._pdbs.pdbs[at] if at >= 0 else None

    @cached_property
    def _spaces(self) -> dict[int, Array]:
        """Each address space's images, by base."""
        keys = self.images["machine"].astype(np.int64) << 32 | self.images["pid"]
        return {key: at[np.argsort(self.images["base"][at], kind="stable")] for key, at in groups(keys)}

    def _search(self, numbers: Array, addresses: Array, rows: Array) -> Array:
        """Steps down from the nearest base, while some image at or below could still reach the address."""
        base, size, loaded, unloaded = (
            self.images[name][numbers] for name in ("base", "size", "loaded", "unloaded")
        )
        end = base + size
        reach = np.maximum.accumulate(end)
        found = np.full(len(rows), -1, np.int32)
        left, at = np.arange(len(rows)), np.searchsorted(base, addresses, side="right") - 1
        while len(left):
            possible = (at >= 0) & (addresses[left] < reach[at])
            left, at = left[possible], at[possible]
            hit = (addresses[left] < end[at]) & (loaded[at] <= rows[left]) & (rows[left] <= unloaded[at])
            found[left[hit]] = numbers[at[hit]]
            left, at = left[~hit], at[~hit] - 1
        return found


def _describes(prefix: str, needed: tuple[str, ...], schema: EventSchema) -> bool:
    is_kernels = schema.is_kernel or schema.provider_name == "KernelTraceControl"
    return is_kernels and schema.name.startswith(prefix) and all(name in schema.paths for name in needed)


def _events(payloads: Payloads, prefix: str, *needed: str) -> list[tuple[int, int, str, dict[str, Any]]]:
    """Row, machine, name less the prefix, and fields of the events that describe something, in time order."""
    needed_names = set(needed)
    return [
        (row, machine, schema.name.removeprefix(prefix), fields)
        for row, machine, schema, fields in descriptions(payloads, partial(_describes, prefix, needed))
        if fields.keys() >= needed_names
    ]


def _names(payloads: Payloads) -> NamesLayer:
    described = described_processes(payloads)
    own, processes = described.processes, dict[str, int]()
    process_rows = [
        (
            own.machine[number],
            own.pid[number],
            own.since_row[number],
            processes.setdefault(name, len(processes)),
        )
        for number, name in enumerate(described.names)
        if name
    ]
    threads: dict[str, int] = {}
    thread_rows = [
        (
            machine,
            as_integer(fields["ThreadId"]),
            row,
            threads.setdefault(fields.get("ThreadName", ""), len(threads)),
        )
        for row, machine, what, fields in _events(payloads, "Thread/", "ProcessId", "ThreadId")
        # A start with no name still ends the claim of an earlier thread with this ID.
        if fields.get("ThreadName") or what == "Start"
    ]
    return NamesLayer(
        np.array(process_rows, _NAMED), list(processes), np.array(thread_rows, _NAMED), list(threads)
    )


def _methods(payloads: Payloads) -> MethodsLayer:
    edges = [
        (as_integer(fields["ProcessId"]), row)
        for row, _, what, fields in _events(payloads, "Process/", "ProcessId")
        if what in ("Start", "Stop")
    ]
    pids, rows = np.array(edges, np.int64).reshape(-1, 2).T
    return find_methods(payloads.timeline, ProcessEdges(pids, rows), _module_name)


def _module_name(path: str) -> str:
    return file_name(path).lower()


def _space(fields: dict[str, Any]) -> int:
    pid = as_integer(fields["ProcessId"])
    return 0 if pid == 4 and as_integer(fields["ImageBase"]) >> 31 else pid


def _images(payloads: Payloads) -> ImagesLayer:
    modules: dict[str, int] = {}
    images: list[list[int]] = []
    live: dict[tuple[int, ...], int] = {}
    vacated: dict[tuple[int, ...], int] = defaultdict(int)
    module_name = cache(_module_name)
    for row, machine, what, fields in _events(payloads, "Image/", *_IMAGE_FIELDS):
        if "ProcessId" not in fields:  # Version 0 names its process only in its header.
            fields = {"ProcessId": int(payloads.timeline.pid[row]), **fields}
        place = (machine, _space(fields), as_integer(fields["ImageBase"]))
        module = modules.setdefault(module_name(fields["FileName"]), len(modules))
        if place in live and images[live[place]][_MODULE] != module:
            images[live.pop(place)][_UNLOADED] = vacated[place] = row
        if place not in live:
            # Only a load says when an image arrived: the other records describe one that was there already.
            live[place] = len(images)
            loaded = row if what == "Load" else vacated[place]
            images.append([*place, as_integer(fields["ImageSize"]), loaded, _END, row, module])
        if what == "Unload":
            images[live.pop(place)][_UNLOADED] = vacated[place] = row
    return ImagesLayer(np.array([tuple(image) for image in images], _IMAGE), list(modules))


def _pdbs(payloads: Payloads, images: Array) -> PdbsLayer:
    """Merging logs an image's identity beside each record of the image, so the nearest in time is its own."""
    by_place = defaultdict(list)
    needed = ("ImageBase", "ProcessId", "GuidSig", "Age", "PdbFileName")
    for row, machine, _, fields in _events(payloads, "ImageID/DbgID_RSDS", *needed):
        identity = Pdb(fields["PdbFileName"], fields["GuidSig"], as_integer(fields["Age"]))
        by_place[machine, _space(fields), as_integer(fields["ImageBase"])].append((row, identity))
    found = {
        number: min(by_place[machine, pid, base], key=lambda entry: abs(entry[0] - row))[1]
        for number, (machine, pid, base, _, _, _, row, _) in enumerate(images.tolist())
        if (machine, pid, base) in by_place
    }
    return PdbsLayer(np.array(list(found), np.int32), list(found.values()))
