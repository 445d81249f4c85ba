import random
from collections import OrderedDict

import pytest
from msgspec.structs import replace

from breakeven.capacity.mix import mix_of
from breakeven.capacity.simulate import simulate
from tests.capacity.queueing import codes, estimate, pool_capacity, recommend, stepped, traffic
from tests.cost.cases import ask, ours

# The cache holds ten conversations of 10,000 tokens. A hit takes 100 ms to start, and a miss 1,000.
PROFILE = stepped(10, 0.1, kv_capacity_tokens=100_000, prefix_caching=True)


def agent(rate, slo=None, **fields):
    return traffic(rate, 9900, 100, slo, cache_read_tokens=9000, **fields)


def hits_on_lru_caches(conversations, replicas, fit, is_sticky, calls=60_000):
    """Any conversation is as likely to call next. It hits if the cache it reaches has its last call."""
    chance, caches, last, hits = random.Random(1), [OrderedDict() for _ in range(replicas)], {}, 0
    for _ in range(calls):
        caller = chance.randrange(conversations)
        replica = caller % replicas if is_sticky else chance.randrange(replicas)
        cache = caches[replica]
        hits += last.get(caller) == replica and caller in cache
        last[caller], cache[caller] = replica, None
        cache.move_to_end(caller)
        if len(cache) > fit:
            cache.popitem(last=False)
    return hits / calls


@pytest.mark.parametrize(
    ("routing", "replicas", "rate", "think_time_s", "tolerance"),
    [
        ("sticky", 1, 0.1, 60, 0.01),
        ("sticky", 1, 0.3, 60, 0.02),
        ("sticky", 4, 1, 200, 0.01),
        ("sticky", 4, 1, 50, 0.02),
        ("random", 4, 0.2, 30, 0.01),
        ("round_robin", 4, 1, 400, 0.01),
        # Copies that a conversation left on other replicas take room too, which matters most here.
        ("random", 4, 1, 40, 0.1),
    ],
)
def test_the_share_is_that_of_conversations_on_lru_caches(routing, replicas, rate, think_time_s, tolerance):
    got, _ = estimate(PROFILE, agent(rate, think_time_s=think_time_s), 8, replicas, routing=routing)
    alive = rate * (got.latency_ms.mean / 1000 + think_time_s)
    conversations = replicas * round(alive / replicas)
    expected = hits_on_lru_caches(conversations, replicas, 10, routing == "sticky")
    assert got.cache_hit_share == pytest.approx(expected, abs=tolerance)


def test_hits_and_misses_are_mixed_so_that_a_miss_sets_the_tail():
    """A quarter of the requests reach their replica, and nothing queues."""
    workload, fleet = agent(1e-3), {"batch_size": 8, "replicas": 4, "routing": "random"}
    for got in (
        estimate(PROFILE, workload, **fleet)[0],
        simulate(PROFILE, workload, request_count=9000, **fleet),
    ):
        assert got.cache_hit_share == 0.25
        assert got.ttft_ms.mean == pytest.approx(0.25 * 100 + 0.75 * 1000, rel=0.01)
        assert got.ttft_ms.p90 == pytest.approx(1000)


@pytest.mark.parametrize(
    ("fields", "share"),
    [
        ({"shared_prefix_tokens": 4500}, 0.625),
        ({"shared_prefix_tokens": 9000}, 1),
        ({"cache_reads_are_hits": True}, 1),
    ],
)
def test_a_shared_prefix_and_observed_hits_are_not_discounted(fields, share):
    assert estimate(PROFILE, agent(0.1, **fields), 8, 4, routing="random")[0].cache_hit_share == share


def test_there_are_no_hits_without_prefix_caching_and_no_share_without_cache_reads():
    assert estimate(replace(PROFILE, prefix_caching=False), agent(0.1), 8)[0].cache_hit_share == 0
    assert estimate(PROFILE, traffic(0.1), 8)[0].cache_hit_share is None


def test_no_think_time_is_taken_as_half_a_minute():
    unset, stated = (estimate(PROFILE, agent(0.5, think_time_s=each), 8)[0] for each in (0, 30))
    assert unset == stated
    assert unset.cache_hit_share < 0.7


