"""Total and self time, the tree, and the chain, journey and why of spans with no activity."""

import pytest

import navigator
from tests.support.commands import etwnav
from tests.support.shared import shared
from tests.support.spans import builds, trace_of


def rows(*arguments):
    return etwnav(*arguments, "--format", "jsonl").rows


def tree(*arguments):
    return {row["path"]: row for row in rows("spans", *arguments, "--tree")}


@pytest.fixture
def path(tmp_path):
    return builds(tmp_path)


@pytest.fixture
def recursive(tmp_path):
    return trace_of(tmp_path, ("F", 10, 110), ("G", 20, 90), ("F", 30, 70), ("F", 40, 50), ("G", 200, 205))


def test_a_real_build_is_a_tree_whose_self_times_add_up_to_its_roots():
    path = shared("traces/msbuild-spans.etl")
    found = tree(path)
    assert {"BuildProject > Target > ExecuteTask", "RequestThreadProc > BuildProject > Target"} <= set(found)
    total_ns = sum(row["total_ns"] for row in found.values() if not row["depth"])
    assert sum(row["self_ns"] for row in found.values()) == total_ns
    for name, row in found.items():
        below = [each for each in found.values() if each["path"].rpartition(" > ")[0] == name]
        assert row["total_ns"] == row["self_ns"] + sum(each["total_ns"] for each in below)
    spans = [row for row in rows("spans", path) if row["status"] == "ok"]
    assert len(spans) == sum(row["count"] for row in found.values()) == 2826
    assert sum(row["duration_ns"] for row in spans if not row["depth"]) == total_ns
    assert sum(row["self_ns"] for row in spans) == total_ns
    assert sum(row["self_ns"] for row in rows("spans", path, "--summary")) == total_ns


def test_a_real_activity_has_its_eight_children_of_which_four_never_stop():
    child = tree(shared("traces/diaghub/user.etl"))["Activity1 > Activity2"]
    assert (child["count"], child["unmatched"], child["guessed"]) == (4, 4, 0)


def test_doubtful_spans_are_counted_and_not_timed():
    path = shared("traces/ebpf-driver.etl")
    assert sum(row["doubtful"] for row in tree(path).values()) == 986
    assert {row["total_ns"] for row in (*tree(path).values(), *rows("spans", path, "--summary"))} == {None}
    assert "may be false" in etwnav("why", path, "-f", "duration > 1ms").err


def test_each_span_says_where_it_is_nested(recursive):
    found = [
        [row[key] for key in ("depth", "self_ns", "parent_index", "nesting")]
        for row in rows("spans", recursive)
    ]
    assert found[:3] == [[0, 30, None, None], [1, 30, 1, "assumed"], [2, 30, 2, "assumed"]]
    assert "self  depth" in etwnav("spans", recursive).out
    assert "depth" not in etwnav("spans", shared("traces/http-server.etl")).out


@pytest.mark.parametrize(("text", "expected"), [("", (100, 70)), ("duration < 50ns", (40, 40))])
def test_a_recursive_name_counts_once_among_the_selected(recursive, text, expected):
    row = next(row for row in rows("spans", recursive, "--summary", "-f", text) if row["name"] == "F")
    assert (row["total_ns"], row["self_ns"]) == expected


def test_the_tree_is_indented_for_people_and_marks_guesses(recursive):
    result = etwnav("spans", recursive, "--tree")
    assert [line[:9].rstrip() for line in result.out.splitlines()[1:]] == [
        "F",
        "  ~G",
        "    ~F",
        "      ~F",
        "G",
    ]
    assert "a guess" in result.err
    assert "does not go with" in etwnav("spans", recursive, "--tree", "--summary").err


def test_a_filter_keeps_paths_and_self_times(recursive):
    found = tree(recursive, "-f", "duration == 40ns")
    assert [(name, row["count"], row["self_ns"]) for name, row in found.items()] == [
        ("F", 0, None),
        ("F > G", 0, None),
        ("F > G > F", 1, 30),
    ]


def test_children_side_by_side_are_said_to_add_up_to_more(tmp_path):
    children = [("Query", 20, 90, {"activity": number, "related": 1, "tid": number}) for number in (2, 3)]
    path = trace_of(tmp_path, ("Request", 10, 100, {"activity": 1}), *children)
    with pytest.warns(UserWarning, match="side by side, so self times add up to 70 ns more"):
        found = navigator.open(path).spans(tree=True)
    assert found.select("total_ns", "self_ns").rows() == [(90, 20), (140, 140)]


