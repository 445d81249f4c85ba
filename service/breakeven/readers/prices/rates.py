"""Token rates, as the published JSON price lists give them."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from breakeven.codes import Code
from breakeven.cost.billing.prices import HostedPrice, Tier
from breakeven.errors import InvalidError
from breakeven.readers.checkpoints import precision_in
from breakeven.readers.prices.price_list import PriceList, money

INPUT, OUTPUT = "input_per_million", "output_per_million"
CACHE_READ, CACHE_WRITE = "cache_read_per_million", "cache_write_per_million"
CACHE_WRITE_1H, BATCH_CACHE_READ = "cache_write_1h_per_million", "batch_cache_read_per_million"
MILLION = 1_000_000
MAX_TIERS = 16
DEPRECATED = "The provider has deprecated this model."

Rates = dict[str, Decimal]
"""Prices per million tokens, under the names of our fields."""

# Anthropic's rate limits leave out cache reads, except on models before Claude 3.7.
_EXEMPT_CACHE_READS = re.compile(r"anthropic/claude-(?!instant|v?[12]|3-(?!7)).*", re.IGNORECASE)
_NUMBER = re.compile(r"-?[0-9]{0,30}\.?[0-9]{1,40}(?:[eE][-+]?[0-9]{1,3})?")


def amount(value: Any, name: str, factor: int = 1) -> Decimal:
    """A JSON number, or a string that holds one, times the factor."""
    if not _is_number(value):
        raise InvalidError(f"{name} is not a number")
    return money(Decimal(value) * factor, name)


def rates_in(entry: Mapping[str, Any], keys: Mapping[str, str], factor: int, suffix: str = "") -> Rates:
    """The rates that an entry has, where `keys` gives the file's key for each of our fields."""
    return {
        field: amount(entry[key + suffix], key + suffix, factor)
        for field, key in keys.items()
        if entry.get(key + suffix) is not None
    }


def count(value: Any, most: int) -> int | None:
    """A positive whole number, or None for anything else."""
    return int(Decimal(value)) if _is_number(value) and 1 <= Decimal(value) <= most else None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | Decimal | str) and bool(_NUMBER.fullmatch(str(value)))


def day(prices: PriceList, value: Any, name: str) -> date:
    """A date that can be read in one way only."""
    text = prices.dates.split_clock(value)[0] if isinstance(value, str) else ""
    days = set(prices.dates.readings(text).values())
    if len(days) != 1:
        raise InvalidError(f"{name} is not a date such as 2026-01-31")
    return days.pop()


def withdrawal(prices: PriceList, where: str, value: Any, name: str) -> date | None:
    """The day on which the provider withdraws a model, if the list gives one. Warns if it has passed."""
    if not value:
        return None
    last = day(prices, value, name)
    if last < prices.day:
        prices.warn(where, Code.DEPRECATED_MODEL, DEPRECATED)
    return last


def label(value: Any, name: str) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= 300 or not value.isprintable():
        raise InvalidError(f"{name} is not a name of up to 300 characters")
    return value.strip()


def quoted(name: Any) -> str:
    """A key or a model's name, fit to stand in a place."""
    return ascii(name[:100]) if isinstance(name, str) else "with no name"


def hosted_price(
    by_threshold: Mapping[int, Rates], batch: Mapping[int, Rates] | None = None, **fields: Any
) -> HostedPrice:
    """A price from the base rates, at threshold 0, and the rates that change above each other threshold.

    `batch` gives the rates of the batch API in the same way.
    """
    base = rates = by_threshold.get(0, {})
    if missing := [field for field in (INPUT, OUTPUT) if field not in base]:
        kinds = " or ".join(field.partition("_")[0] for field in missing)
        raise InvalidError(f"has no price for {kinds} tokens, and unknown is not free")
    if not base[INPUT] or not base[OUTPUT]:
        raise InvalidError("has a price of 0, which stands for unknown, a free trial or no text output")
    if len(by_threshold) > MAX_TIERS + 1:
        raise InvalidError(f"has over {MAX_TIERS} tiers")
    bands = {}
    for threshold in sorted(by_threshold):
        rates = rates | by_threshold[threshold]
        if not rates[INPUT] or not rates[OUTPUT]:
            raise InvalidError(f"has a price of 0 above {threshold:,} tokens")
        bands[threshold] = billed(rates)
        if CACHE_WRITE in by_threshold[threshold] and CACHE_WRITE_1H not in by_threshold[threshold]:
            bands[threshold].pop(CACHE_WRITE_1H, None)  # so that it rises with the write rate
    discount = batch_discount(base, batch.get(0, {})) if batch else None
    if batch and discount:
        _add_batch_cache_reads(bands, batch, discount)
    is_exempt = _EXEMPT_CACHE_READS.fullmatch(f"{fields.get('provider')}/{fields.get('provider_model')}")
    return HostedPrice(
        **bands.pop(0),
        tiers=tuple(Tier(above_input_tokens=threshold, **rates) for threshold, rates in bands.items()),
        batch_discount=discount,
        cache_reads_count_towards_limits=not is_exempt,
        weight_precision=precision_in(fields.get("provider_model")),
        **fields,
    )


