"""The links that the kernel's own events show. Each module here is a kind of link, of the module's name.

A module's `find(nodes)` yields `Links`. They must start at a kernel node and point forward in time, since
only logged links are searched for cycles.
"""

from __future__ import annotations

from importlib import import_module
from typing import NamedTuple

from decoders.base.arrays import Array
from decoders.base.workers import in_parallel
from navigator.graph import kinds
from navigator.graph.draft import Draft
from navigator.graph.kernel_nodes import KernelNodes


class Links(NamedTuple):
    source: Array
    target: Array
    row: Array
    """The event that proves each."""
    evidence: int = kinds.EXACT


def add_kernel_links(draft: Draft, nodes: KernelNodes) -> dict[str, list[Links]]:
    """Returns them too, by kind."""
    if not len(nodes.contexts):
        return {}
    modules = [import_module(f"{__name__}.{name.replace('-', '_')}") for name in kinds.KERNEL_LINK_KINDS]
    results = in_parallel(lambda module: list(module.find(nodes)), modules)
    found = dict(zip(kinds.KERNEL_LINK_KINDS, results, strict=True))
    for name, parts in found.items():
        for source, target, row, evidence in parts:
            draft.add_links(source, target, row, kinds.LINK_KINDS.index(name), evidence)
    return found
