"""Typed access to a JSON object of unknown quality."""

import math
import unicodedata
from typing import Any

from breakeven.errors import InvalidError

_LARGEST = 1e15
_NOTHING = ("", "none", "null", "nan")


def keyword(text: str) -> str:
    """A word that a tool defines, such as `inf` or `openai`, as the tool itself writes it."""
    return unicodedata.normalize("NFKC", text).strip().rstrip(".").lower()


class Fields:
    """Each reader takes dotted paths, and gives the first that is set, or None.

    A value of the wrong kind raises InvalidError, which names the path and never quotes the value.
    Keys match in any letter case, with `-` for `_`. Anything but an object has no fields.
    """

    def __init__(self, value: object, path: str = "") -> None:
        items = value.items() if isinstance(value, dict) else ()
        self.values: dict[str, Any] = {key.strip().lower().replace("-", "_"): each for key, each in items}
        self._path = path
        self._children: dict[str, Fields] = {}

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __bool__(self) -> bool:
        return bool(self.values)

    def get(self, *paths: str) -> Any:
        return self._find(paths)[1]

    def object(self, *paths: str) -> "Fields":
        name, value = self._find(paths)
        if value is not None and not isinstance(value, dict):
            raise InvalidError(f"{name} is not an object")
        return Fields(value, f"{name}.")

    def array(self, *paths: str) -> list[Any]:
        name, value = self._find(paths)
        if value is not None and not isinstance(value, list):
            raise InvalidError(f"{name} is not a list")
        return value or []

    def text(self, *paths: str) -> str | None:
        name, value = self._find(paths)
        if value is not None and not isinstance(value, str):
            raise InvalidError(f"{name} is not text")
        return value and value.strip()

    def flag(self, *paths: str) -> bool | None:
        name, value = self._find(paths)
        if value is None:
            return None
        if (word := keyword(str(value)).removesuffix(".0")) not in ("true", "false", "1", "0"):
            raise InvalidError(f"{name} is not true or false")
        return word in ("true", "1")

    def number(self, *paths: str, infinite: bool = False) -> float | None:
        """A number that is not negative. It may be written as text."""
        name, value = self._find(paths)
        if value is None:
            return None
        if isinstance(value, str):
            value = keyword(value)
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError):
            number = math.nan
        if math.isnan(number):
            raise InvalidError(f"{name} is not a number")
        if not (0 <= number <= _LARGEST or (infinite and number == math.inf)):
            raise InvalidError(f"{name} is out of range")
        return number

    def integer(self, *paths: str) -> int | None:
        number = self.number(*paths)
        if number is not None and not number.is_integer():
            raise InvalidError(f"{self._find(paths)[0]} is not a whole number")
        return None if number is None else int(number)

    def required(self, *paths: str) -> float:
        if (number := self.number(*paths)) is None:
            raise InvalidError(f"{self._path}{paths[0]} is missing")
        return number

    def _find(self, paths: tuple[str, ...]) -> tuple[str, Any]:
        for path in paths:
            value = self._at(path)
            is_blank = isinstance(value, str | float) and str(value)[:80].strip().lower() in _NOTHING
            if value is not None and not is_blank:
                return self._path + path, value
        return self._path + paths[0], None

    def _at(self, path: str) -> Any:
        key, _, rest = path.partition(".")
        if not rest or path in self.values:  # A flat report has whole paths as its keys.
            return self.values.get(path)
        if key not in self._children:
            self._children[key] = Fields(self.values.get(key))
        return self._children[key]._at(rest)
