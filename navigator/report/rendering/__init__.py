"""A document as HTML, Markdown, text or JSON. Whatever the document holds stays text in each."""

SIMULATED = "This trace is simulated. It was not captured on a real machine."
