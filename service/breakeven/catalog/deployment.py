"""A fleet that already runs, as it is sent and stored."""

import re
from typing import Annotated

from msgspec import Meta

from breakeven.capacity.sizing.constraints import DEFAULT_MAX_UTILIZATION
from breakeven.catalog.records import ProfileRecord, WorkloadRecord
from breakeven.cost.billing.prices import Hardware, HostedPrice
from breakeven.cost.terms import ExtraCost
from breakeven.errors import InvalidError
from breakeven.planning.question import ExchangeRates
from breakeven.values import (
    MAX_REPLICAS,
    BatchSize,
    Milliseconds,
    Name,
    Record,
    Reference,
    Routing,
    Text,
    Utilization,
    Value,
)

_LABEL = "[a-zA-Z_][a-zA-Z0-9_]*"
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`"""
_MATCHER = re.compile(rf"\s*(?!__name__)({_LABEL})\s*(=~|!~|!=|=)\s*({_QUOTED})\s*(?:,|$)")


class PlannedOption(Value, frozen=True, kw_only=True):
    """The option of a saved scenario that a deployment carries out."""

    scenario: Annotated[Reference, Meta(description="A bare id is stored with its version of that moment.")]
    option: Name


class InvoiceRows(Value, frozen=True, kw_only=True):
    """Which rows of a cloud's invoice belong to a deployment. Give `tags` or `resource_ids`."""

    tags: (
        Annotated[
            dict[Name, Text | bool],
            Meta(
                min_length=1,
                max_length=50,
                description="A row carries them all. A key with no value is `true`.",
            ),
        ]
        | None
    ) = None
    resource_ids: (
        Annotated[tuple[Text, ...], Meta(min_length=1, max_length=1000, description="A row has one of them.")]
        | None
    ) = None
    server_skus: (
        Annotated[
            tuple[Name, ...],
            Meta(min_length=1, max_length=100, description="The SKUs that are the fleet's servers."),
        ]
        | None
    ) = None

    def __post_init__(self) -> None:
        if (self.tags is None) == (self.resource_ids is None):
            raise InvalidError("give exactly one of tags and resource_ids")


class Deployment(Record, frozen=True, kw_only=True):
    """A fleet that already runs. A bare id follows its record, and a price follows its timeline."""

    profile: Reference | ProfileRecord
    batch_size: Annotated[BatchSize, Meta(description="The most requests that a replica runs at once.")]
    max_wait_ms: (
        Annotated[Milliseconds, Meta(description="How long a static batch waits to fill.")] | None
    ) = None
    routing: Annotated[Routing, Meta(description="How the balancer picks a replica.")] = "random"
    max_utilization: Utilization = DEFAULT_MAX_UTILIZATION
    workload: Reference | WorkloadRecord
    hardware: Reference | Hardware
    servers: (
        Annotated[int, Meta(ge=1, le=MAX_REPLICAS, description="Those paid for, whatever runs on them.")]
        | None
    ) = None
    extra_costs: Annotated[
        tuple[ExtraCost, ...], Meta(max_length=20, description="In the hardware's currency.")
    ] = ()
    instead_of: Reference | HostedPrice | None = None
    exchange_rates: ExchangeRates | None = None
    selector: Annotated[Text, Meta(description='Prometheus label matchers, such as `namespace="llm"`.')] = ""
    replica_label: Annotated[
        str, Meta(pattern=f"^{_LABEL}$", max_length=100, description="The label that tells replicas apart.")
    ] = "pod"
    plan: PlannedOption | None = None
    invoice: InvoiceRows | None = None

    def __post_init__(self) -> None:
        matchers_of(self.selector)


def matchers_of(selector: str) -> list[str]:
    """Each label matcher by itself. Nothing else is let through, since the text becomes part of queries."""
    text, matchers, place = selector.strip(), [], 0
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1].strip()
    while place < len(text):
        if not (matcher := _MATCHER.match(text, place)):
            detail = 'must be label matchers with quoted values, such as namespace="llm",pod=~"chat-.*"'
            raise InvalidError(detail, field="selector")
        matchers.append("".join(matcher.groups()))
        place = matcher.end()
    return matchers
