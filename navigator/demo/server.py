"""What the kernel, TCPIP, AFD and HTTP.sys log about the web server's traffic."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from navigator.demo import layouts as kernel
from navigator.demo import machine as code
from navigator.demo import network_layouts as layouts
from navigator.demo.block import Block
from navigator.demo.layouts import Layout
from navigator.demo.machine import HOUSEKEEPING_CPU, MS, US, Ints, Machine
from navigator.demo.network_layouts import ENTER, EXIT
from navigator.demo.pktmon import Pktmon
from navigator.demo.traffic import Table
from navigator.demo.web_traffic import PAGES, WebTraffic, plan_web_traffic

_FIRST_VECTOR = 0xE0
_BUFFER_BYTES = 4096
# Where each connection's objects are.
_TCBS, _ENDPOINTS = 0xFFFF_B710_0000_0010, 0xFFFF_B720_0000_0050
_HTTP_CONNECTIONS, _HTTP_REQUESTS = 0xFFFF_B730_0000_0020, 0xFFFF_B740_0000_0030
_RECEIVE_BUFFERS, _SEND_BUFFERS = 0x1D0_0000_0000, 0x1E0_0000_0000


def serve(machine: Machine, seed: int, requests: int, start_ns: int) -> Iterator[tuple[Block, WebTraffic]]:
    """The server's whole life, in stretches. Any whole millisecond as `start_ns` gives as many events."""
    rng = np.random.default_rng([seed, 1])  # Apart from the transmit traffic's numbers.
    pktmon, served = Pktmon(), 0
    for traffic in plan_web_traffic(machine, rng, requests, start_ns + MS):
        block = Block(machine)
        if not served:
            for number, record in enumerate(machine.server_start()):
                block.log(kernel.system_record(record), HOUSEKEEPING_CPU, np.array([start_ns + number * US]))
        _log_arrivals(block, traffic.pings["cpu"], traffic.pings["request"])
        _log_handshakes(block, traffic.connections)
        _log_requests(block, traffic.requests)
        _log_http(block, traffic)
        _log_responses(block, traffic.requests)
        _log_closes(block, traffic.connections)
        pktmon.log_traffic(block, traffic)
        served += len(traffic.requests)
        if served == requests:
            pktmon.log_stop(block, traffic.end_ns - 10 * US)
        block.close(rng)
        yield block, traffic


def log_stray_interrupts(block: Block, machine: Machine, start_ns: int, count: int) -> int:
    """Exactly `count` interrupts that the server's NIC does not claim. Returns their end."""
    isr_ns = start_ns + 4 * US * np.arange(count)
    _log_isrs(block, machine.receive_cpu(np.zeros(count, np.int64)), isr_ns, isr_ns + US, claimed=False)
    return start_ns + 4 * US * count


def _log_isrs(block: Block, cpu: Ints, entry_ns: Ints, exit_ns: Ints, *, claimed: bool = True) -> None:
    block.isr(code.WEB_ISR, cpu, entry_ns, exit_ns, claimed=claimed, vector=_FIRST_VECTOR + cpu, message=cpu)


def _log_arrivals(block: Block, cpu: Ints, *arrivals: Table) -> None:
    for arrival in arrivals:
        _log_isrs(block, cpu, arrival["isr_ns"], arrival["isr_end_ns"])
        block.dpc(code.WEB_DPC, cpu, arrival["dpc_ns"], arrival["dpc_end_ns"])


def _log_run(block: Block, rows: Table, run: Table) -> None:
    block.log(kernel.READY_THREAD, rows["cpu"], run["ready_ns"], readied=rows["tid"])
    block.run(code.SERVING, rows["cpu"], run["start_ns"], run["end_ns"], rows["tid"])


def _log(block: Block, rows: Table, layout: Layout, time: str, **values: ArrayLike) -> None:
    """An event for each row, at the time in that column. Fields that the connection decides are filled in."""
    known: dict[str, ArrayLike] = {name: rows[name] for name in ("client_ip", "client_port")}
    for name, base in (
        ("Tcb", _TCBS),
        ("Endpoint", _ENDPOINTS),
        ("AcceptEndpoint", _ENDPOINTS),
        ("ConnectionObj", _HTTP_CONNECTIONS),
        ("RequestObj", _HTTP_REQUESTS),
    ):
        if name in layout.fields:
            known[name] = _address(base, rows)
    known = {name: value for name, value in known.items() if name in layout.fields}
    block.log(layout, rows["cpu"], rows[time], **known, **values)


def _address(base: int, rows: Table) -> NDArray[np.uint64]:
    numbers: NDArray[np.uint64] = rows["connection"].astype(np.uint64)
    return base + _BUFFER_BYTES * numbers


def _activity(rows: Table) -> dict[str, ArrayLike]:
    return {"activity": rows["id"], "device": rows["device"]}


