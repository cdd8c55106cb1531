"""The TraceLogging events that etwnav itself writes into a slice."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from decoders.etl import encode
from decoders.etl.layout import NO_ID


@dataclass(frozen=True)
class OwnEvent:
    provider: str
    provider_name: str
    name: str
    fields: Mapping[str, int]
    """Their input types, by name."""

    def record(self, ticks: int, payload: bytes) -> bytes:
        """It belongs to no process or thread."""
        fields = [encode.tracelogging_field(*each) for each in self.fields.items()]
        items = [
            (encode.ITEM_TRAITS, encode.provider_traits(self.provider_name)),
            (encode.ITEM_TRACELOGGING, encode.tracelogging_metadata(self.name, fields)),
        ]
        channel = encode.TRACELOGGING_CHANNEL
        return encode.event_record(
            ticks, self.provider, 0, payload, channel=channel, items=items, pid=NO_ID, tid=NO_ID
        )
