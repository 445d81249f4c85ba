"""The rules by which the scripts turn their sources into starter records, on made-up rows."""

from datetime import date
from decimal import Decimal

import pytest

from breakeven.cost.billing.prices import HostedPrice
from tests.support import starter_hosted_prices, starter_profiles

DUMP = "db-dump/2026-04-27; config_id=1; measured=2026-04-01"


def sweep(source=DUMP, loads=(4, 8, 16, 32), slower=1, **columns):
    setup = {"mode": "agg", "system": "h200_sxm", "model_path": "MiniMaxAI/MiniMax-M2.5", "precision": "fp8"}
    setup |= {"backend": "vllm", "backend_version": "1", "isl": "1000", "osl": "1000", "batch_size": "0"}
    setup |= {"tp_size": "4", "attention_dp_size": "1", "moe_ep_size": "1"}
    return [
        setup
        | {"silicon_data_source": f"{source}; silicon_concurrency={load}"}
        | {"silicon_ttft_ms": str(100 + 2 * load), "silicon_tpot_ms": str(slower * (12 + load / 4))}
        | columns
        for load in loads
    ]


def profiles(rows):
    return {setup.id: fields["sweeps"] for setup, fields in starter_profiles.profiles(rows).items()}


def test_only_inferencexs_lengths_are_maxima():
    [[inferencex]] = profiles(sweep()).values()
    [[nvidia]] = profiles(sweep("source_file=/data/runs.csv")).values()
    assert (inferencex[:2], nvidia[:2]) == ([900, 900], [1000, 1000])
    assert inferencex[2] == [[4, 108, 13], [8, 116, 14], [16, 132, 16], [32, 164, 20]]


@pytest.mark.parametrize(("loads", "first_tpot_ms"), [((4, 8, 16, 32), 26), ((4, 8), 13)])
def test_the_newest_release_with_a_sound_sweep_is_taken_alone(loads, first_tpot_ms):
    newer = sweep(DUMP.replace("04-01", "04-20"), loads, slower=2, backend_version="2")
    [[[*_, runs]]] = profiles(sweep() + newer).values()
    assert (len(runs), runs[0][2]) == (4, first_tpot_ms)


@pytest.mark.parametrize(
    ("columns", "engine"),
    [
        ({"tp_size": "4", "attention_dp_size": "4", "moe_ep_size": "16"}, "vllm"),
        ({"tp_size": "16", "moe_ep_size": "4", "backend": "sglang"}, "sglang"),
    ],
)
def test_the_gpus_of_an_expert_parallel_run_are_counted_once(columns, engine):
    assert list(profiles(sweep(**columns))) == [f"minimax-m2.5-h200x4-{engine}-fp8-ep"]


@pytest.mark.parametrize(
    "rows",
    [
        sweep(loads=(2, 4, 8, 16)),
        sweep(mode="disagg"),
        sweep(f"{DUMP}; wip=True"),
        sweep(tp_size="1"),  # The weights do not fit.
        sweep(slower=0.01),  # The GPUs cannot read the weights so fast.
    ],
)
def test_an_unsound_setup_gives_no_profile(rows):
    assert profiles(rows) == {}


def test_a_disturbed_run_is_dropped():
    rows = sweep(loads=(4, 8, 32, 64)) + sweep(loads=[16], slower=2)
    [[[*_, runs]]] = profiles(rows).values()
    assert [run[0] for run in runs] == [4, 8, 32, 64]


def offer(provider, rate=1):
    identity = {"id": f"{provider}_qwen3-32b", "provider": provider, "provider_model": "Qwen/Qwen3-32B"}
    rates = {"input_per_million": Decimal(rate), "output_per_million": Decimal(2)}
    return HostedPrice(**identity, **rates, model="qwen3-32b", valid_from=starter_hosted_prices.FIRST_DAY)


def merged(first, provider="together_ai", rate=1, **more):
    entry = {"litellm_provider": provider, "input_cost_per_token": rate / 1e6, "output_cost_per_token": 2e-6}
    litellm = starter_hosted_prices.from_litellm({"qwen3-32b": entry | more}, "1.0", date(2027, 1, 1))
    return {price.provider: price for price in starter_hosted_prices.merged(first, litellm)}


@pytest.mark.parametrize(("rate", "model"), [(1.5, "qwen3-32b"), (1.51, None), (0.66, None)])
def test_an_offer_leaves_searches_if_its_sources_are_over_a_half_apart(rate, model):
    [price] = merged([offer("together")], rate=rate).values()
    assert (price.model, price.input_per_million) == (model, 1)


def test_litellm_gives_a_batch_rate_and_a_last_day_which_also_ends_a_route_to_that_host():
    batch = {"input_cost_per_token_batches": 5e-7, "output_cost_per_token_batches": 1e-6}
    prices = merged(
        [offer("together"), offer("huggingface_together", 3)], deprecation_date="2026-11-01", **batch
    )
    assert prices["together"].batch_discount == Decimal("0.5")
    assert [price.withdrawn_on for price in prices.values()] == [date(2026, 11, 1)] * 2


def test_a_route_is_dropped_only_at_its_hosts_own_price():
    assert list(merged([offer("together"), offer("huggingface_together")])) == ["together"]


@pytest.mark.parametrize(
    ("provider", "more", "taken"),
    [
        ("deepinfra", {"source": "https://example.com/prices"}, ["deepinfra"]),
        ("deepinfra", {}, []),
        ("anyscale", {"source": "https://example.com/prices"}, []),
    ],
)
def test_an_offer_that_only_litellm_has_needs_a_source_and_an_established_host(provider, more, taken):
    assert list(merged([], provider, **more)) == taken
