"""Writes a selection to a file, in the format that the file's extension names."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from decoders.base.arrays import Array
from decoders.base.atomic import atomic_file
from decoders.base.errors import FileError, UsageError
from navigator.base.progress import Progress, silent
from navigator.export import etl, pcapng, perfetto, tabular
from navigator.export.job import Job
from navigator.inputs.request import StrPath
from navigator.model import Model
from navigator.system.carried_marks import carrier_types
from navigator.tables import Rows

FORMATS: dict[str, Callable[[Job, Path], int]] = {
    ".etl": etl.write,
    **{suffix: partial(tabular.write_events, suffix) for suffix in tabular.SUFFIXES},
    ".pcapng": pcapng.write,
    ".json": perfetto.write,
}
"""Each writes a new file and returns how many events it holds."""


def export(
    model: Model,
    selected: Array | None,
    path: StrPath,
    *,
    overwrite: bool = False,
    marks: Sequence[tuple[int, str]] = (),
    progress: Progress = silent,
    remarks: list[str] | None = None,
) -> int:
    """Returns the number of events written. The file appears whole or not at all.

    `remarks` gains what became of the marks of a slice.
    """
    path, timeline = Path(path), model.timeline
    check_target(model, path, overwrite=overwrite)
    # The notes that came with a slice may have been changed or removed since. Only `marks` says which hold.
    if path.suffix.lower() != ".etl" and (carriers := carrier_types(timeline)).any():
        selected = ~timeline.of_types(carriers) & (True if selected is None else selected)
    job = Job(model, selected, dict(marks), progress, [] if remarks is None else remarks)
    return _write_whole(model, path, partial(FORMATS[path.suffix.lower()], job), overwrite, progress)


def export_rows(
    model: Model, rows: Rows, path: StrPath, *, overwrite: bool = False, progress: Progress = silent
) -> int:
    """As `export`, for the rows of any table."""
    path = Path(path)
    check_target(model, path, overwrite=overwrite, suffixes=tabular.SUFFIXES)
    write = partial(tabular.write_rows, path.suffix.lower(), rows, progress=progress)
    return _write_whole(model, path, write, overwrite, progress)


def export_text(model: Model, text: str, path: Path, *, overwrite: bool = False) -> None:
    """As `export`, for a report. It is in UTF-8, under any name."""
    check_target(model, path, overwrite=overwrite, suffixes=None)
    _write_whole(model, path, lambda unfinished: unfinished.write_bytes(text.encode()), overwrite, silent)


def _write_whole(
    model: Model, path: Path, write: Callable[[Path], int], overwrite: bool, progress: Progress
) -> int:
    try:
        with atomic_file(path) as unfinished:
            try:
                count = write(unfinished)
            except FileError as error:
                raise FileError(str(error).replace(str(unfinished), str(path))) from error
            progress("Exporting", 1.0)
            # A long export gives a file time to appear.
            check_target(model, path, overwrite=overwrite, suffixes=None)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error
    return count


def check_target(
    model: Model, path: Path, *, overwrite: bool, suffixes: Collection[str] | None = FORMATS
) -> None:
    """Raises the error that exporting to this path would start with. With no `suffixes`, any will do."""
    open_paths = [source.path for source in model.inputs.sources]
    check_path(path, overwrite=overwrite, suffixes=suffixes, open_paths=open_paths)


def check_path(
    path: Path, *, overwrite: bool, suffixes: Collection[str] | None, open_paths: Sequence[Path] = ()
) -> None:
    if suffixes is not None and path.suffix.lower() not in suffixes:
        raise UsageError(f"cannot tell a format from {path.name!r}: end it in {', '.join(suffixes)}")
    if not path.exists():
        return
    if not path.is_file():
        raise FileError(f"cannot write {path}: it is not a plain file")
    if any(each.exists() and path.samefile(each) for each in open_paths):
        raise FileError(f"{path} is the trace that is open; write to another file")
    if not overwrite:
        raise FileError(f"{path} exists already; choose another name, or ask to overwrite it")
