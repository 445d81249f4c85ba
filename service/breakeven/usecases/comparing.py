"""Comparisons."""

from collections.abc import Iterator
from datetime import date
from functools import partial

from msgspec.structs import replace

from breakeven.capacity.conversations import routing_for
from breakeven.catalog.collections import COLLECTIONS, SCENARIOS, PriceCollection
from breakeven.catalog.requests import ComparisonRequest
from breakeven.catalog.scenario import Scenario
from breakeven.cost.analysis.terms import TRENDS
from breakeven.cost.comparison import Comparison
from breakeven.cost.fleets.kinds import fleet_kind
from breakeven.planning.compare import compare as answer_question
from breakeven.planning.question import Question
from breakeven.planning.search import NO_PROFILE_SERVES
from breakeven.usecases.context import Context
from breakeven.usecases.provenance import (
    assumed_of_profile,
    assumed_of_workload,
    assumed_split,
    defaults_used,
    with_provenance,
)
from breakeven.usecases.questions import QuestionResolver
from breakeven.usecases.resolver import Pins, Resolver, pins_of, resolving
from breakeven.values import Assumption, RecordVersion


async def compare(
    context: Context,
    request: ComparisonRequest,
    pins: Pins | None = None,
    traffic_factor: float = 1,
    *,
    before: Scenario | None = None,
) -> tuple[Comparison, tuple[RecordVersion, ...]]:
    """Return the comparison, and what its bare ids stood for.

    With the scenario that is being priced again, an option whose price or profile has ended is gone.
    """

    async def answered(asked: ComparisonRequest) -> tuple[Comparison, Question, Resolver]:
        async with resolving(context.database, asked.as_of or context.today, pins) as resolver:
            question = await QuestionResolver(resolver, before).question(asked)
        if traffic_factor != 1:
            question = question.with_traffic_times(traffic_factor)
        return await context.compute(partial(answer_question, question)), question, resolver

    async with context.turn():
        answer, question, resolver = await answered(request)
        search = request.search
        # A model is as good as unmeasured for workloads that none of its measured setups can serve.
        if search and search.estimates == "if_unmeasured" and NO_PROFILE_SERVES in answer.warnings:
            with_estimates = replace(request, search=replace(search, estimates="always"))
            answer, question, resolver = await answered(with_estimates)
    return with_provenance(answer, context, resolver, _assumptions(request, question)), resolver.pins


async def compare_as_saved(context: Context, request: ComparisonRequest, scenario: str) -> Comparison:
    """Answer another question from the records that a scenario pinned. Its search finds only those."""
    async with resolving(context.database, context.today) as resolver:
        saved = await resolver.get(SCENARIOS, scenario, "scenario")
    dated = replace(request, as_of=request.as_of or saved.result.as_of)
    result, _ = await compare(context, dated, pins_of(saved.pins, COLLECTIONS))
    return result


async def recompute(
    context: Context, scenario: Scenario, as_of: date | None, traffic_factor: float
) -> Comparison:
    """Compare again with the records that the scenario pinned, but with the prices of `as_of` if given."""
    held = [name for name, each in COLLECTIONS.items() if not (as_of and isinstance(each, PriceCollection))]
    request = replace(scenario.request, as_of=as_of or scenario.result.as_of, sensitivity=None)
    result, _ = await compare(context, request, pins_of(scenario.pins, held), traffic_factor, before=scenario)
    return result


def _assumptions(request: ComparisonRequest, question: Question) -> Iterator[Assumption]:
    fleet_fields = ["spare_replicas", "spare_servers", "max_utilization", "extra_costs"]
    if len(question.workloads) > 1:
        fleet_fields.append("pooling")
    for i, workload in enumerate(question.workloads):
        yield from assumed_of_workload(f"workloads[{i}]", workload)
    for i, (choice, option) in enumerate(zip(request.self_hosted, question.self_hosted, strict=True)):
        path = f"self_hosted[{i}]"
        yield from assumed_of_profile(f"{path}.profile", choice.profile, option.profile)
        yield from assumed_split(f"{path}.profile", option.profile, question.workloads[0])
        yield from defaults_used(path, choice, *fleet_fields)
        yield Assumption(field=f"{path}.routing", value=routing_for(choice.routing, question.workloads))
        if fleet_kind(choice, question.workloads).stops_servers or choice.peak_hardware:
            yield from defaults_used(path, choice, "scale_up_minutes")
        if choice.scaling == "serverless":
            yield from defaults_used(path, choice, "idle_timeout_s", "cold_start_s")
        if request.horizon and question.knows_todays_bill:
            yield from defaults_used(path, choice, "starts_in_month")
    if question.found:
        yield from defaults_used("search", question.found.terms, *fleet_fields)
        yield Assumption(
            field="search.routing", value=routing_for(question.found.terms.routing, question.workloads)
        )
    if request.search:
        yield from defaults_used("search", request.search, "estimates", "billings", "weight_precisions")
    for i, hosted in enumerate(request.hosted):
        yield from defaults_used(f"hosted[{i}]", hosted, "token_multiplier")
    if request.horizon:
        yield from defaults_used("horizon", request.horizon, *TRENDS, "discount_rate_per_year")
