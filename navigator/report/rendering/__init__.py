"""A document as HTML, Markdown, text or JSON. Whatever the document holds stays text in each."""

from navigator.report.document.model import Document

SIMULATED = "This trace is simulated. It was not captured on a real machine."


def cautions_of(document: Document) -> list[str]:
    return [SIMULATED, *document.cautions] if document.simulated else list(document.cautions)
