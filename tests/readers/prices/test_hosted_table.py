from datetime import date
from decimal import Decimal

import pytest

from breakeven.errors import InvalidError
from tests.readers.prices.reading import DAY, codes, figures, hosted, only, token_rates

OURS = "provider,provider_model,input_per_million,output_per_million,valid_from\n"


@pytest.mark.parametrize(
    "table",
    [
        "provider_model,input_per_million,output_per_million\nm,2.5,10",
        "Model,Input ($/1M tokens),Output ($/1M tokens)\nm,2.50,10.00",
        "Model,Input $/MTok,Output $/MTok\nm,$2.50,$10",
        "Model,Input price per 1K tokens,Output price per 1K tokens\nm,0.0025,0.01",
        'Model,"Prompt (per 1,000 tokens)","Completion (per 1,000,000 tokens)"\nm,0.0025,10',
        "model,input_cost_per_token,output_cost_per_token\nm,2.5e-06,0.00001",
        "Model,Price per input token,Price per output token\nm,0.0000025,0.00001",
        "Model,Price per 1M input tokens,Price per 1M output tokens\nm,2.5,10",
        "Model,$/M in,$/M out\nm,2.5,10",
        "Model,Input tokens,Output tokens\nm,$2.50 / MTok,$10 / MTok",
        "Model,Input,Output,Unit\nm,0.0025,0.01,1K tokens",
        "Model,Input,Output,Unit\nm,0.0000025,0.00001,token",
        "Prices in USD per million tokens\n\nModel;Input;Output\nm;2,5;10",
    ],
)
def test_every_spelling_of_a_unit_gives_the_price_per_million(table):
    price = only(hosted(table))
    assert (*token_rates(price), price.currency) == ("2.5", "10", "USD")


def test_a_table_that_names_no_unit_asks_for_one():
    table = "Model,Input price,Output price\nm,0.0025,0.01"
    with pytest.raises(InvalidError, match="line 2") as refusal:
        hosted(table)
    assert refusal.value.field == "token_unit"
    assert token_rates(only(hosted(table, token_unit="thousand"))) == ("2.5", "10")
    assert "unusual_price" in codes(hosted(table, token_unit="token"))


def test_counts_of_tokens_are_not_prices():
    with pytest.raises(InvalidError, match="not a price list"):
        hosted("model,input_tokens,output_tokens\nm,100,20", token_unit="million")


@pytest.mark.parametrize(
    ("table", "options", "currency"),
    [
        ("Model,Input (€/1M),Output (€/1M)\nm,1,2", {}, "EUR"),
        ("Model,Input /1M,Output /1M\nm,£1,£2", {"currency": "EUR"}, "GBP"),
        ("Model,Input /1M,Output /1M,Currency\nm,1,2,thb", {}, "THB"),
        ("Model,Input $/1M,Output $/1M,Currency\nm,1,2,CAD", {}, "CAD"),
        ("Model,Input $/1M,Output $/1M\nm,1,2", {"currency": "AUD"}, "AUD"),
        ("Model,Input $/1M,Output $/1M\nm,1,2", {"currency": "EUR"}, "USD"),
        ("Model,Input /1M,Output /1M\nm,1,2", {"currency": "CHF"}, "CHF"),
        ("All prices in SEK\nModel,Input /1M,Output /1M\nm,1,2", {}, "SEK"),
    ],
)
def test_the_currency_comes_from_the_file_before_the_option(table, options, currency):
    assert only(hosted(table, **options)).currency == currency


def test_an_unstated_currency_is_warned_of_and_a_yen_sign_is_asked_about():
    assert codes(hosted(OURS + "a,m,1,2,")) == {"currency_assumed"}
    with pytest.raises(InvalidError, match="JPY or CNY"):
        hosted(OURS + "a,m,¥1,¥2,")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("a,m,1,,", "unknown is not free"),
        ("a,m,0,0,", "unknown is not free"),
        ("a,m,-1,2,", "negative"),
        ("a,m,€1,$2,", "mixes currencies"),
        ("a,m,1 /1K,2,", "different units"),
        ("a,m,50 cents,2,", "unknown unit"),
        ("a,,1,2,", "names no model"),
    ],
)
def test_a_doubtful_row_is_left_out_with_the_cause(row, reason):
    with pytest.raises(InvalidError, match=f"line 2: .*{reason}"):
        hosted(OURS + row)


def test_the_optional_columns_are_read():
    table = (
        "Vendor,Model,Input /1M,Cached input /1M,Cache write /1M,Output /1M,"
        "Batch discount,Context,RPM,Valid until\n"
        "Acme,Llama 3.3 70B,1,0.1,1.25,4,50%,128k,500,2999-06-30"
    )
    price = only(hosted(table))
    assert figures(price, "cache_read_per_million", "cache_write_per_million") == ("0.1", "1.25")
    assert (price.batch_discount, price.max_context_tokens) == (Decimal("0.5"), 128_000)
    assert (price.max_requests_per_minute, price.valid_to) == (500, date(2999, 7, 1))
    assert (price.id, price.model) == ("acme_llama-3.3-70b", "llama-3.3-70b")


def test_batch_rates_give_the_discount():
    table = "Model,Input /1M,Output /1M,Batch input /1M,Batch output /1M\nm,2,8,1.5,6"
    assert only(hosted(table)).batch_discount == Decimal("0.25")


def test_a_column_that_is_not_read_is_named():
    [warning] = hosted("Model,Input $/1M,Output $/1M,Rebate\nm,1,2,20%").warnings
    assert (warning.code, "'Rebate'" in warning.detail) == ("columns_not_read", True)


