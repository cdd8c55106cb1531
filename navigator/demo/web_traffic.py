"""Plans the web server's traffic: who asks for what, and when each step happens.

A connection stays on one CPU, whose time is cut into slots. A slot holds one handshake, request or close
from start to end, so nothing on a CPU overlaps.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from navigator.demo.block import ordinals
from navigator.demo.machine import FIRST_CLIENT_IP, MS, SERVER_HOST, SERVER_PID, US, Ints, Machine, jitter
from navigator.demo.traffic import Table

SIGHTINGS = 4
"""Of each packet that is not dropped."""
SIGHTINGS_BEFORE_DROP = 2
_FEW_CONNECTIONS, _USUAL_REQUESTS, _MOST_REQUESTS = 4, 10, 40
"""Up to that many connections take the usual count of requests each. More open only when those are full."""
_MAX_CONNECTIONS = 128
"""In one stretch."""
_SLOT_NS, _MAX_SLOT_OFFSET_NS = 600 * US, 200 * US
_RETRANSMIT_AFTER_NS = 20 * MS
# These counts share no factor, so no two connections have the same ends.
_CLIENTS, _PORTS, _FIRST_PORT = 200, 16381, 49152
_FIRST_REQUEST_ID, _FIRST_CONNECTION_ID = 0xFE00_0000_8000_0001, 0xFE00_0000_0000_0001
_HTTP_ID_HIGH_HALF = 0xFFFF_B70F_4B31_9000


class Page(NamedTuple):
    path: str
    body_bytes: int

    @property
    def url(self) -> str:
        return f"http://{SERVER_HOST}:80{self.path}"

    @property
    def request(self) -> bytes:
        headers = (
            f"Host: {SERVER_HOST}\r\nUser-Agent: lab-client\r\nAccept: */*\r\nConnection: keep-alive\r\n"
        )
        return f"GET {self.path} HTTP/1.1\r\n{headers}\r\n".encode()

    @property
    def response(self) -> bytes:
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: {self.body_bytes}\r\n\r\n"
        return head.encode() + b"." * self.body_bytes


PAGES = (Page("/", 1200), Page("/status", 80), Page("/results/latest", 640))


def _record(*fields: tuple[str, str | np.dtype[np.void]], numbers: str) -> np.dtype[np.void]:
    return np.dtype([*fields, *((name, "i8") for name in numbers.split())])


_SEEN = f"({SIGHTINGS},)i8"
ARRIVAL = _record(("seen_ns", _SEEN), numbers="isr_ns isr_end_ns dpc_ns dpc_end_ns")
"""A packet that comes in: its interrupt, and its sightings in that interrupt's DPC."""
RUN = _record(numbers="ready_ns start_ns end_ns")
_SHARED = "connection client_ip client_port cpu pid tid bytes_received bytes_sent"

REQUEST = _record(
    ("id", "u8"),
    ("device", "u8"),
    ("dropped", "?"),
    ("first_copy", ARRIVAL),
    ("request", ARRIVAL),
    ("run", RUN),
    ("response_ns", _SEEN),
    ("ack", ARRIVAL),
    numbers=f"""{_SHARED} position page request_seq response_seq drop_ns
    tcp_receive_ns kernel_receive_ns socket_receive_ns
    http_receive_ns http_parse_ns http_deliver_ns http_response_ns http_last_response_ns
    socket_send_ns tcp_post_ns tcp_send_ns socket_sent_ns http_send_ns next_receive_ns
    tcp_send_done_ns kernel_send_ns""",
)
CONNECTION = _record(
    ("id", "u8"),
    ("device", "u8"),
    ("syn", ARRIVAL),
    ("syn_ack_ns", _SEEN),
    ("ack", ARRIVAL),
    ("accept_run", RUN),
    ("fin", ARRIVAL),
    ("close_run", RUN),
    ("fin_ack_ns", _SEEN),
    ("last_ack", ARRIVAL),
    numbers=f"""{_SHARED} requests packets retransmits drops client_isn server_isn
    tcp_accept_ns kernel_accept_ns socket_accept_ns http_open_ns first_receive_ns
    socket_end_ns http_close_ns socket_close_ns tcp_close_ns http_cleanup_ns kernel_disconnect_ns""",
)
PING = _record(("request", ARRIVAL), ("reply_ns", _SEEN), numbers="client_ip cpu")


class WebTraffic(NamedTuple):
    """Whole connections, and their requests by connection and then time."""

    connections: Table
    requests: Table
    connection_of: Ints
    """Each request's row in `connections`."""
    pings: Table
    end_ns: int


