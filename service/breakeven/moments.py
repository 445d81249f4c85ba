"""Reading a moment in the spellings that people and dashboards send."""

import re
from datetime import UTC, datetime

from breakeven.codes import Code
from breakeven.errors import InvalidError

_UNIX_TIME = re.compile(r"([0-9]{10})(?:[0-9]{3})?")
"""Seconds or milliseconds since 1970. Ten digits of seconds reach from 2001 to 2286."""
_OFFSET_WITHOUT_PLUS = re.compile(r"(:[0-9]{2}(?:\.[0-9]+)?) ([0-9]{2}:?[0-9]{2})$")
"""A plus sign that was not escaped in a URL arrives as a space."""


def moment_of(text: str, field: str) -> datetime:
    """The moment in UTC. A timestamp without a zone is in UTC, and a date stands for its start."""
    if unix_time := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(unix_time[1]), UTC)
    try:
        moment = datetime.fromisoformat(_OFFSET_WITHOUT_PLUS.sub(r"\1+\2", text))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        detail = "must be a real date as YYYY-MM-DD, a timestamp such as 2026-12-25T09:30:00Z, or Unix time"
        raise InvalidError(detail, field=field, code=Code.WRONG_FORMAT) from None
