"""Write the starter set's hosted prices from the installed genai-prices package.

Run `python -m tests.support.starter_hosted_prices DATE`, with the date on which that version was released.
"""

import dataclasses
import json
import re
import sys
from collections.abc import Iterator
from datetime import date
from functools import cache
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
from genai_prices.data import providers
from genai_prices.types import ModelPrice

from breakeven.catalog import starter
from breakeven.cost.billing.prices import HostedPrice
from breakeven.readers.options import HostedPriceOptions
from breakeven.readers.prices import read_hosted
from breakeven.readers.upload import Upload
from breakeven.schemas import encode

FILE = Path(starter.__file__).with_name("hosted-prices.toml")

# The makers' current general-purpose text models, beside every host of a starter model.
_MAKERS = {
    "anthropic": r"claude-(haiku|sonnet|opus|fable)-(4-[5-9]|[5-9](-\d)?)",
    "openai": r"gpt-4o(-mini)?|gpt-(4\.1|[5-9](\.\d)?)(-(mini|nano|pro|luna|sol|terra|astra))?|o3|o4-mini",
    "google": r"gemini-(2\.5|[3-9](\.\d)?)-(pro|flash|flash-lite|argon|carbon|hydrogen|neon)(-preview)?",
    "x-ai": r"grok-[4-9]\.\d+",
    "mistral": r"mistral-(large|medium|small)-(\d(-\d)?|2[5-9]\d\d)",
    "deepseek": r"deepseek-(flash|v[4-9]-(flash|pro))",
}
# genai-prices has no such rules. These are LiteLLM 1.114.2's prompt_cache_min_tokens and max_input_tokens,
# except OpenAI's minimum, which is from its guide to prompt caching. The first pattern that fits an id holds.
_RULES = {
    "min_cache_tokens": {
        r"anthropic_claude-(haiku-4-5|opus-4-[56])": 4096,
        r"anthropic_claude-opus-4-7": 2048,
        r"anthropic_claude-(opus-4-8|sonnet-(4-[56]|5))": 1024,
        r"anthropic_claude-(fable-5(-[12])?|opus-5(-5)?|(haiku|sonnet)-5-5)": 512,
        r"google_gemini-2\.5-pro": 2048,
        r"google_gemini-(3\.1-pro-preview|3\.[5-8]-flash|4-\w+)": 4096,
        r"openai_.*": 1024,
    },
    "max_input_tokens": {
        r"openai_gpt-(5(\.[12])?|5(\.4)?-(mini|nano)|5\.2-pro)": 272_000,
        r"openai_gpt-(5\.6|6(\.[12])?)-(astra|luna|sol|terra)": 922_000,
        r"google_gemini-(2\.5-pro|3\.1-pro-preview)": 1_048_576,
    },
}
_fields = cache(msgspec.structs.fields)
_GROUP_FIELDS = ("provider", "valid_from")


def published_json() -> bytes:
    """The package's data in the form in which its project publishes it."""
    return encode([{"id": each.id, "models": _plain(each.models)} for each in providers])


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, ModelPrice) or dataclasses.is_dataclass(value):
        return {name: _plain(each) for name, each in vars(value).items() if each is not None}
    return value


def selection(released: date) -> Iterator[HostedPrice]:
    """The prices in force on the day of the release, and the changes announced by then."""
    options = HostedPriceOptions(valid_from=released)
    deprecated = {(each.id, model.id) for each in providers for model in each.models if model.deprecated}
    for price in read_hosted([Upload(published_json(), options)]).items:
        assert isinstance(price, HostedPrice)
        is_makers = re.fullmatch(_MAKERS.get(price.provider or "", "$^"), price.provider_model or "")
        # OpenRouter's names start with the maker's. genai-prices also lists them without, at old prices.
        is_alias = price.provider == "openrouter" and "/" not in (price.provider_model or "")
        is_sold = not is_alias and (price.provider, price.provider_model) not in deprecated
        if is_sold and (price.model or is_makers):
            yield _with_rules(price)


def _with_rules(price: HostedPrice) -> HostedPrice:
    rules = {
        field: next((tokens for ids, tokens in by_id.items() if re.fullmatch(ids, str(price.id))), None)
        for field, by_id in _RULES.items()
    }
    if price.cache_read_per_million is None:
        del rules["min_cache_tokens"]
    return msgspec.structs.replace(price, **rules)


def _each_host_once(prices: list[HostedPrice]) -> list[HostedPrice]:
    """Drop a host's price through Hugging Face where it has its own, or it takes two places in a search."""
    routed = {(f"huggingface_{price.provider}", price.model) for price in prices}
    return [price for price in prices if (str(price.provider).removesuffix("-ai"), price.model) not in routed]


def render(released: date) -> str:
    source = f"genai-prices {version('genai-prices')}, github.com/pydantic/genai-prices (MIT)"
    lines = [
        "# USD per million tokens. Written by tests/support/starter_hosted_prices.py: do not edit.",
        "# min_cache_tokens and max_input_tokens are from LiteLLM's list (MIT) and from OpenAI's docs.",
    ]
    prices = sorted(
        _each_host_once(list(selection(released))),
        key=lambda price: (price.valid_from, price.provider, price.id),
    )
    for (provider, day), group in groupby(prices, lambda price: (price.provider, price.valid_from)):
        lines += ["", "[[group]]", f'provider = "{provider}"', f"valid_from = {day}"]
        lines += [f'source = "{source}"', f"source_date = {released}", "", "[group.records]"]
        lines += [f'"{price.id}" = {_toml(price)}' for price in group]
    return "\n".join(lines) + "\n"


def _toml(value: Any) -> str:
    if isinstance(value, msgspec.Struct):
        shared = ("id", "source", "currency", *_GROUP_FIELDS)
        fields = {
            field.name: own
            for field in _fields(type(value))
            if (own := getattr(value, field.name)) != field.default and field.name not in shared
        }
        return "{ " + ", ".join(f"{name} = {_toml(each)}" for name, each in fields.items()) + " }"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value) if isinstance(value, str | bool) else str(value)


if __name__ == "__main__":
    FILE.write_text(render(date.fromisoformat(sys.argv[1])), encoding="utf-8")
