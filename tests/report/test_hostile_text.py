"""Text from a trace, a note, a file's name or a filter stays text in a browser, in Markdown and a shell."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import navigator
from navigator.base.printable import ACTIVE_CHARACTERS, printable
from navigator.inputs.command_line import command_line
from navigator.inputs.request import Request
from navigator.query.syntax import quote
from navigator.report.document.model import Document, Entry, Grid, Heading, Part
from navigator.report.writing import rendered
from tests.support.browser import chromium, show
from tests.support.builder import TraceBuilder
from tests.support.commands import etwnav
from tests.support.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore")
PLACES = ("provider", "event", "cause", "field", "value", "process", "note", "filter")
FILE_NAME = "&lt;b&gt; `a` $(b) 'c' [d](e).etl"
if sys.platform != "win32":
    FILE_NAME = f'<img src=x onerror="window.ran=1">\x1b\u202e{FILE_NAME}'


class Canary(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_error(404)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def canary():
    with ThreadingHTTPServer(("127.0.0.1", 0), Canary) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def texts(canary):
    return {
        place: f"{place}\"'></title></text></svg></pre><script>window.ran=1</script>"
        f"<img src=http://127.0.0.1:{canary.server_port}/{place}>{{{{7*7}}}}&amp;|`\x1b\u202e"
        for place in PLACES
    }


@pytest.fixture(scope="module")
def pages(tmp_path_factory, texts):
    """By ending: the reports on the whole trace, and on an activity and its events."""
    folder = tmp_path_factory.mktemp("hostile")
    builder = TraceBuilder().process(1, 4, texts["process"]).thread(2, 4, 8)
    own = {"provider": texts["provider"], texts["field"]: 1}
    builder.event(10, texts["cause"], 1, 99, **own).event(
        20, texts["cause"], level=2, provider="P", Url=texts["value"]
    )
    for number in range(1, 21):
        builder.event(10**9 * number, texts["event"], 1, number, 99, **own)
        builder.event(10**9 * number + (10**8 if number == 7 else 1000), texts["event"], 2, number, **own)
    path = builder.write(folder / FILE_NAME)
    found = {".html": [], ".md": [], ".json": [], ".txt": []}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ETWNAV_DATA_DIR", str(folder))
        navigator.open(path).set_mark(4, texts["note"] + "\n\ud800")
        for name, options in {"whole": [], "one": ["-a", "5", "--run", "events"]}.items():
            for ending, files in found.items():
                files.append(folder / f"{name}{ending}")
                result = etwnav(
                    "report", path, *options, "-f", f"not {quote(texts['filter'])}", "-o", files[-1]
                )
                assert result.code == 0, result.err
    return found


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


def opened(browser, path):
    """What the page asked for besides itself, whether a script ran, and the browser's complaints."""
    browser.get("about:blank")
    for log in ("performance", "browser"):
        browser.get_log(log)
    show(browser, path)
    messages = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [each["params"] for each in messages if each["method"] == "Network.requestWillBeSent"]
    urls = [
        each["request"]["url"]
        for each in sent
        if each["type"] != "Document" and each["documentURL"].startswith("file:")
    ]
    return urls, browser.execute_script("return window.ran"), browser.get_log("browser")


def without_policy(page):
    return re.sub('<meta http-equiv="Content-Security-Policy"[^>]*>', "", page)


def test_in_a_browser_nothing_runs_or_loads_and_the_text_shows(browser, canary, pages, texts, tmp_path):
    shown = ""
    for path in pages[".html"]:
        # The escaping must hold by itself, as where a mail program drops the policy.
        (bare := tmp_path / "bare.html").write_text(without_policy(path.read_text("ascii")), "ascii")
        for each in (bare, path):
            assert opened(browser, each) == ([], None, [])
        script = (
            "return [...document.querySelectorAll('*')].flatMap(e => [e.localName, ...e.getAttributeNames()])"
        )
        names = set(browser.execute_script(script))
        assert not names & {"script", "img", "a", "link", "iframe", "src", "href", "onerror"}
        assert printable(FILE_NAME) in browser.title
        assert browser.execute_script("return document.querySelectorAll('figure svg').length") >= 3
        assert browser.execute_script("return getComputedStyle(document.body).maxWidth") == "992px"
        drawn = browser.execute_script(
            "return [...document.querySelectorAll('svg title')].map(e => e.textContent)"
        )
        assert {printable(texts["cause"]), printable(texts["event"])} <= set(drawn)
        shown += browser.execute_script("return document.body.innerText")
    assert [place for place in PLACES if place != "filter" and printable(texts[place]) not in shown] == []
    assert printable(quote(texts["filter"])) in shown
    assert canary.asked == []

    # The check can fail: unescaped text does run and load. The policy alone stops that.
    unescaped = pages[".html"][0].read_text("ascii").replace("<main>", f"<main>{texts['note']}")
    bare.write_text(unescaped, "utf-8")
    assert (opened(browser, bare)[1], canary.asked) == (None, [])
    bare.write_text(without_policy(unescaped), "utf-8")
    urls, ran, _ = opened(browser, bare)
    assert (len(urls), ran, canary.asked) == (1, 1, ["/note"])


