"""Finds the schema of each event type, among all sources."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from decoders.etl.event_type import EventType
from decoders.schemas.builtin import SOURCE as BUILTIN_SOURCE
from decoders.schemas.builtin import BuiltinProviders
from decoders.schemas.embedded import (
    MANIFEST_CHUNK,
    SOURCE,
    EmbeddedSchemas,
    carries_schema,
    is_manifest_chunk,
)
from decoders.schemas.errata import corrected
from decoders.schemas.field_types import make_field
from decoders.schemas.folders import schema_files
from decoders.schemas.kernel import KERNEL_PROVIDER, kernel_schema, nearest_version
from decoders.schemas.model import (
    BAD_SCHEMA,
    GUESSED_SCHEMA,
    UNKNOWN_VERSION,
    EventSchema,
    Field,
    SchemaError,
    opcode_name,
)
from decoders.schemas.provider import Definition, Layout, Provider
from decoders.schemas.provider_names import provider_names
from decoders.schemas.source import ProviderSource, SchemaProblems
from decoders.schemas.tracelogging import provider_name, tracelogging_schema

__all__ = ["Catalog", "carries_schema", "schema_files", "system_schema"]

_STRING_ONLY = Definition(
    lambda pointer_size: [make_field("Message", "rest_wstr", pointer_size)], message="%1"
)


class Catalog:
    """All that is known about payloads. A source is read when an event first needs it.

    What the trace carries wins, since it describes the very build that logged. Then come the user's files,
    and then the fallbacks, each in their order.
    """

    def __init__(
        self,
        files: Sequence[Path] | ProviderSource = (),
        embedded: Iterable[tuple[EventType, bytes]] = (),
        fallbacks: Sequence[ProviderSource] | None = None,
        choose: Callable[[list[Provider], SchemaProblems], list[Provider]] = lambda providers, _: providers,
    ) -> None:
        """`embedded` has the events for which `carries_schema` holds.

        `choose` may reorder and drop a GUID's descriptions from the files and the fallbacks.
        """
        if not isinstance(files, ProviderSource):
            from decoders.schemas.files import SchemaFiles

            files = SchemaFiles(files)
        self._embedded = EmbeddedSchemas(embedded)
        self._files, self._choose = files, choose
        self._fallbacks = [BuiltinProviders()] if fallbacks is None else list(fallbacks)
        self._by_guid: dict[str, tuple[list[Provider], list[Provider]]] = {}
        self._schemas: dict[EventType, EventSchema] = {}
        self._problems = SchemaProblems()
        self._lock = threading.RLock()

    def schema_for(self, event_type: EventType) -> EventSchema:
        """Never fails: an event that no source describes gets a schema whose `source` is None."""
        with self._lock:
            if event_type not in self._schemas:
                self._schemas[event_type] = self._find(event_type)
            return self._schemas[event_type]

    def providers(self, guid: str) -> list[Provider]:
        """Every description of a provider, the best first."""
        return list(self._providers(guid)[1])

    @property
    def problems(self) -> list[str]:
        """What could not be read, by source and line. Asking parses every source."""
        with self._lock:
            for source in (self._files, *self._fallbacks):
                source.check(self._problems)
            for guid in self._embedded.guids():
                self._providers(guid)
            return self._problems.texts()

    @property
    def problems_so_far(self) -> list[str]:
        """Those met in finding the schemas that were asked for."""
        with self._lock:
            return self._problems.texts()

    def advice(self, event_type: EventType) -> str:
        """What would decode an event that has no schema, or no schema of its version."""
        if event_type.tracelogging:
            return "the schema that the event carries is damaged; capture again"
        if event_type.kind == "wpp":
            tried = filter(None, (source.advice(event_type.provider) for source in self._fallbacks))
            wanted = f"pass the driver's PDB with --symbols, or {event_type.provider}.tmf with --schemas"
            return "; ".join([*tried, wanted])
        if event_type.kind == "kernel" or system_schema(event_type):
            return "etwnav has no table for this system event; its payload is shown in hex"
        if event_type.kind == "classic":
            return "a classic provider, whose MOF class etwnav cannot read; its payload is shown in hex"
        if providers := self.providers(event_type.provider):
            lacking = f"event {event_type.id} version {event_type.version}"
            source = providers[0].source
            source = {SOURCE: "the trace", BUILTIN_SOURCE: "the built-in table"}.get(source, source)
            return f"{source} does not describe {lacking}; pass the traced build's manifest with --schemas"
        return (
            "pass the provider's manifest or binary with --schemas, "
            "or run etwnav schemas pack on the traced machine"
        )

    def _find(self, event_type: EventType) -> EventSchema:
        if schema := system_schema(event_type):
            return schema
        blank = _header_only_schema(event_type)
        providers = self.providers(event_type.provider)
        keywords = {
            name: mask for provider in reversed(providers) for name, mask in provider.keywords.items()
        }
        names = (
            provider_name(event_type.traits),
            *(provider.name for provider in providers if provider.name != provider.guid),
            provider_names().get(event_type.provider),
        )
        blank = replace(
            blank, provider_name=next(filter(None, names), blank.provider_name), keyword_names=keywords
        )
        self_named = replace(blank, is_named_by_input=True)
        if event_type.tracelogging:
            schema, error = tracelogging_schema(event_type, replace(self_named, number_names=()))
            return self._with_bad_schema(schema, error, is_reported=False) if error else schema
        if event_type.string_only:
            return self._with_definition(replace(self_named, name="String", source=SOURCE), _STRING_ONLY)
        if is_manifest_chunk(event_type):
            return self._with_definition(replace(self_named, source=SOURCE), MANIFEST_CHUNK)
        return self._described(event_type, blank, providers)

    def _described(self, event_type: EventType, blank: EventSchema, providers: list[Provider]) -> EventSchema:
        own = self._embedded.logged_by_own_process(event_type)
        own = [provider for provider in own if provider.guid == event_type.provider]
        is_own = any(provider.versions_of(event_type) for provider in own)
        described = [
            (provider, provider.versions_of(event_type)) for provider in (own if is_own else providers)
        ]
        known = {version for _, versions in described for version in versions}
        if not known:
            return blank
        version = nearest_version(known, event_type.version)
        (provider, definition), *others = [
            (provider, versions[version]) for provider, versions in described if version in versions
        ]
        is_given = any(provider is given for given in self._providers(event_type.provider)[0])
        schema = replace(
            blank,
            source=provider.source,
            is_named_by_input=is_given and definition.is_named,
            fault=None if version == event_type.version else UNKNOWN_VERSION,
            last_zero_optional=True,
        )
        rivals = [other for source, other in others if source.source == provider.source == SOURCE]
        if not is_own and any(_differ(definition, rival) for rival in rivals):
            schema = replace(schema, fault=GUESSED_SCHEMA)
        # What the best description leaves out, a lesser one may have.
        for other_provider, other in others:
            if not definition.is_named:
                definition = replace(definition, symbol=other.symbol, task=other.task, opcode=other.opcode)
            if not definition.has_template and other.has_template:
                definition = replace(definition, layout=other.layout, has_template=True)
                schema = replace(schema, source=other_provider.source)
            elif other.has_template and provider.source != SOURCE:
                layout = partial(_with_value_names, definition.layout, other.layout)
                definition = replace(definition, layout=layout)
        return self._with_definition(schema, definition)

    def _with_definition(self, schema: EventSchema, definition: Definition) -> EventSchema:
        name, span_name = definition.names(schema.name)
        schema = replace(
            schema, name=name, span_name=span_name, opcode_name=definition.opcode or schema.opcode_name
        )
        if definition.flag:
            schema = replace(schema, keyword_names=dict([definition.flag]), keywords=definition.flag[1])
        try:
            return replace(schema, message=definition.message, level=definition.level).with_layout(
                corrected(definition.layout(schema.pointer_size))
            )
        except SchemaError as error:
            # A file's parser has reported the fault already, with its place.
            return self._with_bad_schema(schema, error, is_reported=schema.source != SOURCE)

    def _with_bad_schema(self, schema: EventSchema, error: SchemaError, *, is_reported: bool) -> EventSchema:
        if not is_reported:
            report = self._problems.reporter(f"the trace's schema for {schema.provider_name}")
            report(f"{schema.name}: {error}", None)
        return replace(schema, fault=BAD_SCHEMA)

    def _providers(self, guid: str) -> tuple[list[Provider], list[Provider]]:
        """Those from the trace and the user's files, and all that are used."""
        with self._lock:
            if guid not in self._by_guid:
                problems = self._problems
                carried = self._embedded.providers(guid, problems.reporter(f"the trace's schema for {guid}"))
                own = [provider for provider in carried if provider.guid == guid]
                named = self._files.providers(guid, problems)
                rest = [each for source in self._fallbacks for each in source.providers(guid, problems)]
                self._by_guid[guid] = own + named, own + self._choose(named + rest, problems)
            return self._by_guid[guid]


