from datetime import date
from decimal import Decimal

import pytest

from breakeven.errors import InvalidError
from tests.readers.prices.reading import codes, figures, hosted, only, token_rates


def entry(**fields):
    return {
        "litellm_provider": "acme",
        "input_cost_per_token": 1.1e-07,
        "output_cost_per_token": 2.9e-06,
    } | fields


def test_floats_per_token_become_exact_prices_per_million():
    price = only(
        hosted({"acme/org/gpt-oss-20b": entry(cache_creation_input_token_cost=1.0399999999999998e-06)})
    )
    assert token_rates(price) == ("0.11", "2.9")
    assert figures(price, "cache_write_per_million", "valid_from") == ("1.04", None)
    assert (price.provider, price.provider_model, price.model) == ("acme", "org/gpt-oss-20b", "gpt-oss-20b")


def test_tiers_and_batch_rates_come_from_key_names_and_other_service_levels_do_not():
    keys = {
        "input_cost_per_token_above_200k_tokens": 2e-07,
        "input_cost_per_token_above_200k_tokens_priority": 9e-06,
        "output_cost_per_token_above_128k_tokens_batches": 9e-06,
        "cache_creation_input_token_cost_above_1hr": 9e-06,
        "input_cost_per_token_batches": 5.5e-08,
        "output_cost_per_token_batches": 1.45e-06,
    }
    price = only(hosted({"m": entry(**keys)}))
    assert [(tier.above_input_tokens, *token_rates(tier)) for tier in price.tiers] == [
        (200_000, "0.2", "2.9")
    ]
    assert (price.batch_discount, price.cache_write_per_million) == (Decimal("0.5"), None)


def test_tiered_pricing_gives_the_base_and_the_tiers_in_any_order():
    ranges = [
        {"range": [32e3, 1e6], "input_cost_per_token": 3e-07, "output_cost_per_token": 4e-07},
        {"range": [0, 32e3], "input_cost_per_token": 1e-07, "output_cost_per_token": 2e-07},
    ]
    price = only(hosted({"m": {"litellm_provider": "acme", "tiered_pricing": ranges}}))
    assert token_rates(price) == ("0.1", "0.2")
    assert [(tier.above_input_tokens, *token_rates(tier)) for tier in price.tiers] == [(32_000, "0.3", "0.4")]


def test_keys_that_are_no_priced_text_model_are_skipped_by_name():
    others = {
        "sample_spec": entry(),
        "rules": {"patterns": []},
        "painter": entry(mode="image_generation"),
        "unpriced": {"litellm_provider": "acme"},
        "zero": entry(input_cost_per_token=0.0, output_cost_per_token=0.0),
    }
    reading = hosted({"m": entry(), **others})
    assert [price.provider_model for price in reading.items] == ["m"]
    assert [each.where for each in reading.skipped] == [f"key '{name}'" for name in others]


def test_a_rate_of_zero_makes_cache_reads_free_and_cache_writes_cost_the_input_rate():
    tiered = entry(cache_read_input_token_cost=1e-08, cache_read_input_token_cost_above_8k_tokens=0)
    assert only(hosted({"m": tiered})).tiers[0].cache_read_per_million == 0
    assert only(hosted({"m": entry(cache_read_input_token_cost=0.0)})).cache_read_per_million == 0
    typed = only(hosted("Model,Input $/1M,Output $/1M,Cache read $/1M,Cache write $/1M\nm,1,2,0,0"))
    assert (typed.cache_read_per_million, typed.cache_write_per_million) == (0, None)
    assert only(hosted({"m": entry(cache_creation_input_token_cost=0.0)})).cache_write_per_million is None


def test_a_model_listed_twice_is_one_price_if_the_figures_agree_and_none_if_not():
    assert only(hosted({"m": entry(), "acme/m": entry()})).id == "acme_m"
    with pytest.raises(InvalidError, match="key 'acme/m' gives other figures for acme_m"):
        hosted({"m": entry(), "acme/m": entry(input_cost_per_token=2e-07)})


def test_a_reasoning_rate_that_cannot_be_kept_is_warned_of():
    assert codes(hosted({"m": entry(output_cost_per_reasoning_token=9e-06)})) == {"reasoning_rate_not_used"}
    assert codes(hosted({"m": entry(output_cost_per_reasoning_token=2.9e-06)})) == set()


