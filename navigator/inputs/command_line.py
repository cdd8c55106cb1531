"""The command line that reproduces what a report or a view shows."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Sequence

from navigator.base.printable import ACTIVE_CHARACTERS
from navigator.inputs.request import Request

_UNSHOWN = re.compile(rf"([{ACTIVE_CHARACTERS}\ud800-\udfff])")
_SINGLE_QUOTES, _DOUBLE_QUOTES = "'‘’‚‛", '"“”„'
"""PowerShell takes typographic quotes for plain ones."""


def command_line(
    request: Request,
    filter_text: str,
    command: Sequence[str] = (),
    *,
    windows: bool = sys.platform == "win32",
) -> str:
    """`command` is a command's name and its own options. Quoted for PowerShell on Windows, else for sh."""
    traces_at = 2 if command and command[0] == "sql" else 1  # The query stands before the traces.
    traces = [os.fspath(path) for path in request.paths]
    words = ["etwnav", *command[:traces_at], *traces, *command[traces_at:]]
    for option in ("schemas", "rules", "symbols"):
        words += [word for path in getattr(request, option) for word in (f"--{option}", os.fspath(path))]
    if filter_text:
        words += ["-f", filter_text]
    return " ".join(map(_windows_word if windows else _posix_word, words))


def _posix_word(word: str) -> str:
    """What cannot be shown is spelled in a form that the shell reads back: the bytes of `$'\\033'`."""

    def spelled(text: str) -> str:
        is_undecodable = all("\udc80" <= each <= "\udcff" for each in text)
        data = text.encode(errors="surrogateescape" if is_undecodable else "surrogatepass")
        return "$'" + "".join(f"\\{byte:03o}" for byte in data) + "'"

    parts = enumerate(_UNSHOWN.split(word))
    return "".join(spelled(part) if at % 2 else shlex.quote(part) for at, part in parts if part) or "''"


def _windows_word(word: str) -> str:
    """Double quotes suit cmd too, but inside them PowerShell would act on `$`, backticks and quotes."""
    if re.fullmatch(r"[\w.:\\/-]+", word):
        return word
    if _UNSHOWN.search(word):
        escaped = re.sub(f"[$`{_DOUBLE_QUOTES}]", r"`\g<0>", word)
        return '"' + _UNSHOWN.sub(lambda match: f"$([char]{ord(match[0])})", escaped) + '"'
    if re.search(rf"[$`{_DOUBLE_QUOTES}]|\\$", word):
        return "'" + re.sub(f"[{_SINGLE_QUOTES}]", r"\g<0>\g<0>", word) + "'"
    return f'"{word}"'
