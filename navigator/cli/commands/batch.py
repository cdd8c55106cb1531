"""`etwnav batch`."""

import errno
import select
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from decoders.base.errors import UsageError
from navigator.base.progress import Progress
from navigator.base.units import counted
from navigator.cli.app import command
from navigator.cli.call import Call, Limit, TableFormat
from navigator.cli.commands.navigate import Force
from navigator.cli.output import note_limit, progress_bar, say_rows, warn
from navigator.cli.pipes import until_the_reader_leaves

if TYPE_CHECKING:
    from navigator.batch.job import Batch
    from navigator.batch.results import Result

_ALIGNED_ROWS = 20_000
_TRACES = typer.Argument(
    metavar="TRACE...", help="Files, folders or archives. Each capture is run on its own.", readable=False
)


@command(
    "batch",
    'etwnav batch lab.etl --run "spans --summary" -o spans.parquet',
    traces=Annotated[list[Path], _TRACES],
)
def batch(
    call: Call,
    run: Annotated[
        str,
        typer.Option(
            "--run",
            metavar="COMMAND",
            help="A table, sql QUERY, report, info or compare BASELINE, with its options, in quotes.",
        ),
    ],
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", metavar="N", help="Run at most this many traces at once."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this HOST:PORT.")
    ] = None,
    memory: Annotated[
        float | None,
        typer.Option(metavar="GB", help="The memory to plan with: of this machine, or of each Dask worker."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write to a .parquet, .csv or .jsonl file."),
    ] = None,
    force: Force = False,
    format: Annotated[
        TableFormat | None,
        typer.Option(case_sensitive=False, help="How to print the rows. By default, table."),
    ] = None,
    limit: Limit = None,
) -> None:
    """Run one command on each of many traces, and give one table with a trace column.

    A trace that fails gives a row with an error, and the exit code 1 at the end. Otherwise the exit code is
    3 if any trace fails the --fail-over of compare.
    """
    from navigator.batch import formats
    from navigator.batch.job import Batch, Workers
    from navigator.compare import GATE_EXIT_CODE

    workers = Workers(jobs, scheduler, memory)
    if output:
        formats.check_output(output, overwrite=force)
        if format and output.suffix.lower() != f".{format}":
            raise UsageError(
                f"--format {format} does not go with -o {output.name}, whose name gives the format"
            )
    call.limit_threads()
    with ExitStack() as bar:
        progress = bar.enter_context(progress_bar())
        job = Batch(call.request, run, call.text, workers, progress)
        for_people = not output and format in (None, TableFormat.table)
        is_gate = bool(job.run.baseline and job.run.baseline.threshold is not None)
        watched = progress if output or is_gate else _until_the_pipe_closes(progress)
        with job.running(watched, for_people=for_people, limit=limit) as results:
            if output:
                formats.write_file(results, output, overwrite=force)
            elif sys.stdout.isatty():  # The rows would break up the bar.
                finished = list(results)
                bar.close()
                _print(job, finished, format, page_rows=None)
            else:
                with until_the_reader_leaves() if is_gate else nullcontext():
                    _print(job, results, format, page_rows=formats.PAGE_ROWS)
                for _ in results:  # A gate judges every trace, whether or not anybody reads on.
                    pass
    with until_the_reader_leaves():
        sys.stdout.flush()
        _say_the_rest(job, output, limit)
    if job.failed or job.over_the_gate:
        raise typer.Exit(1 if job.failed else GATE_EXIT_CODE)


def _until_the_pipe_closes(progress: Progress) -> Progress:
    """Otherwise the traces would run on, with nobody to read their rows, until the next is written."""
    if sys.platform == "win32" or sys.stdout is not sys.__stdout__:
        return progress
    watch = select.poll()
    watch.register(1, select.POLLERR)

    def watched(stage: str, done: float) -> None:
        if any(events & select.POLLERR for _, events in watch.poll(0)):
            raise BrokenPipeError(errno.EPIPE, "the pipe is closed")
        progress(stage, done)

    return watched


def _print(job: "Batch", results: Iterable["Result"], format: str | None, page_rows: int | None) -> None:
    from navigator.batch import formats

    if format == TableFormat.jsonl:
        formats.write_jsonl(results, sys.stdout.buffer)
    elif format == TableFormat.csv:
        formats.write_csv(results, job.run.declared_columns, sys.stdout.buffer)
    else:
        for columns, pages in groupby(formats.pages(results, page_rows), lambda page: page[0]):
            say_rows(columns, (rows for _, page in pages for rows in _in_batches(page)))


def _in_batches(rows: Iterator[tuple[object, ...]]) -> Iterator[list[tuple[object, ...]]]:
    while some := list(islice(rows, _ALIGNED_ROWS)):
        yield some
        sys.stdout.flush()


def _say_the_rest(job: "Batch", output: Path | None, limit: int | None) -> None:
    for note in job.notes:
        warn(note)
    rows, traces = sum(result.row_count for result in job.finished), counted(len(job.finished), "trace")
    note_limit(limit, rows)
    if output:
        warn(f"wrote {counted(rows if limit is None else min(rows, limit), 'row')} of {traces} to {output}")
    if job.over_the_gate:
        warn(f"worse than the baseline allows: {len(job.over_the_gate):,} of {traces}")
    if job.failed:
        warn(f"failed: {len(job.failed):,} of {traces}")
