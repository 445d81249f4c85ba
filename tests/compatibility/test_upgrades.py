"""What a result of an earlier release gains. `test_stored_data.py` checks that it loses nothing."""

import json
from pathlib import Path

import pytest

from tests.compatibility.test_stored_data import migrate, restore
from tests.support.service import Client, serving

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def opened(request, empty_database_url):
    folder = STORED / request.param
    restore(folder, empty_database_url)
    migrate(empty_database_url)
    key = json.loads((folder / "expected.json").read_text(encoding="utf-8"))["key"]
    with serving(empty_database_url) as nobody, Client(nobody.url, key) as api:
        yield api


def fields(value, *names):
    return tuple(value[name] for name in names)


@pytest.mark.parametrize("opened", ["0.1.0"], indirect=True)
def test_a_result_of_the_first_release_gains_a_verdict_and_what_reports_need(opened):
    result = opened.ok("GET", "/v1/scenarios/plan@1")["result"]
    verdict = fields(result["verdict"], "option", "period", "cost", "baseline", "saving", "sensitive_to")
    assert verdict == ("imported on buy", "horizon", 12_500, "api", 16_726.28, None)
    # The reserved server takes 50,000 up front, and 8 an hour for 12 months of 730 hours.
    assert [option["commitment"] for option in result["options"]] == [0, 0, 120_080, 300_000, 0]
    assert [option["gpus"] for option in result["options"]] == [8, 8, 8, 8, None]
    assert [each["name"] for each in result["workloads"]] == ["day"]
    for option in result["options"]:
        assert option["title"] == option["name"]
        assert all(line["list_price"] == line["unit_price"] for line in option["lines"])
        assert all(pool["capacity_share"] == option["fleet_utilization"] for pool in option["pools"])
    changes = opened.ok("GET", "/v1/scenarios/plan@2")["changes"]
    assert {change["unit"] for change in changes if change["code"] == "unit_price"} == {"server-hour"}
    assert opened.ok("GET", "/v1/scenarios/plan/versions")["items"][0]["result"] == result
    rows = opened.ok("GET", "/v1/reports/options?scenario=plan@1")
    assert [row["option"] for row in rows if row["is_winner"]] == ["imported on buy"]
    assert opened.request("GET", "/v1/reports/workbook?scenario=plan@1").status_code == 200


@pytest.mark.parametrize("opened", ["0.2.0"], indirect=True)
def test_a_result_of_the_second_release_gains_a_verdict(opened):
    result = opened.ok("GET", "/v1/scenarios/commitment@1")["result"]
    verdict = fields(result["verdict"], "option", "cost", "baseline", "saving", "commitment")
    assert verdict == ("tails on reserve, blend", 30_020, "today", 93_009.34, 120_080)
    assert result["options"][2]["commitment"] == 12 * 21_060
    assert all(
        scenario["result"]["verdict"]["summary"] for scenario in opened.ok("GET", "/v1/scenarios")["items"]
    )
