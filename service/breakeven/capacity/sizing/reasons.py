"""Why no batch size works, and what would. Each cure that is named has been worked out, and not guessed."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from breakeven.capacity.safe_rates import replicas_for
from breakeven.capacity.simulation.kernels import TIE_MS
from breakeven.capacity.simulation.outcome import limits_of
from breakeven.capacity.simulation.simulator import Load
from breakeven.capacity.sizing.chunking import stall_warnings
from breakeven.capacity.sizing.fleet_search import fleet_sizes_up_to
from breakeven.capacity.sizing.size_search import Choice, SizeSearch
from breakeven.capacity.warnings import CEILINGS
from breakeven.capacity.workload import LIMIT_NAMES
from breakeven.codes import Code
from breakeven.values import MAX_REPLICAS, Notice

_NEAR_FLOOR = 1.05
"""A limit within this ratio of the unloaded time leaves so little room that the fleet hangs on it."""

_ADVISED_ROOM = 1.1
"""A limit this far above the unloaded time is clear of that floor."""


def too_many_replicas(choice: Choice) -> Notice:
    detail = (
        f"One replica safely serves {choice.safe_rate:.3g} requests a second, so the peak needs over "
        f"{MAX_REPLICAS:,} replicas. Check the units of the rate and of the curve, or use a faster profile."
    )
    return Notice(code=Code.OVERLOADED, detail=detail)


def why_not(search: SizeSearch, replicas: int | None, on_any_fleet: SizeSearch) -> Notice:
    """The reason that the search found nothing on these replicas, or on any number of them.

    `on_any_fleet` is the search with the cache hits of the fewest replicas that do serve.
    """
    if not search.sizes.all:
        detail = (
            f"Every one of batch_sizes is above {search.sizes.ceiling:,}, the most that "
            f"{CEILINGS[search.sizes.ceiling_name]} allows. Ask for a size of at most "
            f"{search.sizes.ceiling:,}."
        )
        return Notice(code=Code.OVERLOADED, detail=detail, field="batch_sizes", maximum=search.sizes.ceiling)
    if replicas is None:
        return _beyond_any_fleet(search)
    unfixed = on_any_fleet.choose()
    if unfixed is None:
        reason = _beyond_any_fleet(on_any_fleet)
        reason = replace(
            reason, detail=f"{reason.detail} Then leave out replicas, to see how many are needed."
        )
    elif unfixed.replicas > MAX_REPLICAS:
        return too_many_replicas(unfixed)
    else:
        cure = f"Use {unfixed.replicas:,} replicas at batch size {unfixed.batch_size:,}."
        reason = Notice(code=Code.SLO_UNREACHABLE, detail=cure, field="replicas", minimum=unfixed.replicas)
    most = search.rates.max_utilization * float(search.sizes.capacities.max())
    if replicas_for(search.peak, most) > replicas:
        detail = (
            f"The peak is {search.peak:,.4g} requests a second. Within the highest load allowed and "
            f"{CEILINGS[search.sizes.ceiling_name]}, the replicas given carry {most * replicas:,.4g}. "
            f"{reason.detail}"
        )
        return replace(reason, code=Code.OVERLOADED, detail=detail)
    for stalls in stall_warnings(
        search.simulator, Load(search.sizes.all[-1], search.peak / replicas, replicas)
    ):
        return replace(stalls, code=Code.SLO_UNREACHABLE, detail=f"{stalls.detail} {reason.detail}")
    return replace(reason, detail=f"No batch size meets the SLO on the replicas given. {reason.detail}")


def near_floor_warnings(search: SizeSearch) -> tuple[Notice, ...]:
    if search.replica.slo is None or not search.best.found.limited_by:
        return ()
    for floor in _floors(search, 1, rough=True):
        if floor.time_ms and floor.limit_ms <= _NEAR_FLOOR * floor.time_ms:
            detail = (
                f"On an idle replica, {floor.name} is already {_ms(floor.time_ms)}, and the limit is "
                f"{_ms(floor.limit_ms)}. So a small error in the profile can change the fleet several times "
                f"over. Raise the limit to {_ms(floor.advised_ms)} if you can, or load-test before you buy."
            )
            return (Notice(code=Code.SLO_NEAR_FLOOR, detail=detail, field=floor.field),)
    return ()


def _beyond_any_fleet(search: SizeSearch) -> Notice:
    smallest = search.sizes.all[0]
    must_fill = search.replica.batching.fewest_to_start(smallest) > 1
    floors = _floors(search, 1 if must_fill else smallest)
    missed = [floor for floor in floors if floor.time_ms > floor.limit_ms + TIE_MS]
    if missed:
        at_best = " and ".join(f"{floor.name} is at best about {_ms(floor.time_ms)}" for floor in missed)
        raised = " and ".join(f"the limit on {floor.name} to {_ms(floor.advised_ms)}" for floor in missed)
        window = " and set the wait to fill a batch to 0" if must_fill else ""
        detail = (
            f"However many replicas there are, {at_best}. Raise {raised}{window}, or use a faster profile."
        )
        if min(search.replica.hit_chances) < 1 and search.replica.routing != "sticky":
            detail += " Sticky routing would spare most of the cache misses."
        return Notice(
            code=Code.SLO_UNREACHABLE, detail=detail, field=missed[0].field, minimum=missed[0].advised_ms
        )
    if must_fill:
        detail = (
            f"Batches of {smallest:,} fill too slowly for the SLO when traffic is quietest. Set the wait to "
            "fill a batch to 0, or allow a batch size of 1."
        )
        return Notice(code=Code.SLO_UNREACHABLE, detail=detail, field="max_wait_ms")
    detail = f"No fleet of up to {MAX_REPLICAS:,} replicas meets the SLO. Loosen it, or send less traffic."
    return Notice(code=Code.SLO_UNREACHABLE, detail=detail, field="slo")


class _Floor(NamedTuple):
    """One limit of an SLO, and what an idle replica takes at its percentile."""

    name: str
    field: str
    limit_ms: float
    time_ms: float

    @property
    def advised_ms(self) -> float:
        """A limit with room above the floor, rounded up to three digits."""
        digits = 2 - math.floor(math.log10(self.time_ms * _ADVISED_ROOM))
        return round(math.ceil(self.time_ms * _ADVISED_ROOM * 10.0**digits - 1e-6) / 10.0**digits, digits)


def _floors(search: SizeSearch, size: int, *, rough: bool = False) -> Iterator[_Floor]:
    """They come from a run on a nearly idle replica, in a fleet so large that it breaks up any burst."""
    load = Load(size, search.rates.idle_rate, fleet_sizes_up_to(search.replica.balancer.largest_fleet)[-1])
    for slo, run in search.simulator.run(load, rough=rough).by_slo():
        for metric, limit_ms in limits_of(slo).items():
            calls = (
                f" over {run.calls_per_task:,} steps"
                if metric == "latency" and run.calls_per_task > 1
                else ""
            )
            name = f"p{slo.percentile:g} {LIMIT_NAMES[f'{metric}_ms']}{calls}"
            yield _Floor(name, f"slo.{metric}_ms", limit_ms, run.percentile_ms(metric, slo.percentile))


def _ms(time_ms: float) -> str:
    return f"{time_ms:,.0f} ms" if time_ms >= 1000 else f"{time_ms:.4g} ms"
