"""Where computation runs: a few threads beside the event loop, with a short queue."""

import asyncio
import gc
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import copy_context
from functools import partial
from typing import ParamSpec, TypeVar

import structlog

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
        # The context carries the request's id into the thread's log lines.
        job = self._executor.submit(copy_context().run, _deliverable, partial(work, *args, **kwargs))
        return await asyncio.wrap_future(job)

    def close(self) -> None:
        self._executor.shutdown()


def _deliverable(work: Callable[[], _T]) -> _T:
    """Do the work, and raise only what is sure to reach the request that awaits it.

    Handing an error to the event loop takes memory, and a MemoryError's traceback holds all that the work
    had filled. A future also refuses a StopIteration, and a SystemExit would end the loop.
    """
    try:
        return work()
    except MemoryError as error:
        error.__traceback__ = error.__context__ = error.__cause__ = None
    except BaseException as error:
        if isinstance(error, Exception) and not isinstance(error, StopIteration):
            raise
        raise RuntimeError("the computation ended without a result") from error
    gc.collect()
    structlog.get_logger().error("out_of_memory")
    raise UnavailableError("the service ran out of memory: try again shortly, or ask for less at a time")
