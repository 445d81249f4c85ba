"""What the words beside a price say about it: its currency, and what it is the price of."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any

from breakeven.readers.files.titles import words
from breakeven.values import HOURS_PER_MONTH, HOURS_PER_WEEK

HOURS = {
    "second": Decimal(1) / 3600,
    "minute": Decimal(1) / 60,
    "hour": Decimal(1),
    "day": Decimal(24),
    "week": Decimal(HOURS_PER_WEEK),
    "month": Decimal(HOURS_PER_MONTH),
    "year": Decimal(12 * HOURS_PER_MONTH),
}
TOKENS = {"token": 1, "thousand": 1000, "million": 1_000_000}

_CODES = "usd|eur|gbp|chf|jpy|cny|inr|krw|cad|aud|nzd|sgd|hkd|twd|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|ils"
_CURRENCIES = {
    r"us ?\$|us dollars?": "USD",
    r"ca? ?\$": "CAD",
    r"au? ?\$": "AUD",
    r"nz ?\$": "NZD",
    r"sg? ?\$": "SGD",
    r"hk ?\$": "HKD",
    r"r ?\$": "BRL",
    **{code: code.upper() for code in _CODES.split("|")},
    "€|euros?": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₩": "KRW",
    "rmb": "CNY",
}
_YEARS = "years?|yrs?|y|jahre?|ans?|anos?"
_MONTHS = "months?|mos?|mths?|monate?|mois|mes|meses"
_TERM = re.compile(rf"(?<!\S)(?<!per )([0-9]{{1,3}}) (?:({_YEARS})|{_MONTHS})(?!\S)")

# The phrases for each value of each field, in the order in which they are taken out of a text.
_PHRASES: dict[str, dict[str, str]] = {
    "period": {
        # Alone, "s" and "min" mean other things, so they count only after "per" or "GPU".
        "(?:per 1 )?(?:secs?|seconds?|sekunde|seconde)|per (?:1 )?s|(?<=gpu )s": "second",
        "(?:per 1 )?(?:mins|minutes?)|per (?:1 )?min|(?<=gpu )min": "minute",
        "(?:per 1 )?(?:h|hrs?|hours?|hourly|stunde|std|heure|horaire|hora)": "hour",
        "day|daily|tag|jour": "day",
        "week|weekly|wk": "week",
        f"{_MONTHS}|monthly|monatlich|mensuel": "month",
        f"{_YEARS}|yearly|annual|annually|annum": "year",
        "(?:per|for|for the|whole|full) (?:term|contract)": "term",
        "(?:term|contract) (?:total|value)|total (?:term|contract)(?: value)?": "term",
    },
    "currency": _CURRENCIES,
    "sign": {r"\$|dollars?": "$", "¥": "¥"},
    "tokens": {
        "(?:1 )?(?:m|mm|mio|mn|million|millions|mtoks?|mtokens?)|1 000 000|1000000": "million",
        "(?:1 )?(?:k|thousand|ktoks?|ktokens?)|1 000|1000": "thousand",
        "per (?:1 )?(?:input |output )?(?:token|tok)": "token",
    },
    "basis": {
        "gpus?|cards?|accelerator|chip": "gpu",
        "server|serveur|node|instance|machine|vm|host|system|total": "server",
    },
    "billing": {
        "on ?demand|pay as you go|payg|serverless|a la demande": "on_demand",
        "spot|preemptible|interruptible": "spot",
        "reserved?|reservation|reserviert|commit(?:ted|ment)?|leased?|savings plan": "reserved",
        "owned|own|purchased?|buy|bought|capex|kauf|achat|on prem(?:ises?)?": "owned",
    },
    "is_price": {"prices?|pricing|costs?|rates?|fees?|rent|rental|quoted?|amount": "yes"},
}
_PATTERNS = [
    (field, re.compile(rf"(?<!\S)(?:{phrase})(?!\S)"), value)
    for field, phrases in _PHRASES.items()
    for phrase, value in phrases.items()
]
_FILLER = re.compile("per|an?|the|in|of|for|each|and|und|et|de|unit|net|list|our|negotiated|tok(?:en)?s?")


@dataclass(frozen=True)
class Unit:
    """Each field is None where the words do not say, or say two things."""

    currency: str | None = None
    sign: str | None = None
    """A currency sign that several currencies share."""
    tokens: str | None = None
    basis: str | None = None
    period: str | None = None
    billing: str | None = None
    term_months: int | None = None
    is_price: str | None = None
    rest: tuple[str, ...] = ()
    """The words that were not understood."""

    @property
    def is_money(self) -> bool:
        return bool(self.is_price or self.currency or self.sign)


@lru_cache(maxsize=1024)
def unit_of(text: str) -> Unit:
    """`1-yr reserved (EUR/GPU-hr)` is reserved for 12 months, in EUR, per GPU and per hour."""
    # `words` drops these signs and fractions, and the price would then seem to have a known unit.
    if re.search(r"[¢₽₺₪¬]|[0-9][.,][0-9]{1,2}(?![0-9])", text):
        return Unit(rest=(text,))
    left = re.sub(r"(?<=[0-9])(?=[^\W0-9])|(?<=gpu)(?=h)", " ", " ".join(words(text)))
    found: dict[str, Any] = {}
    if term := _TERM.search(left):
        found["term_months"] = int(term[1]) * (12 if term[2] else 1)
        left = re.sub(r"(?<!per )\b(?:term|contract)\b(?! (?:total|value))", "", left.replace(term[0], "", 1))
    for field, pattern, value in _PATTERNS:
        left, hits = pattern.subn("", left)
        if hits and found.setdefault(field, value) != value:
            found[field] = None
            left += f" {field}"
    return Unit(**found, rest=tuple(word for word in left.split() if not _FILLER.fullmatch(word)))


def unit_in_title(text: str) -> Unit:
    """What a sentence above a table says of all its prices, such as "Prices in EUR per 1M tokens"."""
    said = unit_of(text[:200])
    pers = [
        unit_of(f"per {part}")
        for part in re.findall(r"\bper ((?:(?!per\b)\S+ ?){1,3})", " ".join(words(text)))
    ]
    measures = (
        Unit(tokens=each.tokens, basis=each.basis, period=each.period) for each in pers if not each.rest
    )
    return merged([Unit(currency=said.currency, sign=said.sign), *measures])


def merged(units: Iterable[Unit]) -> Unit:
    """Each field from the first unit that has it."""
    result = Unit()
    for unit in units:
        known = {each.name: getattr(unit, each.name) for each in fields(Unit) if each.name != "rest"}
        result = replace(result, **{k: v for k, v in known.items() if getattr(result, k) is None})
    return result
