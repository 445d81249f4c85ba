"""A deployment's status over 30 days of five-minute windows, against an uncached recommendation for the same
workload, and against the status over ten times the windows. All three take turns, over HTTP."""

import math
import random
import statistics
import sys
import time
from datetime import UTC, datetime, timedelta

from tests.deployments.plain import PLAIN
from tests.support.service import running_service

MOST_OVER_RECOMMENDATION, MOST_FOR_TEN_TIMES = 5, 10
ROUNDS, WARM_UP_ROUNDS = 15, 2

END = datetime(2026, 12, 1, tzinfo=UTC)
CURVE = {"type": "step_model", "base_ms": 20, "per_token_ms": 0.08, "per_context_token_ms": 0.0001}


def windows(days_ago):
    """Ten days of an autoscaled fleet, with a daily cycle and noise in every figure."""
    dice = random.Random(days_ago)
    for number in range(2880):
        rate = (25 + 15 * math.sin(number * math.pi / 144)) * dice.gauss(1, 0.05)
        replicas = max(8, math.ceil(rate / 3.2))
        answer, tpot_ms = dice.gauss(200, 8), 20 / (1 - 0.12 * rate / replicas) * dice.gauss(1, 0.02)
        yield {
            "start": (END - timedelta(days_ago) + timedelta(minutes=5 * number)).isoformat(),
            "seconds": 300,
            "replicas": replicas,
            "requests": 300 * rate,
            "input_tokens": dice.gauss(1000, 40),
            "output_tokens": answer,
            "input_tokens_cv": 0.5,
            "output_tokens_cv": 0.5,
            "ttft_ms": 100 + 1.5 * tpot_ms,
            "tpot_ms": tpot_ms,
            "latency_ms": 100 + tpot_ms * (answer + 0.5),
        }


def main():
    times = {"recommendation": [], "30 days": [], "300 days": []}
    with running_service() as service:
        api = service.client

        def timed(name, *request):
            start = time.perf_counter()
            answer = api.ok(*request)
            times[name].append(time.perf_counter() - start)
            return answer

        for number in range(WARM_UP_ROUNDS + ROUNDS):
            # A slightly different profile each time, so that nothing is simulated or fitted from a cache.
            profile = {"curve": CURVE | {"base_ms": 20 + number * 1e-6}, "kv_capacity_tokens": 10**6 + number}
            workload = {"requests_per_s": 40, "input_tokens": 1000, "output_tokens": 200}
            workload |= {
                "input_tokens_cv": 0.5,
                "output_tokens_cv": 0.5,
                "slo": {"ttft_ms": 600, "tpot_ms": 50},
            }
            question = {"profile": profile, "workload": workload, "hardware": PLAIN["hardware"]}
            api.ok("PUT", "/v1/deployments/d", PLAIN | question | {"batch_size": 64, "max_utilization": 0.9})
            for days_ago in range(10, 301, 10) if number == 0 else ():
                api.ok("POST", "/v1/deployments/d/observations", {"windows": list(windows(days_ago))})
            assert timed("recommendation", "POST", "/v1/recommendations", question)["recommended"]
            for days in 30, 300:
                start = END - timedelta(days) + timedelta(minutes=5 * number)
                path = f"/v1/deployments/d/status?from={start:%Y-%m-%dT%H:%M}&to={END:%Y-%m-%d}"
                assert timed(f"{days} days", "GET", path)["is_fitted"]
    recommendation, month, longer = (statistics.median(each[WARM_UP_ROUNDS:]) for each in times.values())
    print(
        f"recommendation {1000 * recommendation:.0f} ms; status {1000 * month:.0f} and {1000 * longer:.0f} ms"
    )
    print(f"30 days over a recommendation: {month / recommendation:.1f} (target: {MOST_OVER_RECOMMENDATION})")
    print(f"300 days over 30 days: {longer / month:.1f} (target: {MOST_FOR_TEN_TIMES})")
    return int(month > MOST_OVER_RECOMMENDATION * recommendation or longer > MOST_FOR_TEN_TIMES * month)


if __name__ == "__main__":
    sys.exit(main())