def slowest(path, name):
    return rows("spans", path, "-f", f"name == {name}", "--slowest", 1)[0]


def test_a_journey_is_the_span_its_children_and_its_threads_events(path):
    build = slowest(path, "Build")
    found = rows("journey", path, "-a", build["start_index"])
    assert [row["label"] for row in found] == [
        "Build start",
        *["Compile start", "Compile stop"] * 3,
        *("Locking", "Locked", "Link start", "Link stop", "Build stop"),
    ]
    assert sum(row["delta_ns"] for row in found) == build["duration_ns"]
    assert max(found, key=lambda row: row["delta_ns"])["detail"] == "unit7-1"
    for address in (build["end_index"], f"span@{build['start_index']}", found[7]["index"]):
        assert rows("journey", path, "-a", address) == found


@pytest.mark.parametrize(
    ("address", "reason"),
    [("span@0", "lies in none"), ("0", "belongs to no activity"), ("span@99999", "there is no event")],
)
def test_an_event_in_no_span_is_refused(path, address, reason):
    for command in ("journey", "chain"):
        result = etwnav(command, path, "-a", address)
        assert result.code and reason in result.err


def test_a_child_that_is_selected_too_is_one_step_and_not_two(path):
    found = {row["step"]: row["count"] for row in rows("journey", path, "--summary")}
    assert (found["Compile start → Compile stop"], found["Locking → Locked"]) == (60, 20)


def test_why_names_the_one_slow_child_among_several_or_the_step(path):
    result = etwnav("why", path, "-f", "name == Build and duration > 400us", "--format", "jsonl")
    assert [(row["step"], row["typical_ns"], row["extra_ns"]) for row in result.rows] == [
        ("Compile start → Compile stop", 3000, 499_000)
    ]
    assert "the worst case is Compile unit7-1, 500 µs" in result.err
    (row,) = rows("why", path, "-f", "name == Build and duration in 200us..400us")
    assert (row["step"], row["name"]) == ("Locking → Locked", "Build")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("name == Build", "no other span"),
        ("name == Build and time < 3ms", "no step of the selected spans"),
        ("name == Compile and duration > 100us", "nothing inside"),
    ],
)
def test_why_blames_nothing_that_it_cannot_see(path, text, reason):
    assert reason in etwnav("why", path, "-f", text).err


def test_why_on_real_spans():
    result = etwnav("why", shared("traces/msbuild-spans.etl"), "-f", "name == Target and duration > 20ms")
    assert "ExecuteTask/Start → ExecuteTask/Stop" in result.out
    assert "ResolveAssemblyReference, 94.5 ms" in result.err
    path = shared("traces/dotnet-x64.etl.zip")
    collection = slowest(path, "GarbageCollection")
    names = [row["name"] for row in rows("journey", path, "-a", collection["start_index"])]
    assert (names[0], names[-1]) == ("GarbageCollection/Start", "GarbageCollection/Stop")
    assert names.count(names[0]) == 1 and not any("StackWalk" in name or "MetaData" in name for name in names)
    assert rows("why", path, "-f", "name == GarbageCollection and duration > 10ms")[0]["extra_ns"] > 2_000_000


def test_a_chain_is_the_parents_and_all_inside(recursive):
    def ids(*options):
        return [
            node["id"]
            for node in etwnav("chain", recursive, "-a", 2, "--format", "json", *options).object["nodes"]
        ]

    assert ids() == ["span@1", "span@2", "span@3", "span@4"]
    assert ids("--back", 0, "--forward", 1) == ["span@2", "span@3"]
    assert ids("-f", "duration == 10ns") == ["span@2", "span@4"]
    assert ids("--limit", 1) == ["span@2"]
    assert "▶   ~G span@2  ~70 ns, self 30 ns" in etwnav("chain", recursive, "-a", 2).out
    assert '"span@1" -> "span@2"' in etwnav("chain", recursive, "-a", 2, "--format", "dot").out
    assert etwnav("chain", recursive, "-a", 2, "--format", "mermaid").out.count("-.->") == 3
    assert "span@1,span@2,contains,assumed" in etwnav("chain", recursive, "-a", 2, "--format", "csv").out
    assert "no links" in etwnav("chain", recursive, "-a", 9, "--format", "table").err
    assert "does not go with a span" in etwnav("chain", recursive, "-a", 2, "--links", "all").err
    graph = navigator.open(recursive).chain("span@2", forward=0)
    assert (graph.graph["root"], list(graph.edges)) == ("span@2", [("span@1", "span@2")])
