"""From Start and Stop events to spans. docs/spans.md describes the method."""
