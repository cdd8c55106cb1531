"""Pairs the Starts and Stops that no rule took: by activity ID, then by fields, then by thread."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from decoders.arrays import Array, find, groups, take
from decoders.intern import Interner
from navigator.graph import kinds
from navigator.graph.draft import Draft
from navigator.graph.spans import keys
from navigator.graph.spans.families import Families
from navigator.graph.spans.fields import SharedField, read_values, shared_fields
from navigator.graph.spans.pairing import find_partners, span_ends
from navigator.graph.spans.repeats import Repeats
from navigator.index.payloads import Payloads

_SAMPLE_HALVES = 20_000
_BY_ID = "activity ID"


@dataclass(frozen=True)
class Halves:
    """Starts and Stops, in time order."""

    rows: Array
    family: Array
    is_start: Array
    node: Array
    """The lifetime of the half's activity ID, or -1."""

    def at(self, which: Array) -> Halves:
        return Halves(self.rows[which], self.family[which], self.is_start[which], self.node[which])


@dataclass(frozen=True)
class Unpaired:
    """What `add_logged_spans` works from."""

    families: Families
    repeats: Repeats
    halves: Halves
    closers: Halves
    """The events that stand in for the Stops of an opener that has none, by naming it as related."""


def add_logged_spans(draft: Draft, payloads: Payloads, unpaired: Unpaired) -> None:
    """Must follow the rules' spans."""
    timeline, families = draft.timeline, unpaired.families
    halves, closers = unpaired.halves, unpaired.closers
    if len(taken := np.concatenate([unpaired.repeats.rows, *draft.ruled_halves])):
        halves = halves.at(~np.isin(halves.rows, taken))
    halves, joined_nodes = _join_odd_halves(payloads, families, halves)
    closers = closers.at(~np.isin(closers.node, joined_nodes))
    if len(closers.rows):
        halves = Halves(
            *(np.r_[a, b] for a, b in zip(vars(halves).values(), vars(closers).values(), strict=True))
        )
        halves = halves.at(np.argsort(halves.rows, kind="stable"))

    pairer = _Pairer(draft, payloads, families, halves)
    pairer.pair_by_id()
    pairer.pair_the_rest()
    start, stop = span_ends(pairer.partner, halves.is_start)
    if draft.ruled_ends:  # A half that a rule has paired in another way is not unmatched.
        lone = np.flatnonzero((start < 0) | (stop < 0))
        known = lone[np.isin(halves.rows[np.maximum(start, stop)[lone]], np.concatenate(draft.ruled_ends))]
        start, stop = np.delete(start, known), np.delete(stop, known)

    named, start_rows, stop_rows = (
        np.where(start < 0, stop, start),
        take(halves.rows, start),
        take(halves.rows, stop),
    )
    status = np.full(len(start), kinds.OK, np.uint8)
    status[(families.opcode != kinds.STOP)[timeline.type[stop_rows]]] = kinds.LINKED
    status[stop < 0], status[start < 0] = kinds.NO_STOP, kinds.NO_START
    way = pairer.way[named]
    if (status == kinds.LINKED).any():
        way[status == kinds.LINKED] = draft.span_way("related ID", exact=False)
    node = halves.node[named]
    bare = np.flatnonzero(node < 0)
    for rows in (stop_rows[bare], start_rows[bare]):  # The Stop's ID, or a rule's activity.
        own = take(draft.node_of, rows)
        node[bare[own >= 0]] = own[own >= 0]
    name_of_type = [
        draft.span_name(name) if opcode in (kinds.START, kinds.STOP) else -1
        for name, opcode in zip(families.span_name, families.opcode, strict=True)
    ]
    name = np.array(name_of_type, np.int32)[timeline.type[halves.rows[named]]]
    draft.add_spans(start_rows, stop_rows, status, name, node, way)


