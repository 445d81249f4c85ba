"""What a search is asked, and the candidates that it makes from a catalog's records."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Annotated, Literal

from msgspec import Meta

from breakeven.capacity.latency.weights import same_format, weight_precision
from breakeven.capacity.profile import Accelerator, MeasuredCurve, Model, Precision, Profile
from breakeven.codes import Code
from breakeven.cost.billing.prices import Hardware, HostedPrice, Quote, SpotHardware
from breakeven.cost.billing.terms import AskedApi, HostedTerms
from breakeven.cost.fleets.terms import AskedFleet, FleetTerms, Pooling, Spares
from breakeven.cost.terms import ExtraCost, WorkloadNames
from breakeven.planning.estimated_setups import EstimatedSetups, is_allowed
from breakeven.planning.machines import servers_for
from breakeven.values import Name, Notice, Reference, Routing, Utilization, Value, some_of, split_reference

_MOST_MODELS = 10

_ONLY_THESE = Meta(min_length=1, max_length=100, description="Only these. Any, if left out.")
_Billings = Annotated[
    tuple[Literal["on_demand", "spot", "reserved", "owned"], ...],
    Meta(min_length=1, max_length=100, description="Only these. If left out, spot only for offline work."),
]
_Precisions = Annotated[
    tuple[Precision, ...],
    Meta(min_length=1, max_length=100, description="Only these. If left out, 4 bits only if published so."),
]
_SPOT_RULE = "A spot price counts only for offline work, or if the search asks for spot servers."
_FILTERS = ("accelerators", "providers", "billings", "weight_precisions")


class Search(Value, frozen=True, kw_only=True):
    """Adds the catalog's best options for a model, or for each of several."""

    model: Reference | Annotated[tuple[Reference, ...], Meta(min_length=1, max_length=_MOST_MODELS)]
    serves: (
        Annotated[
            WorkloadNames,
            Meta(description="The ids or names of the workloads that may move. Any, if left out."),
        ]
        | None
    ) = None
    limit: Annotated[int, Meta(ge=1, le=25, description="Of each kind: self-hosted and hosted.")] = 10
    estimates: Annotated[
        Literal["if_unmeasured", "always", "never"],
        Meta(description="When to add setups that nobody measured, from the roofline."),
    ] = "if_unmeasured"
    accelerators: Annotated[tuple[Reference, ...], _ONLY_THESE] | None = None
    providers: Annotated[tuple[Name, ...], _ONLY_THESE] | None = None
    billings: _Billings | None = None
    weight_precisions: _Precisions | None = None
    routing: Routing | None = None
    pooling: Pooling = "best"
    spare_replicas: Spares = 0
    spare_servers: Spares = 0
    max_utilization: Utilization = 0.9
    extra_costs: Annotated[tuple[ExtraCost, ...], Meta(max_length=20, description="Of each fleet.")] = ()

    @property
    def fleet_terms(self) -> FleetTerms:
        """The fields that a search shares with a fleet, but for `serves`, which here only limits a choice."""
        shared = set(self.__struct_fields__).intersection(FleetTerms.__struct_fields__) - {"serves"}
        return FleetTerms(**{name: getattr(self, name) for name in shared})

    @property
    def models(self) -> dict[str, str]:
        """Each reference once, with the field that gives it."""
        if isinstance(self.model, str):
            return {self.model: "search.model"}
        return {each: f"search.model[{self.model.index(each)}]" for each in self.model}

    def allows_seller(self, quote: Quote) -> bool:
        """Providers match in any letter case."""
        seller = (quote.provider or "").casefold()
        return self.providers is None or any(seller == name.strip().casefold() for name in self.providers)

    def allows_server(self, server: Hardware, *, is_offline: bool) -> bool:
        """A spot server can be taken back at any time, so unasked it gets only work that nobody waits for."""
        by_default = is_offline or not isinstance(server, SpotHardware)
        return self.allows_seller(server) and (
            server.billing in self.billings if self.billings else by_default
        )

    def allows_host(self, price: HostedPrice) -> bool:
        """An offer whose precision is not known passes the filter on precisions."""
        served, allowed = price.weight_precision, self.weight_precisions
        has_precision = not (served and allowed) or any(same_format(each, served) for each in allowed)
        return has_precision and self.allows_seller(price)

    def allows_accelerator(self, accelerator_id: str | None) -> bool:
        allowed = self.accelerators
        return allowed is None or any(split_reference(each)[0] == accelerator_id for each in allowed)

    def allows_profile(self, profile: Profile) -> bool:
        has_precision = is_allowed(weight_precision(profile), profile.model, self.weight_precisions)
        return has_precision and self.allows_accelerator(_accelerator_id(profile))


@dataclass(frozen=True, kw_only=True)
class SearchCandidates:
    """Every way to run the models that the catalog has. The best `limit` of each kind join the comparison."""

    self_hosted: tuple[AskedFleet, ...]
    """Those with a stored profile."""
    hosted: tuple[AskedApi, ...]
    limit: int
    estimated: tuple[EstimatedSetups, ...] = ()
    """One for each model that gets estimates."""
    terms: FleetTerms = field(default_factory=FleetTerms)
    serves: tuple[str, ...] | None = None
    earlier_winner: "EarlierWinner | None" = None

    def __add__(self, other: "SearchCandidates") -> "SearchCandidates":
        """Those of two models, in one search."""
        return replace(
            self,
            self_hosted=self.self_hosted + other.self_hosted,
            hosted=self.hosted + other.hosted,
            estimated=self.estimated + other.estimated,
        )


