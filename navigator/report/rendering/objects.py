"""A document as an object for JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from navigator.report.document.model import Document, Labelled, Part


def document_object(document: Document) -> dict[str, Any]:
    return {
        "title": document.title,
        "simulated": document.simulated,
        "facts": _labelled(document.facts),
        "cautions": document.cautions,
        "parts": list(map(_part_object, document.parts)),
        "how_to_run": document.how_to_run,
        "command": f"{document.command} --format json",
    }


def _labelled(facts: Sequence[Labelled]) -> list[dict[str, str]]:
    return [{"label": label, "text": text} for label, text in facts]


def _part_object(part: Part) -> dict[str, Any]:
    return {
        "kind": part.kind,
        "title": part.title,
        "lead": part.lead,
        "entries": list(map(asdict, part.entries)),
        "facts": _labelled(part.facts),
        "picture": part.picture and {"kind": part.picture.kind, **asdict(part.picture)},
        "rows": part.grid.records if part.grid else [],
        "total_rows": part.grid.total if part.grid else 0,
        "lines": part.lines,
        "remarks": part.remarks,
        "command": part.command or None,
    }
