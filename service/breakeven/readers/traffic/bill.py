"""Today's bill: the catalog's price for each model of an export, and whether that gives the stated spend."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache

from msgspec.structs import replace

from breakeven.capacity.workload import Workload
from breakeven.codes import Code
from breakeven.cost.billing.prices import HostedPrice
from breakeven.cost.billing.terms import AskedApi, HostedTerms
from breakeven.cost.billing.tokens import as_billed_today, token_charges
from breakeven.readers.reading import ModelUsage, Reading
from breakeven.values import Notice, some_of

_MOST_APART = 0.02
# Those who sell their own closed models, at the list prices that resellers follow.
_MAKERS = ("openai", "anthropic", "google", "xai", "mistral", "deepseek", "cohere")
# Gateways' names for providers, by the catalog's.
_SYNONYMS = {
    "aws": "(?:aws|amazon)?bedrock(?:converse)?",
    "google": "gemini|vertex(?:ai)?(?:beta)?|google.*",
    "azure": "azure.*",
    "together": "togetherai",
    "fireworks": "fireworksai",
    "mistral": "mistralai",
}
_DATE = re.compile(r"[-@](?:20[0-9]{2}-?[01][0-9]-?[0-3][0-9]|latest)\b")
# Price lists use Anthropic's aliases, such as claude-sonnet-4-0, where exports give claude-sonnet-4-20250514.
_ALIAS = re.compile(r"(claude-.*)-(?:0|latest)")
# Bedrock writes a region and a maker in front of a model, and a revision behind it.
_BEDROCK_AFFIXES = re.compile(r"^(?:(?:us|eu|apac|global)\.)?(?:[a-z]+\.(?=[a-z]))?|(?:-v[0-9])?:[0-9]$")

_Name = tuple[tuple[str, ...], tuple[str, ...]]


def with_current_prices(reading: Reading, prices: Sequence[HostedPrice]) -> Reading:
    """The reading with each grouped workload's `current_price`, as a bare id, and warnings about the bill."""
    price_of = cache(_PriceFinder(prices).find)
    priced = [(usage, price_of(usage.model, usage.provider)) for usage in reading.usage]
    found: dict[str | None, set[str | None]] = defaultdict(set)
    for usage, price in priced:
        found[usage.workload_id].add(price.id if price else None)
    items = tuple(
        replace(item, current_price=next(iter(found[item.id]))) if len(found[item.id]) == 1 else item
        for item in reading.items
    )
    of_workloads = [(usage, price) for usage, price in priced if usage.workload_id]
    warnings = (*_price_warnings(of_workloads), *_spend_warnings(priced))
    return replace(reading, items=items, warnings=(*reading.warnings, *warnings))


class _PriceFinder:
    """A wrong price is worse than none, so an open model that many sell needs its provider named."""

    def __init__(self, prices: Sequence[HostedPrice]) -> None:
        self._by_name: dict[_Name, list[HostedPrice]] = defaultdict(list)
        ordered = sorted(prices, key=lambda price: (price.region is not None, len(price.id or ""), price.id))
        for price in ordered:
            self._by_name[_name(price.provider_model or price.id or "")].append(price)
        for price in ordered:
            if alias := _ALIAS.fullmatch(price.provider_model or ""):
                self._by_name[_name(alias[1])].append(price)

    def find(self, model: str | None, provider: str | None) -> HostedPrice | None:
        if model is None:
            return None
        # A snapshot may have a price of its own. Otherwise it costs what its model does.
        names = dict.fromkeys((_name(model), _name(_DATE.sub("", model.lower()))))
        candidates = [price for name in names for price in self._by_name.get(name, ())]
        seller = _provider(provider or model.partition("/")[0])
        if own := [price for price in candidates if _provider(price.provider) == seller]:
            return own[0]
        closed = [] if any(price.model for price in candidates) else candidates
        for maker in _MAKERS:
            if listed_by_maker := [price for price in closed if _provider(price.provider) == maker]:
                return listed_by_maker[0]
        has_one_seller = len({_provider(price.provider) for price in candidates}) == 1
        return candidates[0] if has_one_seller and provider is None else None


def _name(model: str) -> _Name:
    """A model's words in any order and its numbers in theirs, so `claude-4.5-sonnet` is
    `claude-sonnet-4-5`."""
    parts = re.findall("[a-z0-9]+", _BEDROCK_AFFIXES.sub("", model.lower().rpartition("/")[2]))
    return tuple(sorted(part for part in parts if not part.isdigit())), tuple(filter(str.isdigit, parts))


def _provider(name: str | None) -> str:
    plain = re.sub("[^a-z0-9]", "", (name or "").lower())
    return next((ours for ours, theirs in _SYNONYMS.items() if re.fullmatch(theirs, plain)), plain)


def _price_warnings(priced: Sequence[tuple[ModelUsage, HostedPrice | None]]) -> Iterator[Notice]:
    if unpriced := sorted({usage.model or "rows with no model" for usage, price in priced if price is None}):
        detail = (
            f"No one hosted price matches {some_of(unpriced)}. Import its price or name the provider, and "
            "import again; or set the workload's current price."
        )
        yield Notice(code=Code.MODEL_NOT_PRICED, detail=detail, field="provider")
    resold = {
        f"{usage.model} at {usage.provider} as {price.id}"
        for usage, price in priced
        if price and usage.provider and _provider(usage.provider) != _provider(price.provider)
    }
    if resold:
        detail = f"The catalog lacks the seller's price, so the maker's is used: {some_of(sorted(resold))}."
        yield Notice(code=Code.PRICE_BASIS_INFERRED, detail=detail)
    tiers = {
        f"{usage.model}, {usage.tier}"
        for usage, price in priced
        if price and usage.tier not in (None, "batch")
    }
    if tiers:
        detail = (
            f"The current price is the standard one, which these tiers do not pay: {some_of(sorted(tiers))}."
        )
        yield Notice(code=Code.PRICE_BASIS_INFERRED, detail=detail)


def _spend_warnings(priced: Sequence[tuple[ModelUsage, HostedPrice | None]]) -> Iterator[Notice]:
    stated: dict[str, float] = defaultdict(float)
    ours: dict[str, float] = defaultdict(float)
    for usage, price in priced:
        if usage.billed and price and price.currency == "USD":
            stated[str(price.id)] += usage.spend
            ours[str(price.id)] += _cost(price, usage.billed)
    apart = [
        f"{stated[id]:,.6g} against {ours[id]:,.6g} at {id} ({ours[id] / stated[id] - 1:+.0%})"
        for id in sorted(stated, key=lambda id: -abs(ours[id] - stated[id]))
        if abs(ours[id] - stated[id]) > _MOST_APART * stated[id]
    ]
    if apart:
        detail = (
            f"The export's spend in USD is not what today's prices give for the same rows: {some_of(apart)}. "
            "Look for a discount, a change of price, or fees beside the tokens, and correct the price."
        )
        yield Notice(code=Code.SPEND_DISAGREES, detail=detail)


def _cost(price: HostedPrice, month: Workload) -> float:
    hosted = AskedApi(as_billed_today(price, month), HostedTerms())
    return sum(
        float(charge.unit_price) * quantity
        for charge, quantity in token_charges(hosted, month, "", Decimal(1))
    )
