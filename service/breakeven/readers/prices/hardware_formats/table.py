"""A plain table of hardware quotes: a row for each server, with one column of prices or several."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from math import inf
from typing import Any

from breakeven.catalog.names import accelerator_id
from breakeven.codes import Code
from breakeven.cost.billing.prices import (
    OnDemandHardware,
    OwnedHardware,
    ReservedHardware,
    Server,
    SpotHardware,
)
from breakeven.errors import InvalidError
from breakeven.readers.files.header import Header
from breakeven.readers.files.table import Row, Table
from breakeven.readers.files.titles import TableColumn
from breakeven.readers.formats import Format, Need, Precedence
from breakeven.readers.options import HardwarePriceOptions
from breakeven.readers.prices import gpu_counts, ownership
from breakeven.readers.prices.captions import Caption, captions_of
from breakeven.readers.prices.price_list import PriceList, money
from breakeven.readers.prices.quote_table import Amount, QuoteTable
from breakeven.readers.prices.units import HOURS, Unit, unit_of
from breakeven.readers.reading import AmbiguousError
from breakeven.readers.upload import Upload
from breakeven.values import HOURS_PER_MONTH

_ALIASES: dict[str, Sequence[str]] = {
    "gpus": (
        *("gpus", "gpu count", "gpus per server", "gpus per node", "gpus per instance", "number of gpus"),
        *("num gpus", "no of gpus", "# gpus", "# of gpus", "gpu qty", "accelerator count", "number of gpu"),
    ),
    "gpu_name": (
        *("gpu name", "gpu model", "gpu type", "gpu key", "gpu"),
        *("accelerator name", "accelerator type", "accelerator"),
        *("card", "hardware", "config", "configuration", "model"),
    ),
    "accelerator": ("accelerator",),
    "sku": ("sku", "instance type", "instance", "machine type", "machine", "shape", "server", "product"),
    "billing": (
        *("billing", "billing type", "pricing", "pricing model", "pricing type", "price type"),
        *("purchase option", "plan", "contract type", "type"),
    ),
    "term": (
        *("term months", "term years", "term", "commitment", "commitment months", "contract"),
        *("contract length", "contract months", "duration"),
    ),
    "upfront_price": (
        "upfront price",
        "upfront",
        "upfront cost",
        "upfront fee",
        "upfront payment",
        "prepayment",
    ),
    "interruption_allowance": ("interruption allowance",),
    **ownership.ALIASES,
}
_OWN_PRICES = ("price_per_hour", "purchase_price")  # our own fields, which are for the whole server
_LONG_PERIODS = ("week", "month", "year", "term")
_SAME_PRICE_RATIO = Decimal("1.02")  # a month of 720 hours against ours of 730, and rounding
# A server with twice the GPUs costs about twice as much, or about the same per GPU, less a volume discount.
_MIN_SERVER_GROWTH = Decimal("0.8")
_PER_GPU_GROWTH = (Decimal("0.7"), Decimal("1.1"))


@dataclass
class _PaymentOption:
    """One way to pay for a row's server. Several amounts are one price in several units."""

    row: Row
    server: dict[str, Any]
    billing: str
    term_months: int | None
    amounts: list[Amount]


def read(upload: Upload[HardwarePriceOptions]) -> PriceList | None:
    prices = PriceList(upload.options, upload.allowances)
    tables = upload.typed_tables(_is_header) or _captioned_tables(upload)
    for table, caption in zip(tables, captions_of(tables), strict=True):
        quotes = QuoteTable(table, prices, _ALIASES)
        titles = {quotes.claim(column): unit for column in quotes.unclaimed if (unit := _price_title(column))}
        quotes.warn_of_unclaimed()
        for column, unit in titles.items():
            if unit.period in _LONG_PERIODS or unit.billing == "owned":
                table.expect(column, 1000, inf)  # such sums are not quoted to three decimal places
        offers = []
        for row in table.filled_down([quotes.columns["provider"]]):
            with prices.at(row.where):
                offers += _offers(quotes, row, titles, caption)
            prices.check_room(len(offers))
        basis = upload.options.price_per or _inferred_basis(quotes, offers)
        for offer in offers:
            with prices.at(offer.row.where):
                stated = quotes.stated_fields(offer.row, offer.amounts)
                prices.add(offer.row.where, _hardware(quotes, offer, basis), stated)
    return prices if tables else None


def _price_title(column: TableColumn) -> Unit | None:
    """What a title says of its prices, or None if it has a word that the server's own price would not."""
    unit = unit_of(column.title)
    is_rate = unit.period and any(word == "per" or word.endswith("ly") for word in column.words)
    is_about_tokens = unit.tokens or any(word.startswith("tok") for word in column.words)
    if unit.rest or is_about_tokens or not (unit.is_money or unit.billing or unit.term_months or is_rate):
        return None
    return replace(unit, basis="server") if column.title.strip().lower() in _OWN_PRICES else unit


