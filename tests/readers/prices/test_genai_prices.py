from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from genai_prices import Usage
from genai_prices.data import providers

from breakeven.errors import InvalidError
from breakeven.readers.options import HostedPriceOptions
from breakeven.readers.prices import read_hosted
from breakeven.readers.upload import Upload
from tests.readers.prices.reading import DAY, codes, figures, hosted, only, token_rates
from tests.support.starter_hosted_prices import published_json


def rates(input, output, **more):
    return {"input_mtok": input, "output_mtok": output, **more}


def since(day, prices):
    return {"constraint": {"start_date": day}, "prices": prices}


def catalog(prices, name="small", **model):
    return [{"id": "acme", "models": [{"id": name, "prices": prices, **model}]}]


def test_an_undated_price_is_per_million_and_keeps_no_date():
    file = catalog(rates(0.15, 0.6, cache_read_mtok=0.015, requests_kcount=5), "meta/Llama-3.3-70B-Instruct")
    price = only(hosted(file))
    assert token_rates(price) == ("0.15", "0.6")
    assert figures(price, "cache_read_per_million", "per_1k_requests", "valid_from") == ("0.015", "5", None)
    assert (price.id, price.model) == ("acme_meta-llama-3.3-70b-instruct", "llama-3.3-70b")


def test_numbers_as_text_and_dates_in_words_read_the_same():
    def file(start, day):
        return catalog([since(day, rates({"base": 1, "tiers": [{"start": start, "price": 2}]}, 3))])

    assert hosted(file("1000", "4 March 2026"), valid_from=DAY) == hosted(
        file(1000, "2026-03-04"), valid_from=DAY
    )
    with pytest.raises(InvalidError, match="start_date is not a date"):
        hosted(file(1000, "04/03/2026"))


def test_the_providers_may_stand_in_an_object():
    assert hosted({"units": {}, "providers": catalog(rates(1, 2))}) == hosted(catalog(rates(1, 2)))


def test_a_replaced_first_price_is_dropped_so_that_it_cannot_be_dated_today():
    file = catalog(
        [{"prices": rates(9, 9)}, since("2025-01-01", rates(2, 4)), since("2025-07-01", rates(1, 2))]
    )
    timeline = [figures(price, "valid_from", "input_per_million") for price in hosted(file).items]
    assert timeline == [("2025-01-01", "2"), ("2025-07-01", "1")]


def test_a_first_price_stays_until_an_announced_change():
    file = catalog([{"prices": rates(9, 9)}, since("2999-01-01", rates(2, 4))])
    timeline = [figures(price, "valid_from", "input_per_million") for price in hosted(file).items]
    assert timeline == [(None, "9"), ("2999-01-01", "2")]


def test_valid_from_takes_the_price_in_force_on_that_day_and_the_later_ones():
    days = "2025-01-01", "2026-01-01", "2027-01-01"
    file = catalog([{"prices": rates(9, 9)}, *(since(day, rates(n, n)) for n, day in enumerate(days, 1))])
    timeline = [(price.valid_from, price.input_per_million) for price in hosted(file, valid_from=DAY).items]
    assert timeline == [(DAY, 2), (date(2027, 1, 1), 3)]


def test_rates_with_different_thresholds_make_one_list_of_tiers():
    input = {"base": 1, "tiers": [{"start": 1000, "price": 2}]}
    output = {"base": 5, "tiers": [{"start": 3000, "price": 8}]}
    tiers = only(hosted(catalog(rates(input, output, cache_read_mtok=0.1)))).tiers
    assert [(each.above_input_tokens, *token_rates(each)) for each in tiers] == [
        (1000, "2", "5"),
        (3000, "2", "8"),
    ]
    assert {each.cache_read_per_million for each in tiers} == {Decimal("0.1")}


def test_a_price_that_varies_by_the_hour_is_its_dearest_and_says_so():
    peak = {"constraint": {"start_time": "01:00:00Z", "end_time": "04:00:00Z"}, "prices": rates(0.4, 1.2)}
    reading = hosted(catalog([{"prices": rates(0.2, 0.6)}, peak]))
    assert token_rates(only(reading)) == ("0.4", "1.2")
    assert "0.2 in and 0.6 out" in only(reading).notes
    assert codes(reading) == {"time_of_day_price"}


