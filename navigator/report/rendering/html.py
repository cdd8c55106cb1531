"""A document as one HTML file that loads nothing and runs nothing."""

from __future__ import annotations

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from navigator.base.printable import printable
from navigator.base.units import duration_text
from navigator.base.version import VERSION
from navigator.report.document.model import Document
from navigator.report.rendering import cautions_of
from navigator.report.rendering.diagram_layout import LINE_HEIGHT, DiagramLayout
from navigator.report.rendering.scales import HistogramLayout, round_ticks, tick_text

if TYPE_CHECKING:
    from jinja2 import Template

_TEMPLATES = Path(__file__).with_name("templates")


def html_page(document: Document) -> str:
    """In ASCII, which no locale and no shell's redirection can spoil."""
    return _template().render(document=document).encode("ascii", "xmlcharrefreplace").decode()


@cache
def _template() -> Template:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup

    def shown(value: object) -> object:
        """Every value passes this, and then the escaping. Only our own markup is `Markup`."""
        if isinstance(value, float):
            return round(value, 2)
        return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value

    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    style = (_TEMPLATES / "page.css").read_text(encoding="ascii")
    environment.globals |= {
        "style": Markup(style),
        "style_hash": base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        "version": VERSION,
        "cautions_of": cautions_of,
        "LINE_HEIGHT": LINE_HEIGHT,
        "DiagramLayout": DiagramLayout,
        "HistogramLayout": HistogramLayout,
        "duration_text": duration_text,
        "round_ticks": round_ticks,
        "tick_text": tick_text,
    }
    return environment.get_template("page.html.jinja")
