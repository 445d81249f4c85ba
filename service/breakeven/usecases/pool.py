"""Where computation runs: a few threads beside the event loop, with a short queue."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import ParamSpec, TypeVar

from breakeven.errors import UnavailableError

_P = ParamSpec("_P")
_T = TypeVar("_T")

_LONGEST_WAIT_S = 15
_BUSY = "the service is busy computing: try again shortly"


class ComputePool:
    def __init__(self, threads: int, queue: int) -> None:
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix="compute")
        self._turns = asyncio.Semaphore(threads)
        self._places = threads + queue

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait for a thread. Load large inputs inside the turn, so that the queue holds little memory."""
        if self._places == 0:
            raise UnavailableError(_BUSY)
        self._places -= 1
        try:
            try:
                async with asyncio.timeout(_LONGEST_WAIT_S):
                    await self._turns.acquire()
            except TimeoutError:
                raise UnavailableError(_BUSY) from None
            try:
                yield
            finally:
                self._turns.release()
        finally:
            self._places += 1

    async def run(self, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """Call this inside a turn."""
        return await asyncio.wrap_future(self._executor.submit(work, *args, **kwargs))

    def close(self) -> None:
        self._executor.shutdown()
