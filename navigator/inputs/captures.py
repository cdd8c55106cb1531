"""Sorts files into captures. A capture is the files that one boot wrote side by side, or one after another
as a session rolled over.

Headers alone do not settle that. Runs can share their boot and their times, as simulated ones do, and one
long session can overlap a whole night's runs. So files that are rivals, two runs of the same session, never
end up together.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from os.path import commonprefix
from typing import NamedTuple

from decoders.base.errors import FileError
from decoders.etl.glimpse import Glimpse, glimpse
from navigator.inputs.boots import FILETIME_SECOND, same_boot
from navigator.inputs.unscanned import U, Unscanned

_NO_OWN_NAME = ("", "relogger")
"""Merging gives a file one of these, whichever session wrote it."""
_ROLLOVER_GAP = 2 * FILETIME_SECOND


class _Session(NamedTuple):
    """All that decides whether two files are rivals."""

    name: str
    """Empty where it tells nothing."""
    is_in_parts: bool
    """Whether one session rightly writes several files."""
    start: int
    end: int
    providers: frozenset[bytes]

    def rivals(self, other: _Session) -> bool:
        if self.providers.isdisjoint(other.providers):
            return False  # A session's events can be split among files by provider.
        if self.name and other.name:
            return self.name == other.name and not (self.is_in_parts and other.is_in_parts)
        # A merged file starts when the first of its parts does.
        if self.start == other.start:
            return True
        return self.name == other.name and (self.end < other.start or other.end < self.start)


@dataclass(eq=False)
class _File:
    number: int
    file: Unscanned
    original: int
    """The same for all copies of one file."""

    @property
    def start(self) -> int:
        return self.file.header.start_filetime

    @property
    def folders(self) -> tuple[str, ...]:
        """Archives count as folders."""
        return tuple(re.split(r"[\\/!]", self.file.name)[:-1])

    @cached_property
    def end(self) -> int:
        header = self.file.header
        end = max(self.start, header.end_filetime or self._glimpse.end_filetime)
        is_full = 2 * header.buffers_written * header.buffer_size >= header.max_file_bytes
        return end + (_ROLLOVER_GAP if header.rolls_over and is_full else 0)

    @cached_property
    def session(self) -> _Session:
        header = self.file.header
        name = "" if header.session.casefold() in _NO_OWN_NAME else header.session.casefold()
        # The end of a named session decides nothing, and without it many runs count as one kind.
        end = 0 if name else self.end
        return _Session(name, header.rolls_over or header.private, self.start, end, self._glimpse.providers)

    @cached_property
    def _glimpse(self) -> Glimpse:
        try:
            with self.file.on_disk() as path:
                return glimpse(path, self.file.header)
        except (OSError, FileError):  # Opening it will say why.
            return Glimpse(frozenset(), self.start)


def captures_of(files: Sequence[U], copies: Sequence[tuple[U, U]] = ()) -> list[list[U]]:
    """In the order of the files. `copies` pairs each that repeats another with that one."""
    if len(files) == 1:
        return [list(files)]
    originals = {id(copy): id(original) for copy, original in copies}
    captures = []
    pending = [[_File(number, file, originals.get(id(file), id(file))) for number, file in enumerate(files)]]
    while pending:
        for together in _overlapping(pending.pop()):
            if len({each.original for each in together}) < len(together):
                pending += _split(together, (_folders_of_copies, _numbers_of_runs, _copy_ranks))
            elif len(together) > 1 and _has_rivals(together):
                pending += _split(together, (_spans_all, _folders, _partnerless, _numbers, _most_rivals))
            else:
                captures.append(sorted(each.number for each in together))
    return [[files[number] for number in numbers] for numbers in sorted(captures)]


def _overlapping(files: list[_File]) -> Iterator[list[_File]]:
    """The sets of files of one boot whose times leave no gap."""
    running: list[tuple[list[_File], int]] = []
    for file in sorted(files, key=lambda file: file.start):
        yield from (together for together, end in running if end < file.start)
        running = [(together, end) for together, end in running if end >= file.start]
        for place, (together, end) in enumerate(running):
            if same_boot(together[0].file.header, file.file.header):
                together.append(file)
                running[place] = together, max(end, file.end)
                break
        else:
            running.append(([file], file.end))
    yield from (together for together, _ in running)


def _has_rivals(files: list[_File]) -> bool:
    sessions = Counter(file.session for file in files)
    return any(count > 1 and session.rivals(session) for session, count in sessions.items()) or any(
        first.rivals(second) for first, second in combinations(sessions, 2)
    )


def _split(files: list[_File], clues: Sequence[Callable[[list[_File]], list[object]]]) -> list[list[_File]]:
    """Two or more sets, by the first of these clues that parts the files."""
    for clue in clues:
        parts = defaultdict(list)
        for file, key in zip(files, clue(files), strict=True):
            parts[key].append(file)
        if len(parts) > 1:
            break
    return list(parts.values())


def _spans_all(files: list[_File]) -> list[object]:
    """Whether each lasts from the first run into the last, which would chain them all together."""
    first_end, last_start = min(file.end for file in files), max(file.start for file in files)
    return [file.start <= first_end < last_start <= file.end for file in files]


def _folders(files: list[_File]) -> list[object]:
    """The first folder or archive in which their names differ."""
    paths = [file.folders for file in files]
    depth = len(commonprefix(paths))  # noqa: RUF071  (These are lists of folders.)
    return [path[: depth + 1] for path in paths]


def _numbers(files: list[_File]) -> list[object]:
    """The numbers in their names, which pair `kernel-7.etl` with `user-7.etl`."""
    return [tuple(re.findall(r"\d+", file.file.name)) for file in files]


def _folders_of_copies(files: list[_File]) -> list[object]:
    """The folders, if the copies of some file are in several."""
    is_spread = len({(file.original, file.folders) for file in files}) > len(
        {file.original for file in files}
    )
    return _folders(files) if is_spread else [None] * len(files)


def _numbers_of_runs(files: list[_File]) -> list[object]:
    """The numbers, if these are several runs even without the copies. Otherwise they may number parts."""
    once = {file.original: file for file in files}
    return _numbers(files) if _has_rivals(list(once.values())) else [None] * len(files)


def _copy_ranks(files: list[_File]) -> list[object]:
    """Each one's place among its copies, which pairs `kernel - Copy.etl` with `user - Copy.etl`."""
    counts, ranks = Counter[int](), {}
    for file in sorted(files, key=lambda file: (-file.file.size, len(file.file.name), file.file.name)):
        ranks[file] = counts[file.original]
        counts[file.original] += 1
    return [ranks[file] for file in files]


def _partnerless(files: list[_File]) -> list[object]:
    """A key of its own for each file that is a rival of all others."""
    return _alone_with(files, _rival_counts(files), len(files) - 1)


def _most_rivals(files: list[_File]) -> list[object]:
    """A key of its own for each file that has the most rivals. The rest may yet be one capture."""
    counts = _rival_counts(files)
    return _alone_with(files, counts, max(counts.values()))


def _alone_with(files: list[_File], counts: dict[_Session, int], rivals: int) -> list[object]:
    return [file.number if counts[file.session] == rivals else None for file in files]


def _rival_counts(files: list[_File]) -> dict[_Session, int]:
    sessions = Counter(file.session for file in files)
    return {
        session: sum(count - (other == session) for other, count in sessions.items() if session.rivals(other))
        for session in sessions
    }
