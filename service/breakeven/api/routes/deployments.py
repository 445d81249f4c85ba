"""What a running fleet was seen to do, and what follows from that."""

import re
from typing import Annotated

from litestar import Controller, Response, get, post
from litestar.params import FromPath, JSONBody
from msgspec import Meta

from breakeven.api.dependencies import Injected
from breakeven.api.operations import Terms
from breakeven.api.routes import examples
from breakeven.api.routes.periods import PeriodQuery, To
from breakeven.api.routes.reports import Format, References, references_in, table_response
from breakeven.deployments.answers import DeploymentStatus, Learned, UsageRow
from breakeven.deployments.autoscaler import KUBERNETES_NAME, Cluster, ScaledObject
from breakeven.deployments.windows import Observations, StoredObservations, WindowPage
from breakeven.errors import InvalidError
from breakeven.moments import moment_of
from breakeven.usecases import deployments, observations
from breakeven.usecases.context import Context
from breakeven.values import Id, Value

_PLAIN_ADDRESS = re.compile(r"https?://[^\s/@?#]+(/[^\s@?#]*)?")
_OPERATORS_PROMETHEUS = "http://prometheus-operated.monitoring.svc:9090"
"""Where the Prometheus Operator puts it, in the namespace that its stacks use."""
_OBSERVED_EXAMPLE = {"id": examples.ID, **examples.OBSERVED_DAY}


class WindowQuery(Value, frozen=True, kw_only=True):
    to: To | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100


class UsageQuery(PeriodQuery, frozen=True, kw_only=True):
    deployment: References | None = None
    format: Format = "json"


class AutoscalerQuery(PeriodQuery, frozen=True, kw_only=True):
    target: (
        Annotated[
            str, Meta(max_length=253, description="The Kubernetes Deployment. This one's id by default.")
        ]
        | None
    ) = None
    prometheus_url: Annotated[str, Meta(max_length=2000, description="As KEDA reaches it.")] = (
        _OPERATORS_PROMETHEUS
    )
    tenant: (
        Annotated[str, Meta(pattern="^[A-Za-z0-9._|-]+$", max_length=150, description="The X-Scope-OrgID.")]
        | None
    ) = None
    scale_up_minutes: Annotated[float, Meta(ge=0, le=1440, description="The time to start a replica.")] = 10

    def cluster(self, deployment_id: str) -> Cluster:
        target = self.target or deployment_id
        if not re.fullmatch(KUBERNETES_NAME, target):
            detail = "give the name of the Kubernetes Deployment, in lower-case letters, digits and . -"
            raise InvalidError(detail, field="target")
        if not _PLAIN_ADDRESS.fullmatch(self.prometheus_url):
            detail = "must be like http://prometheus:9090. Credentials go in a KEDA TriggerAuthentication"
            raise InvalidError(detail, field="prometheus_url")
        return Cluster(
            target=target,
            prometheus_url=self.prometheus_url.rstrip("/"),
            tenant=self.tenant,
            scale_up_minutes=self.scale_up_minutes,
        )


class DeploymentsController(Controller):
    path = "/v1/deployments/{id:str}"
    tags = ("deployments",)

    @post(
        "/observations",
        operation_id="add_observations",
        summary="Store windows of a deployment's past",
        description="A window replaces those that it overlaps, so sending it twice is safe. A window with "
        "impossible figures is a 422, whether one is outside its bounds or several contradict each other.",
        status_code=200,
        opt=Terms(
            access="write",
            out_of_range_status=422,
            example=examples.OBSERVATIONS,
            parameter_examples={"id": examples.ID},
        ),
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

    @get(
        "/status",
        operation_id="get_deployment_status",
        summary="Say what a deployment costs, and how much more it can take",
        opt=Terms(errors=(422,), parameter_examples=_OBSERVED_EXAMPLE),
    )
    async def status(
        self, context: Injected[Context], id: FromPath[Id], parameters: Injected[PeriodQuery]
    ) -> DeploymentStatus:
        return await deployments.status(context, id, parameters.period())

    @post(
        "/learn",
        operation_id="learn_from_deployment",
        summary="Store a deployment's fitted profile and observed workload under its id",
        status_code=200,
        opt=Terms(access="write", errors=(422,), parameter_examples=_OBSERVED_EXAMPLE),
    )
    async def learn(
        self, context: Injected[Context], id: FromPath[Id], parameters: Injected[PeriodQuery]
    ) -> Learned:
        return await deployments.learn(context, id, parameters.period())

    @get(
        "/autoscaler",
        operation_id="get_deployment_autoscaler",
        summary="Write a KEDA ScaledObject that keeps a deployment within its SLO",
        description="With neither `from` nor `to`, it goes by the 30 days that were observed last.",
        opt=Terms(errors=(422,), parameter_examples={"id": examples.ID}),
    )
    async def autoscaler(
        self, context: Injected[Context], id: FromPath[Id], parameters: Injected[AutoscalerQuery]
    ) -> ScaledObject:
        period = parameters.period() if parameters.start or parameters.to else None
        return await deployments.autoscaler(context, id, period, parameters.cluster(id))


class UsageController(Controller):
    path = "/v1/reports/usage"
    tags = ("reports",)

    @get(
        operation_id="report_usage",
        summary="Report each observed day of deployments, as JSON or CSV",
        opt=Terms(
            access="report",
            text_replies=("text/csv",),
            errors=(422,),
            parameter_examples={"deployment": examples.ID, **examples.OBSERVED_DAY},
        ),
    )
    async def usage(
        self, context: Injected[Context], parameters: Injected[UsageQuery]
    ) -> Response[list[UsageRow]]:
        references = references_in(parameters.deployment or "", "deployment")
        rows = await deployments.usage(context, references, parameters.period())
        return table_response(parameters.format, UsageRow, rows, "usage")
