"""What pktmon logs about the web server's traffic: each frame at each edge, the drop, and the names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from navigator.demo import network_layouts as layouts
from navigator.demo.block import Block
from navigator.demo.machine import HOUSEKEEPING_CPU, US, Ints
from navigator.demo.traffic import Table
from navigator.demo.web_traffic import PAGES, SIGHTINGS_BEFORE_DROP, WebTraffic
from navigator.demo.wire import ACK, FIN, PSH, SYN, Frames, echo_frames, tcp_frames


class Component(NamedTuple):
    id: int
    kind: int
    name: str
    description: str


class Edge(NamedTuple):
    component: Component
    id: int
    name: str


MINIPORT = Component(9, 2, "labweb.sys", "Lab Web Adapter")
FILTER = Component(14, 3, "labfilter.sys", "Lab Packet Filter")
PROTOCOL = Component(21, 4, "tcpip.sys", "TCP/IPv4 - L2")
EDGES = (
    Edge(MINIPORT, 1, "Upper"),
    Edge(FILTER, 2, "Lower"),
    Edge(FILTER, 1, "Upper"),
    Edge(PROTOCOL, 1, "Lower"),
)
"""From the wire up."""
_OUT_OF_RESOURCES, _DROP_LOCATION = 3, 0xE000_1A04
_FIRST_PACKET_ID = 70_000


class _Packets(NamedTuple):
    frames: Frames
    cpu: Ints
    seen_ns: Ints
    """A column for each edge that they pass."""
    drop_ns: Ints | None = None


class Pktmon:
    """Numbers and counts the packets of one capture."""

    def __init__(self) -> None:
        self._next_id = _FIRST_PACKET_ID
        self._packets: Counter[tuple[Edge, int]] = Counter()
        self._bytes: Counter[tuple[Edge, int]] = Counter()

    def log_traffic(self, block: Block, traffic: WebTraffic) -> None:
        groups = [*_pings(traffic.pings), *_handshakes_and_closes(traffic.connections), *_requests(traffic)]
        first_ns = np.concatenate([packets.seen_ns[:, 0] for packets in groups])
        ids = self._next_id + np.argsort(np.argsort(first_ns, kind="stable"))
        self._next_id += len(ids)
        bounds = np.cumsum([len(packets.cpu) for packets in groups])[:-1]
        for packets, own_ids in zip(groups, np.split(ids, bounds), strict=True):
            self._log_packets(block, packets, own_ids)

    def _log_packets(self, block: Block, packets: _Packets, ids: Ints) -> None:
        data, size, incoming = packets.frames
        direction, edges = (layouts.RX, EDGES) if incoming else (layouts.TX, EDGES[::-1])

        def log(time_ns: Ints, edge: Edge, appearance: int, **drop: int) -> None:
            block.log(
                layouts.sighting(data.shape[1], drop=bool(drop)),
                packets.cpu,
                time_ns,
                PktGroupId=ids,
                AppearanceCount=appearance,
                DirTag=direction,
                ComponentId=edge.component.id,
                EdgeId=edge.id,
                OriginalPayloadSize=size,
                Payload=data,
                **drop,
            )

        passed = edges[: packets.seen_ns.shape[1]]
        for number, edge in enumerate(passed):
            log(packets.seen_ns[:, number], edge, number + 1)
            self._packets[edge, direction] += len(ids)
            self._bytes[edge, direction] += len(ids) * size
        if packets.drop_ns is not None:
            why = {"DropReason": _OUT_OF_RESOURCES, "DropLocation": _DROP_LOCATION}
            log(packets.drop_ns, passed[-1], len(passed) + 1, **why)

    def log_stop(self, block: Block, time_ns: int) -> None:
        """pktmon names its components and edges when it stops."""
        for number, component in enumerate((MINIPORT, FILTER, PROTOCOL)):
            at_ns = np.array([time_ns + number * US])
            block.log(layouts.component(*component), HOUSEKEEPING_CPU, at_ns)
            for edge in (edge for edge in EDGES if edge.component == component):
                block.log(
                    layouts.edge_counters(edge.name),
                    HOUSEKEEPING_CPU,
                    at_ns,
                    ComponentId=component.id,
                    EdgeId=edge.id,
                    PacketsIn=self._packets[edge, layouts.RX],
                    BytesIn=self._bytes[edge, layouts.RX],
                    PacketsOut=self._packets[edge, layouts.TX],
                    BytesOut=self._bytes[edge, layouts.TX],
                )


def _pings(pings: Table) -> Iterator[_Packets]:
    yield _Packets(echo_frames(pings, incoming=True), pings["cpu"], pings["request"]["seen_ns"])
    yield _Packets(echo_frames(pings, incoming=False), pings["cpu"], pings["reply_ns"])


# Each end's IP IDs count up from its first sequence number. A request takes three of the client's: for a
# copy that may be dropped, for the copy that arrives, and for the acknowledgement of the response.


def _handshakes_and_closes(rows: Table) -> Iterator[_Packets]:
    client, server = rows["client_isn"], rows["server_isn"]
    client_fin, server_fin = client + 1 + rows["bytes_received"], server + 1 + rows["bytes_sent"]
    fin_id = client + 2 + 3 * rows["requests"]
    for seen_ns, flags, incoming, ip_id, seq, ack in (
        (rows["syn"]["seen_ns"], SYN, True, client, client, 0),
        (rows["syn_ack_ns"], SYN | ACK, False, server, server, client + 1),
        (rows["ack"]["seen_ns"], ACK, True, client + 1, client + 1, server + 1),
        (rows["fin"]["seen_ns"], FIN | ACK, True, fin_id, client_fin, server_fin),
        (rows["fin_ack_ns"], FIN | ACK, False, server + 1 + rows["requests"], server_fin, client_fin + 1),
        (rows["last_ack"]["seen_ns"], ACK, True, fin_id + 1, client_fin + 1, server_fin + 1),
    ):
        frames = tcp_frames(rows, flags, incoming=incoming, ip_id=ip_id, seq=seq, ack=ack)
        yield _Packets(frames, rows["cpu"], seen_ns)


def _requests(traffic: WebTraffic) -> Iterator[_Packets]:
    for number, page in enumerate(PAGES):
        chosen = traffic.requests["page"] == number
        rows, owners = traffic.requests[chosen], traffic.connection_of[chosen]
        client_id = traffic.connections["client_isn"][owners] + 2 + 3 * rows["position"]
        server_id = traffic.connections["server_isn"][owners] + 1 + rows["position"]
        asked, answered = rows["request_seq"] + len(page.request), rows["response_seq"] + len(page.response)

        lost = rows[rows["dropped"]]
        first_copy = _request_frames(lost, client_id[rows["dropped"]], page.request)
        seen_ns = lost["first_copy"]["seen_ns"][:, :SIGHTINGS_BEFORE_DROP]
        yield _Packets(first_copy, lost["cpu"], seen_ns, lost["drop_ns"])
        request = _request_frames(rows, client_id + 1, page.request)
        yield _Packets(request, rows["cpu"], rows["request"]["seen_ns"])
        response = tcp_frames(
            rows,
            PSH | ACK,
            incoming=False,
            ip_id=server_id,
            seq=rows["response_seq"],
            ack=asked,
            text=page.response,
        )
        yield _Packets(response, rows["cpu"], rows["response_ns"])
        ack = tcp_frames(rows, ACK, incoming=True, ip_id=client_id + 2, seq=asked, ack=answered)
        yield _Packets(ack, rows["cpu"], rows["ack"]["seen_ns"])


def _request_frames(rows: Table, ip_id: Ints, text: bytes) -> Frames:
    seq, ack = rows["request_seq"], rows["response_seq"]
    return tcp_frames(rows, PSH | ACK, incoming=True, ip_id=ip_id, seq=seq, ack=ack, text=text)
