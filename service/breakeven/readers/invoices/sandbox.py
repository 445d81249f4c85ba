"""DuckDB, confined to one folder and bounded in memory and time."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from breakeven.budget import Budget
from breakeven.errors import InvalidError, TooLargeError, UnavailableError

MAX_SECONDS = 120
_MEMORY_LIMIT = "384MB"
"""An export takes about a quarter of this. A Parquet file may have pages of 100 MB, which cannot spill."""
_WATCH_EVERY_S = 0.1
_TOO_MUCH = "export it by day and not by hour, or send one month at a time"


@contextmanager
def sandbox(folder: Path, budget: Budget) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database in memory that loads no extension, reaches only `folder`, and stops if the caller leaves."""
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "allow_community_extensions": False,
        "allow_persistent_secrets": False,
        "enable_external_file_cache": False,
        "preserve_insertion_order": False,
        "memory_limit": _MEMORY_LIMIT,
        "temp_directory": str(folder / "spill"),
        "max_temp_directory_size": "2GB",
        "threads": 2,
    }
    with duckdb.connect(config=settings) as connection:
        connection.execute("SET allowed_directories = [$folder]", {"folder": str(folder)})
        connection.execute(
            "SET TimeZone = 'UTC'; SET enable_progress_bar = false; "
            "SET enable_external_access = false; SET lock_configuration = true"
        )
        done, deadline = threading.Event(), time.monotonic() + MAX_SECONDS

        def watch() -> None:
            while not done.wait(_WATCH_EVERY_S):
                if time.monotonic() > deadline or _is_cancelled(budget):
                    connection.interrupt()

        watcher = threading.Thread(target=watch, name="invoice-watch")
        watcher.start()
        try:
            yield connection
        finally:
            done.set()
            watcher.join()


def _is_cancelled(budget: Budget) -> bool:
    try:
        budget.stop_if_cancelled()
    except UnavailableError:
        return True
    return False


@contextmanager
def explained() -> Iterator[None]:
    """Turn DuckDB's errors into refusals. Its own messages hold the server's paths, and advice on its SQL."""
    try:
        yield
    except duckdb.InterruptException as error:
        raise TooLargeError(f"takes over {MAX_SECONDS} seconds to read: {_TOO_MUCH}") from error
    except duckdb.OutOfMemoryException as error:
        raise TooLargeError(f"takes too much memory to read: {_TOO_MUCH}") from error
    except (duckdb.Error, UnicodeError) as error:
        message = str(error)
        line = re.search(r"CSV Error on Line: (\d+)", message)
        where = f" in line {int(line[1]):,}" if line else ""
        if cells := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
            fewer_or_more = "fewer" if int(cells[2]) < int(cells[1]) else "more"
            cause = f"has {fewer_or_more} cells{where} than the {cells[1]} of its header"
        elif "Invalid unicode" in message:
            cause = f"is not in UTF-8{where}"
        elif "CSV" in message:
            cause = f"has a stray quote, a mix of line ends or an overlong row{where}"
        else:
            cause = "is damaged or cut short, or has a column of the wrong type"
        raise InvalidError(f"{cause}: send the export as the cloud wrote it") from error
