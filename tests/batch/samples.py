"""Small runs for the tests of batches."""

import json
from pathlib import Path

from tests.support.builder import START_FILETIME, TraceBuilder
from tests.support.commands import etwnav


def run_file(name, number, spans=3, **fields):
    """Run `number` has a boot of its own, and spans called Work that take `number` microseconds."""
    start = START_FILETIME + number * 10**11
    builder = TraceBuilder(start_filetime=start, boot_filetime=start - 10**10)
    for span in range(1, spans + 1):
        builder.event(span * 10**6, "Work", 1, span, **fields).event(
            span * 10**6 + number * 1000, "Work", 2, span
        )
    Path(name).parent.mkdir(exist_ok=True)
    return builder.write(Path(name), buffer_size=4096)


def batch(*arguments):
    """The result, and its rows with forward slashes in their names."""
    result = etwnav("batch", *arguments, "--format", "jsonl")
    rows = [json.loads(line) for line in result.out.splitlines()]
    return result, [row | {"trace": row["trace"].replace("\\", "/")} for row in rows]
