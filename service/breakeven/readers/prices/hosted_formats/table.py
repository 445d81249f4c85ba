"""A plain table of hosted prices: a row for each model, and a further row for each of its tiers."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

import msgspec

from breakeven.catalog.names import model_id
from breakeven.codes import Code
from breakeven.cost.billing.prices import HostedPrice, Provisioned, Tier
from breakeven.errors import InvalidError
from breakeven.readers.checkpoints import precision_in
from breakeven.readers.files.header import Header
from breakeven.readers.files.table import Row, Table
from breakeven.readers.files.titles import TableColumn, Vocabulary, key, pattern
from breakeven.readers.formats import Format, Need, Precedence
from breakeven.readers.options import HostedPriceOptions
from breakeven.readers.prices import rates
from breakeven.readers.prices.price_list import PriceList, money
from breakeven.readers.prices.quote_table import Amount, QuoteTable
from breakeven.readers.prices.server_checks import ABOUT_A_DOLLAR
from breakeven.readers.prices.tier_rows import PricedRow, add_with_tiers
from breakeven.readers.prices.units import TOKENS, Unit, unit_of
from breakeven.readers.reading import AmbiguousError
from breakeven.readers.upload import Upload

_ALIASES: dict[str, Sequence[str]] = {
    "provider_model": (
        *("provider model", "model name", "model", "model id"),
        *("deployment", "llm", "product", "sku", "name"),
    ),
    "model": ("model", "open model"),
    "weight_precision": ("weight precision", "precision", "quantization", "quantisation"),
    "withdrawn_on": (
        *("withdrawn on", "withdrawn", "deprecation date", "deprecated on"),
        *("retirement date", "shutdown date", "end of life"),
    ),
    "above_input_tokens": ("above input tokens", "above tokens", "above", "tier threshold", "threshold"),
    "batch_discount": ("batch discount", "batch discount %"),
    "per_1k_requests": ("per 1k requests", "price per 1k requests", "fee per 1k requests"),
    "max_context_tokens": (
        "max context tokens",
        "context window",
        "context length",
        "context",
        "max context",
    ),
    "max_input_tokens": ("max input tokens", "max input", "max prompt tokens", "input token limit"),
    "max_output_tokens": ("max output tokens", "max output", "output token limit"),
    "min_cache_tokens": ("min cache tokens", "minimum cache tokens", "prompt cache min tokens"),
    "cache_reads_count_towards_limits": ("cache reads count towards limits",),
    **{f"provisioned_{field}": (f"provisioned {field}",) for field in Provisioned.__struct_fields__},
    "max_requests_per_minute": ("max requests per minute", "requests per minute", "rpm"),
    "max_tokens_per_minute": ("max tokens per minute", "tokens per minute", "tpm"),
    "tiers": ("tiers",),
    "provisioned": ("provisioned",),
    "ttft_ms": ("ttft ms",),
    "tpot_ms": ("tpot ms",),
}
_IN, _OUT = "input|prompt", "output|completion|response"
_READ = f"(({_IN}) )?cached?( (reads?|hits?))?( refreshes)?( ({_IN}))?"
_WRITE = f"(({_IN}) )?cache (writes?|creation)( ({_IN}))?"
# How long a cache write is kept, which would otherwise read as the period of the price.
_CACHE_LIFE = re.compile(
    r"(?<![a-z0-9/])(?:(?P<hour>1[ -]?(?:hour|hr|h))|5[ -]?(?:minutes?|min|m))(?![a-z])", re.I
)
_NO_OUTPUT_NAME = re.compile(r"embed|rerank|classif|moderation|(?<![a-z])(?:bge|gte|e5)-", re.IGNORECASE)
# The words that are left of a rate's title once its unit is taken out.
_RATES = Vocabulary(
    {
        rates.INPUT: [pattern(f"(uncached | base)? ({_IN}) (cache miss)?")],
        rates.OUTPUT: [pattern(f"{_OUT} | out")],
        rates.CACHE_READ: [pattern(_READ)],
        rates.BATCH_CACHE_READ: [pattern(f"batch {_READ} | {_READ} batch")],
        rates.CACHE_WRITE: [pattern(_WRITE)],
        f"batch_{rates.INPUT}": [pattern(f"batch ({_IN}) | ({_IN}) batch")],
        f"batch_{rates.OUTPUT}": [pattern(f"batch ({_OUT}) | ({_OUT}) batch")],
    }
)
_FLAT = "flat"  # one price for input and output alike
_COUNT_FIELDS = (
    *("max_context_tokens", "max_input_tokens", "max_output_tokens", "min_cache_tokens"),
    *("max_requests_per_minute", "max_tokens_per_minute"),
)
_YES_OR_NO = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_COUNTS = {"": 1, "k": 1e3, "m": 1e6, "tokens": 1}
# List prices of text models have stayed inside this range, in USD per million tokens.
_USUAL_USD = (Decimal("0.005"), Decimal(1000))


def read(upload: Upload[HostedPriceOptions]) -> PriceList | None:
    prices = PriceList(upload.options, upload.allowances)
    tables = [table for table in upload.typed_tables(_is_header) if not _counts_tokens(table)]
    for table in tables:
        quotes = QuoteTable(table, prices, _ALIASES)
        columns = _rate_columns(quotes)
        quotes.warn_of_unclaimed()
        by_threshold: dict[int, list[PricedRow]] = defaultdict(list)
        for row in table.filled_down([quotes.columns["provider"]]):
            with prices.at(row.where):
                threshold = row.integer(quotes.columns["above_input_tokens"], _COUNTS) or 0
                by_threshold[threshold].append(_priced_row(quotes, row, columns))
            prices.check_room(len(by_threshold[0]))
        add_with_tiers(prices, by_threshold)
    return prices if tables else None


def _title_unit(column: TableColumn) -> Unit:
    return unit_of(_CACHE_LIFE.sub(" ", column.title) if "cache" in column.words else column.title)


def _rate_of(column: TableColumn) -> str | None:
    unit = _title_unit(column)
    rest = "".join(unit.rest) or ("input" if "in" in column.words[:1] + column.words[-1:] else "")
    if "per" in column.words and unit.tokens == "token" and not unit.rest:  # "price per input token"
        rest = next((word for word in column.words if word in ("input", "output")), rest)
    if unit.period or unit.basis or unit.billing:
        return None
    if not rest and unit.tokens and unit.is_money:
        return _FLAT
    field = next((field for field, _ in _RATES.meanings(rest)), None)
    life = _CACHE_LIFE.search(column.title)
    return rates.CACHE_WRITE_1H if field == rates.CACHE_WRITE and life and life["hour"] else field


def _names_models(header: Header) -> bool:
    return header.has(*_ALIASES["provider_model"], "id")


def _is_flat(header: Header) -> bool:
    return set(map(_rate_of, header)) - {None} == {_FLAT} and not header.has(
        "type", "token type", "direction"
    )


def _prices_input(header: Header) -> bool:
    return rates.INPUT in map(_rate_of, header) or _is_flat(header)


def _prices_output(header: Header) -> bool:
    """Embeddings have no output, but their input's title must then show that it is a price."""
    inputs = (_title_unit(column) for column in header if _rate_of(column) == rates.INPUT)
    is_priced = any(unit.is_money or unit.tokens for unit in inputs)
    return is_priced or rates.OUTPUT in map(_rate_of, header) or _is_flat(header)


