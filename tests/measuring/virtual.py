"""An engine with exact timings, on a clock that jumps to the next timer. Minutes of load take no time."""

import asyncio
import selectors
import time
from dataclasses import dataclass
from unittest import mock

from breakeven.capacity.workload import Workload
from breakeven.measuring.exchange import Exchange
from breakeven.measuring.generator import LoadGenerator


@dataclass
class Engine:
    """Takes the place of an Endpoint.
    A request waits for a slot, and then takes the same time at any load."""

    slots: int = 8
    ttft_s: float = 0.1
    tpot_s: float = 0.09
    longest_answer: int = 10**6
    refuses_above: int = 10**6
    fails_every: int = 10**9
    prefill_s_per_token: float = 0
    caches: bool = False
    counts_cached: bool = False
    context: int = 10**9
    address = "the engine"
    _sent = _in_flight = 0
    _last_prompt = None

    async def negotiate(self, dialects, prompt):
        self._slots = asyncio.Semaphore(self.slots)
        await self.send(exchange := Exchange(time.monotonic()), prompt, 1)
        return exchange

    async def send(self, exchange, prompt, output_tokens):
        exchange.sent, self._sent = time.monotonic(), self._sent + 1
        if self._in_flight >= self.refuses_above or self._sent % self.fails_every == 0:
            exchange.failure = "HTTP 429"
            return
        words = len(prompt.split())
        if words > self.context:
            exchange.failure = "HTTP 400"
            return
        cached, self._last_prompt = words * (self.caches and prompt == self._last_prompt), prompt
        exchange.cached_tokens = cached if self.counts_cached else None
        ttft_s = self.ttft_s + (words - cached) * self.prefill_s_per_token
        self._in_flight += 1
        try:
            async with self._slots:
                tokens = min(output_tokens, self.longest_answer)
                for token in range(tokens):
                    await asyncio.sleep(self.tpot_s if token else ttft_s)
                    exchange.note_chunk(time.monotonic(), has_text=True)
        finally:
            self._in_flight -= 1
        exchange.input_tokens, exchange.output_tokens, exchange.succeeded = words, tokens, True


class _JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def monotonic(self):
        return self.now

    def select(self, timeout=None):
        self.now += timeout
        return []


def workload(**fields):
    """On the default engine, a request takes 0.1 + 10 × 0.09 = 1 second, so 8 a second is its capacity."""
    return Workload(**{"requests_per_s": 4, "input_tokens": 50, "output_tokens": 11} | fields)


def in_virtual_time(engine, traffic, seconds, work):
    """What `work(generator)` returns, and the seconds that it took."""

    async def main():
        generator = LoadGenerator(engine, traffic, seconds)
        await generator.introduce()
        return await work(generator)

    selector = _JumpingSelector()
    with (
        mock.patch("time.monotonic", selector.monotonic),
        mock.patch("breakeven.measuring.generator._TICK_S", 0.1),
        asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner,
    ):
        return runner.run(main()), selector.now
