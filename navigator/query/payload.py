"""Tests that read payloads: fields, messages and text search."""

from __future__ import annotations

import contextlib
import ipaddress
import re
import uuid
from collections import OrderedDict
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array
from decoders.network.frames import Frames
from decoders.network.summaries import summary_series
from decoders.schemas import columns
from decoders.schemas.digits import NUMBER_FORMS, Digits
from decoders.schemas.model import EventSchema, Field, Form
from navigator.base.ownership import cached_on_owner
from navigator.graph.names import parse_guid
from navigator.index.payloads import Payloads
from navigator.query.compare import ORDERINGS, Context, as_number, number, pattern, test_integers, test_texts
from navigator.query.syntax import FilterError, Test, Word
from navigator.system.network.fields import address_columns
from navigator.system.packets.frames import frame_rows, map_frames

if TYPE_CHECKING:
    import polars as pl

_COULD_BE_NUMBER = re.compile(r"[-0-9a-fx]*")
_SEARCHES_KEPT = 16
_GUID_DIGITS = 8
"""Fewer are found in some provider's GUID by chance."""


def test_field(name: str, context: Context, test: Test) -> Array:
    """An array passes if any element does. A test that suits none of the types with the field is an error."""
    payloads = context.model.payloads
    paths = payloads.types_with(name)
    if paths:
        read = payloads.columns(paths, context.progress)
        parts = [
            (rows, values, payloads.schemas[kind].paths[paths[kind]][-1])
            for kind, (rows, values) in read.items()
        ]
    selected, errors = context.mask(slice(0)), []
    found = (
        parts
        if paths
        else [(*column, None) for column in address_columns(payloads, name.casefold(), context.progress)]
    )
    if not paths and not any(len(rows) for rows, _, _ in found):
        context.notes.append(f"no packet or network event of this trace has {name}")
    for rows, values, field in found:
        if values.dtype.is_nested():
            rows = np.repeat(rows, values.list.len().fill_null(0).to_numpy())
            values = values.filter(values.list.len() > 0).explode()
        try:
            selected[rows[_test_values(values, field, test)]] = True
        except FilterError as error:
            errors.append(error)
    if errors and len(errors) == len(found):
        raise errors[0]
    return selected


def _test_values(values: pl.Series, field: Field | None, test: Test) -> Array:
    import polars as pl

    present: Array = values.is_not_null().to_numpy()
    if not test.operator:
        return present
    if values.dtype == pl.Boolean:
        return present & test_integers(values.fill_null(False).cast(pl.Int64).to_numpy(), test, _truth)
    if values.dtype.is_integer():
        return present & _test_integer_field(values.fill_null(0).to_numpy(), field, test)
    if values.dtype.is_float():
        floats = values.to_numpy()
        if test.upper:
            return (floats >= _float(test.value)) & (floats <= _float(test.upper))
        if test.operator not in ORDERINGS:
            raise test.value.error(f"{test.operator} does not apply to a fraction")
        return ORDERINGS[test.operator](floats, _float(test.value))  # type: ignore[no-any-return]
    return _test_strings(values.bin.encode("hex") if values.dtype == pl.Binary else values, field, test)


def _float(word: Word) -> float:
    return float(max(-1e308, min(number(word), 1e308)))


def _truth(word: Word) -> int | float:
    return (
        {"true": 1, "false": 0}[word.text.lower()] if word.text.lower() in ("true", "false") else number(word)
    )