class _Clock:
    """The time in each of many slots. Every call moves it on."""

    def __init__(self, rng: np.random.Generator, now_ns: Ints) -> None:
        self._rng, self._now_ns = rng, now_ns

    def step(self, low_ns: int = 800, high_ns: int = 1400) -> Ints:
        self._now_ns = self._now_ns + jitter(self._rng, low_ns, high_ns, len(self._now_ns))
        return self._now_ns

    def steps(self, rows: Table, *columns: str) -> None:
        for column in columns:
            rows[column] = self.step()

    def sightings(self, seen_ns: Ints) -> None:
        for column in seen_ns.T:
            column[:] = self.step()

    def arrive(self, arrival: Table, sightings: int = SIGHTINGS) -> None:
        """From the client to the last sighting. The DPC is left open."""
        arrival["isr_ns"] = self.step(60 * US, 80 * US)
        arrival["isr_end_ns"] = self.step(1600, 2400)
        arrival["dpc_ns"] = self.step(3 * US, 5 * US)
        self.sightings(arrival["seen_ns"][:, :sightings])

    def wake(self, arrival: Table, run: Table) -> None:
        """The DPC readies the server's thread and ends, and the thread begins to run."""
        run["ready_ns"] = self.step()
        arrival["dpc_end_ns"] = self.step()
        run["start_ns"] = self.step(3 * US, 5 * US)


def plan_web_traffic(
    machine: Machine, rng: np.random.Generator, requests: int, start_ns: int
) -> Iterator[WebTraffic]:
    """Stretches of whole milliseconds. The first has the ping and the dropped packet."""
    count = max(min(ceil(requests / _USUAL_REQUESTS), _FEW_CONNECTIONS), ceil(requests / _MOST_REQUESTS))
    served = 0
    for first in range(0, count, _MAX_CONNECTIONS):
        numbers = np.arange(first, min(first + _MAX_CONNECTIONS, count))
        connections = _new_connections(machine, rng, numbers)
        connections["requests"] = requests // count + (numbers < requests % count)
        traffic = _plan_stretch(machine, rng, connections, served, start_ns)
        yield traffic
        served, start_ns = served + len(traffic.requests), traffic.end_ns


def _new_connections(machine: Machine, rng: np.random.Generator, numbers: Ints) -> Table:
    connections = np.zeros(len(numbers), CONNECTION)
    connections["connection"] = numbers
    connections["id"] = _FIRST_CONNECTION_ID + numbers.astype(np.uint64)
    connections["device"] = _HTTP_ID_HIGH_HALF
    connections["client_ip"] = FIRST_CLIENT_IP + numbers % _CLIENTS
    connections["client_port"] = _FIRST_PORT + numbers % _PORTS
    queue = np.arange(len(numbers)) % machine.receive_queues
    connections["cpu"] = machine.receive_cpu(queue)
    connections["pid"], connections["tid"] = SERVER_PID, machine.server_tid(queue)
    connections["client_isn"], connections["server_isn"] = rng.integers(2**32, size=(2, len(numbers)))
    return connections


def _new_requests(rng: np.random.Generator, connections: Table, connection_of: Ints, served: int) -> Table:
    """Also sums their bytes into `connections`."""
    requests = np.zeros(len(connection_of), REQUEST)
    for column in ("device", "connection", "client_ip", "client_port", "cpu", "pid", "tid"):
        requests[column] = connections[column][connection_of]
    requests["id"] = _FIRST_REQUEST_ID + served + np.arange(len(requests), dtype=np.uint64)
    requests["position"] = ordinals(connections["requests"])
    requests["page"] = rng.integers(len(PAGES), size=len(requests))
    firsts = np.flatnonzero(requests["position"] == 0)
    for size, seq, isn, texts in (
        ("bytes_received", "request_seq", "client_isn", [page.request for page in PAGES]),
        ("bytes_sent", "response_seq", "server_isn", [page.response for page in PAGES]),
    ):
        requests[size] = np.array([len(text) for text in texts])[requests["page"]]
        connections[size] = np.add.reduceat(requests[size], firsts)
        before = np.cumsum(requests[size]) - requests[size]
        requests[seq] = ((connections[isn] + 1 - before[firsts])[connection_of] + before) % 2**32
    return requests


