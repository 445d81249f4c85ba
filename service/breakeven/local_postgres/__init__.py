"""A private PostgreSQL under a data folder, for a service that is given no DATABASE_URL."""

from breakeven.local_postgres.backups import back_up, restore
from breakeven.local_postgres.folder import default_data_dir
from breakeven.local_postgres.sharing import running

__all__ = ["back_up", "default_data_dir", "restore", "running"]
