"""Which of pktmon's sightings are one packet: by Windows' ID, and by content."""

import itertools
import json
import random
import struct
import warnings

import dpkt
import pytest

import navigator
from navigator.export import export
from navigator.query import select
from navigator.system.packets.frames import PKTMON, frame_rows
from navigator.system.packets.texts import no_packets_reason
from tests.support.builder import TraceBuilder
from tests.support.commands import etwnav
from tests.support.graphs import activities_of, links_of, opened
from tests.support.packets import TCP, address, ethernet, fragment, ipv4, ipv6, sighting, wifi
from tests.support.shared import shared
from tests.support.tables import table
from tests.tui.driver import navigate

MS = 1_000_000
ETHERNET, WIFI, RAW_IP = 1, 2, 3
RX, TX = 3, 4
WIN11_PATH = ["labwifi.sys", "wfplwfs.sys", "nwifi.sys", "npcap.sys", "ndisuio.sys", "tcpip.sys"]
_groups = itertools.count(1)


def segment(number, size=5):
    return bytes(dpkt.tcp.TCP(sport=50000, dport=443, seq=number, data=bytes(size)))


def frame(number=0):
    return ethernet(0x800, ipv4(6, segment(number)))


def lone(builder, time_ns, component, data=None, **details):
    """A sighting as build 26100 logs it: with an ID of its own, and no count of appearances."""
    details = {"group": next(_groups), "appearance": 0, **details}
    return sighting(builder, time_ns, data or frame(), component=component, **details)


@pytest.fixture
def build(tmp_path):
    numbers = itertools.count()
    return lambda builder, **options: opened(builder.write(tmp_path / f"{next(numbers)}.etl"), **options)


def copied(model, payload_of=lambda row, payload: payload, ids=(20, 90, 160, 170)):
    """pktmon's own events, with none of the schemas."""
    builder = TraceBuilder(cpus=64)
    for row in range(len(model.timeline)):
        record = model.timeline.record(row)
        if record.type.provider == PKTMON and record.type.id in ids:
            payload = payload_of(row, record.payload) if record.type.id >= 160 else record.payload
            time_ns, cpu = int(model.timeline.time_ns[row]), int(model.timeline.cpu[row])
            builder.manifest_event(time_ns, PKTMON, record.type.id, payload, cpu=cpu)
    return builder


@pytest.mark.parametrize("crashed", [False, True])
def test_windows_11_equals_its_truth(build, crashed):
    truth = json.loads(shared("traces/pktmon-win11.truth.json").read_text(encoding="utf-8"))
    model = opened(shared("traces/pktmon-win11.etl"))
    found = table("packets", build(copied(model, ids=(160, 170))) if crashed else model, None)
    assert found.select(*truth[0]).to_dicts() == truth
    assert set(found["evidence"]) == {"assumed"}


def test_a_journey_crosses_every_component():
    path = shared("traces/pktmon-win11.etl")
    steps = etwnav("journey", path, "-a", "packet@23", "--format", "jsonl").rows
    assert list(dict.fromkeys(step["detail"].split()[0] for step in steps)) == WIN11_PATH
    with navigate(path) as ui:
        ui.press("2").line_with("journey of", "@23")
        assert [name for name in WIN11_PATH if name not in ui.text] == []


def test_the_command_remarks_on_assumed_packets_only():
    assumed, exact = (
        etwnav("packets", shared(f"traces/{name}.etl"), "--format", "jsonl")
        for name in ("pktmon-win11", "pktmon")
    )
    assert (len(assumed.rows), assumed.err.count("joined by content")) == (120, 1)
    assert ([row["evidence"] for row in exact.rows], exact.err) == (["exact"] * 38, "")


