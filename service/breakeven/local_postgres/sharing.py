"""Lets any number of processes use one data folder's server, which a watchdog runs for them."""

import contextlib
import errno
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import psycopg
import structlog

from breakeven.errors import SetupError
from breakeven.local_postgres import locks, server
from breakeven.local_postgres.binaries import find_binaries
from breakeven.local_postgres.folder import Folder

_READY_TIMEOUT_SECONDS = 300  # Replaying the write-ahead log after a crash can take minutes.
_STOP_SECONDS = 40  # The watchdog turns to an immediate shutdown after 30.
_MAX_FAILED_STARTS = 3
_LOG_LIMIT_BYTES = 10 * 2**20
_NO_ROOM_BYTES = 2**20
"""With less free space than this, the server may not even manage to log why it fails."""
NO_SPACE = os.strerror(errno.ENOSPC)

_log = structlog.get_logger()


@contextlib.contextmanager
def running(data_dir: Path, stop_seconds: float = _STOP_SECONDS) -> Iterator[str]:
    """Yield the URL of the data folder's database, creating it and starting its server as needed.

    The server is restarted if it crashes, and stops once no process is inside this block. If that takes
    over `stop_seconds`, SetupError says so.
    """
    folder = Folder.inside(data_dir)
    with using(folder, stop_seconds=stop_seconds):
        yield folder.url()


@contextlib.contextmanager
def using(folder: Folder, *, alone: bool = False, stop_seconds: float = _STOP_SECONDS) -> Iterator[None]:
    """Keep the server up. With `alone`, refuse if others use it, and keep newcomers waiting."""
    with contextlib.ExitStack() as stack:
        with as_setup_error(f"cannot use the data folder {folder.path.parent}", "Choose another --data-dir."):
            folder.create()
            users = stack.enter_context(locks.open_private(folder.users_lock))
            stack.callback(_leave, folder, users, stop_seconds)
            startup = stack.enter_context(locks.open_private(folder.startup_lock))
            locks.hold(startup)
            if alone:
                _require_sole_use(folder, users)
            locks.share(users)
            log_start = _start_unless_running(folder)
            if not alone:
                startup.close()
            _wait_until_ready(folder, log_start)
        yield


@contextlib.contextmanager
def as_setup_error(what: str, cure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise SetupError(f"{what}: disk full. Free some space, and try again.") from error
        raise SetupError(f"{what}: {error}. {cure}") from error


def _require_sole_use(folder: Folder, users: BinaryIO) -> None:
    locks.share(users)  # This waits for any shutdown that is under way.
    if not locks.try_to_hold(users):
        raise SetupError(f"another process is using {folder.path.parent}. Stop the service first.")


def _start_unless_running(folder: Folder) -> int:
    """Start the watchdog if there is none. Return the offset in the log at which this start begins."""
    folder.create_socket_dir()
    if locks.is_held(folder.watchdog_lock):
        return folder.log_size()
    binaries = find_binaries(folder)
    if not folder.cluster.exists():
        _log.info("creating_database", folder=str(folder.path), binaries=str(binaries))
        server.create_cluster(folder, binaries)
    if folder.log_size() > _LOG_LIMIT_BYTES:
        folder.log.replace(folder.log.with_suffix(".log.1"))
    log_start = folder.log_size()
    _start_watchdog(folder, binaries)
    return log_start


def _start_watchdog(folder: Folder, binaries: Path) -> None:
    with locks.open_private(folder.watchdog_lock) as lock, locks.open_private(folder.log) as log:
        locks.hold(lock)
        # Stop any orphaned server first, or it would be mistaken for the new one.
        server.acquire_server_lock(folder).close()
        arguments = (str(folder.path), str(binaries), str(lock.fileno()))
        watchdog = subprocess.Popen(
            [sys.executable, "-P", "-m", "breakeven.local_postgres.watchdog", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    threading.Thread(target=watchdog.wait, daemon=True).start()  # Waiting for it leaves no zombie.


def _wait_until_ready(folder: Folder, log_start: int) -> None:
    deadline = time.monotonic() + _READY_TIMEOUT_SECONDS
    while True:
        try:
            psycopg.connect(folder.url(), connect_timeout=10).close()
        except psycopg.OperationalError as error:
            orphaned = not locks.is_held(folder.watchdog_lock)
            logged = folder.log_since(log_start)
            if NO_SPACE in logged or shutil.disk_usage(folder.path).free < _NO_ROOM_BYTES:
                raise OSError(errno.ENOSPC, NO_SPACE) from error
            if orphaned or logged.count(server.EXITED) >= _MAX_FAILED_STARTS or time.monotonic() > deadline:
                cause = "\n".join(logged.splitlines()[-8:]) or error
                raise SetupError(f"PostgreSQL did not start. From {folder.log}:\n{cause}") from None
            time.sleep(server.POLL_SECONDS)
        else:
            return


def _leave(folder: Folder, users: BinaryIO, seconds: float) -> None:
    """Give up our share. The last to leave waits until the server has stopped."""
    with contextlib.suppress(FileNotFoundError), locks.open_private(folder.startup_lock) as startup:
        locks.hold(startup)
        last = locks.try_to_hold(users)
        users.close()
        if last:
            with locks.open_private(folder.watchdog_lock) as watchdog:
                deadline = time.monotonic() + seconds
                while not locks.try_to_hold(watchdog):
                    if time.monotonic() > deadline:
                        raise SetupError(
                            f"PostgreSQL did not stop within {seconds:g} seconds. It will as soon as it "
                            f"responds, and every acknowledged write is kept. See {folder.log}."
                        )
                    time.sleep(server.POLL_SECONDS)
                with server.acquire_server_lock(folder), contextlib.suppress(OSError):
                    folder.socket_dir.rmdir()
