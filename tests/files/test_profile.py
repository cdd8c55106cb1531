from xml.etree import ElementTree

import pytest

from decoders.base.errors import UsageError
from navigator.inputs.capture_profile import command_lines, name_guid, wprp
from tests.demo.manifests import declared_events
from tests.support.commands import etwnav
from tests.support.graphs import opened
from tests.support.shared import shared

MY_PROVIDER = "b3864c38-4273-58c5-545b-8b3608343471"
TCPIP = "2f07e2ee-15db-40f1-90ef-9d7ba282188a"
GUID = "11223344-5566-7788-99aa-bbccddeeff00"
PROVIDERS = ["MyProvider:0x1f:warning:stack", "{" + GUID.upper() + "}", "Microsoft-Windows-TCPIP::4"]

# From WPR's reference of profile elements: required attributes, other attributes, and children in order.
SCHEMA = {
    "WindowsPerformanceRecorder": ("Version", "", "Profiles"),
    "Profiles": ("", "", "SystemCollector EventCollector SystemProvider EventProvider Profile"),
    "SystemCollector": ("Id Name", "", "BufferSize Buffers"),
    "EventCollector": ("Id Name", "", "BufferSize Buffers"),
    "SystemProvider": ("Id", "", "Keywords Stacks"),
    "EventProvider": ("Id Name", "Level NonPagedMemory Stack", "Keywords CaptureStateOnStart"),
    "CaptureStateOnStart": ("", "", "Keyword"),
    "Keywords": ("", "", "Keyword CustomKeyword"),
    "Stacks": ("", "", "Stack"),
    "Profile": ("Id Name Description DetailLevel LoggingMode", "", "Collectors"),
    "Collectors": ("", "", "SystemCollectorId EventCollectorId"),
    "SystemCollectorId": ("Value", "", "SystemProviderId"),
    "EventCollectorId": ("Value", "", "EventProviders"),
    "EventProviders": ("", "", "EventProviderId"),
}
LEAF = ("Value", "", "")


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize("providers", [PROVIDERS, ["Lab Nic", "LabNic"], []])
def test_the_profile_follows_the_documented_schema(providers, network):
    root = ElementTree.fromstring(wprp(providers, network=network).encode())
    ids = [(element.tag, element.get("Id")) for element in root.iter() if "Id" in element.attrib]
    assert len(ids) == len({name for _, name in ids})
    assert not any(set(name) & set(": ") for _, name in ids)
    for element in root.iter():
        required, optional, children = map(str.split, SCHEMA.get(element.tag, LEAF))
        assert set(required) <= set(element.attrib) <= {*required, *optional}
        order = [children.index(child.tag) for child in element]
        assert order == sorted(order)
        assert bool(order) == bool(children)
        if element.tag.endswith("Id"):
            assert (element.tag.removesuffix("Id"), element.get("Value")) in ids
    profiles = [profile.get("Id") for profile in root.iter("Profile")]
    assert profiles == ["etwnav.Verbose.File", "etwnav.Verbose.Memory"]


def test_providers_and_the_kernel_flags_of_every_link_kind():
    root = ElementTree.fromstring(wprp(PROVIDERS).encode())
    assert [
        (provider.get("Name"), provider[0][0].get("Value"), provider.get("Level"), provider.get("Stack"))
        for provider in root.iter("EventProvider")
    ] == [
        (MY_PROVIDER, "0x1F", "3", "true"),
        (GUID, "0xFFFFFFFFFFFFFFFF", "255", "false"),
        ("Microsoft-Windows-TCPIP", "0xFFFFFFFFFFFFFFFF", "4", "false"),
    ]
    flags = {keyword.get("Value") for keyword in root.find("Profiles/SystemProvider/Keywords")}
    assert flags >= {"ProcessThread", "Loader", "Interrupt", "DPC", "CSwitch", "ReadyThread", "0x20040000"}


def test_command_lines():
    start, stop, xperf, xperf_stop = command_lines(["*myprovider:5:4:stack", GUID + ":1:2"], "my lab.wprp")
    assert (start, stop) == ('wpr -start "my lab.wprp!etwnav" -filemode', "wpr -stop trace.etl")
    assert f""" -start etwnav -on "{MY_PROVIDER}:0x5:4:'stack'+{GUID}:0x1:2" """ in xperf
    assert xperf_stop == "xperf -stop etwnav -stop -d trace.etl"
    assert "-start" not in command_lines([], "a.wprp")[2]
    assert "DPC_QUEUE" in xperf.split()[2].split("+")


TCPIP_EVENTS = {1002, 1017, 1033, 1038, 1051, 1074, 1159, 1169, 1170, 1300, 1332, 1351, 1426}
HTTP_EVENTS = {1, 2, 3, 4, 8, 9, 10, 11, 12, 16, 21, 22, 23, 24}


