"""The ScaledObject, and its threshold against a replay of a day through Kubernetes' scaling rule."""

import math
from collections import deque
from statistics import fmean

import numpy as np
import pytest

from tests.deployments.fleets import ENGINES, arrivals, as_deployment, ramp, true_safe_rate
from tests.deployments.plain import PLAIN, hours

NAME = "dense, held by TPOT"
ENGINE = ENGINES[NAME]
SYNC_S = 15
DAYS = {
    "a smooth day": [3 - 2 * math.cos(hour * math.pi / 12) for hour in range(24)],
    "office hours": [1] * 7 + [2, 4, 5, 5, 5, 4, 5, 5, 5, 4, 3, 2] + [1] * 5,
}


@pytest.fixture
def autoscaler(api, new_id, status_of):
    def autoscaler(observations=None, query="", status=200, **changes):
        status_of(observations or {"windows": []}, **changes)
        reply = api.get(f"/v1/deployments/{new_id}/autoscaler?{query}")
        assert reply.status_code == status, reply.text
        return reply.json()

    return autoscaler


def trigger_of(scaled):
    return scaled["spec"]["triggers"][0]["metadata"]


def replay(spec, threshold, hourly_rates, in_flight_at, start_s):
    """Each 15 seconds' rate, ready replicas and paid ones, by the HorizontalPodAutoscaler's algorithm.

    The number in flight is its mean. Its noise could only add replicas, since a rise is acted on at once.
    """
    down = spec["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]["scaleDown"]
    pods, percent = down["policies"]
    ready_at = [-math.inf] * spec["minReplicaCount"]
    wishes = deque(maxlen=down["stabilizationWindowSeconds"] // SYNC_S)
    sizes = deque([len(ready_at)], maxlen=pods["periodSeconds"] // SYNC_S)
    for now in range(-86_400, 86_400, SYNC_S):
        rate = np.interp(now / 3600 - 0.5, range(24), hourly_rates, period=24)
        size, ready = len(ready_at), sum(at <= now for at in ready_at)
        asked = ready * in_flight_at(rate / ready) / threshold
        wishes.append(size if abs(asked / size - 1) <= 0.1 else math.ceil(asked))
        least = min(sizes[0] - pods["value"], int(sizes[0] * (1 - percent["value"] / 100)))
        wanted = wishes[-1] if wishes[-1] > size else min(size, max(*wishes, least))
        wanted = min(max(wanted, spec["minReplicaCount"]), spec["maxReplicaCount"])
        ready_at = ready_at[:wanted] + [now + start_s] * (wanted - size)
        sizes.append(wanted)
        if now >= 0:
            yield rate, ready, size


@pytest.fixture(scope="module")
def in_flight_at():
    loads = true_safe_rate(NAME) * np.array([0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2])
    served = [ENGINE.serve(arrivals(lambda _, load=load: load, 1000, 1)) for load in loads]
    counts = [len(each) / 1000 * fmean(one.latency_ms for one in each) / 1000 for each in served]
    return lambda load: np.interp(load, [len(each) / 1000 for each in served], counts)


@pytest.mark.parametrize("day", DAYS)
def test_a_replayed_day_never_overloads_a_replica_and_wastes_little(autoscaler, in_flight_at, day):
    """With 10 to 50 replicas, rounding up gives no margin. Each takes 10 minutes to start."""
    safe = true_safe_rate(NAME)
    rates = [10 * safe * weight for weight in DAYS[day]]
    timed = ramp(ENGINE, 0.15 * safe, 0.8 * safe, 7200, after_s=-7200)
    timed = [window | {"replicas": 20, "requests": 10 * window["requests"]} for window in timed]
    week = hours(rates * 7, replicas=60, input_tokens=ENGINE.input_tokens, output_tokens=ENGINE.output_tokens)
    scaled = autoscaler({"windows": timed + week["windows"]}, **as_deployment(ENGINE))

    def worst_load_and_cost(threshold):
        rate, ready, paid = np.array(list(replay(scaled["spec"], threshold, rates, in_flight_at, 600))).T
        return max(rate / ready) / safe, paid.sum() / (rate.sum() / safe)

    worst, cost = worst_load_and_cost(float(trigger_of(scaled)["threshold"]))
    assert worst <= 1
    # The headroom may be 0.8 of the truth, and the threshold allows for 10% tolerance and 5% growth.
    assert cost <= 1.1 * 1.05 / 0.8
    assert worst_load_and_cost(in_flight_at(safe))[0] > 1


@pytest.mark.parametrize("rates", [[8] * 12 + [20] * 12, [8, 20, 20]])
def test_the_threshold_and_the_bounds_by_hand(autoscaler, rates):
    """A replica safely takes 2 requests a second, of a second each and never queued. From 8 a second to 20
    in an hour, the load grows by a quarter in 10 minutes, so 2 / 1.25 / 1.1 may be in flight."""
    scaled = autoscaler(hours(rates), batch_size=40, max_utilization=0.05)
    assert float(trigger_of(scaled)["threshold"]) == pytest.approx(2 / 1.25 / 1.1, rel=0.01)
    assert scaled["spec"]["minReplicaCount"] == 4
    assert 20 / (2 / 1.25 / 1.1) < scaled["spec"]["maxReplicaCount"] <= 20
    assert "fallback" not in scaled["spec"]


def test_under_bursts_the_fleet_does_not_shrink_to_where_a_replica_takes_little(autoscaler):
    """Dealt in turn to many replicas, even strong bursts reach each one evenly."""
    workload = PLAIN["workload"] | {"arrival_cv": 5, "slo": {"ttft_ms": 100}}
    scaled = autoscaler(hours([0] * 12 + [60] * 12), workload=workload, routing="round_robin")
    assert scaled["spec"]["minReplicaCount"] > 1
    assert float(trigger_of(scaled)["threshold"]) > 0.7


@pytest.mark.parametrize(
    ("engine", "gauge"),
    [
        ("vLLM 0.11", "vllm:num_requests_waiting"),
        ("sglang", "sglang:num_queue_reqs"),
        ("trtllm", "trtllm_num"),
    ],
)
def test_before_any_observation_the_engines_own_names_are_used(autoscaler, engine, gauge):
    query = "target=chat&prometheus_url=https://mimir/prometheus/&tenant=team-a"
    selector = """{ namespace = 'llm', pod=~"a,b}.*", }"""
    scaled = autoscaler(query=query, profile=PLAIN["profile"] | {"engine": engine}, selector=selector)
    trigger = trigger_of(scaled)
    assert gauge in trigger["query"]
    assert trigger["query"].count("""{namespace='llm',pod=~"a,b}.*"}""") == 2
    assert (scaled["metadata"]["namespace"], scaled["spec"]["scaleTargetRef"]) == ("llm", {"name": "chat"})
    assert trigger["serverAddress"] == "https://mimir/prometheus"
    assert trigger["customHeaders"] == "X-Scope-OrgID=team-a"


@pytest.mark.parametrize(
    ("query", "changes", "field"),
    [
        ("target=Not_A_Name", {}, "target"),
        ("prometheus_url=http://me:secret@prometheus", {}, "prometheus_url"),
        ("", {"profile": PLAIN["profile"] | {"engine": "llama.cpp"}}, "profile.engine"),
        ("", {"workload": PLAIN["workload"] | {"slo": {"tpot_ms": 5}}}, "workload"),
    ],
)
def test_an_autoscaler_that_could_not_work_is_refused(autoscaler, query, changes, field):
    problem = autoscaler(query=query, status=422, **changes)
    assert (problem["errors"][0]["field"], "secret" in str(problem)) == (field, False)