def _plan_stretch(
    machine: Machine, rng: np.random.Generator, connections: Table, served: int, start_ns: int
) -> WebTraffic:
    everyone = np.arange(len(connections))
    connection_of = np.repeat(everyone, connections["requests"])
    requests = _new_requests(rng, connections, connection_of, served)
    pings = np.zeros(0 if served else 1, PING)
    pings["client_ip"], pings["cpu"] = FIRST_CLIENT_IP, connections["cpu"][0]
    _time_pings(_Clock(rng, np.full(len(pings), start_ns)), pings)

    def slot_ns(rows: Ints, turn: Ints | int) -> Ints:
        """The connections of a CPU take turns, after a slot for the ping."""
        per_cpu = ceil(len(connections) / machine.receive_queues)
        slot = 1 + turn * per_cpu + rows // machine.receive_queues
        return start_ns + slot * _SLOT_NS + jitter(rng, 0, _MAX_SLOT_OFFSET_NS, len(rows))

    open_ns, close_ns = slot_ns(everyone, 0), slot_ns(everyone, connections["requests"] + 1)
    request_ns = slot_ns(connection_of, requests["position"] + 1)
    if not served:
        row = int(rng.integers(len(requests)))
        _time_drop(_Clock(rng, request_ns[row : row + 1]), requests[row : row + 1])
        connections["drops"][connection_of[row]] = connections["retransmits"][connection_of[row]] = 1
        # All that follows on that CPU waits for the second copy.
        cpu, dropped_ns = requests["cpu"][row], request_ns[row]
        for rows, times_ns in ((requests, request_ns), (connections, close_ns)):
            times_ns[(rows["cpu"] == cpu) & (times_ns >= dropped_ns)] += _RETRANSMIT_AFTER_NS
    # Three packets each to open, for a request, and to close.
    connections["packets"] = 3 * (connections["requests"] + 2) + connections["retransmits"]
    _time_handshakes(_Clock(rng, open_ns), connections)
    _time_requests(_Clock(rng, request_ns), requests)
    _time_closes(_Clock(rng, close_ns), connections)
    end_ns = int(close_ns.max()) + _SLOT_NS
    return WebTraffic(connections, requests, connection_of, pings, end_ns + -end_ns % MS)


def _time_pings(clock: _Clock, pings: Table) -> None:
    clock.arrive(pings["request"])
    clock.sightings(pings["reply_ns"])
    pings["request"]["dpc_end_ns"] = clock.step()


def _time_handshakes(clock: _Clock, connections: Table) -> None:
    clock.arrive(connections["syn"])
    clock.sightings(connections["syn_ack_ns"])
    connections["syn"]["dpc_end_ns"] = clock.step()
    clock.arrive(connections["ack"])
    clock.steps(connections, "tcp_accept_ns", "kernel_accept_ns")
    clock.wake(connections["ack"], connections["accept_run"])
    clock.steps(connections, "socket_accept_ns", "http_open_ns", "first_receive_ns")
    connections["accept_run"]["end_ns"] = clock.step()


def _time_drop(clock: _Clock, requests: Table) -> None:
    requests["dropped"] = True
    clock.arrive(requests["first_copy"], SIGHTINGS_BEFORE_DROP)
    requests["drop_ns"] = clock.step()
    requests["first_copy"]["dpc_end_ns"] = clock.step()


def _time_requests(clock: _Clock, requests: Table) -> None:
    clock.arrive(requests["request"])
    clock.steps(requests, "tcp_receive_ns", "kernel_receive_ns", "socket_receive_ns")
    clock.wake(requests["request"], requests["run"])
    clock.steps(requests, "http_receive_ns", "http_parse_ns", "http_deliver_ns")
    requests["http_response_ns"] = clock.step(20 * US, 30 * US)
    clock.steps(requests, "http_last_response_ns", "socket_send_ns", "tcp_post_ns", "tcp_send_ns")
    clock.sightings(requests["response_ns"])
    clock.steps(requests, "socket_sent_ns", "http_send_ns", "next_receive_ns")
    requests["run"]["end_ns"] = clock.step()
    clock.arrive(requests["ack"])
    clock.steps(requests, "tcp_send_done_ns", "kernel_send_ns")
    requests["ack"]["dpc_end_ns"] = clock.step()


def _time_closes(clock: _Clock, connections: Table) -> None:
    clock.arrive(connections["fin"])
    connections["socket_end_ns"] = clock.step()
    clock.wake(connections["fin"], connections["close_run"])
    clock.steps(connections, "http_close_ns", "socket_close_ns", "tcp_close_ns")
    clock.sightings(connections["fin_ack_ns"])
    connections["http_cleanup_ns"] = clock.step()
    connections["close_run"]["end_ns"] = clock.step()
    clock.arrive(connections["last_ack"])
    connections["kernel_disconnect_ns"] = clock.step()
    connections["last_ack"]["dpc_end_ns"] = clock.step()
