"""Curves, estimates, recommendations and simulations."""

from collections.abc import Iterator
from functools import partial

from breakeven.budget import OverBudgetError
from breakeven.capacity.conversations import routing_for
from breakeven.capacity.curve_points import curve_points
from breakeven.capacity.estimates import CurveAnswer, EstimateAnswer, Recommendation, Simulation
from breakeven.capacity.simulate import simulate as simulate_workload
from breakeven.capacity.simulate import simulate_requests
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.workload import Workload
from breakeven.catalog.price_overrides import overridden_price
from breakeven.catalog.requests import (
    CurveRequest,
    EstimateRequest,
    RecommendationRequest,
    SimulationRequest,
    SizingRequest,
)
from breakeven.errors import InvalidError
from breakeven.planning import recommend as planning
from breakeven.usecases.context import Context
from breakeven.usecases.provenance import (
    assumed_of_profile,
    assumed_of_traffic,
    assumed_of_workload,
    assumed_split,
    defaults_used,
    with_provenance,
)
from breakeven.usecases.resolver import Resolver, resolving_one_by_one
from breakeven.values import Assumption


async def curve(context: Context, request: CurveRequest) -> CurveAnswer:
    async with context.turn():
        async with resolving_one_by_one(context.database, context.today) as resolver:
            profile = await resolver.profile(request.profile, "profile")
        answer = await context.pool.run(
            curve_points, profile, request.input_tokens, request.output_tokens, request.concurrency
        )
    return with_provenance(answer, context, resolver, assumed_of_profile("profile", request.profile, profile))


async def estimate(context: Context, request: EstimateRequest) -> EstimateAnswer:
    async with context.turn():
        question, resolver = await _resolve(
            context, request, Constraints(max_wait_ms=request.max_wait_ms, routing=request.routing)
        )
        answer = await context.compute(
            partial(planning.estimate, question, request.batch_size, request.replicas)
        )
    return with_provenance(answer, context, resolver, _assumptions(request, question, "replicas"))


async def recommend(context: Context, request: RecommendationRequest) -> Recommendation:
    constraints = Constraints(
        max_utilization=request.max_utilization,
        max_wait_ms=request.max_wait_ms,
        routing=request.routing,
        extrapolate=request.extrapolate,
        batch_sizes=request.batch_sizes,
    )
    async with context.turn():
        question, resolver = await _resolve(context, request, constraints)
        try:
            answer = await context.compute(partial(planning.recommend, question, request.replicas))
        except OverBudgetError as error:
            raise InvalidError(f"{error}: list a few sizes to choose from", field="batch_sizes") from None
    return with_provenance(answer, context, resolver, _assumptions(request, question, "max_utilization"))


async def simulate(context: Context, request: SimulationRequest) -> Simulation:
    async with context.turn():
        async with resolving_one_by_one(context.database, context.today) as resolver:
            profile = await resolver.profile(request.profile, "profile")
            workload = request.workload and await resolver.workload(
                request.workload, "workload", request.workload_overrides
            )
        assumptions = [
            *assumed_of_profile("profile", request.profile, profile),
            *defaults_used("", request, "replicas"),
            Assumption(field="routing", value=routing_for(request.routing, [workload] if workload else [])),
        ]
        if isinstance(workload, Workload):
            assumptions += assumed_of_traffic("workload", workload)
            assumptions += assumed_split("profile", profile, workload)
            run = partial(simulate_workload, profile, workload, request_count=request.request_count)
        else:
            run = partial(simulate_requests, profile, request.requests or ())
        answer = await context.pool.run(
            run,
            batch_size=request.batch_size,
            replicas=request.replicas,
            max_wait_ms=request.max_wait_ms,
            routing=request.routing,
            seed=request.seed,
        )
    return with_provenance(answer, context, resolver, assumptions)


async def _resolve(
    context: Context, request: SizingRequest, constraints: Constraints
) -> tuple[planning.SizingQuestion, Resolver]:
    async with resolving_one_by_one(context.database, request.as_of or context.today) as resolver:
        profile = await resolver.profile(request.profile, "profile")
        workload = await resolver.workload(request.workload, "workload", request.workload_overrides)
        server = None if request.hardware is None else await resolver.hardware(request.hardware, "hardware")
        question = planning.SizingQuestion(
            profile=profile,
            workload=workload,
            hardware=server and overridden_price(server, request.hardware_overrides, "hardware_overrides"),
            as_of=resolver.day,
            constraints=constraints,
        )
    return question, resolver


def _assumptions(
    request: SizingRequest, question: planning.SizingQuestion, *fields: str
) -> Iterator[Assumption]:
    yield from assumed_of_profile("profile", request.profile, question.profile)
    yield from assumed_of_workload("workload", question.workload)
    yield from assumed_split("profile", question.profile, question.workload)
    yield from defaults_used("", request, *fields)
    yield Assumption(field="routing", value=routing_for(request.routing, [question.workload]))
