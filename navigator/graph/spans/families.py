"""Which Start types go with which Stop types. Those that do are a family."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from decoders.base.arrays import Array
from decoders.schemas import builtin
from navigator.graph import kinds
from navigator.index.payloads import Payloads

_ENDINGS = "Start|Started|Starting|Stop|Stopped|Begin|End|Ended|Enter|Exit|Leave|Complete|Completed|Done"
_ENDING = re.compile(rf"(?<=[^_./ -])(?:[_./ -]?(?:{_ENDINGS})|[_./ -](?i:{_ENDINGS}))$")


@dataclass(frozen=True)
class Families:
    """All by type."""

    opcode: Array
    """Zero for kernel classes, whose opcodes 1 and 2 are logged by other threads than they describe."""
    family: Array
    """Types that are neither Starts nor Stops share the last number, which has no halves."""
    span_name: list[str]

    @property
    def count(self) -> int:
        return int(self.family.max()) + 1

    @property
    def small_type(self) -> type[np.signedinteger[Any]]:
        """For numbers by half, which are many. It has room for a few for each family."""
        return np.int16 if self.count < 1 << 12 else np.int32

    def having(self, opcode: int) -> Array:
        """By family: whether the trace has a type of it with this opcode."""
        return np.bincount(self.family[self.opcode == opcode], minlength=self.count) > 0


def find_families(payloads: Payloads) -> Families:
    types, schemas, counts = payloads.timeline.types, payloads.schemas, payloads.timeline.type_counts
    opcode = np.array(
        [
            kind.opcode if count and not schema.is_kernel else 0
            for kind, schema, count in zip(types, schemas, counts, strict=True)
        ]
    )
    by_task: dict[Hashable, list[int]] = defaultdict(list)
    for number in np.flatnonzero(np.isin(opcode, (kinds.START, kinds.STOP))).tolist():
        kind, schema = types[number], schemas[number]
        by_name = kind.tracelogging or (not kind.task and schema.source is not None)
        by_task[kind.provider, schema.span_name if by_name else kind.task].append(number)

    family, span_name = np.zeros(len(types), np.int32), [schema.span_name for schema in schemas]
    found = []
    for members in _join_one_sided(payloads, opcode, list(by_task.values())):
        found += _split_by_event_id(payloads, opcode, members)
    family[:] = len(found)
    for number, members in enumerate(found):
        family[members] = number
        # A manifest may describe only some events of a task, and a Start's name is the better one.
        best = min(members, key=lambda member: (schemas[member].source is None, opcode[member]))
        for member in members:
            # Built-in names are of operations, and one task can hold several.
            is_named_alone = schemas[member].source == builtin.SOURCE
            if (opcode[member] == kinds.STOP and not is_named_alone) or schemas[member].source is None:
                span_name[member] = schemas[best].span_name
    return Families(opcode, family, span_name)


def _join_one_sided(payloads: Payloads, opcode: Array, tasks: list[list[int]]) -> list[list[int]]:
    """Joins a task with only Starts to one with only Stops: `HashBegin` to `HashEnd`.

    Events with no task whose names do not tell, such as `Connect` and `Disconnect`, stay together.
    """
    types, schemas = payloads.timeline.types, payloads.schemas
    joined, by_stem = [], defaultdict[tuple[str, str], list[list[int]]](list)
    for members in tasks:
        if len(set(opcode[members])) > 1:
            joined.append(members)
            continue
        kind, schema = types[members[0]], schemas[members[0]]
        stem = _ENDING.sub("", schema.span_name)
        name_tells = kind.tracelogging or kind.task or _ENDING.search(schema.name)
        by_stem[kind.provider, stem if name_tells else ""].append(members)
    _join_longer_names(payloads, opcode, by_stem)
    for alike in by_stem.values():
        members = [member for task in alike for member in task]
        joined += [members] if len(set(opcode[members])) > 1 else alike
    return joined


def _join_longer_names(
    payloads: Payloads, opcode: Array, by_stem: dict[tuple[str, str], list[list[int]]]
) -> None:
    """`PresentHistoryDetailed` starts what `PresentHistory` stops, if both are about as frequent."""
    counts = payloads.timeline.type_counts

    def balance(name: tuple[str, str]) -> int:
        """The number of Starts, or minus that of Stops; zero for a name that has both."""
        members = [member for task in by_stem[name] for member in task]
        sides = set(opcode[members])
        return 0 if len(sides) > 1 else int(counts[members].sum()) * (1 if kinds.START in sides else -1)

    for name in sorted(by_stem):
        shorter = [
            (name[0], name[1][:end]) for end in range(len(name[1]) - 1, 0, -1) if name[1][end].isupper()
        ]
        for other in filter(by_stem.__contains__, shorter):
            if abs(balance(name)) >= 3 and 10 * abs(balance(name) + balance(other)) <= abs(balance(name)):
                by_stem[other] += by_stem.pop(name)
                break


def _split_by_event_id(payloads: Payloads, opcode: Array, members: list[int]) -> list[list[int]]:
    """One task can hold several operations. Each is then a Start with its Stop as the next event ID.

    That is only a habit, so in a real task the two must also be about as frequent.
    """
    types, counts = payloads.timeline.types, payloads.timeline.type_counts
    starts: dict[int, list[int]] = defaultdict(list)
    stops: dict[int, list[int]] = defaultdict(list)
    for member in members:
        (starts if opcode[member] == kinds.START else stops)[types[member].id].append(member)
    if len(starts) < 2 or len(stops) < 2:
        return [members]
    couples = []
    for event_id in starts:
        begun, ended = int(counts[starts[event_id]].sum()), int(counts[stops.get(event_id + 1, [])].sum())
        if ended and (not types[members[0]].task or abs(begun - ended) <= 1 + begun // 10):
            couples.append(starts[event_id] + stops[event_id + 1])
    coupled = {member for couple in couples for member in couple}
    rest = [member for member in members if member not in coupled]
    # What is left over must have partners of its own, or else it is another way to start or stop the others.
    if rest and len(set(opcode[rest])) < 2 and types[members[0]].task:
        return [members]
    return [*couples, rest] if rest else couples