def _names_servers(header: Header) -> bool:
    return header.has(*_ALIASES["gpus"], *_ALIASES["gpu_name"][:-1], *_ALIASES["sku"])


def _has_prices(header: Header) -> bool:
    return any(_price_title(column) or _is_upfront(column) for column in header)


def _is_header(header: Header) -> bool:
    return _names_servers(header) and _has_prices(header)


def _captioned_tables(upload: Upload) -> list[Table]:
    """Tables of prices for one GPU each, which only the heading above them names."""
    tables = upload.typed_tables(_has_prices)
    return tables if all(caption.gpu for caption in captions_of(tables)) else []


def _is_upfront(column: TableColumn) -> bool:
    return column.words[:1] == ("upfront",)


def _offers(
    quotes: QuoteTable, row: Row, titles: dict[TableColumn, Unit], caption: Caption
) -> list[_PaymentOption]:
    server = _server(quotes, row, caption.gpu)
    billing, term_months = _terms(quotes, row)
    by_terms: dict[tuple[str, int | None], list[Amount]] = defaultdict(list)
    for column, title in titles.items():
        if not (amount := quotes.amount(row, column, title)) or not amount.value:
            continue
        term = amount.unit.term_months or term_months
        kind = title.billing or ("reserved" if title.term_months else billing) or amount.unit.billing
        kind = quotes.prices.stated_or_option(row.where, "billing", kind) if not title.billing else kind
        if kind is None:
            period = quotes.prices.stated_or_option(row.where, "price_period", amount.unit.period)
            term = term or caption.terms.term_months
            # Whoever pays by the month pays for the idle hours too.
            kind = "reserved" if term or period in _LONG_PERIODS else _billing_in(caption, row)
        by_terms[kind, term if kind in ("reserved", "owned") else None].append(amount)
    if hourly := [terms for terms, each in by_terms.items() if any(a.unit.period == "hour" for a in each)]:
        _join_monthly_figure(by_terms, hourly[0], billing)
    if row.text(quotes.columns["id"]) and len(by_terms) > 1:
        raise InvalidError("has one id and several prices: give each its own row, or leave the id blank")
    if not by_terms and not _upfront(quotes, row):
        raise InvalidError("has no price, or a price of 0, and unknown is not free")
    offers = by_terms or {("reserved", term_months): []}
    return [_PaymentOption(row, server, kind, term, amounts) for (kind, term), amounts in offers.items()]


def _billing_in(caption: Caption, row: Row) -> str:
    if heading := caption.doubtful_heading:
        raise AmbiguousError(
            f"{row.where} stands under {heading[:60]!r}, which may mean a spot price: give the billing, "
            "or add a column named Billing",
            field="billing",
        )
    return caption.terms.billing or "on_demand"


def _join_monthly_figure(
    by_terms: dict[tuple[str, int | None], list[Amount]], hourly: tuple[str, int | None], billing: str | None
) -> None:
    """A monthly figure that is the hourly price × 730 is no second offer."""
    monthly = by_terms.get(("reserved", None), [])
    if billing or hourly == ("reserved", None) or len(monthly) != 1 or monthly[0].unit.period != "month":
        return
    ratio = monthly[0].value / HOURS_PER_MONTH / by_terms[hourly][0].value
    if not monthly[0].unit.billing and 1 / _SAME_PRICE_RATIO <= ratio <= _SAME_PRICE_RATIO:
        del by_terms["reserved", None]


def _server(quotes: QuoteTable, row: Row, gpu_in_caption: str | None) -> dict[str, Any]:
    sku, gpu_name, counted = (quotes.text(row, field) for field in ("sku", "gpu_name", "gpus"))
    if not quotes.columns["gpu_name"] and not gpu_counts.gpu_named_in(f"{counted} {sku}"):
        gpu_name = gpu_in_caption
    gpu_counts.require_whole(gpu_name, counted, sku)
    if (
        counted
        and not gpu_name
        and gpu_counts.split_count(counted)[1].lower() not in (counted.lower(), "", "gpu")
    ):
        gpu_name, counted = counted, None  # "GPUs" holds "8x H100"
    elif gpu_name and not counted and gpu_name.isascii() and gpu_name.isdigit() and len(gpu_name) < 3:
        gpu_name = f"{gpu_name}x GPU"  # "GPU" holds a count
    counts = {row.integer(quotes.columns["gpus"], {"gpus": 1, "gpu": 1})} if counted else set()
    if gpu_name:
        in_name, rest = gpu_counts.split_count(gpu_name)
        gpu_name = rest or None
        counts |= set() if in_name is None else {in_name}
    if len(counts) > 1:
        raise InvalidError("gives two different numbers of GPUs")
    gpus = quotes.prices.stated_or_option(row.where, "gpus", counts.pop() if counts else None)
    in_sku = gpu_counts.count_in_sku(sku)
    if gpus and in_sku and in_sku != gpus:
        raise InvalidError(
            f"the SKU has {in_sku} GPUs and the row {gpus}, so the price may be per GPU: "
            "give the whole server's count and price"
        )
    if gpus is not None and not 1 <= gpus <= 1024:
        raise InvalidError("has no GPU, or over 1,024")
    given = quotes.text(row, "accelerator")
    named = f"{gpu_name or ''} {sku or ''}"
    return {
        "sku": sku,
        "gpu_name": gpu_name,
        "gpus": gpus or in_sku,
        "accelerator": (accelerator_id(given) or given) if given else accelerator_id(named),
    }


