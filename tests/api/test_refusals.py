"""What this stack would let through, or answer with a 500, if left to its defaults."""

import json
import math

import pytest
from msgspec.structs import replace

from breakeven.usecases import sizing

JSON = {"Content-Type": "application/json"}
ESTIMATE = {
    "profile": {"curve": {"type": "step_model", "base_ms": 7}},
    "workload": {"requests_per_s": 2, "input_tokens": 40, "output_tokens": 20},
    "hardware": {"billing": "on_demand", "gpus": 1, "price_per_hour": 3},
    "batch_size": 8,
}


def spliced(path, raw):
    """The estimate request, with raw JSON text at a dotted path."""
    document = json.loads(json.dumps(ESTIMATE))
    *parents, last = path.split(".")
    target = document
    for name in parents:
        target = target[name]
    target[last] = "HERE"
    return json.dumps(document).replace('"HERE"', raw)


@pytest.mark.parametrize(
    ("path", "raw", "cure"),
    [
        ("batch_size", '"1"', "integer"),
        ("batch_size", "true", "integer"),
        ("batch_size", "1.5", "integer"),
        ("batch_size", "4097", "at most 4,096"),
        ("batch_size", str(2**53 + 1), "at most"),
        ("batch_size", str(10**40), "at most"),
        ("workload.requests_per_s", '"inf"', "number"),
        ("workload.kind", '"batch"', "interactive"),
        ("workload.name", '"a\\u0000b"', "NUL"),
        ("workload.rate", "3", "spelling"),
        ("hardware.price_per_hour", '"NaN"', "number"),
        ("hardware.price_per_hour", '"3"', "number"),
        ("hardware.price_per_hour", "1e30", "at most"),
        ("hardware.price_per_hour", "-0.01", "at least 0"),
        ("hardware.billing", '"lease"', "on_demand, spot, reserved, owned"),
        ("hardware.currency", '"USD\\n"', ""),
        ("profile.curve.type", '"linear"', "measured, power_law"),
        ("profile.curve.base_ms", "0", "at least"),
        ("profile", '"chat\\n"', "is not an id"),
        ("profile", "3", "object"),
        ("as_of", '"0000-01-01"', "YYYY-MM-DD"),
        ("as_of", '"2026-02-30"', "YYYY-MM-DD"),
        ("as_of", '"2016-12-31T23:59:60Z"', "YYYY-MM-DD"),
    ],
)
def test_a_breach_of_the_contract_names_the_field_and_the_cure(api, path, raw, cure):
    problem = api.refused(400, "POST", "/v1/estimates", content=spliced(path, raw), headers=JSON)
    assert problem["field"] == path
    assert cure in problem["detail"]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"null",
        b"[]",
        b"\xff\xfe{}",
        b'{"profile": "\\ud800"}',
        b"[" * 100_000 + b"]" * 100_000,
        b'{"profile":' + b"[" * 600 + b"]" * 600 + b"}",
        spliced("workload.requests_per_s", "NaN"),
        spliced("workload.requests_per_s", "1e999"),
        spliced("batch_size", "9" * 5000),
    ],
    ids=range(10),
)
def test_a_body_that_is_no_json_object_is_a_400(api, body):
    api.refused(400, "POST", "/v1/estimates", content=body, headers=JSON)


@pytest.mark.parametrize(
    ("path", "raw", "field"),
    [
        ("workload.requests_per_month", "5", "workload"),
        ("workload.cache_read_tokens", "41", "workload.input_tokens"),
        ("workload.hourly_shape", json.dumps([1] * 25), "workload.hourly_shape"),
        ("hardware", '"nobody-sells-this"', "hardware"),
    ],
)
def test_nonsense_within_the_contract_is_a_422(api, path, raw, field):
    assert (
        api.refused(422, "POST", "/v1/estimates", content=spliced(path, raw), headers=JSON)["field"] == field
    )


@pytest.mark.parametrize(
    ("path", "raw"),
    [
        ("batch_size", "8.0"),
        ("workload.written_at", '"2016-12-31T23:59:60Z"'),
        ("workload.written_at", '"0000-01-01T00:00:00Z"'),
        ("profile.fit", '{"a":' * 500 + "1" + "}" * 500),
    ],
    ids=range(4),
)
def test_oddities_that_the_contract_allows_change_no_answer(api, path, raw):
    reply = api.post("/v1/estimates", content=spliced(path, raw), headers=JSON)
    assert reply.json() == api.ok("POST", "/v1/estimates", ESTIMATE)


def test_json_must_say_that_it_is_json(api):
    for kind in "text/plain", "application/x-www-form-urlencoded":
        api.refused(
            415, "POST", "/v1/estimates", content=json.dumps(ESTIMATE), headers={"Content-Type": kind}
        )
    marked = b"\xef\xbb\xbf" + json.dumps(ESTIMATE).encode()
    api.ok(
        "POST", "/v1/estimates", content=marked, headers={"Content-Type": "Application/JSON; charset=utf-8"}
    )


@pytest.mark.parametrize(
    ("url", "field"),
    [
        ("/v1/profiles?limt=5", "limt"),
        ("/v1/profiles?limit=5&limit=6", "limit"),
        ("/v1/profiles?limit=1_0", "limit"),
        ("/v1/profiles?limit=%D9%A3", "limit"),
        ("/v1/profiles?limit=1.5", "limit"),
        ("/v1/profiles?limit=", "limit"),
        (f"/v1/profiles?limit={'9' * 400}", "limit"),
        ("/v1/reports/options?traffic_factor=nan", "traffic_factor"),
        ("/v1/profiles?q=%00", "q"),
        ("/v1/profiles?q=%ff", "query"),
        ("/v1/profiles?key=secret", "key"),
        ("/v1/profiles/chat%0A", "id"),
        ("/v1/profiles/UPPER", "id"),
        ("/v1/reports/options?traffic_factor=inf", "traffic_factor"),
        ("/v1/reports/options?traffic_factor=1e999", "traffic_factor"),
        ("/v1/reports/options?as_of=0000-01-01", "as_of"),
        ("/static/..%5Ccli", "file"),
    ],
)
def test_bad_parameters_are_named(api, url, field):
    assert api.refused(400, "GET", url)["field"] == field


def test_a_number_in_a_query_is_spelled_as_in_json(api):
    assert api.refused(400, "GET", "/v1/profiles?limit=002")["field"] == "limit"


def test_unknown_routes_and_methods_are_problems_too(api):
    api.refused(404, "GET", "/v1/nothing")
    api.refused(404, "GET", "/static/%2e%2e%2fsettings.py")
    api.refused(404, "GET", "/v1/profiles/")
    api.refused(404, "GET", "/v1/profiles//versions")
    assert api.refused(404, "GET", "/static/absent.js")["detail"] == "there is no such file"
    assert api.refused(405, "OPTIONS", "/v1/profiles")["detail"] == "this route takes GET"
    assert api.refused(405, "POST", "/static/style.css")["detail"] == "this route takes GET"
    api.refused(405, "PATCH", "/v1/profiles/x")
    assert set(api.patch("/v1/profiles/x").headers["allow"].split(", ")) == {"GET", "PUT", "DELETE"}


def test_a_result_that_overflows_is_refused_and_not_passed_off_as_null(api, monkeypatch):
    real = sizing.planning.estimate

    def overflowing(*arguments):
        return replace(real(*arguments), tokens_per_s_per_user=math.inf)

    monkeypatch.setattr(sizing.planning, "estimate", overflowing)
    assert "overflow" in api.refused(422, "POST", "/v1/estimates", ESTIMATE)["detail"]
