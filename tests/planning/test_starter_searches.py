"""What a search offers from the catalog: machines that are sold, offers on sale, and shared profiles."""

from decimal import Decimal

import pytest

from breakeven.cost.billing.prices import OnDemandHardware
from breakeven.planning.machines import servers_for
from breakeven.planning.search import _Search

LOAD = {"requests_per_s": 2, "input_tokens": 1000, "output_tokens": 200}
FLAT = {"type": "step_model", "base_ms": 10, "per_token_ms": 0.02}


def search(api, model, day="2026-12-25", load=LOAD, horizon=None, **terms):
    question = {"workloads": [load], "search": {"model": model} | terms, "as_of": day, "horizon": horizon}
    return api.ok("POST", "/v1/comparisons", question)


def of_kind(kind, answer):
    return [option for option in answer["options"] if option["kind"] == kind]


def machines(provider, rate, *sizes):
    return [OnDemandHardware(provider=provider, gpus=n, price_per_hour=n * Decimal(rate)) for n in sizes]


@pytest.mark.parametrize(
    ("replica_gpus", "tried"),
    [
        (1, {("any", 1), ("ends", 1), ("bulk", 1), ("bulk", 8)}),
        (2, {("any", 2), ("ends", 8), ("bulk", 8)}),
        (16, {("any", 8), ("ends", 8), ("bulk", 8)}),
    ],
)
def test_a_replica_gets_machines_that_hold_it_and_a_larger_one_only_at_a_better_rate(replica_gpus, tried):
    servers = [*machines("any", 5, *range(1, 9)), *machines("ends", 5, 1, 8)]
    servers += [*machines("bulk", 5, 1), *machines("bulk", 4, 8)]
    assert {(each.provider, each.gpus) for each in servers_for(replica_gpus, servers)} == tried


def test_a_replica_of_four_gpus_at_nebius_pays_for_its_machine_of_eight(api):
    terms = {"providers": ["Nebius"], "accelerators": ["h200-sxm"], "limit": 1}
    [fleet] = of_kind("self_hosted", search(api, "minimax-m2.5", **terms))
    assert fleet["price"] == "nebius_8x-nvidia-hgx-h200_on-demand@1"
    assert fleet["monthly_cost"] == pytest.approx(8 * 5.4 * 730)


@pytest.fixture
def model(api, new_id):
    api.ok("PUT", f"/v1/models/{new_id}", {"parameters": 10**9, "kv_bytes_per_token": 1000})
    return new_id


def test_a_profile_that_no_machine_holds_is_named_and_not_offered(api, model):
    api.ok(
        "PUT",
        f"/v1/profiles/{model}",
        {"curve": FLAT, "model": model, "accelerator": "h100-pcie", "gpus": 16},
    )
    api.ok(
        "PUT",
        f"/v1/profiles/{model}-2",
        {"curve": FLAT, "model": model, "accelerator": "a100-80gb-pcie", "gpus": 2},
    )
    assert of_kind("self_hosted", search(api, model, estimates="never", providers=["Crusoe", "Lambda"])) == []
    found = of_kind("self_hosted", search(api, model, estimates="never"))
    assert {(option["setup"]["gpus"], option["servers"]) for option in found} == {(2, 1), (16, 2)}


def hosts(api, model, offers, **terms):
    for name, fields in offers.items():
        price = {"provider": name, "provider_model": "m", "model": model, "valid_from": "2026-01-01"}
        rates = {"input_per_million": 1, "output_per_million": 1}
        api.ok("PUT", f"/v1/hosted-prices/{model}-{name}", price | rates | fields)
    return {
        option["provider"] for option in of_kind("hosted", search(api, model, estimates="never", **terms))
    }


def test_an_offer_is_found_up_to_the_day_on_which_it_is_withdrawn(api, model):
    offers = {"gone": {"withdrawn_on": "2026-12-24"}, "going": {"withdrawn_on": "2026-12-25"}, "staying": {}}
    assert hosts(api, model, offers) == {"going", "staying"}
    assert hosts(api, model, {}, day="2026-12-24") == set(offers)


def test_an_offer_must_last_into_the_horizons_last_month(api, model):
    offers = {"going": {"withdrawn_on": "2027-03-01"}}
    assert hosts(api, model, offers, horizon={"months": 3}) == {"going"}
    assert hosts(api, model, {}, horizon={"months": 4}) == set()
    job = {"total_requests": 1000, "deadline_hours": 1, "input_tokens": 1000, "output_tokens": 200}
    assert hosts(api, model, {}, load=job, horizon={"months": 4}) == {"going"}


