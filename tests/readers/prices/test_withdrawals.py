"""Every format gives the day on which an offer is withdrawn, and its precision, where it states them."""

from datetime import date

import pytest

from tests.readers.prices.reading import DAY, codes, hosted, only


def litellm(name, day=None):
    rates = {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}
    return {name: {"litellm_provider": "acme", "deprecation_date": day} | rates}


def openrouter(name, day=None):
    return {
        "data": [{"id": name, "expiration_date": day, "pricing": {"prompt": "1e-6", "completion": "2e-6"}}]
    }


def table(name, day=""):
    return f"Provider,Model,Input $/1M,Output $/1M,Retirement date\nacme,{name},1,2,{day}\n"


def genai_prices(name):
    return [{"id": "acme", "models": [{"id": name, "prices": {"input_mtok": 1, "output_mtok": 2}}]}]


@pytest.mark.parametrize("file", [litellm, openrouter, table])
def test_a_withdrawn_offer_keeps_its_model_and_gains_its_last_day(file):
    price = only(hosted(file("qwen3-32b", "2026-05-31"), valid_from=DAY))
    assert (price.model, price.withdrawn_on) == ("qwen3-32b", date(2026, 5, 31))
    assert price.is_sold_on(date(2026, 5, 31))
    assert not price.is_sold_on(DAY)
    assert only(hosted(file("qwen3-32b"))).withdrawn_on is None


@pytest.mark.parametrize(("day", "warned"), [("2026-05-31", {"deprecated_model"}), ("2026-06-01", set())])
def test_an_import_warns_only_of_a_day_that_has_passed(day, warned):
    assert codes(hosted(litellm("qwen3-32b", day), valid_from=DAY)) == warned


@pytest.mark.parametrize("file", [litellm, openrouter, table, genai_prices])
@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("meta/llama-3.3-70b-instruct-fp8-fast", "fp8"),
        ("nvidia/Gemma-4-31B-IT-NVFP4", "nvfp4"),
        ("meta-llama/Llama-3.3-70B-Instruct-Turbo", None),
    ],
)
def test_a_precision_is_taken_from_a_name_only_where_it_is_spelled_out(file, name, precision):
    assert only(hosted(file(name))).weight_precision == precision


def test_a_tables_own_column_gives_the_precision():
    rows = (
        "Provider;Model;Input $/1M;Output $/1M;Quantization\na;m-fp8;1;2;BF16\nb;m;1;2;unknown\nc;m;1;2;FP6\n"
    )
    assert [price.weight_precision for price in hosted(rows).items] == ["bf16", None, "fp6"]
