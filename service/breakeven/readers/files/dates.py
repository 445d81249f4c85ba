"""Dates, times and units of time, in their common spellings."""

import re
import unicodedata
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Literal

from breakeven.readers.files.allowance import Allowance

Order = Literal["dmy", "mdy"]

EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
EXCEL_DAYS = (30_000, 80_000)  # 1982 to 2119
MILLISECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1000.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1.0),
    **dict.fromkeys(("us", "μs", "micros", "microseconds"), 1e-3),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-6),
}

_MAX_LENGTH = 80
_YEARS = range(1900, 3000)
_CLOCK = re.compile(
    r"(?:(?<=[0-9])t|(?<![0-9:]))([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.,][0-9]+)?))? ?(?:([ap])\.? ?m\.?)?"
    r" ?(?:z|utc|gmt)? ?(?:([-+])([0-9]{1,2}):?([0-9]{2})?)?(?: utc)?"
    r"(?!cst|ist)([a-z]{3,4})?$"  # CST and IST each name several zones.
)
_NUMERIC_DATE = re.compile(r"[0-9]+[-/.] ?[0-9]+[-/.] ?[0-9]+")
# Programs' ways to write a moment, each rewritten as a date followed by a time.
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r" \([a-z ]+\)$", ""),  # JavaScript adds the zone's name
        (r"(?<=^[0-9]{2}/[a-z]{3}/[0-9]{4}):", " "),  # web servers: 13/apr/2026:10:00:00
        (r"^([a-z]+ [a-z]+ +[0-9]+) ([0-9:.]{8,}(?: \S+)?) ([0-9]{4})$", r"\1 \3 \2"),  # Unix's date
        (r"^([0-9]{8})t([0-9]{2})([0-9]{2})([0-9]{2})(?!.*:)", r"\1 \2:\3:\4"),  # ISO 8601's basic format
    )
]
_LANGUAGES = ["en", "de", "fr", "es", "it", "pt", "nl"]


class DateReader:
    """Reads the dates of one file. Each distinct date or time zone in words goes to dateparser once."""

    def __init__(self, dates_in_words: Allowance) -> None:
        self._dates_in_words = dates_in_words
        self._parsed: dict[str, datetime | None] = {}

    def split_clock(self, text: str) -> tuple[str, float | None]:
        """The text before any time of day, and that time in seconds from midnight UTC."""
        text = text[: _MAX_LENGTH + 1].lower()
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text)
        for pattern, replacement in _RESPELLINGS:
            text = pattern.sub(replacement, text)
        if not (clock := _CLOCK.search(text)):
            return text, None
        hours, minutes, seconds, half, sign, zone_hours, zone_minutes, zone_name = clock.groups("")
        hour, second = int(hours), float(seconds.replace(",", ".") or 0)
        if hour > (12 if half else 24) or int(minutes) > 59 or second >= 61 or int(zone_hours or 0) > 14:
            return text, None
        if half:
            hour = hour % 12 + 12 * (half == "p")
        offset: timedelta | None = timedelta()
        if sign:
            offset = timedelta(hours=int(sign + zone_hours), minutes=int(sign + (zone_minutes or "0")))
        elif zone_name:
            midnight = self._in_words(f"1 january 2000 00:00 {zone_name}")
            offset = midnight.utcoffset() if midnight else None
        if offset is None:
            return text, None
        return text[: clock.start()], hour * 3600 + int(minutes) * 60 + second - offset.total_seconds()

    def readings(self, text: str) -> dict[Order, date]:
        """What a date, as `split_clock` leaves it, means under each order that can read it."""
        if len(text) > _MAX_LENGTH or ":" in text:
            return {}
        if _NUMERIC_DATE.search(text) or not re.search("[a-z]", text):
            return numeric_readings(text)
        if re.fullmatch("[^0-9]*[0-9]{4}[^0-9]*", text):
            text = f"1 {text}"  # A month means its first day.
        # As in a numeric date, a year of two digits comes last. Otherwise `45 Apr 26` would be in 2045.
        text = re.sub(r"^([^0-9]*[0-9]{1,2}[^0-9]+)([0-9]{2}[^0-9]*)$", r"\g<1>20\2", text)
        moment = self._in_words(text)
        return {"dmy": moment.date(), "mdy": moment.date()} if moment and moment.year in _YEARS else {}

    def _in_words(self, text: str) -> datetime | None:
        import dateparser  # Importing it is slow, and most files have no use for it.

        if text not in self._parsed:
            self._dates_in_words.spend(1)
            self._parsed[text] = dateparser.parse(
                text,
                languages=_LANGUAGES,
                settings={"PARSERS": ["absolute-time"], "STRICT_PARSING": True, "DATE_ORDER": "DMY"},
            )
        return self._parsed[text]


@lru_cache(maxsize=4096)
def numeric_readings(text: str) -> dict[Order, date]:
    """What a date in digits means under each order that can read it, so 03/04/2026 has two readings."""
    numbers = re.findall("[0-9]+", text)
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    if len(numbers) == 2 and any(len(number) == 4 for number in numbers):
        numbers = [*sorted(numbers, key=len, reverse=True), "1"]  # A month means its first day.
    if len(numbers) != 3:
        return {}
    if len(numbers[0]) == 4:
        dmy = mdy = _date(*numbers)
    else:
        dmy, mdy = _date(numbers[2], numbers[1], numbers[0]), _date(numbers[2], numbers[0], numbers[1])
    both: dict[Order, date | None] = {"dmy": dmy, "mdy": mdy}
    return {order: day for order, day in both.items() if day}


def from_number(number: float) -> date | None:
    """The day of an Excel serial number, or of Unix time in seconds or milliseconds."""
    if EXCEL_DAYS[0] <= number <= EXCEL_DAYS[1]:
        return (EXCEL_EPOCH + timedelta(days=number)).date()
    for per_second in 1, 1000:
        if 5e8 <= number / per_second <= 5e9:
            return datetime.fromtimestamp(number / per_second, UTC).date()
    return None


def _date(year: str, month: str, day: str) -> date | None:
    number = int(year) + 2000 * (len(year) == 2)
    try:
        return date(number, int(month), int(day)) if number in _YEARS else None
    except (ValueError, OverflowError):
        return None
