"""Answers to related questions must agree, over seeded random profiles, workloads and SLOs."""

import random
import re
from datetime import date
from decimal import Decimal
from functools import cache

import pytest
from msgspec.structs import asdict, replace

from breakeven.budget import Budget
from breakeven.capacity.profile import Accelerator, Model
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.workload import LIMIT_NAMES
from breakeven.cost.billing.prices import OnDemandHardware, OwnedHardware
from breakeven.cost.fleets.terms import AskedFleet, FleetTerms
from breakeven.planning import recommend as planning
from breakeven.planning.compare import compare
from breakeven.planning.question import ComparisonTerms, Question
from tests.capacity.queueing import estimate, measured, power_law, recommend, stepped, traffic

SEEDS = range(30)
DAY = date(2026, 12, 25)
LIMITS = "latency_ms", "ttft_ms", "tpot_ms", "queue_ms"
OWNED = OwnedHardware(
    gpus=2,
    purchase_price=Decimal(6000),
    life_months=60,
    power_kw=Decimal(2),
    idle_power_share=Decimal("0.1"),
    energy_price_per_kwh=Decimal("0.4"),
)


@cache
def random_question(seed):
    """Each limit is some multiple of what an idle replica does, so that most of them bind."""
    chance = random.Random(seed)
    prompt, output = chance.choice([50, 600, 3000]), chance.choice([20, 100, 400])
    settings = {
        "batching": chance.choice(["continuous"] * 3 + ["static"]),
        "max_batch_size": chance.choice([6, 16, 40]),
    }
    base_ms, growth = chance.uniform(5, 20), chance.uniform(0.01, 0.15)
    latencies = {n: output * base_ms * (1 + growth * n) for n in (1, 2, 4, 8, 16, 32)}
    profile = chance.choice(
        [
            stepped(base_ms, chance.uniform(0.005, 0.1), chance.uniform(0, 3e-4), **settings),
            stepped(
                base_ms, 0.05, max_batched_tokens=512, kv_capacity_tokens=12 * (prompt + output), **settings
            ),
            power_law(1000 / base_ms, chance.uniform(0.3, 0.9), **settings),
            measured(latencies, prompt, output, ttft_ms=base_ms + prompt / 100, **settings),
        ]
    )
    fields = {
        "output_tokens_cv": chance.choice([0, 0, 0.5]),
        "arrival_cv": chance.choice([1, 1, 1, 1, 0, 1.5]),
    }
    idle, _ = estimate(profile, traffic(1e-4, prompt, output, **fields), batch_size=1)
    slo = {"percentile": chance.choice([90, 95])}
    for limit in chance.sample(LIMITS, chance.randint(1, 2)):
        floor_ms = idle.latency_ms.mean / 10 if limit == "queue_ms" else getattr(idle, limit).p95
        slo[limit] = floor_ms * chance.choice([1.15, 1.5, 2.5, 6])
    rate = 1000 / idle.latency_ms.mean * chance.choice([0.3, 3, 10, 40]) * chance.uniform(0.7, 1.4)
    return profile, traffic(rate, prompt, output, slo, **fields)


@cache
def answer_to(seed):
    return recommend(*random_question(seed))


def is_sized_for_headroom(profile, workload):
    limits = {name for name in LIMITS if getattr(workload.slo, name) is not None}
    return profile.batching == "continuous" and limits != {"tpot_ms"}


def with_limits(workload, change):
    limits = {name: change(ms) for name in LIMITS if (ms := getattr(workload.slo, name)) is not None}
    return replace(workload, slo=replace(workload.slo, **limits))


@pytest.mark.parametrize("seed", [*SEEDS, 48])
def test_no_size_needs_fewer_replicas_or_has_more_headroom_than_the_recommendation(seed):
    answer = answer_to(seed)
    best = answer.recommended
    fleets, peaks = {}, [0]
    for size in range(1, answer.candidates[-1].batch_size + 1):
        alone = recommend(*random_question(seed), batch_sizes=(size,)).recommended
        fleets[size] = alone and alone.replicas
        peaks += [alone.max_requests_per_s] if fleets[size] == best.replicas else []
    if is_sized_for_headroom(*random_question(seed)):
        assert max(peaks) <= 1.02 * best.max_requests_per_s * (1 + 1e-9)
    assert best.replicas == fleets[best.batch_size]
    assert best.replicas <= 1.005 * min(filter(None, fleets.values()))  # Runs cannot tell 600 from 599.
    for candidate in answer.candidates:
        if fleets[candidate.batch_size] and candidate.replicas_for_slo:
            assert candidate.replicas_for_slo == pytest.approx(fleets[candidate.batch_size], rel=0.1, abs=1)


@pytest.mark.parametrize("seed", [*SEEDS, 250])
def test_no_candidate_beats_the_recommendation(seed):
    answer = answer_to(seed)
    best = answer.recommended
    for candidate in answer.candidates:
        if candidate.replicas_for_slo:
            assert candidate.meets_slo
            assert candidate.replicas == candidate.replicas_for_slo >= best.replicas


@pytest.mark.parametrize("seed", SEEDS)
def test_an_estimate_and_a_comparison_give_the_recommended_fleet_and_price(seed):
    profile, workload = random_question(seed)
    asked = planning.SizingQuestion(
        profile=profile, workload=workload, hardware=OWNED, as_of=DAY, constraints=Constraints()
    )
    best = planning.recommend(asked, None, Budget()).recommended
    again = planning.estimate(asked, best.batch_size, best.replicas, Budget())
    assert again.meets_slo
    assert all(value == getattr(best, name, value) for name, value in asdict(again).items())

    option = AskedFleet(profile=profile, hardware=OWNED, terms=FleetTerms())
    question = Question(terms=ComparisonTerms(), as_of=DAY, workloads=(workload,), self_hosted=(option,))
    [priced] = compare(question, Budget()).options
    for field in "batch_size", "replicas", "servers", "cost_per_1k_requests":
        assert getattr(priced, field) == getattr(best, field), field