LAYOUT_FAULTS = """
const faults = [], page = document.documentElement;
if (page.scrollWidth > page.clientWidth) faults.push("the page scrolls sideways");
for (const figure of document.querySelectorAll("figure")) {
  const labels = [...figure.querySelectorAll("svg text")].map(e => [e, e.getBoundingClientRect()]);
  for (const [one, a] of labels.filter(([, box]) => box.width)) {
    const frame = one.parentNode.querySelector(":scope.box > rect") ?? one.closest(".step, svg[viewBox]");
    const b = frame.getBoundingClientRect();
    if (a.left < b.left - 1 || a.right > b.right + 1 || a.top < b.top - 1 || a.bottom > b.bottom + 1)
      faults.push(one.textContent + " sticks out");
    for (const [other, b] of labels)
      if (one != other && a.left < b.right - 1 && b.left < a.right - 1
          && a.top < b.bottom - 1 && b.top < a.bottom - 1)
        faults.push(one.textContent + " overlaps " + other.textContent);
  }
}
return faults;
"""


def test_no_label_overlaps_or_sticks_out_at_any_width(browser, pages, tmp_path):
    paths = [*pages[".html"], tmp_path / "nic.html", tmp_path / "build.html"]
    etwnav(
        "report", shared("traces/nic-stop.etl"), "--run", "flow --by module", "-a", "1000", "-o", paths[-2]
    )
    etwnav("report", shared("traces/msbuild-spans.etl"), "-o", paths[-1])
    for path in paths:
        for width in (360, 700):
            show(browser, path, width)
            assert browser.execute_script(LAYOUT_FAULTS) == [], (path.name, width)


def test_the_page_is_dark_only_on_a_dark_screen(browser, pages):
    def paper(scheme, media):
        show(browser, pages[".html"][0], scheme=scheme, media=media)
        return browser.execute_script("return getComputedStyle(document.body).backgroundColor")

    assert (
        paper("light", "screen") == paper("dark", "print") == "rgb(255, 255, 255)" != paper("dark", "screen")
    )


def parsed(markdown):
    """The kinds of its blocks, and the text of each paragraph, cell or fence. Only we may add emphasis."""
    tokens, texts = MarkdownIt("gfm-like").parse(markdown), []
    for token in tokens:
        if token.type == "fence":
            texts.append(token.content)
        elif token.type == "inline":
            kinds = [child.type.partition("_")[0] for child in token.children]
            assert set(kinds) <= {"text", "code", "strong", "em"}, token.content
            for child in token.children:
                # GitHub makes links, emoji and formulas of these.
                assert child.type != "text" or not re.search(
                    r"[@#$]|:\w+:(?<!:\d\d:)|www\.|://", child.content
                )
            texts.append("".join(child.content for child in token.children))
    return [token.type for token in tokens], texts


def test_in_markdown_the_text_shows(pages, texts):
    shown = "\n".join(text for path in pages[".md"] for text in parsed(path.read_text("utf-8"))[1])
    assert [place for place in PLACES if place != "filter" and printable(texts[place]) not in shown] == []


def document(text):
    grid = Grid([Heading(text), Heading("b")], [[text, "end"]])
    entries = [Entry("kind", "", text, text, False, text)]
    part = Part("kind", text, text, entries, [("Label", text)], None, grid, [text], [text], text)
    return Document(text, False, [("Filter", text)], [text], [part], "Run them.", text)


PIECES = [
    *"*_`\\|<>[]()!#~&-+=:.\"' \n\t1aé×$@\x1b\ud800",
    "```",
    "    ",
    "www.a.com",
    "a@b.org",
    "http://a",
    "&lt;",
    "1. ",
]


@settings(max_examples=100)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=7)
    .map("".join)
    .filter(lambda text: text.strip(" "))
)
@example("--- ")
@example("a\\|b")
@example("- 1) :smile: #12 x_y_ _z_")
@example("1)")
def test_any_text_leaves_markdown_its_shape_and_its_words(text):
    blocks, texts = parsed(rendered(document(text), "markdown"))
    usual_blocks, usual = parsed(rendered(document("WORD"), "markdown"))
    assert blocks == usual_blocks
    assert [each.split() for each in texts] == [
        each.replace("WORD", printable(text)).split() for each in usual
    ]


def test_no_file_holds_a_character_that_a_terminal_or_an_editor_would_obey(pages, texts):
    for path in (path for paths in pages.values() for path in paths):
        assert not re.search(f"[{ACTIVE_CHARACTERS}]", path.read_text("utf-8").replace("\n", "")), path.name
    assert json.loads(pages[".json"][0].read_bytes())["marks"][0]["note"] == texts["note"] + "\n\ud800"


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("bash"), reason="needs bash")
def test_a_real_shell_gets_the_words_that_were_meant(pages, monkeypatch):
    def words_of(command):
        script = f"etwnav() {{ printf '%s\\0' \"$@\"; }}; {command}"
        printed = subprocess.run(["bash", "-c", script], capture_output=True, check=True, timeout=60).stdout
        return list(map(os.fsdecode, printed.split(b"\0")[:-1]))

    odd = ["", "a\nb", os.fsdecode(b"\xff.etl"), "it's \\ $HOME `id` !!", "\x1b[0m\u202e"]
    assert words_of(command_line(Request(odd), "")) == odd
    for path in pages[".json"]:
        monkeypatch.chdir(path.parent)
        parts = json.loads(path.read_bytes())["parts"]
        assert {"journey", "spans_histogram", "flow"} <= {part["kind"] for part in parts if part["picture"]}
        for part in parts:
            if part["rows"] and part["kind"] not in ("marks", "problems"):
                assert etwnav(*words_of(part["command"]), "--format", "jsonl").rows == part["rows"]


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        ("a”; calc; “b", "'a”; calc; “b'"),
        ("$a’; calc", "'$a’’; calc'"),
        ('a\n"$b', '"a$([char]10)`"`$b"'),
    ],
)
def test_powershell_gets_typographic_quotes_and_controls_as_text(word, quoted):
    assert command_line(Request([word]), "", windows=True) == f"etwnav {quoted}"
