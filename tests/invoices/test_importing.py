import gzip
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cli.invoking import invoke
from tests.deployments.plain import PLAIN
from tests.invoices.exports import row, without
from tests.invoices.fleets import Fleet, month_of
from tests.support.service import Client

PATH = "/v1/imports/invoices"


def billed(fleet, month_start="2026-11-01"):
    return round(sum(fleet.causes(month_start).values()), 2)


def test_the_reply_gives_each_total_and_the_largest_costs_of_nobody(fleet):
    fleet.plan()
    others = [row(1, cost, Tags=None, SkuId=f"sku-{cost}") for cost in (-99, *range(1, 13))]
    reply = fleet.bill([row(1, 1.004, 1), row(2, 1.004, 1), *others], dry_run=True)
    assert reply["deployments"] == [{"deployment": fleet.name, "cost": 2.01, "replaced_cost": 0}]
    assert reply["periods"] == [{"account": f"{fleet.name}123", "start": "2026-11-01"}]
    assert (reply["rows"], reply["unmatched_cost"]) == (15, 78 - 99)
    assert [each["cost"] for each in reply["unmatched"]] == [-99, *range(12, 3, -1)]
    assert fleet.rows() == []


def test_an_import_replaces_only_its_own_accounts_and_periods(fleet):
    fleet.plan()
    fleet.bill([row(1, 1), row(2, 2), row(1, 4, month=12), row(1, 8, BillingAccountId="ÄZ")])
    fleet.bill([row(1, 16), row(1, 8, BillingAccountId="Äz")])
    assert (billed(fleet), billed(fleet, "2026-12-01")) == (16 + 8, 4)
    untagged = fleet.bill([row(1, 16, Tags=None)])
    assert untagged["deployments"] == [{"deployment": fleet.name, "cost": 0, "replaced_cost": 16}]
    assert billed(fleet) == 8


def test_imports_of_one_month_at_the_same_time_count_it_once(fleet, api):
    def send(_):
        with Client(api.url) as client:
            client.ok("POST", PATH, content=fleet.export(month_of(288, 96)))

    fleet.plan()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, range(8)))
    assert billed(fleet) == 8640


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ([{"date": "2026-11-01", "BillingAccountId": ""}], "file 2 is not a FOCUS export"),
        ([without(row(1, 1), "EffectiveCost")], "file 2 lacks EffectiveCost"),
        ([without(row(1, 1), "Tags")], "lacks Tags"),
        ([row(1, 1, BillingCurrency="EUR")], "file 2 mixes currencies"),
    ],
)
def test_a_refused_import_leaves_the_stored_month_as_it_was(fleet, api, second, cause):
    fleet.plan()
    fleet.bill([row(1, 288, 96)])
    files = [("files", fleet.export(rows)) for rows in ([row(1, 5, 96)], second)]
    assert cause in api.refused(422, "POST", PATH, files=files)["detail"]
    assert billed(fleet) == 288


def test_resources_are_a_needed_column_only_where_a_deployment_was_found_by_them(fleet, api):
    api.ok("PUT", f"/v1/deployments/{fleet.name}", PLAIN | {"invoice": {"resource_ids": [fleet.name]}})
    Fleet(api, f"{fleet.name}-tagged").store()
    lacking = fleet.export([without(row(1, 7), "ResourceId")])
    assert api.ok("POST", PATH, content=lacking)["deployments"] == []
    assert fleet.bill([row(1, 7, ResourceId=fleet.name)])["deployments"][0]["cost"] == 7
    assert "lacks ResourceId" in api.refused(422, "POST", PATH, content=lacking)["detail"]


def test_the_command_sends_all_the_files_of_an_export_together(fleet, api, tmp_path):
    fleet.plan()
    (tmp_path / "1.csv").write_bytes(fleet.export([row(1, 1000, 96)]))
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(fleet.export([row(2, 288, 96), row(2, 9, Tags=None)])))
    printed = invoke(api.url, "import", "invoices", *tmp_path.iterdir()).output
    assert f"{fleet.name} 1,288.00 0.00 No deployment 9.00" in " ".join(printed.split())
    assert billed(fleet) == 1288


def test_the_command_compresses_an_export_that_is_too_large_as_text(fleet, api, tmp_path, monkeypatch):
    fleet.plan()
    (tmp_path / "1.csv").write_bytes(fleet.export(month_of(288, 96)))
    for limit, status in (100, 1), (2000, 0):
        monkeypatch.setattr("breakeven.cli.invoices.MAX_UPLOAD_BYTES", limit)
        assert invoke(api.url, "import", "invoices", *[tmp_path / "1.csv"] * 2).exit_code == status
    assert billed(fleet) == 8640


def test_duckdb_is_not_loaded_until_an_invoice_comes():
    script = "import sys, breakeven.api.app, breakeven.cli; sys.exit('duckdb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
