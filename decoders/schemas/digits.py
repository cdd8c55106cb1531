"""Finds text in integers by arithmetic, since spelling them out costs many times as much."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array
from decoders.schemas.model import Field, Form

_PATTERNS = {
    Form.SIGNED: re.compile("(-?)([0-9]*)"),
    Form.UNSIGNED: re.compile("()([0-9]*)"),
    Form.PORT: re.compile("()([0-9]*)"),
    Form.HEX: re.compile("(0?x|)([0-9a-f]*)"),
}
NUMBER_FORMS = frozenset(_PATTERNS)


@dataclass(frozen=True)
class Digits:
    """Lower-case text that can be a part of a number, as `values.plain_text` spells that."""

    prefix: str
    """The sign, or the end of `0x`. With one, the digits must be the number's first."""
    digits: str
    base: int

    @classmethod
    def of(cls, needle: str, field: Field) -> Digits | None:
        """None if no value of the field, which has one of NUMBER_FORMS, can hold the text."""
        match = _PATTERNS[field.form].fullmatch(needle)
        base, spelling = (16, "x") if field.form is Form.HEX else (10, "d")
        if not match or len(match[2]) > len(format(256**field.size - 1, spelling)):
            return None
        return cls(match[1], match[2], base)

    def found_in(self, values: Array) -> Array:
        """Which of these integers hold the text."""
        if self.base == 16 and not self.prefix and self.digits == "0":
            return np.ones(len(values), np.bool_)  # The 0 of 0x.
        # The least signed value is its own absolute value, and reads rightly without its sign.
        found = self._in_magnitudes(np.abs(values).view(f"u{values.itemsize}"))
        return found & (values < 0) if self.prefix == "-" else found

    def _in_magnitudes(self, values: Array) -> Array:
        if not self.digits:
            return np.ones(len(values), np.bool_)
        wanted, modulus = int(self.digits, self.base), self.base ** len(self.digits)
        # A smaller value has too few digits: zeros before it are not written.
        least = modulus // self.base
        found: Array = values == 0 if self.digits == "0" else np.zeros(len(values), np.bool_)
        largest = int(values.max(initial=0))
        while largest >= max(wanted, least):
            values = values.astype(np.min_scalar_type(largest), copy=False)
            is_whole = self.prefix or modulus > largest
            # NumPy's % is several times slower than this.
            last_digits = values if is_whole else values - values // modulus * modulus
            found |= (last_digits == wanted) & (values >= least)
            values, largest = values // self.base, largest // self.base
        return found
