"""What the simulator planted in a trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

import numpy as np

from decoders.etl.encode import guid_text
from navigator.demo.housekeeping import LateTick
from navigator.demo.machine import SERVER_HOST, SERVER_PORT
from navigator.demo.traffic import Table, Traffic
from navigator.demo.web_traffic import CONNECTION, PING, REQUEST, WebTraffic


class _Tables(NamedTuple):
    packets: Table
    interrupts: Table
    requests: Table
    connections: Table
    pings: Table


@dataclass(frozen=True)
class Truth:
    """Times are in ns from the trace's start. An activity ID is a counter (low half) and a `device`.

    The tables are structured arrays. They are made on first use, by planning the same traffic again, so
    that writing a trace takes the same memory at any size.
    """

    path: Path
    events: int
    """The log header included."""
    late_tick: LateTick | None
    _replay: Callable[[], Iterator[Traffic | WebTraffic]] = field(repr=False, compare=False)

    @property
    def packets(self) -> Table:
        """By start. `id`, `completer` (the interrupt or its worker) and `interrupt` are counters.

        Also `device`, `start_ns`, `mailbox_ns`, `end_ns`, `length`, `slot`, `status` and `slow`.
        """
        return self._tables.packets

    @property
    def interrupts(self) -> Table:
        """By `isr_ns`. `id` and `worker` (0 for none) are counters.

        Also `device`, `queue`, `packets`, `cpu`, `dpc_cpu`, `dpc_ns`, `dpc_end_ns` and the flags `slow`,
        `failed`, `array` and `spurious`. `spurious_ns` holds only with that flag, and `ready_ns`, `run_ns`
        and `run_end_ns` only with a worker.
        """
        return self._tables.interrupts

    @property
    def slow_interrupts(self) -> Table:
        return np.compress(self.interrupts["slow"], self.interrupts)

    @property
    def requests(self) -> Table:
        """The web server's, by `http_receive_ns`. `connection` is a row of `connections`.

        Also `id`, `device`, `client_ip`, `client_port`, `cpu`, `pid`, `tid`, `page` (in `PAGES`),
        `position` on the connection, `bytes_received`, `bytes_sent`, `request_seq` and `response_seq`.

        `request`, `ack` and `first_copy` are packets that came in, each with `isr_ns`, `isr_end_ns`,
        `dpc_ns`, a `seen_ns` for each edge, and `dpc_end_ns`. `run` has `ready_ns`, `start_ns` and `end_ns`.
        The steps, in order:

        - Only if `dropped`: `first_copy`, which has two sightings, and `drop_ns`.
        - `request`, `tcp_receive_ns`, `kernel_receive_ns`, `socket_receive_ns`.
        - In `run`: `http_receive_ns`, `http_parse_ns`, `http_deliver_ns`, `http_response_ns`,
          `http_last_response_ns`, `socket_send_ns`, `tcp_post_ns`, `tcp_send_ns`, a `response_ns` for each
          edge, `socket_sent_ns`, `http_send_ns`, and `next_receive_ns`, which posts the next receive.
        - `ack`, `tcp_send_done_ns`, `kernel_send_ns`.
        """
        return self._tables.requests

    @property
    def connections(self) -> Table:
        """The web server's, by `connection`. `id` and `device` are HTTP.sys's activity ID.

        Also `client_ip`, `client_port`, `cpu`, `pid`, `tid`, `requests`, `packets` (the dropped one too),
        `retransmits`, `drops`, and the server's `bytes_received` and `bytes_sent`, which count a
        retransmitted byte once. `CONNECTION` has the times of the handshake and the close.
        """
        return self._tables.connections

    @property
    def pings(self) -> Table:
        """`client_ip`, `cpu`, the `request` as in `requests`, and a `reply_ns` for each edge."""
        return self._tables.pings

    @staticmethod
    def ends(rows: Table) -> list[tuple[str, str]]:
        """The local and the remote end of some requests or connections, as text."""
        clients = rows[["client_ip", "client_port"]].tolist()
        return [(f"{SERVER_HOST}:{SERVER_PORT}", f"{IPv4Address(ip)}:{port}") for ip, port in clients]

    @staticmethod
    def guids(rows: Table, column: str = "id") -> list[str]:
        """The activity IDs in a column of some rows of a table, as text."""
        pairs = zip(rows["device"].tolist(), rows[column].tolist(), strict=True)
        return [guid_text(device << 64 | counter) for device, counter in pairs]

    @cached_property
    def _tables(self) -> _Tables:
        packets, bursts = [], []
        requests, connections, pings = ([np.zeros(0, kind)] for kind in (REQUEST, CONNECTION, PING))
        for traffic in self._replay():
            if isinstance(traffic, Traffic):
                packets.append(_sorted(traffic.packets, "start_ns"))
                bursts.append(_sorted(traffic.bursts, "isr_ns"))
            else:
                requests.append(_sorted(traffic.requests, "http_receive_ns"))
                connections.append(traffic.connections)
                pings.append(traffic.pings)
        return _Tables(*map(np.concatenate, (packets, bursts, requests, connections, pings)))


def _sorted(rows: Table, column: str) -> Table:
    return rows[np.argsort(rows[column], kind="stable")]
