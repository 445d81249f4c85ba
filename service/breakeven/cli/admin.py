"""Commands that work on the database: migrate, keys, backup and restore."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

import click
import structlog

from breakeven import logs
from breakeven.cli import database as databases
from breakeven.cli.database import data_dir_option
from breakeven.errors import SetupError
from breakeven.settings import Settings

if TYPE_CHECKING:
    from breakeven.store.database import Database

_T = TypeVar("_T")
_FILE = click.Path(dir_okay=False, path_type=Path)


def _settings(data_dir: str | None) -> Settings:
    settings = Settings.read(data_dir=data_dir)
    logs.configure(settings.log_level)
    return settings


def _on_database(data_dir: str | None, work: Callable[["Database"], Awaitable[_T]]) -> _T:
    settings = _settings(data_dir)
    # With the wrong folder, a key would close a new, empty database and leave the real one open.
    place = "DATABASE_URL" if settings.database_url else databases.data_dir(settings)
    structlog.get_logger().info("using_database", at=str(place))
    with databases.database_url(settings) as url:
        return databases.with_prepared(url, work)


@click.command()
@data_dir_option
def migrate(data_dir: str | None) -> None:
    """Bring the database up to this release. `serve` also does."""
    from breakeven.store.migrate import current_revision

    click.echo(f"The database is at revision {_on_database(data_dir, current_revision)}.")


@click.group()
def keys() -> None:
    """Make, list and revoke API keys."""


@keys.command("create")
@click.argument("name")
@click.option("--scope", type=click.Choice(["read", "write"]), default="read", show_default=True)
@data_dir_option
def create_key(name: str, scope: Literal["read", "write"], data_dir: str | None) -> None:
    """Print a new key, once. From the first key on, every request needs one."""
    from breakeven.usecases.keys import create

    click.echo(_on_database(data_dir, lambda database: create(database, name, scope)))


@keys.command("list")
@data_dir_option
def list_keys(data_dir: str | None) -> None:
    """Show each key's name, scope and dates."""
    from breakeven.store.keys import load_all

    found = _on_database(data_dir, load_all)
    width = max((len(key.name) for key in found), default=0)
    for key in found:
        revoked = f"  revoked {key.revoked_at:%Y-%m-%d}" if key.revoked_at else ""
        click.echo(f"{key.name:{width}}  {key.scope:5}  created {key.created_at:%Y-%m-%d}{revoked}")
    if not found:
        click.echo("There are no keys.", err=True)


@keys.command("revoke")
@click.argument("name")
@data_dir_option
def revoke_key(name: str, data_dir: str | None) -> None:
    """Revoke a key. When this returns, every replica refuses it."""
    from breakeven.usecases.keys import revoke

    _on_database(data_dir, lambda database: revoke(database, name))
    click.echo(f"Revoked {name}.")


def _local_data_dir(data_dir: str | None) -> Path:
    settings = _settings(data_dir)
    if settings.database_url:
        raise SetupError(
            "is set: use pg_dump and pg_restore on that server, or unset it", field="DATABASE_URL"
        )
    return databases.data_dir(settings)


@click.command()
@click.argument("file", type=_FILE)
@data_dir_option
def backup(file: Path, data_dir: str | None) -> None:
    """Write the local database to FILE. The service may be running."""
    from breakeven import local_postgres

    local_postgres.back_up(_local_data_dir(data_dir), file)
    click.echo(f"Backed up to {file}.")


@click.command()
@click.argument("file", type=_FILE)
@click.option("--replace", is_flag=True, help="Overwrite a database that holds data.")
@data_dir_option
def restore(file: Path, replace: bool, data_dir: str | None) -> None:
    """Load the local database from FILE. Stop the service first."""
    from breakeven import local_postgres

    local_postgres.restore(_local_data_dir(data_dir), file, replace=replace)
    click.echo(f"Restored from {file}.")