@dataclass(frozen=True)
class EarlierWinner:
    """The option that won when a scenario was last priced. It is listed wherever it now ranks."""

    name: str
    among: SearchCandidates
    """The candidates that have its price, which may now be too dear for the search to try."""


@dataclass(frozen=True, kw_only=True)
class ModelRecords:
    """What the catalog holds for one model on one day, as a search asks for it."""

    search: Search
    model: Model
    day: date
    profiles: Sequence[Profile]
    """All of the model's, since those that the filters rule out still correct its estimates."""
    servers: Mapping[str, Sequence[Hardware]]
    """Those that the filters allow, by the id of their accelerator."""
    to_estimate: Sequence[Accelerator]
    prices: Sequence[HostedPrice]
    """Those that are still sold."""

    def candidates(self) -> SearchCandidates:
        """Pair each profile with the servers that have its accelerator, and add each host."""
        search, terms = self.search, self.search.fleet_terms
        estimated = EstimatedSetups(
            model=self.model,
            servers=[(gpu, self.servers[str(gpu.id)]) for gpu in self.to_estimate],
            precisions=search.weight_precisions,
            profiles=self.profiles,
            terms=terms,
        )
        return SearchCandidates(
            self_hosted=tuple(
                AskedFleet(profile, server, terms)
                for profile in self._allowed_profiles
                for server in self._servers_for(profile)
            ),
            hosted=tuple(
                AskedApi(price.held_to(self.model), HostedTerms())
                for price in self.prices
                if search.allows_host(price)
            ),
            limit=search.limit,
            estimated=(estimated,) if self.to_estimate else (),
            terms=terms,
            serves=search.serves,
        )

    def warnings(self) -> Iterator[Notice]:
        """Say what the catalog lacks, and what the filters have ruled out."""
        yield from self._fleet_warnings()
        model = self.model.id
        if not self.prices:
            detail = (
                f"No hosted price in force on {self.day} names {model}, unless it is withdrawn before the "
                "last month that is priced. Store one with that model."
            )
            yield Notice(code=Code.NO_HOST_FOUND, detail=detail)
        elif not any(map(self.search.allows_seller, self.prices)):
            hosts = some_of(sorted({price.provider or "an unnamed one" for price in self.prices}))
            detail = (
                f"None of the chosen providers hosts {model}. To compare with an API, add one of {hosts}."
            )
            yield Notice(code=Code.NO_HOST_FOUND, detail=detail, field="search.providers")
        elif not any(map(self.search.allows_host, self.prices)):
            detail = (
                f"The chosen providers host {model} only at other precisions. To compare, allow those too."
            )
            yield Notice(code=Code.NO_HOST_FOUND, detail=detail, field="search.weight_precisions")

    def _fleet_warnings(self) -> Iterator[Notice]:
        search, model, day = self.search, self.model.id, self.day
        if not self.profiles and not self.to_estimate:
            cure = "Import a benchmark of that model"
            if search.estimates == "never":
                detail = f"No profile names {model}. {cure}, or allow estimated setups."
            else:
                detail = f"No profile names {model}. {cure}."
            yield Notice(code=Code.NO_PROFILE_FOUND, detail=detail)
        unpriced = [str(profile.id) for profile in self._allowed_profiles if not self._servers_for(profile)]
        if unpriced and search.providers is None and search.billings is None:
            detail = (
                f"No hardware price in force on {day} is for a server with the GPUs of {some_of(unpriced)}."
            )
            yield Notice(code=Code.NO_HARDWARE_FOUND, detail=f"{detail} {_SPOT_RULE}")
        if self.to_estimate or any(map(self._servers_for, self._allowed_profiles)):
            return
        if filters := [f"search.{name}" for name in _FILTERS if getattr(search, name) is not None]:
            needs = "a stored profile and a hardware price" if search.estimates == "never" else "a price"
            detail = (
                f"No setup with {needs} in force on {day} passes the search's filters. "
                "Loosen the search, or store such a price."
            )
            yield Notice(code=Code.NO_SETUP_FOUND, detail=detail, field=filters[0])
        elif search.estimates == "never" and self.profiles and not self._allowed_profiles:
            detail = (
                f"Every stored profile of {model} has 4-bit weights, which can change a model's answers. "
                "Ask for that precision, or allow estimated setups."
            )
            yield Notice(code=Code.NO_SETUP_FOUND, detail=detail, field="search.weight_precisions")
        elif search.estimates != "never" and not unpriced:
            detail = (
                f"No hardware price in force on {day} names an accelerator, so nothing can be estimated. "
                f"Store one that does, or ask for the prices of a later day. {_SPOT_RULE}"
            )
            yield Notice(code=Code.NO_HARDWARE_FOUND, detail=detail, field="as_of")

    @property
    def _allowed_profiles(self) -> list[Profile]:
        return [profile for profile in self.profiles if self.search.allows_profile(profile)]

    def _servers_for(self, profile: Profile) -> Sequence[Hardware]:
        return _servers_of(profile, self.servers)


def needs_estimates(
    search: Search, profiles: Sequence[Profile], servers: Mapping[str, Sequence[Hardware]]
) -> bool:
    """A model counts as unmeasured when no measured profile passes the filters and has a price."""
    if search.estimates != "if_unmeasured":
        return search.estimates == "always"
    measured = (p for p in profiles if isinstance(p.curve, MeasuredCurve) and search.allows_profile(p))
    return not any(_servers_of(profile, servers) for profile in measured)


def _servers_of(profile: Profile, servers: Mapping[str, Sequence[Hardware]]) -> list[Hardware]:
    return servers_for(profile.gpus, servers.get(_accelerator_id(profile) or "", ()))


def _accelerator_id(profile: Profile) -> str | None:
    return profile.accelerator.id if profile.accelerator else None
