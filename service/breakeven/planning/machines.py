"""Which of a catalog's servers a search tries for a replica."""

from collections.abc import Hashable, Sequence
from decimal import Decimal

from breakeven.cost.billing.prices import Hardware, OnDemandHardware, SpotHardware
from breakeven.cost.fleets.hardware import holds_a_replica

_SERVERS_PER_SIZE = 3
"""Of servers that differ only in their hourly price, the dearer cannot win. Two runners-up give a choice."""

_Rented = OnDemandHardware | SpotHardware


def contending_servers(servers: Sequence[Hardware]) -> list[Hardware]:
    """Drop all but the cheapest few of the on-demand or spot servers of each size."""
    kept: list[Hardware] = []
    rented: dict[Hashable, list[_Rented]] = {}
    for server in servers:
        if isinstance(server, _Rented):
            rented.setdefault((server.gpus, _rental_terms(server)), []).append(server)
        else:
            kept.append(server)
    for alike in rented.values():
        kept += sorted(alike, key=lambda server: server.price_per_hour)[:_SERVERS_PER_SIZE]
    return kept


def servers_for(replica_gpus: int, servers: Sequence[Hardware]) -> list[Hardware]:
    """Those that can hold a replica of this many GPUs.

    Where a seller rents a machine of exactly that size, its larger ones count only at a lower rate.
    At the same rate they could at best tie, and would fill the shortlist with one offer.
    """
    exact_rates: dict[Hashable, Decimal] = {}
    for server in servers:
        if isinstance(server, _Rented) and server.gpus == replica_gpus:
            exact_rates[_seller(server)] = server.price_per_hour / server.gpus

    def is_needlessly_large(server: Hardware) -> bool:
        if not isinstance(server, _Rented) or server.gpus <= replica_gpus:
            return False
        rate = exact_rates.get(_seller(server))
        return rate is not None and rate <= server.price_per_hour / server.gpus

    return [each for each in servers if holds_a_replica(each, replica_gpus) and not is_needlessly_large(each)]


def offer_of(server: Hardware) -> Hashable:
    """A seller's machines that differ only in size, at one rate for each GPU, are one offer."""
    if isinstance(server, _Rented) and server.provider:
        return _seller(server), server.accelerator, server.price_per_hour / server.gpus
    return server.id or server


def _seller(server: _Rented) -> Hashable:
    return server.provider, server.region, _rental_terms(server)


def _rental_terms(server: _Rented) -> Hashable:
    """What must be alike before two hourly prices can be compared."""
    return server.currency, server.interruption_allowance if isinstance(server, SpotHardware) else None
