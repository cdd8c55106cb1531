"""Words about connections."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from navigator.system.network.building import network_of, network_types
from navigator.system.network.layer import PROTOCOL_NAMES, NetworkLayer
from navigator.system.packets.texts import no_packets_reason
from navigator.system.system import System


def no_connections_reason(system: System) -> str | None:
    """None if the trace has some."""
    if not network_types(system.payloads).any():
        advice = "this trace has no network events: etwnav profile --network prints how to capture them"
        return no_packets_reason(system) or advice
    if not len(network_of(system.payloads).connections):
        return "none of this trace's network events is of a TCP or UDP connection whose ends it gives"
    return None


def owner_names(system: System, network: NetworkLayer, connections: Array) -> list[str | None]:
    pids, names = network.connections.pid[connections], system.inventory.process_names
    processes = system.inventory.process(network.connections.pid_row[connections], pids)
    return [
        None if not pid else names[process] if process >= 0 else f"pid {pid}"
        for pid, process in zip(pids.tolist(), processes.tolist(), strict=True)
    ]


def connection_text(system: System, connection: int) -> str:
    """Such as `tcp 10.0.0.7:80 ↔ 10.0.0.9:50000 w3wp.exe`."""
    network = network_of(system.payloads)
    known, (owner,) = network.connections, owner_names(system, network, np.array([connection]))
    local, remote = (network.end_text(int(ends[connection])) or "?" for ends in (known.local, known.remote))
    return f"{PROTOCOL_NAMES[known.protocol[connection]]} {local} ↔ {remote} {owner or ''}".rstrip()
