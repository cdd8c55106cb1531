"""Small traces of the network stack. Each method logs one event of one connection, at a time in µs."""

import ipaddress
import struct

import dpkt

from decoders.etl.encode import utf16
from tests.support import packets
from tests.support.builder import TraceBuilder
from tests.support.graphs import links_of, opened
from tests.support.tables import table

TCPIP, AFD = "2f07e2ee-15db-40f1-90ef-9d7ba282188a", "e53c6823-7bb8-44bb-90dc-3f86090d48a6"
KERNEL_NETWORK, HTTP = "7dd42a49-5329-4832-8dfd-43d979153a88", "dd5ef90a-6398-47a4-ad34-4dcecdef795f"
LOCAL, REMOTE = ("10.0.0.1", 80), ("10.0.0.2", 50000)
FIN, SYN, RST, ACK = 1, 2, 4, 16
US = 1000
RX, TX = 3, 4
_ENTER, _EXIT = 0, 1


def sockaddr(end):
    """With its length before it."""
    address = ipaddress.ip_address(end[0])
    start = struct.pack("<H", 2 if address.version == 4 else 23) + struct.pack(">H", end[1])
    raw = start + (
        address.packed + bytes(8) if address.version == 4 else bytes(4) + address.packed + bytes(4)
    )
    return struct.pack("<I", len(raw)) + raw


def frame(source, destination, protocol, body):
    hosts = {"src": packets.address(source[0]), "dst": packets.address(destination[0])}
    return packets.ethernet(0x0800, dpkt.ip.IP(p=protocol, data=bytes(body), **hosts))


