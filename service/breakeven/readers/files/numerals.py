"""Numbers as people write them: 1,234.5 and 1.234,5 and $1 234 and 12 ms and ×4."""

import re
import unicodedata
from decimal import Decimal
from typing import Literal, NamedTuple

Mark = Literal["point", "comma"]

_MAX_LENGTH = 80
_NUMERAL = re.compile(
    r"(?P<sign>[-+]?) ?(?P<before>[A-Za-z]{0,3}[$€£¥₹₩₽₺₪]|[A-Z]{3}(?= )|USD|EUR|GBP|CHF)? ?(?P<late_sign>-?)"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    r" ?(?P<after>(?:[^\W\d]|[$€£¥₹₩₽₺₪%/]).*)?"
)
# Groups of three, or India's groups of two before the last three.
_WHOLE = r"[0-9]*|[1-9][0-9]{{0,2}}(?:[{0}' ][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+[{0}][0-9]{{3}}"
_SPELLINGS: dict[Mark, re.Pattern[str]] = {
    "point": re.compile(rf"({_WHOLE.format(',')})(?:\.([0-9]*))?"),
    "comma": re.compile(rf"({_WHOLE.format('.')})(?:,([0-9]*))?"),
}
_ROUGHLY = re.compile(r"^[~≈] ?| ?(?:±|\+/-) ?[0-9][0-9.,]*%?")
_FOOTNOTE_MARK = re.compile(r" ?(?:(?:\\?[*†‡])+|\[\^?\w{1,3}\]|(?<!\b10)⁽?[⁰¹²³⁴-⁹]+⁾?)$")
_TIMES_FIRST = re.compile(r"^[xX] ?([0-9].*)")
_NO_CENTS = re.compile(r"(?<=[0-9][.,])-{1,2}(?= |$)")  # CHF 900.- and 900,- €
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2014": "-", "\u2019": "'", "×": "x", "✕": "x"})


class Quantity(NamedTuple):
    """`unit` is whatever stood before and after the number, as typed: "", "€", "ms", "$/hr", "%", "k"."""

    value: Decimal
    unit: str


def without_footnote_mark(text: str) -> str:
    """`$3.87 *`, `3.87¹` and `3.87 [a]` lose their marks."""
    return _FOOTNOTE_MARK.sub("", text)


def readings(text: str) -> dict[Mark, Quantity]:
    """What the text means under each decimal mark that can read it."""
    if len(text) > _MAX_LENGTH:
        return {}
    text = without_footnote_mark(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    text = _NO_CENTS.sub("0", _ROUGHLY.sub("", text.strip().removeprefix("'")))
    text = _TIMES_FIRST.sub(r"\1x", text)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-") and text[-2:-1].isdigit():
        text = "-" + text[:-1]
    if not (numeral := _NUMERAL.fullmatch(text)):
        return {}
    parts = numeral.groupdict("")
    sign = "-" if "-" in parts["sign"] + parts["late_sign"] else ""
    found = {}
    for mark, spelling in _SPELLINGS.items():
        if spelled := spelling.fullmatch(parts["digits"]):
            whole, fraction = re.sub("[^0-9]", "", spelled[1]), spelled[2] or ""
            value = Decimal(f"{sign}{whole or 0}.{fraction}{parts['exponent']}")
            found[mark] = Quantity(value, parts["before"] + parts["after"])
    return found
