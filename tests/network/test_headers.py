"""A frame's decoded headers, and its summary by either of the two ways to make it."""

import random

import dpkt
import numpy as np
import pytest

from decoders.network.frames import ETHERNET, Frames
from decoders.network.headers import headers, with_applications
from decoders.network.summaries import summaries, summary_series
from tests.support.packets import TCP, UDP, ethernet, ipv4, ipv6


def frames_of(*raw, cut=None):
    kept = [frame[:cut] for frame in raw]
    sizes, original = (np.array(list(map(len, each)), np.int64) for each in (kept, raw))
    data, same = np.frombuffer(b"".join(kept) + bytes(8), np.uint8), np.ones(len(raw), np.int64)
    return Frames(data, np.cumsum(sizes) - sizes, sizes, original, ETHERNET * same, -same, same == 0)


def dns(**fields):
    message = bytes(dpkt.dns.DNS(id=0x1234, qd=[dpkt.dns.DNS.Q(name="lab.example", type=28)], **fields))
    return ethernet(0x0800, ipv4(17, dpkt.udp.UDP(sport=4000, dport=53, ulen=8 + len(message), data=message)))


OPTIONS = b"\2\4\5\xb4\1\3\3\x08\1\1\4\2"
SYN = ethernet(0x0800, ipv4(6, dpkt.tcp.TCP(sport=1, dport=2, seq=5, win=9, off=8, opts=OPTIONS), df=1), [7])
GET = ethernet(0x86DD, ipv6(6, dpkt.tcp.TCP(flags=0x18, data=b"GET /a HTTP/1.1\r\nHost: lab\r\n")))
SAMPLES = [SYN, GET, dns(), ethernet(0x0806, dpkt.arp.ARP()), ethernet(0x0800, ipv4(6, TCP))]
SAMPLES += [
    ethernet(0x86DD, ipv6(17, UDP)),
    ethernet(0x0800, ipv4(1, b"\x08\0\0\0\0\1\0\2")),
    ethernet(0x1234, b""),
]


def test_each_layer_has_a_line():
    assert headers(frames_of(SYN)) == [
        ("frame", "70 of 70 bytes captured"),
        ("Ethernet", "02:00:00:00:00:01 → 02:00:00:00:00:02  VLAN 7  IPv4"),
        ("IPv4", "10.0.0.1 → 10.0.0.2  TTL 64  id 0x0000  length 52  DF"),
        ("TCP", "1 → 2  SYN  seq 5  window 9  MSS 1460  scale 8  SACK allowed  0 bytes of data"),
    ]
    assert headers(frames_of(GET))[-1] == ("text", "GET /a HTTP/1.1")


@pytest.mark.parametrize(
    ("frame", "cut", "text"),
    [
        (dns(), None, "query 0x1234 AAAA lab.example"),
        (dns(qr=1, rcode=3), None, "reply 0x1234 AAAA lab.example no such name"),
        (dns(), 61, "query 0x1234 lab.ex…"),
    ],
)
def test_dns_shows_its_question(frame, cut, text):
    assert headers(frames_of(frame, cut=cut))[-1] == ("DNS", text)
    assert [column[1] for column in with_applications(frames_of(SYN, frame, cut=cut))][2:] == ["DNS", text]


def test_cut_and_damaged_frames_read_alike_one_by_one_and_together():
    rng, raw = random.Random(1), list(SAMPLES)
    for frame in SAMPLES * 8:
        changed = bytearray(frame)
        changed[rng.randrange(12, len(frame))] = rng.choice([0, 255, rng.randrange(256)])
        raw.append(bytes(changed))
    for cut in (None, 0, 13, 20, 34, 37, 40, 44, 53, 57, 60, 76):
        together = frames_of(*raw, cut=cut)
        assert summary_series(together).to_list() == summaries(together)
        assert all(with_applications(together).protocol)
        for frame, line in list(zip(raw, summaries(together), strict=True))[:: 1 if cut is None else 3]:
            assert summaries(frames_of(frame, cut=cut)) == [line]
            assert headers(frames_of(frame, cut=cut))[0][0] == "frame"
