import asyncio
import json
from pathlib import Path

import pytest

from breakeven.cli.database import with_prepared
from tests.compatibility.snapshot import REPLAY
from tests.support.postgres import sql
from tests.support.service import Client, serving
from tests.support.subset import differences

RELEASES = sorted((Path(__file__).parent / "stored").iterdir())


def test_the_first_release_is_among_those_kept():
    assert "0.1.0" in [folder.name for folder in RELEASES]


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_database_of_an_earlier_release_opens_whole(folder, empty_database_url):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    sql(empty_database_url, (folder / "database.sql").read_text(encoding="utf-8"))
    with_prepared(empty_database_url, lambda _: asyncio.sleep(0))
    with serving(empty_database_url) as nobody, Client(nobody.url, expected["key"]) as api:
        nobody.refused(401, "GET", "/v1/scenarios/plan")
        for path, reading in expected["readings"].items():
            assert differences(reading, api.ok("GET", path), place=path) == []
        assert api.ok("POST", "/v1/simulations", REPLAY)["completed"] == 3
        assert len(api.ok("GET", "/v1/reports/options?scenario=plan&traffic_factor=2")) == 5
        assert api.ok("POST", "/v1/scenarios/plan/reprice", {"as_of": "2026-05-02"})["version"] == 3


def test_a_lost_field_a_lost_item_or_a_changed_number_would_be_noticed():
    stored = {"cost": 1.5, "lines": [1, 2]}
    assert differences(stored, stored | {"new": None}) == []
    for opened in {"lines": [1, 2]}, stored | {"lines": [1]}, stored | {"cost": 1.5000001}:
        assert len(differences(stored, opened)) == 1