@pytest.mark.parametrize(
    ("rewrite", "evidence"),
    [
        (lambda row, payload: payload, "exact"),
        (lambda row, payload: struct.pack("<QHH", row, 1, 0) + payload[12:], "assumed"),
        (lambda row, payload: struct.pack("<Q", row) + payload[8:], "assumed"),
        (lambda row, payload: bytes(12) + payload[12:], "assumed"),
    ],
    ids=["the IDs", "IDs as on 26100", "own IDs that count appearances", "no IDs"],
)
def test_the_real_capture_gives_the_same_packets_with_no_schemas_and(build, rewrite, evidence):
    real = opened(shared("traces/pktmon.etl"))
    model = build(copied(real, rewrite))
    assert activities_of(model, "packet") == activities_of(real, "packet")
    found = table("packets", model, None)
    assert found["path"].equals(table("packets", real, None)["path"])
    assert found["evidence"].to_list() == [evidence] * 38


def test_a_slice_keeps_its_packets(tmp_path):
    model = opened(shared("traces/pktmon-win11.etl"))
    export(model, select(model, "chain(id == 170)"), tmp_path / "slice.etl")
    columns = ("time_ns", "path", "drop", "duration_ns", "sightings")
    dropped = table("packets", model, None).filter("dropped").select(columns)
    assert len(dropped) == 9
    assert table("packets", opened(tmp_path / "slice.etl"), None).select(columns).equals(dropped)


def test_an_id_holds_through_a_long_wait_and_a_rewrite(build):
    builder = sighting(TraceBuilder(), 1, frame(1))
    sighting(builder, 900 * MS, frame(2), component=2, appearance=2)
    sighting(builder, 901 * MS, frame(2), component=3, group=2)
    model = build(builder)
    assert activities_of(model, "packet") == [[1, 900 * MS], [901 * MS]]
    assert table("packets", model, None)["evidence"].to_list() == ["exact", "exact"]


def test_an_id_that_counts_from_one_again_is_another_packet(build):
    builder = TraceBuilder()
    for time_ns, step in [(1, 1), (2, 2), (3, 1), (4, 2)]:
        sighting(builder, time_ns, frame(), component=step, appearance=step)
    assert activities_of(build(builder), "packet") == [[1, 2], [3, 4]]


def test_a_drop_with_no_id_ends_a_packet_that_windows_follows(build):
    builder = TraceBuilder()
    for group, step in itertools.product((1, 2), (1, 2)):
        sighting(builder, 10 * group + step, frame(group), group=group, component=step, appearance=step)
    model = build(sighting(builder, 30, frame(1), group=0, appearance=0, component=2, reason=8))
    assert activities_of(model, "packet") == [[11, 12, 30], [21, 22]]
    assert table("packets", model, None)["evidence"].to_list() == ["assumed", "exact"]


@pytest.mark.parametrize("gap_ns", [1000, 30 * MS])
@pytest.mark.parametrize(
    "paths",
    [[[-1], [-2], [-3]], [[1, 2, 3], [-1]], [[1, 2, 3], [-3]], [[1], [2]], [[1], [-1]], [[1, 2], [3], [4]]],
    ids=str,
)
def test_ids_that_follow_packets_decide(build, paths, gap_ns):
    """A negative component drops the packet."""
    builder, sent = TraceBuilder(), []
    for group, path in enumerate(paths, 1):
        sent.append([group * gap_ns + step for step in range(len(path))])
        for count, (time_ns, component) in enumerate(zip(sent[-1], path, strict=True), 1):
            details = {"component": abs(component), "reason": 8 if component < 0 else None}
            sighting(builder, time_ns, frame(), group=group, appearance=count, **details)
    model = build(builder)
    assert activities_of(model, "packet") == sent
    assert set(table("packets", model, None)["evidence"]) == {"exact"}


def crossing(builder, start_ns, data=None, components=(1, 2, 3), direction=RX):
    times = [start_ns + 2000 * step for step in range(len(components))]
    for time_ns, component in zip(times, components, strict=True):
        lone(builder, time_ns, component, data, direction=direction)
    return times