def _terms(quotes: QuoteTable, row: Row) -> tuple[str | None, int | None]:
    """The billing and the months that a row gives, as in "reserved" and "12", or "3-year reserved"."""
    cell = quotes.text(row, "billing") or ""
    said = unit_of(cell)
    by_period = said.period and ("reserved" if said.period in _LONG_PERIODS else "on_demand")
    billing = said.billing or by_period
    if cell and not billing and not said.term_months:
        raise InvalidError("the billing, type or plan is none of on-demand, spot, reserved and owned")
    in_term = unit_of(quotes.text(row, "term") or "")
    months = in_term.term_months if in_term.billing else ownership.months(row, quotes.columns["term"])
    months = months or said.term_months
    return billing or in_term.billing or ("reserved" if said.term_months else None), months


def _upfront(quotes: QuoteTable, row: Row) -> Amount | None:
    column = quotes.columns["upfront_price"]
    amount = column and ownership.lump_sum(quotes, row, column)
    return amount if amount and money(amount.value, amount.column.label) else None


def _inferred_basis(quotes: QuoteTable, offers: list[_PaymentOption]) -> str | None:
    """Per server if like offers cost more as the GPUs grow in number, and per GPU if they do not."""
    alike: dict[Any, dict[int, Decimal]] = defaultdict(dict)
    for offer in offers:
        for amount in offer.amounts:
            if not amount.unit.basis and offer.server["gpus"] and offer.server["gpu_name"]:
                provider = quotes.text(offer.row, "provider")
                kind = (
                    provider,
                    offer.server["gpu_name"],
                    offer.billing,
                    offer.term_months,
                    amount.unit,
                    amount.column,
                )
                alike[kind][offer.server["gpus"]] = amount.value
    shown = set()
    for by_count in alike.values():
        for (few, low), (many, high) in pairwise(sorted(by_count.items())):
            growth, size = high / low, Decimal(many) / few
            if size >= 2 and growth >= _MIN_SERVER_GROWTH * size:
                shown.add("server")
            elif size >= 2:
                shown.add("gpu" if _PER_GPU_GROWTH[0] <= growth <= _PER_GPU_GROWTH[1] else "unclear")
    return shown.pop() if shown in ({"server"}, {"gpu"}) else None


def _hardware(quotes: QuoteTable, offer: _PaymentOption, basis: str | None) -> Server:
    row, amounts = offer.row, offer.amounts
    fields: dict[str, Any] = offer.server | {"gpus": _gpus(quotes, offer)}
    amounts = [_with_basis_shown(amount, amounts, fields["gpus"]) for amount in amounts]
    factors = [_per_server(quotes, row, amount, fields["gpus"], basis) for amount in amounts]
    if offer.billing == "owned":
        owned, others = ownership.fields(
            quotes, row, offer.term_months, fields["gpus"], per_gpu=max(factors) > 1
        )
        price = _agreed_price(
            amounts, [_purchase(a) * factor for a, factor in zip(amounts, factors, strict=True)]
        )
        return OwnedHardware(
            **fields, **quotes.quote_fields(row, amounts + others), **owned, purchase_price=price
        )
    hourly = [a.value * factor / _hours(quotes, offer, a) for a, factor in zip(amounts, factors, strict=True)]
    upfront = _upfront(quotes, row) if offer.billing == "reserved" else None
    fields |= quotes.quote_fields(row, [*amounts, *filter(None, [upfront])])
    fields["price_per_hour"] = _agreed_price(amounts, hourly) if amounts else Decimal(0)
    if offer.billing == "reserved":
        per_gpu = max(factors, default=1) > 1
        lump = ownership.for_server(upfront, fields["gpus"], per_gpu=per_gpu) if upfront else Decimal(0)
        return ReservedHardware(**fields, term_months=offer.term_months, upfront_price=lump)
    if offer.billing == "spot":
        allowance = quotes.share(row, "interruption_allowance") or Decimal(0)
        return SpotHardware(**fields, interruption_allowance=allowance)
    if _upfront(quotes, row) and not amounts[0].unit.billing:
        raise InvalidError(
            "has an upfront price, which only reserved hardware has: give the term that it pays for"
        )
    return OnDemandHardware(**fields)


