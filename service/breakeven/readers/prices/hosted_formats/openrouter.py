"""The reply of OpenRouter's /api/v1/models: `{data: [...]}`, priced in USD per token, as strings."""

from typing import Any

from breakeven.catalog.names import model_id
from breakeven.errors import InvalidError
from breakeven.readers.files.titles import key
from breakeven.readers.formats import Format
from breakeven.readers.options import HostedPriceOptions
from breakeven.readers.prices import rates
from breakeven.readers.prices.price_list import PriceList
from breakeven.readers.prices.rates import Rates
from breakeven.readers.upload import Upload

_KEYS = {
    rates.INPUT: "prompt",
    rates.OUTPUT: "completion",
    rates.CACHE_READ: "input_cache_read",
    rates.CACHE_WRITE: "input_cache_write",
    rates.CACHE_WRITE_1H: "input_cache_write_1h",
}
_HOURS = {"utc_start", "utc_end", "utc_days"}
_MAX_OVERRIDES = 100


def read(upload: Upload[HostedPriceOptions]) -> PriceList | None:
    models: list[Any] = []
    for document in upload.documents(exact=True):
        data = document.value.get("data", document.value) if isinstance(document.value, dict) else None
        models += data if isinstance(data, list) else [data]
    if not any("prompt" in _pricing(model) for model in models):
        return None
    prices = PriceList(upload.options, upload.allowances)
    for model in models:
        where = f"{upload.prefix}model {rates.quoted(model.get('id') if isinstance(model, dict) else None)}"
        with prices.at(where):
            _add(model, prices, where)
    return prices


def _pricing(model: Any) -> dict[str, Any]:
    pricing = model.get("pricing") if isinstance(model, dict) else None
    return pricing if isinstance(pricing, dict) else {}


def _add(model: Any, prices: PriceList, where: str) -> None:
    if not (pricing := _pricing(model)):
        raise InvalidError("has no pricing, and unknown is not free")
    name = rates.label(model.get("id"), "id")
    if str(pricing.get("prompt")).startswith("-"):
        raise InvalidError("has no fixed price: it depends on the model that a request is routed to")
    by_threshold, hours = _by_threshold(pricing, prices, where)
    if name.lstrip("~").startswith("google/"):
        _add_input_to_cache_writes(by_threshold)
    reasoning = rates.rates_in(pricing, {"rate": "internal_reasoning"}, rates.MILLION).get("rate")
    fields: dict[str, Any] = {
        "provider": "openrouter",
        "provider_model": name,
        "model": model_id(name),
        "withdrawn_on": rates.withdrawal(prices, where, model.get("expiration_date"), "expiration_date"),
        "per_1k_requests": rates.rates_in(pricing, {"fee": "request"}, 1000).get("fee") or None,
        "max_context_tokens": rates.count(model.get("context_length"), 10**10),
        "source": "OpenRouter's model list",
        "notes": rates.notes(hours, rates.reasoning_caveat(prices, where, by_threshold[0], reasoning)),
    }
    if _has_no_output(model):
        price = rates.price_without_output(by_threshold[0], {}, **fields)
    else:
        price = rates.hosted_price(by_threshold, **fields)
    rates.add_listed(prices, where, price)


def _has_no_output(model: dict[str, Any]) -> bool:
    match model:
        case {"architecture": {"output_modalities": [str(modality)]}}:
            return key(modality) in ("embeddings", "rerank")
    return False


def _by_threshold(pricing: dict[str, Any], prices: PriceList, where: str) -> tuple[dict[int, Rates], str]:
    """An override applies to long prompts or at some hours, and inherits the rates that it leaves out."""
    overrides = pricing.get("overrides") or []
    if not isinstance(overrides, list) or len(overrides) > _MAX_OVERRIDES:
        raise InvalidError(f"overrides is not a list of up to {_MAX_OVERRIDES}")
    base = rates.rates_in(pricing, _KEYS, rates.MILLION)
    by_hour = [base]
    tiers: dict[int, Rates] = {}
    for override in overrides:
        keys = override.keys() if isinstance(override, dict) else set()
        timed, sized = bool(_HOURS & keys), "min_prompt_tokens" in keys
        if timed and not sized:
            by_hour.append(base | rates.rates_in(override, _KEYS, rates.MILLION))
        elif sized and not timed and (threshold := rates.count(override["min_prompt_tokens"], 10**8)):
            tiers[threshold] = tiers.get(threshold, {}) | rates.rates_in(override, _KEYS, rates.MILLION)
        else:
            raise InvalidError("has an override that is neither for long prompts nor for some hours")
    dearest, note = rates.dearest_hours(prices, where, by_hour)
    return {0: by_hour[dearest], **tiers}, note


def _add_input_to_cache_writes(by_threshold: dict[int, Rates]) -> None:
    """For Gemini the listed write rate is for storage alone, and the input rate is charged on top."""
    listed: Rates = {}
    for threshold in sorted(by_threshold):
        listed |= by_threshold[threshold]
        if 0 < listed.get(rates.CACHE_WRITE, 0) < listed.get(rates.INPUT, 0):
            by_threshold[threshold][rates.CACHE_WRITE] = listed[rates.CACHE_WRITE] + listed[rates.INPUT]


FORMAT = Format("openrouter", "OpenRouter's JSON", read)
