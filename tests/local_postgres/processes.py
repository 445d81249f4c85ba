"""Looks at the real processes behind a data folder."""

import contextlib
import os
import signal
import subprocess
import time

import psycopg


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
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = (line.split() for line in table.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def is_alive(pid):
    return pid in _living()


def parent_of(pid):
    return _living()[pid]


def children_of(pid):
    return [child for child, parent in _living().items() if parent == pid]


def kill_postgres(data_dir):
    """kill -9 the whole server at once, so that no part of it can tidy up. Return the postmaster's pid."""
    server = postmaster(data_dir)
    os.kill(server, signal.SIGSTOP)
    for pid in (*children_of(server), server):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return server


def query(url, statement):
    with psycopg.connect(url) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def answers(url):
    with contextlib.suppress(psycopg.OperationalError):
        return query(url, "SELECT 1") == [(1,)]
    return False
