"""Scratch databases on a real PostgreSQL."""

import contextlib
import shutil
import tempfile
import uuid
from pathlib import Path

import psycopg

from breakeven import local_postgres


@contextlib.contextmanager
def scratch_folder():
    """A temporary folder that PostgreSQL's own user can pass through when the tests run as root."""
    folder = Path(tempfile.mkdtemp(prefix="breakeven-test-"))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def running_postgres():
    with scratch_folder() as folder, local_postgres.running(folder / "data") as url:
        # Dozens of throwaway databases would take many seconds to reach the disk.
        sql(url, "ALTER SYSTEM SET fsync = off")
        sql(url, "SELECT pg_reload_conf()")
        yield url


def sql(url, statement, parameters=None):
    """Run one statement, and return its rows if it has any."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


def create_database(server_url, template_url=None):
    """Return the URL of a new database: empty, or a copy of one that nobody is connected to."""
    name = f"test_{uuid.uuid4().hex}"
    template = psycopg.conninfo.conninfo_to_dict(template_url)["dbname"] if template_url else "template0"
    sql(server_url, f"CREATE DATABASE {name} TEMPLATE {template}")
    base, _, query = server_url.partition("?")
    return f"{base.rpartition('/')[0]}/{name}?{query}"
