"""The runs that make a profile: doubling concurrencies, Poisson traffic at two loads, and the first again."""

import dataclasses
from collections.abc import AsyncIterator, Callable
from itertools import takewhile
from statistics import fmean

from msgspec.structs import replace

from breakeven.capacity.workload import Slo
from breakeven.measuring.cache_probe import caches_prefixes
from breakeven.measuring.generator import LoadGenerator
from breakeven.measuring.run import Run
from breakeven.measuring.schedule import run_length, schedule
from breakeven.values import MAX_BATCH_SIZE

_DOUBLING_SHARE = 0.65
"""The share of the time that the doubling may use. The runs at a rate get all that it leaves."""

_COUNTING_SHARE = 0.03
"""Each concurrency counts for this share of the time, which leaves room for about ten with their ramps."""

_WAVES, _ENOUGH_REQUESTS = 5, 30
"""A concurrency is counted for no more than this many requests a client, or this many in all if more."""

_LATENCIES_A_RUN = 3
"""The least that a concurrency takes: its ramp, one request from each client, and the last one's answer."""

_STILL_RISING = 1.1
_FLAT_RUNS = 2
"""Throughput has stopped rising when this many doublings in a row add under a tenth. One may be noise."""

_FAR_GONE = 3
"""A mean of this many times its limit is a load that no recommendation will use."""

_FEWEST_CONCURRENCIES = 3
_LOADS = 0.5, 0.8
"""The rates, as shares of the best throughput: one comfortable, and one near where a fleet is run."""

_FEWEST_AT_A_RATE, MOST_AT_A_RATE = 10, 2000
"""2,000 requests put 20 beyond the 99th percentile."""

_MOST_FAILED_SHARE = 0.15
"""An import refuses a run with more."""

_MOST_UNFINISHED_SHARE = 0.02
"""The requests that are cut off are the slowest, so leaving out more would flatter the tails."""

_SHORT_ANSWERS = 0.9

_MOST_REPEAT_SHARE = 0.5
"""The first load is repeated only if that takes under this share of what the doubling left."""
_NOTABLE_DRIFT = 0.1


