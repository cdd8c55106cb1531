"""What was captured, and on what machine."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from decoders.base.arrays import groups
from navigator.base.units import counted, duration_text
from navigator.model import Model
from navigator.query.columns.time import utc_column
from navigator.report.phrases import listed
from navigator.report.profiler import PROFILER_PROVIDERS
from navigator.system import carried_marks
from navigator.system.capture import missing_capture
from navigator.system.scheduling import left_out

_SCHEDULER_FEATURES = {
    "switches": "context switches",
    "ready": "ReadyThread",
    "samples": "CPU samples",
    "stacks": "stacks",
    "dpc": "DPCs",
    "isr": "ISRs",
}
"""By their names in `missing_capture`."""
_KERNEL_FEATURES = {
    "processes": ("Process/",),
    "disk I/O": ("DiskIO/",),
    "file I/O": ("FileIO/Read", "FileIO/Write", "FileIO/Create", "FileIO/OperationEnd"),
    "hard faults": ("Memory/HardFault",),
    "TCP and UDP": ("TcpIp/", "UdpIp/"),
    "registry": ("Registry/",),
}
"""With the starts of their events' names."""
_UNTELLING = (
    "Windows Kernel",
    "KernelTraceControl",
    left_out.PROVIDER_NAME,
    carried_marks.PROVIDER_NAME,
    *PROFILER_PROVIDERS,
)
_UNSET_MODELS = ("system product name", "to be filled by o.e.m.")
_LISTED_PROVIDERS = 3
_ENABLED_BUILDS = 300
"""An enablement package raises the build by less, as from 26100 to 26200, and leaves BuildLab as it was."""


@dataclass(frozen=True)
class Machine:
    """A text is empty, and a number zero, where the trace does not give it."""

    name: str
    model: str
    cpus: int
    memory_mb: int
    windows: str
    """The product, such as `Windows 7 Home Premium`."""
    version: str

    @property
    def text(self) -> str:
        parts = [self.name, self.model, counted(self.cpus, "CPU")]
        parts += [f"{self.memory_mb / 1024:,.1f} GB".replace(".0 ", " ")] if self.memory_mb else []
        parts.append(f"{self.windows} ({self.version})" if self.windows else f"Windows {self.version}")
        return ", ".join(filter(None, parts))


@dataclass(frozen=True)
class Facts:
    machines: list[Machine]
    events: int
    start: str
    length_ns: int
    kernel: list[str]
    """The kernel's features that were captured."""
    missing: list[str]
    """Those that the analyses of threads and CPUs would use."""
    providers: list[tuple[str, int]]
    """With their events, most first."""

    @property
    def lines(self) -> list[tuple[str, str]]:
        """Labels and their texts."""
        names = [
            name.removeprefix("Microsoft-Windows-") for name, _ in self.providers if name not in _UNTELLING
        ]
        # A provider that is known only by its GUID tells nothing of what the trace is about.
        named = [name for name in names if not (len(name) == 36 and name.count("-") == 4)]
        if unnamed := len(names) - len(named):
            named.append(f"{counted(unnamed, 'provider')} with no name")
        kernel = f"Kernel: {', '.join(self.kernel)}." if self.kernel else ""
        lacks = f"No {listed(self.missing, 9).replace(' and ', ' or ')}." if self.missing else ""
        if len(self.missing) == len(_SCHEDULER_FEATURES):
            lacks = "No scheduler events or samples."
        captured = [
            f"{duration_text(self.length_ns)} from {self.start[:19].replace('T', ' ')} UTC.",
            f"{listed(named, _LISTED_PROVIDERS)}." if named else "",
            kernel,
            lacks,
        ]
        return [
            *(("Machine", machine.text) for machine in self.machines),
            ("Captured", " ".join(filter(None, captured))),
        ]


def facts_of(model: Model) -> Facts:
    timeline, schemas, missing = model.timeline, model.payloads.schemas, missing_capture(model)
    providers: Counter[str] = Counter()
    for schema, count in zip(schemas, timeline.type_counts.tolist(), strict=True):
        providers[schema.provider_name or schema.provider_guid] += count
    names = [schema.name for schema in schemas if schema.is_kernel]
    return Facts(
        _machines(model),
        len(timeline),
        utc_column(timeline.start_filetime, np.zeros(1, np.int64))[0],
        int(timeline.time_ns[-1]) - int(timeline.time_ns[0]),
        [
            *(text for name, text in _SCHEDULER_FEATURES.items() if name not in missing),
            *(text for text, starts in _KERNEL_FEATURES.items() if any(n.startswith(starts) for n in names)),
        ],
        [text for name, text in _SCHEDULER_FEATURES.items() if name in missing],
        providers.most_common(),
    )


def _machines(model: Model) -> list[Machine]:
    timeline, payloads = model.timeline, model.payloads
    fields: list[dict[str, Any]] = [{} for _ in range(timeline.machines)]
    for name in ("SystemConfig/CPU", "SystemConfig/Platform", "SysConfig/BuildInfo"):
        rows = timeline.rows_of_types(np.array([schema.name == name for schema in payloads.schemas]))
        for machine, at in groups(timeline.machine(rows)):
            fields[machine] |= payloads.event(int(rows[at[0]])).fields
    machines = []
    for number, own in enumerate(fields):
        header = timeline.files[timeline.machine_of_file.tolist().index(number)].header
        version, product = header.os_version, str(own.get("ProductName", ""))
        # Merging writes a new header, perhaps on another Windows, but keeps the record of the build.
        build = str(own.get("BuildLab", "")).partition(".")[0]
        if build.isdecimal() and not 0 <= header.build - int(build) < _ENABLED_BUILDS:
            version = f"build {build}"
        made = str(own.get("SystemProductName", "")).strip()
        machines.append(
            Machine(
                str(own.get("ComputerName", "")),
                "" if made.casefold() in _UNSET_MODELS else made,
                int(timeline.lane_starts[number + 1] - timeline.lane_starts[number]),
                own["MemSize"] if isinstance(own.get("MemSize"), int) else 0,
                product,
                version,
            )
        )
    return machines
