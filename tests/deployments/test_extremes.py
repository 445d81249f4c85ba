"""Any windows that the service takes give an answer or a refusal, on any deployment that it takes."""

import math
import random

import pytest

from tests.deployments.plain import NOVEMBER, PLAIN, window

PROFILES = [
    PLAIN["profile"],
    "llama-3.3-70b-h100x4-vllm-fp8",
    {"curve": {"type": "roofline"}, "model": "llama-3.1-8b", "accelerator": "h100-sxm"},
    {
        "curve": {"type": "power_law", "single_request_tokens_per_s": 90, "exponent": 0.7},
        "batching": "static",
    },
    PLAIN["profile"] | {"topology": "disaggregated", "gpus": 4, "kv_capacity_tokens": 5000},
]
WORKLOADS = [
    PLAIN["workload"],
    "chat",
    PLAIN["workload"] | {"kind": "agent", "steps": 5, "cache_read_tokens": 900, "slo": {"latency_ms": 9000}},
    {"total_requests": 10**6, "deadline_hours": 24, "input_tokens": 400, "output_tokens": 0},
]


def windows_of(dice):
    """Each figure is near a usual value, or else anywhere within its bounds."""

    def about(usual, least, most):
        anywhere = math.exp(dice.uniform(math.log(least), math.log(most)))
        middle = dice.choice([usual] * 5 + [least, most, anywhere])
        return lambda: min(max(middle * dice.lognormvariate(0, 0.4), least), most)

    rate, replicas, latency = about(3, 1e-6, 1e6), about(2, 0.001, 1e6), about(4000, 0.01, 1e9)
    prompt, answer, cv = about(900, 1, 1e7), about(150, 1e-300, 1e6), about(0.5, 1e-300, 20)
    absent = dice.sample(["latency_ms", "ttft_ms", "tpot_ms", "input_tokens_cv"], dice.randrange(4))
    for number in range(dice.choice([1, 3, 40])):
        ms, tokens = latency(), prompt()
        figures = {"input_tokens": tokens, "output_tokens": answer(), "input_tokens_cv": cv()}
        figures |= {"latency_ms": ms, "ttft_ms": ms * dice.uniform(0.1, 1), "tpot_ms": max(0.001, ms / 200)}
        figures |= {"cache_read_tokens": tokens * dice.choice([0, 0.5, 1])} | dict.fromkeys(absent)
        yield window(18_000 * number, rate=rate(), replicas=replicas(), **figures)


@pytest.mark.parametrize("seed", range(14, 34))
def test_no_route_fails(api, new_id, seed):
    dice, path = random.Random(seed), f"/v1/deployments/{new_id}"
    changes = {"profile": dice.choice(PROFILES), "workload": dice.choice(WORKLOADS)}
    changes |= {"batch_size": dice.choice([1, 16, 4096]), "routing": dice.choice(["random", "round_robin"])}
    api.ok("PUT", path, PLAIN | changes)
    api.ok("POST", f"{path}/observations", {"windows": list(windows_of(dice))})
    status = api.ok("GET", f"{path}/status?{NOVEMBER}")
    assert 0 <= status["idle_cost"] <= status["cost"]
    assert 0 <= status["max_requests_per_s_one_lost"] <= status["max_requests_per_s"]
    for method, route in ("GET", "autoscaler"), ("POST", "learn"):
        assert api.request(method, f"{path}/{route}?{NOVEMBER}").status_code in (200, 422)
