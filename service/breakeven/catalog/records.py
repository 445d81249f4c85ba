"""Profiles and workloads as they are sent and stored, with references in place of other records."""

from collections.abc import Set
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import asdict, replace

from breakeven.capacity.estimates import FitSummary
from breakeven.capacity.profile import Accelerator, Model, Profile, Serving
from breakeven.capacity.workload import TYPICAL, Workload
from breakeven.cost.billing.prices import HostedPrice
from breakeven.values import Gpus, Reference

Importable = Literal["models", "hardware-prices", "hosted-prices", "profiles", "workloads"]

STATED_SPEND = "The spend in a usage export"
"""The `source` of a current price that an import made, which a later import may replace."""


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

    def fields_to_replace(self, stored: "WorkloadRecord", stated: Set[str]) -> dict[str, Any]:
        """What this imported workload changes in the stored one.

        What the import assumed or looked up fills a gap, and never replaces what a user or a log said.
        `stated` has the fields that the file states, and `spend` if it states that.
        """
        taken = {*stated} - {"spend"}
        for name in self.assumptions:
            if getattr(stored, name) and name not in stored.assumptions:
                taken.discard(name)
        if "input_tokens_cv" in self.assumptions:
            taken -= {name for name in ("max_input_tokens", "max_output_tokens") if getattr(stored, name)}
        if stored.current_price is None or ("spend" in stated and self._reprices(stored)):
            taken.add("current_price")
        assumed = (name for name in TYPICAL if name in (self if name in taken else stored).assumptions)
        return {name: getattr(self, name) for name in taken} | {"assumed": tuple(assumed)}

    def _reprices(self, stored: "WorkloadRecord") -> bool:
        """A price that a spend has settled replaces only an earlier such price, or the one that it scales."""
        old, new = stored.current_price, self.current_price
        if isinstance(old, HostedPrice):
            return old.source == STATED_SPEND
        return isinstance(new, HostedPrice) and old == new.name


# msgspec names a schema after its class, and generated clients know this one as Workload.
WorkloadRecord.__name__ = "Workload"
