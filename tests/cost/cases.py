"""Small questions whose answers can be worked out on paper."""

import random
from datetime import date
from decimal import Decimal

import msgspec

from breakeven.budget import Budget
from breakeven.capacity.profile import Profile
from breakeven.capacity.workload import Workload
from breakeven.cost.billing.prices import Hardware, HostedPrice
from breakeven.cost.billing.terms import AskedApi, HostedTerms
from breakeven.cost.fleets.terms import AskedFleet, FleetTerms
from breakeven.planning.builder import PlanBuilder
from breakeven.planning.candidates import SearchCandidates
from breakeven.planning.compare import compare
from breakeven.planning.names import with_names
from breakeven.planning.planner import Planner
from breakeven.planning.question import ComparisonTerms, Question

# A request of 50 output tokens takes a quarter of a second, so at a quarter of its capacity a replica
# serves exactly 1 request a second. Its server costs 1,460 a month. The API charges 1,971 for that rate.
LENGTHS = {"input_tokens": 600, "output_tokens": 50}
PROFILE = {
    "batching": "static",
    "max_batch_size": 1,
    "curve": {"type": "power_law", "single_request_tokens_per_s": 200, "exponent": 1},
}
SERVER = {"billing": "on_demand", "gpus": 1, "price_per_hour": 2}
PRICE = {"input_per_million": 1, "output_per_million": 3}
STEP_PROFILE = {"curve": {"type": "step_model", "base_ms": 8, "per_token_ms": 0.05}, "max_batch_size": 32}


def load(rate, **more):
    return LENGTHS | {"requests_per_s": rate} | more


def job(rate, deadline_hours, **more):
    return load(rate, kind="offline", deadline_hours=deadline_hours, **more)


def hours(*busy):
    return [float(hour in busy) for hour in range(24)]


def ours(**more):
    """Each workload has its own replicas, so that the pools can be counted one by one."""
    terms = {"max_utilization": 0.25, "pooling": "separate"}
    return {"name": "ours", "profile": PROFILE, "hardware": SERVER} | terms | more


def api(name="api", discount=0, token_multiplier=1, **price):
    return {"name": name, "price": PRICE | price, "discount": discount, "token_multiplier": token_multiplier}


def staff(per_month):
    return [{"name": "staff", "per_month": per_month}]


def decoded(value, shape):
    return msgspec.json.decode(msgspec.json.encode(value), type=shape)


def options(self_hosted, hosted):
    def fleet(profile, hardware, peak_hardware=None, **terms):
        return AskedFleet(
            decoded(profile, Profile),
            decoded(hardware, Hardware),
            decoded(terms, FleetTerms),
            decoded(peak_hardware, Hardware | None),
        )

    def host(price, **terms):
        return AskedApi(decoded(price, HostedPrice), decoded(terms, HostedTerms))

    return {
        "self_hosted": tuple(fleet(**each) for each in self_hosted),
        "hosted": tuple(host(**each) for each in hosted),
    }


def question(*workloads, self_hosted=(), hosted=(), found=None, as_of="2026-06-01", **terms):
    if found:
        found = SearchCandidates(**options(found["self_hosted"], found["hosted"]), limit=found["limit"])
    return Question(
        terms=decoded(terms, ComparisonTerms),
        as_of=date.fromisoformat(as_of),
        workloads=decoded(workloads, tuple[Workload, ...]),
        found=found,
        **options(self_hosted, hosted),
    )


def ask(*workloads, budget=None, **terms):
    return compare(question(*workloads, **terms), budget or Budget())


def built(workloads, fleet, host):
    asked = with_names(question(*workloads, self_hosted=[fleet], hosted=[host]))
    return PlanBuilder(asked, Budget()).self_hosted(asked.self_hosted[0])


def planned(asked):
    planner = Planner(asked := with_names(asked), Budget())
    for option in *asked.self_hosted, *asked.hosted:
        planner.add(option)
    return planner


def costs(answer):
    return {option.name: option.monthly_cost for option in answer.options}


def codes(notices):
    return {notice.code for notice in notices}


def amounts(option):
    return {line.code: line.amount for line in option.lines}


def money(text):
    return Decimal(text)


def scaled(workloads, factor):
    return [w | {"requests_per_s": w["requests_per_s"] * factor} for w in workloads]


def random_shape(rng: random.Random):
    length = rng.choice([None, 24, 24, 168])
    if length is None:
        return None
    quiet = rng.choice([0, 0, 0.7])
    weights = [
        0 if rng.random() < quiet else rng.choice([1, 2, 5, rng.uniform(0.2, 5)]) for _ in range(length)
    ]
    return [*weights[:-1], 1]


def random_workloads(rng: random.Random):
    """A mix of prompt and deferred work, with lengths that give each its own safe rate and price."""
    workloads = []
    for _ in range(rng.choice([1, 1, 2, 3])):
        workload = {
            "requests_per_s": rng.uniform(0.1, 3),
            "input_tokens": rng.choice([300, 600, 1200]),
            "output_tokens": rng.choice([25, 50, 100]),
            "hourly_shape": random_shape(rng),
            "peak_factor": rng.choice([1, 1, 1.4]),
        }
        if rng.random() < 0.35:
            workload |= {"kind": "offline", "deadline_hours": rng.choice([0.5, 2, 6.5, 24, 500])}
        workloads.append(workload)
    return workloads


def random_fleet(rng: random.Random, scaling):
    gpus = rng.choice([1, 1, 2, 4])
    hardware = SERVER | {"gpus": gpus, "price_per_hour": gpus * rng.choice([0.5, 1, 1.5])}
    if scaling != "autoscale" and rng.random() < 0.3:
        hardware = {"billing": "owned", "gpus": gpus, "purchase_price": 20_000 * gpus, "life_months": 36}
        hardware |= {"power_kw": gpus, "idle_power_share": 0.3, "energy_price_per_kwh": 0.2}
    return ours(
        profile=PROFILE | {"gpus": rng.choice([1, 1, 2])},
        hardware=hardware,
        scaling=scaling,
        overflow_to="api" if scaling == "overflow" else None,
        spare_replicas=rng.choice([0, 0, 1, 3]),
        scale_up_minutes=rng.choice([0, 10, 90]),
        extra_costs=staff(rng.choice([0, 700, 6000])),
    )
