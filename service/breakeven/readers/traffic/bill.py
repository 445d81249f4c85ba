"""Today's bill: the catalog's price for each model of an export, scaled to the spend that it states."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from msgspec.structs import asdict, replace

from breakeven.capacity.workload import Trace, TracedWorkload
from breakeven.catalog.records import WorkloadRecord
from breakeven.codes import Code
from breakeven.cost.billing.prices import HostedPrice
from breakeven.readers.reading import ModelUsage, Reading
from breakeven.readers.traffic.origins import without_snapshot
from breakeven.readers.traffic.spend import USUAL_RATIOS, cost_per_request, paid_per_request, scaled
from breakeven.readers.traffic.typical import within_limits
from breakeven.values import Notice, some_of

_SAME_BILL_WITHIN = 5e-4
"""A spend this close to the list price differs by rounding, and the workload follows the catalog's price."""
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
# Price lists use Anthropic's aliases, such as claude-sonnet-4-0, where exports give claude-sonnet-4-20250514.
_ALIAS = re.compile(r"(claude-.*)-(?:0|latest)")
# Bedrock writes a region and a maker in front of a model, and a revision behind it.
_BEDROCK_AFFIXES = re.compile(r"^(?:(?:us|eu|apac|global)\.)?(?:[a-z]+\.(?=[a-z]))?|(?:-v[0-9])?:[0-9]$")

_Priced = tuple[ModelUsage, HostedPrice | None]
_Name = tuple[tuple[str, ...], tuple[str, ...]]


def with_current_prices(reading: Reading, prices: Sequence[HostedPrice]) -> Reading:
    """The reading with each workload's `current_price`, and warnings about the bill.

    It is a bare id where the catalog's price gives the stated spend, or none is stated. Otherwise it is
    that price scaled to the spend.
    """
    price_of, traces = cache(_PriceFinder(prices).find), {each.sha256: each for each in reading.traces}
    by_workload: dict[str | None, list[_Priced]] = defaultdict(list)
    for usage in reading.usage:
        by_workload[usage.workload_id].append((usage, price_of(usage.model, usage.provider)))
    items, stated = [], dict(reading.stated_defaults)
    at_list_prices: list[_Priced] = []
    scalings: list[str] = []
    for item in reading.items:
        assert isinstance(item, WorkloadRecord)
        priced = by_workload[item.id] or by_workload[None]
        price = priced[0][1] if len({price and price.id for _, price in priced}) == 1 else None
        if (paid := paid_per_request(priced)) is None:
            at_list_prices += by_workload[item.id]
            if price and by_workload[item.id]:
                item = replace(within_limits(item, price), current_price=price.id)
        else:
            item, scaling = _at_its_spend(within_limits(item, price) if price else item, price, paid, traces)
            stated[str(item.id)] |= {"spend"}
            scalings += scaling
        items.append(item)
    warnings = (*reading.warnings, *_price_warnings(at_list_prices), *_spend_warnings(scalings))
    return replace(reading, items=tuple(items), warnings=warnings, stated_defaults=stated)


def _at_its_spend(
    item: WorkloadRecord, price: HostedPrice | None, paid: float, traces: Mapping[str, Trace]
) -> tuple[WorkloadRecord, list[str]]:
    """The workload at a price that costs `paid` a request, and how that differs from the catalog's."""
    traffic = item.without_price()
    if item.trace:
        traffic = TracedWorkload(**asdict(traffic), requests=traces[item.trace.sha256])
    if price is None or not (listed := cost_per_request(price, traffic)):
        made_up = scaled(USUAL_RATIOS, paid / cost_per_request(USUAL_RATIOS, traffic), item)
        rates = f"{made_up.input_per_million:,.3g} in and {made_up.output_per_million:,.3g} out"
        return replace(item, current_price=made_up), [f"{item.name} pays {rates}, for a million tokens"]
    if price.currency == "USD" and abs(paid / listed - 1) <= _SAME_BILL_WITHIN:
        return replace(item, current_price=price.id), []
    scaling = f"{item.name} pays {paid / listed:.1%} of {price.id}"
    return replace(item, current_price=scaled(price, paid / listed, item)), [scaling]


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
        names = dict.fromkeys((_name(model), _name(without_snapshot(model))))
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


def _price_warnings(priced: Sequence[_Priced]) -> Iterator[Notice]:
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


def _spend_warnings(scalings: Sequence[str]) -> Iterator[Notice]:
    if scalings:
        detail = (
            f"Today's prices are set to give the export's spend in USD: {some_of(scalings)}. "
            "A stored workload keeps a price that you gave it."
        )
        yield Notice(code=Code.PRICE_SCALED_TO_SPEND, detail=detail)
