"""A capture profile for the Windows Performance Recorder, and the command lines that record with it."""

from __future__ import annotations

import hashlib
import os
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from xml.etree import ElementTree

from decoders.base.errors import UsageError

KERNEL_FLAGS = {
    # WPR keyword: xperf flag
    "ProcessThread": "PROC_THREAD",
    "Loader": "LOADER",
    "Interrupt": "INTERRUPT",
    "DPC": "DPC",
    "WDFInterrupt": "WDF_INTERRUPT",
    "WDFDPC": "WDF_DPC",
    "CSwitch": "CSWITCH",
    "ReadyThread": "DISPATCHER",
    "SampledProfile": "PROFILE",
}
PERF_DPC_QUEUE = 0x20040000
"""Makes `queued` links exact. WPR gets it as a mask, since its documentation lacks the name `DPCQueue`."""
XPERF_DPC_QUEUE = "DPC_QUEUE"

_NAME_HASH_PREFIX = bytes.fromhex("482c2db2c39047c887f81a15bfc130fb")
_REGISTERED_PREFIX = "microsoft-windows-"
_GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LEVELS = {"critical": 1, "error": 2, "warning": 3, "info": 4, "verbose": 5}
_ALL_KEYWORDS, _ALL_LEVELS = 2**64 - 1, 255
_BUFFER_KB, _BUFFERS = 1024, 128
_LIVE_BUFFER_KB = 64
"""A flush writes a whole buffer for each CPU, however little is in it."""
_FORM = "NAME_OR_GUID[:KEYWORDS[:LEVEL[:stack]]]"


@dataclass(frozen=True)
class Provider:
    label: str
    """As the user wrote it."""
    target: str
    """What Windows is asked for: a GUID, or a registered name."""
    keywords: int
    level: int
    stack: bool = False
    rundown: int = 0
    """The keywords with which it is asked for its state when the capture starts."""


_TCB, _SEND_PATH, _RECEIVE_PATH, _CONNECT_PATH, _CLOSE_PATH = 0x4, 1 << 32, 1 << 33, 1 << 34, 1 << 36
NETWORK_PROVIDERS = (
    # Only the verbose level has a send's completion. The rundown names the connections that are open already.
    Provider(
        "Microsoft-Windows-TCPIP",
        "2f07e2ee-15db-40f1-90ef-9d7ba282188a",
        _TCB | _SEND_PATH | _RECEIVE_PATH | _CONNECT_PATH | _CLOSE_PATH,
        _LEVELS["verbose"],
        rundown=_TCB | _CONNECT_PATH,
    ),
    # Datagram and stream sockets, from Winsock and from the transport, on the fast path and buffered.
    Provider(
        "Microsoft-Windows-Winsock-AFD", "e53c6823-7bb8-44bb-90dc-3f86090d48a6", 0x3F, _LEVELS["verbose"]
    ),
    # Requests, responses and connections.
    Provider("Microsoft-Windows-HttpService", "dd5ef90a-6398-47a4-ad34-4dcecdef795f", 0x16, _LEVELS["info"]),
    # IPv4 and IPv6.
    Provider(
        "Microsoft-Windows-Kernel-Network", "7dd42a49-5329-4832-8dfd-43d979153a88", 0x30, _LEVELS["info"]
    ),
)


def name_guid(name: str) -> str:
    """The GUID that TraceLogging and EventSource derive from a provider's name."""
    # Windows maps case a character at a time, so ß stays as it is.
    upper = "".join(c.upper() if len(c.upper()) == 1 else c for c in name)
    data = _NAME_HASH_PREFIX + upper.encode("utf-16-be")
    digest = bytearray(hashlib.sha1(data, usedforsecurity=False).digest()[:16])
    digest[7] = digest[7] & 0x0F | 0x50
    return str(uuid.UUID(bytes_le=bytes(digest)))


