"""The `breakeven` command. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import click
import platformdirs

from breakeven import __version__
from breakeven.cli.commands import (
    autoscaler,
    backup,
    check,
    compare,
    import_files,
    keys,
    list_records,
    measure,
    migrate,
    observe,
    recommend,
    restore,
    serve,
    status,
    verify,
)
from breakeven.errors import BreakevenError, SetupError

_COMMANDS = [
    serve.serve,
    import_files.import_files,
    measure.measure,
    recommend.recommend,
    verify.verify,
    compare.compare,
    check.check,
    observe.observe,
    status.status,
    autoscaler.autoscaler,
    list_records.list_records,
    migrate.migrate,
    keys.keys,
    backup.backup,
    restore.restore,
]


class _Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BreakevenError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Group, commands=_COMMANDS)
@click.version_option(__version__, prog_name="breakeven")
def main() -> None:
    """Batch size and self-hosting cost for language models, from your own measurements."""
    _keep_compiled_code_writable()


def _keep_compiled_code_writable() -> None:
    """Numba fails on import unless it has a folder to write to, and the install may be read-only."""
    given = os.environ.get("NUMBA_CACHE_DIR")
    folder = Path(given) if given else platformdirs.user_cache_path("breakeven") / "numba"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if given:
            raise SetupError("must be a folder that this user can write", field="NUMBA_CACHE_DIR") from error
        folder = Path(tempfile.mkdtemp(prefix="breakeven-numba-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = str(folder)
