"""Status, the usage report and `learn`, on figures that are worked out by hand. See PLAIN."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest

from tests.cli.invoking import invoke
from tests.deployments.plain import LENGTHS, MONDAY, NOVEMBER, PLAIN, hours, window

GPU, API = PLAIN["hardware"], PLAIN["instead_of"]
STEPS = {"type": "step_model", "base_ms": 10, "per_token_ms": 0.05, "per_context_token_ms": 0.0001}


def figures(status, *names):
    return tuple(status[name] for name in names)


def test_a_day_is_billed_and_set_against_the_api(status_of):
    """Three replicas serve 2 requests a second by night and 5 by day, where they could serve 6."""
    status = status_of(hours([2] * 12 + [5] * 12, replicas=3))
    assert figures(status, "observed_hours", "requests", "requests_per_s") == (24, 302_400, 3.5)
    assert figures(status, "cost", "idle_cost", "hosted_cost", "saving") == (216, 90, 211.68, -4.32)
    assert figures(status, "cost_per_1k_requests", "cost_per_million_tokens") == pytest.approx(
        (216 / 302.4, 216 / 332.64)
    )
    headroom = "max_requests_per_s", "max_requests_per_s_one_lost", "peak_requests_per_s", "replicas_needed"
    assert figures(status, *headroom) == pytest.approx((6, 4, 5, 3))
    assert figures(status, "is_fitted", "latency_ratio", "runs_out_on") == (False, None, None)
    for words in "USD 216.00", "took 42%", "USD 4.32 less", "stated profile", "can grow by 20%":
        assert words in status["summary"]


def test_an_overloaded_hour_does_not_make_up_for_an_idle_one(status_of):
    status = status_of(hours([0, 3.5]))
    assert figures(status, "cost", "idle_cost", "replicas_needed") == (6, 3, 2)
    assert "is over that" in status["summary"]


@pytest.mark.parametrize(
    ("replica_gpus", "server_gpus", "replicas", "servers", "paid"),
    [(2, 8, 5, None, 2), (2, 8, 4.0000001, None, 1), (16, 8, 3, None, 6), (1, 1, 2, 5, 5), (1, 1, 6, 5, 6)],
)
def test_whole_servers_are_paid_for(status_of, replica_gpus, server_gpus, replicas, servers, paid):
    profile, hardware = PLAIN["profile"] | {"gpus": replica_gpus}, GPU | {"gpus": server_gpus}
    status = status_of(hours([1], replicas=replicas), profile=profile, hardware=hardware, servers=servers)
    assert status["cost"] == 3 * paid
    assert status["idle_cost"] == pytest.approx(3 * paid - 3 * 0.5 * replica_gpus / server_gpus, abs=0.005)


def test_an_owned_server_is_written_off_by_the_hour_and_staff_are_not_idle(status_of):
    """A server costs 1 an hour to own, and draws 1 kW when idle and 2 kW at its safe load, at 0.10 a kWh."""
    owned = {"billing": "owned", "gpus": 1, "purchase_price": 7300, "life_months": 10, "power_kw": 2}
    owned |= {"idle_power_share": 0.5, "energy_price_per_kwh": 0.1}
    staff = [{"name": "staff", "per_month": 1460}, {"name": "setup", "once": 9999}]
    status = status_of(hours([1] * 10), hardware=owned, extra_costs=staff)
    assert figures(status, "cost", "idle_cost") == (10 + 1.5 + 20, 5.5)


def test_each_day_has_the_prices_of_that_day_and_days_before_the_first_have_the_first(api, new_id, status_of):
    for day, factor in ("2026-11-03", 1), ("2026-11-04", 2), ("2026-12-24", 100):
        quote = {"provider": "acme", "valid_from": day}
        api.ok("PUT", f"/v1/hardware-prices/{new_id}", GPU | quote | {"price_per_hour": factor})
        price = {
            "provider_model": "m",
            "input_per_million": factor,
            "output_per_million": 0,
            "currency": "EUR",
        }
        api.ok("PUT", f"/v1/hosted-prices/{new_id}", quote | price)
    status = status_of(hours([1] * 72), hardware=new_id, instead_of=new_id, exchange_rates={"EUR": 1.25})
    assert figures(status, "cost", "hosted_cost") == (24 * 4, 86.4 * 4 * 1.25)
    first_day = api.ok("GET", f"/v1/deployments/{new_id}/status?from=2026-11-02&to=2026-11-03")
    assert first_day["cost"] == 24


def test_the_rate_card_follows_gpu_time_and_recovers_the_cost(status_of):
    """With 4 running, an output token takes 10 / 4 + 0.05 + 0.005 ms, a cached one 0.01, and another 0.06."""
    windows = hours([1] * 10, output_tokens=101, cache_read_tokens=600)
    api = API | {"cache_read_per_million": 0.1}
    status = status_of(windows, profile={"curve": STEPS}, max_utilization=1, instead_of=api)
    fresh, cached, output = status["rate_card"].values()
    assert (fresh / output, cached / output) == pytest.approx((0.06 / 2.555, 0.01 / 2.555))
    assert 0.036 * (400 * fresh + 600 * cached + 101 * output) == pytest.approx(status["cost"])
    assert status["hosted_cost"] == pytest.approx(0.036 * (400 * 0.5 + 600 * 0.1 + 101 * 2), abs=0.005)


def test_embeddings_are_charged_by_their_input(status_of):
    status = status_of(hours([1, 2, 3], output_tokens=0, latency_ms=70), profile={"curve": STEPS})
    assert status["rate_card"]["output_per_million"] == 0
    assert 21.6 * status["rate_card"]["input_per_million"] == pytest.approx(9)


def test_with_nothing_observed_the_expected_traffic_is_sized_and_nothing_is_called_free(status_of):
    status = status_of({"windows": []})
    assert figures(status, "observed_hours", "replicas_needed") == (0, 3)
    assert set(figures(status, "requests_per_s", "cost_per_million_tokens", "saving", "replicas")) == {None}
    assert status["summary"].startswith("Nothing was observed")


def test_a_fleet_with_no_requests_is_all_idle(status_of):
    status = status_of(hours([0, 0], replicas=2))
    assert figures(status, "cost", "idle_cost", "saving", "rate_card") == (12, 12, -12, None)


def test_an_slo_that_no_load_meets_leaves_the_bill_and_no_headroom(status_of):
    status = status_of(hours([1]), workload=PLAIN["workload"] | {"slo": {"tpot_ms": 5}})
    assert figures(status, "cost", "idle_cost", "max_requests_per_s", "replicas_needed") == (3, 0, 0, None)
    assert status["reasons"][0]["detail"] in status["summary"]


def test_a_rising_peak_gives_the_day_that_the_headroom_runs_out(status_of):
    daily = [window(86_400 * day, seconds=86_400, rate=1 + 0.025 * day) for day in range(14)]
    assert status_of({"windows": daily})["runs_out_on"] == str(MONDAY.date() + timedelta(40))


def test_the_period_is_the_last_30_days_by_default_and_its_end_is_exclusive(api, new_id, status_of):
    now = datetime.now(UTC)
    recent = [window(0) | {"start": (now - timedelta(days)).isoformat()} for days in (1, 29.9, 30.1)]
    status_of({"windows": [window(-365 * 86_400), window(3600 - 365 * 86_400), *recent]})
    path = f"/v1/deployments/{new_id}/status"
    assert api.ok("GET", path)["observed_hours"] == 2
    assert api.ok("GET", f"{path}?to=2025-11-02T03:00:00+02:00")["observed_hours"] == 1
    assert api.refused(422, "GET", f"{path}?from=2026-11-02&to=2026-11-02")["errors"][0]["field"] == "from"


def test_the_usage_report_has_a_row_for_each_observed_day_and_they_add_up_to_the_cent(api, new_id, status_of):
    windows = [window(86_400 * day, replicas=day + 1) for day in (0, 1, 3)]
    status = status_of({"windows": windows}, hardware=GPU | {"price_per_hour": 1.004})
    path = f"/v1/reports/usage?deployment={new_id}&{NOVEMBER}"
    rows = api.ok("GET", path)
    assert [figures(row, "day", "cost", "hosted_cost", "max_requests_per_s") for row in rows] == [
        ("2026-11-02", 1, 2.52, 2),
        ("2026-11-03", 2.01, 2.52, 4),
        ("2026-11-05", 4.02, 2.52, 8),
    ]
    assert (status["cost"], rows[0]["summary"]) == (7.03, status["summary"])
    table = csv.DictReader(io.StringIO(api.get(f"{path}&format=csv").content.decode("utf-8-sig")))
    assert [row["cost"] for row in table] == ["1.00", "2.01", "4.02"]


def test_a_deployment_whose_profile_is_gone_does_not_hide_the_others(api, new_id, status_of):
    status_of(hours([1]))
    api.ok("PUT", f"/v1/profiles/{new_id}", PLAIN["profile"] | {"gpus": 1})
    api.ok("PUT", f"/v1/deployments/{new_id}-b", PLAIN | {"profile": new_id})
    api.ok("DELETE", f"/v1/profiles/{new_id}")
    broken, whole = api.ok("GET", f"/v1/reports/usage?deployment={new_id}-b&deployment={new_id}&{NOVEMBER}")
    assert ("is retired" in broken["summary"], broken["cost"], whole["cost"]) == (True, None, 3)
    api.refused(422, "GET", f"/v1/reports/usage?deployment={new_id}-b")


def test_learned_records_answer_a_comparison(api, new_id, status_of):
    status_of(hours([2] * 12 + [5] * 12, replicas=3), workload=PLAIN["workload"] | {"team": "web"})
    path = f"/v1/deployments/{new_id}/learn?{NOVEMBER}"
    workload = api.ok("POST", path)["workload"]
    assert figures(workload, "id", "team", "requests_per_s", *LENGTHS) == (new_id, "web", 3.5, 1000, 100)
    assert [each["version"] for each in api.ok("POST", path).values()] == [1, 1]
    ours = {"name": "ours", "profile": new_id, "hardware": GPU}
    question = {"workloads": [new_id], "self_hosted": [ours], "hosted": [{"name": "api", "price": API}]}
    costs = {
        each["name"]: each["monthly_cost"] for each in api.ok("POST", "/v1/comparisons", question)["options"]
    }
    assert costs == {"ours": 730 * 3, "api": 6438.6}


def test_with_no_requests_nothing_is_learned(api, new_id, status_of):
    status_of(hours([0]))
    api.refused(422, "POST", f"/v1/deployments/{new_id}/learn?{NOVEMBER}")
    api.refused(404, "GET", f"/v1/profiles/{new_id}")


def test_the_commands_print_the_status_and_list_the_deployment(api, new_id, status_of):
    status = status_of(hours([1]))
    printed = invoke(api.url, "status", new_id, "--from", "2026-11-02", "--to", "2026-11-03").output
    assert status["summary"] in " ".join(printed.split())
    assert "batch size 4" in invoke(api.url, "list", "deployments", new_id).output
    assert "--from" in invoke(api.url, "status", new_id, "--from", "yesterday").output
