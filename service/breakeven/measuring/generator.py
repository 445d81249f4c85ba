"""Offering load: a fixed number of clients, or requests on a schedule."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from statistics import fmean
from typing import Any

from breakeven.capacity.workload import Workload
from breakeven.measuring.endpoint import Endpoint, EndpointError
from breakeven.measuring.exchange import Exchange
from breakeven.measuring.prompts import PromptWriter
from breakeven.measuring.protocol import EMBEDDING, GENERATING
from breakeven.measuring.run import Run
from breakeven.measuring.schedule import Schedule

_PROBE_WORDS = 8
_LEAST_LONGER_PROBE_WORDS = 24
_TICK_S = 0.01
"""How often a run checks whether it is over, and how late its own event loop is."""

_FEWEST_FAILURES_TO_STOP = 5
MOST_IN_FLIGHT = 8192
"""A run at a rate stops at this backlog, before it uses up the client's memory or the server's."""


class LoadGenerator:
    """Call `introduce` first. Nothing goes on past `deadline`, a moment on the monotonic clock."""

    def __init__(self, endpoint: Endpoint, workload: Workload, deadline: float) -> None:
        self.endpoint, self.workload, self.deadline = endpoint, workload, deadline
        self.prompts = PromptWriter(cached_share=workload.cache_read_tokens / workload.input_tokens)
        self._mean_lengths = workload.input_tokens, max(1, round(workload.output_tokens))

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @contextmanager
    def keeping_back(self, seconds: float) -> Iterator[None]:
        """Inside the block, the deadline is this much earlier."""
        self.deadline -= seconds
        try:
            yield
        finally:
            self.deadline += seconds

    async def introduce(self) -> None:
        """Learn the server's model, its dialect and how it counts tokens, or raise EndpointError."""
        async with self._in_time():
            await self._calibrate()

    async def warm_up(self) -> Exchange:
        """Fill the server's caches with one request of the mean lengths, and return a second."""
        input_tokens, output_tokens = self._mean_lengths
        async with self._in_time():
            await self._must_send(self.prompts.write(input_tokens), output_tokens)
            return await self._must_send(self.prompts.write(input_tokens), output_tokens)

    async def at_concurrency(
        self, clients: int, *, stagger_s: float, count_s: float, most_requests: int
    ) -> Run:
        """Each client sends its next request as its last one ends. All are of the workload's mean lengths.

        Clients that start together stay in step, so they start spread over `stagger_s`. The requests that
        start in the next `count_s` are counted, but at least one for each client, and all keep sending until
        those have ended.
        """
        flight = _Flight(self)
        ramp_end = flight.started + stagger_s

        def is_counting(now: float) -> bool:
            counted = len(flight.counted)
            return counted < clients or (counted < most_requests and now < ramp_end + count_s)

        async def client(start: float) -> None:
            await asyncio.sleep(start - time.monotonic())
            while True:
                now = time.monotonic()
                exchange = flight.enter(now, counted=now >= ramp_end and is_counting(now))
                flight.is_counting = is_counting(now)
                await flight.send(exchange, *self._mean_lengths)
                if exchange.failure:  # A refusal comes at once, and must not become a flood.
                    await asyncio.sleep(stagger_s)

        for index in range(clients):
            flight.start(client(flight.started + stagger_s * index / clients))
        delay_ms = await flight.watch()
        return Run(exchanges=flight.seen, ended=flight.ended, client_delay_ms=delay_ms, concurrency=clients)

    async def at_rate(self, schedule: Schedule) -> Run:
        """Each request is sent when it is due, whatever has become of those before it."""
        flight = _Flight(self)
        counted = range(len(schedule.due_s))[schedule.counted]

        async def arrivals() -> None:
            for index, due_s in enumerate(schedule.due_s):
                due = flight.started + due_s
                await asyncio.sleep(due - time.monotonic())
                exchange = flight.enter(min(due, time.monotonic()), counted=index in counted)
                flight.start(
                    flight.send(exchange, schedule.input_tokens[index], schedule.output_tokens[index])
                )
                flight.is_counting = index < counted[-1]

        flight.start(arrivals())
        delay_ms = await flight.watch()
        return Run(exchanges=flight.seen, ended=flight.ended, client_delay_ms=delay_ms, rate=schedule.rate)

    async def settle(self) -> None:
        """Wait for the server to drop what the last run abandoned, by sending one token behind it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self.seconds_left):
                await self.endpoint.send(Exchange(time.monotonic()), self.prompts.new_text(_PROBE_WORDS), 1)

    @asynccontextmanager
    async def _in_time(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.seconds_left):
                yield
        except TimeoutError:
            detail = f"{self.endpoint.address} did not finish warming up in time: raise --max-seconds"
            raise EndpointError(detail) from None

    async def _calibrate(self) -> None:
        """Tokenizers differ, so the server counts a short prompt and then ones near the wanted length."""
        dialects = EMBEDDING if self.workload.request_shape.is_embedding else GENERATING
        first = await self.endpoint.negotiate(dialects, self.prompts.new_text(_PROBE_WORDS))
        # This counts the chat template's tokens as the words', so the next prompt errs on the short side.
        self.prompts.tokens_per_word = first.input_tokens / _PROBE_WORDS
        for _ in range(2):
            words = max(_LEAST_LONGER_PROBE_WORDS, self.prompts.words_for(self.workload.input_tokens))
            longer = await self._must_send(self.prompts.new_text(words), 1)
            if longer.input_tokens <= first.input_tokens:
                detail = "its `usage` counts no more tokens for a longer prompt"
                raise EndpointError(f"cannot use {self.endpoint.address}: {detail}")
            self.prompts.calibrate((_PROBE_WORDS, first.input_tokens), (words, longer.input_tokens))

    async def _must_send(self, prompt: str, output_tokens: int) -> Exchange:
        """Try a few times, so that a server that fails now and then is measured, with its failures."""
        for _ in range(3):
            exchange = Exchange(time.monotonic())
            await self.endpoint.send(exchange, prompt, output_tokens)
            if exchange.succeeded:
                return exchange
        raise EndpointError(f"{self.endpoint.address} fails while warming up: {exchange.failure}")


class _Flight:
    """The requests of one run while it lasts."""

    def __init__(self, generator: LoadGenerator) -> None:
        self.started = self.ended = time.monotonic()
        self.is_counting = True
        self.counted: list[Exchange] = []
        self._generator = generator
        self._all: list[Exchange] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._errors: list[BaseException] = []
        self._failed = self._counted_ended = 0

    @property
    def seen(self) -> list[Exchange]:
        """The counted requests. For a run that was stopped for failing, maybe in its ramp, all of them."""
        return self._all if self._mostly_fails else self.counted

    @property
    def _mostly_fails(self) -> bool:
        """Whether most of the requests sent failed. Those that ended would mislead, as failures end first."""
        return self._failed >= _FEWEST_FAILURES_TO_STOP and 2 * self._failed > len(self._all)

    def enter(self, due: float, *, counted: bool) -> Exchange:
        exchange = Exchange(due)
        self._all.append(exchange)
        if counted:
            self.counted.append(exchange)
        return exchange

    async def send(self, exchange: Exchange, input_tokens: float, output_tokens: int) -> None:
        prompt = self._generator.prompts.write(input_tokens)
        await self._generator.endpoint.send(exchange, prompt, output_tokens)
        self._failed += exchange.failure is not None

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)

    async def watch(self) -> float:
        """Wait until the run is over, and abandon what is left. Returns the client's own delay, in ms.

        That is how late it sent a request, plus how late its event loop was at a random moment.
        """
        weighted_lag = 0.0
        try:
            while self.ended < self._generator.deadline and not self._is_over():
                await asyncio.sleep(_TICK_S)
                tick_s = time.monotonic() - self.ended
                weighted_lag += tick_s * max(0, tick_s - _TICK_S) / 2
                self.ended += tick_s
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._errors:
            raise self._errors[0]
        lateness = [exchange.sent - exchange.due for exchange in self.seen if exchange.sent is not None]
        return 1000 * (fmean(lateness or [0]) + weighted_lag / max(_TICK_S, self.ended - self.started))

    def _is_over(self) -> bool:
        if self._errors or self._mostly_fails or len(self._tasks) > MOST_IN_FLIGHT:
            return True
        counted = self.counted
        while self._counted_ended < len(counted) and counted[self._counted_ended].has_ended:
            self._counted_ended += 1
        return not self.is_counting and self._counted_ended == len(counted)

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._errors.append(error)