def _log_receive(block: Block, rows: Table, time: str, end: int, size: ArrayLike) -> None:
    buffer = _address(_RECEIVE_BUFFERS, rows)
    _log(block, rows, layouts.SOCKET_RECEIVE, time, EnterExit=end, Buffer=buffer, BufferLength=size)


def _log_handshakes(block: Block, connections: Table) -> None:
    log = partial(_log, block, connections)
    _log_arrivals(block, connections["cpu"], connections["syn"], connections["ack"])
    log(layouts.TCP_ACCEPT, "tcp_accept_ns")
    log(layouts.KERNEL_ACCEPT, "kernel_accept_ns")
    _log_run(block, connections, connections["accept_run"])
    log(layouts.SOCKET_ACCEPT, "socket_accept_ns", EnterExit=EXIT)
    log(layouts.HTTP_OPEN, "http_open_ns", **_activity(connections))
    _log_receive(block, connections, "first_receive_ns", ENTER, _BUFFER_BYTES)


def _log_requests(block: Block, requests: Table) -> None:
    log, size = partial(_log, block, requests), requests["bytes_received"]
    dropped = requests[requests["dropped"]]
    _log_arrivals(block, dropped["cpu"], dropped["first_copy"])
    _log_arrivals(block, requests["cpu"], requests["request"])
    log(layouts.TCP_RECEIVE, "tcp_receive_ns", NumBytes=size, SeqNo=requests["request_seq"])
    log(layouts.KERNEL_RECEIVE, "kernel_receive_ns", size=size)
    _log_receive(block, requests, "socket_receive_ns", EXIT, size)
    _log_run(block, requests, requests["run"])
    _log_receive(block, requests, "next_receive_ns", ENTER, _BUFFER_BYTES)


def _log_http(block: Block, traffic: WebTraffic) -> None:
    requests = traffic.requests
    log, connection_id = partial(_log, block, requests), traffic.connections["id"][traffic.connection_of]
    ids = {"RequestId": requests["id"], "ConnectionId": connection_id}
    related = {"related": requests["id"], "related_device": requests["device"]}
    log(
        layouts.HTTP_RECEIVE,
        "http_receive_ns",
        activity=connection_id,
        device=requests["device"],
        **related,
        **ids,
    )
    for number, page in enumerate(PAGES):
        rows = requests[requests["page"] == number]
        _log(block, rows, layouts.http_parse(page.url), "http_parse_ns", **_activity(rows))
        _log(
            block,
            rows,
            layouts.http_deliver(page.url),
            "http_deliver_ns",
            RequestId=rows["id"],
            **_activity(rows),
        )
    own = _activity(requests)
    header_bytes = requests["bytes_sent"] - np.array([page.body_bytes for page in PAGES])[requests["page"]]
    log(layouts.HTTP_RESPONSE, "http_response_ns", HeaderLength=header_bytes, **ids, **own)
    log(layouts.HTTP_LAST_RESPONSE, "http_last_response_ns", RequestId=requests["id"], **own)
    log(layouts.HTTP_SEND, "http_send_ns", RequestId=requests["id"], **own)


def _log_responses(block: Block, requests: Table) -> None:
    log, size, seq = partial(_log, block, requests), requests["bytes_sent"], requests["response_seq"]
    buffer = _address(_SEND_BUFFERS, requests)
    log(layouts.SOCKET_SEND, "socket_send_ns", EnterExit=ENTER, Buffer=buffer, BufferLength=size)
    log(layouts.TCP_POST, "tcp_post_ns", NumBytes=size, SndNxt=seq)
    log(layouts.TCP_SEND, "tcp_send_ns", BytesSent=size, SeqNo=seq)
    log(layouts.SOCKET_SEND, "socket_sent_ns", EnterExit=EXIT, Buffer=buffer, BufferLength=size)
    _log_arrivals(block, requests["cpu"], requests["ack"])
    log(layouts.TCP_SEND_DONE, "tcp_send_done_ns", NumBytes=size, SndNxt=seq)
    log(layouts.KERNEL_SEND, "kernel_send_ns", size=size)


def _log_closes(block: Block, connections: Table) -> None:
    log = partial(_log, block, connections)
    _log_arrivals(block, connections["cpu"], connections["fin"], connections["last_ack"])
    _log_receive(block, connections, "socket_end_ns", EXIT, 0)
    _log_run(block, connections, connections["close_run"])
    log(layouts.HTTP_CLOSE, "http_close_ns", **_activity(connections))
    log(layouts.SOCKET_CLOSE, "socket_close_ns", EnterExit=EXIT)
    log(layouts.TCP_CLOSE, "tcp_close_ns")
    log(layouts.HTTP_CLEANUP, "http_cleanup_ns", **_activity(connections))
    log(layouts.KERNEL_DISCONNECT, "kernel_disconnect_ns")
