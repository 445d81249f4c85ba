"""Write the starter set's hosted prices, from the installed genai-prices package and LiteLLM's wheel.

    pip download --no-deps litellm==1.115.1
    python -m tests.support.starter_hosted_prices litellm-1.115.1-*.whl RELEASED READ_ON

RELEASED is the day on which that genai-prices was released, and READ_ON that of the download.
Both lists go through the service's own readers. An offer takes its rates from genai-prices if that has it.
LiteLLM adds what genai-prices lacks: the days of withdrawal, batch rates, limits, and further hosts.
"""

import dataclasses
import json
import re
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from functools import cache
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
from genai_prices.data import providers
from genai_prices.types import ModelPrice
from msgspec.structs import replace

from breakeven.catalog import starter
from breakeven.catalog.names import model_id
from breakeven.cost.billing.prices import HostedPrice
from breakeven.readers.options import HostedPriceOptions
from breakeven.readers.prices import read_hosted
from breakeven.readers.prices.price_list import price_id
from breakeven.readers.upload import Upload
from breakeven.schemas import encode

FILE = starter.FOLDER / "hosted-prices.toml"

FIRST_DAY = date(2026, 12, 16)
"""Every starter price is in force from this day, so that a question with a date keeps its answer."""

# The makers' text and embedding models that turn up in usage exports, beside every host of a starter model.
_MAKERS = {
    "anthropic": r"claude-((haiku|sonnet|opus|fable)-[4-9](-\d)?|3(-\d)?-(haiku|sonnet|opus)(-latest)?)",
    "openai": r"gpt-3\.5-turbo|gpt-4(-turbo)?|gpt-4o(-mini|-2024-05-13)?|o[134](-mini|-pro)?"
    r"|text-embedding-.*|gpt-(4\.1|[5-9](\.\d)?)(-(mini|nano|pro|luna|sol|terra|astra))?",
    "google": r"gemini-(1\.5|2\.[05]|[3-9](\.\d)?)-(pro|flash|flash-lite|argon|carbon|hydrogen|neon)"
    r"(-preview)?|gemini-embedding-.*",
    "x-ai": r"grok-[4-9]\.\d+",
    "mistral": r"mistral-(large|medium|small)-(\d(-\d)?|2[5-9]\d\d)",
    "deepseek": r"deepseek-(chat|reasoner|flash|v[4-9]-(flash|pro))",
}
_OPENAI_MIN_CACHE_TOKENS = 1024
"""From OpenAI's guide to prompt caching. Neither list has it."""

# LiteLLM's names for providers, by ours. The others are spelled alike.
_PROVIDERS = {
    "aws": "bedrock|bedrock_converse",
    "azure": "azure_ai",
    "fireworks": "fireworks_ai",
    "github-copilot": "github_copilot",
    "google": "gemini|vertex_ai-(llama|openai|qwen|deepseek|zai)_models",
    "moonshotai": "moonshot",
    "together": "together_ai",
    "x-ai": "xai",
}
# An offer that only LiteLLM lists is taken from these hosts alone. Many of its others are resellers, or have
# closed, and a price that nobody honours would win every search.
_ESTABLISHED_HOSTS = {
    *("aws", "azure", "baseten", "dashscope", "deepinfra", "fireworks", "friendliai", "gmi", "google"),
    *("nebius", "novita", "oci", "replicate", "sambanova", "together", "wandb", "watsonx"),
}
# LiteLLM cites these general pages for models that its newer entries' sources, the hosts' own lists, lack.
_OUTDATED_PAGES = r"https://(nebius\.com/prices|fireworks\.ai/pricing).*"
_AWS_REGION = re.compile(r"(us|eu|apac|global)\..*|.*\b[a-z]{2}(-gov)?-[a-z]+-\d/.*")
_ROUTE = "huggingface_"

_MOST_APART = Decimal("1.5")
_GROUP_FIELDS = ("valid_from", "provider", "source", "source_date")
_fields = cache(msgspec.structs.fields)


def published_json() -> bytes:
    """The package's data in the form in which its project publishes it."""
    return encode([{"id": each.id, "models": _plain(each.models)} for each in providers])


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, ModelPrice) or dataclasses.is_dataclass(value):
        return {name: _plain(each) for name, each in vars(value).items() if each is not None}
    return value


def _read(content: bytes) -> list[HostedPrice]:
    """The prices in force on the first day, and the changes announced for later."""
    return list(read_hosted([Upload(content, HostedPriceOptions(valid_from=FIRST_DAY))]).items)