@pytest.mark.parametrize("gap_ns", [1000, 100_000])
@pytest.mark.parametrize("components", [(1, 1), (1, 2)])
def test_drops_with_no_sighting_keep_their_reasons(build, components, gap_ns):
    builder = TraceBuilder()
    for at in range(10):
        lone(builder, 1 + at * gap_ns, components[at % 2], reason=209 + at % 2)
    counts = table("packets_drops", build(builder))
    assert [(reason.split()[1], count) for _, reason, count, _ in counts.rows()] == [("209", 5), ("210", 5)]


@pytest.mark.parametrize("by_id", [False, True])
def test_a_drop_that_is_told_twice_counts_once_with_both_reasons(build, by_id):
    builder = TraceBuilder()
    for step, (component, reason) in enumerate([(1, None), (1, 209), (2, 210)], 1):
        details = {"group": 1, "appearance": step} if by_id else {}
        lone(builder, step, component, reason=reason, **details)
    model = build(builder)
    both = "reason 209 (location 0xe0004100); dropped at component 2: reason 210 (location 0xe0004100)"
    assert table("packets_drops", model).select("place", "reason", "packets").rows() == [
        ("component 1", both, 1)
    ]
    assert table("packets", model, None)["drop"].to_list() == [f"dropped at component 1: {both}"]


@pytest.mark.parametrize("gap_ns", [200_000, 10 * MS])
@pytest.mark.parametrize("count", [1, 5])
def test_a_delivered_packet_does_not_take_the_drop_of_its_twin(build, count, gap_ns):
    builder, sent = TraceBuilder(), []
    for at in range(count):
        sent += [crossing(builder, 1 + 2 * at * gap_ns), [(2 * at + 1) * gap_ns]]
        lone(builder, sent[-1][0], 3, reason=209)
    assert activities_of(build(builder), "packet") == sent


def test_a_packet_may_wait_for_its_drop_where_others_go_on(build):
    builder = TraceBuilder()
    sent = [crossing(builder, 1, frame(9))]
    for at in (1, 2, 3):
        sent.append([*crossing(builder, at * MS, frame(at), (1, 2)), (30 + at) * MS])
        lone(builder, sent[-1][-1], 2, frame(at), reason=922)
    assert activities_of(build(builder), "packet") == sent


@pytest.mark.parametrize("gap_ns", [300_000, 20 * MS])
@pytest.mark.parametrize(("there", "back"), [(TX, RX), (RX, TX)])
def test_a_twin_that_comes_the_other_way_is_another_packet(build, there, back, gap_ns):
    builder = TraceBuilder()
    sent = [crossing(builder, number, frame(number), direction=there) for number in (1, 2)]
    sent += [crossing(builder, gap_ns, frame(1), (3, 2, 1), back), [gap_ns + 1]]
    lone(builder, gap_ns + 1, 1, frame(2), direction=back, reason=209)
    assert activities_of(build(builder), "packet") == sent


def test_a_forwarded_packet_is_one_even_if_it_waits(build):
    builder, sent = TraceBuilder(), []
    for number, wait_ns in enumerate([9000, 9000, 20 * MS], 1):
        received = crossing(builder, number * MS, frame(number))
        sent.append(received + crossing(builder, number * MS + wait_ns, frame(number), (3, 4), TX))
    assert activities_of(build(builder), "packet") == sent


@pytest.mark.parametrize("label", [ETHERNET, WIFI, RAW_IP])
@pytest.mark.parametrize(
    "source",
    ["8.0.69.1", "8.6.0.1", "129.0.0.5", "134.221.96.1", "136.142.0.1", "136.168.0.1", "2001:db8:806::1"],
)
def test_bare_ip_is_not_ethernet_whatever_its_source(build, source, label):
    ether_type, wrap, at = (0x86DD, ipv6, 8) if ":" in source else (0x800, ipv4, 12)
    packet = bytearray(wrap(6, TCP))
    packet[at : at + len(address(source))] = address(source)
    builder = lone(TraceBuilder(), 1, 1, ethernet(ether_type, packet))
    model = build(lone(builder, 2, 1, bytes(packet), medium=label, reason=209))
    assert activities_of(model, "packet") == [[1, 2]]
    assert select(model, "tcp.port == 443").sum() == 2


