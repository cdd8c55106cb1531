"""Takes apart the text of `--run`, as it was typed in any shell."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from decoders.base.errors import UsageError

_PROGRAM = re.compile(r"(?i)(.*[\\/])?etwnav(\.exe)?")
_ESCAPED_QUOTE = "\0"


def split_words(text: str) -> list[str]:
    """Quotes group words. A backslash is itself, as in a Windows path, unless it escapes a double quote."""
    readings = [text]
    # A quote inside single quotes needs no escape, so there the backslash belongs to the filter.
    if '\\"' in re.sub(r"'[^']*'", "", text):
        readings.insert(0, text.replace('\\"', _ESCAPED_QUOTE))
    for reading in readings:
        lexer = shlex.shlex(reading, posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
        lexer.whitespace += "\xa0"  # Text that is copied from a web page has no-break spaces.
        with suppress(ValueError):
            words = [word.replace(_ESCAPED_QUOTE, '"') for word in lexer]
            return words[1:] if words and _PROGRAM.fullmatch(words[0]) else words
    raise UsageError(f"--run has a quote that is not closed: {text}")


def take_options(
    words: list[str], with_value: Collection[str], flags: Collection[str] = ()
) -> tuple[dict[str, list[str]], list[str]]:
    """The values of these options, by their spelling, and the other words. A flag's value is empty."""
    found, others, rest = defaultdict[str, list[str]](list), [], iter(words)
    for word in rest:
        option, is_joined, value = word.partition("=")
        if word in flags:
            found[word].append("")
        elif option not in with_value:
            others.append(word)
        elif (given := value if is_joined else next(rest, None)) is not None:
            found[option].append(given)
        else:
            raise UsageError(f"{option} in --run needs a value")
    return found, others