def _join_odd_halves(payloads: Payloads, families: Families, halves: Halves) -> tuple[Halves, Array]:
    """Where an activity has just one kind of Start and one kind of Stop, they pair whatever their names.

    They must be of one provider, and one of them must have no partner of its own in the whole trace.
    Returns the halves, with those Stops in their Start's family, and the activities.
    """
    one_sided = families.having(kinds.START) != families.having(kinds.STOP)
    odd_nodes = (
        halves.node[one_sided[halves.family] & (halves.node >= 0)] if one_sided.any() else halves.node[:0]
    )
    if not len(odd_nodes) or halves.is_start.all():
        return halves, odd_nodes[:0]
    at = np.flatnonzero(np.isin(halves.node, odd_nodes, kind="table"))
    node, family, side = halves.node[at], halves.family[at], halves.is_start[at].astype(np.intp)
    only = np.full((2, node.max() + 1), -1, np.int32)
    only[side, node] = family
    mixed = node[only[side, node] != family]
    only[:, mixed] = -1
    provider = np.zeros(families.count, np.intp)
    provider[families.family] = np.unique(
        [kind.provider for kind in payloads.timeline.types], return_inverse=True
    )[1]
    stop_family, start_family = only
    joins = (stop_family >= 0) & (start_family >= 0) & (provider[stop_family] == provider[start_family])
    family = halves.family.copy()
    family[at[joins[node]]] = start_family[node[joins[node]]]
    return Halves(halves.rows, family, halves.is_start, halves.node), np.flatnonzero(joins)


