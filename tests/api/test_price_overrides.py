"""A price is a reference plus the user's own figures."""

import pytest

# A million requests a month cost 1,000 times the input rate, and 100 times the output rate.
LOAD = {"requests_per_month": 1_000_000, "input_tokens": 1000, "output_tokens": 100}
SELLER = {"provider": "acme", "provider_model": "m"}
FORMULA = {"curve": {"type": "power_law", "single_request_tokens_per_s": 100, "exponent": 0.7}}


def put_rates(api, price_id, day, rate_in, rate_out, **more):
    price = {"input_per_million": rate_in, "output_per_million": rate_out, "source": "The price list"}
    api.ok("PUT", f"/v1/hosted-prices/{price_id}", price | SELLER | {"valid_from": day} | more)


@pytest.fixture
def asked(api, new_id):
    put_rates(api, new_id, "2025-01-01", 2, 10)
    host = {"price": new_id, "price_overrides": {"input_per_million": 0.5}}
    return {"workloads": [LOAD], "hosted": [host], "as_of": "2025-02-01"}


def test_the_typed_figure_is_billed_and_named_in_the_source(api, new_id, asked):
    [option] = api.ok("POST", "/v1/comparisons", asked)["options"]

    assert option["monthly_cost"] == 500 + 1000
    assert {(line["price"], line["source"]) for line in option["lines"]} == {
        (f"{new_id}@1", "Typed: input per million 0.5, in place of 2. The rest: The price list")
    }


def test_the_other_figures_stay_pinned_and_follow_the_catalog_in_a_reprice(api, new_id, asked):
    api.ok("PUT", f"/v1/scenarios/{new_id}", asked)
    put_rates(api, new_id, "2025-01-01", 9, 30)
    typed_again = asked | {"hosted": [{"price": new_id, "price_overrides": {"input_per_million": 0.25}}]}

    as_saved = api.ok("POST", "/v1/comparisons", typed_again, params={"scenario": new_id})
    repriced = api.ok("POST", f"/v1/scenarios/{new_id}/reprice", {})

    assert as_saved["options"][0]["monthly_cost"] == 250 + 1000
    assert repriced["result"]["options"][0]["monthly_cost"] == 500 + 3000
    assert api.refused(422, "POST", "/v1/comparisons?scenario=none-such", asked)["field"] == "scenario"


def test_each_option_lays_its_own_figures_over_the_announced_prices(api, new_id, asked):
    put_rates(api, new_id, "2025-03-01", 4, 20)
    put_rates(api, new_id, "2025-04-01", 4, 20, currency="EUR")
    hosts = [*asked["hosted"], {"price": new_id}, asked["hosted"][0] | {"price": f"{new_id}@1"}]
    request = asked | {"hosted": hosts, "horizon": {"months": 3}, "exchange_rates": {"EUR": 2}}

    flows = api.ok("POST", "/v1/comparisons", request)["horizon"]["options"]

    # A figure that was typed in dollars is never read as euros.
    assert [flow["npv"] for flow in flows] == [1500 + 2500 + 2500, 3000 + 6000 + 12_000, 3 * 1500]


@pytest.mark.parametrize("first_day", ["2025-01-01", "2025-03-01"])
def test_a_reprice_never_reads_a_typed_figure_in_another_currency(api, new_id, asked, first_day):
    scenario, other = f"/v1/scenarios/{new_id}", {"price": {"input_per_million": 9, "output_per_million": 9}}
    asked |= {"hosted": [*asked["hosted"], other], "exchange_rates": {"JPY": 0.01}}
    api.ok("PUT", scenario, asked)
    put_rates(api, new_id, first_day, 200, 1000, currency="JPY")

    for day in "2025-04-01", "2025-05-01":
        typed, _ = api.ok("POST", f"{scenario}/reprice", {"as_of": day})["result"]["options"]
        assert typed["monthly_cost"] is None
        [reason] = typed["reasons"]
        assert "is now in JPY, and the figures that replace its own were typed in USD" in reason["detail"]

    in_yen = {"price": new_id, "price_overrides": {"input_per_million": 50}}
    saved = api.ok("PUT", scenario, asked | {"hosted": [in_yen], "as_of": "2025-05-01"})
    assert saved["result"]["options"][0]["monthly_cost"] == 500 + 1000


def test_a_server_takes_only_the_figures_of_its_billing(api, new_id):
    server = {
        "billing": "on_demand",
        "gpus": 1,
        "price_per_hour": 4,
        "provider": "acme",
        "valid_from": "2025-01-01",
    }
    api.ok("PUT", f"/v1/hardware-prices/{new_id}", server)
    fleet = {"profile": FORMULA, "hardware": new_id, "hardware_overrides": {"price_per_hour": 3}}

    [option] = api.ok("POST", "/v1/comparisons", {"workloads": [LOAD], "self_hosted": [fleet]})["options"]
    estimate = api.ok("POST", "/v1/estimates", fleet | {"workload": LOAD, "batch_size": 8})

    assert option["monthly_cost"] == 730 * 3
    assert estimate["cost_per_1k_requests"] == pytest.approx(730 * 3 / 1000)
    for wrong, field in [
        ({"hardware_overrides": {"purchase_price": 1}}, "hardware_overrides.purchase_price"),
        ({"peak_hardware_overrides": {"price_per_hour": 1}}, "peak_hardware_overrides"),
    ]:
        request = {"workloads": [LOAD], "self_hosted": [fleet | wrong]}
        assert api.refused(422, "POST", "/v1/comparisons", request)["field"] == f"self_hosted[0].{field}"


def test_units_that_the_price_does_not_sell_must_be_given_whole(api, new_id, asked):
    def with_units(**units):
        host = {"price": new_id, "provisioning": "peak", "price_overrides": {"provisioned": units}}
        return asked | {"hosted": [host]}

    refusal = api.refused(422, "POST", "/v1/comparisons", with_units(price_per_unit_month=70))
    answer = api.ok("POST", "/v1/comparisons", with_units(price_per_unit_month=70, tokens_per_minute=1e9))

    assert refusal["field"] == "hosted[0].price_overrides.provisioned.tokens_per_minute"
    assert answer["options"][0]["monthly_cost"] == 70
