"""Searching numbers by arithmetic finds what searching their text would."""

import random

import numpy as np
import pytest

from decoders.schemas import columns
from decoders.schemas.digits import Digits
from decoders.schemas.locate import gather
from decoders.schemas.model import EventSchema, Field, Form, ValueNames
from tests.decoders.schemas.agreement import packed

NEEDLES = [
    "",
    "-",
    "0",
    "00",
    "-0",
    "-01",
    "007",
    "x",
    "0x",
    "0x0",
    "x0",
    "0x01",
    "00x",
    "1-",
    "-f",
    "9" * 25,
]
NUMBERS = [(form, size) for form in (Form.SIGNED, Form.UNSIGNED, Form.HEX) for size in (1, 2, 4, 8)]


def some_bytes(rng, size):
    """The extremes, and values of every length, many of them round."""
    top = 256**size
    values = [0, 1, top - 1, top // 2, top // 2 - 1]
    for _ in range(100):
        unit = rng.choice((10, 16)) ** rng.randrange(4)
        values.append(rng.choice((1, -1)) * (rng.getrandbits(rng.randint(1, 8 * size)) // unit * unit) % top)
    return [value.to_bytes(size, "little") for value in values]


def spelled(form, raw):
    value = int.from_bytes(raw, "big" if form is Form.PORT else "little", signed=form is Form.SIGNED)
    return hex(value) if form is Form.HEX else str(value)


def schema_of(*fields):
    return EventSchema("", "", "", "", source="test").with_layout(fields)


@pytest.mark.parametrize(("form", "size"), [*NUMBERS, (Form.PORT, 2)])
@pytest.mark.parametrize("count", [None, 1])
def test_a_number_holds_what_its_text_holds(form, size, count):
    rng = random.Random(size)
    payloads = some_bytes(rng, size)
    texts = [spelled(form, raw) for raw in payloads]
    needles = [*NEEDLES, *texts[:10], *(text + "0" for text in texts[:5])]
    for text in rng.choices(texts, k=100):
        start, stop = sorted(rng.sample(range(len(text) + 1), 2))
        needles.append(text[start:stop])
    schema, batch = schema_of(Field("Value", form, size, count=count)), packed([*payloads, b""])
    for needle in needles:
        expected = [needle in text for text in texts]
        assert columns.search_column(schema, needle, *batch).tolist() == [*expected, False], needle


def test_a_named_number_is_found_by_its_digits_and_by_its_reading():
    names = ValueNames({12: "Dead7"}, hex_if_unknown=True)
    schema, batch = schema_of(Field("Code", Form.UNSIGNED, names=names)), packed([b"\x0c", b"\xad"] * 50)
    found = {"12": [True, False], "7": [True, True], "dead": [True, False], "00ad": [False, True]}
    assert {text: columns.search_column(schema, text, *batch)[:2].tolist() for text in found} == found


@pytest.mark.parametrize("needle", ["dead", "-1", "0x5", "1514"])
def test_a_field_that_cannot_hold_the_text_need_not_be_read(needle):
    assert Digits.of(needle, Field("Level", Form.UNSIGNED, 1)) is None


@pytest.mark.parametrize("dtype", ["<u1", "<i2", ">u2", "<f4", "<i8", "V3", "V8"])
@pytest.mark.parametrize("starts", [[16, 0, 8], [16, 3, 8]])
def test_aligned_and_unaligned_values_are_gathered_alike(dtype, starts):
    data, size = np.arange(26, dtype=np.uint8)[1:], np.dtype(dtype).itemsize
    values = gather(data, np.array(starts), dtype)
    assert values.dtype == dtype
    assert values.tobytes() == b"".join(data[start : start + size].tobytes() for start in starts)
