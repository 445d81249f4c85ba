"""The kind of fleet that each `scaling` names, and the terms that it can work with."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.volume import Job
from breakeven.capacity.workload import Workload
from breakeven.cost.billing.hardware import is_paid_by_the_hour
from breakeven.cost.billing.money import ONE
from breakeven.cost.fleets.autoscaled import AutoscaledFleet
from breakeven.cost.fleets.base import FleetWithBase
from breakeven.cost.fleets.blended import BlendedFleet
from breakeven.cost.fleets.demand import Demand
from breakeven.cost.fleets.fixed import FixedFleet
from breakeven.cost.fleets.fleet import Fleet
from breakeven.cost.fleets.hardware import ServerGroup, check_hardware
from breakeven.cost.fleets.job import JobFleet
from breakeven.cost.fleets.overflow import OverflowFleet
from breakeven.cost.fleets.serverless import ServerlessFleet
from breakeven.cost.fleets.servers import Servers
from breakeven.cost.fleets.terms import AskedFleet, FleetTerms, Scaling
from breakeven.errors import InvalidError

_FLEET_KINDS: Mapping[Scaling, type[Fleet]] = {
    "fixed": FixedFleet,
    "autoscale": AutoscaledFleet,
    "overflow": OverflowFleet,
    "blend": BlendedFleet,
    "serverless": ServerlessFleet,
}

_MOST_NAMES_LISTED = 10


def fleet_kind(terms: FleetTerms, workloads: Sequence[Workload]) -> type[Fleet]:
    """A job has no quiet hours and no peak, so it runs in one way whatever the `scaling`."""
    return JobFleet if isinstance(workloads[0].volume, Job) else _FLEET_KINDS[terms.scaling]


def fleet_for(
    asked: AskedFleet,
    demand: Demand,
    exchange_rates: tuple[Decimal, Decimal] = (ONE, ONE),
    hosted_costs: Floats | None = None,
) -> Fleet:
    """The exchange rates are those of `hardware` and of `peak_hardware`."""
    terms, kind, peak = asked.terms, fleet_kind(asked.terms, demand.mix.workloads), None
    start_minutes = terms.scale_up_minutes if kind.stops_servers else Decimal(0)
    servers = Servers(asked.profile, asked.hardware, exchange_rates[0], start_minutes)
    if asked.peak_hardware:
        peak = Servers(asked.profile, asked.peak_hardware, exchange_rates[1], terms.scale_up_minutes)
    return kind(demand, terms, servers, peak, np.empty(0) if hosted_costs is None else hosted_costs)


def check_scaling(option: AskedFleet, workloads: Sequence[Workload], hosted_names: Sequence[str]) -> None:
    kind = _FLEET_KINDS[option.terms.scaling]
    if issubclass(kind, AutoscaledFleet) and not is_paid_by_the_hour(option.hardware):
        raise InvalidError(
            "reserved and owned servers are paid for even when off; use fixed, overflow or blend, "
            "or on_demand or spot hardware",
            field="scaling",
        )
    _check_overflow(option.terms, issubclass(kind, FleetWithBase), hosted_names)
    _check_peak(option)
    _check_base(option, issubclass(kind, FleetWithBase))
    if isinstance(workloads[0].volume, Job):
        _check_job(option.terms)


def _check_job(terms: FleetTerms) -> None:
    if terms.scaling == "blend":
        detail = "a job runs on one kind of server; give each kind its own option, with a fixed fleet"
        raise InvalidError(detail, field="scaling")
    if terms.base_servers is not None:
        detail = "a job takes the fewest servers that finish it in time; drop this, or move the deadline"
        raise InvalidError(detail, field="base_servers")


def _check_overflow(terms: FleetTerms, has_base: bool, hosted_names: Sequence[str]) -> None:
    target = terms.overflow_to
    if target is not None and not has_base:
        detail = 'applies only with "scaling": "overflow" or "blend"; set one of those, or drop it'
        raise InvalidError(detail, field="overflow_to")
    if (target is not None or terms.scaling == "overflow") and target not in hosted_names:
        listed = ", ".join(map(repr, hosted_names[:_MOST_NAMES_LISTED]))
        choices = f"one of {listed}" if listed else "add one first"
        raise InvalidError(f"give the name of an option under hosted: {choices}", field="overflow_to")


def _check_peak(option: AskedFleet) -> None:
    peak, is_blend = option.peak_hardware, option.terms.scaling == "blend"
    if peak and not is_blend:
        raise InvalidError(
            'applies only with "scaling": "blend"; set that, or drop it', field="peak_hardware"
        )
    if is_blend and not (peak and is_paid_by_the_hour(peak)):
        detail = "a blend rents its peak by the hour; give on_demand or spot hardware"
        raise InvalidError(detail, field="peak_hardware")
    if peak:
        check_hardware(option.profile, peak, "peak_hardware")


def _check_base(option: AskedFleet, has_base: bool) -> None:
    terms, group = option.terms, ServerGroup.of(option.profile, option.hardware)
    if terms.base_servers is None:
        return
    if not has_base:
        detail = 'applies only with "scaling": "overflow" or "blend"; set one of those, or drop it'
        raise InvalidError(detail, field="base_servers")
    if extra := terms.base_servers % group.servers:
        fewer = terms.base_servers - extra
        detail = f"a replica takes {group.servers} of these servers; give {fewer} or {fewer + group.servers}"
        raise InvalidError(detail, field="base_servers")
    spares = terms.spare_replicas + group.replicas_on(terms.spare_servers)
    if terms.scaling == "overflow" and terms.base_servers < group.servers_for(spares):
        detail = f"includes the spares; give at least {group.servers_for(spares)}, or keep fewer spares"
        raise InvalidError(detail, field="base_servers")
