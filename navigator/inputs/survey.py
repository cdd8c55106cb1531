"""Finds any number of traces by their headers alone. An archive's members are unpacked only when needed."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from decoders.archives.archive import Archive, is_archive
from decoders.archives.limits import MAX_RATIO, Allowance, LimitError, check_depth
from decoders.base.errors import FileError
from decoders.etl.log_header import LogHeader, parse_log_header
from navigator.base.cache import brief_use
from navigator.base.progress import Progress, silent
from navigator.base.wildcards import expand, is_pattern
from navigator.inputs.request import StrPath
from navigator.inputs.sources import Source, checked_head, files_under, fingerprint_of, head_of, read_errors
from navigator.inputs.unpacking import KeyedFile, choose_members, is_named_as_a_trace, unpack_member

_USUAL_RATIO = 10
"""How many times its size a gzip file, which does not say, is taken to unpack to."""


@dataclass(frozen=True)
class Place:
    """A file on disk. Both texts are plain, so that a machine of another system can be told of it."""

    name: str
    """As the user would type it."""
    path: str
    """Absolute."""


@dataclass(frozen=True)
class Found:
    """A trace file that any process can open, each with its own cache."""

    name: str
    place: Place
    members: tuple[int, ...]
    """The way to it from there: a member's number in each archive."""
    header: LogHeader
    size: int

    @property
    def expanded_size(self) -> int:
        """Roughly, with its buffers decompressed."""
        stated = self.header.buffers_expected * self.header.buffer_size
        return max(self.size, min(stated, MAX_RATIO * self.size))

    def source(self, left_out: list[str]) -> Source:
        """Unpacks it, if it is in an archive."""
        name, path = self.place.name, Path(self.place.path)
        with read_errors(self.name):
            if self.members:
                packed = KeyedFile(name, path, fingerprint_of(path))
                allowance = Allowance(name, path.stat().st_size)
                for number in self.members:
                    with packed.path.open("rb") as file:
                        archive = Archive(file, packed.name, allowance)
                        if number >= len(archive.members):
                            raise self._replaced()
                        packed = unpack_member(archive, packed, number, allowance, silent, left_out)
                path = packed.path
        source = Source.at(path, self.name)
        if source.header.identity != self.header.identity:
            raise self._replaced()
        return source

    def _replaced(self) -> FileError:
        return FileError(f"{self.place.path} is not the file that it was when the traces were listed")

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        with brief_use():
            yield self.source([]).path if self.members else Path(self.place.path)


@dataclass(frozen=True)
class Unreadable:
    """What should be a trace, by its name or since the user named it, and is none."""

    name: str
    reason: str


@dataclass
class Survey:
    items: list[Found | Unreadable] = field(default_factory=list)
    """In the order of the names, and within a folder in an order that is the same on every run."""
    left_out: list[str] = field(default_factory=list)
    """Why other files in the folders are no traces."""
    folder_warnings: list[str] = field(default_factory=list)
    """Of the sub-folders that gave no trace, since each may be a run that is missing."""


def survey(paths: Iterable[StrPath], progress: Progress) -> Survey:
    """Nothing that is wrong with one name or file stops it. A file that is given twice counts once."""
    found, seen = Survey(), set[Path]()
    folders, fruitful = list[Path](), set[Path]()
    for given in (os.fspath(path) for path in paths):
        closed: list[str] = []
        try:
            if not given:
                raise FileError("the trace's name is empty")
            matches = expand(given)
        except FileError as error:
            found.items.append(Unreadable(given, str(error)))
            continue
        is_named = not is_pattern(given) and not os.path.isdir(matches[0])  # noqa: PTH112
        if is_pattern(given):
            folders += filter(os.path.isdir, matches)
        files, count = list(files_under(matches, closed, folders)), len(found.items)
        has_repeats = False
        for number, path in enumerate(files):
            progress("Finding traces", number / len(files))
            # A link to a file is a name of its own, as a copy is.
            if (real := Path(os.path.realpath(path.parent), path.name)) in seen:
                has_repeats = True
                continue
            seen.add(real)
            earlier = len(found.items)
            _add_file(found, path, progress, is_named=is_named)
            if len(found.items) > earlier:
                fruitful.update(real.parents)
        # A folder that cannot be listed may hold any number of traces.
        found.items += [Unreadable(given, reason) for reason in closed]
        if len(found.items) == count and not has_repeats:
            found.items.append(Unreadable(given, f"found no ETL trace in {given}"))
    found.folder_warnings = _folder_warnings(folders, fruitful)
    return found


