import json
from pathlib import Path

import pytest

from breakeven import shipped
from tests.compatibility.breaking import breaking_changes, not_in_changelog

HERE = Path(__file__).parent
LAST_RELEASE = max(HERE.glob("stored/*"), key=lambda folder: [int(part) for part in folder.name.split(".")])
RELEASED = (LAST_RELEASE / "contract.json").read_text(encoding="utf-8")


def test_the_changelog_lists_every_break_of_the_last_releases_contract():
    changelog = (HERE.parents[1] / "docs" / "changelog.md").read_text(encoding="utf-8")
    since_then = changelog[changelog.index("\n## ") : changelog.index(f"\n## {LAST_RELEASE.name}")]
    breaks = breaking_changes(json.loads(RELEASED), json.loads(shipped.CONTRACT.read_bytes()))
    assert not_in_changelog(breaks, since_then.partition("\n### New")[0]) == []


def test_a_break_is_listed_only_by_its_own_name():
    in_body = "POST /v1/comparisons body.self_hosted[].pooling: the default changed"
    parameter, shape = "GET /v1/models.query:q: removed", "shape Line: removed"
    breaks = [in_body, parameter, shape]
    assert not_in_changelog(breaks, "pooling, `/v1/comparisons` and `self_hosted`") == breaks
    assert not_in_changelog(breaks, '`"pooling": "best"` and `GET /v1/models`') == [shape]
    assert not_in_changelog(breaks, "`q` and `Line`") == [in_body]


def changed(edit):
    contract = json.loads(RELEASED)
    edit(contract["paths"], contract["components"]["schemas"])
    return breaking_changes(json.loads(RELEASED), contract)


def field(schemas, shape, name):
    return schemas[shape]["properties"][name]


BREAKS = {
    "POST /v1/curves: removed": lambda p, s: p.pop("/v1/curves"),
    "query:q: removed": lambda p, s: p["/v1/models"]["get"]["parameters"].pop(1),
    "text/csv is gone": lambda p, s: p["/v1/reports/lines"]["get"]["responses"]["200"]["content"].pop(
        "text/csv"
    ),
    "x-access changed": lambda p, s: p["/v1/curves"]["post"].update({"x-access": "write"}),
    "peak_factor: removed": lambda p, s: s["WorkloadInput"]["properties"].pop("peak_factor"),
    "peak_factor: now required": lambda p, s: s["WorkloadInput"]["required"].append("peak_factor"),
    "peak_factor: the default changed": lambda p, s: field(s, "WorkloadInput", "peak_factor").update(
        default=2
    ),
    "batch_size: maximum is stricter": lambda p, s: field(s, "EstimateRequestInput", "batch_size").update(
        maximum=9
    ),
    "kind: the allowed values changed": lambda p, s: field(s, "WorkloadInput", "kind")["anyOf"][0][
        "enum"
    ].pop(),
    "body.workload: the type changed": lambda p, s: field(s, "EstimateRequestInput", "workload")["anyOf"].pop(
        0
    ),
    "cheapest: removed": lambda p, s: s["Comparison"]["properties"].pop("cheapest"),
    "amount: the type changed": lambda p, s: field(s, "Line", "amount").update(type="string"),
    "stable: the type changed": lambda p, s: s["EstimateAnswer"]["properties"].update(
        stable={"anyOf": [{"type": "boolean"}, {"type": "null"}]}
    ),
}


@pytest.mark.parametrize("expected", BREAKS)
def test_the_check_finds_each_kind_of_break(expected):
    found = changed(BREAKS[expected])
    assert any(change.endswith(expected) for change in found), found


def test_renaming_a_shape_is_a_break():
    renamed = json.loads(RELEASED.replace('/Line"', '/Item"').replace('"Line":', '"Item":'))
    assert breaking_changes(json.loads(RELEASED), renamed) == ["shape Line: removed"]


def test_additions_break_nothing():
    def extend(paths, schemas):
        paths["/v1/new"] = paths["/v1/curves"]
        schemas["WorkloadInput"]["properties"]["new"] = schemas["Line"]["properties"]["new"] = {
            "type": "string"
        }
        schemas["Line"]["required"].append("new")
        field(schemas, "EstimateRequestInput", "batch_size")["maximum"] *= 2
        field(schemas, "WorkloadInput", "kind")["anyOf"][0]["enum"].append("streaming")
        field(schemas, "CurvePoint", "basis")["enum"].append("guessed")

    assert changed(extend) == []