_NEEDS = (
    Need("the model", "Model", _names_models),
    Need("the price of input", "Input ($/1M tokens)", _prices_input),
    Need("the price of output", "Output ($/1M tokens)", _prices_output),
)


def _is_header(header: Header) -> bool:
    return all(need.is_met(header) for need in _NEEDS)


def _counts_tokens(table: Table) -> bool:
    """Whether "Input tokens" is a count, as in a benchmark or a usage log, and no price at all."""
    columns = [column for column in table.header if _rate_of(column) == rates.INPUT]
    if not columns:
        return False
    cells = [row.cell(column) for row in islice(table, 20) for column in columns]
    units = map(unit_of, [column.title for column in columns] + [re.sub("[0-9.,]", "", c) for c in cells])
    return all("tokens" in c.words for c in columns) and not any(u.is_money or u.tokens for u in units)


def _rate_columns(quotes: QuoteTable) -> dict[str, TableColumn]:
    columns: dict[str, TableColumn] = {}
    fields = {column: field for column in quotes.unclaimed if (field := _rate_of(column))}
    for column, field in fields.items():
        if field != _FLAT or rates.INPUT not in fields.values():
            if field in columns:
                raise InvalidError(f"{columns[field].label} and {column.label} both fit {field}: keep one")
            columns[field] = quotes.claim(column)
    if flat := columns.get(_FLAT):
        detail = f"The only price, in {flat.label}, was taken to hold for input and for output."
        quotes.prices.warn(quotes.table.where, Code.FLAT_PRICE_ASSUMED, detail)
        return {rates.INPUT: flat, rates.OUTPUT: flat}
    return columns


