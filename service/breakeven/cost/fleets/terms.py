"""What a request says about a self-hosted option."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta

from breakeven.capacity.profile import Profile
from breakeven.cost.billing.prices import Hardware
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.output_length import OutputMultiplier
from breakeven.cost.terms import AskedOption, OptionTerms
from breakeven.values import MAX_REPLICAS, Milliseconds, Name, Routing, Utilization, number

Scaling = Literal["fixed", "autoscale", "overflow", "blend", "serverless"]
Pooling = Annotated[
    Literal["best", "separate", "shared"],
    Meta(description="Whether the workloads run mixed on the same replicas. `best` takes the cheaper way."),
]
Spares = Annotated[int, Meta(ge=0, le=10_000)]

MAX_IDLE_TIMEOUT_S = 86_400
_BaseServers = Annotated[
    int, Meta(ge=0, le=MAX_REPLICAS, description="The servers kept all month, with spares.")
]
_IdleTimeout = Annotated[
    float, Meta(ge=0, le=MAX_IDLE_TIMEOUT_S, description="How long a serverless fleet's last server idles.")
]
_ColdStart = Annotated[float, Meta(ge=0, le=3600, description="How long its first server takes to start.")]


class FleetTerms(OptionTerms, frozen=True, kw_only=True):
    """How a self-hosted option is run."""

    scaling: Scaling = "fixed"
    overflow_to: Annotated[Name, Meta(description="The name of a hosted option.")] | None = None
    base_servers: _BaseServers | None = None
    routing: Routing | None = None
    pooling: Pooling = "best"
    spare_replicas: Spares = 0
    spare_servers: Annotated[Spares, Meta(description="Whole servers that the fleet can lose.")] = 0
    max_utilization: Utilization = 0.9
    max_wait_ms: Milliseconds | None = None
    extrapolate: Annotated[bool, Meta(description="Allow batch sizes past the measured range.")] = False
    scale_up_minutes: Annotated[Decimal, number(minimum=0, maximum=1440)] = Decimal(10)
    idle_timeout_s: _IdleTimeout = 60
    cold_start_s: _ColdStart = 30
    output_multiplier: OutputMultiplier = Decimal(1)


@dataclass(frozen=True)
class AskedFleet(AskedOption):
    profile: Profile
    hardware: Hardware
    terms: FleetTerms
    peak_hardware: Hardware | None = None
    """What a blend rents by the hour above its base."""
    overflow_to: AskedApi | None = None
    """The option that `terms.overflow_to` names."""
