"""The call tree. A fork works out its children when asked, so a tree costs only what is opened."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decoders.base.arrays import Array, find, groups
from navigator.system.stacks.samples import CallPaths


@dataclass(frozen=True, eq=False)
class Fork:
    """The root, processes, perhaps threads, then frames: the outermost or, `bottom_up`, innermost first."""

    paths: CallPaths
    bottom_up: bool
    trail: tuple[str, ...]
    """The names from the process down to this fork."""
    members: Array
    """The paths that pass through it."""

    @classmethod
    def root(cls, paths: CallPaths, *, bottom_up: bool = False) -> Fork:
        return cls(paths, bottom_up, (), np.arange(len(paths.count)))

    @property
    def name(self) -> str:
        return self.trail[-1]

    @property
    def is_frame(self) -> bool:
        return len(self.trail) > len(self.paths.owners)

    @cached_property
    def count(self) -> int:
        return int(self.paths.count[self.members].sum())

    @cached_property
    def weight_ns(self) -> int:
        return int(self.paths.weight_ns[self.members].sum())

    @cached_property
    def load(self) -> int:
        """Its weight or, for events that have none, its count."""
        return int(self.paths.load[self.members].sum())

    @cached_property
    def own_load(self) -> int:
        return self.load - int(self.paths.load[self._going_on()].sum())

    @cached_property
    def own_count(self) -> int:
        """The events whose paths end here."""
        return self.count - int(self.paths.count[self._going_on()].sum())

    @property
    def has_children(self) -> bool:
        return self.own_count < self.count

    @cached_property
    def children(self) -> list[Fork]:
        """Heaviest first."""
        paths, members, frames_passed = self.paths, self._going_on(), self._frames_passed
        if frames_passed < 0:
            names = paths.owners[len(self.trail)][members]
        elif self.bottom_up:
            names = paths.frames[paths.offsets[members] + frames_passed]
        else:
            names = paths.frames[paths.offsets[members + 1] - 1 - frames_passed]
        children = [
            Fork(paths, self.bottom_up, (*self.trail, paths.names[name]), members[at])
            for name, at in groups(names)
        ]
        return sorted(children, key=lambda child: (-child.load, -child.count, child.name))

    def hot_path(self) -> list[Fork]:
        """From here, the heaviest child again and again, while it outweighs what ends in its parent."""
        path = [self]
        while path[-1].has_children and path[-1].children[0].load >= path[-1].own_load:
            path.append(path[-1].children[0])
        return path

    def along(self, path: int, steps: int) -> list[Fork]:
        """The first forks below this one that a path passes through."""
        found = [self]
        while len(found) <= steps and (
            on := [child for child in found[-1].children if path in child.members]
        ):
            found += on
        return found[1:]

    def place_of(self, row: int, depth: int) -> list[Fork]:
        """From the root: the forks down to the frame that stands for this `depth` of an event's stack."""
        paths = self.paths
        if (at := int(find(paths.rows, np.array([row]))[0])) < 0:
            return []
        path = int(paths.number[at])
        depths = paths.depth[paths.offsets[path] : paths.offsets[path + 1]]
        inner = int(depths.searchsorted(depth, "right"))
        return self.along(path, len(paths.owners) + (inner if self.bottom_up else len(depths) - inner + 1))

    def heaviest_event(self) -> tuple[int, int]:
        """An event of its heaviest path, and this fork's `depth` in that event's stack, or 0 for no frame."""
        paths = self.paths
        path = self.members[np.argmax(paths.load[self.members])]
        depths = paths.depth[paths.offsets[path] : paths.offsets[path + 1]][:: 1 if self.bottom_up else -1]
        return int(paths.example[path]), int(depths[self._frames_passed - 1]) if self.is_frame else 0

    def rows(self) -> Array:
        """The events behind it, ascending."""
        wanted = np.zeros(len(self.paths.count), np.bool_)
        wanted[self.members] = True
        return self.paths.rows[wanted[self.paths.number]]

    @property
    def _frames_passed(self) -> int:
        return len(self.trail) - len(self.paths.owners)

    def _going_on(self) -> Array:
        lengths = self.paths.offsets[self.members + 1] - self.paths.offsets[self.members]
        return self.members[lengths > self._frames_passed]  # type: ignore[no-any-return]
