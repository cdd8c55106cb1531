"""The Python API."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from decoders.base.arrays import Array
from decoders.base.errors import UsageError
from decoders.base.workers import set_threads
from navigator.base.printable import printable
from navigator.base.progress import Progress, silent
from navigator.graph.kinds import link_set
from navigator.inputs.request import Request, StrPath
from navigator.model import Inputs, Model
from navigator.notes.marks import Marks, Notebook, marks_frame, saving_notebook
from navigator.query import Selection, with_options
from navigator.query.syntax import check_syntax
from navigator.report import info
from navigator.tables import Rows, ask, run_query
from navigator.tables.shared import chain
from navigator.tables.shared.span_chain import SpanChain
from navigator.tables.shared.span_ids import resolved_span, span_id

if TYPE_CHECKING:
    import networkx as nx
    import polars as pl

Paths = StrPath | Iterable[StrPath] | None


class Narrowing(TypedDict, total=False):
    """What `--cpu` and `--keyword` are to the commands."""

    cpu: str | int | Iterable[int] | None
    keyword: str | int | None


def open(
    *paths: StrPath,
    schemas: Paths = None,
    rules: Paths = None,
    symbols: Paths = None,
    threads: int | None = None,
) -> Trace:
    """Opens one or more files as one trace. The first time builds the index, and later times reuse it.

    `threads` limits the threads of all traces in this process.
    """
    if threads is not None:
        set_threads(threads)
    model = Model(Inputs.of(Request(paths, _listed(schemas), _listed(rules), _listed(symbols))))
    if model.inputs.rules.has_own:
        model.link()  # What is wrong with a rule shows only then.
    _warn(model.warnings, 2)
    return Trace(model)


def run_batch(
    *paths: StrPath | Iterable[StrPath],
    run: str,
    filter: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    memory_gb: float | None = None,
    schemas: Paths = None,
    rules: Paths = None,
    symbols: Paths = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> pl.DataFrame:
    """Runs a command, such as "spans --summary", on each capture, and gives `trace`, its columns and `error`.

    With `output`, those rows go to that file and are never all in memory. The result then has `trace`,
    `rows` and `error`. `progress` gets a text and the share that is done, and may raise to stop the run.
    """
    from navigator.batch import formats, table
    from navigator.batch.job import Batch, Workers

    workers = Workers(jobs, scheduler, memory_gb)
    if output is not None:
        formats.check_output(Path(output), overwrite=overwrite)
    names = [path for given in paths for path in _listed(given)]
    request = Request(names, _listed(schemas), _listed(rules), _listed(symbols))
    job = Batch(request, run, filter or "", workers, progress)
    with job.running(progress) as results:
        if output is None:
            frame = table.whole_frame(list(results))
        else:
            formats.write_file(results, Path(output), overwrite=overwrite)
            frame = table.row_counts(job.finished)
    _warn(job.notes, 2)
    return frame


def _warn(notes: Iterable[str], stacklevel: int) -> None:
    for note in notes:
        warnings.warn(printable(note), stacklevel=stacklevel + 1)


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 0:
            raise UsageError(f"{name} cannot be negative")


def _listed(paths: Paths) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())


class Trace:
    """An open trace; get one from `navigator.open`. Each method gives what the command of its name prints.

    `filter` is in the filter language, and `cpu=` and `keyword=` narrow it as the flags do. An `activity`
    is a node's id, a GUID, a short form, `span@INDEX`, or the index of an event.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._title, self._count = model, model.title, len(model.timeline)
        self._told = set(model.warnings)

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<Trace {self._title}: {len(self):,} events{', closed' if self.closed else ''}>"

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def closed(self) -> bool:
        return self._model.closed

    def close(self) -> None:
        """Frees its memory and files. Tables and chains that it gave stay whole; `graph` does not."""
        vars(self).pop("graph", None)
        self._model.close()

    def _selection(self, text: str | None, narrowing: Narrowing) -> Selection:
        if unknown := set(narrowing) - set(Narrowing.__annotations__):
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        check_syntax(text or "")
        return Selection(
            self._model, with_options(text or "", narrowing.get("cpu"), narrowing.get("keyword"))
        )

    def _selected_events(self, text: str | None, narrowing: Narrowing) -> Array | None:
        selection = self._selection(text, narrowing)
        events = selection.events
        _warn(dict.fromkeys(selection.notes), 3)
        return events

    def _frame(self, rows: Rows, limit: int | None, stacklevel: int) -> pl.DataFrame:
        frame = rows.frame(rows=slice(limit))
        untold = [text for text in self._model.warnings if text not in self._told]
        self._told.update(untold)
        _warn([*untold, *rows.remarks], stacklevel + 1)
        return frame

    def _table(
        self,
        name: str,
        text: str | None,
        narrowing: Narrowing,
        limit: int | None = None,
        /,
        **parameters: Any,
    ) -> pl.DataFrame:
        _check_counts(limit=limit)
        return self._frame(ask(name, **parameters).answer(self._selection(text, narrowing)), limit, 3)

    def table(
        self,
        name: str,
        filter: str | None = None,
        *,
        limit: int | None = None,
        cpu: str | int | Iterable[int] | None = None,
        keyword: str | int | None = None,
        **parameters: Any,
    ) -> pl.DataFrame:
        """Any table that `etwnav tables` lists. `parameters` are its command's options, and `sort`."""
        return self._table(name, filter, {"cpu": cpu, "keyword": keyword}, limit, **parameters)

    def sql(self, query: str, filter: str | None = None, **narrowing: Unpack[Narrowing]) -> pl.DataFrame:
        """A SELECT over the tables, each of which `filter` narrows."""
        return self._frame(run_query(self._selection(filter, narrowing), query), None, 2)

    @cached_property
    def graph(self) -> nx.DiGraph[str]:
        """Every activity and link but the returns, as a read-only DAG that is never held in memory."""
        from navigator.graph.digraph import graph_view

        return graph_view(self._model.graph, self._model.names)

    def chain(
        self,
        activity: str | int,
        *,
        back: int | None = None,
        forward: int | None = None,
        links: str | Iterable[str] | None = None,
    ) -> nx.DiGraph[str]:
        """An activity's causes and effects, as a DAG. Its `graph["returns"]` lists the links left out."""
        import networkx as nx

        _check_counts(back=back, forward=forward)
        model, wanted = self._model, None if links is None else link_set(links)
        if (span := resolved_span(model, str(activity))) is not None:
            if wanted is not None:
                raise UsageError("links does not go with a span, whose chain is its parents and children")
            root = span_id(model, span)
            nodes, edges, returns = SpanChain.of(model, span, back=back, forward=forward).tables()
        else:
            node = model.names.resolve(activity)
            root, found = (
                model.names.id(node),
                chain.chain(model, node, back=back, forward=forward, wanted=wanted),
            )
            nodes, (edges, returns) = chain.node_table(model, found.nodes), chain.link_tables(model, found)
        graph: nx.DiGraph[str] = nx.DiGraph(returns=returns.to_dicts())
        graph.graph["root"] = root
        graph.add_nodes_from((each.pop("id"), each) for each in nodes.to_dicts())
        for edge in edges.to_dicts():
            ends = edge.pop("source"), edge.pop("target")
            if graph.has_edge(*ends):
                graph.edges[ends]["count"] += edge["count"]
            else:
                graph.add_edge(*ends, **edge)
        return graph

    def info(self) -> pl.DataFrame:
        """One row. `.row(0, named=True)` makes a dict of it."""
        import polars as pl

        return pl.from_dicts([info.info(self._model)], infer_schema_length=None)

    def events(
        self,
        filter: str | None = None,
        *,
        limit: int | None = None,
        expand: str | None = None,
        **narrowing: Unpack[Narrowing],
    ) -> pl.DataFrame:
        """`fields` and `labels` hold JSON text, since each event type has fields of its own."""
        return self._table("events", filter, narrowing, limit, expand=expand)

    def count(self, filter: str | None = None, **narrowing: Unpack[Narrowing]) -> int:
        """The number of events that pass."""
        selected = self._selected_events(filter, narrowing)
        return len(self._model.timeline) if selected is None else int(selected.sum())

    def spans(
        self,
        filter: str | None = None,
        *,
        slowest: int | None = None,
        summary: bool = False,
        tree: bool = False,
        **narrowing: Unpack[Narrowing],
    ) -> pl.DataFrame:
        """The spans that pass; with `summary` their percentiles by name; with `tree` their sums by path."""
        return self._table("spans", filter, narrowing, slowest=slowest, summary=summary, tree=tree)

    def activities(self, filter: str | None = None, **narrowing: Unpack[Narrowing]) -> pl.DataFrame:
        """The activities that pass, with the fields of all their events as JSON text."""
        return self._table("activities", filter, narrowing)

    def journey(
        self,
        activity: str | int | None = None,
        *,
        filter: str | None = None,
        summary: bool = False,
        **narrowing: Unpack[Narrowing],
    ) -> pl.DataFrame:
        """One activity's timeline, or with `summary` the percentiles of each step of the selected ones."""
        return self._table("journey", filter, narrowing, activity=activity, summary=summary)

    def why(self, filter: str, **narrowing: Unpack[Narrowing]) -> pl.DataFrame:
        """The steps that make the selected activities slower than the others of their name."""
        return self._table("why", filter, narrowing)

    def common(
        self, filter: str | None, *, at: str | None = None, **narrowing: Unpack[Narrowing]
    ) -> pl.DataFrame:
        """The causes that the selected activities share, or with `at` all their causes of that name.

        Only with `at` may the filter be None.
        """
        return self._table("common", filter, narrowing, at=at)

    def group(
        self,
        by: str | Sequence[str],
        filter: str | None = None,
        *,
        of: str | None = None,
        rows: Literal["events", "spans", "activities"] = "events",
        **narrowing: Unpack[Narrowing],
    ) -> pl.DataFrame:
        """Events, spans or activities counted by columns and fields, with statistics `of` one of them."""
        return self._table("group", filter, narrowing, by=by, of=of, rows=rows)

    def gaps(
        self, filter: str | None = None, *, over: str | int, **narrowing: Unpack[Narrowing]
    ) -> pl.DataFrame:
        """Pauses between selected events that are longer than `over`: nanoseconds, or text such as "16ms"."""
        return self._table("gaps", filter, narrowing, over=over)

    def dpcisr(
        self,
        filter: str | None = None,
        *,
        by: Literal["module", "routine", "cpu"] = "module",
        **narrowing: Unpack[Narrowing],
    ) -> pl.DataFrame:
        """Time spent in DPCs and ISRs. `table` gives the histogram and the rest."""
        return self._table("dpcisr", filter, narrowing, by=by)

    def stacks(
        self,
        filter: str | None = None,
        *,
        by: Literal["process", "thread", "module", "function"] = "process",
        fold: bool = False,
        **narrowing: Unpack[Narrowing],
    ) -> pl.DataFrame:
        """Where the samples, or the selected events, fell."""
        return self._table("stacks", filter, narrowing, by=by, fold=fold)

    def packets(self, filter: str | None = None, **narrowing: Unpack[Narrowing]) -> pl.DataFrame:
        """Captured packets, with the components that each crossed."""
        return self._table("packets", filter, narrowing)

    def compare(
        self,
        after: Trace,
        filter: str | None = None,
        *,
        fail_over: str | float | None = None,
        **narrowing: Unpack[Narrowing],
    ) -> pl.DataFrame:
        """What changed from this trace to `after`, worst first. `filter` narrows both.

        `fail_over`, such as "20%", adds the column `fails`, and refuses traces with no row in common.
        """
        from navigator.compare import failing, measure, parse_threshold
        from navigator.compare.table import Comparison

        if not isinstance(after, Trace):
            raise UsageError(f"compare takes a trace from navigator.open, not {after!r}")
        threshold = None if fail_over is None else parse_threshold(str(fail_over))
        selections = [trace._selection(filter, narrowing) for trace in (self, after)]
        comparison = Comparison.of(*map(measure, selections))
        frame = self._frame(comparison.rows(), None, 2)
        if threshold is None:
            return frame
        comparison.check_for_gate(is_filtered=bool(selections[0].text))
        return frame.with_columns(fails=failing(frame, threshold))

    def export(
        self,
        path: StrPath,
        filter: str | None = None,
        *,
        overwrite: bool = False,
        marks: bool = True,
        **narrowing: Unpack[Narrowing],
    ) -> int:
        """Writes the selected events in the format of the file's extension, and returns their number."""
        from navigator.export import export

        selected, remarks = self._selected_events(filter, narrowing), list[str]()
        own = self._notebook().marks if marks else []
        count = export(self._model, selected, Path(path), overwrite=overwrite, marks=own, remarks=remarks)
        _warn(remarks, 2)
        return count

    def _notebook(self) -> Notebook:
        notebook = Notebook(self._model)
        _warn((problem.message for problem in notebook.problems), 3)
        return notebook

    def marks(self) -> pl.DataFrame:
        """The marked events, as `index time_ns name note`. Those that came with a slice are among them."""
        return marks_frame(self._model, self._notebook().marks)

    def set_mark(self, index: int, note: str = "") -> None:
        """Marks an event, or changes its note. It is stored at once, as the navigator's marks are."""
        with saving_notebook(self._model) as notebook:
            notebook.set_mark(index, str(note))

    def remove_mark(self, index: int) -> None:
        """For good, even if the mark came with a slice."""
        with saving_notebook(self._model) as notebook:
            notebook.remove_mark(index)

    def report(
        self,
        filter: str | None = None,
        *,
        format: Literal["text", "json", "markdown", "html"] | None = None,
        path: StrPath | None = None,
        overwrite: bool = False,
        activity: str | int | None = None,
        links: str | Iterable[str] | None = None,
        run: str | Iterable[str] = (),
        before: Trace | None = None,
        limit: int | None = None,
        marks: bool = True,
        **narrowing: Unpack[Narrowing],
    ) -> str:
        """What was captured and the findings, worst first, or a report on an `activity` or tables to `run`.

        With `before`, it is on what changed since that trace.
        Given a `path`, it writes the report there too. The format is by default that of its ending, or text.
        """
        from navigator.export import export_text
        from navigator.report.topic import Topic
        from navigator.report.writing import format_of, report_page
        from navigator.tables.core.asking import parse_asked

        tables = [parse_asked(text) for text in ([run] if isinstance(run, str) else run)]
        kinds = links if links is None or isinstance(links, str) else ",".join(links)
        topic = Topic(None if activity is None else str(activity), tables, kinds, limit, marks)
        chosen = format or "text" if path is None else format_of(Path(path), format)
        selection = self._selection(filter, narrowing)
        if before is not None:
            from navigator.compare.sending import Compared

            other = before._selection(filter, narrowing)
            topic = replace(topic, compared=Compared.of(selection, other, other_is_after=False))
        text = report_page(selection, topic, self._notebook().snapshot() if marks else Marks(), chosen)
        _warn(dict.fromkeys(selection.notes), 2)
        if path is not None:
            export_text(self._model, text, Path(path), overwrite=overwrite)
        return text
