"""What an operator runs: backup, restore and migrate, and serve with bad settings."""

import socket

import pytest

from breakeven.api.routes.examples import COMPARISON, FILES
from tests.faults.writes import history, price, steady_writes
from tests.support.postgres import sql
from tests.support.service import free_port, run_command


def succeeds(*arguments, **variables):
    done = run_command(*arguments, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def refusal(*arguments, **variables):
    done = run_command(*arguments, **variables)
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def contents(url):
    tables = sql(url, "SELECT relname FROM pg_stat_user_tables")
    return {table: sql(url, f"SELECT xmin::text, t::text FROM {table} t ORDER BY 2") for (table,) in tables}


def test_a_backup_taken_during_writes_restores_records_scenarios_and_keys(serve, folder):
    old, new, file = folder / "old", folder / "new", folder / "nightly backup"
    service = serve("--data-dir", old)
    key = succeeds("keys", "create", "ci", "--scope", "write", "--data-dir", old)
    service.client.headers["Authorization"] = f"Bearer {key}"
    service.client.ok("PUT", "/v1/scenarios/saved", COMPARISON)
    service.client.ok("POST", "/v1/imports/workloads?id=traced", content=FILES["workloads"])
    paths = ("/v1/scenarios/saved", "/v1/reports/lines", "/v1/workloads/traced", "/v1/profiles")
    before = [service.client.ok("GET", path) for path in paths]
    with steady_writes(service, "steady") as acknowledged:
        before_the_backup = dict(acknowledged)
        succeeds("backup", file, "--data-dir", old)

    succeeds("restore", file, "--data-dir", new)
    assert "--replace" in refusal("restore", file, "--data-dir", new)
    succeeds("restore", file, "--replace", "--data-dir", new)
    client = serve("--data-dir", new).client
    client.refused(401, "GET", "/v1/profiles")
    client.headers["Authorization"] = f"Bearer {key}"
    assert [client.ok("GET", path) for path in paths] == before
    stored = history(client, "steady")
    assert before_the_backup.items() <= stored.items() <= acknowledged.items()
    assert client.ok("PUT", "/v1/hosted-prices/steady", price(0))["version"] == len(stored) + 1


def test_a_database_from_a_newer_release_is_refused_untouched(database_url):
    # With no starter edition on record, a start that went ahead would write one.
    sql(database_url, "UPDATE alembic_version SET version_num = '9999'; DELETE FROM starter_editions")
    before = contents(database_url)
    for command in ("serve", "--port", free_port()), ("migrate",), ("keys", "create", "late"):
        assert "9999, from a newer release" in refusal(*command, DATABASE_URL=database_url)
    assert contents(database_url) == before


@pytest.mark.parametrize(
    ("variable", "value", "cure"),
    [
        ("BREAKEVEN_WORKERS", "many", "a whole number from 1 to"),
        ("BREAKEVEN_LOG_LEVEL", "loud", "debug, info, warning or error"),
        ("BREAKEVEN_BOOTSTRAP_KEY", "hunter2", "24 to 200"),
        ("DATABASE_URL", "mysql://me:hunter2@/db?host={folder}", "postgresql://"),
        ("DATABASE_URL", "postgresql://me:hunter2%zz@/db?host={folder}", "percent-encode"),
        ("DATABASE_URL", "postgresql://me:hunter2@/db?host={folder}", "check that the server is up"),
    ],
)
def test_a_bad_setting_is_named_with_its_cure_and_no_secret(folder, variable, value, cure):
    setting = {variable: value.format(folder=folder)}
    said = refusal("serve", "--port", free_port(), "--data-dir", folder / "data", **setting)
    assert variable in said
    assert cure in said
    assert "hunter2" not in said
    assert not (folder / "data").exists()


def test_a_port_in_use_is_refused_before_a_database_is_made(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("serve", "--port", taken.getsockname()[1], "--data-dir", folder / "data")
    assert not (folder / "data").exists()
