"""Unpacks the traces and archives inside an archive into the cache."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from decoders.archives.archive import Archive, is_archive
from decoders.archives.limits import Allowance, LimitError
from decoders.archives.member import Member
from decoders.base.errors import FileError
from decoders.etl.log_header import is_trace
from navigator.base.cache import stored_file
from navigator.base.progress import Progress, silent
from navigator.base.version import VERSION
from navigator.inputs.wrong_formats import why_not_a_trace

_TRACE_NAME = re.compile(r"\.etl(\.|$)|\.(cab|zip|diagsession)$", re.IGNORECASE)


@dataclass(frozen=True)
class KeyedFile:
    name: str
    path: Path
    key: str
    """Changes when the outermost archive does."""


def unpack(
    packed: KeyedFile, allowance: Allowance, progress: Progress, left_out: list[str]
) -> Iterator[KeyedFile]:
    """The traces and archives inside. Why a likely trace was left out is added to `left_out`."""
    with packed.path.open("rb") as file:
        archive = Archive(file, packed.name, allowance)
        numbers, reasons = choose_members(archive, packed, progress)
        left_out += reasons
        # Declared sizes are counted first, so that too much is refused before any of it is written.
        allowance.spend_bytes(sum(archive.members[number].size or 0 for number in numbers))
        for number in numbers:
            try:
                member = unpack_member(archive, packed, number, allowance, progress, left_out)
            except LimitError:
                raise
            except FileError as error:
                left_out.append(str(error))
            else:
                yield member


def unpack_member(
    archive: Archive,
    packed: KeyedFile,
    number: int,
    allowance: Allowance,
    progress: Progress,
    left_out: list[str],
) -> KeyedFile:
    """If only its start can be read, `left_out` gains the cause."""
    member, key = archive.members[number], f"{packed.key}-{number}"
    path = stored_file("unpacked", key, partial(_write, archive, member, progress))
    size = path.stat().st_size
    if cause := archive.why_short(member, size):
        left_out.append(f"{archive.full_name(member)} after its first {size:,} bytes: {cause}")
    if member.size is None:
        allowance.spend_bytes(size)
    return KeyedFile(archive.full_name(member), path, key)


def choose_members(archive: Archive, packed: KeyedFile, progress: Progress) -> tuple[list[int], list[str]]:
    """The numbers of the members to unpack, and why likely traces are not among them."""
    return _remembered_choice(archive, packed, progress) if archive.is_solid else _choice(archive)


def is_named_as_a_trace(name: str) -> bool:
    """Symbols and notes travel with traces, and nobody expects those to open."""
    return _TRACE_NAME.search(name.rpartition("/")[2]) is not None


def _choice(archive: Archive, progress: Progress = silent) -> tuple[list[int], list[str]]:
    numbers, left_out = [], list[str]()
    for number, member in enumerate(archive.members):
        progress("Unpacking", number / len(archive.members))
        if _is_wanted(archive, member, left_out):
            numbers.append(number)
    return numbers, left_out


def _remembered_choice(
    archive: Archive, packed: KeyedFile, progress: Progress
) -> tuple[list[int], list[str]]:
    def write(target: Path) -> None:
        target.write_text(json.dumps(_choice(archive, progress)), encoding="ascii")

    wording = zlib.crc32(ascii((packed.name, VERSION)).encode())
    path = stored_file("unpacked", f"{packed.key}-choice-{wording:08x}", write)
    numbers, left_out = json.loads(path.read_bytes())
    return numbers, left_out


def _is_wanted(archive: Archive, member: Member, left_out: list[str]) -> bool:
    name = archive.full_name(member)
    try:
        head = archive.head(member)
        if is_trace(head) or is_archive(head):
            return True
        reason = why_not_a_trace(head, name if member.name else f"what {name} holds")
    except LimitError:
        raise
    except FileError as error:
        if archive.is_solid and isinstance(error.__cause__, OSError):
            raise  # A failed read may pass, so it must not be remembered.
        reason = str(error)
    if not member.name or is_named_as_a_trace(member.name):
        left_out.append(reason)
    return False


def _write(archive: Archive, member: Member, progress: Progress, target: Path) -> None:
    """A failure to write stays an OSError, on which the cache tries a temporary folder."""
    with target.open("wb") as file:
        for block, share_done in archive.unpack(member):
            file.write(block)
            progress("Unpacking", share_done)
