"""Whatever is done to a price list, it gives valid records or a refusal."""

import json
import random
from contextlib import suppress

import pytest

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers import read
from breakeven.readers.reading import ImportOptions
from tests.readers.prices.reading import DAY

_TIERED = {"base": 1, "tiers": [{"start": 1000, "price": 2}]}
_SET = {"input_mtok": _TIERED, "output_mtok": 2, "cache_read_mtok": 0.1, "output_reasoning_mtok": 3}
_PER_TOKEN = {"input_cost_per_token": 1e-06, "output_cost_per_token": 2e-06}
_GENAI_MODEL = {
    "id": "m",
    "context_window": 8000,
    "prices": [
        {"prices": _SET},
        {"constraint": {"start_date": "2026-01-01"}, "prices": _SET},
        {"constraint": {"start_time": "01:00:00Z", "end_time": "02:00:00Z"}, "prices": _SET},
    ],
    "price_variants": [{"when": {"processing": "batch"}, "prices": {"input_mtok": 0.5, "output_mtok": 1}}],
}
_OVERRIDES = [{"min_prompt_tokens": 1000, "prompt": "0.2"}, {"utc_start": 1, "completion": "0.3"}]
_PRICING = {"prompt": "0.1", "completion": "0.2", "input_cache_write": "0.01", "overrides": _OVERRIDES}
DOCUMENTS = {
    "genai-prices": [{"id": "acme", "models": [_GENAI_MODEL]}],
    "openrouter": {"data": [{"id": "google/m", "expiration_date": "2027-01-01", "pricing": _PRICING}]},
    "litellm": {
        "a": {"litellm_provider": "acme", "mode": "chat", "deprecation_date": "2027-01-01", **_PER_TOKEN},
        "b": {"input_cost_per_token_above_8k_tokens": 3e-06, "max_input_tokens": 9, **_PER_TOKEN},
        "c": {"litellm_provider": "acme", "tiered_pricing": [{"range": [0, 10], **_PER_TOKEN}]},
    },
}
TABLES = {
    "hosted": "Provider,Model,Input $/1M,Output $/1M,Batch input /1M,Batch output /1M,Above,"
    "Currency,Unit,Date,Expires,RPM,per_1k_requests,batch_discount\n"
    "a,m,1,2,0.5,1,,USD,,2026-01-01,2998-01-01,5,1,\n"
    "a,m,2,4,,,1000,USD,,2026-01-01,,,,0.5",
    "rented": "Provider,GPU,GPUs,SKU,Billing,Term (months),Upfront (per server),$/hr,$/month,"
    "Spot $/GPU-hr,Unit\n"
    "a,L4,1,s,on-demand,,,1,730,0.5,\na,L4,4,t,,,,4,,,\na,L4,8,u,reserved,12,900,6,,,per server",
    "owned": "gpu,gpus,purchase_price,life_months,resale_value,support_per_month,power_kw,pue,"
    "energy_price_per_kwh,idle_power_share\nL4,2,9000,36,900,20,0.5,1.2,0.1,0.3",
    "skypilot": "InstanceType,AcceleratorName,AcceleratorCount,Price,SpotPrice,Region,AvailabilityZone\n"
    "one,L4,1,2,1,north,a\none,L4,1,2,1.5,north,b",
}
VALUES = [
    None,
    True,
    0,
    -1,
    1e-300,
    1e300,
    10**40,
    float("nan"),
    float("inf"),
    "",
    "x" * 400,
    "\ud800",
    "1e999",
]
VALUES += [[], {}, [[]], [None], [{}], {"base": []}, {"start_date": 1}, "0001-01-01", "9999-12-31"]
CELLS = [
    "",
    "0",
    "-1",
    "1e999",
    "1e-999",
    "1e12",
    "9" * 70,
    "x" * 400,
    "0x L4",
    "9999x H100",
    "€1",
    "¥1",
    "$1k",
]
CELLS += [
    "5%",
    "0 months",
    "999 years",
    "owned",
    "spot",
    "reserved",
    "per term",
    "2/s",
    "2999-12-31",
    "²",
    "٣",
]
OPTIONS = [{}, {"valid_from": DAY, "provider": "_"}, {"gpus": 1024, "price_per": "gpu", "billing": "owned"}]
OPTIONS += [{"price_period": "term", "token_unit": "token", "price_per": "server", "id": "x"}]


def _read(collection, text, rng):
    """The dispatcher checks the bounds of what it returns, so only other exceptions can fail."""
    with suppress(InvalidError, TooLargeError):
        return read(collection, [text.encode()], ImportOptions(**rng.choice(OPTIONS)))


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _slots(value[key])


@pytest.mark.parametrize("name", DOCUMENTS)
def test_mutated_json_is_read_or_refused(name):
    rng = random.Random(name)
    readings = []
    for _ in range(300):
        document = json.loads(json.dumps(DOCUMENTS[name]))
        for parent, key in rng.sample(list(_slots(document)), rng.randint(1, 2)):
            parent[key] = rng.choice(VALUES)
        readings.append(_read("hosted-prices", json.dumps(document), rng))
    assert any(readings)
    assert all(price.input_per_million > 0 for reading in filter(None, readings) for price in reading.items)


@pytest.mark.parametrize("name", TABLES)
def test_a_mutated_table_is_read_or_refused(name):
    rng = random.Random(name)
    collection = "hosted-prices" if name == "hosted" else "hardware-prices"
    readings = []
    for _ in range(300):
        rows = [line.split(",") for line in TABLES[name].splitlines()]
        for _ in range(rng.randint(1, 3)):
            row = rng.choice(rows)
            row[rng.randrange(len(row))] = rng.choice(CELLS + rows[0])
        readings.append(_read(collection, "\n".join(map(",".join, rows)), rng))
    assert any(readings)