class LoadSweep:
    """`announce` is told what is being run. `notes` gathers what the user should know of the result."""

    def __init__(
        self, generator: LoadGenerator, announce: Callable[[str], None], prefix_caching: bool | None = None
    ) -> None:
        self.notes: list[str] = []
        self.prefix_caching = prefix_caching
        """What the server shows, or else what the user said of it."""
        self.drift: float | None = None
        """Set when the run that was last given is the repeat of the first."""
        self._generator, self._announce = generator, announce
        self._doublings: list[Run] = []

    @property
    def cached_share(self) -> float:
        """The share of a prompt to take as cached, where the server does not count it."""
        return self._generator.prompts.cached_share if self.prefix_caching else 0

    async def runs(self) -> AsyncIterator[Run]:
        """Each run that can be believed, as it ends."""
        generator, latency_s = self._generator, await self._warm_up()
        count_s = _COUNTING_SHARE * generator.seconds_left
        async for run in self._double(latency_s):
            yield run
        if not self._doublings:
            return
        # Twice what the first run took, since the server may have slowed, and must first drop a backlog.
        repeat_s = 2 * (min(count_s, _ENOUGH_REQUESTS * latency_s) + _LATENCIES_A_RUN * latency_s)
        repeats = repeat_s < _MOST_REPEAT_SHARE * generator.seconds_left
        with generator.keeping_back(repeat_s if repeats else 0):
            async for run in self._offer_rates():
                yield run
        if repeats and (repeat := await self._repeat_first(latency_s, count_s)):
            yield repeat
        else:
            self.notes.append("The first load was not repeated, so drift is unknown: raise --max-seconds.")

    async def _warm_up(self) -> float:
        self._announce("Warming up")
        lone = await self._generator.warm_up()
        if not self._generator.workload.request_shape.is_embedding:
            await self._find_cache()
        return lone.latency_ms / 1000

    async def _find_cache(self) -> None:
        found, was_stated = await caches_prefixes(self._generator), self.prefix_caching
        if found is None and not was_stated:
            self.notes.append(
                "The server does not count cached tokens, and timing could not tell whether it caches "
                "prefixes. If it does, give --prefix-caching."
            )
        elif found is False and (was_stated or self._generator.workload.cache_read_tokens):
            self.notes.append("The server did not cache a repeated prompt: is its prefix cache off?")
        self.prefix_caching = was_stated if found is None else found

    async def _repeat_first(self, latency_s: float, count_s: float) -> Run | None:
        """Run the first load again, to see how far the server's speed has moved since."""
        self._announce("Concurrency 1 again")
        await self._generator.settle()  # The last run may have had no time left for that.
        # Counting stops early enough for the last answer to end.
        count_s = min(count_s, self._generator.seconds_left / 2)
        repeat = await self._at_concurrency(1, latency_s, count_s)
        if _problem_with(repeat) or not repeat.succeeded:
            return None
        first_ms, last_ms = _ms_per_token(self._doublings[0]), _ms_per_token(repeat)
        self.drift = max(first_ms, last_ms) / min(first_ms, last_ms) - 1
        if self.drift > _NOTABLE_DRIFT:
            self.notes.append(
                f"The server was {self.drift:.0%} {'slower' if last_ms > first_ms else 'faster'} at the end "
                "than at the start, and the profile's error band is that much wider. Is it doing other work?"
            )
        return repeat

    async def _double(self, latency_s: float) -> AsyncIterator[Run]:
        generator, clients = self._generator, 1
        seconds = generator.seconds_left
        while clients <= MAX_BATCH_SIZE:
            own_s = generator.seconds_left - (1 - _DOUBLING_SHARE) * seconds
            if self._doublings and own_s < _LATENCIES_A_RUN * latency_s:
                if not self._flat_runs():
                    self.notes.append(
                        f"Time ran out at concurrency {clients // 2}, while throughput was still rising. "
                        "Raise --max-seconds to find the server's limit."
                    )
                return
            self._announce(f"Concurrency {clients}")
            run = await self._at_concurrency(clients, latency_s, _COUNTING_SHARE * seconds)
            if self._has_fallen(run) and own_s > 2 * _LATENCIES_A_RUN * run.latency_ms / 1000:
                self._announce(f"Concurrency {clients} again")
                run = await self._at_concurrency(clients, latency_s, _COUNTING_SHARE * seconds)
            if not self._is_believed(run):
                return
            self._doublings.append(run)
            yield run
            if self._has_gone_far_enough():
                return
            clients, latency_s = 2 * clients, self._next_latency_s()
        self.notes.append(f"Throughput was still rising at concurrency {MAX_BATCH_SIZE:,}, the most tried.")

    async def _at_concurrency(self, clients: int, latency_s: float, count_s: float) -> Run:
        run = await self._generator.at_concurrency(
            clients,
            stagger_s=latency_s if clients > 1 else 0,
            count_s=count_s,
            most_requests=max(_WAVES * clients, _ENOUGH_REQUESTS),
        )
        await self._generator.settle()
        return run

    def _has_fallen(self, run: Run) -> bool:
        """Whether throughput fell as clients were added, as when something else uses the server."""
        best = max((each.requests_per_s for each in self._doublings), default=0)
        return not _problem_with(run) and run.requests_per_s * _STILL_RISING < best

    def _next_latency_s(self) -> float:
        """Latency is taken to grow at the next doubling as it did at the last, by a factor of 1 to 2."""
        last = self._doublings[-1].latency_ms
        before = self._doublings[-2:][0].latency_ms
        return last * min(2, max(1, last / before)) / 1000

    def _flat_runs(self) -> int:
        """How many of the last doublings in a row added too little throughput."""
        best, flat = 0.0, 0
        for run in self._doublings:
            flat = 0 if run.requests_per_s > _STILL_RISING * best else flat + 1
            best = max(best, run.requests_per_s)
        return flat

    def _has_gone_far_enough(self) -> bool:
        last = self._doublings[-1]
        if self._flat_runs() >= _FLAT_RUNS:
            return True
        if len(self._doublings) >= _FEWEST_CONCURRENCIES and self._is_far_gone(last):
            self.notes.append(f"Stopped at {last.load}, where the SLO is far gone.")
            return True
        return False

    def _is_far_gone(self, run: Run) -> bool:
        workload = self._generator.workload
        slo, point = workload.slo or Slo(), run.point(0)
        pairs = (
            (point.ttft_ms, slo.ttft_ms),
            (point.ttft_ms, slo.first_answer_ms),
            (point.tpot_ms, slo.tpot_ms),
            (point.tpot_ms, slo.stall_ms),
            (run.latency_ms * workload.calls_per_task, slo.latency_ms),
        )
        return any(mean and limit and mean > _FAR_GONE * limit for mean, limit in pairs)

    async def _offer_rates(self) -> AsyncIterator[Run]:
        generator = self._generator
        useful = [run for run in self._doublings if not self._is_far_gone(run)] or self._doublings
        best = max(run.requests_per_s for run in useful)
        poisson = replace(generator.workload, arrival_cv=1)
        for done, load in enumerate(_LOADS):
            rate, seconds = load * best, generator.seconds_left / (len(_LOADS) - done)
            # With random arrivals and lengths, the slowest requests take about twice the mean latency.
            latency_s = 2 * next(run for run in useful if run.requests_per_s >= rate).latency_ms / 1000
            length = run_length(rate, seconds, latency_s, MOST_AT_A_RATE)
            if length.measured < _FEWEST_AT_A_RATE:
                self.notes.append(f"No time was left to run {rate:.3g} requests/s: raise --max-seconds.")
                continue
            self._announce(f"{rate:.3g} requests/s")
            run = _before_the_cut(await generator.at_rate(schedule(poisson, rate, length)))
            await generator.settle()
            if self._is_believed(run):
                yield run

    def _is_believed(self, run: Run) -> bool:
        if problem := _problem_with(run):
            self.notes.append(f"The run at {run.load} is left out: {problem}.")
            return False
        if run.failures:
            self.notes.append(f"At {run.load}, {run.failure_report()}.")
        wanted = self._generator.workload.output_tokens
        answered = fmean(exchange.output_tokens for exchange in run.succeeded)
        if not self._doublings and answered < _SHORT_ANSWERS * int(wanted):
            self.notes.append(
                f"Answers stop early, at about {answered:,.0f} of {wanted:,.0f} tokens, since the "
                "server does not take ignore_eos. The profile holds the real lengths."
            )
        return True


def _ms_per_token(run: Run) -> float:
    """Latency over the answers' length, which varies where the server stops them early."""
    return run.latency_ms / max(1, fmean(exchange.output_tokens for exchange in run.succeeded))


def _before_the_cut(run: Run) -> Run:
    """A run at a rate that the time limit cut short still holds, up to its first unfinished request."""
    whole = list(takewhile(lambda exchange: exchange.has_ended, run.exchanges))
    if not run.unfinished or run.queue_growth or len(whole) < max(_FEWEST_AT_A_RATE, len(run.exchanges) / 2):
        return run
    return dataclasses.replace(run, exchanges=whole, rate=(len(whole) - 1) / (whole[-1].due - whole[0].due))


def _problem_with(run: Run) -> str | None:
    if run.failures.total() > _MOST_FAILED_SHARE * len(run.exchanges):
        return run.failure_report()
    too_few = len(run.exchanges) < (run.concurrency or _FEWEST_AT_A_RATE)
    if too_few or run.unfinished > _MOST_UNFINISHED_SHARE * len(run.exchanges):
        if run.rate and run.queue_growth:
            return "the server fell behind at a rate that it had kept up with, so its speed is not steady"
        return "time ran out before it ended; raise --max-seconds"
    return run.slow_client_report()
