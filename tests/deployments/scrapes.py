"""What engines would have exported while they served some requests, as lines of OpenMetrics."""

from dataclasses import dataclass, field, replace

import numpy as np

from tests.deployments.fleets import Served
from tests.deployments.plain import MONDAY

START = int(MONDAY.timestamp())

VLLM = {
    "requests": "request_success_total",
    "prompt": "prompt_tokens_total",
    "cached": "prompt_tokens_cached_total",
    "generated": "generation_tokens_total",
    "running": "num_requests_running",
    "waiting": "num_requests_waiting",
    "ttft_ms": "time_to_first_token_seconds",
    "tpot_ms": "request_time_per_output_token_seconds",
    "latency_ms": "e2e_request_latency_seconds",
    "input_tokens": "request_prompt_tokens",
    "output_tokens": "request_generation_tokens",
}
_SHARED = {key: VLLM[key] for key in ("prompt", "generated", "ttft_ms", "latency_ms")}
SGLANG = _SHARED | {"requests": "num_requests_total", "cached": "cached_tokens_total"}
SGLANG |= {"running": "num_running_reqs", "waiting": "num_queue_reqs"}
TRTLLM = _SHARED | {"requests": "request_success_total", "cached": "prompt_cached_tokens_total"}
TRTLLM |= {"tpot_ms": "time_per_output_token_seconds"}

_LENGTHS = 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000
_EDGES = {
    "ttft_ms": (0.04, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5),
    "tpot_ms": (0.01, 0.025, 0.05, 0.075, 0.1),
    "latency_ms": (0.3, 1, 2.5, 5, 10, 20, 60),
    "input_tokens": _LENGTHS,
    "output_tokens": _LENGTHS,
}


def steady(rate, seconds, *, ttft_s=0.2, latency_s=2.2, input_tokens=1000, output_tokens=101):
    """Like requests at even steps, from before the first scrape until after the last."""
    times = np.arange(-60 + 0.013, seconds + 60, 1 / rate).tolist()
    return [Served(at, at + ttft_s, at + latency_s, input_tokens, output_tokens) for at in times]


@dataclass(frozen=True)
class Exporter:
    """One set of series. Times are seconds after START."""

    labels: str
    served: list
    scrapes: range
    names: dict = field(default_factory=lambda: VLLM)
    prefix: str = "vllm:"
    cached_tokens: int = 0
    restarts_at: float = np.inf
    edge_format: str = "g"

    def only(self, *keys, labels=""):
        """These metrics alone, with more labels."""
        names = {key: self.names[key] for key in keys}
        return replace(self, names=names, labels=",".join(filter(None, [self.labels, labels])))

    def without(self, *keys):
        return self.only(*(key for key in self.names if key not in keys))

    def lines(self):
        times = np.array(self.scrapes)
        served = sorted(self.served, key=lambda each: each.finished_s)
        finished = np.array([each.finished_s for each in served])

        def counter(amounts):
            totals = np.append(0, np.cumsum(np.broadcast_to(amounts, finished.shape)))
            lost = np.where(times >= self.restarts_at, totals[finished.searchsorted(self.restarts_at)], 0)
            return totals[finished.searchsorted(times)] - lost

        def column(name):
            return np.array([getattr(each, name) for each in served]) / (1000 if name.endswith("_ms") else 1)

        def series(name, values, label=""):
            start = f"{self.prefix}{name}{{{self.labels}{label}}}"
            return (f"{start} {value} {START + at}" for at, value in zip(self.scrapes, values, strict=True))

        arrived, begun = (
            np.sort(column(name)).searchsorted(times) for name in ("arrived_s", "first_token_s")
        )
        plain = {"requests": counter(1), "cached": counter(self.cached_tokens)}
        plain |= {"prompt": counter(column("input_tokens")), "generated": counter(column("output_tokens"))}
        plain |= {"waiting": arrived - begun, "running": begun - finished.searchsorted(times)}
        for key, name in self.names.items():
            if key in plain:
                yield from series(name, plain[key])
                continue
            values = column(key)
            yield from series(f"{name}_sum", counter(values))
            yield from series(f"{name}_count", counter(1))
            yield from series(f"{name}_bucket", counter(1), ',le="+Inf"')
            for edge in _EDGES[key]:
                yield from series(
                    f"{name}_bucket", counter(values <= edge), f',le="{edge:{self.edge_format}}"'
                )
