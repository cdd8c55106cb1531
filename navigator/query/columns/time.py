"""Where an event stands in the trace: its index and its time."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from decoders.base.arrays import Array
from decoders.etl.clock import SECOND_NS, UNIX_FILETIME
from decoders.schemas.values import filetime_text
from navigator.base.progress import Progress, silent
from navigator.base.units import seconds_text
from navigator.base.value_types import ValueType
from navigator.model import Model
from navigator.query import compare
from navigator.query.columns.column import EventColumn
from navigator.query.compare import Context, Number, as_number, bounds
from navigator.query.syntax import Test, Word

if TYPE_CHECKING:
    import polars as pl

_UTC = re.compile(r"(.*?)(?:(?<=:\d\d)\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)?", re.IGNORECASE | re.DOTALL)
_FOREVER_NS = 2**62
_FILETIME_ZERO = datetime(1601, 1, 1, tzinfo=UTC)
_LAST_FILETIME = 2_650_467_743_999_999_999
"""The end of the year 9999."""
_DAY_SECONDS = 86400
_ZONED_SECONDS = (2 * _DAY_SECONDS, 32_000_000_000)
"""The Unix times, from 1970 to before the year 3000, for which Windows can tell the local time."""


class IndexColumn(EventColumn):
    def values(self, model: Model, rows: Array, progress: Progress = silent) -> pl.Series:
        import polars as pl

        return pl.Series(model.timeline.index_of(rows), dtype=pl.Int64)

    def value(self, model: Model, row: int) -> int:
        return int(model.timeline.index_of(row))

    def test(self, context: Context, test: Test) -> Array:
        low, high = bounds(test, compare.number) if test.operator else (None, None)
        if (indexes := context.model.timeline.indexes) is not None:
            return np.asarray((indexes >= (low or 0)) & (high is None or indexes <= high))
        count = len(context.model.timeline)
        return context.mask(
            slice(min(max(low or 0, 0), count), count if high is None else min(max(high + 1, 0), count))
        )


@dataclass(frozen=True)
class TimeColumn(EventColumn):
    needs_unit: bool = True
    step_ns: ClassVar[int] = 1
    """An event's value is its time rounded down to this."""

    def values(self, model: Model, rows: Array, progress: Progress = silent) -> pl.Series:
        import polars as pl

        return pl.Series(model.timeline.time_ns[rows], dtype=pl.Int64)

    def value(self, model: Model, row: int) -> Any:
        return int(model.timeline.time_ns[row])

    def text(self, model: Model, row: int) -> str:
        time_ns = self.value(model, row)
        return time_text(model, time_ns) if self.needs_unit else str(time_ns)

    def clause_at(self, model: Model, row: int) -> str:
        return f"{self.name} >= {self.value(model, row)}{self.type.unit or ''}"

    def test(self, context: Context, test: Test) -> Array:
        return context.mask(context.model.timeline.rows_between(*self.bounds_ns(context.model, test)))

    def bounds_ns(self, model: Model, test: Test) -> tuple[int, int]:
        """The first and last nanosecond that pass a test."""
        step_ns = self.step_ns
        low, high = bounds(test, partial(self.parse_ns, model)) if test.operator else (None, None)
        first_ns = -_FOREVER_NS if low is None else -(-low // step_ns) * step_ns
        last_ns = _FOREVER_NS if high is None else (high // step_ns + 1) * step_ns - 1
        return max(-_FOREVER_NS, min(first_ns, _FOREVER_NS)), max(-_FOREVER_NS, min(last_ns, _FOREVER_NS))

    def parse_ns(self, model: Model, word: Word) -> Number:
        number = None if self.needs_unit else as_number(word.text)
        return compare.duration(word) if number is None else number


class UtcColumn(TimeColumn):
    step_ns = 100

    def values(self, model: Model, rows: Array, progress: Progress = silent) -> pl.Series:
        return utc_column(model.timeline.start_filetime, model.timeline.time_ns[rows])

    def value(self, model: Model, row: int) -> str:
        return filetime_text(filetime_at(model, row))

    def text(self, model: Model, row: int) -> str:
        return self.value(model, row)

    def parse_ns(self, model: Model, word: Word) -> int:
        whole, fraction, zone = match.groups("") if (match := _UTC.fullmatch(word.text)) else ("", "", "")
        try:
            moment = datetime.fromisoformat(whole + zone.upper())
        except ValueError:
            raise word.error("expected a time of day such as 2024-05-01T12:30:00.25Z") from None
        elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _FILETIME_ZERO
        since_1601_ns = elapsed // timedelta(seconds=1) * SECOND_NS + int(fraction.ljust(9, "0"))
        return since_1601_ns - model.timeline.start_filetime * 100


def time_text(model: Model, time_ns: int) -> str:
    """Seconds, less the last two digits where every file's clock ticks in whole 100 ns."""
    coarse = all(10**7 % file.header.frequency == 0 for file in model.timeline.files)
    return seconds_text(int(time_ns))[: -2 if coarse else None]


def _filetimes(start_filetime: int, time_ns: Array) -> Array:
    """Damaged times are held to the years that have a date."""
    filetimes: Array = max(0, min(start_filetime, _LAST_FILETIME)) + time_ns // 100
    return filetimes.clip(0, _LAST_FILETIME)


def filetime_at(model: Model, row: int) -> int:
    return int(_filetimes(model.timeline.start_filetime, model.timeline.time_ns[[row]])[0])


def local_zone(model: Model) -> timezone:
    """This computer's offset from UTC when the trace began. One offset holds for the whole trace."""
    earliest, latest = _ZONED_SECONDS
    seconds = min(max((model.timeline.start_filetime - UNIX_FILETIME) // 10**7, earliest), latest)
    return timezone(datetime.fromtimestamp(seconds, UTC).astimezone().utcoffset() or timedelta())


def time_of_day_text(model: Model, row: int, zone: timezone) -> str:
    """To 100 ns, as `14:30:00.2500000`."""
    seconds, fraction = divmod(filetime_at(model, row), 10**7)
    minutes, second = divmod((seconds + int(zone.utcoffset(None).total_seconds())) % _DAY_SECONDS, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}.{fraction:07}"


def utc_column(start_filetime: int, time_ns: Array) -> pl.Series:
    """ISO 8601, to 100 ns. Each distinct second is formatted once."""
    import polars as pl

    seconds, fraction = np.divmod(_filetimes(start_filetime, time_ns) - UNIX_FILETIME, 10**7)
    changes = np.diff(seconds, prepend=seconds[:1] - 1) != 0
    days = pl.Series(
        np.datetime_as_string(seconds[changes].astype("datetime64[s]")).tolist(), dtype=pl.String
    )
    return days.gather(np.cumsum(changes) - 1) + "." + pl.Series(fraction).cast(pl.String).str.zfill(7) + "Z"


DECLARED = (
    IndexColumn("index", ValueType.INTEGER, "The event's number in time order, from 0."),
    TimeColumn("time", ValueType.MOMENT, "The time since the start of the trace."),
    TimeColumn("time_ns", ValueType.MOMENT, "Nanoseconds since the start of the trace.", needs_unit=False),
    UtcColumn("utc", ValueType.CODE, "The date and time of day in UTC, to 100 ns."),
)
