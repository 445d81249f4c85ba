"""Random questions about who should move, and their answers by trying every set of workloads."""

import itertools
import math

from breakeven.budget import Budget
from breakeven.cost.option import Factors
from breakeven.planning.moves import with_terms
from breakeven.planning.names import with_names
from breakeven.planning.planner import Planner
from tests.cost.cases import SERVER, STEP_PROFILE, api, ours, random_fleet, random_shape
from tests.planning.todays_bill import billed_question

RESERVED = {"billing": "reserved", "gpus": 2, "price_per_hour": 1.3, "term_months": 12}


def random_bill(rng, count, size=1, slos=(None,)):
    """Today's prices lie on both sides of what hosting costs, so that only some workloads should move."""
    workloads = []
    for index in range(count):
        price = math.exp(rng.uniform(-1.2, 1.5)) / size
        workload = {
            "name": f"w{index}",
            "requests_per_s": size * math.exp(rng.uniform(-3, 1)),
            "input_tokens": rng.choice([300, 600, 1200, 4000]),
            "output_tokens": rng.choice([25, 50, 100]),
            "hourly_shape": random_shape(rng),
            "peak_factor": rng.choice([1, 1, 1.4]),
            "current_price": {
                "input_per_million": round(0.5 * price, 4),
                "output_per_million": round(5 * price, 4),
            },
        }
        if rng.random() < 0.25:
            workload |= {"kind": "offline", "deadline_hours": rng.choice([2, 6.5, 24])}
        else:
            workload["slo"] = rng.choice(slos)
        workloads.append(workload)
    return workloads


def random_question(rng, kind, count, pooling="best"):
    """Its first option is of this kind, and moves the best workloads."""
    best, units = (
        {"serves": "best"},
        {"price_per_unit_month": 900, "tokens_per_minute": 90_000, "min_units": 3},
    )
    hosts = {
        "api": api(),
        "minimum spend": api() | {"minimum_spend_per_month": 6000},
        "peak units": api(provisioned=units) | {"provisioning": "peak"},
        "spillover": api(provisioned=units) | {"provisioning": "spillover"},
    }
    if kind in hosts:
        return billed_question(*random_bill(rng, count), hosted=[hosts[kind] | best])
    if kind == "simulated":
        slos = None, {"ttft_ms": 400}, {"ttft_ms": 2000, "tpot_ms": 25}, {"tpot_ms": 60}
        fleet = ours(profile=STEP_PROFILE, max_utilization=0.9, pooling=pooling)
        return billed_question(*random_bill(rng, count, 10, slos), self_hosted=[fleet | best])
    fleet = random_fleet(rng, kind)
    if kind == "blend":
        fleet |= {"hardware": RESERVED, "peak_hardware": SERVER}
    if kind == "serverless":
        fleet |= {"hardware": SERVER, "spare_replicas": 0}
    return billed_question(
        *random_bill(rng, count), self_hosted=[fleet | best | {"pooling": pooling}], hosted=[api()]
    )


def chosen_and_least(question):
    """The monthly total of the set that is chosen for the first option, and the least of any set."""
    planner = Planner(question := with_names(question), Budget())
    option, names = (*question.self_hosted, *question.hosted)[0], planner.builder.mix.names

    def total(asked):
        plan = planner.plan(asked)
        return math.inf if plan.reasons else float(plan.costs(Factors())[0])

    sets = (each for size in range(len(names)) for each in itertools.combinations(names, size + 1))
    chosen, planner.budget.limit = total(option), math.inf
    return chosen, min(total(with_terms(option, serves=each)) for each in sets)
