"""`etwnav compare`."""

from pathlib import Path
from typing import Annotated

import typer

from navigator.cli.app import command
from navigator.cli.call import Call, Count, Format, Limit, TableFormat
from navigator.cli.table_options import as_given, option_type
from navigator.tables.core.parameters import SORT

Sort = option_type(SORT)
_TRACES = typer.Argument(
    metavar="BEFORE AFTER", help="Each is a file, an archive or the folder of one capture.", readable=False
)


@command(
    "compare",
    "etwnav compare lab.etl lab.etl --fail-over 20%",
    'etwnav compare lab.etl lab.etl -f "name == TxPacket" --format jsonl',
    traces=Annotated[list[Path], _TRACES],
)
def compare(
    call: Call,
    fail_over: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT", help="Exit with 3 if anything is worse by more than this, such as 20%."
        ),
    ] = None,
    show_all: Annotated[
        bool, typer.Option("--all", help="Show the unchanged rows too. CSV and JSON always have them.")
    ] = False,
    sort: Sort = None,  # type: ignore[valid-type]
    count: Count = False,
    format: Format = TableFormat.table,
    limit: Limit = None,
) -> None:
    """Say what changed between two traces, worst first.

    It compares spans, steps, links, DPCs and ISRs, CPU time, waits, I/O, drops, errors and event rates.
    A filter applies to both traces.
    """
    from navigator.cli.comparing import run_comparison

    keys = SORT.checked(as_given(sort)) if sort else ()
    run_comparison(call, fail_over, keys, format, limit, show_all=show_all, count=count)