@pytest.mark.parametrize("label", [ETHERNET, RAW_IP])
def test_ethernet_is_not_bare_ip_whatever_its_destination(build, label):
    data = struct.pack(">HH", 0x4800, len(frame())) + frame()[4:]
    assert select(build(lone(TraceBuilder(), 1, 1, data, medium=label)), "tcp.port == 443").sum() == 1


@pytest.mark.parametrize(("size", "rows"), [(24, 4), (34, 4), (40, 4), (50, 4), (52, 2)])
def test_frames_that_are_too_short_to_join_say_so(tmp_path, size, rows):
    own_ids, followed = TraceBuilder(), TraceBuilder()
    for number, step in itertools.product((1, 2), (1, 2)):
        data = wifi(0x800, ipv4(6, segment(number), id=number))
        details = {"original": len(data), "medium": WIFI}
        lone(own_ids, 10 * number + step, step, data[:size], **details)
        lone(followed, 10 * number + step, step, data[:size], group=number, appearance=step, **details)
    result = etwnav("packets", own_ids.write(tmp_path / "own.etl"), "--format", "jsonl")
    assert len(result.rows) == rows
    assert ("4 frames cut too short" in result.err and "--pkt-size" in result.err) == (rows == 4)
    assert etwnav("packets", followed.write(tmp_path / "followed.etl")).err == ""


@pytest.mark.parametrize("command", ["journey", "why", "common"])
@pytest.mark.parametrize(("time_ns", "remarks"), [(1, 1), (11, 0)])
def test_answers_that_rest_on_assumed_packets_say_so(tmp_path, command, time_ns, remarks):
    builder = lone(lone(TraceBuilder(), 1, 1), 2, 2)
    for step in (1, 2):
        sighting(builder, 10 + step, frame(1), group=1 << 40, component=4 + step, appearance=step)
    path, text = builder.write(tmp_path / "mixed.etl"), f"time == {time_ns}ns"
    options = {"summary": True} if command == "journey" else {}
    result = etwnav(command, path, "-f", text, *(f"--{name}" for name in options))
    assert (result.code, result.err.count("1 packet joined by content")) == (0, remarks)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        getattr(navigator.open(path), command)(filter=text, **options)
    assert sum("joined by content" in str(warning.message) for warning in caught) == remarks


@pytest.mark.parametrize(("ether_type", "wrap"), [(0x800, ipv4), (0x86DD, ipv6)])
def test_link_headers_labels_and_cuts_do_not_part_a_packet(build, ether_type, wrap):
    builder = TraceBuilder()
    for number in (0, 1):
        packet = wrap(6, bytes(dpkt.tcp.TCP(sport=1, dport=2, seq=number, data=bytes(range(200)))))
        on_the_way = [
            (wifi(ether_type, packet), WIFI),
            (ethernet(ether_type, packet), WIFI),
            (ethernet(ether_type, packet, vlans=[7]), ETHERNET),
            (wifi(ether_type, packet), ETHERNET),
            (packet, ETHERNET),
            (packet, RAW_IP),
        ]
        for step, (data, medium) in enumerate(on_the_way, 1):
            # The second packet overtakes the first, so their order cannot tell them apart.
            time_ns = 10 * step + (number if step == 1 else 1 - number)
            lone(builder, time_ns, step, data[:128], original=len(data), medium=medium, cpu=step % 4)
    model = build(builder)
    assert activities_of(model, "packet") == [[10, 21, 31, 41, 51, 61], [11, 20, 30, 40, 50, 60]]
    for row in frame_rows(model.payloads):
        assert select(model, "tcp.port == 2")[row]


