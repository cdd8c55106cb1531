"""Small traces with a graph of a chosen shape."""

from tests.kernel.machine import Machine
from tests.support.builder import TraceBuilder

RECEIVE_RULES = """\
version = 1
[[link]]
provider = "Test"
key = "Key"
earlier = "Packet"
later = "Segment"
[[link]]
provider = "Test"
key = "Key"
earlier = "Segment"
later = "Receive"
[[link]]
provider = "Test"
key = "Key"
earlier = "Receive"
later = "Request"
"""


def linked_names(path, pairs):
    """For each pair of names, one activity starts another. The delays are 10 ns, 11 ns and so on."""
    builder = TraceBuilder()
    for number, (cause, effect) in enumerate(pairs, 1):
        builder.event(1000 * number, cause, 1, 2 * number)
        builder.event(1000 * number + 9 + number, effect, 1, 2 * number + 1, related=2 * number)
    return builder.write(path)


def received_request(folder):
    """A trace and its rules: three layers pass a packet up in a DPC, and a thread takes the request."""
    machine = Machine()
    machine.isr(100, 200, machine.nic).dpc(300, 900, machine.nic)
    for number, name in enumerate(("Packet", "Segment", "Receive"), 1):
        machine.event(300 + 100 * number, name, 0, number, Key=7)
    machine.ready(800, 101, from_dpc=True).cswitch(1000, 101, 0)
    machine.event(1100, "Request", 0, 4, pid=100, tid=101, Key=7).cswitch(1200, 0, 101)
    (rules := folder / "rules.toml").write_text(RECEIVE_RULES, encoding="utf-8")
    return machine.write(folder / "receive.etl"), rules