@pytest.mark.parametrize(
    ("manifest", "ids"),
    [
        ("windows-10/TCPIP", TCPIP_EVENTS),
        ("windows-11/TCPIP", TCPIP_EVENTS),
        (
            "windows-10/Winsock-AFD",
            {1000, 1001, *range(1003, 1008), 1009, 1017, 1018, 1021, 1024, 1027, 1030},
        ),
        ("windows-10/HttpService", HTTP_EVENTS),
        ("windows-11/HttpService", HTTP_EVENTS),
        ("windows-10/Kernel-Network", {*range(10, 16), *range(26, 32), 42, 43, 58, 59}),
    ],
)
def test_a_network_capture_enables_the_events_of_each_layer(manifest, ids):
    events = [event for event in declared_events(manifest) if event.id in ids]
    assert {event.id for event in events} == ids
    guid = events[0].provider
    provider = ElementTree.fromstring(wprp([], network=True).encode()).find(
        f"*/EventProvider[@Name='{guid}']"
    )
    keywords, level = provider.find("Keywords/Keyword").get("Value"), provider.get("Level")
    assert [
        event for event in events if not event.keywords & int(keywords, 16) or event.level > int(level)
    ] == []
    assert any(f"{guid}:{keywords}:{level}" in line for line in command_lines([], "a.wprp", network=True))


def test_a_network_capture_asks_for_the_open_connections():
    (asked,) = ElementTree.fromstring(wprp([], network=True).encode()).findall(".//*[CaptureStateOnStart]")
    keywords = asked.find("CaptureStateOnStart/Keyword").get("Value")
    rundown = next(event for event in declared_events("windows-11/TCPIP") if event.id == 1300)
    assert asked.get("Name") == rundown.provider
    assert int(keywords, 16) & rundown.keywords
    (line,) = [line for line in command_lines([], "a.wprp", network=True) if "-capturestate" in line]
    assert line.startswith(f"xperf -capturestate etwnav {TCPIP}:")
    assert int(line.split(":")[1], 16) & rundown.keywords


@pytest.mark.parametrize("name", ["microsoft-windows-tcpip", "{" + TCPIP.upper() + "}"])
def test_a_named_network_provider_keeps_its_own_keywords(name):
    root = ElementTree.fromstring(wprp([f"{name}:0x80:2"], network=True).encode())
    own, *others = root.iter("EventProvider")
    assert (own.find("Keywords/Keyword").get("Value"), own.get("Level")) == ("0x80", "2")
    assert own.find("CaptureStateOnStart") is not None
    assert len(others) == 3
    assert TCPIP not in [other.get("Name") for other in others]


def test_each_way_to_capture_the_network_ends_by_opening_both_files(tmp_path):
    result = etwnav("profile", "--network", "-o", tmp_path / "n.wprp")
    assert TCPIP in (tmp_path / "n.wprp").read_text()
    ways = [way.splitlines() for way in result.out.split("\n\n")[:2]]
    assert [way[0].split()[0] for way in ways] == ["wpr", "xperf"]
    for *_, start_pktmon, stop_pktmon, stop, opening in ways:
        assert start_pktmon.startswith("pktmon start --capture ")
        assert stop_pktmon == "pktmon stop"
        assert opening.split() == ["etwnav", stop.split()[-1], start_pktmon.split()[-1]]


def test_names_hash_to_the_guids_of_real_providers():
    assert name_guid("Microsoft.Windows.USB.USB4.HostRouter") == "575ba31f-2b45-58c2-64fd-f5dc757b6137"
    types = opened(shared("traces/diaghub/user.etl")).timeline.types
    kinds = [kind for kind in types if kind.traits and kind.provider[14] == "5"]  # The rest chose their own.
    assert kinds
    for kind in kinds:
        assert name_guid(kind.traits[2:].partition(b"\0")[0].decode()) == kind.provider


@pytest.mark.parametrize(
    ("providers", "reason"),
    [
        ([""], "not a provider's name"),
        (['a"<b'], "not a provider's name"),
        ([GUID[:-1]], "not a whole GUID"),
        (["A:ff"], "keyword mask"),
        (["A:0x10000000000000000"], "keyword mask"),
        (["A::256"], "level"),
        (["A:1:2:stacks"], "KEYWORDS"),
        (["A:1:2:stack:5"], "KEYWORDS"),
        (["MyProvider:1", MY_PROVIDER], "named twice"),
    ],
)
def test_a_wrong_provider_is_refused(providers, reason):
    with pytest.raises(UsageError, match=reason):
        wprp(providers)
