"""Finding out whether a server caches prefixes, by sending it the same prompt twice.

Its own count of cached tokens settles that. vLLM and SGLang give the count only if they were started with a
flag, so without one the repeat is timed.
"""

import asyncio
import time

from breakeven.measuring.exchange import Exchange
from breakeven.measuring.generator import LoadGenerator

_TIME_SHARE = 0.1
"""The most of the time left that the probe may take."""
_TRIES = 3
"""The quickest of this many is taken, since noise only adds time."""
_SHORT_WORDS = 4
_LONG_TOKENS = 2048
"""Hybrid models cache in blocks of hundreds of tokens, so a short prompt may miss a cache that is there."""
_LEAST_PREFILL_MS, _LEAST_PREFILL_SHARE = 5, 0.3
"""Timing tells only if the prompt adds this much to the time of a very short one."""


class _RefusedError(Exception):
    """A probe failed, as one does that is longer than the server's context."""


async def caches_prefixes(generator: LoadGenerator) -> bool | None:
    """None if it cannot tell. The workload's length is tried first, and then a longer one if need be."""
    found, mean_tokens = None, generator.workload.input_tokens
    try:
        async with asyncio.timeout(_TIME_SHARE * generator.seconds_left):
            found = await _probe(generator, mean_tokens)
            if not found and mean_tokens < _LONG_TOKENS:
                longer = await _probe(generator, _LONG_TOKENS)
                found = found if longer is None else longer
    except (TimeoutError, _RefusedError):
        await generator.settle()
    return found


async def _probe(generator: LoadGenerator, tokens: float) -> bool | None:
    """A cache shows as a repeat that saves over half of the time that the prompt adds."""
    prompts, times_ms = generator.prompts, []
    for _ in range(_TRIES):
        prompt = prompts.new_text(prompts.words_for(tokens))
        fresh, repeat = await _send(generator, prompt), await _send(generator, prompt)
        if repeat.cached_tokens is not None:
            # A fresh prompt already finds its chat template in a cache.
            return repeat.cached_tokens > (fresh.cached_tokens or 0)
        short = await _send(generator, prompts.new_text(_SHORT_WORDS))
        times_ms.append((short.ttft_ms, fresh.ttft_ms, repeat.ttft_ms))
    short_ms, fresh_ms, repeat_ms = map(min, zip(*times_ms, strict=True))
    prefill_ms = fresh_ms - short_ms
    if prefill_ms < max(_LEAST_PREFILL_MS, _LEAST_PREFILL_SHARE * short_ms):
        return None
    return bool(fresh_ms - repeat_ms > prefill_ms / 2)


async def _send(generator: LoadGenerator, prompt: str) -> Exchange:
    exchange = Exchange(time.monotonic())
    await generator.endpoint.send(exchange, prompt, 1)
    if not exchange.succeeded:
        raise _RefusedError
    return exchange
