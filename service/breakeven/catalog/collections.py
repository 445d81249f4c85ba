"""The collections: what each holds, what it refers to, and the rules for adding to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from types import GenericAlias
from typing import Any, Generic, Literal, TypeVar, get_type_hints

from msgspec.structs import replace

from breakeven.capacity.profile import Accelerator, Model
from breakeven.catalog.deployment import Deployment
from breakeven.catalog.records import ProfileRecord, WorkloadRecord
from breakeven.catalog.scenario import Scenario
from breakeven.cost.billing.prices import Hardware, HostedPrice, Quote
from breakeven.values import Name, Reference, Versioned

V = TypeVar("V", bound=Versioned)
_Q = TypeVar("_Q", bound=Quote)

# Values are compared on every field but these, so a new field counts as a change.
_NOT_CONTENT = (*Versioned.__struct_fields__, "fit")
_NOT_CHARGES = (*_NOT_CONTENT, "valid_from", "name", "source", "source_date", "notes")


@dataclass(frozen=True, eq=False)
class Collection(Generic[V]):
    """Versioned records. The last version of an id is in force on every day, unless it is retired."""

    name: str
    noun: str
    shape: Any
    """The Struct, or union of Structs, that V stands for."""
    required_when_stored: tuple[str, ...] = ()
    links: Mapping[str, "Collection[Any]"] = field(default_factory=dict)
    """The fields that may hold a reference, and where it points."""
    filters: Mapping[str, Any] = field(default_factory=dict)
    """The fields that a list may be filtered by, with their types."""
    searched: tuple[str, ...] = ("name",)
    """The fields that a text search looks in, beside the id."""

    @property
    def many(self) -> Any:
        """The type of a list of its records."""
        return GenericAlias(list, self.shape)

    def first_day(self, value: V, today: date) -> date:
        """The day on which a new value takes effect."""
        return today

    def as_stored(self, value: V, today: date) -> V:
        """The value, with whatever the catalog fills in for the writer."""
        return value

    def is_unchanged(self, stored: V, given: V) -> bool:
        """Whether `given` says nothing new beside `stored`, which stands on its first day."""
        return _equal_but_for(_NOT_CONTENT, stored, given)

    def missing_fields(self, value: V) -> list[str]:
        """The fields that the writer must still give before the value can be stored."""
        return [name for name in self.required_when_stored if getattr(value, name) is None]

    def why_not_in_force(self, record_id: str, day: date) -> str:
        """Say why an id that has versions has none in force, and what to do."""
        return f"{self.noun} '{record_id}' is retired: name one of its versions, such as '{record_id}@1'"


class PriceCollection(Collection[_Q]):
    """Price timelines. Each version of an id is an entry that is in force from its own `valid_from`."""

    def first_day(self, value: _Q, today: date) -> date:
        return value.valid_from or today

    def as_stored(self, value: _Q, today: date) -> _Q:
        return replace(value, valid_from=self.first_day(value, today))

    def is_unchanged(self, stored: _Q, given: _Q) -> bool:
        """An undated price is new only if it charges differently, so a daily import adds only changes."""
        return super().is_unchanged(stored, given) if given.valid_from else same_charges(stored, given)

    def missing_fields(self, value: _Q) -> list[str]:
        """An undated price is complete, because it starts today."""
        return [name for name in super().missing_fields(value) if name != "valid_from"]

    def why_not_in_force(self, record_id: str, day: date) -> str:
        return f"{self.noun} '{record_id}' has no entry in force on {day}: choose another day or price"

    def latest_entries(self, prices: Iterable[_Q], today: date) -> dict[str, _Q]:
        """For each id, the last of these entries to have begun by today."""
        by_day = sorted(prices, key=lambda price: self.first_day(price, today))
        return {str(price.id): price for price in by_day if self.first_day(price, today) <= today}


def same_charges(one: Quote, other: Quote) -> bool:
    """Whether two entries charge the same, whenever they start and whoever reported them."""
    return _equal_but_for(_NOT_CHARGES, one, other)


def _equal_but_for(ignored: Sequence[str], one: Versioned, other: Versioned) -> bool:
    names = (name for name in one.__struct_fields__ if name not in ignored)
    return type(one) is type(other) and all(getattr(one, name) == getattr(other, name) for name in names)


def _type_of(shape: type[Versioned], name: str) -> Any:
    return get_type_hints(shape)[name]


_Billing = Literal["on_demand", "spot", "reserved", "owned"]

ACCELERATORS = Collection[Accelerator]("accelerators", "accelerator", Accelerator)
MODELS = Collection[Model]("models", "model", Model)
HARDWARE_PRICES = PriceCollection[Hardware](
    "hardware-prices",
    "hardware price",
    Hardware,
    required_when_stored=("provider", "valid_from"),
    links={"accelerator": ACCELERATORS},
    filters={"provider": Name, "accelerator": Reference, "billing": _Billing, "region": Name},
    searched=("name", "provider", "sku", "gpu_name"),
)
HOSTED_PRICES = PriceCollection[HostedPrice](
    "hosted-prices",
    "hosted price",
    HostedPrice,
    required_when_stored=("provider", "provider_model", "valid_from"),
    links={"model": MODELS},
    filters={"provider": Name, "provider_model": Name, "model": Reference},
    searched=("name", "provider", "provider_model"),
)
PROFILES = Collection[ProfileRecord](
    "profiles",
    "profile",
    ProfileRecord,
    required_when_stored=("gpus",),
    links={"model": MODELS, "accelerator": ACCELERATORS},
    filters={
        "model": Reference,
        "accelerator": Reference,
        "engine": Name,
        "batching": _type_of(ProfileRecord, "batching"),
    },
)
WORKLOADS = Collection[WorkloadRecord](
    "workloads", "workload", WorkloadRecord, filters={"kind": _type_of(WorkloadRecord, "kind")}
)
SCENARIOS = Collection[Scenario]("scenarios", "scenario", Scenario, searched=())
DEPLOYMENTS = Collection[Deployment]("deployments", "deployment", Deployment)

COLLECTIONS: dict[str, Collection[Any]] = {
    collection.name: collection
    for collection in (
        ACCELERATORS,
        MODELS,
        HARDWARE_PRICES,
        HOSTED_PRICES,
        PROFILES,
        WORKLOADS,
        SCENARIOS,
        DEPLOYMENTS,
    )
}
"""Each comes after those that it refers to, which is the order that the starter set is loaded in."""
