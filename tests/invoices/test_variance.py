import csv
import random
from decimal import ROUND_HALF_UP, Decimal

import pytest

from tests.cli.invoking import invoke
from tests.deployments.plain import LENGTHS
from tests.invoices.exports import google, row, unused, used
from tests.invoices.fleets import Fleet, month_of

DISK = {"ServiceCategory": "Storage", "SkuId": "disk", "ConsumedUnit": "GB-Months"}
OWNED = {"billing": "owned", "gpus": 1, "purchase_price": 30_000, "life_months": 36}


def test_a_month_is_split_into_its_plan_and_the_causes_of_the_difference(fleet):
    """Four servers were planned at 3. The traffic needed five, six ran, and each cost 3.30."""
    fleet.plan()
    fleet.observe([9.5] * 720)
    fleet.bill(
        [
            *(used(day, 475.2, 144) for day in range(1, 31)),
            used(1, 14_256 / 3, 100, Tags=None),
            unused(9, 80),
            row(1, 0, ChargeCategory="Purchase", BilledCost=60_000),
            row(3, 100, 1000, **DISK),
            row(3, 43.2, 720, SkuId="cpu-node"),
            row(4, -50, 24, ChargeCategory="Credit"),
            row(1, 12, days=30, ChargeCategory="Tax", SkuId=None),
        ]
    )
    want = {"planned": 8640, "traffic": 2160, "fleet": 2160, "price": 1296, "unused_commitment": 60}
    assert fleet.causes() == want | {"other": 105.2}
    assert fleet.detail("price").endswith("cost 3.30, against 3.00 in the plan. The servers are gpu-box.")
    assert fleet.detail("other").startswith("The rest is 100.00 for disk; -50.00 for gpu-box; 43.20 for cpu")


def test_a_month_counts_the_real_hours_of_the_days_that_the_invoice_covers(fleet):
    fleet.plan()
    february = [row(day, 288, 96, month=2) for day in range(1, 29)]
    quiet_between = [row(3, 288, 96), row(10, 288, 96), row(3, 5, 9, days=28, **DISK)]
    fleet.bill([*february, *quiet_between, row(1, 8928, 2976, month=12, days=31)])
    assert fleet.causes("2026-02-01") == {"planned": 28 * 288}
    assert fleet.causes() == {"planned": 8 * 288, "fleet": -6 * 288, "other": 5}
    assert fleet.causes("2026-12-01") == {"planned": 31 * 288}

    def months(**query):
        return sorted({each["month_start"][5:7] for each in fleet.rows(**query)})

    assert months(whole_months=True) == ["02", "12"]
    assert months(**{"from": "2026-11-15"}) == ["11", "12"]
    assert (months(to="2026-12-01"), months(to="2026-12-01T00:01")) == (["02", "11"], ["02", "11", "12"])


def test_a_month_is_whole_if_the_export_is_though_the_fleet_rested_on_its_first_and_last_days(fleet, api):
    fleet.plan()
    fleet.bill([*month_of(5, 24, Tags=None), *month_of(384, 128)[1:-1]])
    assert fleet.causes() == {"planned": 8640, "fleet": 28 * 384 - 8640}
    assert invoke(api.url, "check", "--deployment", fleet.name, "--max-increase", 10).exit_code == 3


def test_charges_made_ahead_or_late_and_other_accounts_do_not_make_a_month_whole(fleet):
    fleet.plan()
    others = [
        row(1, 9, 1, days=30, Tags=None, **DISK),
        row(30, 0, ChargeCategory="Purchase", Tags=None),
        unused(30, 7),
        row(30, 5, 24, Tags=None, BillingAccountId="456"),
        row(12, 5, 24, Tags=None),
    ]
    late = {"month": 10, "BillingPeriodStart": "2026-11-01T00:00:00Z"}
    fleet.bill([*month_of(288, 96)[:10], *others, row(1, 5, 24, Tags=None, **late), row(31, 288, 96, **late)])
    assert fleet.causes() == {"planned": 12 * 288, "fleet": -2 * 288}
    assert fleet.causes("2026-10-01") == {"planned": 288}
    assert fleet.rows(whole_months=True) == []


def test_rows_with_no_sku_are_told_apart_by_their_descriptions(fleet):
    fleet.plan()
    nameless = {"SkuId": None, "ChargeDescription": "GPU server"}
    fleet.bill([row(1, 288, 96, **nameless), row(1, 4.8, 48, **nameless | {"ChargeDescription": "CPU node"})])
    assert fleet.causes() == {"planned": 288, "other": 4.8}


