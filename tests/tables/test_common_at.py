"""`common --at`, against the truth of the simulated NIC."""

import pytest

import navigator
from tests.support.commands import etwnav
from tests.support.shared import nic_truth, shared

PACKETS = ("-f", "name == TxPacket")


def common(path, name, *options):
    return etwnav("common", path, "--at", name, *options, "--format", "jsonl").rows


@pytest.mark.parametrize("style", ["stop", "reverse", "reuse"])
@pytest.mark.parametrize("options", [PACKETS, ()])
def test_each_interrupt_has_its_packets(style, options):
    path, interrupts = nic_truth(style)
    rows = common(path, "TxInterrupt", *options)
    assert {row["activity"]: (row["covers"], row["selected"], row["effects"]) for row in rows} == {
        each["id"]: (len(each["packets"]),) * 3 for each in interrupts
    }
    assert [row["selected"] for row in rows] == sorted(
        (len(each["packets"]) for each in interrupts), reverse=True
    )


def test_a_worker_has_only_those_that_it_completed():
    path, interrupts = nic_truth()
    assert {row["activity"]: row["selected"] for row in common(path, "txworker", *PACKETS)} == {
        each["worker"]: sum(packet["by"] == each["worker"] for packet in each["packets"])
        for each in interrupts
        if each.get("worker")
    }


@pytest.mark.parametrize("name", ["DPC", "DPC labnic.sys"])
def test_a_dpc_leads_to_the_packets_of_its_interrupt(name):
    path, interrupts = nic_truth()
    rows = common(path, name, *PACKETS)
    assert sorted(row["selected"] for row in rows) == sorted(len(each["packets"]) for each in interrupts)


def test_two_isrs_of_one_interrupt_cover_its_packets_once():
    path, interrupts = nic_truth()
    rows = common(path, "ISR", *PACKETS)
    assert sum(row["covers"] for row in rows) == sum(len(each["packets"]) for each in interrupts)
    assert {row["covers"] for row in rows if row["covers"] != row["selected"]} == {0}


def test_a_selection_counts_apart_from_all_the_effects():
    path, interrupts = nic_truth()
    expected = {}
    for each in interrupts:
        if slow := sum(packet["end_ns"] - packet["start_ns"] > 45_000 for packet in each["packets"]):
            expected[each["id"]] = (slow, len(each["packets"]))
    with navigator.open(path) as trace, pytest.warns(UserWarning, match="assumed or inferred"):
        frame = trace.common("name == TxPacket and duration > 45us", at="TxInterrupt")
    assert {row[0]: row[1:] for row in frame["activity", "selected", "effects"].rows()} == expected
    assert any(selected < effects for selected, effects in expected.values())


def test_real_connections_have_their_requests():
    rows = common(shared("traces/http-server.etl"), "Connection/Open")
    assert (len(rows), sum(row["selected"] for row in rows)) == (2, 291)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--at", "TxInterupt"], 2, "no activity is named 'TxInterupt'; did you mean TxInterrupt?"),
        (["--at", "zzz"], 2, "the names are TxPacket, TxInterrupt"),
        (["--at", "TxPacket"], 0, "no TxPacket leads to another activity"),
        (["--at", "TxWorker", "-f", "name == TxInterrupt"], 0, "no TxWorker leads to a selected activity"),
        (["--at", "TxWorker"], 0, "with no filter, this counts TxPacket"),
        ([], 2, "select some activities"),
    ],
)
def test_it_says_what_is_wrong_or_what_it_chose(options, code, words):
    result = etwnav("common", nic_truth()[0], *options)
    assert (result.code, words in result.err) == (code, True), result.err
