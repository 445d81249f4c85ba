"""A column of times as microseconds."""

from datetime import date

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.readers.files import cell_arrays, dates, numerals
from breakeven.readers.files.cell_arrays import Cells
from breakeven.readers.files.table import Row
from breakeven.readers.files.titles import TableColumn, key
from breakeven.readers.reading import AmbiguousError
from breakeven.readers.traffic.layout import Clock, Layout
from breakeven.values import HOURS_PER_MONTH, Notice

SECOND = 1e6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MICROSECONDS = {
    **{unit: 1000 * milliseconds for unit, milliseconds in dates.MILLISECONDS.items()},
    **dict.fromkeys(("min", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hour", "hours"), HOUR),
}

_PERIODS = {"day": DAY, "week": 7 * DAY, "month": HOURS_PER_MONTH * HOUR}
_EPOCH = date(1970, 1, 1)
UNIX_TIMES = (5e14, 5e15)  # 1985 to 2128
_PLACES = np.array([10 * MINUTE, MINUTE, 0, 10 * SECOND, SECOND, 0, *(10.0 ** np.arange(5, -4, -1))])
"""What each character after the colon that ends the hours is worth, in MM:SS.fffffffff."""


def read_time(row: Row, column: TableColumn) -> tuple[float, Clock] | None:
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


def take_minutes(cells: Cells) -> tuple[Cells, Floats]:
    """The cells with zeros for their minutes and seconds, and the microseconds that those were worth.

    Few distinct texts remain to be read one by one, however the date, the hour and the zone are spelled.
    """
    hours = cells.astype(f"S{cells.itemsize + len(_PLACES)}")
    characters = cell_arrays.characters(hours)
    starts = (characters == ord(":")).argmax(axis=1) + 1
    slashed = np.flatnonzero(characters[:, 6] == ord("/"))
    starts[slashed[starts[slashed] == len("13/Apr/2026:")]] += len("10:")  # this colon ends the year
    microseconds = np.zeros(len(cells))
    for start in np.flatnonzero(np.bincount(starts)[2:]) + 2:
        rows = slice(None) if (starts == start).all() else np.flatnonzero(starts == start)
        window = characters[rows, start : start + len(_PLACES)].T.copy()
        digits = (window - ord("0")) * _counted(window)
        microseconds[rows] = np.einsum("i,ij", _PLACES, digits)
        characters[rows, start : start + len(_PLACES)] = (window - digits).T
    return hours, microseconds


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


def convert_numbers(
    numbers: Floats, layout: Layout, given_unit: str | None, warnings: list[Notice]
) -> tuple[Floats, Clock]:
    """Bare numbers as microseconds, and their clock. Among Unix times, any other number becomes NaN."""
    low, middle = np.quantile(numbers, [0.1, 0.5], method="lower")
    stated = next((word for word in layout.time.words[::-1] if word in MICROSECONDS), given_unit)
    for unit in [stated] if stated and MICROSECONDS[stated] <= SECOND else ["s", "ms", "us", "ns"]:
        if UNIX_TIMES[0] <= low * MICROSECONDS[unit] and middle * MICROSECONDS[unit] <= UNIX_TIMES[1]:
            times = numbers * MICROSECONDS[unit]
            is_unix = (times >= UNIX_TIMES[0]) & (times <= UNIX_TIMES[1])
            return np.where(is_unix, times, np.nan), Clock.CALENDAR
    if known := stated or layout.time_unit:
        return numbers * MICROSECONDS[known], layout.clock
    span, whole = float(np.ptp(numbers)), bool((numbers % 1 == 0).all())
    if whole and (spelled := _from_digits(numbers)) is not None:
        return spelled, Clock.CALENDAR
    is_serial = dates.EXCEL_DAYS[0] <= numbers.min() and numbers.max() <= dates.EXCEL_DAYS[1]
    if is_serial and span < 1000 and (not whole or layout.count or "date" in layout.time.words):
        return np.round((numbers - (_EPOCH - dates.EXCEL_EPOCH.date()).days) * DAY, -3), Clock.CALENDAR
    if period := _PERIODS.get(key(layout.time.title)):
        return numbers * period, Clock.ELAPSED
    # Whole milliseconds are as likely as seconds if they would span a minute, at under 200 requests a second.
    if middle > 1e7 or (whole and span >= max(60_000, 5 * len(numbers))):
        raise AmbiguousError(
            f"{layout.time.label} does not say its unit: give the unit of times, such as s or ms",
            field="time_unit",
        )
    detail = (
        f"{layout.time.label} gives no unit, and was read as seconds. If that is wrong, give the unit of "
        "times."
    )
    warnings.append(
        Notice(code=Code.TIME_UNIT_ASSUMED, detail=detail[0].upper() + detail[1:], field="time_unit")
    )
    return numbers * SECOND, Clock.ELAPSED


def _from_digits(numbers: Floats) -> Floats | None:
    """Times written as 20260413 or as 20260413100000, or None unless all of them are."""
    digits, clocks = np.divmod(numbers, 1_00_00_00) if numbers.min() > 1e13 else (numbers, 0 * numbers)
    if digits.min() < 1990_01_01 or digits.max() > 2100_01_01 or np.ptp(digits) >= 1_00_000:
        return None
    distinct, which = np.unique(digits.astype(int), return_inverse=True)
    days = [dates.numeric_readings(str(number)).get("dmy") for number in distinct]
    hours, minutes, seconds = clocks // 1_00_00, clocks // 100 % 100, clocks % 100
    if not all(days) or hours.max() > 23 or max(minutes.max(), seconds.max()) > 59:
        return None
    midnights: Floats = np.array([(day - _EPOCH).days * DAY for day in days if day])[which]
    return midnights + hours * HOUR + minutes * MINUTE + seconds * SECOND
