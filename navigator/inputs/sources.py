"""From the paths that a user gives to the ETL files behind them. A file's type is told by its content."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from decoders.archives.archive import is_archive
from decoders.archives.limits import Allowance, LimitError, check_depth
from decoders.base.errors import FileError
from decoders.base.problems import Problem
from decoders.etl.layout import BUFFER_HEADER_SIZE
from decoders.etl.log_header import HEAD_SIZE, LogHeader, is_trace, parse_log_header
from navigator.base.cache import is_stored
from navigator.base.progress import Progress
from navigator.base.wildcards import expand, is_pattern
from navigator.inputs.captures import captures_of
from navigator.inputs.copies import without_copies
from navigator.inputs.unpacking import KeyedFile, unpack
from navigator.inputs.wrong_formats import why_not_a_trace

MAX_TRACES = 1000
MAX_FOLDER_FILES = 20_000

_SAMPLES = 32
_SAMPLE_BYTES = 4096
_REASONS_SHOWN = 3


@dataclass(frozen=True)
class Source:
    name: str
    """What the user calls it; for a member of an archive, `archive!member`."""
    path: Path
    header: LogHeader
    size: int
    fingerprint: str
    """Changes when the file does."""

    @classmethod
    def at(cls, path: Path, name: str) -> Source:
        """Of a file that is a trace itself."""
        with read_errors(name):
            header = parse_log_header(head_of(path), name)
            return cls(name, path.absolute(), header, path.stat().st_size, fingerprint_of(path, header))

    def on_disk(self) -> AbstractContextManager[Path]:
        return nullcontext(self.path)

    def unchanged(self) -> bool:
        """Whether the file is still as it was when it was found."""
        try:
            return fingerprint_of(self.path, self.header) == self.fingerprint
        except OSError:
            return False


def find_sources(
    paths: Iterable[str | os.PathLike[str]], progress: Progress
) -> tuple[list[Source], list[Problem]]:
    """The traces, each once, and what is wrong with the choice. Every path must lead to at least one."""
    by_path: dict[Path, Source] = {}
    left_out: list[str] = []
    for given in (os.fspath(path) for path in paths):
        for source in _sources_of(given, progress, left_out):
            by_path.setdefault(source.path.resolve(), source)
    sources, copies = without_copies(list(by_path.values()))
    if len(sources) > MAX_TRACES:
        raise LimitError(
            f"the names lead to over {MAX_TRACES:,} traces; open fewer at a time, or use etwnav batch"
        )
    left_out += [f"{copy.name} repeats {kept.name}" for copy, kept in copies]
    return sources, [*_several_captures(sources), *skipped_files(left_out)]


def skipped_files(left_out: Iterable[str]) -> list[Problem]:
    reasons = list(dict.fromkeys(left_out))
    return [Problem("skipped_files", len(reasons), _summary(reasons))] if reasons else []


def _several_captures(sources: list[Source]) -> list[Problem]:
    captures = captures_of(sources)
    if len(captures) < 2:
        return []
    first, second = (capture[0].name for capture in captures[:2])
    names = f"{first}, {second} and {len(captures) - 2:,} more" if captures[2:] else f"{first} and {second}"
    return [Problem("several_captures", len(captures), f"{len(captures):,} captures: {names}")]


def _summary(reasons: list[str]) -> str:
    more = len(reasons) - _REASONS_SHOWN
    return ". ".join(reasons[:_REASONS_SHOWN]) + (f". And {more:,} more" if more > 0 else "")


def _sources_of(given: str, progress: Progress, left_out: list[str]) -> list[Source]:
    if not given:
        raise FileError("the trace's name is empty")
    matches = expand(given)
    if not is_pattern(given) and not os.path.isdir(matches[0]):  # noqa: PTH112
        return _open(matches[0], progress, left_out)

    sources: list[Source] = []
    reasons: list[str] = []
    folders: list[Path] = []
    files = list(islice(files_under(matches, reasons, folders), MAX_FOLDER_FILES + 1))
    reasons += [
        f"{path} is a link to a folder, which is not followed" for path in folders if path.is_symlink()
    ]
    if len(files) > MAX_FOLDER_FILES:
        raise LimitError(f"{given} holds over {MAX_FOLDER_FILES:,} files; name a smaller folder")
    for path in files:
        try:
            sources += _open(path, progress, reasons)
        except FileError as error:
            reasons.append(str(error))
    if not sources:
        raise FileError(f"found no ETL trace in {given}" + (f": {reasons[0]}" if reasons else ""))
    left_out += reasons
    return sources


def files_under(paths: list[Path], left_out: list[str], folders: list[Path]) -> Iterator[Path]:
    """In an order that is the same on every run. Links to folders are not followed, nor hidden folders.

    `folders` gains every sub-folder that is met, followed or not.
    """

    def unreadable(error: OSError) -> None:
        left_out.append(f"cannot read {error.filename}: {error.strerror}")

    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112
            yield path
            continue
        for folder, subfolders, names in os.walk(path, onerror=unreadable):
            folders += [Path(folder, name) for name in sorted(subfolders)]
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            yield from (Path(folder, name) for name in sorted(names))


def checked_head(path: Path, name: str) -> bytes:
    """The start of a file that is a trace or an archive."""
    if not os.path.lexists(path) and (hint := _label_hint(name)):
        raise FileError(f"cannot read {name}: {hint}")
    with read_errors(name):
        if not stat.S_ISREG(path.stat().st_mode):
            raise FileError(f"{name} is a pipe or a device; save the trace to a file first")
        head = head_of(path)
    if not is_archive(head) and not is_trace(head):
        raise FileError(why_not_a_trace(head, name))
    return head


def _label_hint(name: str) -> str:
    """For a name that etwnav prints for a trace, and that is no path."""
    for mark in re.finditer(r"!| \+ ", name):
        if os.path.isfile(first := name[: mark.start()]):  # noqa: PTH113
            if mark[0] == "!":
                return f"a member of an archive cannot be named; give {first} itself, or unpack it first"
            return "that stands for several files; name each of them, or their folder"
    return ""


def _open(path: Path, progress: Progress, left_out: list[str]) -> list[Source]:
    name = str(path)
    if not is_archive(checked_head(path, name)):
        return [Source.at(path, name)]
    with read_errors(name):
        archive = KeyedFile(name, path, fingerprint_of(path))
        return _sources_in(archive, Allowance(name, path.stat().st_size), 1, progress, left_out)


def _sources_in(
    archive: KeyedFile, allowance: Allowance, depth: int, progress: Progress, left_out: list[str]
) -> list[Source]:
    check_depth(archive.name, depth)
    sources: list[Source] = []
    reasons: list[str] = []
    for member in unpack(archive, allowance, progress, reasons):
        try:
            if is_archive(head_of(member.path)):
                sources += _sources_in(member, allowance, depth + 1, progress, reasons)
            else:
                sources.append(Source.at(member.path, member.name))
        except LimitError:
            raise
        except FileError as error:
            reasons.append(str(error))
    if not sources:
        raise FileError(reasons[0] if reasons else f"{archive.name} is an archive that holds no ETL trace")
    left_out += reasons
    return sources


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_SIZE)


def fingerprint_of(path: Path, header: LogHeader | None = None) -> str:
    """Size, times and sampled blocks: a full hash costs seconds."""
    if is_stored(path):  # Its times change whenever the cache notes a use.
        return path.stem
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        facts = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        digest = hashlib.blake2b(facts.encode(), digest_size=16)
        for sample in range(_SAMPLES + 1):
            file.seek(max(0, status.st_size - _SAMPLE_BYTES) * sample // _SAMPLES)
            digest.update(file.read(_SAMPLE_BYTES))
        if header and not header.is_closed:
            # A running capture can fill a circular or preallocated file while its size and times stand still.
            for offset in range(0, status.st_size, max(header.buffer_size, 1024)):
                file.seek(offset)
                digest.update(file.read(BUFFER_HEADER_SIZE))
    return digest.hexdigest()


@contextmanager
def read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror or error}") from error
