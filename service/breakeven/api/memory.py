"""Giving memory back to the system after large requests."""

import asyncio
import ctypes
import gc
import threading

_DELAY_S = 2
# glibc keeps freed memory for each thread that used it. Other C libraries lack these functions.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
_mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
_M_ARENA_MAX = -8
"""The setting's number in glibc's malloc.h."""


class MemoryRelease:
    """Runs at most once in a few seconds, however many requests ask for it."""

    def __init__(self) -> None:
        self._is_due = False
        if _malloc_trim and _mallopt:
            # With one arena, a simulation reuses what another thread's has freed. Nearly all allocations are
            # made under the GIL, so the threads seldom wait for it.
            _mallopt(_M_ARENA_MAX, 1)

    def release_soon(self) -> None:
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_later(_DELAY_S, self._release)

    def _release(self) -> None:
        self._is_due = False
        gc.collect()  # A few objects in a cycle may hold large arrays, and too few to prompt a collection.
        if _malloc_trim:
            # The loop's executor would refuse this while the worker stops.
            threading.Thread(target=_malloc_trim, args=[0]).start()