def _with_basis_shown(amount: Amount, of_row: list[Amount], gpus: int) -> Amount:
    """A price that is the row's price per GPU times its GPUs is the server's, whatever its title omits."""
    per_gpu = [
        each.value for each in of_row if (each.unit.basis, each.unit.period) == ("gpu", amount.unit.period)
    ]
    is_total = any(
        1 / _SAME_PRICE_RATIO <= amount.value / (value * gpus) <= _SAME_PRICE_RATIO for value in per_gpu
    )
    return (
        amount._replace(unit=replace(amount.unit, basis="server"))
        if is_total and not amount.unit.basis
        else amount
    )


def _gpus(quotes: QuoteTable, offer: _PaymentOption) -> int:
    gpus: int | None = offer.server["gpus"]
    if gpus:
        return gpus
    bases = {
        quotes.prices.stated_or_option(offer.row.where, "price_per", amount.unit.basis)
        for amount in offer.amounts
    }
    if quotes.columns["gpus"]:
        raise InvalidError("does not give the number of GPUs")
    if bases != {"gpu"}:
        raise AmbiguousError(
            f"{offer.row.where} does not say how many GPUs the price is for: give their number, "
            "or say that prices are per GPU",
            field="gpus",
        )
    detail = (
        "The price is per GPU, and was taken to buy one at a time. "
        "If they come as a server, give its number of GPUs."
    )
    quotes.prices.warn(offer.row.where, Code.SERVER_SIZE_ASSUMED, detail, "gpus")
    return 1


def _per_server(quotes: QuoteTable, row: Row, amount: Amount, gpus: int, basis: str | None) -> int:
    """The factor that makes an amount the whole server's."""
    stated = quotes.prices.stated_or_option(row.where, "price_per", amount.unit.basis)
    if gpus > 1 and not stated:
        if not basis:
            raise AmbiguousError(
                f"{row.where}: {amount.column.label} does not say whether the price is for one GPU or for "
                f"all {gpus}: choose gpu or server",
                field="price_per",
            )
        detail = (
            f"Prices vary with the GPU count as if per {basis}, and were read so. Say so if they are not."
        )
        quotes.prices.warn(row.where, Code.PRICE_BASIS_INFERRED, detail, "price_per")
    return gpus if (stated or basis) == "gpu" else 1


def _hours(quotes: QuoteTable, offer: _PaymentOption, amount: Amount) -> Decimal:
    """The hours that an amount pays for."""
    if amount.unit.tokens:
        raise InvalidError(f"{amount.column.label} has an unknown unit")
    period = quotes.prices.stated_or_option(offer.row.where, "price_period", amount.unit.period)
    if period is None:
        raise AmbiguousError(
            f"{offer.row.where}: {amount.column.label} does not say how long the price is for: "
            "choose second, minute, hour, day, month, year or term",
            field="price_period",
        )
    if period != "term":
        return HOURS[period]
    if not offer.term_months:
        raise InvalidError("is priced for a term, but gives no term")
    return HOURS["month"] * offer.term_months


def _purchase(amount: Amount) -> Decimal:
    if amount.unit.period or amount.unit.tokens:
        raise InvalidError(f"{amount.column.label} is not a purchase price, which owned hardware needs")
    return amount.value


def _agreed_price(amounts: list[Amount], values: list[Decimal]) -> Decimal:
    """The price that the columns agree on. One per server has been rounded least, so it is the largest."""
    if max(values) > min(values) * _SAME_PRICE_RATIO:
        low, high = (amounts[values.index(pick(values))].column.label for pick in (min, max))
        raise InvalidError(f"{low} and {high} give different prices: keep one")
    best = max(range(len(amounts)), key=lambda n: (amounts[n].unit.period == "hour", amounts[n].value))
    if not (price := money(values[best], amounts[best].column.label)):
        raise InvalidError(f"{amounts[best].column.label} rounds to 0, and unknown is not free")
    return price


FORMAT = Format(
    "table",
    "a table with columns such as provider, gpu_name, gpus and price_per_hour",
    read,
    Precedence.PLAIN_TABLE,
    [Need("the GPU", "GPU", _names_servers), Need("the price", "Price per GPU-hour (USD)", _has_prices)],
)
