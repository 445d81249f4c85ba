"""File locks. The kernel frees one when its last holder ends, even by kill -9, so none goes stale."""

import fcntl
import os
from pathlib import Path
from typing import BinaryIO


def open_private(path: Path) -> BinaryIO:
    """Open a lock or a log to append to. Closing it frees any lock that no child has inherited."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
    return os.fdopen(os.open(path, flags, 0o600), "ab", buffering=0)


def hold(lock: BinaryIO) -> None:
    """Wait to be the only holder."""
    fcntl.flock(lock, fcntl.LOCK_EX)


def share(lock: BinaryIO) -> None:
    fcntl.flock(lock, fcntl.LOCK_SH)


def try_to_hold(lock: BinaryIO) -> bool:
    """Become the only holder if nobody else holds it now. A share of it is given up either way."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        fcntl.flock(lock, fcntl.LOCK_UN)
        return False
    return True


def is_held(path: Path) -> bool:
    """Whether someone holds the lock alone. Two who ask at once do not mistake each other for that."""
    with open_private(path) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False
