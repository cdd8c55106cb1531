"""Captured packets: the components that each one crossed, and where and why it was dropped."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array, find, ranges, sorted_with_order
from navigator.base.ownership import cached_on_owner
from navigator.base.series import texts_at
from navigator.graph.graph import Graph
from navigator.graph.packets import assumed_packets
from navigator.model import Model
from navigator.system.labels import merge_labels
from navigator.system.network.building import network_of
from navigator.system.packets import frames
from navigator.system.packets.texts import no_packets_reason

if TYPE_CHECKING:
    import polars as pl

_JOINED_BY_CONTENT = (
    "sightings were joined by content where Windows' packet IDs do not join them; "
    "those packets are a guess, and their evidence is 'assumed'"
)


def no_capture_reason(model: Model) -> str | None:
    """None if the trace has packets."""
    if any(map(frames.carries_frame, model.timeline.types)):
        return None
    advice = "this trace has no packets: capture them with pktmon, or with netsh trace start capture=yes"
    return no_packets_reason(model) or advice


@cached_on_owner
def _sightings(graph: Graph) -> tuple[Array, Array]:
    """Packet `n` has the entries `entries[offsets[n]:offsets[n + 1]]` of the network layer."""
    entries = np.flatnonzero(graph.network.packet_of >= 0)
    packets, order = sorted_with_order(graph.network.packet_of[entries])
    offsets = np.searchsorted(packets, np.arange(len(graph.network.packet_entry) + 1))
    return offsets, entries[order].astype(np.int32)


class Packets:
    """Those of which a mask selects any sighting, in time order. The methods take positions among them."""

    def __init__(self, model: Model, selected: Array | None) -> None:
        self.model, self.network, known = model, network_of(model.payloads), model.graph.network
        self.events = self.network.events
        self.numbers = np.arange(len(known.packet_entry))
        if selected is not None and len(self.numbers):
            seen = known.packet_of[selected[self.events.row]]
            self.numbers = np.flatnonzero(np.bincount(seen[seen >= 0]))
        self.entry, self.is_dropped = known.packet_entry[self.numbers], known.is_dropped[self.numbers]
        self.row, self.node = self.events.row[self.entry], known.packet_node[self.numbers]
        self.is_gathered = (self.node >= 0) & ~model.graph.is_network_step(self.node)
        """Whether the rule `packet` made it."""
        self.is_assumed = find(assumed_packets(model.graph), self.node) >= 0
        self.is_resent = find(known.resent_entries, self.entry) >= 0

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def evidence_remarks(self) -> list[str]:
        return [_JOINED_BY_CONTENT] if self.is_assumed.any() else []

    def evidence(self, at: Array) -> pl.Series:
        """Null for a frame that is not pktmon's."""
        return texts_at(["exact", "assumed"], np.where(self.is_gathered[at], self.is_assumed[at], -1))

    def counts(self, at: Array) -> Array:
        offsets, _ = _sightings(self.model.graph)
        return offsets[self.numbers[at] + 1] - offsets[self.numbers[at]]

    def sightings(self, at: Array) -> tuple[Array, Array]:
        """Packet after packet: whose each is, as a position in `at`, and its entry."""
        (offsets, entries), numbers = _sightings(self.model.graph), self.numbers[at]
        return np.repeat(np.arange(len(at)), self.counts(at)), entries[
            ranges(offsets[numbers], offsets[numbers + 1])
        ]

    def rows(self, at: Array) -> Array:
        return self.events.row[self.sightings(at)[1]]

    def duration_ns(self, at: Array) -> Array:
        (offsets, entries), time_ns = _sightings(self.model.graph), self.model.timeline.time_ns
        last = self.events.row[entries[offsets[self.numbers[at] + 1] - 1]]
        return time_ns[last] - time_ns[self.row[at]]  # type: ignore[no-any-return]

    def arrivals(self, at: Array) -> tuple[Array, Array, Array, list[str]]:
        """As `sightings`, for the first at each component on the way. Then its number among the names."""
        owners, entries = self.sightings(at)
        names = [place.component for place in self.network.places]
        components, names = merge_labels(self.events.place[entries], names)
        is_new = (np.diff(owners, prepend=-1) != 0) | (np.diff(components, prepend=-1) != 0)
        return owners[is_new], entries[is_new], components[is_new], names

    def paths(self, at: Array) -> pl.Series:
        import polars as pl

        owners, _, components, names = self.arrivals(at)
        table = pl.DataFrame({"owner": pl.Series(owners).set_sorted(), "path": texts_at(names, components)})
        return table.group_by("owner", maintain_order=True).agg("path")["path"]

    def drops(self, at: Array) -> pl.DataFrame:
        """A row for each packet, of nulls unless it was dropped.

        A packet counts once, at the first place, but keeps every reason that was given for its drop.
        """
        import polars as pl

        places, dropped = self.network.places, np.flatnonzero(self.is_dropped[at])
        owners, entries = self.sightings(at[dropped])
        place = self.events.place[entries]
        is_drop = np.array([bool(each.drop_reason) for each in places], np.bool_)[place]
        place, later = place[is_drop], pl.col("drop").unique(maintain_order=True).slice(1).str.join("; ")
        found = pl.DataFrame(
            {
                "owner": dropped[owners[is_drop]],
                "place": texts_at([each.component for each in places], place),
                "reason": texts_at([each.drop_reason for each in places], place),
                "drop": texts_at(list(map(str, places)), place),
                "rows": self.events.row[entries[is_drop]],
            }
        )
        found = found.group_by("owner").agg(pl.col("place", "reason", "drop").first(), "rows", later=later)
        found = found.with_columns(
            pl.concat_str(name, pl.col("later").replace("", None), separator="; ", ignore_nulls=True)
            for name in ("drop", "reason")
        )
        return pl.DataFrame({"owner": np.arange(len(at))}).join(found, "owner", "left", maintain_order="left")