class _Pairer:
    """`partner` and `way` are by half."""

    def __init__(self, draft: Draft, payloads: Payloads, families: Families, halves: Halves) -> None:
        self._draft, self._payloads, self._families, self._halves = draft, payloads, families, halves
        self.partner = np.full(len(halves.rows), -1, np.int32)
        self.way = np.full(len(halves.rows), draft.span_way(_BY_ID, exact=True), np.int32)

    def pair_by_id(self) -> None:
        halves = self._halves
        # Most nodes have one family, whose slot is the node itself. Only the rest need a table.
        nodes = int(halves.node.max(initial=0)) + 1
        usual = np.zeros(nodes + 1, np.int32)
        usual[halves.node] = halves.family
        slots, rest = (
            halves.node.copy(),
            np.flatnonzero((halves.node >= 0) & (usual[halves.node] != halves.family)),
        )
        slots[rest] = nodes + Interner().add(halves.node[rest], halves.family[rest] + 1)
        bare = np.flatnonzero(halves.node < 0)
        slots[bare] = slots.max(initial=0) + 1 + np.arange(len(bare))
        self.partner, overlaps = find_partners(slots, halves.is_start)
        if overlaps.any():
            self._pair_overlapping(slots, np.flatnonzero(np.isin(slots, slots[overlaps], kind="table")))

    def _pair_overlapping(self, slots: Array, pool: Array) -> None:
        """Where several Starts are open under one ID, the ID alone does not say which of them stops."""
        halves, nested, exact = self._halves, self.partner[pool], self._draft.span_way(_BY_ID, exact=True)
        known = np.isin(halves.family, halves.family[pool], kind="table") & (halves.node >= 0)
        self._pair_families(pool, np.flatnonzero(known), slots, keys.method_within_ids)
        # One thread's Starts that stop in reverse order are plain nesting, and no guess.
        starts = pool[halves.is_start[pool]]
        thread = self._draft.timeline.thread(halves.rows[starts])
        only_thread = np.zeros(slots.max() + 1, np.int64)
        only_thread[slots[starts]] = thread
        shared = np.isin(slots[pool], slots[starts][only_thread[slots[starts]] != thread], kind="table")
        self.way[pool[(self.partner[pool] < 0) | (~shared & (self.partner[pool] == nested))]] = exact

    def pair_the_rest(self) -> None:
        """Halves with no ID. Those that have one join in if the other half usually has none."""
        halves, count = self._halves, self._families.count
        bare = halves.node < 0
        if not bare.any():
            return
        side = 2 * halves.family + halves.is_start
        usually_bare = 2 * np.bincount(side[bare], minlength=2 * count) > np.bincount(
            side, minlength=2 * count
        )
        pool = np.flatnonzero(bare | ((self.partner < 0) & usually_bare[side ^ 1]))
        self.way[pool] = self._draft.span_way(keys.THREAD, exact=False)
        self._pair_families(pool, pool, None, keys.method_without_ids)
        differ = pool[(self.partner[pool] >= 0) & ~bare[pool] & ~bare[self.partner[pool]]]
        self.partner[differ] = -1

    def _pair_families(
        self, pool: Array, examples: Array, slots: Array | None, learn: Callable[[keys.Sample], keys.Method]
    ) -> None:
        """Pairs the halves of `pool` anew, each family by the method that its `examples` show."""
        halves = self._halves
        self.partner[pool] = -1
        samples, candidates = {}, {}
        for family, at in groups(halves.family[examples]):
            if 0 < np.count_nonzero(halves.is_start[examples[at]]) < len(at):
                samples[family] = _first_halves(halves.is_start, examples[at])
                candidates[family] = self._shared_fields(examples[at])
        methods = {}
        for family, values in self._read(samples, candidates).items():
            complete = self._have_all(samples[family], candidates[family])
            at = samples[family][complete]
            columns = dict(zip(candidates[family], values[:, complete], strict=False))
            methods[family] = learn(keys.Sample(halves.is_start[at], self._scopes(at, slots), columns))

        pools = {family: pool[at] for family, at in groups(halves.family[pool]) if family in methods}
        for family, values in self._read(pools, {f: list(methods[f].fields) for f in pools}).items():
            at, method = pools[family], methods[family]
            scopes, complete = self._scopes(at, slots), self._have_all(at, list(method.fields))
            levels = [
                keys.combined([scopes[scope], *values[: len(method.fields)]]) for scope in method.scopes
            ]
            self._pair(at[complete], [level[complete] for level in levels])
            words = [_BY_ID] * (slots is not None) + [field.name for field in method.fields]
            words += [keys.THREAD] if method.scopes == (keys.THREAD,) else []
            self.way[at] = self._draft.span_way(", ".join(words), exact=False)
            if not complete.all():  # A rare type, such as a failure's Stop, may lack the key.
                left = self.partner[at] < 0
                self._pair(at[left], [scopes[keys.THREAD if slots is None else keys.ANYWHERE][left]])
                keyed = at[left & complete]
                self.partner[keyed[find(keyed, self.partner[keyed]) >= 0]] = -1

    def _pair(self, at: Array, levels: list[Array]) -> None:
        slots = np.stack([Interner().add(level, np.ones(len(at), np.int64)) for level in levels])
        self.partner[at] = take(at, find_partners(slots, self._halves.is_start[at])[0])

    def _scopes(self, at: Array, slots: Array | None) -> dict[str, Array]:
        timeline, rows = self._draft.timeline, self._halves.rows[at]
        anywhere = timeline.machine(rows) if slots is None else slots[at]
        return {
            keys.THREAD: keys.combined([anywhere, timeline.thread(rows)]),
            keys.PROCESS: keys.combined([anywhere, timeline.machine(rows) << 32 | timeline.pid[rows]]),
            keys.ANYWHERE: anywhere,
        }

    def _shared_fields(self, at: Array) -> list[SharedField]:
        """None where some halves joined from another family, or stand in for Stops."""
        types, is_start = self._draft.timeline.type[self._halves.rows[at]], self._halves.is_start[at]
        if (self._families.family[types] != self._halves.family[at]).any():
            return []
        return shared_fields(
            self._payloads, *(np.unique(types[side]).tolist() for side in (is_start, ~is_start))
        )

    def _have_all(self, at: Array, fields: list[SharedField]) -> Array:
        types = self._draft.timeline.type[self._halves.rows[at]]
        return np.isin(types, list(fields[0].place)) if fields else np.ones(len(at), np.bool_)

    def _read(self, pools: dict[int, Array], fields: dict[int, list[SharedField]]) -> dict[int, Array]:
        """Each family's values, in one pass over the file."""
        wanted = {
            number: fields[family] for family in pools for field in fields[family] for number in field.place
        }
        rows = self._halves.rows[np.concatenate([np.zeros(0, np.intp), *pools.values()])]
        ends = np.cumsum([len(at) for at in pools.values()], dtype=np.intp)
        return dict(
            zip(pools, np.split(read_values(self._payloads, rows, wanted), ends, axis=1), strict=False)
        )


def _first_halves(is_start: Array, at: Array) -> Array:
    """Enough to learn from, around the first Stop that follows a Start."""
    first = max(int(np.argmax(is_start[at[:-1]] & ~is_start[at[1:]])) - _SAMPLE_HALVES // 2, 0)
    return at[first : first + _SAMPLE_HALVES]
