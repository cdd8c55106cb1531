"""Commands for someone who has the same files under the same names, in a folder of their own."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from navigator.base.wildcards import is_pattern
from navigator.inputs.command_line import command_line
from navigator.inputs.request import Request, StrPath
from navigator.report.phrases import listed

_LISTED_FILES = 4


@dataclass(frozen=True)
class Commands:
    request: Request
    other_paths: Sequence[str] = ()
    """Those of a trace that it is compared with."""

    @classmethod
    def of(cls, request: Request, other_paths: Sequence[StrPath] = ()) -> Commands:
        """The sender's folders mean nothing elsewhere, and may tell more than the sender wants."""
        servers = [given for given in request.symbols if "*" in os.fspath(given)]
        folders = [given for given in request.symbols if given not in servers]
        traces, schemas, rules, symbols = map(
            _names, ([*request.paths, *other_paths], request.schemas, request.rules, folders)
        )
        own = len(request.paths)
        return cls(Request(traces[:own], schemas, rules, [*symbols, *servers]), traces[own:])

    def line(self, words: Sequence[str], filter_text: str = "") -> str:
        return command_line(self.request, filter_text, words)

    @property
    def how_to_run(self) -> str:
        request, shell = self.request, "PowerShell" if sys.platform == "win32" else "bash or zsh"
        files = [
            os.fspath(path) for path in (*request.paths, *self.other_paths, *request.schemas, *request.rules)
        ]
        return f"Run the commands in {shell}, in a folder that holds {listed(files, _LISTED_FILES)}."


def _names(paths: Sequence[StrPath]) -> list[str]:
    """Each path's last part or, where that would not tell them apart, all below the folder they share."""
    whole = [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]  # noqa: PTH100, PTH111
    folders = [_folder(path) for path in whole]
    names = [path.relative_to(folder) for path, folder in zip(whole, folders, strict=True)]
    if len(set(names)) < len(set(whole)) and len({path.anchor for path in whole}) == 1:
        names = [path.relative_to(os.path.commonpath(folders)) for path in whole]
    # A leading hyphen would make an option of it, and a tilde a home folder.
    return [
        f"./{text}" if text.startswith(("-", "~")) else text for text in (name.as_posix() for name in names)
    ]


def _folder(path: Path) -> Path:
    """The innermost that holds all that the path names."""
    if not is_pattern(os.fspath(path)):
        return path.parent
    return Path(*takewhile(lambda part: not {"*", "?"} & set(part), path.parts))