def _test_integer_field(values: Array, field: Field | None, test: Test) -> Array:
    named = field.names.number_named(test.value.text) if field and field.names else None
    if named is not None and test.operator == "==":
        return np.asarray(values == named)
    if field and field.names and (test.operator == "~" or as_number(test.value.text) is None):
        different, at = np.unique(values, return_inverse=True)
        readings = [field.names.reading(value, field.size) or "" for value in different.tolist()]
        by_name = Test("==", test.value) if test.operator == "&" else test
        if by_name.operator == "==" and not test_texts(list(field.names.names.values()), by_name).any():
            raise test.value.error(
                f"{test.value.text!r} is neither a number nor a named value of {field.name}"
            )
        return np.array(
            [test_texts([text, *text.split(" | ")], by_name).any() for text in readings], np.bool_
        )[at]
    found = test_integers(values, test)
    if (
        field
        and field.form is Form.SIGNED
        and test.operator == "=="
        and test.value.text.lower().startswith("0x")
    ):
        # Hex spells the bits: 0x80070005 is a negative HRESULT.
        found |= (values < 0) & (values == number(test.value) - (1 << 8 * field.size))
    return found


def _canonical(word: Word, field: Field) -> str:
    with contextlib.suppress(ValueError):
        if field.form is Form.GUID:
            return str(uuid.UUID(word.text))
    return word.text.lower()


def _test_addresses(values: pl.Series, test: Test) -> Array:
    """As numbers, within one IP version. A network such as 10.0.0.0/8 is the range of its addresses."""

    def network(word: Word) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
        try:
            return ipaddress.ip_network(word.text, strict=False)
        except ValueError:
            raise word.error(f"{word.text!r} is not an IP address or network") from None

    low, high = network(test.value), network(test.upper or test.value)

    def passes(text: str) -> bool:
        try:
            address = ipaddress.ip_address(text)
        except ValueError:
            return False
        if address.version != low.version:
            return False
        if test.operator in ("==", ".."):
            return int(low[0]) <= int(address) <= int(high[-1])
        return bool(
            ORDERINGS[test.operator](int(address), int(low[0 if test.operator in ("<", ">=") else -1]))
        )

    return (
        values.is_in([text for text in values.drop_nulls().unique() if passes(text)])
        .fill_null(False)
        .to_numpy()
    )


def _is_network(text: str) -> bool:
    try:
        ipaddress.ip_network(text, strict=False)
    except ValueError:
        return False
    return True


def _test_strings(values: pl.Series, field: Field | None, test: Test) -> Array:
    import polars as pl

    if test.operator == "&":
        raise test.value.error("& needs a number, and this field is text")
    if test.operator == "~":
        try:
            found = values.str.contains(f"(?i){pattern(test.value).pattern}")
        except pl.exceptions.PolarsError:
            raise test.value.error(
                "bad regular expression: fields allow no look-around or back-reference"
            ) from None
    elif field is None or field.form is Form.IP:
        return _test_addresses(values, test)
    elif field.form is Form.SOCKADDR and _is_network(test.value.text):
        # 10.0.0.7:80, or [fe80::1%3]:443
        hosts = values.str.replace(r":\d+$", "").str.strip_chars("[]").str.replace(r"%\d+$", "")
        return _test_addresses(hosts, test)
    elif test.operator != "==" and as_number(test.value.text) is not None:
        if field.form is Form.BINARY:
            raise test.value.error(f"{field.name} is bytes, not a number")
        return _test_values(values.cast(pl.Float64, strict=False), field, test)
    elif test.upper:
        lower = values.str.to_lowercase()
        found = (lower >= _canonical(test.value, field)) & (lower <= _canonical(test.upper, field))
    else:
        found = ORDERINGS[test.operator](values.str.to_lowercase(), _canonical(test.value, field))
    return found.fill_null(False).to_numpy()


def test_message(context: Context, test: Test) -> Array:
    payloads = context.model.payloads
    rows = payloads.timeline.rows_of_types(payloads.types_where(lambda schema: schema.message is not None))
    selected = context.mask(slice(0))
    for _, which, messages in payloads.map(
        rows,
        lambda kind, *where: columns.render_columns(payloads.schemas[kind], *where)["message"],
        context.progress,
    ):
        present = messages.is_not_null().to_numpy()
        selected[
            rows[
                which[
                    _test_strings(messages, Field("message", Form.UTF16), test) if test.operator else present
                ]
            ]
        ] = True
    return selected


