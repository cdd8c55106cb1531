"""Keeps text from a trace from acting on the terminal."""

from __future__ import annotations

import re
import textwrap

ACTIVE_CHARACTERS = r"\x00-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff"
"""Controls, line separators, and bidi and zero-width marks, as the inside of a regex character class."""
_ACTIVE = re.compile(rf"[{ACTIVE_CHARACTERS}\ud800-\udfff]")
_NOT_PLAIN_ASCII = re.compile("[^\x20-\x7e]")


def printable(text: str, ascii_only: bool = False) -> str:
    """One line, with each character that a terminal would obey written as an escape such as `\\x1b`."""
    pattern = _NOT_PLAIN_ASCII if ascii_only else _ACTIVE
    return pattern.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def encodable(text: str) -> str:
    """With each lone surrogate as an escape, since neither UTF-8 nor polars can hold one."""
    return text.encode(errors="backslashreplace").decode()


def wrapped(text: str, first_indent: str, indent: str) -> list[str]:
    """Lines of up to 100 characters. Names, paths and flags stay whole."""
    return textwrap.wrap(
        text,
        100,
        initial_indent=first_indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
