import json
import re

import pytest
import structlog
from msgspec.structs import replace

from breakeven import shipped
from breakeven.api import openapi
from breakeven.api.contract import JSON, LARGE_REPLY_BYTES, BrokenContractError, Contract
from breakeven.api.routes import examples
from breakeven.usecases import sizing
from tests.support.example_replies import example_replies
from tests.support.subset import differences

CONTRACT = json.loads(shipped.CONTRACT.read_bytes())
SCHEMAS = CONTRACT["components"]["schemas"]
OPERATIONS = [
    (m.upper(), path, spec) for path, methods in CONTRACT["paths"].items() for m, spec in methods.items()
]


def test_the_committed_contract_is_the_one_that_the_code_builds():
    built = json.loads(openapi.render())
    assert differences(CONTRACT, built) + differences(built, CONTRACT) == [], "run `make contract`"


def test_the_contract_is_served_as_committed(api):
    assert api.get("/openapi.json").content == shipped.CONTRACT.read_bytes()


def test_every_operation_has_a_summary_and_an_id_of_its_own():
    assert all(spec["summary"] for _, _, spec in OPERATIONS)
    assert len({spec["operationId"] for _, _, spec in OPERATIONS}) == len(OPERATIONS)


def test_every_example_runs_on_the_starter_set_and_its_reply_is_shown(own_api):
    replies = example_replies(own_api)
    for _, _, spec in OPERATIONS:
        if (name := spec["operationId"]) in replies:
            shown = spec["responses"]["200"]["content"][JSON].get("example")
            assert shown, f"{name} shows no reply: run `make replies`"
            assert fields_in(shown) <= fields_in(replies[name]), f"{name} has changed: run `make replies`"


def fields_in(reply):
    return set(reply[0] if isinstance(reply, list) else reply)


def test_requests_are_closed_and_replies_are_open():
    for name, schema in SCHEMAS.items():
        assert schema["additionalProperties"] is not name.endswith("Input"), name


def unbounded(schema, place):
    for member in schema.get("anyOf", ()):
        yield from unbounded(member, place)
    for name, field in schema.get("properties", {}).items():
        yield from unbounded(field, f"{place}.{name}")
    for key in "items", "additionalProperties":
        if isinstance(schema.get(key), dict):
            yield from unbounded(schema[key], place)
    needs = {"number": {"minimum", "maximum"}, "integer": {"minimum", "maximum"}, "array": {"maxItems"}}
    text_is_free = schema.get("type") == "string" and not {"maxLength", "enum", "format"} & set(schema)
    if text_is_free or needs.get(schema.get("type"), set()) - set(schema):
        yield place


def test_every_number_string_and_list_in_a_request_is_bounded():
    schemas = [(name, schema) for name, schema in SCHEMAS.items() if name.endswith("Input")]
    schemas += [(p["name"], p["schema"]) for _, _, spec in OPERATIONS for p in spec.get("parameters", ())]
    assert [place for name, schema in schemas for place in unbounded(schema, name)] == []
    assert list(unbounded({"properties": {"n": {"type": "integer", "minimum": 0}}}, "x")) == ["x.n"]


@pytest.mark.parametrize("fault", ["wrong type", "exception"])
def test_a_reply_that_breaks_the_contract_is_a_logged_500(api, monkeypatch, fault):
    real = sizing.curve_points

    def faulty(*arguments):
        if fault == "exception":
            raise ZeroDivisionError("a secret price")
        return replace(real(*arguments), points="a secret price")

    monkeypatch.setattr(sizing, "curve_points", faulty)
    with structlog.testing.capture_logs() as logs:
        problem = api.refused(500, "POST", "/v1/curves", examples.CURVE)
    assert "secret" not in problem["detail"]
    assert [entry["event"] for entry in logs if entry["log_level"] == "error"] == ["request_failed"]


@pytest.mark.parametrize("place", ["first item", "last item", "beside the items"])
def test_a_large_reply_is_checked_in_every_part(api, place):
    check = Contract(shipped.CONTRACT.read_bytes()).rules("GET", "/v1/models").check_reply
    [model] = api.ok("GET", "/v1/models?limit=1")["items"]
    page = {"items": [model] * 1001, "next_cursor": None}
    assert len(json.dumps(page)) > LARGE_REPLY_BYTES
    check(200, JSON, json.dumps(page).encode())
    if place == "beside the items":
        page["next_cursor"] = 5
    else:
        page["items"][0 if place == "first item" else -1] = model | {"parameters": "many"}
    with pytest.raises(BrokenContractError):
        check(200, JSON, json.dumps(page).encode())


def test_a_request_id_is_kept_if_it_is_plain_and_made_otherwise(api):
    reply = api.get("/v1/nothing", headers={"X-Request-Id": "trace-17"})
    assert reply.headers["x-request-id"] == reply.json()["request_id"] == "trace-17"
    assert api.get("/health/live", headers={"X-Request-Id": '"<b>'}).headers["x-request-id"].isalnum()


def test_head_answers_like_get_without_a_body(api):
    head, get = api.head("/v1/models"), api.get("/v1/models")
    assert (head.status_code, head.content, head.headers["content-length"]) == (
        200,
        b"",
        str(len(get.content)),
    )


def test_every_page_links_to_all_the_others_and_marks_its_own_link(api):
    paths = ["/", "/report", "/deployments", "/catalog", "/docs"]
    for path in paths:
        reply = api.get(path)
        links = re.findall(r'<a href="([^"]+)"( aria-current)?', reply.text)
        assert [(href, bool(mark)) for href, mark in links] == [(each, each == path) for each in paths]
        assert reply.text.endswith("</html>\n")
        assert reply.headers["content-type"].startswith("text/html")
        assert reply.headers["content-security-policy"].startswith("default-src 'self'")


@pytest.mark.parametrize(
    ("path", "file", "kind"),
    [
        ("/static/api.js", "static/api.js", "text/javascript"),
        ("/static/icon.svg", "static/icon.svg", "image/svg+xml"),
        ("/vendor/swagger-ui-bundle.js", "vendor/swagger-ui-bundle.js", "text/javascript"),
    ],
)
def test_a_file_is_served_whole_with_its_type_and_the_content_security_policy(api, path, file, kind):
    reply = api.get(path)
    assert reply.content == (shipped.WEB / file).read_bytes()
    assert reply.headers["content-type"].partition(";")[0] == kind
    assert reply.headers["content-security-policy"].startswith("default-src 'self'")
    assert (reply.headers["x-content-type-options"], reply.headers["cache-control"]) == (
        "nosniff",
        "no-store",
    )