@pytest.mark.parametrize("overrides", [None, {"input_per_million": 5}])
def test_an_offer_that_the_request_lists_is_not_found_again(api, new_id, overrides):
    """The search gives the offer its model's context, and the request may give it other rates."""
    shape = {"parameters": 10**9, "kv_bytes_per_token": 1000, "max_context_tokens": 8192}
    api.ok("PUT", f"/v1/models/{new_id}", shape)
    hosts(api, new_id, {"only": {}})
    question = {
        "workloads": [LOAD],
        "hosted": [{"price": f"{new_id}-only", "price_overrides": overrides}],
        "search": {"model": new_id, "estimates": "never"},
    }
    [option] = api.ok("POST", "/v1/comparisons", question)["options"]
    assert not option["found_by_search"]


def test_a_measured_model_is_estimated_where_none_of_its_profiles_meets_the_slo(api):
    """Gemma's one profile, on A100s, takes over 30 ms a token at its lightest load."""
    load = LOAD | {"slo": {"tpot_ms": 12}}
    [fleet] = of_kind("self_hosted", search(api, "gemma-4-31b", load=load, limit=1))
    assert fleet["basis"] == "estimated"
    assert of_kind("self_hosted", search(api, "gemma-4-31b", load=load, estimates="never")) == []
    [fleet] = of_kind("self_hosted", search(api, "gemma-4-31b", limit=1))
    assert fleet["basis"] != "estimated"


def test_a_filter_on_precisions_drops_only_the_offers_known_to_have_another(api, model):
    offers = {"wide": {"weight_precision": "fp16"}, "narrow": {"weight_precision": "fp8"}, "silent": {}}
    assert hosts(api, model, offers, weight_precisions=["bf16"]) == {"wide", "silent"}
    assert hosts(api, model, {}) == set(offers)
    answer = search(api, model, estimates="never", weight_precisions=["bf16"], providers=["narrow"])
    fields = [warning["field"] for warning in answer["warnings"] if warning["code"] == "no_host_found"]
    assert fields == ["search.weight_precisions"]


def test_a_model_that_shares_profiles_gets_their_fleets_with_its_own_weights_and_hosts(api):
    v3, r1 = (search(api, model, limit=1) for model in ("deepseek-v3", "deepseek-r1"))
    [ours], [theirs] = of_kind("self_hosted", r1), of_kind("self_hosted", v3)
    assert (ours["monthly_cost"], ours["basis"]) == (theirs["monthly_cost"], theirs["basis"])
    assert ours["basis"] != "estimated"
    assert "deepseek-ai/DeepSeek-R1 " in ours["serve_command"]
    assert {option["model"] for option in r1["options"]} == {"deepseek-r1"}
    [narrow] = of_kind("self_hosted", search(api, "deepseek-r1", limit=1, weight_precisions=["fp4"]))
    assert "V3" not in narrow["serve_command"]


def test_sharing_is_never_inferred_from_a_like_architecture(api):
    assert of_kind("self_hosted", search(api, "llama-3.1-70b", estimates="never")) == []


@pytest.mark.parametrize(("model", "rate"), [("mixtral-8x7b", 20), ("gpt-oss-20b", 3)])
def test_bounding_a_guess_by_the_top_of_its_range_changes_no_option(api, monkeypatch, model, rate):
    load = LOAD | {"requests_per_s": rate, "slo": {"ttft_ms": 2000, "tpot_ms": 60}}
    bounded = search(api, model, load=load)["options"]
    monkeypatch.setattr(_Search, "_at_top_of_range", lambda *_: None)
    assert search(api, model, load=load)["options"] == bounded != []


def test_a_host_that_states_no_context_is_held_to_the_models(api, model):
    stored = api.ok("GET", f"/v1/models/{model}")
    api.ok("PUT", f"/v1/models/{model}", stored | {"max_context_tokens": 8000})
    offers = {"silent": {}, "long": {"max_context_tokens": 32_000}}
    assert hosts(api, model, offers, load=LOAD | {"input_tokens": 7000}) == {"silent", "long"}
    assert hosts(api, model, {}, load=LOAD | {"input_tokens": 9000}) == {"long"}


def test_so_is_a_host_that_the_request_lists(api, model):
    stored = api.ok("GET", f"/v1/models/{model}")
    api.ok("PUT", f"/v1/models/{model}", stored | {"max_context_tokens": 8000})
    hosts(api, model, {"silent": {}})
    listed = [
        {"price": f"{model}-silent"},
        {"price": f"{model}-silent", "price_overrides": {"max_context_tokens": 32_000}},
        {"price": {"model": f"{model}-unknown", "input_per_million": 1, "output_per_million": 1}},
    ]
    question = {"workloads": [LOAD | {"input_tokens": 9000}], "hosted": listed, "horizon": {"months": 2}}
    options = api.ok("POST", "/v1/comparisons", question)["options"]
    reasons = [[reason["code"] for reason in option["reasons"]] for option in options]
    assert reasons == [["request_does_not_fit"], [], []]