def test_padding_checksums_and_hops_do_not_part_a_packet(build):
    arp = bytes(dpkt.arp.ARP(spa=address("10.0.0.1"), tpa=address("10.0.0.2")))
    builder = lone(TraceBuilder(), 1, 1, ethernet(0x806, arp + b"\xff" * 18))
    lone(builder, 2, 2, ethernet(0x806, arp))
    lone(builder, 3, 1, ethernet(0x800, ipv4(6, TCP)) + b"\xff")
    lone(builder, 4, 2, ethernet(0x800, ipv4(6, TCP[:16] + b"\1\2" + TCP[18:], ttl=3)))
    lone(builder, 5, 3, ethernet(0x800, ipv4(6, TCP[:-1] + b"!")))
    assert activities_of(build(builder), "packet") == [[1, 2], [3, 4], [5]]


STORIES = {
    "twins in turn": [[(1, 1), (2, 2)], [(3, 1), (4, 2)]],
    "twins in one batch": [[(1, 1), (3, 2), (5, 3)], [(2, 1), (4, 2), (6, 3)]],
    "twins in a slow queue": [[(1, 1), (2, 2), (5 * MS, 3)], [(3, 1), (4, 2), (9 * MS, 3)]],
    "a twin of one that went no further": [[(1, 1)], [(9000, 1), (9001, 2), (9002, 3)]],
    "a twin of one that began before the capture": [[(1, 2), (2, 3)], [(5 * MS + i, i) for i in (1, 2, 3)]],
    "a long wait": [[(1, 1), (49 * MS, 2), (98 * MS, 3)]],
    "too long a wait": [[(1, 1)], [(52 * MS, 2)]],
    "nothing follows a drop": [[(1, 1), (2, -1)], [(3, 2)]],
    "the first twin is dropped": [[(1, 1), (3, -1)], [(2, 1), (4, 2)]],
    "the second twin is dropped": [[(1, 1), (2, 2), (3, 3)], [(4, 1), (5, -1)]],
    "the third twin is dropped": [[(1, 1), (2, 2)], [(3, 1), (4, 2)], [(5, 1), (6, 2), (9, -2)]],
    "a twin is dropped out of sight": [[(1, 1), (3, 2), (4, 3)], [(2, 1), (5, -9)]],
    "twins are dropped from a queue": [[(1, 1), (2, 2), (50, -2)], [(3, 1), (4, 2), (51, -2)]],
    "both twins are dropped": [[(1, 1), (3, -1)], [(2, 1), (4, -1)]],
    "two components tell of one drop": [[(1, 1), (2, -1), (3, -2)]],
    "drops with no sightings": [[(1, -1)], [(2, -1)], [(3, -1)]],
}
"""Packets with the same bytes, as times and components. A negative component drops the packet."""


@pytest.mark.parametrize("story", STORIES)
def test_packets_that_are_alike_to_the_byte(build, story):
    builder = TraceBuilder()
    for time_ns, component in sorted(itertools.chain(*STORIES[story])):
        lone(builder, time_ns, abs(component), reason=8 if component < 0 else None)
    model = build(builder)
    assert activities_of(model, "packet") == [[time_ns for time_ns, _ in steps] for steps in STORIES[story]]
    assert table("packets_drops", model)["packets"].sum() == sum(steps[-1][1] < 0 for steps in STORIES[story])


@pytest.mark.parametrize("gap_ns", [3001, 30_001, 300_001])
def test_busy_traffic_is_joined_as_it_was_sent(build, gap_ns):
    dice, builder, sent, number = random.Random(1), TraceBuilder(), [], 0
    for at in range(1, 500):
        is_twin = at % 5 == 0
        number += not is_twin
        path = [(component, edge) for component in range(1, 7) for edge in (1, 2)][:: 1 if number % 2 else -1]
        times = [at * gap_ns + step * 10**4 for step in range(len(path))]
        if dropped := dice.random() < 0.2:
            del path[dice.randrange(1, len(path)) :]
        for time_ns, (component, edge) in zip(times, path, strict=False):
            lone(builder, time_ns, component, frame(number), edge=edge, cpu=at % 4)
        sent.append(times[: len(path)])
        if dropped:
            sent[-1].append(sent[-1][-1] + 1000)
            lone(builder, sent[-1][-1], path[-1][0], frame(number)[14:], reason=8, medium=RAW_IP, cpu=at % 4)
    assert activities_of(build(builder), "packet") == sent


