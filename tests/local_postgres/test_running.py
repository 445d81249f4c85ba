import os
import pwd
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy

from breakeven.errors import SetupError
from breakeven.local_postgres import running
from tests.local_postgres.processes import (
    answers,
    eventually,
    is_alive,
    kill_postgres,
    parent_of,
    postmaster,
)
from tests.support.postgres import sql

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root runs Postgres as another user")

# Uses the database until its input ends, and once more after that. Like a server, it outlasts a signal.
USER = """
import pathlib, signal, sys, psycopg, structlog
from breakeven.local_postgres import running
structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
for number in signal.SIGINT, signal.SIGTERM:
    signal.signal(number, lambda *_: None)
with running(pathlib.Path(sys.argv[1])) as url, psycopg.connect(url, autocommit=True) as connection:
    print(url, flush=True)
    sys.stdin.read()
    connection.execute("SELECT 1")
    psycopg.connect(url).close()
"""


@pytest.fixture
def start_user():
    users = []

    def start(data_dir):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        users.append(
            subprocess.Popen([sys.executable, "-c", USER, data_dir], start_new_session=True, **pipes)
        )
        return users[-1], users[-1].stdout.readline().strip()

    yield start
    for user in users:
        with user:
            user.kill()


def test_it_is_durable_private_and_keeps_its_data(scratch, monkeypatch):
    monkeypatch.setenv("PGPORT", "1")
    monkeypatch.setenv("PGDATA", str(scratch / "another"))
    with running(scratch / "data") as url:
        settings = dict(sql(url, "SELECT name, setting FROM pg_settings"))
        sql(url, "CREATE TABLE notes AS SELECT 'größe 价格' AS note")
        server = postmaster(scratch / "data")
    assert not is_alive(server)
    assert (settings["listen_addresses"], settings["server_encoding"]) == ("", "UTF8")
    assert settings["fsync"] == settings["synchronous_commit"] == settings["full_page_writes"] == "on"
    with running(scratch / "data") as url:
        assert sql(url, "SELECT note FROM notes") == [("größe 价格",)]
        assert stat.S_IMODE((scratch / "data/postgres/socket").stat().st_mode) == 0o700


def test_a_long_path_of_awkward_characters_works_under_a_strict_umask(scratch):
    data_dir = scratch / "my data, 100% 'ours' é" / ("x" * 150)
    before = os.umask(0o077)
    try:
        with running(data_dir) as url:
            engine = sqlalchemy.create_engine(sqlalchemy.make_url(url).set(drivername="postgresql+psycopg"))
            with engine.connect() as connection:
                assert connection.scalar(sqlalchemy.text("SELECT current_database()")) == "breakeven"
            engine.dispose()
    finally:
        os.umask(before)
    assert not os.path.lexists(engine.url.query["host"])


def test_the_server_stops_with_its_last_user_not_its_first(data_dir, start_user):
    first, first_url = start_user(data_dir)
    server = postmaster(data_dir)
    with running(data_dir):
        pass
    with running(data_dir) as url:
        first.communicate()
        assert (first.returncode, url) == (0, first_url)
        assert answers(url)
        assert postmaster(data_dir) == server
    assert not is_alive(server)


def test_users_that_come_and_go_at_once_all_get_the_database(scratch):
    def visit(_):
        with running(scratch / "new") as url:
            return answers(url)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(visit, range(12))) == [True] * 12
    assert not (scratch / "new/postgres/cluster/postmaster.pid").exists()


def test_it_stops_after_kill_9_and_can_start_again_at_once(data_dir, start_user):
    user, url = start_user(data_dir)
    sql(url, "CREATE TABLE kept AS SELECT 7")
    user.kill()
    user.wait()
    user, url = start_user(data_dir)
    assert sql(url, "TABLE kept") == [(7,)]
    server = postmaster(data_dir)
    user.kill()
    eventually(lambda: not is_alive(server))


def test_signals_to_the_process_group_leave_the_database_to_finish_requests(data_dir, start_user):
    user, _ = start_user(data_dir)
    server = postmaster(data_dir)
    assert user.pid not in (os.getpgid(server), os.getpgid(parent_of(server)))
    os.killpg(user.pid, signal.SIGINT)
    os.killpg(user.pid, signal.SIGTERM)
    user.communicate()
    assert user.returncode == 0
    assert not is_alive(server)