def from_genai_prices(released: date) -> Iterator[HostedPrice]:
    source = f"genai-prices {version('genai-prices')}, github.com/pydantic/genai-prices (MIT)"
    for price in _read(published_json()):
        is_makers = re.fullmatch(_MAKERS.get(price.provider, "$^"), price.provider_model)
        # OpenRouter's names start with the maker's. genai-prices also lists them without, at old prices.
        is_alias = price.provider == "openrouter" and "/" not in price.provider_model
        is_copied = "from OpenRouter" in (price.notes or "")
        # DeepSeek answers to an old name with its newest model, so none of its offers is of an older one.
        is_open = price.provider != "deepseek" and model_id(price.provider_model)
        if (is_makers or is_open) and not (is_alias or is_copied):
            yield replace(price, model=price.model if is_open else None, source=source, source_date=released)


def from_litellm(entries: dict[str, Any], release: str, read_on: date) -> list[tuple[HostedPrice, bool]]:
    """Each price under our name for its provider, and whether it may stand without a second source."""
    source = f"LiteLLM {release}, github.com/BerriAI/litellm (MIT)"
    cited = {
        key: entry
        for key, entry in entries.items()
        if "source" in entry and not re.fullmatch(_OUTDATED_PAGES, entry["source"])
    }
    is_cited = {price.id for price in _read(encode(cited))} if cited else set()
    prices = []
    for price in _read(encode(entries)):
        if price.provider is None or _AWS_REGION.fullmatch(price.provider_model):
            continue
        names = (ours for ours, theirs in _PROVIDERS.items() if re.fullmatch(theirs, price.provider))
        name = re.sub(r"^(vertex_ai|accounts/fireworks/\w+)/", "", price.provider_model)
        ours = replace(price, provider=next(names, price.provider), provider_model=name)
        is_vouched = price.id in is_cited or price.withdrawn_on is not None
        prices.append((replace(ours, id=price_id(ours), source=source, source_date=read_on), is_vouched))
    return prices


def merged(first: list[HostedPrice], litellm: list[tuple[HostedPrice, bool]]) -> list[HostedPrice]:
    """genai-prices' offers, completed from LiteLLM's, and then those that only LiteLLM has."""
    second: dict[tuple[str, str], HostedPrice] = {}
    of_hosts: dict[tuple[str, str | None], list[HostedPrice]] = defaultdict(list)
    for price, is_vouched in litellm:
        if price.valid_from == FIRST_DAY:
            second.setdefault(_offer(price), price)
            if is_vouched and price.model:
                of_hosts[_host(price), price.model].append(price)
    prices = []
    for _, entries in groupby(sorted(first, key=lambda p: (p.id, p.valid_from)), lambda price: price.id):
        timeline = list(entries)
        if other := second.get(_offer(timeline[0])):
            prices += _reconciled(timeline, other)
        else:
            withdrawn_on = _last_day(of_hosts[_host(timeline[0]), timeline[0].model])
            prices += [replace(price, withdrawn_on=withdrawn_on) for price in timeline]
    prices = _without_repeated_routes([_with_openais_rule(price) for price in prices])
    listed = {_offer(price) for price in first}
    sold = {_deal(price) for price in prices}
    for price, is_vouched in litellm:
        is_wanted = is_vouched and price.model and price.provider in _ESTABLISHED_HOSTS
        if is_wanted and _offer(price) not in listed and _deal(price) not in sold:
            prices.append(price)
            sold.add(_deal(price))
    return [_with_its_models_context(price) for price in prices]


def _reconciled(timeline: list[HostedPrice], other: HostedPrice) -> list[HostedPrice]:
    """One offer's entries in genai-prices, given what LiteLLM has for the same provider and model id."""
    first = timeline[0]
    if not _is_disputed(first, other):
        return [_completed(price, other) for price in timeline]
    if not other.is_sold_on(FIRST_DAY):
        # genai-prices gives a withdrawn model the rates of its successor, or has stopped following it.
        return [replace(other, id=first.id, provider_model=first.provider_model, model=first.model)]
    note = (
        f"LiteLLM has {other.input_per_million} in and {other.output_per_million} out. The two sources are "
        "over a half apart, so no search offers it."
    )
    return [
        replace(price, model=None, withdrawn_on=other.withdrawn_on, notes=_joined(price.notes, note))
        for price in timeline
    ]


def _is_disputed(one: HostedPrice, other: HostedPrice) -> bool:
    return any(max(pair) > _MOST_APART * min(pair) for pair in zip(_rates(one), _rates(other), strict=True))


