"""Looks at the real processes behind a data folder."""

import contextlib
import os
import signal
import time

import psutil
import psycopg

from tests.support.postgres import sql


def eventually(condition, seconds=60):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def postmaster(data_dir):
    return int((data_dir / "postgres/cluster/postmaster.pid").read_text().split()[0])


def _living():
    """Each process's parent. A zombie does not count."""
    rows = (process.info for process in psutil.process_iter(["pid", "ppid", "status"]))
    return {row["pid"]: row["ppid"] for row in rows if row["status"] != psutil.STATUS_ZOMBIE}


def is_alive(pid):
    return pid in _living()


def parent_of(pid):
    return _living()[pid]


def children_of(pid):
    return [child for child, parent in _living().items() if parent == pid]


def freeze_postgres(data_dir):
    """Halt every process of the server where it stands, and return their pids."""
    server = postmaster(data_dir)
    os.kill(server, signal.SIGSTOP)  # first, so that it starts no more
    pids = [*children_of(server), server]
    signal_all(pids, signal.SIGSTOP)
    return pids


def kill_postgres(data_dir):
    """kill -9 the whole server, so that no part of it can tidy up."""
    signal_all(freeze_postgres(data_dir), signal.SIGKILL)


def signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def answers(url):
    with contextlib.suppress(psycopg.OperationalError):
        return sql(url, "SELECT 1") == [(1,)]
    return False
