"""The Prometheus metrics that an engine exports."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """Names without their prefix, which collectors and platforms change. Histograms have no suffix.

    Where there are several names, releases differ, and the first that exists is read.
    """

    prefix: str
    requests: str
    prompt_tokens: str = "prompt_tokens_total"
    """Cached tokens included."""
    generation_tokens: str = "generation_tokens_total"
    cached_tokens: tuple[str, ...]
    running: str
    waiting: str
    ttft: str = "time_to_first_token_seconds"
    latency: str = "e2e_request_latency_seconds"
    tpot: tuple[str, ...]
    input_lengths: str | None = None
    output_lengths: str | None = None
    served: str | None = None
    """The matcher that leaves failed requests out of `requests`."""
    streamed: str | None = None
    """The matcher that keeps the requests whose first token was timed when it was made."""
    repeated_by: tuple[str, ...] = ()
    """The labels across which a gauge repeats the same requests."""

    def in_flight_query(self, prefix: str, matchers: Sequence[str]) -> str:
        """PromQL for the requests that run or wait in the whole fleet. Missing metrics give no value."""
        gauges = [selection(prefix + name, matchers) for name in (self.running, self.waiting)]
        if self.repeated_by:
            gauges = [f"max without ({', '.join(self.repeated_by)}) ({gauge})" for gauge in gauges]
        return " + ".join(f"sum({gauge})" for gauge in gauges)


def selection(name: str, matchers: Sequence[str | None]) -> str:
    """PromQL for the series of one metric."""
    given = ",".join(filter(None, matchers))
    return f"{name}{{{given}}}" if given else name
