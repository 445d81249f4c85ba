"""kill -9 in the middle of writes, on the local database."""

from breakeven.local_postgres.folder import Folder
from tests.faults.writes import (
    IMPORTED_ROWS,
    history,
    import_held_at_its_last_row,
    imported_rows,
    price,
    send_import,
    steady_writes,
)
from tests.local_postgres.processes import eventually, is_alive, kill_postgres, postmaster


def assert_nothing_lost_or_half_done(service, database_url, acknowledged):
    stored = history(service.client, "steady")
    assert acknowledged.items() <= stored.items()
    assert list(stored) == list(range(1, len(stored) + 1))
    assert service.client.ok("PUT", "/v1/hosted-prices/steady", price(0))["version"] == len(stored) + 1

    assert imported_rows(database_url) == (0, 0)
    assert [item["version"] for item in send_import(service).json()["items"]] == [1] * IMPORTED_ROWS
    assert imported_rows(database_url) == (IMPORTED_ROWS, IMPORTED_ROWS)


def test_killing_the_service_loses_no_acknowledged_write_and_leaves_no_half_import(serve, folder):
    service, url = serve("--data-dir", folder), Folder.inside(folder).url()
    server = postmaster(folder)
    with import_held_at_its_last_row(service, url) as reply, steady_writes(service, "steady") as acknowledged:
        service.process.kill()
        service.process.wait()
    assert reply.result() is None
    eventually(lambda: not is_alive(server))

    assert_nothing_lost_or_half_done(serve("--data-dir", folder), url, acknowledged)


def test_killing_postgres_loses_no_acknowledged_write_and_leaves_no_half_import(serve, folder):
    service, url = serve("--data-dir", folder), Folder.inside(folder).url()
    with import_held_at_its_last_row(service, url) as reply, steady_writes(service, "steady") as acknowledged:
        kill_postgres(folder)
    assert reply.result().status_code == 503

    assert_nothing_lost_or_half_done(service.wait_until_ready(), url, acknowledged)
