"""Runs `etwnav` in this process."""

import contextlib
import io
import json
import shlex
import sys
from dataclasses import dataclass

from navigator.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def object(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def etwnav(*arguments, encoding="utf-8"):
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding, newline="\n", write_through=True) for _ in range(2))
    code = None
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as end:
            code = end.code
    return Result(code, *(stream.buffer.getvalue().decode(encoding) for stream in (out, err)))


def run_printed(line):
    """The output of a command line that etwnav printed for the user's shell."""
    windows = sys.platform == "win32"
    words = [word.strip("\"'") if windows else word for word in shlex.split(line, posix=not windows)]
    result = etwnav(*words[1:])
    assert (words[0], result.code) == ("etwnav", 0), result.err
    return result.out


def edges(*arguments):
    """The (source, target) pairs of `chain --all`, logged links only."""
    chain = etwnav("chain", *arguments, "--all", "--links", "related", "--format", "json").object
    return {(edge["source"], edge["target"]) for edge in chain["edges"] + chain["returns"]}
