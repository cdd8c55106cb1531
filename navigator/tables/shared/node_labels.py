"""The names under which tables count the nodes of the graph."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from navigator.graph import kinds
from navigator.model import Model
from navigator.system.labels import merge_labels, module_labels, process_labels

NO_EVENTS = "(no events)"


def node_labels(model: Model, *, by_module: bool = False) -> tuple[Array, list[str]]:
    """A number for each node, and the distinct names so numbered. Some names may have no node.

    `by_module` adds its driver to the name of an ISR or a DPC, and its process to that of a thread run.
    """
    graph, names = model.graph, [NO_EVENTS, *model.names.group_names]
    labels = model.names.all_groups + 1
    if by_module and graph.kernel_count:
        modules, module_names = module_labels(model, graph.call_image)
        is_dpc = graph.kind[graph.calls] == kinds.DPC
        labels[graph.calls] = len(names) + 2 * modules + is_dpc
        names += [f"{call} {module}" for module in module_names for call in ("ISR", "DPC")]
        processes, process_names = process_labels(model, graph.first[graph.runs])
        labels[graph.runs] = len(names) + processes
        names += [f"Thread {process}" for process in process_names]
    return (labels, names) if len(set(names)) == len(names) else merge_labels(labels, names)


def present_names(labels: Array, names: list[str]) -> dict[str, int]:
    """The number of each name that one of these labels has."""
    return {names[label]: label for label in np.flatnonzero(np.bincount(labels)).tolist()}
