"""Damage to a price list may cost a price, with a reason, but never gives a wrong or a free one."""

import pytest

from tests.readers.damage import as_text, imported, read_or_none, with_each_number_spoiled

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
FILES = DOCUMENTS | TABLES
MAIN_PRICES = ("input_per_million", "output_per_million", "price_per_hour", "upfront_price", "purchase_price")


def collection_of(name):
    return "hosted-prices" if name in (*DOCUMENTS, "hosted") else "hardware-prices"


def main_prices(price):
    return tuple(getattr(price, field, None) for field in MAIN_PRICES)


def by_entry(reading):
    return {(price.id, price.valid_from): main_prices(price) for price in reading.items}


@pytest.mark.parametrize("name", FILES)
def test_a_spoiled_number_changes_no_price_unless_a_row_is_reported_as_skipped(name):
    intact = imported(collection_of(name), as_text(FILES[name]), price_per="server")
    assert intact.skipped == ()
    noticed = 0
    for text in with_each_number_spoiled(FILES[name]):
        reading = read_or_none(collection_of(name), text, price_per="server")
        if reading and not reading.skipped:
            assert by_entry(reading) == by_entry(intact), text
        else:
            noticed += 1
    assert noticed


@pytest.mark.parametrize("name", ["litellm", "rented"])
def test_a_spoiled_entry_leaves_the_others_as_they_were(name):
    intact = imported(collection_of(name), as_text(FILES[name]), price_per="server")
    for text in with_each_number_spoiled(FILES[name]):
        reading = imported(collection_of(name), text, price_per="server")
        assert len(reading.skipped) <= 1
        assert by_entry(reading).items() <= by_entry(intact).items(), text
