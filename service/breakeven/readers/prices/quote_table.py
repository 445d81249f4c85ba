"""What tables of hosted prices and of hardware prices have in common."""

import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.readers.files.table import Row, Table
from breakeven.readers.files.titles import TableColumn, Vocabulary, best_column, by_role, key
from breakeven.readers.ids import make_id
from breakeven.readers.prices.price_list import PriceList, money
from breakeven.readers.prices.units import Unit, merged, unit_in_title, unit_of
from breakeven.readers.reading import AmbiguousError, not_read

_COMMON = {
    "id": ("id", "price id"),
    "provider": ("provider", "vendor", "supplier", "cloud", "seller", "cloud provider"),
    "region": ("region", "location", "data center", "data centre"),
    "currency": ("currency", "ccy", "currency code"),
    "unit": ("unit", "units", "price unit", "pricing unit", "billing unit", "per", "price per", "basis"),
    "valid_from": (
        *("valid from", "effective from", "effective date", "effective", "start date", "start", "from"),
        *("date", "as of", "quote date"),
    ),
    "valid_to": ("valid to",),
    "last_day": ("valid until", "valid through", "until", "expires", "expiry", "expiry date", "end date"),
    "name": ("name", "description"),
    "source": ("source",),
    "source_date": ("source date",),
    "notes": ("notes", "note", "comments", "comment"),
}
_STAMPS = ("version", "written at", "written by")  # which the catalog adds to what it lists
_ID = re.compile("[a-z0-9][a-z0-9._-]{0,127}")
_THOUSANDS = re.compile(r"^([A-Z]{0,3}[$€£¥₹₩]?)[kK](?![A-Za-z])")  # $250k
_SHARED_SIGNS = {"$": {"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "BRL"}, "¥": {"JPY", "CNY"}}


class Amount(NamedTuple):
    value: Decimal
    unit: Unit
    column: TableColumn


class QuoteTable:
    """A table whose columns are claimed, one by one, for the fields of a price."""

    def __init__(self, table: Table, prices: PriceList, aliases: dict[str, Sequence[str]]) -> None:
        self.table = table
        self.prices = prices
        self._unclaimed = {column.index: column for column in table.header}
        self.columns: dict[str, TableColumn | None] = {}
        ranked = by_role(Vocabulary(aliases | _COMMON).matches(table.header))
        for field in aliases | _COMMON:
            column = best_column([each for each in ranked[field] if each.column.index in self._unclaimed])
            self.columns[field] = column and self.claim(column)
        self._title = merged(map(unit_in_title, reversed(table.titles_above)))
        if (ids := self.columns["id"]) and _numbers_the_rows(table, ids):
            self._unclaimed[ids.index], self.columns["id"] = ids, None
        elif ids:
            for stamp in filter(None, map(table.header.find, _STAMPS)):
                self.claim(stamp)

    @property
    def unclaimed(self) -> list[TableColumn]:
        return list(self._unclaimed.values())

    def claim(self, column: TableColumn) -> TableColumn:
        return self._unclaimed.pop(column.index)

    def warn_of_unclaimed(self) -> None:
        """A discount or a fee in a column that nothing reads would otherwise pass unseen."""
        if titles := [column.title for column in self.unclaimed]:
            self.prices.warn(self.table.where, Code.COLUMNS_NOT_READ, not_read(titles))

    def text(self, row: Row, field: str) -> str | None:
        return row.text(self.columns[field])

    def amount(
        self, row: Row, column: TableColumn | None, title: Unit, *, main: bool = True
    ) -> Amount | None:
        """A cell of money, with all that the cell, its row, its column and the table's title say of it.

        A unit column and the table's title give the measure of the `main` prices only, not of fees.
        """
        self.prices.spend(column is not None)
        if column is None or (quantity := row.quantity(column)) is None:
            return None
        spelled, thousands = _THOUSANDS.subn(r"\1 ", quantity.unit, count=1)
        cell = unit_of(spelled)
        beside = unit_of(f"per {self.text(row, 'unit') or ''}")
        above = self._title
        if not main:
            beside, above = (Unit(currency=each.currency, sign=each.sign) for each in (beside, above))
        if cell.rest or beside.rest:
            raise InvalidError(f"{column.label} has an unknown unit")
        named = Unit(currency=self._currency_cell(row)) if self.columns["currency"] else Unit()
        if (sign := unit_of(self.text(row, "currency") or "").sign) and not named.currency:
            named = Unit(sign=sign)
        unit = _agreed((cell, beside, named, title), above, column)
        return Amount(_checked(quantity.value * 1000**thousands, column), unit, column)

    def _currency_cell(self, row: Row) -> str | None:
        if not (text := self.text(row, "currency")):
            return None
        unit = unit_of(text)
        if unit.currency or unit.sign:
            return unit.currency
        if not re.fullmatch("[A-Za-z]{3}", text):
            raise InvalidError("the currency is not a code such as USD")
        return text.upper()

    def share(self, row: Row, field: str) -> Decimal | None:
        """A fraction, or a percentage that its cell or its title marks as one."""
        column = self.columns[field]
        if column is None or (quantity := row.quantity(column)) is None:
            return None
        value = quantity.value / 100 if "%" in quantity.unit + column.title else quantity.value
        if quantity.unit not in ("", "%") or not 0 <= value <= 1:
            raise InvalidError(f"{column.label} is not a share: write it as 0.5 or 50%")
        return money(value, column.label)

    def stated_fields(self, row: Row, amounts: Sequence[Amount]) -> set[str]:
        """The fields whose cells the row fills, so that a 0 counts. A link counts only where it is found."""
        stated = {field for field, column in self.columns.items() if row.text(column)}
        if any(amount.unit.currency or amount.unit.sign for amount in amounts):
            stated.add("currency")
        return stated - {"model", "accelerator", "valid_from"}

    def quote_fields(self, row: Row, amounts: Sequence[Amount]) -> dict[str, Any]:
        """The fields that every kind of price has."""
        region, last_day = self.text(row, "region"), row.day(self.columns["last_day"])
        own_id = (self.text(row, "id") or "").lower()
        return {
            "id": (own_id if _ID.fullmatch(own_id) else make_id(own_id)) if own_id else None,
            **{field: self.text(row, field) for field in ("provider", "name", "source", "notes")},
            **{field: row.day(self.columns[field]) for field in ("valid_from", "source_date")},
            "valid_to": row.day(self.columns["valid_to"]) or (last_day and last_day + timedelta(days=1)),
            "region": None if key(region or "") in ("global", "all", "any") else region,
            "currency": self._currency(row, [amount.unit for amount in amounts]),
        }

    def _currency(self, row: Row, units: list[Unit]) -> str:
        codes = {unit.currency for unit in units if unit.currency}
        signs = {unit.sign for unit in units if unit.sign}
        given = self.prices.options.currency
        if len(codes) > 1 or len(signs) > 1 or any(not codes <= _SHARED_SIGNS[sign] for sign in signs):
            raise InvalidError("mixes currencies")
        if codes:
            return codes.pop()
        if given and all(given in _SHARED_SIGNS[sign] for sign in signs):
            return given
        if "¥" in signs:
            raise AmbiguousError(f"{row.where}: ¥ may be JPY or CNY: say which", field="currency")
        if not signs:
            detail = (
                "No currency is stated, so a new price was taken as USD. Give the currency if it is another."
            )
            self.prices.warn(row.where, Code.CURRENCY_ASSUMED, detail, "currency")
        return "USD"


def _numbers_the_rows(table: Table, column: TableColumn) -> bool:
    """Whether the cells are 1, 2, 3 and so on. As ids, those would overwrite another file's prices."""
    cells = [row.cell(column) for row in islice(table, 20)]
    return any(cells == [str(n) for n in range(first, first + len(cells))] for first in (0, 1))


def _checked(value: Decimal, column: TableColumn) -> Decimal:
    """Check the bounds without rounding, since a price per token has many decimal places."""
    money(value, column.label)
    return value


@lru_cache(maxsize=1024)
def _agreed(units: tuple[Unit, ...], title: Unit, column: TableColumn) -> Unit:
    for field in "currency", "sign", "tokens", "basis", "period":
        if len({getattr(unit, field) for unit in units} - {None}) > 1:
            raise InvalidError(f"{column.label}: the cell, its row and its title give different units")
    own = merged(units)
    if own.currency or (own.sign and title.currency not in _SHARED_SIGNS[own.sign]):
        title = Unit(tokens=title.tokens, basis=title.basis, period=title.period)
    return merged([own, title])