def test_a_row_with_a_threshold_is_a_tier_of_the_row_without():
    price = only(hosted("model,above_input_tokens,input_per_million,output_per_million\nm,200k,2,8\nm,,1,4"))
    assert token_rates(price) == ("1", "4")
    assert [(tier.above_input_tokens, *token_rates(tier)) for tier in price.tiers] == [(200_000, "2", "8")]


def test_dated_rows_of_one_model_are_one_timeline_in_order():
    items = hosted(OURS + "Acme,m,1,2,2026-03-01\nACME,M,3,4,2026-01-01").items
    assert [(price.id, str(price.valid_from)) for price in items] == [
        ("acme_m", "2026-01-01"),
        ("acme_m", "2026-03-01"),
    ]


def test_accents_case_and_punctuation_do_not_change_an_id():
    spellings = "Société Inc.", "societe_inc", "SOCIETE, INC"
    assert {only(hosted(OURS + f'"{name}",m,1,2,')).id for name in spellings} == {"societe-inc_m"}


def test_two_prices_for_one_model_and_date_are_both_skipped():
    reading = hosted(OURS + "a,m,1,2,2026-03-01\na,m,1,3,2026-03-01\na,n,1,2,2026-03-01")
    assert [price.id for price in reading.items] == ["a_n"]
    assert [(each.where, each.reason[:6]) for each in reading.skipped] == [
        ("line 2", "line 3"),
        ("line 3", "line 2"),
    ]


def test_provider_model_and_valid_from_win_over_a_file_with_one_of_each():
    price = only(hosted(OURS + "a,m,1,2,2026-09-01", provider="b", model="mine", valid_from=DAY))
    assert (price.id, price.provider, price.model, price.valid_from) == ("b_m", "b", "mine", DAY)


def test_an_undated_price_that_has_ended_is_left_out():
    with pytest.raises(InvalidError, match="ended on 2020-01-01"):
        hosted("model,input_per_million,output_per_million,valid_to\nm,1,2,2020-01-01")


def test_one_price_holds_for_input_and_output_with_a_warning():
    reading = hosted("Model,Price per 1M tokens\nm,$0.88")
    assert token_rates(only(reading)) == ("0.88", "0.88")
    assert "flat_price_assumed" in codes(reading)
    assert token_rates(only(hosted("Model,Input $/1M,Output $/1M,Price per 1M\nm,1,2,3"))) == ("1", "2")


@pytest.mark.parametrize("table", ["Model,Type,$/1M\nm,Input,1", "Model,Blended $/1M\nm,1"])
def test_a_price_of_one_direction_or_of_a_blend_is_not_flat(table):
    with pytest.raises(InvalidError, match="not a price list"):
        hosted(table)


def test_a_merged_provider_cell_carries_down():
    reading = hosted("Provider,Model,Input $/1M,Output $/1M\nA,a,1,2\n,b,3,4\nB,c,5,6\n,d,7,8")
    assert [price.provider for price in reading.items] == ["A", "A", "B", "B"]


@pytest.mark.parametrize(
    "titles",
    [
        "Base Input Tokens,5m Cache Writes,1h Cache Writes,Cache Hits & Refreshes,Output Tokens,"
        "Batch cached input",
        "Input,Cache write (5 min),Cache write (1 hour),Cached input,Output,Cache read (batch)",
        "input_per_million,cache_write_per_million,cache_write_1h_per_million,cache_read_per_million,"
        "output_per_million,batch_cache_read_per_million",
    ],
)
def test_each_cache_rate_has_its_column(titles):
    cells = ",".join(f"${rate} / MTok" for rate in (3, 3.75, 6, 0.3, 15, 0.2))
    price = only(hosted(f"Model,{titles}\nm,{cells}"))
    classes = "input", "cache_write", "cache_write_1h", "cache_read", "output", "batch_cache_read"
    assert figures(price, *(f"{each}_per_million" for each in classes)) == (
        "3",
        "3.75",
        "6",
        "0.3",
        "15",
        "0.2",
    )


def test_limits_and_provisioned_units_have_columns():
    cells = {
        "model": "m",
        "input_per_million": "1",
        "output_per_million": "8",
        "max_input_tokens": "272k",
        "min_cache_tokens": "1024",
        "cache_reads_count_towards_limits": "No",
        "provisioned_price_per_unit_month": "260",
        "provisioned_tokens_per_minute": "4750",
        "provisioned_min_units": "15",
    }
    price = only(hosted(f"{','.join(cells)}\n{','.join(cells.values())}"))
    assert figures(price, *list(cells)[3:6]) == ("272000", "1024", "False")
    units = price.provisioned
    assert (units.price_per_unit_month, units.tokens_per_minute, units.min_units) == (260, 4750, 15)


@pytest.mark.parametrize(
    "table",
    [
        "Model,Input ($/M),Output ($/M)\ntext-embedding-3,0.02,n/a",
        "Model,Input ($/M),Output ($/M)\nvectors,0.02,0",
        "Model,Input ($/M tokens)\nbge-large,0.02",
    ],
)
def test_a_model_that_writes_no_text_needs_no_output_price(table):
    reading = hosted(table)
    assert (token_rates(only(reading)), codes(reading)) == (("0.02", "0"), set())


def test_any_other_model_needs_one():
    with pytest.raises(InvalidError, match="give 0 for a model that writes no text"):
        hosted("Model,Input ($/M tokens)\nchat,0.02")
