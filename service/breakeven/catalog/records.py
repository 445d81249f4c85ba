"""Profiles and workloads as they are sent and stored, with references in place of other records."""

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict, replace

from breakeven.capacity.estimates import FitSummary
from breakeven.capacity.profile import Accelerator, Model, Profile, Serving
from breakeven.capacity.workload import Workload
from breakeven.cost.billing.prices import HostedPrice
from breakeven.values import Gpus, Reference

Importable = Literal["models", "hardware-prices", "hosted-prices", "profiles", "workloads"]


class ProfileRecord(Serving, frozen=True, kw_only=True):
    """A model on some hardware under some engine, and how its speed scales with load."""

    gpus: Annotated[Gpus, Meta(description="Per replica. 1 inline; required when stored.")] | None = None
    model: Reference | Model | None = None
    accelerator: Reference | Accelerator | None = None
    fit: Annotated[FitSummary, Meta(description="Computed when stored; ignored in a request.")] | None = None

    def resolved(self, model: Model | None, accelerator: Accelerator | None) -> Profile:
        """The profile to compute with. Every field but `fit` is passed on, so none is dropped unnoticed."""
        fields = asdict(replace(self, gpus=self.gpus or 1, model=model, accelerator=accelerator))
        del fields["fit"]
        return Profile(**fields)


class WorkloadRecord(Workload, frozen=True, kw_only=True):
    """Rates and token counts are means, per model call."""

    current_price: (
        Annotated[
            Reference | HostedPrice,
            Meta(description="The hosted price that it is billed at today. A bare id follows its timeline."),
        ]
        | None
    ) = None

    def without_price(self) -> Workload:
        """The traffic alone, which is all that sizing depends on."""
        fields = asdict(self)
        del fields["current_price"]
        return Workload(**fields)


# msgspec names a schema after its class, and generated clients know this one as Workload.
WorkloadRecord.__name__ = "Workload"
