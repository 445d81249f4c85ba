"""Decimal arithmetic for bills, and the charge that every line is made from."""

from dataclasses import dataclass
from datetime import date
from decimal import ROUND_HALF_UP, Context, Decimal

from breakeven.codes import Code
from breakeven.cost.billing.prices import OwnedHardware, Quote, ReservedHardware
from breakeven.cost.comparison import Line
from breakeven.values import SECONDS_PER_MONTH, Notice, Versioned

EXACT = Context(prec=100, rounding=ROUND_HALF_UP)
"""Wide enough to keep the cents of the largest bill that the bounds on a request allow."""

ONE = Decimal(1)

# A double holds 15 digits, so a client that parses JSON numbers as doubles sees the same price.
_SHOWN = Context(prec=15, rounding=ROUND_HALF_UP, Emin=-30)
_CENT = Decimal("0.01")
_STALE_AFTER_DAYS = 180
"""Sellers of GPUs and of tokens often change their prices within half a year."""


def cents(amount: Decimal | float) -> Decimal:
    return EXACT.plus(Decimal(amount).quantize(_CENT, context=EXACT))


def shown(price: Decimal) -> Decimal:
    """Keep a computed price to 15 significant digits, without trailing zeros."""
    return Decimal(f"{_SHOWN.normalize(price):f}") if price else Decimal(0)


def to_decimal(value: float) -> Decimal:
    """Keep 12 significant digits of a computed quantity, which drops the noise of binary arithmetic."""
    return Decimal(f"{value:.12g}")


def total(lines: list[Line]) -> Decimal:
    return sum((line.amount for line in lines), cents(0))


def per_1k_requests(monthly_cost: Decimal, requests_per_s: float) -> Decimal:
    thousands = EXACT.divide(to_decimal(requests_per_s * SECONDS_PER_MONTH), 1000)
    return shown(EXACT.divide(monthly_cost, thousands))


def label(record: Versioned) -> str | None:
    """Name a stored value as `id@version`."""
    return f"{record.id}@{record.version}" if record.id and record.version else None


def staleness_warnings(quote: Quote, as_of: date) -> list[Notice]:
    confirmed = max(filter(None, (quote.source_date, quote.valid_from)), default=as_of)
    if (as_of - confirmed).days <= _STALE_AFTER_DAYS or _is_settled(quote, as_of):
        return []
    detail = f"The price dates from {confirmed}, over {_STALE_AFTER_DAYS} days before {as_of}. Check it."
    return [Notice(code=Code.STALE_PRICE, detail=detail)]


def _is_settled(quote: Quote, as_of: date) -> bool:
    """Whether the seller cannot change it: an owned server's price, or a reservation's within its term."""
    signed = quote.valid_from or quote.source_date
    if isinstance(quote, ReservedHardware) and quote.term_months and signed:
        months = 12 * (as_of.year - signed.year) + as_of.month - signed.month - (as_of.day < signed.day)
        return months < quote.term_months
    return isinstance(quote, OwnedHardware)


@dataclass(frozen=True, kw_only=True)
class Charge:
    """A unit price in the comparison's currency, and where it came from."""

    code: str
    name: str
    unit: str
    unit_price: Decimal
    list_price: Decimal | None = None
    """The unit price before discounts, where there may be any."""
    quote: Quote | None = None
    workload: str | None = None

    def line(self, quantity: float, price_factor: Decimal = ONE) -> Line:
        count = to_decimal(quantity)
        unit_price = shown(self.unit_price * price_factor)
        quote, listed = self.quote, self.unit_price if self.list_price is None else self.list_price
        return Line(
            code=self.code,
            name=self.name,
            workload=self.workload,
            quantity=count,
            unit=self.unit,
            unit_price=unit_price,
            amount=cents(EXACT.multiply(count, unit_price)),
            list_price=shown(listed * price_factor),
            discount=shown(1 - self.unit_price / listed) if self.unit_price < listed else None,
            price=label(quote) if quote else None,
            source=quote.source if quote else None,
            source_date=(quote.source_date or quote.valid_from) if quote else None,
        )
