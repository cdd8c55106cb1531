"""Adds the activities, spans and links of rules to the graph."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array, distinct, find, latest, take
from decoders.base.columns import SparseColumn
from navigator.graph import kinds, lifetimes
from navigator.graph.draft import Draft
from navigator.graph.kinds import PACKET
from navigator.graph.packets import add_packets
from navigator.graph.spans.families import Families
from navigator.graph.spans.pairing import find_partners, span_ends
from navigator.rules.disk import DISK, keyed_by_operation
from navigator.rules.format import ActivityRule, LinkRule, Selector, SpanRule
from navigator.rules.keys import Keyed, read_keys
from navigator.rules.matching import Matcher


class Builder:
    """Activities must come first, then links, then spans: each uses the nodes that are there."""

    def __init__(self, draft: Draft, matcher: Matcher) -> None:
        self._draft, self._matcher = draft, matcher
        self._members: dict[str, tuple[Array, Array]] = {}
        """The ascending rows, and their nodes, of each activity rule."""

    def add_activities(self, rule: ActivityRule) -> None:
        draft, match = self._draft, self._matcher.types
        if rule.origin.built_in and rule.name == PACKET:
            self._members[PACKET] = draft.packet_members = add_packets(draft, self._matcher.payloads)
            return
        begin, end = match(rule.begin), match(rule.end)
        types = match(rule.events) | begin | end
        if not types or (rule.origin.built_in and rule.begin and not begin):
            return
        found = self._keyed(rule, [types], arrays=False)
        if rule.origin.built_in and rule.begin:
            found = self._on_machines_with(found, begin)
        if rule.origin.built_in and rule.name == DISK:
            found = keyed_by_operation(self._matcher.payloads, found)
        numbers = np.arange(len(draft.timeline.types))
        # A lifetime begins at a begin that follows an end. If a rule names only one, any event is the other.
        limited = bool(rule.begin or rule.end)
        opens = np.isin(numbers, list(begin if rule.begin else types)) & limited
        closes = np.isin(numbers, list(end if rule.end else types)) & limited
        does, alike = (
            np.where(opens, lifetimes.OPENS, 0) | np.where(closes, lifetimes.CLOSES, 0),
            np.zeros_like(numbers),
        )
        rows = found.rows
        no_related = SparseColumn(rows[:0], rows[:0], len(rows))
        lives = lifetimes.split_lifetimes(
            found.key, no_related, found.key_count, draft.timeline.type[rows], does, alike, alike
        )
        nodes = (
            draft.add_nodes(draft.node_kind(rule.name), rows[lives.first], rows[lives.last]) + lives.node_of
        )
        draft.add_members(rows, nodes)
        self._members[rule.name.casefold()] = rows, nodes
        if rule.name == PACKET:
            draft.packet_members = rows, nodes

    def add_links(self, rule: LinkRule) -> None:
        earlier, later = self._matcher.types(rule.earlier), self._matcher.types(rule.later)
        if not earlier or not later:
            return
        found = self._keyed(rule, [earlier, later])
        is_later = found.side == 1
        rows, earlier_rows = found.rows[is_later], found.rows[~is_later]
        # Looking from the row before keeps an event that is on both sides from finding itself.
        at = latest(found.key[~is_later], earlier_rows + 1, found.key[is_later], rows, or_next=False)
        rows, earlier_rows = rows[at >= 0], earlier_rows[at[at >= 0]]
        ends = self._nodes(earlier_rows, rule.earlier_activity), self._nodes(rows, rule.later_activity)
        source, target = ends if rule.earlier_is_cause else ends[::-1]
        linked = (source >= 0) & (target >= 0) & (source != target)
        guessed = self._draft.assumed_packets
        evidence = np.where(np.isin(source, guessed) | np.isin(target, guessed), kinds.ASSUMED, kinds.EXACT)
        self._draft.add_links(source[linked], target[linked], rows[linked], kinds.RULE, evidence[linked])
        if len(found.rows) and not linked.any():
            self._matcher.note(rule.origin, "no later event shares its key with another, earlier activity")

    def add_spans(self, rule: SpanRule, families: Families) -> None:
        draft = self._draft
        starts, stops = self._matcher.types(rule.start), self._matcher.types(rule.stop)
        # Disk completions without their starts are a usual capture, and no list of unfinished spans.
        if not starts and (rule.origin.built_in or not stops):
            return
        # Stops come first, so that an event on both sides ends one span and starts the next.
        found = self._without_repeats(self._keyed(rule, [stops, starts]))
        if rule.origin.built_in:
            found = self._on_machines_with(found, starts)
        self._claim(found.rows, list(starts), list(stops), families)
        start, stop = span_ends(find_partners(found.key, found.side == 1)[0], found.side == 1)
        status = np.select([stop < 0, start < 0], [kinds.NO_STOP, kinds.NO_START], kinds.OK)
        nodes = self._span_nodes(found, [stops, starts])
        node = np.where(take(nodes, start) >= 0, take(nodes, start), take(nodes, stop))
        if rule.origin.built_in and all(selector.is_keyed_by("activity") for selector in rule.stop):
            # A request may log several of the events that can end it. The first counts.
            kept = (start >= 0) | ~np.isin(node, node[(status == kinds.OK) & (node >= 0)])
            start, stop, status, node = start[kept], stop[kept], status[kept], node[kept]
        name, way = draft.span_name(rule.name), draft.span_way("rule", exact=True)
        draft.add_spans(take(found.rows, start), take(found.rows, stop), status, name, node, way)
        if starts and stops and len(status) and not (status == kinds.OK).any():
            self._matcher.note(rule.origin, f"no stop of {rule.name} shares its key with an earlier start")

    def _on_machines_with(self, found: Keyed, types: dict[int, Selector]) -> Keyed:
        """A machine that logged none of the types is left as it would be in a trace of its own."""
        timeline = self._draft.timeline
        if timeline.machines == 1:
            return found
        rows = timeline.rows_of_types(np.isin(np.arange(len(timeline.types)), list(types)))
        kept = np.isin(timeline.machine(found.rows), distinct(timeline.machine(rows)))
        return replace(found, rows=found.rows[kept], side=found.side[kept], key=found.key[kept])

    def _without_repeats(self, found: Keyed) -> Keyed:
        repeats, originals = self._draft.repeat_rows, self._draft.repeat_originals
        if not len(repeats):
            return found
        kept = find(repeats[find(found.rows, originals) >= 0], found.rows) < 0
        return replace(found, rows=found.rows[kept], side=found.side[kept], key=found.key[kept])

    def _claim(self, rows: Array, starts: list[int], stops: list[int], families: Families) -> None:
        """A rule that pairs a Start with its own Stop replaces their pairing. Any other adds to it."""
        logged = [
            [families.family[kind] for kind in types if families.opcode[kind] == opcode]
            for types, opcode in ((starts, kinds.START), (stops, kinds.STOP))
        ]
        if logged[0] or logged[1]:
            claimed = np.isin(families.family, np.intersect1d(logged[0], logged[1]))
            self._draft.ruled_halves.append(rows[claimed[self._draft.timeline.type[rows]]])
            self._draft.ruled_ends.append(rows)

    def _keyed(
        self, rule: ActivityRule | LinkRule | SpanRule, sides: list[dict[int, Selector]], arrays: bool = True
    ) -> Keyed:
        notes = len(self._matcher.notes)
        found = read_keys(self._matcher, sides, arrays=arrays)
        if not len(found.rows) and notes == len(self._matcher.notes):
            self._matcher.note(rule.origin, "the key is a null pointer or a zero GUID in every event")
        elif found.is_always_zero and np.bincount(found.side).max() > 1:
            self._matcher.note(rule.origin, "the key is zero in every event, so it cannot tell them apart")
        return found

    def _nodes(self, rows: Array, activity: str | None) -> Array:
        """Each event's activity, or that of the named rule. An event with none becomes a node itself."""
        draft = self._draft
        if activity is not None:
            members, nodes = self._members.get(activity.casefold(), (rows[:0], rows[:0]))
            return take(nodes, find(members, rows))
        bare = distinct(rows[draft.node_of[rows] < 0])
        draft.add_members(bare, draft.add_nodes(kinds.EVENT, bare, bare) + np.arange(len(bare)))
        return draft.node_of[rows]

    def _span_nodes(self, found: Keyed, sides: list[dict[int, Selector]]) -> Array:
        """Each half's activity. One keyed by its related ID speaks of the activity under that ID."""
        timeline, node_of, own_ids = self._draft.timeline, self._draft.node_of, self._draft.own_ids
        nodes = node_of[found.rows]
        for side, types in enumerate(sides):
            by_related = [
                number for number, selector in types.items() if selector.key[0].lower() == "related"
            ]
            at = np.flatnonzero((found.side == side) & np.isin(timeline.type[found.rows], by_related))
            if len(at):
                rows, last = found.rows[at], len(timeline)
                ids = timeline.related[rows]
                members = np.flatnonzero(np.isin(own_ids, ids[ids >= 0], kind="table"))
                # A start looks ahead to the next event under that ID, and a stop back to the last.
                times = (last - members, last - rows) if side else (members, rows)
                member = latest(own_ids[members], times[0], ids, times[1], or_next=True)
                nodes[at] = take(node_of[members], member)
        return nodes
