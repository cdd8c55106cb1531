"""Comparing the trace with another."""

from __future__ import annotations

from navigator.tui.actions import action
from navigator.tui.controller import Navigator, Tab
from navigator.tui.views.compare import CompareView, ask_for_trace

TAB = Tab("compare", "%", "Compare", CompareView)


@action("%", "Compare with another trace, or go back to the comparison", hint="compare")
def compare(nav: Navigator) -> None:
    view = nav.views.get(TAB.name)
    if isinstance(view, CompareView) and view is not nav.view:
        view.come_back()
    elif isinstance(view, CompareView) and view.is_unfinished:
        view.sync()
    else:
        ask_for_trace(nav, TAB)