def test_a_correction_belongs_to_the_month_of_its_charge_and_outlives_that_months_restatement(fleet):
    fleet.plan()
    late = {"ChargeClass": "Correction", "BillingPeriodStart": "2026-12-01T00:00:00Z"}
    hours_back, price_cut = row(5, -72, -24, **late), row(6, -10, ConsumedUnit="Hrs", **late)
    fleet.bill([row(1, 288, 96, month=12), hours_back, price_cut, row(9, -30, -10, month=10, **late)])
    fleet.bill(month_of(288, 96))
    assert fleet.causes() == {"planned": 8640, "fleet": -72, "price": -10}
    assert fleet.causes("2026-12-01") == {"planned": 288}
    assert fleet.causes("2026-10-01") == {"fleet": -30}


def test_a_server_costs_at_least_a_fifth_of_the_plans_price_unless_its_sku_is_named(fleet):
    fleet.plan()
    managed = row(1, 96, 24, ServiceCategory="AI and Machine Learning", SkuId="managed")
    fleet.bill([row(1, 14.4, 24, SkuId="spot"), row(1, 14.16, 24, SkuId="cheap"), managed])
    assert fleet.causes() == {"planned": 288, "fleet": -216, "price": -57.6, "other": 110.16}
    fleet.plan(deployment={"invoice": {"server_skus": ["Managed", "cheap"]}})
    assert fleet.causes() == {"planned": 288, "fleet": -144, "price": -33.84, "other": 14.4}


def test_googles_gpus_cores_and_memory_add_up_to_whole_servers(fleet):
    """One server of 8 GPUs was planned at 88 an hour, and two ran for 90 each."""
    fleet.plan({"hardware": {"billing": "on_demand", "gpus": 8, "price_per_hour": 88}})
    parts = [
        google(1, 48 * 80, 48 * 8 * 3600, "Nvidia H100 80GB GPU running in Americas"),
        google(1, 48 * 6, 48 * 208 * 3600, "A3 Instance Core running in Americas"),
        google(1, 48 * 4, 3.5e17, "A3 Instance Ram running in Americas"),
        google(1, 2, 24 * 4 * 3600, "E2 Instance Core running in Americas"),
    ]
    fleet.bill(parts)
    assert fleet.causes() == {"planned": 2112, "fleet": 2112, "price": 96, "other": 2}


@pytest.mark.parametrize(
    ("rates", "lengths", "servers"),
    [
        ([8] * 720, {}, 4),
        ([9.5] * 48, {}, 5),
        ([3] * 720, {}, 2),
        ([0] * 24, {}, 1),
        (([2] * 12 + [14] * 12) * 30, {}, 7),
        ([8] * 720, {"output_tokens": 200}, 8),
    ],
    ids=["as planned", "two days seen", "quiet", "idle", "the same mean with a peak", "longer answers"],
)
def test_traffic_is_what_the_plan_needs_for_the_observed_rates_and_lengths(fleet, rates, lengths, servers):
    fleet.plan()
    fleet.observe(rates, **lengths)
    fleet.bill(month_of(288, 96))
    causes = fleet.causes()
    assert causes.get("traffic", 0) == -causes.get("fleet", 0) == (servers - 4) * 2160


@pytest.mark.parametrize("prompts", [[1000], [100, 1900]], ids=["one workload", "two"])
@pytest.mark.parametrize("planned_share", [0, 0.5])
def test_observed_cache_hits_count_in_full_whatever_the_plan_expected(fleet, prompts, planned_share):
    """A token that is not cached takes 1 ms of a server that may be busy half the time. The plan does not
    cache, so 8 × 1,000 tokens a second need 16 servers. With 880 of each 1,000 cached, 2 are enough."""
    profile = {"curve": {"type": "step_model", "base_ms": 0.001, "per_token_ms": 1}, "max_batch_size": 1}
    workloads = [
        {"name": f"w{n}", "requests_per_s": 7.9 / len(prompts), "input_tokens": n, "output_tokens": 1}
        | {"cache_read_tokens": planned_share * n * (n <= 1000)}
        for n in prompts
    ]
    fleet.plan({"profile": profile, "pooling": "shared"}, workloads=workloads)
    fleet.observe([7.9] * 24, output_tokens=1, cache_read_tokens=880)
    fleet.bill([row(1, 144, 48)])
    assert fleet.causes() == {"planned": 16 * 72, "traffic": -14 * 72}


def test_traffic_outside_the_covered_days_does_not_count(fleet):
    fleet.plan()
    fleet.observe([8] * 24 + [20] * 24)
    fleet.bill([row(1, 288, 96)])
    assert fleet.causes() == {"planned": 288}