def system_schema(event_type: EventType) -> EventSchema | None:
    """That of an event of the kernel's classes, which no source can change."""
    return None if event_type.tracelogging else _class_schema(event_type)


@lru_cache(maxsize=1024)
def _class_schema(event_type: EventType) -> EventSchema | None:
    """It is the same in every trace, and making it is much of the cost of opening a small one."""
    return kernel_schema(event_type, _header_only_schema(event_type))


def _with_value_names(layout: Layout, lesser: Layout, pointer_size: int) -> Sequence[Field]:
    """A binary without its .mui file, or a manifest rebuilt from one, lacks the names of values."""
    fields = layout(pointer_size)
    try:
        named = {(field.name, field.form, field.size): field.names for field in lesser(pointer_size)}
    except SchemaError:
        return fields
    return [
        field if field.names else replace(field, names=named.get((field.name, field.form, field.size)))
        for field in fields
    ]


def _differ(one: Definition, other: Definition) -> bool:
    try:
        first, second = ([(f.name, f.form, f.size) for f in each.layout(8)] for each in (one, other))
    except SchemaError:
        return True
    return first != second or one.names("") != other.names("")


def _header_only_schema(event_type: EventType) -> EventSchema:
    """What the header alone says."""
    name = {
        "event": f"Event {event_type.id}",
        "wpp": f"Message {event_type.id}",
        "classic": f"Opcode {event_type.opcode}",
        "kernel": f"Group {event_type.group}/Opcode {event_type.opcode}",
    }[event_type.kind]
    is_kernel = event_type.kind == "kernel"
    return EventSchema(
        provider_name=KERNEL_PROVIDER if is_kernel else event_type.provider,
        provider_guid=event_type.provider,
        name=name,
        span_name=f"Task {event_type.task}" if event_type.task else name,
        number_names=(name,),
        is_kernel=is_kernel,
        opcode_name=opcode_name(event_type.opcode),
        pointer_size=event_type.pointer_size,
    )