def test_the_batch_discount_is_the_smaller_saving_of_the_batch_variant():
    variants = [
        {"when": {"service_tier": "flex"}, "prices": rates(0.1, 0.1)},
        {"when": {"processing": "batch"}, **since("2999-01-01", rates(0.2, 0.2))},
        {"when": {"processing": "batch"}, "prices": rates(1, 6)},
    ]
    today, announced = hosted(catalog(rates(2, 10), price_variants=variants)).items
    assert (today.batch_discount, announced.batch_discount) == (Decimal("0.4"), Decimal("0.9"))


@pytest.mark.parametrize(("in_batch", "own_rate"), [({}, "1"), ({"cache_read_mtok": 0.5}, None)])
def test_cache_reads_keep_their_rate_in_a_batch_unless_the_variant_cuts_it(in_batch, own_rate):
    variants = [{"when": {"processing": "batch"}, "prices": rates(1, 5, **in_batch)}]
    price = only(hosted(catalog(rates(2, 10, cache_read_mtok=1), price_variants=variants)))
    assert figures(price, "batch_discount", "batch_cache_read_per_million") == ("0.5", own_rate)


def test_a_model_with_no_output_rate_writes_no_text():
    embedder = only(hosted(catalog({"input_mtok": 0.02})))
    assert (*token_rates(embedder), embedder.max_output_tokens) == ("0.02", "0", 0)
    reranker = only(hosted(catalog({"rerank_searches_kcount": 2})))
    assert (*token_rates(reranker), reranker.per_1k_requests) == ("0", "0", 2)


def test_the_frozen_file_is_warned_of_and_the_live_one_is_not():
    def claude(**more):
        prices = rates(1, 5, cache_write_mtok=1.25, **more)
        return hosted([{"id": "anthropic", "models": [{"id": "claude-haiku-4-5", "prices": prices}]}])

    assert (codes(claude()), codes(claude(cache_write_1h_mtok=2))) == ({"frozen_price_list"}, set())
    assert "new_data/v2/data.json" in claude().warnings[0].detail


def test_a_deprecated_model_is_kept_out_of_searches():
    reading = hosted(catalog(rates(1, 2), "llama-3.3-70b", deprecated=True))
    assert (only(reading).model, codes(reading)) == (None, {"deprecated_model"})


@pytest.mark.parametrize(
    ("prices", "reason"),
    [
        ({}, "unknown is not free"),
        ([], "unknown is not free"),
        ({"input_mtok": 1, "output_audio_mtok": 9}, "no price for output"),
        (rates(0, 0), "price of 0"),
        (rates(-1, 1), "negative"),
        (rates(True, 1), "not a number"),
        ([{"constraint": {"weekday": 6}, "prices": rates(1, 1)}], "condition"),
    ],
)
def test_what_is_no_usable_price_is_refused_with_the_cause(prices, reason):
    with pytest.raises(InvalidError, match=f"model 'small'.*{reason}"):
        hosted(catalog(prices))


def test_every_price_in_the_package_costs_what_the_package_says():
    day = date(2026, 12, 1)
    options = HostedPriceOptions(valid_from=day)
    models = {(each.id, model.id): model for each in providers for model in each.models}
    prices = [p for p in read_hosted([Upload(published_json(), options)]).items if p.valid_from == day]
    assert len(prices) > 1000
    for price in prices:
        model = models[price.provider, price.provider_model]
        hours = range(24) if "hour" in (price.notes or "") else [0]
        for tokens in 1000, *(tier.above_input_tokens + 1 for tier in price.tiers):
            rate = max(
                (t for t in price.tiers if tokens > t.above_input_tokens), default=price, key=_threshold
            )
            ours = (tokens * rate.input_per_million + 500 * rate.output_per_million) / 10**6
            usage = Usage(input_tokens=tokens, output_tokens=500, rerank_searches=1)
            sets = (model.get_prices(datetime(2026, 12, 1, hour, tzinfo=UTC)) for hour in hours)
            theirs = max(each.calc_price(usage)["total_price"] for each in sets)
            assert abs(ours + (price.per_1k_requests or 0) / Decimal(1000) - theirs) < 1e-9, price.id


def _threshold(tier):
    return tier.above_input_tokens