def parse_provider(text: str) -> Provider:
    label, keywords, level, stack, *rest = [part.strip() for part in (text + ":::").split(":")]
    if any(rest) or stack.strip("'").lower() not in ("", "stack"):
        raise UsageError(f"{text!r} is not a provider: write {_FORM}")
    return Provider(
        label,
        _target(label),
        _number(keywords, _ALL_KEYWORDS, "a keyword mask such as 0x1F"),
        _LEVELS.get(level.lower()) or _number(level, _ALL_LEVELS, f"a level: 1 to 255, {', '.join(_LEVELS)}"),
        bool(stack),
    )


def _target(label: str) -> str:
    if _GUID.fullmatch(bare := label.strip("{}#")):
        return bare.lower()
    if "{" in label or re.match(r"[0-9a-f]{7,9}-[0-9a-f]{3,5}-", bare, re.IGNORECASE):
        raise UsageError(f"{label!r} is not a whole GUID")
    if not re.fullmatch(r"\*?\w[\w .-]*", label):
        raise UsageError(f"{label!r} is not a provider's name: write {_FORM}")
    # Windows' own manifest providers have arbitrary GUIDs, which WPR and xperf look up by name.
    return label if label.lower().startswith(_REGISTERED_PREFIX) else name_guid(label.removeprefix("*"))


def _number(text: str, most: int, what: str) -> int:
    """An empty text, and zero as in ETW, mean `most`."""
    try:
        value = int(text or "0", 16 if text.lower().startswith("0x") else 10)
    except ValueError:
        value = -1
    if not 0 <= value <= most:
        raise UsageError(f"{text!r} is not {what}")
    return value or most


def _parsed(providers: Sequence[str], name: str, network: bool) -> list[Provider]:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise UsageError(f"a profile's name has only letters, digits, - and _, unlike {name!r}")
    found: dict[str, Provider] = {}
    for provider in map(parse_provider, providers):
        if found.setdefault(provider.target.lower(), provider) is not provider:
            raise UsageError(f"{provider.label} is named twice; give it once, with all its keywords")
    for layer in NETWORK_PROVIDERS if network else ():
        # The user's own keywords and level win, whether they gave the name or the GUID.
        key = layer.label.lower() if layer.label.lower() in found else layer.target
        found[key] = replace(found.get(key, layer), rundown=layer.rundown)
    return list(found.values())


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})