def test_an_autoscaled_plan_needs_each_hours_servers(fleet):
    """Planned: 12 hours of 2 servers and 12 of 6. Observed: 12 of 1 and 12 of 10."""
    workload = LENGTHS | {"requests_per_s": 8, "hourly_shape": [1] * 12 + [3] * 12}
    fleet.plan({"scaling": "autoscale", "scale_up_minutes": 0}, workloads=[workload])
    fleet.observe(([2] * 12 + [20] * 12) * 30)
    fleet.bill(month_of(396, 132))
    assert fleet.causes() == {"planned": 30 * 96 * 3, "traffic": 30 * 36 * 3}


def test_only_the_workloads_that_move_share_the_observed_traffic(fleet):
    """The two that move need 1 and 3 servers. Half as much again needs 2 and 5."""
    price = {"current_price": {"input_per_million": 1, "output_per_million": 1}}
    workloads = [
        LENGTHS | price | {"name": n, "requests_per_s": r} for n, r in [("a", 2), ("b", 50), ("c", 6)]
    ]
    extras = [{"name": "staff", "per_month": 5000}]
    fleet.plan({"serves": ["a", "c"], "pooling": "separate", "extra_costs": extras}, workloads=workloads)
    fleet.observe([12] * 24)
    fleet.bill([row(1, 504, 168)])
    assert fleet.causes() == {"planned": 288, "traffic": 216}


def test_traffic_that_the_plan_cannot_serve_gets_no_figure_and_says_why(fleet):
    fleet.plan(workloads=[LENGTHS | {"requests_per_s": 8, "slo": {"latency_ms": 9000}}])
    fleet.observe([8] * 24, output_tokens=5000)
    fleet.bill([row(1, 288, 96)])
    assert "traffic" not in fleet.causes()
    assert "cannot be sized" in fleet.detail("traffic")


@pytest.mark.parametrize(
    ("hardware", "trends", "servers", "price"),
    [
        ({}, {"traffic_growth_per_year": 1.2}, 6, 3),  # 8 × √2.2 = 11.9 requests a second
        ({}, {"traffic_growth_per_year": -0.8, "hardware_price_change_per_year": -0.75}, 2, 1.5),
        (
            {"billing": "reserved", "term_months": 12, "upfront_price": 8760},
            {"traffic_growth_per_year": -0.8, "hardware_price_change_per_year": -0.75},
            4,
            4,
        ),
    ],
    ids=["growing", "shrinking", "under contract"],
)
def test_with_a_horizon_the_plan_is_that_months(fleet, hardware, trends, servers, price):
    server = {"billing": "on_demand", "gpus": 1, "price_per_hour": 3} | hardware
    fleet.plan({"hardware": server}, as_of="2026-05-20", horizon={"months": 12} | trends)
    fleet.bill(month_of(24 * servers * price, 24 * servers))
    assert fleet.causes() == {"planned": 720 * servers * price}


def test_a_plan_has_no_servers_before_it_starts(fleet):
    workload = LENGTHS | {
        "requests_per_s": 8,
        "current_price": {"input_per_million": 9, "output_per_million": 9},
    }
    fleet.plan({"starts_in_month": 2}, workloads=[workload], horizon={"months": 6})
    fleet.bill([row(1, 72, 24), row(1, 288, 96, month=12)])
    assert (fleet.causes(), fleet.causes("2026-12-01")) == ({"fleet": 72}, {"planned": 288})


