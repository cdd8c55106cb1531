"""Traces that are only spans, each given as its name, start, stop and perhaps details."""

from tests.support.builder import TraceBuilder

START, STOP = 1, 2


def add_span(builder, name, start_ns, stop_ns, details=None):
    """`details` go to both events, but for `related` and `stop_tid`. With no `stop_ns` it never stops."""
    details = dict(details or {})
    related, stop_tid = details.pop("related", 0), details.pop("stop_tid", details.get("tid", 8))
    builder.event(start_ns, name, START, related=related, **details)
    if stop_ns is not None:
        builder.event(stop_ns, name, STOP, **{**details, "tid": stop_tid})


def trace_of(folder, *spans):
    builder = TraceBuilder()
    for span in spans:
        add_span(builder, *span)
    return builder.write(folder / f"spans{len(list(folder.iterdir()))}.etl")


def parents_of(model):
    """Spans go by the time of their Start."""
    start_ns = model.timeline.time_ns[model.graph.spans.start].tolist()
    return {start_ns[span]: start_ns[up] if up >= 0 else None for span, up in enumerate(model.nesting.parent)}


def builds(folder):
    """20 builds with no IDs, each of 3 compiles and a link. Number 7 has a slow compile, 13 a slow lock."""
    builder = TraceBuilder()
    for number in range(20):
        at = start_ns = 1_000_000 * (number + 1)
        for file in range(3):
            length_ns = 500_000 if (number, file) == (7, 1) else 1000
            add_span(builder, "Compile", at + 100, at + 100 + length_ns, {"Unit": f"unit{number}-{file}"})
            at += 100 + length_ns
        builder.event(at + 10, "Locking").event(at + 15, "Elsewhere", tid=9).sample(at + 15, 0x1000)
        at += 300_000 if number == 13 else 20
        builder.event(at, "Locked")
        add_span(builder, "Link", at + 100, at + 2100)
        add_span(builder, "Build", start_ns, at + 2200)
    return builder.write(folder / "builds.etl")