@cached_on_owner
def _recent_searches(_: Payloads) -> OrderedDict[str, Array]:
    """By text, a bit for each event."""
    return OrderedDict()


def search(context: Context, text: str) -> Array:
    """The events with this text in their name, provider, process, message, fields, packet or IDs."""
    model, needle = context.model, text.lower()
    recent = _recent_searches(model.payloads)
    if (bits := recent.get(needle)) is None:
        bits = recent[needle] = np.packbits(_search(context, needle))
        if len(recent) > _SEARCHES_KEPT:
            recent.popitem(last=False)
    return np.unpackbits(bits, count=len(model.timeline)).view(np.bool_)


def _search(context: Context, needle: str) -> Array:
    payloads, inventory = context.model.payloads, context.model.inventory
    named = payloads.types_where(
        lambda schema: needle in schema.name.lower() or needle in schema.provider_name.lower()
    )
    named |= payloads.types_numbered(needle)
    if len(needle) >= _GUID_DIGITS:
        named |= payloads.types_where(lambda schema: needle in schema.provider_guid)
    selected = payloads.timeline.of_types(named)
    selected |= inventory.events_of_processes(
        np.array([needle in name.lower() for name in inventory.process_names])
    )

    timeline = payloads.timeline
    if len(needle) >= 32 and (words := parse_guid(needle)):
        for known in np.flatnonzero((timeline.ids[:, 0] == words[0]) & (timeline.ids[:, 1] == words[1])):
            selected |= (timeline.activity == known) | (timeline.related == known)
    frames = frame_rows(payloads)
    for which, found in map_frames(payloads, frames, partial(_in_summaries, needle), context.progress):
        selected[frames[which]] |= found

    def find(kind: int, data: Array, starts: Array, sizes: Array) -> Array:
        schema = payloads.schemas[kind]
        if schema.source is None:
            return _search_bytes(needle, data, starts, sizes)
        return columns.search_column(schema, needle, data, starts, sizes)

    rows = payloads.timeline.rows_of_types(
        ~named & payloads.types_where(lambda schema: _could_hold(schema, needle))
    )
    for _, which, found in payloads.map(rows, find, context.progress):
        selected[rows.take(which.compress(found))] = True
    return selected


def _in_summaries(needle: str, frames: Frames) -> Array:
    return summary_series(frames).str.to_lowercase().str.contains(needle, literal=True).to_numpy()


def _could_hold(schema: EventSchema, needle: str) -> bool:
    """Words are not looked for among plain numbers, which is what most events of a large trace hold."""
    if schema.source is None or schema.message is not None:
        return True
    return any(_field_could_hold(chain[-1], needle) for chain in schema.paths.values())


def _field_could_hold(field: Field, needle: str) -> bool:
    if field.form not in NUMBER_FORMS:
        return True
    if not field.names:
        return Digits.of(needle, field) is not None
    # A reading may spell unnamed bits in hex, and joins the names of flags with a bar.
    if _COULD_BE_NUMBER.fullmatch(needle) or "|" in needle:
        return True
    return any(needle in name.lower() for name in field.names.names.values())


def _search_bytes(needle: str, data: Array, starts: Array, sizes: Array) -> Array:
    """A payload with no schema still holds its strings, as UTF-8 or UTF-16."""
    haystack, found = data.tobytes().lower(), np.zeros(len(starts), np.bool_)
    for encoding in ("utf-8", "utf-16-le"):
        encoded = needle.encode(encoding, "replace")
        hits = np.array(
            [
                *(match.start() for match in re.finditer(b"(?=%b)" % re.escape(encoded), haystack)),
                len(haystack),
            ]
        )
        found |= hits[np.searchsorted(hits, starts)] + len(encoded) <= starts + sizes
    return found
