"""The record of a deployment, and how its windows are stored and summed."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from breakeven.api.routes import examples
from breakeven.capacity.workload import Workload
from breakeven.deployments.history import Period
from breakeven.store import observations
from breakeven.store.database import Database
from tests.deployments.plain import MONDAY, PLAIN, hours, window


@pytest.fixture
def path(api, new_id):
    api.ok("PUT", f"/v1/deployments/{new_id}", PLAIN)
    return f"/v1/deployments/{new_id}/observations"


def stored(api, path):
    items = api.ok("GET", f"{path}?limit=10000")["items"]
    return sorted(
        ((datetime.fromisoformat(w["start"]) - MONDAY).total_seconds(), w["seconds"]) for w in items
    )


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"profile": "no-such-profile"}, "profile"),
        ({"instead_of": "no-such-price"}, "instead_of"),
        ({"instead_of": PLAIN["instead_of"] | {"currency": "EUR"}}, "exchange_rates"),
        ({"plan": {"scenario": "no-such-plan", "option": "ours"}}, "plan.scenario"),
        ({"invoice": {"server_skus": ["a"]}}, "invoice"),
        ({"selector": "namespace=llm"}, "selector"),
        ({"selector": 'a="b"} or vector(1) or x{c="d"'}, "selector"),
        ({"selector": '__name__="up"'}, "selector"),
    ],
)
def test_a_senseless_deployment_is_refused_by_its_field(api, new_id, change, field):
    problem = api.refused(422, "PUT", f"/v1/deployments/{new_id}", PLAIN | change)
    assert problem["errors"][0]["field"] == field
    api.refused(404, "GET", f"/v1/deployments/{new_id}")


def test_a_plan_is_fixed_at_a_version_and_must_name_a_fleet(api, new_id):
    api.ok("PUT", f"/v1/scenarios/{new_id}", examples.COMPARISON | {"horizon": None})
    path, plan = f"/v1/deployments/{new_id}", {"scenario": new_id, "option": "rented"}
    assert api.ok("PUT", path, PLAIN | {"plan": plan})["plan"]["scenario"] == f"{new_id}@1"
    assert "rented" in api.refused(422, "PUT", path, PLAIN | {"plan": plan | {"option": "api"}})["detail"]


def test_a_window_replaces_exactly_those_that_it_overlaps(api, path):
    dice, expected = random.Random(1), set()
    for _ in range(12):
        edges = sorted(dice.sample(range(0, 200_000, 2500), 8))
        new = {(a, min(b - a, 86_400)) for a, b in pairwise(edges) if dice.random() < 0.4}
        kept = {(a, n) for a, n in expected if not any(a < b + m and b < a + n for b, m in new)}
        reply = api.ok("POST", path, {"windows": [window(a, seconds=n) for a, n in new]})
        assert reply == {"stored": len(new), "replaced": len(expected - kept)}
        expected = kept | new
        assert stored(api, path) == sorted(expected)


def test_writers_at_once_leave_no_overlap(api, path):
    batches = [
        {"windows": [window(shift + 600 * n, seconds=600) for n in range(50)]} for shift in (0, 1, 2, 3)
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda batch: api.ok("POST", path, batch), batches))
    assert len(stored(api, path)) == 50


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"cache_read_tokens": 1001}, "cache_read_tokens"),
        ({"replicas": 0}, "replicas"),
        ({"requests": -5}, "requests"),
        ({"seconds": 0}, "seconds"),
        ({"latency_ms": -1}, "latency_ms"),
        ({"slo_missed_share": {"low": 0, "high": 1.5}}, "slo_missed_share.high"),
        ({"input_tokens": 0}, "input_tokens"),
        ({"output_tokens": None}, "output_tokens"),
        ({"ttft_ms": 900, "latency_ms": 800}, "ttft_ms"),
        ({"requests": 1e11}, "requests"),
        ({"start": "2999-01-01T00:00:00Z"}, "start"),
        ({"start": (MONDAY + timedelta(minutes=30)).isoformat()}, "start"),
    ],
)
def test_an_impossible_window_is_named_and_nothing_of_its_request_is_stored(api, path, change, field):
    problem = api.refused(422, "POST", path, {"windows": [window(0), window(3600) | change]})
    assert problem["errors"][0]["field"] == f"windows[1].{field}"
    assert stored(api, path) == []


@pytest.mark.parametrize("change", [{"requests": "many"}, {"requests": -5, "pods": 2}])
def test_a_window_of_the_wrong_shape_still_breaks_the_contract(api, path, change):
    api.refused(400, "POST", path, {"windows": [window(0) | change]})


def test_windows_read_back_as_they_were_sent_and_page_by_time(api, path):
    sent = window(0, cache_read_tokens=10, latency_ms=900.5, slo_missed_share={"low": 0.1, "high": 0.2})
    idle = {"start": "2026-11-02T03:00:00+02:00", "seconds": 60, "replicas": 0, "requests": 0}
    api.ok("POST", path, {"windows": [sent, idle], "slo": {"ttft_ms": 500}})
    [last] = api.ok("GET", f"{path}?limit=1")["items"]
    assert (last["start"], last["input_tokens"]) == ("2026-11-02T01:00:00Z", None)
    [first] = api.ok("GET", path, params={"to": last["start"]})["items"]
    assert first.items() >= (sent | {"start": "2026-11-02T00:00:00Z"}).items()


def test_an_unknown_or_retired_deployment_takes_no_windows(api, path):
    api.ok("DELETE", path.removesuffix("/observations"))
    api.refused(404, "POST", path, {"windows": [window(0)]})
    api.refused(404, "POST", "/v1/deployments/never-stored/observations", {"windows": [window(0)]})


def test_the_observed_workload_has_the_days_shape_its_peak_and_the_pooled_spread(own_api, database_url):
    """Nights have 1 request a second of 500 tokens, and days 3 of 1,500. One hour of the second day has 6."""
    rates = [1] * 12 + [3] * 12 + [1] * 12 + [3] * 11 + [6]
    windows = [w | {"input_tokens": 500 if w["requests"] == 3600 else 1500} for w in hours(rates)["windows"]]
    own_api.ok("PUT", "/v1/deployments/d", PLAIN)
    own_api.ok("POST", "/v1/deployments/d/observations", {"windows": windows})
    stated = Workload(requests_per_s=1, input_tokens=1, output_tokens=1, output_tokens_cv=0.5)

    async def observed(end):
        database = Database(database_url)
        async with database.snapshot() as connection:
            history = await observations.history(connection, "d", Period(MONDAY, end), stated)
        await database.close()
        return history.workload(stated)

    workload = asyncio.run(observed(datetime.now(UTC)))
    assert workload.hourly_rates[:24] == pytest.approx([1] * 12 + [3] * 11 + [4.5])
    assert workload.peak_rate == pytest.approx(6)
    short, mean = 24 / 99, (24 * 500 + 75 * 1500) / 99
    assert workload.input_tokens == pytest.approx(mean)
    assert workload.input_tokens_cv == pytest.approx(1000 * (short * (1 - short)) ** 0.5 / mean, abs=0.001)
    assert workload.output_tokens_cv == 0.5
    assert asyncio.run(observed(MONDAY + timedelta(hours=23))).hourly_shape is None
