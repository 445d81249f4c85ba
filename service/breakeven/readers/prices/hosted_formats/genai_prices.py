"""The price list of pydantic/genai-prices: an array of providers, or an object with `providers`.

Prices are USD per million tokens. A model has one set, or a list in which the last that applies wins.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from msgspec.structs import replace

from breakeven.catalog.names import model_id
from breakeven.codes import Code
from breakeven.cost.billing.prices import HostedPrice
from breakeven.errors import InvalidError
from breakeven.readers.formats import Format
from breakeven.readers.options import HostedPriceOptions
from breakeven.readers.prices import rates
from breakeven.readers.prices.price_list import PriceList
from breakeven.readers.prices.rates import Rates
from breakeven.readers.upload import Upload

_KEYS = {
    rates.INPUT: "input_mtok",
    rates.OUTPUT: "output_mtok",
    rates.CACHE_READ: "cache_read_mtok",
    rates.CACHE_WRITE: "cache_write_mtok",
    rates.CACHE_WRITE_1H: "cache_write_1h_mtok",
}
_FEES = {"request": "requests_kcount", "rerank": "rerank_searches_kcount"}
_MAX_CONDITIONS = 100


class _Conditional(NamedTuple):
    start: date
    """`date.min` if there is none."""
    some_hours: bool
    prices: dict[str, Any]


def read(upload: Upload[HostedPriceOptions]) -> PriceList | None:
    providers = []
    for document in upload.documents(exact=True):
        listed = document.value.get("providers") if isinstance(document.value, dict) else None
        providers += listed if isinstance(listed, list) else [document.value]
    if not any(
        isinstance(model, dict) and "prices" in model for each in providers for model in _models(each)
    ):
        return None
    prices = PriceList(upload.options, upload.allowances)
    for provider in providers:
        for model in _models(provider):
            name = model.get("id") if isinstance(model, dict) else None
            where = f"{upload.prefix}provider {rates.quoted(provider.get('id'))}, model {rates.quoted(name)}"
            with prices.at(where):
                identity = {
                    "provider": rates.label(provider.get("id"), "the provider's id"),
                    "provider_model": rates.label(name, "the model's id"),
                }
                unavailable = _availability_note(model, prices, where)
                for price in list(_timeline(model, identity, unavailable, prices, where)):
                    rates.add_listed(prices, where, price, is_withheld=bool(unavailable))
    if _is_frozen(upload):
        detail = (
            "This looks like genai-prices' prices/data.json, which has been frozen since July 2026, so its "
            "prices may be far out. Import prices/new_data/v2/data.json from the same repository."
        )
        prices.warn(upload.where, Code.FROZEN_PRICE_LIST, detail)
    return prices


def _is_frozen(upload: Upload) -> bool:
    """The frozen file names no version, but its schema has no hour-long write rate, which Claude has."""
    has_claude_writes = b'"anthropic"' in upload.utf8 and b'"cache_write_mtok"' in upload.utf8
    return has_claude_writes and b'"cache_write_1h_mtok"' not in upload.utf8


def _models(provider: Any) -> list[Any]:
    models = provider.get("models") if isinstance(provider, dict) else None
    return models if isinstance(models, list) else []


def _timeline(
    model: dict[str, Any], identity: dict[str, str], unavailable: str, prices: PriceList, where: str
) -> Iterator[HostedPrice]:
    """An entry for each start date. The first set has none, so it counts only while it is still in force."""
    listed = model.get("prices")
    conditionals = _conditionals(prices, listed if isinstance(listed, list) else [{"prices": listed}])
    variants = model.get("price_variants") or []
    if not isinstance(variants, list):
        raise InvalidError("price_variants is not a list")
    batches = _conditionals(
        prices,
        [each for each in variants if isinstance(each, dict) and each.get("when") == {"processing": "batch"}],
    )
    if not conditionals:
        raise InvalidError("has no prices, and unknown is not free")
    announced = (each.start for each in batches if each.start > prices.day)
    starts = sorted({date.min, *(each.start for each in conditionals), *announced})
    for start, end in zip(starts, [*starts[1:], date.max], strict=True):
        past = end <= prices.day
        if past and (start == date.min or prices.options.valid_from):
            continue
        day = end - timedelta(days=1) if past else max(start, prices.day)
        choices = _in_force(conditionals, day)
        tables = list(map(_by_threshold, choices))
        prices.spend(sum(map(len, tables)))
        dearest, hours = rates.dearest_hours(prices, where, [each[0] for each in tables])
        chosen, by_threshold = choices[dearest], tables[dearest]
        has_output = any(key.startswith("output") for key in chosen)
        base = by_threshold[0]
        if past and not (base.get(rates.INPUT) and (base.get(rates.OUTPUT) or not has_output)):
            continue
        batch = _by_threshold(_batch_prices(batches, day))
        reasoning = _steps(chosen, "output_reasoning_mtok").get(0)
        fields: dict[str, Any] = identity | {
            "model": None if unavailable else model_id(identity["provider_model"]),
            "valid_from": None if start == date.min else start,
            "per_1k_requests": sum(rates.rates_in(chosen, _FEES, 1).values()) or None,
            "max_context_tokens": rates.count(model.get("context_window"), 10**10),
            "source": "genai-prices",
            "notes": rates.notes(unavailable, hours, rates.reasoning_caveat(prices, where, base, reasoning)),
        }
        if has_output or len(by_threshold) > 1:
            yield _with_batch_tiers(rates.hosted_price(by_threshold, batch, **fields), batch)
        else:
            yield rates.price_without_output(base, batch[0], **fields)


def _with_batch_tiers(price: HostedPrice, batch: dict[int, Rates]) -> HostedPrice:
    """Batch rates with no tiers of their own hold for prompts of any length."""
    if not price.batch_discount or len(batch) > 1:
        return price
    return replace(price, tiers=tuple(replace(tier, applies_to_batches=False) for tier in price.tiers))


def _batch_prices(batches: list[_Conditional], day: date) -> dict[str, Any]:
    """Each rate comes from the first variant in force that has it."""
    in_force = [each.prices for each in batches if each.start <= day and not each.some_hours]
    return {key: rate for prices in reversed(in_force) for key, rate in prices.items() if rate is not None}


def _availability_note(model: dict[str, Any], prices: PriceList, where: str) -> str:
    """Why the provider may not sell the model at this price. Such a price is kept out of searches."""
    if model.get("deprecated"):
        return rates.caveat(prices, where, Code.DEPRECATED_MODEL, rates.DEPRECATED)
    if str(model.get("price_comments")).startswith("Imported from OpenRouter"):
        detail = "genai-prices took this price from OpenRouter, not from the provider."
        return rates.caveat(prices, where, Code.UNVERIFIED_PRICE, detail)
    return ""


def _conditionals(prices: PriceList, listed: list[Any]) -> list[_Conditional]:
    if len(listed) > _MAX_CONDITIONS:
        raise InvalidError(f"has over {_MAX_CONDITIONS} sets of prices")
    return [_conditional(prices, entry) for entry in listed]


def _conditional(prices: PriceList, entry: Any) -> _Conditional:
    if not isinstance(entry, dict) or not isinstance(entry.get("prices"), dict):
        raise InvalidError("prices is not an object")
    constraint = entry.get("constraint") or {}
    keys = set(constraint) - {"type"} if isinstance(constraint, dict) else {"unknown"}
    if keys == {"start_date"}:
        return _Conditional(rates.day(prices, constraint["start_date"], "start_date"), False, entry["prices"])
    if keys in (set(), {"start_time", "end_time"}):
        return _Conditional(date.min, bool(keys), entry["prices"])
    raise InvalidError("has a price under a condition other than a start date or a time of day")


def _in_force(conditionals: list[_Conditional], day: date) -> list[dict[str, Any]]:
    """The sets that apply at some hour of the day."""
    choices = []
    for each in reversed(conditionals):
        if each.start <= day:
            choices.append(each.prices)
            if not each.some_hours:
                return choices
    return [*choices, conditionals[0].prices]


def _by_threshold(price_set: dict[str, Any]) -> dict[int, Rates]:
    by_threshold: dict[int, Rates] = defaultdict(dict)
    for field, key in _KEYS.items():
        for threshold, rate in _steps(price_set, key).items():
            by_threshold[threshold][field] = rate
    return by_threshold


def _steps(price_set: dict[str, Any], key: str) -> dict[int, Decimal]:
    """One rate by threshold: it is a number, or `{base, tiers: [{start, price}]}`."""
    value = price_set.get(key)
    if not isinstance(value, dict):
        return {} if value is None else {0: rates.amount(value, key)}
    tiers = value.get("tiers")
    if not isinstance(tiers, list) or len(tiers) > rates.MAX_TIERS:
        raise InvalidError(f"{key} needs a list of up to {rates.MAX_TIERS} tiers")
    steps = {0: rates.amount(value.get("base"), key)}
    for tier in tiers:
        if not isinstance(tier, dict) or not (start := rates.count(tier.get("start"), 10**8)):
            raise InvalidError(f"a tier of {key} has no start")
        steps[start] = rates.amount(tier.get("price"), key)
    return steps


FORMAT = Format("genai-prices", "genai-prices' JSON", read)