@pytest.mark.parametrize("dropper", [2, 5, 6])
def test_a_flood_of_one_frame_keeps_every_drop(build, dropper):
    """Five components are seen, and a dozen packets are on their way at any time."""
    builder, sent = TraceBuilder(), []
    for at in range(1, 200):
        is_dropped = at % 7 == 0
        sent.append([at * 1001 + step * 3000 for step in range(min(dropper, 5) if is_dropped else 5)])
        for component, time_ns in enumerate(sent[-1], 1):
            lone(builder, time_ns, component)
        if is_dropped:
            sent[-1].append(sent[-1][-1] + 100)
            lone(builder, sent[-1][-1], dropper, reason=8)
    model = build(builder)
    assert (len(table("packets", model, None)), table("packets_drops", model)["packets"].sum()) == (199, 28)
    # Nothing says which twin reached a component that logs drops alone.
    assert dropper == 6 or activities_of(model, "packet") == sent


def test_two_machines_share_no_packet(tmp_path):
    paths = []
    for machine in (1, 2):
        builder = TraceBuilder(boot_filetime=machine * 10**15)
        paths.append(lone(builder, machine, machine, group=1).write(tmp_path / f"{machine}.etl"))
    assert table("packets", opened(*paths), None)["sightings"].to_list() == [1, 1]


def test_a_payload_too_short_for_its_fields_is_a_packet_of_its_own(build):
    builder = TraceBuilder().manifest_event(1, PKTMON, 160, b"").manifest_event(2, PKTMON, 170, b"\0")
    assert table("packets", build(builder), None)["dropped"].to_list() == [False, True]


def test_a_users_rule_can_link_to_packets(build, tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text(
        f"""version = 1
[[link]]
earlier = {{ provider = "Test", event = "Send" }}
later = {{ provider = "{PKTMON}", event = 160 }}
later_activity = "packet"
key = "cpu"
""",
        encoding="utf-8",
    )
    builder = lone(lone(TraceBuilder().event(3, "Send", activity=1, cpu=1), 2, 1), 4, 2, cpu=1)
    assert links_of(build(builder, rules=[rules]), "rule") == [(3, 2, 4)]


def test_drops_are_counted_by_place_and_whole_reason(build):
    builder = TraceBuilder()
    for number, (component, reason) in enumerate([(1, 907), (2, 907), (2, 907), (2, 1325), (2, 9999)], 1):
        lone(builder, number, component, frame(number), reason=reason)
    model = build(builder)
    location = " (location 0xe0004100)"
    assert table("packets_drops", model).rows() == [
        ("component 2", f"reason 907, no route{location}", 2, "assumed"),
        ("component 1", f"reason 907, no route{location}", 1, "assumed"),
        ("component 2", f"load balancer reason 1325{location}", 1, "assumed"),
        ("component 2", f"reason 9999{location}", 1, "assumed"),
    ]
    assert table("packets_drops", model, select(model, "index == 1"))["place"].to_list() == ["component 1"]
    assert table("packets_drops", build(TraceBuilder().event(1, "Other"))).is_empty()


def test_pktmon_with_no_packets_says_why(build, tmp_path):
    path = TraceBuilder().manifest_event(1, PKTMON, 20).write(tmp_path / "none.etl")
    assert "--capture was missing" in etwnav("packets", path).err
    assert "--capture was missing" in etwnav("export", path, "-o", tmp_path / "out.pcapng").err
    assert "only as event 120" in no_packets_reason(build(TraceBuilder().manifest_event(1, PKTMON, 120)))
    for builder in (lone(TraceBuilder(), 1, 1), fragment(TraceBuilder(), 1, frame()), TraceBuilder()):
        assert no_packets_reason(build(builder)) is None
