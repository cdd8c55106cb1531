"""The chain of a span: the spans around it, and those inside it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array, find, take
from navigator.base.series import nullable, texts_at
from navigator.model import Model
from navigator.tables import Rows
from navigator.tables.shared.chain import LINK_COLUMNS
from navigator.tables.shared.span_ids import SPAN

if TYPE_CHECKING:
    import polars as pl

CONTAINS = "contains"


@dataclass(frozen=True)
class SpanChain:
    model: Model
    root: int
    spans: Array
    """Depth first."""
    total: int
    """How many there were before the filter and the limit."""

    @classmethod
    def of(
        cls,
        model: Model,
        root: int,
        *,
        back: int | None = None,
        forward: int | None = None,
        selected: Array | None = None,
        most: int | None = None,
    ) -> SpanChain:
        """Keeps the root, the spans with a selected end, and of those at most so many, nearest first."""
        nesting, spans = model.nesting, model.graph.spans
        inside = np.flatnonzero(
            (nesting.rank >= nesting.rank[root]) & (nesting.rank < nesting.end_rank[root])
        )
        found = np.r_[np.array(nesting.ancestors(root)[:back], np.int64), inside]
        levels = nesting.depth[found].astype(np.int64) - nesting.depth[root]
        if forward is not None:
            found, levels = (
                found[levels <= min(forward, len(spans))],
                levels[levels <= min(forward, len(spans))],
            )
        found, total = found[np.argsort(np.abs(levels), kind="stable")], len(found)
        if selected is not None:
            passes = take(selected, spans.start[found], False) | take(selected, spans.stop[found], False)
            found = found[passes | (found == root)]
        found = found[: None if most is None else max(most, 1)]
        return cls(model, root, found[np.argsort(nesting.rank[found])], total)

    def ids(self, spans: Array) -> pl.Series:
        import polars as pl

        return f"{SPAN}@" + pl.Series(self.model.graph.spans.first_row(spans)).cast(pl.String)

    @property
    def children(self) -> Array:
        """Those whose parent is in the chain too, in time order."""
        ascending = np.sort(self.spans)
        return ascending[find(ascending, self.model.nesting.parent[ascending]) >= 0]

    def node_table(self) -> pl.DataFrame:
        import polars as pl

        spans, timeline = self.model.graph.spans, self.model.timeline
        start, stop, first = spans.start[self.spans], spans.stop[self.spans], spans.first_row(self.spans)
        return pl.DataFrame(
            {
                "id": self.ids(self.spans),
                "name": texts_at(spans.names, spans.name[self.spans]),
                "start_ns": nullable(timeline.time_ns[start], start < 0),
                "end_ns": nullable(timeline.time_ns[stop], stop < 0),
                "kind": pl.repeat(SPAN, len(first), eager=True),
                "index": first.astype(np.int64),
                "cpu": timeline.cpu[first].astype(np.int64),
            }
        )

    def link_rows(self) -> Rows:
        """A link from each parent to each child."""
        import polars as pl

        nesting, children = self.model.nesting, self.children
        first = self.model.graph.spans.first_row(children)
        frame = pl.DataFrame(
            {
                "source": self.ids(nesting.parent[children]),
                "target": self.ids(children),
                "kind": pl.repeat(CONTAINS, len(first), eager=True),
                "evidence": texts_at(["exact", "assumed"], nesting.is_guess[children].astype(np.int8)),
                "time_ns": self.model.timeline.time_ns[first],
                "count": np.ones(len(first), np.int64),
                "index": first,
                "is_return": np.zeros(len(first), np.bool_),
            }
        )
        return Rows.of_frame(frame, lambda at: first[at : at + 1], columns=LINK_COLUMNS)

    def tables(self) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """The nodes, the edges and the returns, as an activity's chain has them."""
        edges = self.link_rows().frame().drop("is_return")
        return self.node_table(), edges, edges.clear()