def _priced_row(quotes: QuoteTable, row: Row, columns: dict[str, TableColumn]) -> PricedRow:
    if not (name := quotes.text(row, "provider_model" if quotes.columns["provider_model"] else "id")):
        raise InvalidError("names no model")
    amounts = {
        field: amount
        for field, column in columns.items()
        if (amount := quotes.amount(row, column, replace(_title_unit(column), rest=())))
    }
    found: dict[str, Any] = {field: _per_million(quotes, row, each) for field, each in amounts.items()}
    counts: dict[str, Any] = {field: row.integer(quotes.columns[field], _COUNTS) for field in _COUNT_FIELDS}
    if not found.get(rates.OUTPUT) and (counts["max_output_tokens"] == 0 or _NO_OUTPUT_NAME.search(name)):
        found[rates.OUTPUT], counts["max_output_tokens"] = Decimal(0), 0
    fee = quotes.amount(row, quotes.columns["per_1k_requests"], Unit(), main=False)
    _require_rates(found, columns, fee)
    batch = {field: found.pop(f"batch_{field}", None) for field in (rates.INPUT, rates.OUTPUT)}
    unit_price = quotes.amount(row, quotes.columns["provisioned_price_per_unit_month"], Unit(), main=False)
    all_amounts = [*amounts.values(), *filter(None, [fee, unit_price])]
    fields = quotes.quote_fields(row, all_amounts)
    main_rate = found[rates.OUTPUT] or found[rates.INPUT]
    if main_rate and fields["currency"] in ABOUT_A_DOLLAR and not _USUAL_USD[0] <= main_rate <= _USUAL_USD[1]:
        detail = "The price per million tokens is far from any list price: check its unit."
        quotes.prices.warn(row.where, Code.UNUSUAL_PRICE, detail)
    price = HostedPrice(
        **fields,
        **rates.billed(found) | counts,
        provider_model=name,
        model=_link(quotes.text(row, "model")) or model_id(name),
        weight_precision=precision_in(quotes.text(row, "weight_precision")) or precision_in(name),
        withdrawn_on=row.day(quotes.columns["withdrawn_on"]),
        batch_discount=quotes.share(row, "batch_discount") or rates.batch_discount(found, batch),
        per_1k_requests=fee and money(fee.value, fee.column.label),
        tiers=_json_cell(row, quotes.columns["tiers"], tuple[Tier, ...]) or (),
        provisioned=_provisioned(quotes, row, unit_price)
        or _json_cell(row, quotes.columns["provisioned"], Provisioned),
        cache_reads_count_towards_limits=_counts_cache_reads(quotes, row),
        ttft_ms=row.number(quotes.columns["ttft_ms"], {"": 1, "ms": 1}),
        tpot_ms=row.number(quotes.columns["tpot_ms"], {"": 1, "ms": 1}),
    )
    if not (quotes.text(row, "model") or counts["max_output_tokens"] == 0):
        quotes.prices.model_names.add(name)
    return PricedRow(row.where, price, quotes.stated_fields(row, all_amounts))


def _require_rates(found: dict[str, Any], columns: dict[str, TableColumn], fee: Amount | None) -> None:
    if rates.INPUT not in found:
        raise InvalidError(f"{columns[rates.INPUT].label} is empty, and unknown is not free")
    if rates.OUTPUT not in found:
        cause = (
            f"{columns[rates.OUTPUT].label} is empty" if rates.OUTPUT in columns else "has no output price"
        )
        raise InvalidError(f"{cause}, and unknown is not free: give 0 for a model that writes no text")
    if not found[rates.INPUT] and not found[rates.OUTPUT] and not (fee and fee.value):
        raise InvalidError("has prices of 0, and unknown is not free")


def _provisioned(quotes: QuoteTable, row: Row, unit_price: Amount | None) -> Provisioned | None:
    columns = {field: quotes.columns[f"provisioned_{field}"] for field in Provisioned.__struct_fields__}
    found: dict[str, Any] = {
        "price_per_unit_month": unit_price and money(unit_price.value, unit_price.column.label),
        "tokens_per_minute": row.number(columns["tokens_per_minute"], _COUNTS, whole=True),
        **{field: row.number(columns[field]) for field in ("output_weight", "cache_read_weight")},
        **{field: row.integer(columns[field]) for field in ("min_units", "unit_step", "term_months")},
    }
    given = {field: value for field, value in found.items() if value is not None}
    if given and not {"price_per_unit_month", "tokens_per_minute"} <= given.keys():
        raise InvalidError("needs both provisioned_price_per_unit_month and provisioned_tokens_per_minute")
    return Provisioned(**given) if given else None


def _json_cell(row: Row, column: TableColumn | None, shape: Any) -> Any:
    """A nested field, in a table that was made from the API's JSON."""
    if column is None or (text := row.text(column)) is None:
        return None
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise InvalidError(f"{column.label} is not the JSON that the API gives for it") from error


def _counts_cache_reads(quotes: QuoteTable, row: Row) -> bool:
    answer = _YES_OR_NO.get(key(quotes.text(row, "cache_reads_count_towards_limits") or "true"))
    if answer is None:
        raise InvalidError("cache_reads_count_towards_limits is neither true nor false")
    return answer


def _link(cell: str | None) -> str | None:
    """A `model` column beside the provider's name holds a known name, or else an id of the catalog."""
    return cell and (model_id(cell) or (cell if re.fullmatch("[a-z0-9._@-]+", cell) else None))


def _per_million(quotes: QuoteTable, row: Row, amount: Amount) -> Decimal:
    unit = quotes.prices.stated_or_option(row.where, "token_unit", amount.unit.tokens)
    if amount.unit.period or amount.unit.basis:
        raise InvalidError(f"{amount.column.label} is not a price for tokens")
    if unit is None:
        raise AmbiguousError(
            f"{row.where}: {amount.column.label} does not say how many tokens the price is for: "
            "choose million, thousand or token",
            field="token_unit",
        )
    return money(amount.value * rates.MILLION / TOKENS[unit], amount.column.label)


FORMAT = Format(
    "table",
    "a table with columns such as provider, provider_model, input_per_million and output_per_million",
    read,
    Precedence.PLAIN_TABLE,
    _NEEDS,
)
