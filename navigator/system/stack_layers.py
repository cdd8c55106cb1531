"""The layer of the system that each type of event is from."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.etl.roles import DPC_ROLES, Role
from navigator.base.ownership import cached_on_owner
from navigator.index.payloads import Payloads
from navigator.system.labels import merge_labels
from navigator.system.network.layer import LAYER_NAMES, Source
from navigator.system.network.sockets import source_of
from navigator.system.packets.frames import carries_frame

_KERNEL_LAYERS = {
    Role.ISR: "interrupt",
    **dict.fromkeys((*DPC_ROLES, Role.DPC_ENQUEUE, Role.DPC_EXECUTE), "dpc"),
    **dict.fromkeys((Role.SWITCH, Role.READY), "thread"),
}
_PREFIXES = {Source.TCPIP: "TCPIP ", Source.AFD: "AFD "}
"""Both call their events `Send` and `Receive`."""


@cached_on_owner
def layer_names(payloads: Payloads) -> list[str | None]:
    """By type. None for a provider that is neither the kernel's scheduler nor a part of the network stack."""
    timeline, names = payloads.timeline, []
    for kind, schema, role in zip(timeline.types, payloads.schemas, timeline.role_of_type, strict=True):
        source = Source.PKTMON if carries_frame(kind) else source_of(schema)
        names.append(_KERNEL_LAYERS.get(role) if source is None else LAYER_NAMES[source])
    return names


@cached_on_owner
def step_labels(payloads: Payloads) -> tuple[list[str], Array]:
    """As `Payloads.labels`, with the provider before a name that two layers share."""
    labels, label_of_type = payloads.labels
    names = [
        _PREFIXES.get(source_of(schema) or Source.PKTMON, "") + labels[label]
        for schema, label in zip(payloads.schemas, label_of_type, strict=True)
    ]
    numbers, names = merge_labels(np.arange(len(names)), names)
    return names, numbers.astype(np.int64)
