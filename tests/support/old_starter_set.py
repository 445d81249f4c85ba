"""A database as release 0.2.0 made it on its first start, which `pg_dump --column-inserts` wrote out."""

import gzip
from pathlib import Path

from breakeven.catalog.starter import STARTER_EDITION
from tests.support.postgres import sql

_DUMP = Path(__file__).parents[1] / "compatibility" / "starter-set-0.2.0.sql.gz"


def restore_and_hold(url):
    """Fill an empty database, and mark it so that a start migrates it but leaves its starter set alone."""
    sql(url, gzip.decompress(_DUMP.read_bytes()).decode())
    sql(url, "INSERT INTO starter_editions VALUES (%s)", [STARTER_EDITION])


def let_upgrade(url):
    """The next start loads today's starter set."""
    sql(url, "DELETE FROM starter_editions WHERE edition = %s", [STARTER_EDITION])
