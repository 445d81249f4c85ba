"""The five questions. Each stores nothing, so it answers 200 and needs only a read key."""

from typing import Annotated

from litestar import Controller, post
from litestar.params import JSONBody
from msgspec import Meta

from breakeven.api.dependencies import Injected
from breakeven.api.operations import Terms
from breakeven.api.routes import examples
from breakeven.capacity.estimates import CurveAnswer, EstimateAnswer, Recommendation, Simulation
from breakeven.catalog.requests import (
    ComparisonRequest,
    CurveRequest,
    EstimateRequest,
    RecommendationRequest,
    SimulationRequest,
)
from breakeven.cost.comparison import Comparison
from breakeven.usecases import comparing, sizing
from breakeven.usecases.context import Context
from breakeven.values import Reference, Value


class ComparisonQuery(Value, frozen=True, kw_only=True):
    scenario: (
        Annotated[Reference, Meta(description="Use the records that this scenario pinned, and its date.")]
        | None
    ) = None


class ComputingController(Controller):
    path = "/v1"
    tags = ("computing",)

    @post(
        "/recommendations",
        operation_id="compute_recommendation",
        summary="Choose a batch size and a number of replicas",
        status_code=200,
        opt=Terms(example=examples.RECOMMENDATION),
    )
    async def recommend(
        self, context: Injected[Context], data: JSONBody[RecommendationRequest]
    ) -> Recommendation:
        return await sizing.recommend(context, data)

    @post(
        "/comparisons",
        operation_id="compute_comparison",
        summary="Compare self-hosting with hosted APIs",
        status_code=200,
        opt=Terms(example=examples.COMPARISON),
    )
    async def compare(
        self,
        context: Injected[Context],
        parameters: Injected[ComparisonQuery],
        data: JSONBody[ComparisonRequest],
    ) -> Comparison:
        if parameters.scenario:
            return await comparing.compare_as_saved(context, data, parameters.scenario)
        comparison, _ = await comparing.compare(context, data)
        return comparison

    @post(
        "/estimates",
        operation_id="compute_estimate",
        summary="Estimate latency and cost at one batch size",
        status_code=200,
        opt=Terms(example=examples.ESTIMATE),
    )
    async def estimate(self, context: Injected[Context], data: JSONBody[EstimateRequest]) -> EstimateAnswer:
        return await sizing.estimate(context, data)

    @post(
        "/curves",
        operation_id="compute_curve",
        summary="Predict a fixed-concurrency benchmark",
        status_code=200,
        opt=Terms(example=examples.CURVE),
    )
    async def curve(self, context: Injected[Context], data: JSONBody[CurveRequest]) -> CurveAnswer:
        return await sizing.curve(context, data)

    @post(
        "/simulations",
        operation_id="compute_simulation",
        summary="Simulate a workload, a trace or a list of requests",
        status_code=200,
        opt=Terms(example=examples.SIMULATION),
    )
    async def simulate(self, context: Injected[Context], data: JSONBody[SimulationRequest]) -> Simulation:
        return await sizing.simulate(context, data)
