"""Made-up engines and their pasts, played with code that shares nothing with the service's simulator."""

import heapq
import math
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from tests.deployments.plain import MONDAY

WINDOW_S = 300


class Served(NamedTuple):
    arrived_s: float
    first_token_s: float
    finished_s: float
    input_tokens: int
    output_tokens: int

    @property
    def ttft_ms(self):
        return 1000 * (self.first_token_s - self.arrived_s)

    @property
    def tpot_ms(self):
        return 1000 * (self.finished_s - self.first_token_s) / (self.output_tokens - 1)

    @property
    def latency_ms(self):
        return 1000 * (self.finished_s - self.arrived_s)


@dataclass(frozen=True)
class Engine:
    """An engine that batches continuously, with the requests that it gets and the SLO that it owes them."""

    decode_ms: Callable[[int], float]
    """The time of a step in which this many requests run, apart from prompts and KV reads."""
    per_prompt_token_ms: float
    per_context_token_ms: float
    batch_size: int
    input_tokens: int
    output_tokens: int
    slo: dict
    cached_tokens: int = 0
    cv: float = 0.5

    def lengths(self, dice):
        def drawn(mean):
            return max(2, round(dice.gammavariate(self.cv**-2, mean * self.cv**2)))

        return self.cached_tokens + drawn(self.input_tokens - self.cached_tokens), drawn(self.output_tokens)

    def serve(self, arrivals_s, seed=0):
        """Play one replica. Steps in which no request joins or ends are taken together."""
        dice, waiting, running, served = random.Random(seed), deque(arrivals_s), [], []
        now, step, context = 0.0, 0, 0
        while waiting or running:
            if not running:
                now = max(now, waiting[0])
            joined = []
            while waiting and waiting[0] <= now and len(running) + len(joined) < self.batch_size:
                joined.append((waiting.popleft(), *self.lengths(dice)))
            step_ms = self.decode_ms(len(running) + len(joined)) + self.per_context_token_ms * context
            step_ms += self.per_prompt_token_ms * sum(prompt - self.cached_tokens for _, prompt, _ in joined)
            steps = 1 if joined else running[0][0] - step
            if waiting and not joined and len(running) < self.batch_size:
                steps = min(steps, math.ceil(1000 * (waiting[0] - now) / step_ms))
            now += steps * (step_ms + self.per_context_token_ms * len(running) * (steps - 1) / 2) / 1000
            step, context = step + steps, context + steps * len(running)
            for arrived, prompt, answer in joined:
                heapq.heappush(running, (step + answer - 1, arrived, now, prompt, answer))
                context += prompt
            while running and running[0][0] <= step:
                _, arrived, first_token, prompt, answer = heapq.heappop(running)
                context -= prompt + answer - 1
                served.append(Served(arrived, first_token, now, prompt, answer))
        return served

    def meets_slo(self, served):
        percentile = self.slo.get("percentile", 95)
        limits = {name: limit for name, limit in self.slo.items() if name != "percentile"}
        return all(
            np.percentile([getattr(each, name) for each in served], percentile) <= limit
            for name, limit in limits.items()
        )

    def true_safe_rate(self, requests=20_000):
        """The highest Poisson rate that meets the SLO, and is within 90% of the capacity, by bisection."""
        starts = sorted(each.first_token_s for each in self.serve([0] * (requests // 4)))[self.batch_size :]
        most = 0.9 * len(starts) / (starts[-1] - starts[0])
        times = np.random.default_rng(1).exponential(size=requests).cumsum()
        if self.meets_slo(self.serve((times / most).tolist())):
            return most
        low, high = 0, most
        while high - low > 0.01 * high:
            middle = (low + high) / 2
            low, high = (
                (middle, high) if self.meets_slo(self.serve((times / middle).tolist())) else (low, middle)
            )
        return (low + high) / 2

    def workload(self, rate=1):
        lengths = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}
        input_cv = self.cv * (1 - self.cached_tokens / self.input_tokens)
        spreads = {"input_tokens_cv": input_cv, "output_tokens_cv": self.cv}
        return {"requests_per_s": rate, "slo": self.slo} | lengths | spreads


def arrivals(rate_at, seconds, seed):
    """Poisson arrivals, at a rate that changes slowly."""
    dice, now, times = random.Random(f"arrivals {seed}"), 0.0, []
    while (now := now + dice.expovariate(rate_at(now))) < seconds:
        times.append(now)
    return times


def windows_of(engine, replicas, start_s, seconds):
    """The five-minute windows of these replicas' served requests, as the API takes them."""
    by_window = [[] for _ in range(seconds // WINDOW_S)]
    for each in (each for served in replicas for each in served if each.finished_s < seconds):
        by_window[int(each.finished_s // WINDOW_S)].append(each)
    means = "input_tokens", "output_tokens", "ttft_ms", "tpot_ms", "latency_ms"
    return [
        {
            "start": np.datetime_as_string(np.datetime64(start_s + index * WINDOW_S, "s"), timezone="UTC"),
            "seconds": WINDOW_S,
            "replicas": len(replicas),
            "requests": len(served),
            "cache_read_tokens": engine.cached_tokens,
            **{name: sum(getattr(each, name) for each in served) / len(served) for name in means},
        }
        for index, served in enumerate(by_window)
        if served
    ]


ENGINES = {
    "dense, held by TPOT": Engine(lambda n: 12 + 0.05 * n, 0.05, 5e-5, 128, 1500, 300, {"tpot_ms": 40}),
    "dense, held by its cap": Engine(lambda n: 25 + 0.1 * n, 0.1, 1e-4, 32, 600, 150, {"ttft_ms": 800}),
    "small cap": Engine(lambda n: 15 + 0.3 * n, 0.1, 1e-4, 8, 500, 100, {"ttft_ms": 1000}),
    "tight TPOT on a flat curve": Engine(lambda n: 20 + 0.03 * n, 0.03, 2e-5, 256, 400, 250, {"tpot_ms": 26}),
    "mixture of experts": Engine(
        lambda n: 8 + 30 * (1 - 0.97**n), 0.04, 3e-5, 256, 1000, 400, {"ttft_ms": 1000, "tpot_ms": 50}
    ),
    "long prompts": Engine(lambda n: 18 + 0.08 * n, 0.08, 6e-5, 64, 6000, 120, {"ttft_ms": 2000}),
    "cached prompts": Engine(
        lambda n: 15 + 0.06 * n,
        0.06,
        5e-5,
        96,
        5000,
        200,
        {"ttft_ms": 500, "tpot_ms": 45},
        cached_tokens=4200,
    ),
    "whole latency at p99": Engine(
        lambda n: 10 + 0.1 * n, 0.07, 1e-4, 64, 800, 200, {"latency_ms": 14_000, "percentile": 99}
    ),
    "kernels in steps of 16": Engine(
        lambda n: 14 + 1.6 * math.ceil(n / 16), 0.05, 5e-5, 128, 700, 200, {"ttft_ms": 500, "tpot_ms": 35}
    ),
    "short prompts that stall answers": Engine(
        lambda n: 10.6 + 0.09 * n, 0.08, 1.1e-4, 64, 220, 140, {"tpot_ms": 19, "percentile": 99}
    ),
    "experts that wake early": Engine(
        lambda n: 6.4 + 28 * (1 - 0.97**n), 0.05, 1.2e-4, 256, 930, 270, {"tpot_ms": 16}, cv=0.8
    ),
    "steps that steepen": Engine(
        lambda n: 23 * (1 + (n / 32) ** 3) ** (1 / 3), 0.035, 1.3e-4, 256, 220, 50, {"tpot_ms": 47}, cv=1
    ),
    "no SLO": Engine(lambda n: 20 + 0.08 * n, 0.08, 1e-4, 48, 1000, 200, {}),
}


def ramp(engine, lowest, highest, seconds, *, seed=0, after_s=0):
    """The windows of two replicas whose load rises evenly between two rates."""

    def rate_at(at):
        return lowest + (highest - lowest) * at / seconds

    replicas = [engine.serve(arrivals(rate_at, seconds, each), each) for each in (2 * seed, 2 * seed + 1)]
    return windows_of(engine, replicas, int(MONDAY.timestamp()) + after_s, seconds)


def as_deployment(engine):
    """Its stated profile is that of a much quicker engine."""
    curve = {"type": "step_model", "base_ms": 6, "per_token_ms": 0.02}
    return {
        "profile": {"curve": curve},
        "batch_size": engine.batch_size,
        "max_utilization": 0.9,
        "workload": engine.workload(),
    }


@cache
def true_safe_rate(name):
    return ENGINES[name].true_safe_rate()
