"""What a running fleet was seen to do, and what follows from that."""

from typing import Annotated

from litestar import Controller, get, post
from litestar.params import FromPath, JSONBody
from msgspec import Meta

from breakeven.api.dependencies import Injected
from breakeven.api.operations import Terms
from breakeven.api.routes import examples
from breakeven.api.routes.periods import To
from breakeven.deployments.windows import Observations, StoredObservations, WindowPage
from breakeven.moments import moment_of
from breakeven.usecases import observations
from breakeven.usecases.context import Context
from breakeven.values import Id, Value


class WindowQuery(Value, frozen=True, kw_only=True):
    to: To | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100


class DeploymentsController(Controller):
    path = "/v1/deployments/{id:str}"
    tags = ("deployments",)

    @post(
        "/observations",
        operation_id="add_observations",
        summary="Store windows of a deployment's past",
        description="A window replaces those that it overlaps, so sending it twice is safe.",
        status_code=200,
        opt=Terms(access="write", example=examples.OBSERVATIONS, parameter_examples={"id": examples.ID}),
    )
    async def add_observations(
        self, context: Injected[Context], id: FromPath[Id], data: JSONBody[Observations]
    ) -> StoredObservations:
        return await observations.add(context, id, data)

    @get(
        "/observations",
        operation_id="list_observations",
        summary="List a deployment's windows, the latest first",
        opt=Terms(errors=(422,), parameter_examples={"id": examples.ID}),
    )
    async def list_observations(
        self, context: Injected[Context], id: FromPath[Id], parameters: Injected[WindowQuery]
    ) -> WindowPage:
        before = moment_of(parameters.to, "to") if parameters.to else None
        return await observations.latest(context, id, before, parameters.limit)