def _folder_warnings(folders: list[Path], fruitful: set[Path]) -> list[str]:
    """`fruitful` has the real paths of all folders that some trace is in or below."""
    barren = dict.fromkeys(path for path in folders if Path(os.path.realpath(path)) not in fruitful)
    names = defaultdict(list)
    for path in barren:
        if path.parent in barren:
            continue
        if os.path.islink(path):  # noqa: PTH114
            names["links to folders are followed only if you name them"].append(str(path))
        elif path.name.startswith("."):
            names["hidden folders are searched only if you name them"].append(str(path))
        else:
            names["found no trace in"].append(str(path))
    return [f"{text}: {', '.join(those)}" for text, those in names.items()]


def _add_file(found: Survey, path: Path, progress: Progress, *, is_named: bool) -> None:
    name, place = str(path), Place(str(path), str(path.absolute()))
    is_expected = is_named or is_named_as_a_trace(path.name)
    try:
        head = checked_head(path, name)
        is_expected = True
        with read_errors(name), brief_use():
            size = path.stat().st_size
            if not is_archive(head):
                found.items.append(Found(name, place, (), parse_log_header(head, name), size))
                return
            packed = KeyedFile(name, path, fingerprint_of(path))
            inside = list(_in_archive(packed, place, (), Allowance(name, size), progress, found.left_out))
        found.items += inside
        if not inside:
            # A document or a packed log is an archive too, by its content.
            is_expected = is_named or is_named_as_a_trace(path.name)
            raise FileError(f"{name} is an archive that holds no ETL trace")
    except FileError as error:
        if is_expected:
            found.items.append(Unreadable(name, str(error)))
        else:
            found.left_out.append(str(error))


def _in_archive(
    packed: KeyedFile,
    place: Place,
    way: tuple[int, ...],
    allowance: Allowance,
    progress: Progress,
    left_out: list[str],
) -> Iterator[Found | Unreadable]:
    check_depth(packed.name, len(way) + 1)
    with packed.path.open("rb") as file:
        archive = Archive(file, packed.name, allowance)
        numbers, reasons = choose_members(archive, packed, progress)
        allowance.spend_bytes(sum(archive.members[number].size or 0 for number in numbers))
        for number in numbers:
            member = archive.members[number]
            name = archive.full_name(member)
            # The members of one stream are unpacked here, in their order, since each costs all before it.
            if not archive.is_solid:
                with suppress(FileError):
                    header = parse_log_header(archive.head(member), name)
                    size = member.size or _USUAL_RATIO * packed.path.stat().st_size
                    yield Found(name, place, (*way, number), header, size)
                    continue
            try:
                inner = unpack_member(archive, packed, number, allowance, progress, [])
                if is_archive(head := head_of(inner.path)):
                    inside = list(_in_archive(inner, place, (*way, number), allowance, progress, left_out))
                    left_out += [] if inside else [f"{name} is an archive that holds no ETL trace"]
                    yield from inside
                else:
                    header = parse_log_header(head, name)
                    yield Found(name, place, (*way, number), header, inner.path.stat().st_size)
            except LimitError:
                raise
            except FileError as error:
                yield Unreadable(name, str(error))
        for reason in reasons:
            named = [name for name in map(archive.full_name, archive.members) if name in reason]
            yield Unreadable(max(named, key=len, default=packed.name), reason)
