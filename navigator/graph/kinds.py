"""The kinds of node, link and span. Arrays store the position of a name in these tuples."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np

from decoders.base.arrays import Array
from decoders.base.errors import UsageError

# Node kinds from RULE_NODES on are those of rules, whose names the graph keeps.
NODE_KINDS = ("activity", "event", "isr", "dpc", "run")
ACTIVITY, EVENT, ISR, DPC, RUN = range(len(NODE_KINDS))
RULE_NODES = len(NODE_KINDS)
PACKET, FRAME = "packet", "frame"
"""The names of two such kinds: pktmon's sightings of one packet, and a frame of another capture."""

_USUAL_ORDER = ("queued", "readied", "ran-in")
_LINK_MODULES = sorted(path.stem for path in Path(__file__).with_name("links").glob("[!_.]*.py"))
KERNEL_LINK_KINDS = tuple(dict.fromkeys([*_USUAL_ORDER, *(name.replace("_", "-") for name in _LINK_MODULES)]))
"""One for each module in `links`. Those are not imported here, since they import most of the graph."""

NETWORK_LINK_KINDS = ("delivered", "sent", "reply", "acked", "retransmit")
LINK_KINDS = ("related", "rule", *KERNEL_LINK_KINDS, *NETWORK_LINK_KINDS)
DELIVERED, SENT, REPLY, ACKED, RETRANSMIT = map(LINK_KINDS.index, NETWORK_LINK_KINDS)
RELATED, RULE, QUEUED, READIED, RAN_IN = map(LINK_KINDS.index, ("related", "rule", *_USUAL_ORDER))
EVIDENCE = ("exact", "assumed", "inferred")

# A link's flags: its kind in as many low bits as the kinds need, its evidence in the next two, and then
# whether it is a return, and whether walks end at it. `Graph` reads them by name. A kernel must get them as
# arguments, since numba's cache would keep the values that it was compiled with.
EVIDENCE_SHIFT = (len(LINK_KINDS) - 1).bit_length()
KIND_BITS = (1 << EVIDENCE_SHIFT) - 1
EXACT, ASSUMED, INFERRED = (number << EVIDENCE_SHIFT for number in range(len(EVIDENCE)))
RETURN = 4 << EVIDENCE_SHIFT
ENDS_WALK = 2 * RETURN
"""Going on from such a link would join a whole connection. Going back, only a first step crosses it."""
FLAG_VALUES = 2 * ENDS_WALK
FLAGS_TYPE = np.min_scalar_type(FLAG_VALUES - 1)

# A set of link kinds is a Python integer, of any length, with a bit for each.
NETWORK_LINKS = sum(1 << LINK_KINDS.index(name) for name in NETWORK_LINK_KINDS)
BETWEEN_PACKETS = 1 << REPLY | 1 << ACKED | 1 << RETRANSMIT
LOGGED_LINKS = 1 << RELATED | 1 << RULE | NETWORK_LINKS
ALL_LINKS = (1 << len(LINK_KINDS)) - 1

STATUSES = ("ok", "linked", "no-stop", "no-start")
OK, LINKED, NO_STOP, NO_START = range(len(STATUSES))

START, STOP, SEND, RECEIVE = 1, 2, 9, 240
"""Opcodes."""


def is_directed(opcode: Array) -> Array:
    """Whether the opcode itself says which way a related ID points."""
    return np.isin(opcode, (START, STOP, SEND, RECEIVE))


def link_kind(flags: int) -> str:
    return LINK_KINDS[flags & KIND_BITS]


def link_evidence(flags: int) -> str:
    return EVIDENCE[flags >> EVIDENCE_SHIFT & 3]


@lru_cache(maxsize=64)
def flags_in(wanted: int) -> Array:
    """By the value of a link's flags: whether its kind is in this set."""
    found = np.array([wanted >> (flags & KIND_BITS) & 1 for flags in range(FLAG_VALUES)], np.bool_)
    found.flags.writeable = False
    return found


def link_set(names: str | Iterable[str]) -> int:
    """From names such as "related,ran-in" or "all"."""
    wanted = 0
    for name in names.split(",") if isinstance(names, str) else names:
        name = name.strip().lower()
        if name not in (*LINK_KINDS, "all"):
            raise UsageError(f"unknown link kind {name!r}; the kinds are {', '.join(LINK_KINDS)} and all")
        wanted |= ALL_LINKS if name == "all" else 1 << LINK_KINDS.index(name)
    return wanted