def wprp(providers: Sequence[str], *, name: str = "etwnav", network: bool = False) -> str:
    """The text of a .wprp file. Its schema orders collectors, providers and profiles, system ones first."""
    parsed = _parsed(providers, name, network)
    root = ElementTree.Element("WindowsPerformanceRecorder", Version="1.0")
    profiles = _add(root, "Profiles")
    collectors = [_add(profiles, "SystemCollector", Id="SystemCollector", Name="NT Kernel Logger")]
    if parsed:
        collectors.append(_add(profiles, "EventCollector", Id="EventCollector", Name=name))
    for collector in collectors:
        _add(collector, "BufferSize", Value=_BUFFER_KB)
        _add(collector, "Buffers", Value=_BUFFERS)

    system = _add(profiles, "SystemProvider", Id="Kernel")
    keywords = _add(system, "Keywords")
    for keyword in KERNEL_FLAGS:
        _add(keywords, "Keyword", Value=keyword)
    _add(keywords, "CustomKeyword", Value=f"0x{PERF_DPC_QUEUE:08X}")
    _add(_add(system, "Stacks"), "Stack", Value="SampledProfile")

    ids = [f"P{n}_{re.sub(r'[^A-Za-z0-9.-]', '', provider.label)}" for n, provider in enumerate(parsed, 1)]
    for provider, own_id in zip(parsed, ids, strict=True):
        # A driver's events are dropped unless the session's buffers are nonpaged.
        options = {"Level": provider.level, "NonPagedMemory": "true", "Stack": str(provider.stack).lower()}
        element = _add(profiles, "EventProvider", Id=own_id, Name=provider.target, **options)
        _add(_add(element, "Keywords"), "Keyword", Value=f"0x{provider.keywords:X}")
        if provider.rundown:
            _add(_add(element, "CaptureStateOnStart"), "Keyword", Value=f"0x{provider.rundown:X}")

    for mode in ("File", "Memory"):
        details = {"Description": "Activities, interrupts, DPCs and threads", "LoggingMode": mode}
        profile = _add(
            profiles, "Profile", Id=f"{name}.Verbose.{mode}", Name=name, DetailLevel="Verbose", **details
        )
        used = _add(profile, "Collectors")
        _add(_add(used, "SystemCollectorId", Value="SystemCollector"), "SystemProviderId", Value="Kernel")
        if parsed:
            listed = _add(_add(used, "EventCollectorId", Value="EventCollector"), "EventProviders")
            for own_id in ids:
                _add(listed, "EventProviderId", Value=own_id)

    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def command_lines(
    providers: Sequence[str], path: str | os.PathLike[str], *, name: str = "etwnav", network: bool = False
) -> list[str]:
    """Start and stop with wpr and the profile at `path`, then the same with xperf. For cmd and PowerShell.

    With `network`, pktmon runs inside each of the two, and an empty line parts them.
    """
    parsed = _parsed(providers, name, network)
    xperf, xperf_stop = _xperf_lines(parsed, name, _buffers(_BUFFER_KB), _buffers(_BUFFER_KB))
    wpr, wpr_stop = f'wpr -start "{os.fspath(path)}!{name}" -filemode', "wpr -stop trace.etl"
    if not network:
        return [wpr, wpr_stop, xperf, xperf_stop]

    # pktmon records only frames and drops: its reference has no option that asks a provider for its state.
    pktmon = [
        "pktmon start --capture --comp all --type all --pkt-size 128 --file-name packets.etl",
        "pktmon stop",
    ]
    both = "etwnav trace.etl packets.etl"
    return [wpr, *pktmon, wpr_stop, both, "", xperf, *_rundown_lines(parsed, name), *pktmon, xperf_stop, both]


def live_lines(providers: Sequence[str], *, name: str = "etwnav", network: bool = False) -> list[str]:
    """Start a capture that flushes every second, follow it, and stop it."""
    parsed = _parsed(providers, name, network)
    files = ["kernel.etl", *([f"{name}.etl"] if parsed else [])]
    kernel, user = (f"{_buffers(_LIVE_BUFFER_KB)} -FlushTimer 1 -f {file}" for file in (files[0], files[-1]))
    start, stop = _xperf_lines(parsed, name, kernel, user)
    return [start, *_rundown_lines(parsed, name), f"etwnav --follow {' '.join(files)}", stop]


def _buffers(size_kb: int) -> str:
    count = _BUFFERS * _BUFFER_KB // size_kb
    return f"-BufferSize {size_kb} -MinBuffers {count} -MaxBuffers {count}"


def _xperf_lines(
    parsed: Sequence[Provider], name: str, kernel_options: str, user_options: str
) -> tuple[str, str]:
    specs = [
        f"{provider.target}:0x{provider.keywords:X}:{provider.level}" + (":'stack'" if provider.stack else "")
        for provider in parsed
    ]
    flags = "+".join([*KERNEL_FLAGS.values(), XPERF_DPC_QUEUE])
    start = f"xperf -on {flags} -stackwalk Profile {kernel_options}"
    if not specs:
        return start, "xperf -d trace.etl"
    return (
        f'{start} -start {name} -on "{"+".join(specs)}" {user_options}',
        f"xperf -stop {name} -stop -d trace.etl",
    )


def _rundown_lines(parsed: Sequence[Provider], name: str) -> list[str]:
    asked = [f"{p.target}:0x{p.keywords | p.rundown:X}:{p.level}" for p in parsed if p.rundown]
    return [f"xperf -capturestate {name} {spec}" for spec in asked]