class Stack:
    def __init__(self, folder, **header):
        self.builder, self._folder, self._packets = TraceBuilder(**header), folder, 0

    def connection(self, local=LOCAL, remote=REMOTE, handle=0x1000):
        return Connection(self, local, remote, handle)

    def packet(self, us, data, direction, *, dropped=False, component=1, cpu=0):
        """Seen at two components, half a µs apart."""
        self._packets += 1
        common = {"group": self._packets, "direction": direction, "original": len(data), "cpu": cpu}
        packets.sighting(self.builder, us * US, data[:128], component=component, **common)
        last = {"component": component + 1, "appearance": 2, "reason": 3 if dropped else None}
        packets.sighting(self.builder, us * US + 500, data[:128], **last, **common)

    def write(self, name="t.etl"):
        return self.builder.write(self._folder / name)

    def open(self):
        return opened(self.write())

    def connections(self, *columns):
        return table("connections", self.open()).select(columns).rows()

    def links(self, kind):
        """The times of the cause and of the effect."""
        return sorted((cause // US, effect // US) for cause, effect, _ in links_of(self.open(), kind))


class Connection:
    def __init__(self, stack, local, remote, handle):
        self._stack, self.local, self.remote, self.handle = stack, local, remote, handle

    def _log(self, us, provider, number, payload, **header):
        self._stack.builder.manifest_event(us * US, provider, number, payload, **header)
        return self

    def _ends(self, is_sent):
        return (self.local, self.remote) if is_sent else (self.remote, self.local)

    def tcp_frame(self, direction, seq, size=0, ack=0, flags=ACK):
        source, destination = self._ends(direction == TX)
        numbers = {"seq": seq % 2**32, "ack": ack % 2**32, "flags": flags, "data": bytes(size)}
        return frame(source, destination, 6, dpkt.tcp.TCP(sport=source[1], dport=destination[1], **numbers))

    def tcp(self, us, direction, seq, size=0, ack=0, flags=ACK, **how):
        self._stack.packet(us, self.tcp_frame(direction, seq, size, ack, flags), direction, **how)
        return self

    def udp(self, us, direction, data, **how):
        source, destination = self._ends(direction == TX)
        body = dpkt.udp.UDP(sport=source[1], dport=destination[1], ulen=8 + len(data), data=data)
        self._stack.packet(us, frame(source, destination, 17, body), direction, **how)
        return self

    def _kernel_payload(self, number, size, pid):
        own, other = self._ends(number != 43)
        hosts = packets.address(other[0]) + packets.address(own[0])
        more = {10: 8, 12: 16, 15: 16}.get(number, 0)
        return struct.pack("<II", pid, size) + hosts + struct.pack(">HH", other[1], own[1]) + bytes(12 + more)

    def kernel(self, us, number, size=0, pid=77):
        return self._log(us, KERNEL_NETWORK, number, self._kernel_payload(number, size, pid))

    def kernel_class(self, us, opcode, size=0, pid=77):
        self._stack.builder.kernel(us * US, 0x06, opcode, self._kernel_payload(opcode, size, pid))
        return self

    def accepted(self, us, pid=77):
        rest = struct.pack("<IIIQ", 0, pid, 1, self.handle)
        return self._log(us, TCPIP, 1017, sockaddr(self.local) + sockaddr(self.remote) + rest)

    def rundown(self, us, pid=77):
        ends = sockaddr(self.local) + sockaddr(self.remote)
        return self._log(us, TCPIP, 1300, struct.pack("<Q", self.handle) + ends + struct.pack("<II", 4, pid))

    def leaves_listening(self, us):
        return self._log(us, TCPIP, 1051, struct.pack("<IIIQ", 1, 3, 0, self.handle))

    def segment_in(self, us, seq, size, **header):
        return self._log(us, TCPIP, 1074, struct.pack("<QII", self.handle, size, seq % 2**32), **header)

    def segment_out(self, us, seq, size):
        return self._log(us, TCPIP, 1332, struct.pack("<Q7I", self.handle, 0, 0, size, seq % 2**32, 0, 0, 0))

    def post(self, us, size, number=1159):
        payload = struct.pack("<Q", self.handle) + utf16("") + struct.pack("<II", size, 0)
        return self._log(us, TCPIP, number, payload)

    def done(self, us, size):
        return self.post(us, size, 1426)

    def datagram(self, us, direction, size, local=None):
        ends = sockaddr(local or self.local) + sockaddr(self.remote)
        payload = struct.pack("<QII", self.handle, 1, size) + ends + struct.pack("<I", 77)
        return self._log(us, TCPIP, 1169 if direction == TX else 1170, payload)

    def _afd(self, us, number, stage, rest, endpoint=None, **header):
        start = struct.pack("<IIQQ", stage, 0, 0xAAAA, endpoint or self.handle + 8)
        return self._log(us, AFD, number, start + rest, **header)

    def bind(self, us, endpoint=None):
        return self._afd(us, 1030, _EXIT, bytes(4) + sockaddr(("0.0.0.0", self.local[1])), endpoint)

    def socket_connect(self, us):
        return self._afd(us, 1018, _ENTER, bytes(16) + sockaddr(self.remote))

    def socket_accept(self, us, listener=0x9000):
        rest = bytes(16) + sockaddr(self.remote) + struct.pack("<QI", self.handle + 8, 0)
        return self._afd(us, 1024, _EXIT, rest, listener)

    def receive(self, us, size, stage=_EXIT, **header):
        return self._afd(us, 1004, stage, struct.pack("<IQII", 1, 0, size, 0), **header)

    def send(self, us, size, **header):
        return self._afd(us, 1003, _ENTER, struct.pack("<IQII", 1, 0, size, 0), **header)

    def sent(self, us, size, status=0):
        return self._afd(us, 1003, _EXIT, struct.pack("<IQII", 1, 0, size, status))

    def request(self, us, **header):
        """With its parsing and its end."""
        payload = struct.pack("<QQ", us, self.handle) + sockaddr(self.remote)
        self._log(us, HTTP, 1, payload, activity=self.handle, related=1 << 40 | us, **header)
        parsed = struct.pack("<QI", 0, 4) + utf16(f"http://lab/{us}")
        self._log(us + 1, HTTP, 2, parsed, activity=1 << 40 | us, **header)
        return self._log(us + 2, HTTP, 12, struct.pack("<QH", us, 200), activity=1 << 40 | us, **header)
