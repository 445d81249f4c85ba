"""LiteLLM's model_prices_and_context_window.json: an object of models, priced in USD per token."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from breakeven.catalog.names import model_id
from breakeven.codes import Code
from breakeven.cost.billing.prices import HostedPrice
from breakeven.errors import InvalidError
from breakeven.readers.files.fields import keyword
from breakeven.readers.formats import Format
from breakeven.readers.options import HostedPriceOptions
from breakeven.readers.prices import rates
from breakeven.readers.prices.price_list import PriceList
from breakeven.readers.prices.rates import Rates
from breakeven.readers.upload import Upload

_KEYS = {
    rates.INPUT: "input_cost_per_token",
    rates.OUTPUT: "output_cost_per_token",
    rates.CACHE_READ: "cache_read_input_token_cost",
    rates.CACHE_WRITE: "cache_creation_input_token_cost",
    rates.CACHE_WRITE_1H: "cache_creation_input_token_cost_above_1hr",
}
_TIER = re.compile(rf"(?:{'|'.join(_KEYS.values())})(_above_([1-9][0-9]{{0,7}})(k?)_tokens)")
_TEXT_MODES = (None, "chat", "completion", "responses")
_NO_OUTPUT_MODES = ("embedding", "rerank", "moderation")
_FEES = {"in": "input_cost_per_request", "out": "output_cost_per_request"}
_MAX_SCHEDULED = 100


def read(upload: Upload[HostedPriceOptions]) -> PriceList | None:
    lists = [each.value for each in upload.documents(exact=True) if isinstance(each.value, dict)]
    if not any(_is_model(entry) for models in lists for entry in models.values()):
        return None
    prices = PriceList(upload.options, upload.allowances)
    for models in lists:
        for name, entry in models.items():
            where = f"{upload.prefix}key {rates.quoted(name)}"
            with prices.at(where):
                if name == "sample_spec" or not _is_model(entry):
                    raise InvalidError("is not a model")
                withdrawn_on = rates.withdrawal(
                    prices, where, entry.get("deprecation_date"), "deprecation_date"
                )
                key = rates.label(name, "the key")
                timeline = [
                    _price(key, each, prices, where, valid_from=start, withdrawn_on=withdrawn_on)
                    for start, each in _schedule(entry, prices)
                ]
                for price in timeline:
                    rates.add_listed(prices, where, price)
    return prices


def _is_model(entry: Any) -> bool:
    return isinstance(entry, dict) and ("litellm_provider" in entry or _KEYS[rates.INPUT] in entry)


def _schedule(entry: dict[str, Any], prices: PriceList) -> Iterator[tuple[date | None, dict[str, Any]]]:
    """The entry as it stands from each day on which `scheduled_pricing` changes some of its keys.

    The undated entry counts only while no change has come, since it would otherwise be dated today.
    """
    changes = entry.get("scheduled_pricing") or []
    if not isinstance(changes, list) or len(changes) > _MAX_SCHEDULED:
        raise InvalidError(f"scheduled_pricing is not a list of up to {_MAX_SCHEDULED}")
    by_day: dict[date, dict[str, Any]] = {}
    for change in changes:
        start = change.get("effective_at") if isinstance(change, dict) else None
        by_day.setdefault(rates.day(prices, start, "effective_at"), {}).update(change)
    if min(by_day, default=date.max) > prices.day:
        yield None, entry
    for start in sorted(by_day):
        prices.spend(len(entry))
        entry = {key: value for key, value in (entry | by_day[start]).items() if value is not None}
        yield start, entry


def _price(
    name: str,
    entry: dict[str, Any],
    prices: PriceList,
    where: str,
    *,
    valid_from: date | None,
    withdrawn_on: date | None,
) -> HostedPrice:
    mode = entry.get("mode")
    if mode not in (*_TEXT_MODES, *_NO_OUTPUT_MODES):
        raise InvalidError("is not a model that writes, embeds, ranks or classifies text")
    provider = entry.get("litellm_provider")
    if provider is not None:
        provider = keyword(rates.label(provider, "litellm_provider"))
        if name.lower().startswith(f"{provider}/"):
            name = name[len(provider) + 1 :]
    by_threshold, base_entry = _by_threshold(entry)
    if "input_cost_per_token_cache_hit" in entry:  # DeepSeek's older name
        hits = rates.rates_in(entry, {rates.CACHE_READ: "input_cost_per_token_cache_hit"}, rates.MILLION)
        by_threshold[0] = hits | by_threshold[0]
    batch = _by_key_names(entry, "_batches")
    reasoning = rates.rates_in(base_entry, {"rate": "output_cost_per_reasoning_token"}, rates.MILLION)
    fees = _FEES | {"query": "input_cost_per_query"} if mode == "rerank" else _FEES
    longest_prompt = rates.count(entry.get("max_input_tokens"), 10**10)
    fields: dict[str, Any] = {
        "provider": provider,
        "provider_model": name,
        "valid_from": valid_from,
        "withdrawn_on": withdrawn_on,
        "per_1k_requests": sum(rates.rates_in(entry, fees, 1000).values()) or None,
        "max_input_tokens": longest_prompt,
        "source": "LiteLLM's price list",
        "notes": rates.notes(
            rates.reasoning_caveat(prices, where, by_threshold[0], reasoning.get("rate")),
            _off_peak_caveat(entry, prices, where),
        ),
    }
    if mode in _NO_OUTPUT_MODES:
        return rates.price_without_output(by_threshold[0], batch[0], **fields)
    # The list has no context window. Where the answer has no smaller limit of its own, the two share one.
    longest_answer = rates.count(entry.get("max_output_tokens"), 10**10)
    has_own_room = longest_prompt and longest_answer and longest_answer < longest_prompt
    return rates.hosted_price(
        by_threshold,
        batch,
        **fields,
        model=model_id(name),
        min_cache_tokens=rates.count(entry.get("prompt_cache_min_tokens"), 10**10),
        max_context_tokens=None if has_own_room else longest_prompt,
    )


def _off_peak_caveat(entry: dict[str, Any], prices: PriceList, where: str) -> str:
    if not isinstance(off_peak := entry.get("off_peak_pricing"), dict) or not off_peak:
        return ""
    detail = "The provider has off-peak rates, but every hour is priced here at the standard ones."
    rates.caveat(prices, where, Code.TIME_OF_DAY_PRICE, detail)
    cheaper = rates.rates_in(off_peak, {"in": _KEYS[rates.INPUT], "out": _KEYS[rates.OUTPUT]}, rates.MILLION)
    listed = " and ".join(f"{rate} {direction}" for direction, rate in cheaper.items())
    return f"{detail} The off-peak rates are {listed}." if listed else detail


def _by_key_names(entry: dict[str, Any], suffix: str = "") -> dict[int, Rates]:
    """The rates whose keys end in this suffix, by the threshold in a key such as `_above_200k_tokens`."""
    by_threshold = {0: rates.rates_in(entry, _KEYS, rates.MILLION, suffix)}
    for key in entry:
        if key.endswith(suffix) and (tier := _TIER.fullmatch(key.removesuffix(suffix))):
            threshold = int(tier[2]) * (1000 if tier[3] else 1)
            by_threshold[threshold] = rates.rates_in(entry, _KEYS, rates.MILLION, tier[1] + suffix)
    return by_threshold


def _by_threshold(entry: dict[str, Any]) -> tuple[dict[int, Rates], dict[str, Any]]:
    """The rates, and the object that holds the base ones. Tiers are in key names, or in `tiered_pricing`."""
    if not (ranges := entry.get("tiered_pricing")):
        return _by_key_names(entry), entry
    if not isinstance(ranges, list):
        raise InvalidError("tiered_pricing is not a list")
    tiers = {_range_start(tier): tier for tier in ranges}
    if 0 not in tiers or len(tiers) < len(ranges):
        raise InvalidError("the ranges of tiered_pricing do not start at 0, or two start together")
    return {start: rates.rates_in(tier, _KEYS, rates.MILLION) for start, tier in tiers.items()}, tiers[0]


def _range_start(tier: Any) -> int:
    match tier:
        case {"range": [start, _]}:
            return int(rates.amount(start, "the start of a range"))
    raise InvalidError("a tier of tiered_pricing has no range")


FORMAT = Format("litellm", "LiteLLM's JSON", read)
