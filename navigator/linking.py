"""Builds the graph. Each step uses the nodes of those before it."""

from __future__ import annotations

from functools import partial

from decoders.base.workers import meanwhile
from navigator.base.progress import Progress
from navigator.graph.activity_names import name_activities
from navigator.graph.draft import Draft
from navigator.graph.kernel_nodes import KernelActivity, add_kernel_nodes, kernel_activity
from navigator.graph.layer import KernelNodeColumns, LinksLayer
from navigator.graph.links import add_kernel_links
from navigator.graph.logged import add_logged
from navigator.graph.network.building import NetworkLinker
from navigator.graph.spans.logged import add_logged_spans
from navigator.index.column_files import ColumnFiles
from navigator.index.payloads import Payloads
from navigator.rules import RuleSet
from navigator.system.inventory import Inventory
from navigator.system.network.building import network_types


def build_links(
    payloads: Payloads,
    inventory: Inventory,
    rules: RuleSet,
    files: ColumnFiles,
    progress: Progress,
    *,
    with_network: bool,
) -> LinksLayer:
    draft = Draft(payloads.timeline, files)
    progress("Linking", 0.0)
    with meanwhile(lambda: kernel_activity(payloads.timeline, inventory, files)) as activity:
        _add_activities_and_spans(draft, payloads, rules, progress)
    draft.finish_spans()
    has_network = with_network and network_types(payloads).any()
    network = NetworkLinker(draft, payloads) if has_network else None
    progress("Linking", 0.6)
    kernel_columns = _add_kernel(draft, inventory, activity(), network)
    del activity  # It has several numbers for every call.
    progress("Linking", 0.7)
    layer = draft.finish(kernel_columns)
    with meanwhile(partial(draft.finish_links, layer)):
        layer = name_activities(layer, payloads)
    if network:
        network.keep_connections_apart(layer.links)
    progress("Linking", 0.9)
    return layer


def _add_activities_and_spans(draft: Draft, payloads: Payloads, rules: RuleSet, progress: Progress) -> None:
    unpaired = add_logged(draft, payloads, rules.overrides(payloads))
    progress("Linking", 0.3)
    rules.apply(draft, payloads, unpaired.families)
    add_logged_spans(draft, payloads, unpaired)


def _add_kernel(
    draft: Draft, inventory: Inventory, activity: KernelActivity, network: NetworkLinker | None
) -> KernelNodeColumns:
    nodes = add_kernel_nodes(draft, inventory, activity)
    links = add_kernel_links(draft, nodes)
    if network:
        network.add_kernel_links(nodes, links)
    return nodes.stored