@pytest.mark.parametrize(
    ("replicas", "routing", "told"), [(1, None, False), (2, None, True), (2, "random", False)]
)
def test_several_sticky_replicas_need_a_balancer_that_keeps_conversations(replicas, routing, told):
    assert (
        "sticky_routing_needed" in codes(estimate(PROFILE, agent(0.1), 8, replicas, routing=routing)[1])
    ) == told


def test_an_slo_that_no_miss_meets_gets_the_replicas_that_hold_the_conversations():
    """At most 5% may miss, so 10 × 61.2 conversations need room for 581, on 59 replicas."""
    best = recommend(PROFILE, agent(10, {"ttft_ms": 900}, think_time_s=60)).recommended
    assert 59 <= best.replicas <= 63
    assert (best.meets_slo, best.limited_by) == (True, "prefix_cache")
    assert best.cache_hit_share >= 0.95


@pytest.mark.parametrize("routing", ["sticky", "random", "least_loaded"])
@pytest.mark.parametrize("slo", [None, {"ttft_ms": 2500}, {"latency_ms": 6000}])
def test_the_fleet_and_its_hits_agree(slo, routing):
    workload = agent(6, slo, think_time_s=20)
    answer = recommend(PROFILE, workload, routing=routing)
    best = answer.recommended
    again, _ = estimate(PROFILE, workload, best.batch_size, best.replicas, routing=routing)
    assert (again.cache_hit_share, again.ttft_ms) == (best.cache_hit_share, best.ttft_ms)
    assert again.max_requests_per_s == pytest.approx(best.max_requests_per_s, rel=0.02)
    assert all(each.meets_slo is not False for each in answer.candidates if each.replicas_for_slo)

    full = replace(workload, requests_per_s=best.max_requests_per_s)
    at_most, _ = estimate(PROFILE, full, best.batch_size, best.replicas, routing=routing)
    assert at_most.meets_slo is not False
    assert at_most.utilization <= 0.9 * 1.001
    fewer, _ = estimate(PROFILE, workload, best.batch_size, int(0.9 * best.replicas - 0.1), routing=routing)
    assert fewer.meets_slo is False or fewer.utilization > 0.88
    safe_rates = pool_capacity(PROFILE, workload, routing=routing).safe_rates
    assert safe_rates.replicas_for(6) == best.replicas


def test_the_cure_for_too_few_replicas_counts_the_hits_of_the_larger_fleet():
    workload = agent(6, {"ttft_ms": 2500}, think_time_s=1)
    [reason] = recommend(PROFILE, workload, replicas=1, routing="random").reasons
    assert recommend(PROFILE, workload, replicas=reason.minimum, routing="random").recommended


def test_other_traffic_on_shared_replicas_evicts_conversations():
    """Between two calls, about 61 s × 0.1 × (10,000 + 20 × 1,000) tokens enter a cache of 100,000."""
    mix = mix_of([agent(0.1, think_time_s=60), traffic(2, 900, 100)], [0.1, 2])
    assert pool_capacity(PROFILE, mix).cache_hit_shares == (pytest.approx(100 / 183, rel=0.02), None)


def test_a_pool_reports_its_hits_and_hosted_bills_keep_all_the_cache_reads():
    profile = {"curve": {"type": "step_model", "base_ms": 10, "per_token_ms": 0.1}, "prefix_caching": True}
    workload = {"requests_per_s": 6, "input_tokens": 9900, "output_tokens": 100, "cache_read_tokens": 9000}
    price = {"input_per_million": 1, "cache_read_per_million": 0, "output_per_million": 0}
    fleet = ours(profile=profile | {"kv_capacity_tokens": 100_000}, max_utilization=0.9)
    options = {
        each.kind: each for each in ask(workload, self_hosted=[fleet], hosted=[{"price": price}]).options
    }
    best, [pool] = recommend(PROFILE, agent(6)).recommended, options["self_hosted"].pools
    assert (pool.replicas, pool.cache_hit_share) == (best.replicas, best.cache_hit_share)
    assert pool.cache_hit_share < 0.5
    assert pool.ttft_ms == pytest.approx(best.ttft_ms.p95)
    assert options["self_hosted"].routing == "sticky"
    assert "sticky_routing_needed" in codes(options["self_hosted"].warnings)
    assert float(options["hosted"].monthly_cost) == pytest.approx(6 * 900 * 2.628)