def _completed(price: HostedPrice, other: HostedPrice) -> HostedPrice:
    """A rate is taken over only beside equal ones, but a discount or a limit holds at any."""
    fields = ["withdrawn_on", "batch_discount", "min_cache_tokens"]
    if _rates(price) == _rates(other):
        fields += ["cache_read_per_million"]
        fields += ["batch_cache_read_per_million"] if price.batch_discount is None else []
    if price.max_context_tokens is None:
        fields += ["max_context_tokens", "max_input_tokens"]
    elif price.model is None and (other.max_input_tokens or 0) < price.max_context_tokens:
        fields += ["max_input_tokens"]
    gained = {field: getattr(other, field) for field in fields if getattr(price, field) is None}
    return replace(price, **gained)


def _last_day(offers: list[HostedPrice]) -> date | None:
    """The day on which a host withdraws the last of its offers of one model, if it withdraws them all."""
    days = [price.withdrawn_on for price in offers]
    return max(days) if days and all(days) else None


def _with_openais_rule(price: HostedPrice) -> HostedPrice:
    is_cached = price.provider == "openai" and price.cache_read_per_million
    return replace(price, min_cache_tokens=_OPENAI_MIN_CACHE_TOKENS) if is_cached else price


def _with_its_models_context(price: HostedPrice) -> HostedPrice:
    """Where neither list has a limit, the model's own holds. Hosts often stretch Qwen's with YaRN."""
    if (
        not price.model
        or price.model.startswith("qwen")
        or price.max_context_tokens
        or price.max_input_tokens
    ):
        return price
    [model] = (each for each in starter.records_of("models") if each.id == price.model)
    return replace(price, max_context_tokens=model.max_context_tokens)


def _without_repeated_routes(prices: list[HostedPrice]) -> list[HostedPrice]:
    """Drop an offer through Hugging Face that its host also makes itself, at the same price."""
    direct = {_deal(price) for price in prices if not price.provider.startswith(_ROUTE)}
    return [price for price in prices if not (price.provider.startswith(_ROUTE) and _deal(price) in direct)]


def _offer(price: HostedPrice) -> tuple[str, str]:
    """The provider and the model's id, which the two lists punctuate differently."""
    return price.provider, re.sub("[^a-z0-9]", "", price.provider_model.rpartition("/")[2].lower())


def _host(price: HostedPrice) -> str:
    return price.provider.removeprefix(_ROUTE).removesuffix("-ai")


def _rates(price: HostedPrice) -> tuple[Decimal, Decimal]:
    return price.input_per_million, price.output_per_million


def _deal(price: HostedPrice) -> tuple[Any, ...]:
    """What a buyer gets, by whichever route."""
    return _host(price), price.model, _rates(price)


def _joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))


def render(prices: Iterable[HostedPrice]) -> str:
    lines = [
        "# USD per million tokens. Written by tests/support/starter_hosted_prices.py: do not edit.",
        "# Under genai-prices, withdrawn_on and some batch rates and limits are from LiteLLM (MIT).",
    ]
    ordered = sorted(prices, key=lambda price: (*_group_of(price), price.id))
    for values, group in groupby(ordered, _group_of):
        lines += ["", "[[group]]"]
        lines += [f"{field} = {_toml(value)}" for field, value in zip(_GROUP_FIELDS, values, strict=True)]
        lines += ["", "[group.records]", *(f'"{price.id}" = {_toml(price)}' for price in group)]
    return "\n".join(lines) + "\n"


def _group_of(price: HostedPrice) -> tuple[Any, ...]:
    return tuple(getattr(price, field) for field in _GROUP_FIELDS)


def _toml(value: Any) -> str:
    if isinstance(value, msgspec.Struct):
        shared = ("id", "currency", *_GROUP_FIELDS)
        fields = {
            field.name: own
            for field in _fields(type(value))
            if (own := getattr(value, field.name)) != field.default and field.name not in shared
        }
        return "{ " + ", ".join(f"{name} = {_toml(each)}" for name, each in fields.items()) + " }"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value) if isinstance(value, str | bool) else str(value)


def main(wheel: Path, released: date, read_on: date) -> None:
    with zipfile.ZipFile(wheel) as files:
        entries = json.loads(files.read("litellm/model_prices_and_context_window_backup.json"))
    litellm = from_litellm(entries, wheel.name.split("-")[1], read_on)
    FILE.write_text(render(merged(list(from_genai_prices(released)), litellm)), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(date.fromisoformat, sys.argv[2:4]))
