"""`etwnav chain`."""

from enum import StrEnum
from typing import Annotated

import typer

from decoders.base.errors import UsageError
from navigator.cli.app import command
from navigator.cli.call import Call, Limit
from navigator.cli.output import warn
from navigator.cli.table_options import option_type
from navigator.graph.kinds import LINK_KINDS, link_set
from navigator.tables.shared import chain as chains
from navigator.tables.shared.remarks import resolved
from navigator.tables.shared.selected import ACTIVITY
from navigator.tables.shared.span_chain import SpanChain
from navigator.tables.shared.span_ids import resolved_span
from navigator.tables.shared.span_remarks import GUESSED_NESTING, span_choice_remarks

Activity = option_type(ACTIVITY)


class ChainFormat(StrEnum):
    tree = "tree"
    json = "json"
    dot = "dot"
    mermaid = "mermaid"
    table = "table"
    csv = "csv"
    jsonl = "jsonl"


def _show_span_chain(call: Call, found: SpanChain, format: str) -> None:
    from navigator.cli.span_chain_formats import write_span_chain

    call.tell(span_choice_remarks(found.model, found.root))
    write_span_chain(found, format)
    if format == "tree" and found.model.nesting.is_guess[found.spans].any():
        warn(GUESSED_NESTING)
    if len(found.spans) < found.total:
        warn(f"showing {len(found.spans):,} of {found.total:,} spans")
    if not len(found.children) and format in ("table", "csv"):
        warn("there are no links to list")


@command(
    "chain",
    "etwnav chain lab.etl -a 1000",
    "etwnav chain lab.etl -a 1000 --back 3 --forward 0 --links all --format mermaid",
    'etwnav chain lab.etl --all -f "time < 1ms" --format json',
)
def chain(
    call: Call,
    activity: Activity = None,  # type: ignore[valid-type]
    everything: Annotated[
        bool, typer.Option("--all", help="The whole graph or, with a filter, the part that it selects.")
    ] = False,
    back: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Follow causes only this many steps.")
    ] = None,
    forward: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Follow effects only this many steps.")
    ] = None,
    links: Annotated[
        str | None, typer.Option(metavar="KINDS", help=f"Any of {', '.join(LINK_KINDS)}, or all.")
    ] = None,
    format: Annotated[
        ChainFormat, typer.Option(case_sensitive=False, help="table and csv list the links.")
    ] = ChainFormat.tree,
    limit: Limit = None,
) -> None:
    """Show an activity's causes and effects, or a span's parents and children.

    Links are followed before any filter applies. A filter then keeps the nodes with an event that passes.
    """
    from navigator.cli.chain_formats import write_chain

    if everything == (activity is not None):
        raise UsageError("give either -a ACTIVITY or --all")
    if everything and (back is not None or forward is not None):
        raise UsageError("--back and --forward need -a ACTIVITY")
    wanted = None if links is None else link_set(links)
    with call.working() as selection:
        model, remarks, nested = selection.model, list[str](), None
        if activity is not None and (span := resolved_span(model, activity)) is not None:
            if wanted is not None:
                raise UsageError("--links does not go with a span, whose chain is its parents and children")
            nested = SpanChain.of(
                model, span, back=back, forward=forward, selected=selection.events, most=limit
            )
        elif activity is None:
            found = chains.whole_graph(model, wanted=wanted)
        else:
            node, remarks = resolved(model, activity)
            found = chains.chain(model, node, back=back, forward=forward, wanted=wanted)
            is_bare = wanted is None and back != 0 and not len(found.backward)
            if is_bare and len(model.graph.links(node, backward=True)):
                remarks.append("--links all adds the ISRs, DPCs and threads that it ran in, and their causes")
        if not nested:
            total = len(found.nodes)
            found = chains.narrowed(model, found, selection.events, limit)
    if nested:
        _show_span_chain(call, nested, format)
        return
    call.tell(remarks)
    write_chain(model, found, format)
    call.tell(f"warning: {text}" for text in model.addresses.problems)
    if len(found.nodes) < total:
        warn(f"showing {len(found.nodes):,} of {total:,} nodes")
    if total and not len(found.links) and format in ("table", "csv"):
        warn("there are no links to list")
    if not total:
        warn("this trace has no activity IDs, and no kernel events or rules to link by")
