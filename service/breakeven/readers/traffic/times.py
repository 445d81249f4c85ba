"""A column of times as microseconds."""

from collections.abc import Callable
from datetime import date

import numpy as np
from numpy.typing import NDArray

from breakeven.errors import InvalidError
from breakeven.readers import dates, numerals
from breakeven.readers.header import Column, key
from breakeven.readers.reading import AmbiguousError
from breakeven.readers.table import Row
from breakeven.readers.traffic.layout import Clock, Layout
from breakeven.values import Notice

Floats = NDArray[np.float64]

SECOND = 1e6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MICROSECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), SECOND),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e3),
    **dict.fromkeys(("us", "μs", "micros", "microseconds"), 1.0),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-3),
    **dict.fromkeys(("min", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hour", "hours"), HOUR),
}

_EPOCH = date(1970, 1, 1)
_UNIX_TIMES = (5e14, 5e15)  # 1985 to 2128
_WIDTH = 64
_PLACES = np.array([10 * MINUTE, MINUTE, 0, 10 * SECOND, SECOND, 0, *(10.0 ** np.arange(5, -4, -1))])
"""What each character after the colon that ends the hours is worth, in MM:SS.fffffffff."""


def read_time(row: Row, column: Column) -> tuple[float, Clock] | None:
    """One cell, in microseconds unless it is a bare number."""
    text = row.text(column)
    if text is None:
        return None
    if ":" not in text and numerals.readings(text) and (quantity := row.quantity(column)):
        if quantity.value.adjusted() > 20:
            raise InvalidError(f"{column.label} is out of range")
        if not quantity.unit:
            return float(quantity.value), Clock.NUMBER
        if key(quantity.unit) in MICROSECONDS:
            return float(quantity.value) * MICROSECONDS[key(quantity.unit)], Clock.ELAPSED
    day, seconds = row.moment(column)
    if day is None:
        return seconds * SECOND, Clock.MIDNIGHT
    return (day - _EPOCH).days * DAY + seconds * SECOND, Clock.CALENDAR


def read_clock_times(cells: list[str], read: Callable[[list[str]], Floats]) -> Floats:
    """What `read` would give for these cells, as rows of (time, clock), while asking it only about hours.

    The minutes and seconds of all cells are added up at once and replaced with zeros. Few distinct
    texts remain, however the date, the hour and the zone are spelled.
    """
    try:
        texts = np.array(cells, dtype=f"S{_WIDTH}")
    except UnicodeEncodeError:
        texts = np.array([cell.encode(errors="replace") for cell in cells], dtype=f"S{_WIDTH}")
    characters = texts.view(np.uint8).reshape(len(cells), _WIDTH)
    starts = (characters == ord(":")).argmax(axis=1) + 1
    within_hour = np.zeros(len(cells))
    for start in np.flatnonzero(np.bincount(starts)[: _WIDTH - len(_PLACES)]):
        rows, span = np.flatnonzero(starts == start), slice(start, start + len(_PLACES))
        if start > 1:
            window = characters[rows, span].T.copy()
            digits = np.where(_counted(window), window - ord("0"), 0)
            within_hour[rows] = np.einsum("i,ij", _PLACES, digits)
            characters[rows, span] = (window - digits).T
    changes = np.flatnonzero(np.append(True, texts[1:] != texts[:-1]))
    hours = read([text.decode(errors="replace") for text in texts[changes].tolist()])
    times = np.repeat(hours, np.diff(changes, append=len(cells)), axis=0)
    times[:, 0] += np.where(characters[:, -1] == 0, within_hour, np.nan)
    return times


def _counted(window: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which characters are digits of a valid MM:SS.fffffffff, up to the first that is out of place."""
    fits = window - ord("0") < 10
    fits[[0, 3]] &= window[[0, 3]] <= ord("5")
    fits[2] = window[2] == ord(":")
    fits[5] = (window[5] == ord(".")) | (window[5] == ord(","))
    for place in range(1, len(fits)):
        fits[place] &= fits[place - 1]
    fits[[2, 5]] = False
    return fits


def settle_numbers(
    numbers: Floats, layout: Layout, given_unit: str | None, warnings: list[Notice]
) -> tuple[Floats, Clock]:
    """Bare numbers as microseconds, and their clock. Among Unix times, any other number becomes NaN."""
    low, middle = np.quantile(numbers, [0.1, 0.5], method="lower")
    stated = given_unit or next((word for word in layout.time.words[::-1] if word in MICROSECONDS), None)
    for unit in [stated] if stated else ["s", "ms", "us", "ns"]:
        if _UNIX_TIMES[0] <= low * MICROSECONDS[unit] and middle * MICROSECONDS[unit] <= _UNIX_TIMES[1]:
            times = numbers * MICROSECONDS[unit]
            is_unix = (times >= _UNIX_TIMES[0]) & (times <= _UNIX_TIMES[1])
            return np.where(is_unix, times, np.nan), Clock.CALENDAR
    if known := stated or layout.time_unit:
        return numbers * MICROSECONDS[known], layout.clock
    span, whole = float(np.ptp(numbers)), bool((numbers % 1 == 0).all())
    if whole and numbers.min() >= 1990_01_01 and numbers.max() <= 2100_01_01 and span < 1_00_000:
        distinct, which = np.unique(numbers.astype(int), return_inverse=True)
        days = [dates.readings(str(number)).get("dmy") for number in distinct]
        if all(days):
            return np.array([(day - _EPOCH).days * DAY for day in days if day])[which], Clock.CALENDAR
    is_serial = dates.EXCEL_DAYS[0] <= numbers.min() and numbers.max() <= dates.EXCEL_DAYS[1]
    if is_serial and span < 1000 and (not whole or layout.count or "date" in layout.time.words):
        return np.round((numbers - (_EPOCH - dates.EXCEL_EPOCH.date()).days) * DAY, -3), Clock.CALENDAR
    # Whole milliseconds are as likely as seconds if they would span a minute, at under 200 requests a second.
    if middle > 1e7 or (whole and span >= max(60_000, 5 * len(numbers))):
        raise AmbiguousError(
            f"{layout.time.label} does not say its unit: give time_unit=s or time_unit=ms", field="time_unit"
        )
    detail = f"{layout.time.label} gives no unit, and was read as seconds. If that is wrong, give time_unit."
    warnings.append(Notice(code="time_unit_assumed", detail=detail[0].upper() + detail[1:]))
    return numbers * SECOND, Clock.ELAPSED