def test_a_fleet_that_a_search_found_can_be_the_plan(fleet, api):
    workload = {"requests_per_s": 40, "input_tokens": 1000, "output_tokens": 300}
    request = {
        "workloads": [workload],
        "search": {"model": "llama-3.3-70b", "limit": 1, "billings": ["on_demand"]},
    }
    found = api.ok("PUT", f"/v1/scenarios/{fleet.name}", request)["result"]["options"][0]
    listed = {"profile": found["setup"], "hardware": found["price"]}
    busier = {"workloads": [workload | {"requests_per_s": 400}], "self_hosted": [listed]}
    [larger] = api.ok("POST", "/v1/comparisons", busier)["options"]
    fleet.store(plan={"scenario": fleet.name, "option": found["name"]})
    fleet.observe([400] * 24, input_tokens=1000, output_tokens=300)
    fleet.bill([row(1, 1000, 24)])
    price, causes = found["lines"][0]["unit_price"], fleet.causes()
    assert causes["planned"] == pytest.approx(24 * found["servers"] * price, abs=0.01)
    assert causes["traffic"] == pytest.approx(24 * (larger["servers"] - found["servers"]) * price, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_causes_add_up_to_the_invoice_to_the_cent(fleet, seed):
    draw = random.Random(seed)
    fleet.plan(
        {"hardware": {"billing": "spot", "gpus": 1, "price_per_hour": 1.2345, "interruption_allowance": 0.07}}
    )
    fleet.observe([draw.uniform(5, 15) for _ in range(100)])
    costs = [Decimal(draw.randrange(10**7, 10**8)).scaleb(-6) for _ in range(31)]
    rows = [used(day, costs[day], draw.uniform(10, 50)) for day in range(1, 29)]
    fleet.bill([*rows, unused(4, costs[0]), row(2, costs[29], 1, **DISK), row(2, costs[30], 1, **DISK)])
    total = sum(Decimal(str(each["amount"])) for each in fleet.rows())
    assert total == sum(costs).quantize(Decimal("0.01"), ROUND_HALF_UP)


def test_an_invoice_in_another_currency_takes_the_deployments_rate_or_else_the_plans(fleet, api):
    euros = [row(1, 240, 96, BillingCurrency="EUR")]
    fleet.plan()
    refusal = api.refused(422, "POST", "/v1/imports/invoices", content=fleet.export(euros))
    assert "invoice is in EUR and its plan is in USD" in refusal["detail"]
    fleet.plan(exchange_rates={"EUR": 1.2})
    assert fleet.bill(euros)["deployments"][0]["cost"] == 240
    assert (fleet.causes(), fleet.rows()[0]["currency"]) == ({"planned": 288}, "USD")
    fleet.plan(exchange_rates={"EUR": 1.2}, deployment={"exchange_rates": {"EUR": 1.25}})
    assert fleet.causes() == {"planned": 288, "price": 12}
    fleet.plan()
    assert "EUR" in api.refused(422, "GET", f"/v1/reports/variance?deployment={fleet.name}")["detail"]


def test_a_fleet_with_no_rented_plan_says_so_and_hides_no_other(fleet, api):
    owned, unplanned = Fleet(api, f"{fleet.name}-owned"), Fleet(api, f"{fleet.name}-none")
    fleet.plan()
    owned.plan({"hardware": OWNED})
    unplanned.store()
    for each, cause in (owned, "owned fleet"), (unplanned, "no plan"):
        assert cause in api.refused(422, "GET", f"/v1/reports/variance?deployment={each.name}")["detail"]
    for each in fleet, owned, unplanned:
        each.bill([row(1, 288, 96)])
    rows = fleet.rows(deployment=f"{fleet.name},{owned.name},{unplanned.name}")
    assert [each["cause"] for each in rows if each["amount"] == 288] == [
        "planned",
        "unexplained",
        "unexplained",
    ]


def test_a_sku_never_starts_a_cell_of_the_csv(fleet, api):
    fleet.plan()
    fleet.bill([row(1, 200, 96, SkuId="=1+1"), row(1, 5, SkuId="@SUM(A1)")])
    text = api.get(f"/v1/reports/variance?deployment={fleet.name}&format=csv").content.decode("utf-8-sig")
    rows = list(csv.DictReader(text.splitlines()))
    assert list(rows[0]) == [
        "deployment",
        "month_start",
        "currency",
        "cause",
        "amount",
        "detail",
        "invoiced_amount",
    ]
    assert all(each["detail"][0].isalnum() for each in rows)
    assert (rows[3]["amount"], rows[3]["detail"][-5:]) == ("-88.00", "=1+1.")


def test_check_fails_when_the_last_whole_month_ran_too_far_over_its_plan(fleet, api):
    def check(percent):
        return invoke(api.url, "check", "--deployment", fleet.name, "--max-increase", percent)

    fleet.plan()
    fleet.bill([row(1, 9999, 96, month=12)])
    assert (check(10).exit_code, "covers a whole month" in check(10).output) == (1, True)
    fleet.bill([*month_of(316.8, 96), row(1, 99_999, 96, month=10, days=31)])
    assert (check(10).exit_code, check(9.99).exit_code) == (0, 3)
    assert "Failed: November 2026 cost 9,504.00 USD against a plan of 8,640.00 (+10.0%)" in check(5).output


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "a --deployment b --max-increase 1",
        "--deployment b",
        "--deployment b --max-increase 1 --as-of 2026-01-01",
    ],
)
def test_check_takes_a_scenario_or_a_deployment_with_its_limit(api, arguments):
    assert invoke(api.url, "check", *arguments.split()).exit_code == 2
