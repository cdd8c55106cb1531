"""Archives as bytes. How they open as traces is in tests/files/test_inputs.py."""

import gzip
import io
import sys

import pytest

from decoders.archives import archive, formats, limits
from decoders.archives.archive import Archive
from decoders.archives.limits import Allowance, LimitError
from decoders.base.errors import FileError
from tests.files.samples import numbers, ticking, zipped
from tests.support.graphs import opened

NEW_FORMAT = """
from decoders.archives.member import Member

MAGICS = (b"BOX!",)

def members(file, name):
    def blocks(block_bytes):
        file.seek(4)
        yield from iter(lambda: file.read(block_bytes), b"")
    return [Member("only.etl", None, blocks)]
"""


def contents(data):
    found = Archive(io.BytesIO(data), "a", Allowance("a", len(data)))
    return {found.full_name(m): b"".join(block for block, _ in found.unpack(m)) for m in found.members}


def test_bytes_in_members_out():
    long = bytes(range(256)) * 9000
    assert contents(zipped({"x/one": long, "two": b""})) == {"a!x/one": long, "a!two": b""}
    assert contents(gzip.compress(long)) == {"a": long}


@pytest.mark.parametrize(
    ("data", "reason"),
    [(b"text", "a is not an archive"), (gzip.compress(b"text", mtime=0)[:12], "cannot unpack a")],
)
def test_what_cannot_be_read_says_why(data, reason):
    with pytest.raises(FileError, match=reason):
        contents(data)


def test_a_member_of_unknown_size_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "RATIO_FREE_BYTES", 1 << 20)
    with pytest.raises(LimitError, match="200 times"):
        contents(gzip.compress(bytes(8 << 20)))


def test_a_new_format_is_one_new_module(tmp_path, monkeypatch):
    (tmp_path / "box_files.py").write_text(NEW_FORMAT, encoding="utf-8")
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    monkeypatch.setattr(archive, "_formats", archive._formats.__wrapped__)
    (tmp_path / "a.box").write_bytes(b"BOX!" + ticking(tmp_path / "a.etl", 10).read_bytes())
    try:
        assert numbers(opened(tmp_path / "a.box")) == list(range(10))
    finally:
        sys.modules.pop(f"{formats.__name__}.box_files", None)
