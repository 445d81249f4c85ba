import asyncio
from datetime import date

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from msgspec.structs import replace
from sqlalchemy import create_engine

from breakeven.cli.database import with_prepared
from breakeven.store.tables import metadata
from breakeven.usecases import preparing
from tests.support.postgres import sql

_CONSTRAINTS = """
    SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'public'::regnamespace AND conname NOT LIKE 'alembic%%' ORDER BY 1"""


def engine_for(url):
    return create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url))


def test_the_migrations_build_the_tables_that_the_code_describes(database_url, empty_database_url):
    with engine_for(database_url).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    metadata.create_all(engine_for(empty_database_url))
    assert sql(database_url, _CONSTRAINTS) == sql(empty_database_url, _CONSTRAINTS)


@pytest.mark.parametrize(
    "change",
    ["input_per_million = -1", "input_per_million = 'NaN'", "provider = NULL", "valid_to = valid_from"],
)
def test_the_database_itself_refuses_a_senseless_price(database_url, change):
    with pytest.raises(psycopg.errors.CheckViolation):
        sql(database_url, f"UPDATE hosted_prices SET {change}")


def test_a_newer_starter_set_updates_only_what_no_user_has_touched(own_api, database_url, monkeypatch):
    own_api.ok("PUT", "/v1/accelerators/l4", {"memory_gib": 1})
    own_api.ok("DELETE", "/v1/accelerators/a30")
    own_api.ok("PUT", "/v1/accelerators/next", {"memory_gib": 2})
    old = preparing.starter_records()
    changed = [replace(gpu, notes="revised") for gpu in old["accelerators"]]
    added = [replace(changed[0], id=new_id) for new_id in ("next", "after-next")]
    price = replace(old["hosted-prices"][0], valid_from=date(2999, 1, 1))
    newer = old | {"accelerators": (*changed, *added), "hosted-prices": (*old["hosted-prices"], price)}
    monkeypatch.setattr(preparing, "starter_records", lambda: newer)

    def revised():
        with_prepared(database_url, lambda _: asyncio.sleep(0))
        return {
            gpu["id"] for gpu in own_api.ok("GET", "/v1/accelerators")["items"] if gpu["notes"] == "revised"
        }

    assert revised() == set()
    monkeypatch.setattr(preparing, "STARTER_EDITION", preparing.STARTER_EDITION + 1)
    assert revised() == {gpu.id for gpu in changed} - {"l4", "a30"} | {"after-next"}
    own_api.refused(404, "GET", "/v1/accelerators/a30")
    assert (
        own_api.ok("GET", f"/v1/hosted-prices/{price.id}/versions")["items"][-1]["valid_from"] == "2999-01-01"
    )