def test_options_never_relabel_stated_currencies_or_several_providers():
    reading = hosted({"m": entry(), "n": entry(litellm_provider="other")}, currency="EUR", provider="x")
    assert [(price.provider, price.currency) for price in reading.items] == [
        ("acme", "USD"),
        ("other", "USD"),
    ]
    assert codes(reading) == {"option_not_used"}


def test_one_model_is_not_linked_to_a_whole_list():
    with pytest.raises(InvalidError, match="unlike products") as refusal:
        hosted({"m": entry(), "n": entry()}, model="qwen3-32b")
    assert refusal.value.field == "model"


def test_the_rules_of_caching_are_read_with_their_tiers():
    keys = {
        "cache_read_input_token_cost": 1e-08,
        "cache_read_input_token_cost_above_200k_tokens": 2e-08,
        "cache_creation_input_token_cost_above_1hr": 2.2e-07,
        "cache_creation_input_token_cost_above_1hr_above_200k_tokens": 4.4e-07,
        "input_cost_per_token_batches": 5.5e-08,
        "output_cost_per_token_batches": 1.45e-06,
        "prompt_cache_min_tokens": 4096.0,
    }
    price = only(hosted({"m": entry(**keys)}))
    fields = "cache_write_1h_per_million", "batch_cache_read_per_million"
    assert [figures(band, *fields) for band in (price, *price.tiers)] == [("0.22", "0.01"), ("0.44", "0.02")]
    assert price.min_cache_tokens == 4096


@pytest.mark.parametrize(("answer", "context"), [(128_000, None), (272_000, 272_000), (None, 272_000)])
def test_the_prompts_limit_is_the_context_only_if_the_answer_has_no_room_of_its_own(answer, context):
    price = only(hosted({"m": entry(max_input_tokens=272_000, max_output_tokens=answer)}))
    assert (price.max_input_tokens, price.max_context_tokens) == (272_000, context)


def test_only_anthropics_later_models_are_exempt_from_limits_on_cache_reads():
    names = "claude-sonnet-4-5", "claude-3-7-sonnet", "claude-3-5-haiku"
    reading = hosted({name: entry(litellm_provider="anthropic") for name in names} | {"claude-5": entry()})
    assert [price.cache_reads_count_towards_limits for price in reading.items] == [False, False, True, True]
    assert "cache_reads_count_towards_limits" not in reading.stated_fields(reading.items[0])


def test_embeddings_and_rerankers_are_priced_with_no_output():
    embedder = entry(mode="embedding", output_cost_per_token=0.0, input_cost_per_token_batches=5.5e-08)
    reranker = entry(mode="rerank", input_cost_per_token=0.0, input_cost_per_query=0.002)
    fields = (
        "input_per_million",
        "output_per_million",
        "batch_discount",
        "per_1k_requests",
        "max_output_tokens",
    )
    assert [figures(price, *fields) for price in hosted({"e": embedder, "r": reranker}).items] == [
        ("0.11", "0", "0.5", None, "0"),
        ("0", "0", None, "2", "0"),
    ]


def test_scheduled_changes_are_dated_entries_that_build_on_one_another():
    schedule = [
        {
            "effective_at": "2999-06-01T08:00:00Z",
            "output_cost_per_token": 4e-06,
            "input_cost_per_request": None,
        },
        {"effective_at": "2999-01-01T08:00:00Z", "input_cost_per_token": 2e-07},
    ]
    reading = hosted({"m": entry(scheduled_pricing=schedule, input_cost_per_request=0.001)})
    assert [(price.valid_from, *token_rates(price), price.per_1k_requests) for price in reading.items] == [
        (None, "0.11", "2.9", 1),
        (date(2999, 1, 1), "0.2", "2.9", 1),
        (date(2999, 6, 1), "0.2", "4", None),
    ]


def test_a_scheduled_change_that_has_come_replaces_the_listed_rates():
    schedule = [{"effective_at": "2020-01-01", "input_cost_per_token": 2e-07}]
    assert token_rates(only(hosted({"m": entry(scheduled_pricing=schedule)}))) == ("0.2", "2.9")


def test_off_peak_rates_are_noted_and_not_used():
    off_peak = {"hours_utc": "13:00-00:00", "input_cost_per_token": 5e-08, "output_cost_per_token": 1e-06}
    reading = hosted({"m": entry(off_peak_pricing=off_peak)})
    assert (token_rates(only(reading)), codes(reading)) == (("0.11", "2.9"), {"time_of_day_price"})
    assert "0.05 in and 1 out" in only(reading).notes
