"""What each connection carried. Where several sources tell of the same traffic, the largest count stands."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from decoders.base.arrays import Array, groups
from decoders.network.frames import TCP
from navigator.graph.network.streams import new_bytes, positions, streams_of
from navigator.system.labels import merge_labels
from navigator.system.network.layer import Action, Source
from navigator.tables.shared.packet_paths import Packets

_SENT, _RECEIVED = 0, 1
_KERNEL = (Source.KERNEL, Source.KERNEL_NETWORK)


class _Tally(NamedTuple):
    """Entries of the network layer, and what each adds. Entries of different `parts` are counted apart."""

    at: Array
    amounts: Array | int = 1
    parts: Array | int = 0


class Traffic:
    """Each array is by connection. A count is -1 where no source in the trace could give it."""

    def __init__(self, packets: Packets, entries: Array) -> None:
        """`entries` are the selected ones that have a connection."""
        events, timeline = packets.events, packets.model.timeline
        self._events, self._count = events, len(packets.network.connections)
        sessions, _ = merge_labels(
            np.arange(len(timeline.files)), [file.header.session for file in timeline.files]
        )
        self._session_of_file, self._file = sessions.astype(np.int64), timeline.file
        logged = entries[~events.is_frame[entries]]
        self._by_kind = {
            key: logged[at] for key, at in groups(_kinds(events.source[logged], events.action[logged]))
        }
        self._kinds_in_trace = (
            np.bincount(_kinds(events.source, events.action), minlength=_kinds(len(Source), 0)) > 0
        )
        self.sources = np.zeros((len(Source), self._count), np.bool_)
        """Whether each source has a selected event of it."""
        self.sources[events.source[entries], events.connection[entries]] = True
        self.is_assumed = np.zeros(self._count, np.bool_)
        """Whether a count is a guess: TCPIP's or AFD's bytes, unlogged retransmits, or joined sightings."""

        is_connected = events.connection[packets.entry] >= 0
        seen, dropped = packets.entry[is_connected], packets.entry[is_connected & packets.is_dropped]
        has_frames = self.sources[Source.PKTMON] | self.sources[Source.NDIS]
        self._count_bytes(packets.entry[is_connected & ~packets.is_dropped], has_frames)

        is_captured = bool(len(packets.model.graph.network.packet_entry))
        self.packets = self._both_ways([_Tally(seen, parts=events.source[seen])], is_captured)
        told = self._logged((Source.TCPIP, Source.AFD), Action.DROP)
        self.drops = self._both_ways(
            [_Tally(dropped), _Tally(told.at, events.size[told.at], told.parts)],
            is_captured | self._could_tell((Source.TCPIP, Source.AFD), Action.DROP),
        )
        resent = packets.model.graph.network.resent_entries
        resent = resent[np.isin(resent, np.r_[seen, logged], kind="table")]
        told_of = [
            self._logged((*_KERNEL, Source.TCPIP), Action.RETRANSMIT),
            self._logged((Source.TCPIP,), Action.TIMEOUT),
        ]
        self.retransmits = self._both_ways(
            [_Tally(resent, parts=events.source[resent]), *told_of],
            np.asarray(self.sources[: Source.AFD].any(axis=0)),
        )
        self.is_assumed |= self.retransmits > self._both_ways(told_of, is_known=True)
        self.is_assumed[events.connection[packets.entry[is_connected & packets.is_assumed]]] = True
        self.requests = self._both_ways(
            [self._logged((Source.HTTP,), Action.REQUEST)], self.sources[Source.HTTP]
        )

    def _count_bytes(self, carried: Array, has_frames: Array) -> None:
        """AFD counts only where nothing else does, since a program can read the same bytes twice."""
        events = self._events
        segments = self._logged((Source.TCPIP,), Action.SEGMENT)
        measured = self._largest([*self._of_segments(carried, events.place[carried]), self._moved(_KERNEL)])
        read = self._largest(
            self._of_segments(segments.at, np.broadcast_to(segments.parts, len(segments.at)))
        )
        has_measure = has_frames | self._could_tell(_KERNEL, Action.SENT, Action.RECEIVE)
        is_known = has_measure | self._could_tell((Source.TCPIP,), Action.SEGMENT)
        found = np.where(
            is_known[:, None], np.maximum(measured, read), self._largest([self._moved((Source.AFD,))])
        )
        self.is_assumed |= (found > measured).any(axis=1)
        found[~(is_known | self._could_tell((Source.AFD,), Action.SENT, Action.RECEIVE))] = -1
        self.bytes_sent, self.bytes_received = found[:, _SENT], found[:, _RECEIVED]

    def _of_segments(self, at: Array, parts: Array) -> list[_Tally]:
        """TCP's bytes count once by their sequence numbers. Nothing tells a datagram from its copy."""
        events = self._events
        is_tcp, has_data = events.protocol[at] == TCP, events.size[at] > 0
        tcp, udp = at[is_tcp & has_data], at[~is_tcp]
        start = positions(streams_of(events, tcp), events.seq[tcp])
        return [
            _Tally(tcp, new_bytes(start, start + events.size[tcp])),
            _Tally(udp, events.size[udp], parts[~is_tcp]),
        ]

    def _moved(self, sources: Iterable[Source]) -> _Tally:
        tally = self._logged(sources, Action.SENT, Action.RECEIVE)
        return tally._replace(amounts=self._events.size[tally.at])

    def _logged(self, sources: Iterable[Source], *actions: Action) -> _Tally:
        """Two sessions that run together may each log the same event."""
        none = np.zeros(0, np.int64)
        at = np.sort(
            np.concatenate([self._by_kind.get(_kinds(s, a), none) for s in sources for a in actions])
        )
        session = self._session_of_file[self._file[self._events.row[at]]]
        return _Tally(at, parts=session * len(Source) + self._events.source[at])

    def _could_tell(self, sources: Iterable[Source], *actions: Action) -> Array:
        """Whether a connection has a source that logs such events in this trace."""
        telling = [s for s in sources if any(self._kinds_in_trace[_kinds(s, a)] for a in actions)]
        return np.asarray(self.sources[telling].any(axis=0))

    def _largest(self, tallies: Iterable[_Tally]) -> Array:
        """By connection, and then sent and received."""
        found = np.zeros(2 * self._count, np.int64)
        for at, amounts, parts in tallies:
            streams, amounts = streams_of(self._events, at), np.broadcast_to(amounts, len(at))
            for _, part in groups(np.broadcast_to(parts, len(at))):
                sums = np.bincount(streams[part], amounts[part], len(found))
                found = np.maximum(found, sums.astype(np.int64))
        return found.reshape(-1, 2)

    def _both_ways(self, tallies: Iterable[_Tally], is_known: Array | bool) -> Array:
        return np.where(is_known, self._largest(tallies).sum(axis=1), -1)


def _kinds(source: Any, action: Any) -> Any:
    """One number for a source and an action, or for arrays of them."""
    return source * len(Action) + action
