"""The columns of a hardware table that hold lump sums, spans of months and the costs of owning."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from breakeven.errors import InvalidError
from breakeven.readers.files.table import Row
from breakeven.readers.files.titles import TableColumn, words
from breakeven.readers.prices.price_list import money
from breakeven.readers.prices.quote_table import Amount, QuoteTable
from breakeven.readers.prices.units import HOURS, Unit, unit_of


def _recurring(*names: str) -> list[str]:
    forms = "{} per month", "monthly {}", "{} per year", "annual {}", "{}"
    return [form.format(name) for name in names for form in forms]


ALIASES: dict[str, Sequence[str]] = {
    "life": (
        "life months",
        "life years",
        "life",
        "useful life",
        "lifetime",
        "depreciation",
        "depreciation years",
    ),
    "resale_value": ("resale value", "resale", "residual value", "salvage value"),
    "running_cost_per_month": _recurring("running cost", "running costs", "opex"),
    "support_per_month": _recurring("support", "maintenance"),
    "rack_space_per_month": _recurring("rack space", "colocation", "colo"),
    "energy_price_per_kwh": (
        "energy price per kwh",
        "price per kwh",
        "electricity price",
        "electricity",
        "energy price",
    ),
    "cost_of_capital_per_year": ("cost of capital per year", "cost of capital", "cost of capital %", "wacc"),
    "idle_power_share": ("idle power share",),
    "power_kw": ("power kw", "power w", "power", "power draw"),
    "pue": ("pue",),
}
_KILOWATTS = {"kw": Decimal(1), "w": Decimal("0.001")}


def months(row: Row, column: TableColumn | None) -> int | None:
    """A span whose cell or title says months or years."""
    if column is None or (text := row.text(column)) is None:
        return None
    if spelled := unit_of(text).term_months:
        return spelled
    quantity = row.quantity(column)
    if quantity is None or not quantity.value:
        return None
    period = unit_of(quantity.unit or column.title).period
    if period not in ("month", "year"):
        raise InvalidError(f"{column.label} does not say months or years")
    span = quantity.value * (12 if period == "year" else 1)
    if not 1 <= span <= 600 or span != int(span):
        raise InvalidError(f"{column.label} is not a whole number of months from 1 to 600")
    return int(span)


def lump_sum(quotes: QuoteTable, row: Row, column: TableColumn) -> Amount | None:
    """An amount beside the row's main price, to which the unit of that price does not apply."""
    title = unit_of(column.title)
    if unit_of(column.unit).rest or title.tokens:
        raise InvalidError(f"{column.label} has an unknown unit")
    return quotes.amount(row, column, title, main=False)


def for_server(amount: Amount, gpus: int, *, per_gpu: bool) -> Decimal:
    """The amount for the whole server. If the main price is `per_gpu`, the amount must state its basis."""
    if per_gpu and not amount.unit.basis and "_" not in amount.column.title:
        raise InvalidError(f"{amount.column.label} needs (per GPU) or (per server) in its title")
    return money(amount.value * (gpus if amount.unit.basis == "gpu" else 1), amount.column.label)


def fields(
    quotes: QuoteTable, row: Row, term_months: int | None, gpus: int, *, per_gpu: bool
) -> tuple[dict[str, Any], list[Amount]]:
    """The fields of owned hardware besides its purchase price, and the amounts that they came from."""
    columns = quotes.columns
    found: dict[str, Any] = {"life_months": months(row, columns["life"]) or term_months}
    if not found["life_months"]:
        raise InvalidError("is owned, so it needs a column life_months")
    amounts = []
    for field in "resale_value", "running_cost_per_month", "support_per_month", "rack_space_per_month":
        if (column := columns[field]) and (amount := lump_sum(quotes, row, column)):
            amounts.append(amount)
            found[field] = for_server(amount, gpus, per_gpu=per_gpu)
            if field.endswith("_per_month"):
                if amount.unit.period not in HOURS:
                    raise InvalidError(f"{column.label} does not say per month or per year")
                found[field] = money(found[field] * HOURS["month"] / HOURS[amount.unit.period], column.label)
    if energy := _energy_price(quotes, row):
        amounts.append(energy)
        found["energy_price_per_kwh"] = money(energy.value, energy.column.label)
    found |= {field: quotes.share(row, field) for field in ("cost_of_capital_per_year", "idle_power_share")}
    found["power_kw"] = _kilowatts(row, columns["power_kw"])
    found["pue"] = (pue := row.number(columns["pue"])) and Decimal(str(pue))
    return {field: value for field, value in found.items() if value is not None}, amounts


def _energy_price(quotes: QuoteTable, row: Row) -> Amount | None:
    if (column := quotes.columns["energy_price_per_kwh"]) is None or not row.text(column):
        return None
    text = column.title.lower()
    title = unit_of(text)
    if "kwh" not in text or set(unit_of(column.unit.lower()).rest) - {"kwh"}:
        raise InvalidError(f"{column.label} does not say that it is in whole currency units per kWh")
    return quotes.amount(row, column, Unit(currency=title.currency, sign=title.sign), main=False)


def _kilowatts(row: Row, column: TableColumn | None) -> Decimal | None:
    if column is None or (quantity := row.quantity(column)) is None:
        return None
    factor = _KILOWATTS.get(quantity.unit.lower() or words(column.title.lower())[-1])
    if factor is None:
        raise InvalidError(f"{column.label} does not say kW or W")
    return money(quantity.value * factor, column.label)