def test_a_crashed_server_comes_back(data_dir):
    with running(data_dir) as url:
        sql(url, "CREATE TABLE kept AS SELECT 7")
        kill_postgres(data_dir)
        eventually(lambda: answers(url))
        assert sql(url, "TABLE kept") == [(7,)]


def test_a_server_outlives_a_killed_watchdog_and_is_stopped_by_its_last_user(data_dir):
    with running(data_dir) as url:
        server = postmaster(data_dir)
        os.kill(parent_of(server), signal.SIGKILL)
        assert answers(url)
    eventually(lambda: not is_alive(server))


def test_a_server_left_by_killing_all_else_is_replaced_at_the_next_start(data_dir, start_user):
    user, _ = start_user(data_dir)
    orphan = postmaster(data_dir)
    user.send_signal(signal.SIGSTOP)
    os.kill(parent_of(orphan), signal.SIGKILL)
    user.kill()
    user.wait()
    with running(data_dir) as url:
        assert not is_alive(orphan)
        assert answers(url)


def test_a_stale_pid_file_neither_blocks_a_start_nor_harms_the_pids_new_owner(data_dir):
    pid_file = data_dir / "postgres/cluster/postmaster.pid"
    with running(data_dir):
        _, rest = pid_file.read_text().split("\n", 1)
    user = {"user": pid_file.parent.stat().st_uid} if os.geteuid() == 0 else {}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **user) as bystander:
        pid_file.write_text(f"{bystander.pid}\n{rest}")
        with running(data_dir) as url:
            assert answers(url)
        assert bystander.poll() is None


def test_an_interrupted_creation_is_done_again(scratch):
    draft = scratch / "postgres/cluster.new"
    with subprocess.Popen([sys.executable, "-c", USER, scratch], stdin=subprocess.PIPE) as user:
        eventually((draft / "PG_VERSION").exists)
        user.kill()
    with running(scratch) as url:
        assert answers(url)
    assert not draft.exists()


def test_a_server_that_cannot_start_is_reported_in_its_own_words(data_dir):
    with (data_dir / "postgres/cluster/postgresql.conf").open("a") as settings:
        settings.write("work_mem = plenty\n")
    with pytest.raises(SetupError, match=r"(?s)server\.log.*work_mem"), running(data_dir):
        pass


def test_a_file_is_refused_as_a_data_folder(scratch):
    (scratch / "file").touch()
    with pytest.raises(SetupError, match="not a folder"), running(scratch / "file"):
        pass


def test_a_socket_folder_that_others_can_enter_is_refused(scratch):
    (scratch / "postgres/socket").mkdir(parents=True)
    for folder in ("postgres", "postgres/socket"):
        (scratch / folder).chmod(0o755)
    with pytest.raises(SetupError, match="not a private folder"), running(scratch):
        pass


@as_root
def test_a_folder_out_of_the_accounts_reach_is_refused_and_left_as_it_was(scratch):
    closed = scratch / "closed"
    closed.mkdir(mode=0o700)
    with pytest.raises(SetupError, match=f"chmod o\\+x '{closed}'"), running(closed / "data"):
        pass
    assert stat.S_IMODE(closed.stat().st_mode) == 0o700
    assert list(closed.iterdir()) == []


@as_root
def test_only_the_account_reaches_the_socket_and_the_files(data_dir):
    def may(uid, *test):
        return subprocess.run(["test", *test], user=uid, group=uid, extra_groups=[]).returncode == 0

    with running(data_dir):
        folder = data_dir / "postgres"
        account, stranger = (folder / "cluster").stat().st_uid, pwd.getpwnam("daemon").pw_uid
        assert account != 0
        for test in (("-w", folder / "socket/.s.PGSQL.5432"), ("-r", folder / "cluster/PG_VERSION")):
            assert (may(account, *test), may(stranger, *test)) == (True, False)
        assert not may(stranger, "-r", folder / "server.log")
