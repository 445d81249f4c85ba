"""Giving memory back after a large request."""

import asyncio

from breakeven.api import memory


def test_a_release_that_falls_due_while_the_worker_stops_still_runs_and_logs_nothing(monkeypatch):
    trims, errors = [], []
    monkeypatch.setattr(memory, "_DELAY_S", 0)
    monkeypatch.setattr(memory, "_mallopt", None)
    monkeypatch.setattr(memory, "_malloc_trim", trims.append)

    async def stop():
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda _, context: errors.append(context["exception"]))
        await loop.shutdown_default_executor()
        memory.MemoryRelease().release_soon()
        while not (trims or errors):
            await asyncio.sleep(0.01)

    asyncio.run(stop())
    assert (trims, errors) == ([0], [])