def price_without_output(standard: Rates, batch: Rates, **fields: Any) -> HostedPrice:
    """The price of an embedding model, a reranker or a classifier: by the input token, or by the request."""
    if not standard.get(INPUT) and not fields.get("per_1k_requests"):
        raise InvalidError("has no price for input tokens or for requests, and unknown is not free")
    fields["model"] = None  # A search must not offer it in place of the model that it was made from.
    return HostedPrice(
        input_per_million=standard.get(INPUT, Decimal(0)),
        output_per_million=Decimal(0),
        max_output_tokens=0,
        batch_discount=batch_discount(standard | {OUTPUT: Decimal(0)}, batch),
        **fields,
    )


def add_listed(prices: PriceList, where: str, price: HostedPrice, *, is_withheld: bool = False) -> None:
    """Add a price from a published list, which is in USD. `is_withheld` takes it out of searches."""
    stated = {"currency"}
    if price.batch_discount and price.cache_read_per_million:
        stated.add(BATCH_CACHE_READ)
    if is_withheld:
        stated.add("model")
    prices.placeholders.add("cache_reads_count_towards_limits")
    prices.add(where, price, stated)


def _add_batch_cache_reads(bands: dict[int, Rates], batch: Mapping[int, Rates], discount: Decimal) -> None:
    """Give the batch rate of cache reads wherever it is not simply the discounted one.

    A list that gives none means the standard rate, as LiteLLM's and genai-prices' calculators both take it.
    """
    is_listed = any(CACHE_READ in rates for rates in batch.values())
    reads = {
        threshold: batch.get(threshold, {}).get(CACHE_READ) if is_listed else rates[CACHE_READ]
        for threshold, rates in bands.items()
        if CACHE_READ in rates
    }
    stated = {threshold: read for threshold, read in reads.items() if read is not None}
    if any(read != bands[start][CACHE_READ] * (1 - discount) for start, read in stated.items()):
        for threshold, read in stated.items():
            bands[threshold][BATCH_CACHE_READ] = read


def billed(rates: Mapping[str, Any]) -> dict[str, Any]:
    """A stated 0 for cache reads is a price. For cache writes it means no surcharge on the input rate."""
    return {
        field: rate for field, rate in rates.items() if rate or field not in (CACHE_WRITE, CACHE_WRITE_1H)
    }


def batch_discount(standard: Rates, batch: Rates) -> Decimal | None:
    """1 − batch rate / standard rate, for input or for output, whichever saves less."""
    charged = [field for field in (INPUT, OUTPUT) if standard.get(field)]
    if not charged or not all(batch.get(field) for field in charged):
        return None
    share = max(batch[field] / standard[field] for field in charged)
    return money(round(1 - share, 4), "the batch discount") if share < 1 else None


def caveat(prices: PriceList, where: str, code: Code, detail: str) -> str:
    """Warn of something in the reply, and return it for the record's notes, where it stays in view."""
    prices.warn(where, code, detail)
    return detail


def reasoning_caveat(prices: PriceList, where: str, rates: Rates, reasoning: Decimal | None) -> str:
    if not reasoning or reasoning == rates.get(OUTPUT):
        return ""
    detail = "Reasoning tokens have a rate of their own, but are priced here as output."
    return caveat(prices, where, Code.REASONING_RATE_NOT_USED, detail)


def dearest_hours(prices: PriceList, where: str, choices: list[Rates]) -> tuple[int, str]:
    """Which of a day's sets of rates is the dearest, and a note on the cheapest."""
    totals = [rates.get(INPUT, 0) + rates.get(OUTPUT, 0) for rates in choices]
    dearest, cheapest = totals.index(max(totals)), choices[totals.index(min(totals))]
    if max(totals) == min(totals):
        return dearest, ""
    detail = "The price varies by the hour, and these are the dearest rates."
    caveat(prices, where, Code.TIME_OF_DAY_PRICE, detail)
    return dearest, f"{detail} The cheapest are {cheapest.get(INPUT)} in and {cheapest.get(OUTPUT)} out."


def notes(*sentences: str) -> str | None:
    return " ".join(filter(None, sentences)) or None
