"""Finds each half's partner: by activity ID, then by fields, then by thread."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array, blocks, find, groups, take
from decoders.base.intern import Interner
from navigator.graph import kinds
from navigator.graph.draft import Draft
from navigator.graph.following import next_in_group
from navigator.graph.spans import keys
from navigator.graph.spans.families import Families
from navigator.graph.spans.fields import SharedField, read_values, shared_fields
from navigator.graph.spans.pairing import find_partners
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


class Pairer:
    """`partner` and `way` are by half. `pair_by_id` comes first."""

    def __init__(self, draft: Draft, payloads: Payloads, families: Families, halves: Halves) -> None:
        self._draft, self._payloads, self._families, self._halves = draft, payloads, families, halves
        self.partner: Array
        self.way = np.full(len(halves.rows), draft.span_way(_BY_ID, exact=True), families.small_type)
        self._misleading_ids = np.zeros(families.count, np.bool_)
        """By family: whether its activity IDs joined halves of different operations."""

    def pair_by_id(self) -> None:
        halves = self._halves
        slots = _slots_by_id(halves)
        self.partner, overlaps = find_partners(slots, halves.is_start)
        if overlaps.any():
            self._pair_overlapping(slots, np.flatnonzero(np.isin(slots, slots[overlaps], kind="table")))
        if len(spare := np.flatnonzero((self.partner < 0) & ~halves.is_start & (halves.node >= 0))):
            self._prefer_own_thread(slots, np.flatnonzero(np.isin(slots, slots[spare], kind="table")))

    def _prefer_own_thread(self, slots: Array, pool: Array) -> None:
        """Of two kinds of Stop for one Start, that of its thread counts: a server may log an error as one."""
        timeline, halves = self._draft.timeline, self._halves
        second = take(pool, next_in_group(slots[pool]))
        twice = (second >= 0) & ~halves.is_start[pool] & ~halves.is_start[second]
        twice &= (self.partner[pool] >= 0) & (self.partner[second] < 0)
        start, first, second = self.partner[pool[twice]], pool[twice], second[twice]
        thread, one, other = (timeline.thread(halves.rows[each]) for each in (start, first, second))
        event_id = np.array([kind.id for kind in timeline.types])
        better = (thread != one) & (thread == other)
        better &= event_id[timeline.type[halves.rows[first]]] != event_id[timeline.type[halves.rows[second]]]
        start, first, second = start[better], first[better], second[better]
        self.partner[start], self.partner[second], self.partner[first] = second, start, -1
        self.way[start] = self._draft.span_way(f"{_BY_ID}, {keys.THREAD}", exact=False)

    def check_fields(self) -> None:
        """Parts the halves that an ID joined though they disagree on what identifies the operation.

        That happens where a thread keeps one ID for all that it does, or events were lost. If the ID has
        just those two halves, of one task, they stay together as a guess.
        """
        timeline, halves = self._draft.timeline, self._halves
        checked = self._families_with_identifiers()
        pool = np.flatnonzero(checked[halves.family] & (halves.node >= 0)) if checked.any() else checked[:0]
        if not len(pool):
            return
        fields = {family: keys.identifying_fields(sample) for family, sample in self._samples(pool, None)}
        pools = {family: pool[at] for family, at in groups(halves.family[pool]) if fields.get(family)}
        task = np.array([kind.task for kind in timeline.types])
        for family, values in self._read(pools, fields).items():
            at = pools[family]
            starts = np.flatnonzero(halves.is_start[at] & (self.partner[at] >= 0))
            stops = find(at, self.partner[at[starts]])
            ones, others = values[:, starts], values[:, stops]
            differ = ((ones != others) & (ones != 0) & (others != 0)).any(axis=0) & (stops >= 0)
            starts, stops = at[starts[differ]], at[stops[differ]]
            self.way[starts] = self._draft.span_way(_BY_ID, exact=False)
            ids = self._draft.own_ids
            parted = np.bincount(ids[halves.rows[at]].clip(0))[ids[halves.rows[starts]].clip(0)] > 2
            parted |= task[timeline.type[halves.rows[starts]]] != task[timeline.type[halves.rows[stops]]]
            self.partner[starts[parted]] = self.partner[stops[parted]] = -1
            self._misleading_ids[family] = parted.any()

    def _families_with_identifiers(self) -> Array:
        """Those whose Starts and Stops have a field in common. Most have none, and so cost no reading."""
        families, found = self._families, np.zeros(self._families.count, np.bool_)
        for family, types in groups(families.family):
            sides = [types[families.opcode[types] == opcode].tolist() for opcode in (kinds.START, kinds.STOP)]
            found[family] = all(sides) and any(
                not (field.needs_proof or field.is_raw) for field in shared_fields(self._payloads, *sides)
            )
        return found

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
        """Halves with no ID. Others join in if their other half usually has none, or if IDs mislead."""
        halves, count = self._halves, self._families.count
        bare = halves.node < 0
        if self._misleading_ids.any():
            bare |= self._misleading_ids[halves.family] & (self.partner < 0)
        if not bare.any():
            return
        side = 2 * halves.family + halves.is_start
        totals = np.bincount(side, minlength=2 * count)
        usually_bare = 2 * np.bincount(side[bare], minlength=2 * count) > totals
        in_pool = bare | ((self.partner < 0) & usually_bare[side ^ 1])
        pool = np.flatnonzero(in_pool)
        ways = self.way[pool]
        self.way[pool] = self._draft.span_way(keys.THREAD, exact=False)
        examples = np.flatnonzero(in_pool | self._misleading_ids[halves.family])
        self._pair_families(pool, examples, None, keys.method_without_ids)
        differ = pool[(self.partner[pool] >= 0) & ~bare[pool] & ~bare[self.partner[pool]]]
        self.partner[differ] = -1
        still_alone = (self.partner[pool] < 0) & (halves.node[pool] >= 0)
        self.way[pool[still_alone]] = ways[still_alone]

    def _samples(self, examples: Array, slots: Array | None) -> Iterator[tuple[int, keys.Sample]]:
        """For each family that has both Starts and Stops among the examples."""
        halves, samples, candidates = self._halves, {}, {}
        for family, at in groups(halves.family[examples]):
            if 0 < np.count_nonzero(halves.is_start[examples[at]]) < len(at):
                samples[family] = _first_halves(halves.is_start, examples[at])
                candidates[family] = self._shared_fields(examples[at])
        for family, values in self._read(samples, candidates).items():
            complete = self._have_all(samples[family], candidates[family])
            at = samples[family][complete]
            columns = dict(zip(candidates[family], values[:, complete], strict=False))
            yield family, keys.Sample(halves.is_start[at], self._scopes(at, slots), columns)

    def _pair_families(
        self, pool: Array, examples: Array, slots: Array | None, learn: Callable[[keys.Sample], keys.Method]
    ) -> None:
        """Pairs the halves of `pool` anew, each family by the method that its `examples` show."""
        halves = self._halves
        self.partner[pool] = -1
        methods = {family: learn(sample) for family, sample in self._samples(examples, slots)}
        pools = {family: pool[at] for family, at in groups(halves.family[pool]) if family in methods}
        for family, values in self._read(pools, {f: list(methods[f].fields) for f in pools}).items():
            at, method = pools[family], methods[family]
            scopes, complete = self._scopes(at, slots), self._have_all(at, list(method.fields))
            levels = [
                keys.combined([scopes[scope], *values[: len(method.fields)]]) for scope in method.scopes
            ]
            self._pair(at[complete], [level[complete] for level in levels], nests=method.nests)
            words = [] if slots is None else [_BY_ID]
            words += [field.name for field in method.fields]
            words += [keys.THREAD] if method.scopes == (keys.THREAD,) else []
            self.way[at] = self._draft.span_way(", ".join(words), exact=False)
            if not complete.all():  # A rare type, such as a failure's Stop, may lack the key.
                left = self.partner[at] < 0
                self._pair(at[left], [scopes[keys.THREAD if slots is None else keys.ANYWHERE][left]])
                keyed = at[left & complete]
                self.partner[keyed[find(keyed, self.partner[keyed]) >= 0]] = -1

    def _pair(self, at: Array, levels: list[Array], *, nests: bool = True) -> None:
        slots = np.stack([Interner().add(level, np.ones(len(at), np.int64)) for level in levels])
        is_start = self._halves.is_start[at]
        partner, _ = find_partners(slots, is_start)
        if not nests:  # The key was used again, so this Start's Stop was lost, and the later Stop's Start.
            stale = np.flatnonzero(is_start & (partner >= 0) & (partner != next_in_group(slots[-1])))
            partner[np.r_[stale, partner[stale]]] = -1
        self.partner[at] = take(at, partner)

    def _scopes(self, at: Array, slots: Array | None) -> dict[str, Array]:
        timeline, rows = self._draft.timeline, self._halves.rows[at]
        anywhere = timeline.machine(rows) if slots is None else slots[at]
        return {
            keys.THREAD: keys.combined([anywhere, timeline.thread(rows)]),
            keys.PROCESS: keys.combined([anywhere, timeline.process(rows)]),
            keys.ANYWHERE: anywhere,
        }

    def _shared_fields(self, at: Array) -> list[SharedField]:
        """None where some halves joined from another family, or stand in for Stops."""
        types, is_start = self._draft.timeline.type[self._halves.rows[at]], self._halves.is_start[at]
        if (self._families.family[types] != self._halves.family[at]).any():
            return []
        return shared_fields(
            self._payloads,
            *(np.flatnonzero(np.bincount(types[side])).tolist() for side in (is_start, ~is_start)),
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


def _slots_by_id(halves: Halves) -> Array:
    """Equal for the halves of one node and one family. A half with no node has a slot of its own."""
    # Most nodes have one family, whose slot is the node itself. Only the rest need a table.
    nodes = int(halves.node.max(initial=0)) + 1
    usual, parts = np.zeros(nodes + 1, np.int32), blocks(len(halves.node))
    for block in parts:
        usual[halves.node[block].astype(np.intp)] = halves.family[block]
    is_unusual = np.concatenate([usual.take(halves.node[block]) != halves.family[block] for block in parts])
    rest, bare = np.flatnonzero(is_unusual & (halves.node >= 0)), np.flatnonzero(halves.node < 0)
    if not len(rest) and not len(bare):
        return halves.node
    slots = halves.node.copy()
    slots[rest] = nodes + Interner().add(halves.node[rest], halves.family[rest] + 1)
    slots[bare] = slots.max(initial=0) + 1 + np.arange(len(bare))
    return slots


def _first_halves(is_start: Array, at: Array) -> Array:
    """Enough to learn from, around the first Stop that follows a Start."""
    first = max(int(np.argmax(is_start[at[:-1]] & ~is_start[at[1:]])) - _SAMPLE_HALVES // 2, 0)
    return at[first : first + _SAMPLE_HALVES]
