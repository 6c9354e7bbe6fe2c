"""One time as a caller writes it, in Unix microseconds. An import reads the same spelling the same way."""

import math
import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# 10^11 seconds is the year 5138, and 10^11 milliseconds is 1973, so the size gives the unit away.
UNIX_TIME_UNITS = ((1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (math.inf, 1e-3))
# As Unix time, all of these would fall in the 1970s: YYYYMMDD, and the same with hours and minutes.
FIRST_COMPACT_DAY, LAST_COMPACT_DAY = 19_900_101, 20_991_231
_FIRST_MINUTE, _LAST_MINUTE = FIRST_COMPACT_DAY * 10**4, LAST_COMPACT_DAY * 10**4 + 2359
# A year, a year and a month, or a day in some order.
_DATE_LIKE = re.compile(r"19[7-9]\d|20\d\d|(19|20)\d\d(0[1-9]|1[0-2])|\d{8}")
SPREADSHEET_EPOCH_DAYS, SPREADSHEET_YEAR_2000 = 25_569, 36_526


def microseconds(value: Any) -> int | None:
    """From Unix time in any unit, ISO 8601 or YYYYMMDD. Digits that could be either are refused."""
    if value is None:
        return None
    try:
        moment = _read(value)
    except ValueError, TypeError, OverflowError, StopIteration:
        raise ValueError("must be Unix time or ISO 8601") from None
    if moment is None:
        raise ValueError(f"{value} may be a date or Unix time; write it in ISO 8601, like 2024-01-31T09:30")
    return moment


def _check_year(moment: int | None) -> int | None:
    if moment is not None and not unix_microseconds(datetime.min) <= moment <= unix_microseconds(
        datetime.max
    ):
        raise ValueError("must lie in the years 1 to 9999")
    return moment


# The type of a time in a caller's input.
Moment = Annotated[
    int | None, BeforeValidator(microseconds), WithJsonSchema({"type": ["number", "string", "null"]})
]
CalendarMoment = Annotated[Moment, AfterValidator(_check_year)]


def iso_time(moment: int) -> str:
    """Unix microseconds as ISO 8601, in UTC."""
    return (_EPOCH + timedelta(microseconds=moment)).isoformat().replace("+00:00", "Z")


def unix_microseconds(moment: datetime) -> int:
    """A moment without a zone is in UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def _read(value: Any) -> int | None:
    if isinstance(value, datetime):
        return unix_microseconds(value)
    if isinstance(value, bool):
        raise TypeError
    is_text = isinstance(value, str)
    if is_text and not value.replace(".", "", 1).isdigit():
        return _read(datetime.fromisoformat(value))
    number = float(value) if is_text else value
    if FIRST_COMPACT_DAY <= number <= LAST_COMPACT_DAY:
        with suppress(ValueError):
            return _read(datetime.fromisoformat(str(int(number))))
    if _FIRST_MINUTE <= number <= _LAST_MINUTE:
        with suppress(ValueError):
            datetime.fromisoformat("{}T{:04d}".format(*divmod(int(number), 10**4)))
            return None
    # A small number may be a counter. In text, it is more likely a cell of a spreadsheet.
    today = SPREADSHEET_EPOCH_DAYS + time.time() / 86_400 + 1 if is_text else 0
    if is_text and (_DATE_LIKE.fullmatch(value) or SPREADSHEET_YEAR_2000 <= number <= today):
        return None
    return round(number * next(factor for bound, factor in UNIX_TIME_UNITS if number < bound))
