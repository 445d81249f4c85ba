"""A deployment whose figures can be worked out by hand, and windows for it."""

from datetime import UTC, datetime, timedelta

MONDAY = datetime(2026, 11, 2, tzinfo=UTC)
NOVEMBER = "from=2026-11-01&to=2026-12-01"
LENGTHS = {"input_tokens": 1000, "output_tokens": 100}

PLAIN = {
    "profile": {"curve": {"type": "step_model", "base_ms": 10}},
    "batch_size": 4,
    "max_utilization": 0.5,
    "hardware": {"billing": "on_demand", "gpus": 1, "price_per_hour": 3},
    "workload": LENGTHS | {"requests_per_s": 5},
    "instead_of": {"input_per_million": 0.5, "output_per_million": 2},
}
"""A request takes a second, so a replica safely serves 2 a second, for 3 an hour. An API asks 0.0007."""


def window(after_s, *, rate=1, seconds=3600, replicas=1, **more):
    start = (MONDAY + timedelta(seconds=after_s)).isoformat()
    return (
        LENGTHS
        | {"start": start, "seconds": seconds, "replicas": replicas, "requests": rate * seconds}
        | more
    )


def hours(rates, **more):
    return {"windows": [window(3600 * hour, rate=rate, **more) for hour, rate in enumerate(rates)]}
