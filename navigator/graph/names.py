"""What nodes are called: their ids, short forms and names, and the way back from an id to its node."""

from __future__ import annotations

import re
import uuid
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array, take
from decoders.base.errors import UsageError
from decoders.schemas.values import dotnet_activity_path, guid_text
from navigator.base.ownership import Owner
from navigator.graph import kinds
from navigator.graph.graph import Graph
from navigator.graph.short_ids import ShortIds
from navigator.index.payloads import Payloads
from navigator.system.addresses import Addresses

if TYPE_CHECKING:
    import polars as pl

SHORT_MARK = "‥"
_SHORT = re.compile(rf"(?:{SHORT_MARK}|\.\.)?([0-9a-f]{{1,8}})(?:\.([a-z]+))?")
_INDEXED = re.compile(r"(?:(.+)@)?([0-9]{1,20})")
_START_SUFFIX = re.compile(r"(?<=.)([/_. ]?Start|[/_. ](?i:start))$")
_HEX_PAIRS = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)
_GUID_BYTE_ORDER = [3, 2, 1, 0, 5, 4, 7, 6, *range(8, 16)]


def parse_guid(text: str) -> tuple[int, int] | None:
    """The low and high word of a GUID in any letter case, with or without braces and hyphens."""
    digits = re.sub(r"0x|urn:uuid:|[-{}(),\s]", "", text.lower())
    if not re.fullmatch("[0-9a-f]{32}", digits):
        return None
    high, low = divmod(int.from_bytes(uuid.UUID(digits).bytes_le, "little"), 1 << 64)
    return low, high


def without_start(event_name: str) -> str:
    return _START_SUFFIX.sub("", event_name)


def guid_column(ids: Array, numbers: Array) -> pl.Series:
    """The text of each numbered ID, or null for -1."""
    import polars as pl

    # An ID comes several times in a stretch of events, and is spelled once.
    different, at = np.unique(numbers, return_inverse=True)
    present = different[different >= 0]
    text = np.full((len(present), 36), ord("-"), np.uint8)
    raw = ids.take(present, axis=0).view(np.uint8).reshape(-1, 16).take(_GUID_BYTE_ORDER, axis=1)
    digits = _HEX_PAIRS.take(raw).view(np.uint8).reshape(-1, 32)
    for hyphens, (start, stop) in enumerate(pairwise((0, 8, 12, 16, 20, 32))):
        text[:, start + hyphens : stop + hyphens] = digits[:, start:stop]
    texts = pl.Series(text.view("S36").ravel(), dtype=pl.Binary).cast(pl.String)
    return pl.concat([texts.clear(len(different) - len(present)), texts], rechunk=True).gather(at)


