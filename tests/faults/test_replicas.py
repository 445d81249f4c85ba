"""Several services on one database."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.faults.writes import history, price
from tests.local_postgres.processes import eventually
from tests.support.postgres import create_database, scratch_folder, sql
from tests.support.service import ServiceProcess

WAITING = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


@pytest.fixture(scope="module")
def shared_url(postgres_url):
    return create_database(postgres_url)


@pytest.fixture(scope="module")
def replicas(shared_url):
    """Clients of four services that all reached the empty database before any could migrate it."""
    with scratch_folder() as folder, contextlib.ExitStack() as stack:
        services = [ServiceProcess(folder / f"log-{n}", DATABASE_URL=shared_url) for n in range(4)]
        for service in services:
            stack.callback(service.stop)
        with contextlib.closing(psycopg.connect(shared_url)) as gate:
            gate.execute("CREATE TABLE alembic_version ()")  # never committed: it holds the name
            eventually(lambda: len(sql(shared_url, WAITING)) == 4, seconds=180)
        yield [service.wait_until_ready().client for service in services]


def test_four_replicas_start_at_once_on_an_empty_database(replicas, shared_url, database_url):
    profiles = [replica.ok("GET", "/v1/profiles")["items"] for replica in replicas]
    assert profiles[0]
    assert profiles == [profiles[0]] * 4
    starter_set = "SELECT collection, id, version FROM heads WHERE starter ORDER BY 1, 2"
    assert sql(shared_url, starter_set) == sql(database_url, starter_set)


def test_replicas_that_write_one_record_at_once_lose_no_version(replicas):
    def write(amount):
        return replicas[amount % 2].put("/v1/hosted-prices/contested", json=price(amount))

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(write, range(1, 61)))
    assert sorted(reply.status_code for reply in replies) == [200] * 59 + [201]
    acknowledged = {reply.json()["version"]: amount for amount, reply in enumerate(replies, start=1)}
    assert sorted(acknowledged) == list(range(1, 61))
    assert history(replicas[2], "contested") == acknowledged


def test_of_writers_who_read_the_same_version_only_one_wins(replicas):
    path = "/v1/hosted-prices/guarded"
    headers = {"If-Match": replicas[0].put(path, json=price(100)).headers["etag"]}
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda n: replicas[n % 4].put(path, json=price(n), headers=headers), range(8))
    assert sorted(reply.status_code for reply in replies) == [200] + [412] * 7


def test_a_price_written_through_one_replica_is_used_at_once_by_another(replicas):
    question = {
        "workloads": [{"requests_per_month": 1_000_000, "input_tokens": 1000, "output_tokens": 10}],
        "hosted": [{"price": "moving"}],
    }
    for amount in range(1, 7):
        replicas[amount % 2].ok("PUT", "/v1/hosted-prices/moving", price(amount))
        for reader in replicas[1 - amount % 2], replicas[2]:
            [option] = reader.ok("POST", "/v1/comparisons", question)["options"]
            assert option["monthly_cost"] == 1000 * amount  # a thousand million input tokens


def test_a_scenario_saved_through_one_replica_is_reported_at_once_by_another(replicas):
    workload = {"requests_per_month": 1_000_000, "input_tokens": 1000, "output_tokens": 10}
    for amount in (1, 2, 3):
        hosted = {"price": {"input_per_million": amount, "output_per_million": 0}}
        replicas[0].ok("PUT", "/v1/scenarios/moving", {"workloads": [workload], "hosted": [hosted]})
        [row] = replicas[1].ok("GET", "/v1/reports/options?scenario=moving")
        assert (row["scenario_version"], row["monthly_cost"]) == (amount, 1000 * amount)