@pytest.mark.parametrize("seed", SEEDS)
def test_a_looser_slo_never_needs_more_replicas(seed):
    profile, workload = random_question(seed)
    looser = (with_limits(workload, lambda ms, by=by: ms * by) for by in (1, 1.002, 1.03, 1.5))
    fleets = [recommend(profile, each).recommended.replicas for each in looser]
    assert fleets == sorted(fleets, reverse=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_less_traffic_never_needs_more_replicas(seed):
    """Static batches get a window here: without one, thin traffic really cannot fill what heavy
    traffic can."""
    profile, workload = random_question(seed)
    thinner = (
        replace(workload, requests_per_s=workload.requests_per_s * share) for share in (1, 0.99, 0.9, 0.5)
    )
    fleets = [recommend(profile, each, max_wait_ms=0).recommended.replicas for each in thinner]
    assert fleets == sorted(fleets, reverse=True)


@pytest.mark.parametrize("hardware", [OWNED, OnDemandHardware(gpus=8, price_per_hour=Decimal(20))])
@pytest.mark.parametrize("seed", range(5))
def test_a_job_has_one_price_when_its_servers_start_at_once(seed, hardware):
    profile, workload = random_question(seed)
    job = replace(workload, requests_per_s=None, total_requests=10**6, deadline_hours=20, slo=None)
    asked = planning.SizingQuestion(
        profile=profile, workload=job, hardware=hardware, as_of=DAY, constraints=Constraints()
    )
    best = planning.recommend(asked, None, Budget()).recommended
    option = AskedFleet(profile=profile, hardware=hardware, terms=FleetTerms(scale_up_minutes=Decimal(0)))
    question = Question(terms=ComparisonTerms(), as_of=DAY, workloads=(job,), self_hosted=(option,))
    [priced] = compare(question, Budget()).options
    assert (priced.replicas, priced.monthly_cost) == (best.replicas, best.monthly_cost)
    assert priced.job_hours == pytest.approx(best.job_hours)


def number(text):
    return float(text.replace(",", ""))


def cures(detail, profile, workload, settings):
    """Each way to change the question that a reason names, read from its words as a user would."""
    if limits := {
        field: number(found[1])
        for field, name in LIMIT_NAMES.items()
        if (found := re.search(rf"limit on p[\d.]+ {name}(?: over \d+ steps)? to ([\d,.]+) ms", detail))
    }:
        workload = replace(workload, slo=replace(workload.slo, **limits))
        settings = settings | (
            {"max_wait_ms": 0} if "and set the wait to fill a batch to 0" in detail else {}
        )
        yield profile, workload, settings | ({"replicas": None} if "leave out replicas" in detail else {})
    if "Set the wait to fill a batch to 0, or allow a batch size of 1" in detail:
        settings = settings | ({"replicas": None} if "leave out replicas" in detail else {})
        yield profile, workload, settings | {"max_wait_ms": 0}
        yield profile, workload, settings | {"batch_sizes": (1, *settings["batch_sizes"])}
    if found := re.search(r"Use ([\d,]+) replicas at batch size ([\d,]+)", detail):
        replicas, size = (int(number(each)) for each in found.groups())
        yield profile, workload, settings | {"replicas": replicas}
        yield profile, workload, settings | {"replicas": replicas, "batch_sizes": (size,)}
    if found := re.search(r"a size of at most ([\d,]+)", detail):
        yield profile, workload, settings | {"batch_sizes": (int(number(found[1])),)}
    for field, words in [
        ("weight_precision", r"weights in (\w+)"),
        ("kv_precision", r"a KV cache in (\w+)"),
        ("kv_capacity_tokens", r"a KV cache of at least ([\d,]+) tokens"),
        ("max_batched_tokens", r"at most ([\d,]+) tokens in a step"),
    ]:
        for value in re.findall(words, detail):
            setting = int(number(value)) if value[0].isdigit() else value
            yield replace(profile, **{field: setting}), workload, settings
    if found := re.search(r"at least ([\d,]+) GPUs", detail):
        yield replace(profile, gpus=int(number(found[1]))), workload, settings


@pytest.mark.parametrize("seed", SEEDS)
def test_every_cure_works_when_it_is_followed(seed):
    profile, workload = random_question(seed)
    tight = with_limits(workload, lambda ms: ms / 8)
    big_model = Model(parameters=random.Random(seed).choice([9, 11, 70]) * 10**9, kv_bytes_per_token=10**8)
    continuous = replace(profile, batching="continuous")
    questions = [
        (profile, tight, {}),
        (profile, tight, {"replicas": 1, "batch_sizes": (4,)}),
        (profile, workload, {"replicas": max(1, answer_to(seed).recommended.replicas * 3 // 4)}),
        (profile, workload, {"batch_sizes": (5,)}),
        (continuous, workload, {"batch_sizes": (4000,)}),
        (replace(profile, kv_capacity_tokens=60), replace(workload, slo=None), {}),
        (
            replace(
                profile, kv_capacity_tokens=None, model=big_model, accelerator=Accelerator(memory_gib=24)
            ),
            replace(workload, slo=None),
            {},
        ),
    ]
    refused = 0
    for *question, settings in questions:
        for reason in recommend(*question, **settings).reasons:
            followed = list(cures(reason.detail, *question, settings))
            assert followed, reason.detail
            for *cured, changed in followed:
                assert recommend(*cured, **changed).recommended, (reason.detail, changed)
            refused += 1
    assert refused >= 2