class Names(Owner):
    def __init__(self, graph: Graph, short_ids: ShortIds, payloads: Payloads, addresses: Addresses) -> None:
        self._graph, self._short_ids, self._payloads, self._addresses = graph, short_ids, payloads, addresses
        self._timeline = graph.timeline

    def guid(self, number: int) -> str:
        return guid_text(self._timeline.ids[number].tobytes())

    def id(self, node: int) -> str:
        """`GUID`, `GUID#2` or `KIND@INDEX`."""
        graph = self._graph
        if graph.kind[node] != kinds.ACTIVITY:
            return f"{graph.kind_names[graph.kind[node]]}@{self._timeline.index_of(graph.first[node])}"
        return self.guid(graph.id[node]) + self._lifetime(node)

    def ids(self, nodes: Array) -> pl.Series:
        """`id` of many nodes, null for -1."""
        import polars as pl

        graph = self._graph
        numbers, lifetimes = take(graph.id, nodes), take(graph.lifetime, nodes, 1)
        ids = guid_column(self._timeline.ids, numbers)
        if len(later := np.flatnonzero(lifetimes > 1)):
            ids.scatter(later, ids.gather(later) + "#" + pl.Series(lifetimes[later]).cast(pl.String))
        if len(other := np.flatnonzero((numbers < 0) & (nodes >= 0))):
            prefixes = pl.Series([f"{name}@" for name in graph.kind_names]).gather(graph.kind[nodes[other]])
            indexes = self._timeline.index_of(graph.first[nodes[other]])
            ids.scatter(other, prefixes + pl.Series(indexes).cast(pl.String))
        return ids

    def short(self, node: int) -> str:
        """What the screen shows, and `resolve` takes back."""
        graph = self._graph
        if graph.kind[node] != kinds.ACTIVITY:
            return self.id(node)
        return self.short_id(graph.id[node]) + self._lifetime(node)

    def short_id(self, number: int) -> str:
        return dotnet_activity_path(self.guid(number)) or SHORT_MARK + self._short_ids.text(number)

    def _lifetime(self, node: int) -> str:
        return f"#{self._graph.lifetime[node]}" if self._graph.lifetime[node] > 1 else ""

    @cached_property
    def _groups(self) -> tuple[list[str], list[Array]]:
        numbers: dict[str, int] = {}
        by_type = [without_start(schema.name) for schema in self._payloads.schemas]
        by_kind = ["", "", "ISR", "DPC", "Thread", *self._graph.kind_names[kinds.RULE_NODES :]]
        tables = [
            np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
            for names in (by_type, by_kind, ["", *self._graph.given_names])
        ]
        return list(numbers), tables

    @property
    def group_names(self) -> list[str]:
        return self._groups[0]

    def groups(self, nodes: Array) -> Array:
        """Equal numbers for like nodes, as indexes into `group_names`; -1 for an activity with no events."""
        graph, (by_type, by_kind, by_given_name) = self._graph, self._groups[1]
        found = np.where(graph.has_events(nodes), by_type[self._timeline.type[graph.first[nodes]]], -1)
        found = np.where(graph.kind[nodes] <= kinds.EVENT, found, by_kind[graph.kind[nodes]])
        given = graph.given_name[nodes]
        return np.where(given > 0, by_given_name[given], found)

    @cached_property
    def all_groups(self) -> Array:
        return self.groups(np.arange(len(self._graph)))

    def name(self, node: int) -> str | None:
        """After its span or first event; a kernel node after its routine or thread. None with no events."""
        return self.names(np.array([node]))[0]

    def names(self, nodes: Array) -> list[str | None]:
        graph, inventory = self._graph, self._addresses.inventory
        names = [self.group_names[group] if group >= 0 else None for group in self.groups(nodes).tolist()]
        routines: dict[tuple[int, int], str] = {}
        calls = graph.call_of(nodes)
        for at in np.flatnonzero(calls >= 0).tolist():
            call = calls[at]
            key = int(graph.call_routine[call]), int(graph.call_image[call])
            if key not in routines:
                routines[key] = self._addresses.text(key[0], int(graph.first[nodes[at]]))
            names[at] = f"{names[at]} {routines[key]}"
        runs = np.flatnonzero(graph.is_run(nodes))
        if len(runs):
            rows = graph.first[nodes[runs]]
            for at, tid, process in zip(
                runs.tolist(), self._timeline.tid[rows], inventory.process(rows), strict=True
            ):
                names[at] = (
                    f"Thread {tid} {inventory.process_names[process] if process >= 0 else ''}".rstrip()
                )
        return names

    def title(self, node: int) -> str:
        """Name and short form, for a line of text."""
        name = self.name(node) or "(no events)"
        if self._graph.is_kernel(node):
            return name
        return (
            self.short(node) if self._graph.kind[node] >= kinds.RULE_NODES else f"{name} {self.short(node)}"
        )

    def resolve(self, text: str | int) -> int:
        """The node that an id, a GUID (its first lifetime), a short form or an event's index means."""
        graph, text = self._graph, str(text).strip()
        match = _INDEXED.fullmatch(text)
        if not match:
            return self._lifetime_node(text)
        kind, index = match[1], int(match[2])
        row = self._timeline.row_with_index(index)
        if kind is None:
            if graph.node_at(row) < 0:
                raise UsageError(f"event {index} belongs to no activity")
            return graph.node_at(row)
        # An event usually defines the node that it belongs to, which saves looking through all of them.
        wanted, own = f"{kind}@{index}".casefold(), int(graph.node_of[row])
        if own >= 0 and self.id(own).casefold() == wanted:
            return own
        for node in np.flatnonzero(graph.first == row).tolist():
            if self.id(node).casefold() == wanted:
                return int(node)
        raise UsageError(f"there is no activity {text}")

    def _lifetime_node(self, text: str) -> int:
        name, _, lifetime = text.partition("#")
        nodes = np.flatnonzero(self._graph.id == self.id_number(name))
        if not len(nodes):
            raise UsageError(f"{name} is no activity: events log it, but it is a provider's GUID or all ones")
        number = int(lifetime) if re.fullmatch("[0-9]{1,10}", lifetime) else int(not lifetime)
        if not 1 <= number <= len(nodes):
            raise UsageError(f"{name} has no lifetime {lifetime}: it has {len(nodes)}")
        return int(nodes[number - 1])

    def id_number(self, text: str) -> int:
        """The row of the table of IDs that a GUID, a short form or a .NET path means."""
        ids = self._timeline.ids
        if words := parse_guid(text):
            found = np.flatnonzero(ids[:, 0] == words[0])
            found = found[ids[found, 1] == words[1]]
        elif text.startswith("//"):
            found = np.array([number for number in range(len(ids)) if self.short_id(number) == text])
        elif short := _SHORT.fullmatch(text.lower()):
            found = self._short_ids.matches(short[1], short[2] or "")
        else:
            raise UsageError(
                f"{text!r} is not an activity: give a GUID, a short form, KIND@INDEX or an event's index"
            )
        if not len(found):
            raise UsageError(f"there is no activity {text} in this trace")
        if len(found) > 1:
            raise UsageError(f"{text} could be any of {', '.join(self.guid(number) for number in found[:4])}")
        return int(found[0])
