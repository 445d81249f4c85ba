import asyncio
import hashlib

import pytest

from breakeven.api.openapi import operations
from breakeven.api.routes.examples import CURVE, FILES
from breakeven.errors import ConflictError
from breakeven.store.database import Database
from breakeven.usecases import keys
from tests.support.postgres import sql
from tests.support.service import Client, serving

GPU = {"memory_gib": 1}


def on_database(url, work, *arguments):
    async def run():
        database = Database(url)
        try:
            return await work(database, *arguments)
        finally:
            await database.close()

    return asyncio.run(run())


@pytest.fixture(scope="module")
def locked(new_database):
    """A client with no key, and a read and a write key for its service."""
    url = new_database()
    read, write = (on_database(url, keys.create, *key) for key in (("finance", "read"), ("deploy", "write")))
    with serving(url) as nobody:
        yield nobody, read, write


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_every_v1_operation_needs_a_key_and_every_change_a_write_key(locked):
    api, read, _ = locked
    for operation in (operation for operation in operations() if operation.path.startswith("/v1")):
        url = operation.path.format(id="x", version=1)
        api.refused(401, operation.method, url)
        api.refused(401, operation.method, url, headers=bearer("bk_wrong"))
        changes = operation.method != "GET" and operation.tag != "computing"
        assert (api.request(operation.method, url, headers=bearer(read)).status_code == 403) == changes, url


def test_health_and_pages_need_no_key(locked):
    assert all(locked[0].get(path).is_success for path in ("/health/ready", "/metrics", "/openapi.json", "/"))


def test_a_read_key_computes_and_previews_an_import(locked):
    api, read, _ = locked
    api.ok("POST", "/v1/curves", CURVE, auth=("anyone", read))
    api.ok("POST", "/v1/imports/profiles?dry_run=True", content=FILES["profiles"], headers=bearer(read))
    both = "/v1/imports/profiles?gpus=1&dry_run=false&dry_run=true"
    api.refused(400, "POST", both, content=FILES["profiles"], headers=bearer(read))


def test_only_a_read_key_may_stand_in_a_url_and_only_for_reports(locked):
    api, read, write = locked
    assert api.ok("GET", f"/v1/reports/options?key={read}") == []
    api.refused(403, "GET", f"/v1/reports/options?key={write}")
    api.refused(401, "GET", f"/v1/profiles?key={read}")
    assert api.ok("GET", "/v1/reports/options?key=stale", headers=bearer(write)) == []


def test_a_version_records_the_key_that_wrote_it(locked, new_id):
    api, _, write = locked
    path = f"/v1/accelerators/{new_id}"
    with Client(api.url, write) as writer:
        writer.ok("PUT", path, GPU | {"written_by": "somebody else"})
        writer.ok("DELETE", path)
        history = writer.ok("GET", f"{path}/versions")
    assert [entry["written_by"] for entry in history["items"] + history["endings"]] == ["deploy", "deploy"]


def test_the_first_key_closes_the_service_and_revoking_it_does_not_reopen_it(own_api, database_url):
    own_api.ok("GET", "/v1/models")
    key = on_database(database_url, keys.create, "only", "read")
    own_api.refused(401, "GET", "/v1/models")
    own_api.ok("GET", "/v1/models", headers=bearer(key))
    on_database(database_url, keys.revoke, "only")
    own_api.refused(401, "GET", "/v1/models", headers=bearer(key))
    own_api.refused(401, "GET", "/v1/models")
    assert sql(database_url, "SELECT sha256 FROM keys") == [(hashlib.sha256(key.encode()).hexdigest(),)]
    assert key not in str(sql(database_url, "SELECT * FROM keys"))
    with pytest.raises(ConflictError):
        on_database(database_url, keys.create, "only", "write")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example:8000"},
        {"Host": "[oops"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_an_open_service_refuses_pages_from_elsewhere(api, new_id, headers):
    api.refused(403, "GET", "/v1/hosted-prices", headers=headers)
    api.refused(
        403, "POST", f"/v1/imports/profiles?gpus=1&id={new_id}", content=FILES["profiles"], headers=headers
    )


def test_an_open_service_takes_its_own_pages_and_every_name_for_loopback(api):
    api.ok("GET", "/v1/models", headers={"Origin": api.url})
    for host in "localhost:8000", "[::1]:8000", "127.0.0.2":
        api.ok("GET", "/v1/models", headers={"Host": host})
