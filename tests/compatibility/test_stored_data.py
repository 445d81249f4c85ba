import asyncio
import json
from pathlib import Path

import pytest

from breakeven.cli.database import with_prepared
from breakeven.store.tables import metadata
from tests.compatibility.snapshot import REPLAY
from tests.support.postgres import sql
from tests.support.service import Client, serving
from tests.support.subset import differences

RELEASES = sorted((Path(__file__).parent / "stored").iterdir())
_RULES = {
    "cache_write_1h_per_million": 6,
    "batch_cache_read_per_million": 0.01,
    "min_cache_tokens": 4096,
    "withdrawn_on": "2026-10-23",
    "weight_precision": "fp8",
    "max_input_tokens": 272_000,
    "max_output_tokens": 128_000,
    "cache_reads_count_towards_limits": False,
    "provisioned": {"price_per_unit_month": 260.01, "tokens_per_minute": 4750, "min_units": 15},
}
_UNSET_RULES = dict.fromkeys(_RULES) | {"cache_reads_count_towards_limits": True}


def test_the_first_release_is_among_those_kept():
    assert "0.1.0" in [folder.name for folder in RELEASES]


def restore(folder, url):
    sql(url, (folder / "database.sql").read_text(encoding="utf-8"))


def migrate(url):
    with_prepared(url, lambda _: asyncio.sleep(0))


def rows_by_table(url):
    tables = [name for (name,) in sql(url, "SELECT tablename FROM pg_tables") if name in metadata.tables]
    return {table: [row for (row,) in sql(url, f"SELECT to_jsonb(t) FROM {table} t")] for table in tables}


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_migrating_changes_no_cell_that_an_earlier_release_wrote(folder, empty_database_url):
    restore(folder, empty_database_url)
    before = rows_by_table(empty_database_url)
    migrate(empty_database_url)
    after = rows_by_table(empty_database_url)
    assert all((before["hosted_prices"], before["scenarios"]))
    for table, rows in before.items():
        for row in rows:
            assert any(row.items() <= each.items() for each in after[table]), (table, row.get("id"))


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_database_of_an_earlier_release_opens_whole(folder, empty_database_url):
    """What was stored or saved reads as it did, with any new fields. A new answer need only be given."""
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    restore(folder, empty_database_url)
    migrate(empty_database_url)
    with serving(empty_database_url) as nobody, Client(nobody.url, expected["key"]) as api:
        nobody.refused(401, "GET", "/v1/scenarios/plan")
        for path, reading in expected["readings"].items():
            assert differences(reading, api.ok("GET", path), place=path) == []
        for pinned, known in ("h200-sxm@1", (1, 0.4)), ("mi300x@1", (2.2, 0.7)), ("l4@1", (1, None)):
            gpu = api.ok("GET", f"/v1/accelerators/{pinned}")
            assert (gpu["time_factor"], gpu["relative_error"]) == known
        assert api.ok("POST", "/v1/simulations", REPLAY)["completed"] == 3
        assert len(api.ok("GET", "/v1/reports/options?scenario=plan&traffic_factor=2")) == 5

        saved = [api.ok("GET", f"/v1/scenarios/plan@{version}") for version in (1, 2)]
        price = api.ok("GET", "/v1/hosted-prices/api")
        assert differences(_UNSET_RULES, price) == []
        api.ok("PUT", "/v1/hosted-prices/api", price | _RULES)
        assert differences(_RULES, api.ok("GET", "/v1/hosted-prices/api")) == []
        assert api.ok("POST", "/v1/scenarios/plan/reprice", {"as_of": "2026-05-02"})["version"] == 3
        assert [api.ok("GET", f"/v1/scenarios/plan@{version}") for version in (1, 2)] == saved


def test_a_lost_field_a_lost_item_or_a_changed_number_would_be_noticed():
    stored = {"cost": 1.5, "lines": [1, 2]}
    assert differences(stored, stored | {"new": None}) == []
    for opened in {"lines": [1, 2]}, stored | {"lines": [1]}, stored | {"cost": 1.5000001}:
        assert len(differences(stored, opened)) == 1
