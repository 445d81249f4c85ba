"""How many units of provisioned throughput a hosted option buys, and what it still pays by the token.

At a multiple s of today's volume, with u units at a price p, a month costs

    p × u + s × (batch work + Σ over hours of cost_h × max(0, 1 − u / (s × load_h)))

where cost_h is what the hour's traffic costs by the token, and load_h is the units that its peak fills.
That assumes that all of an hour's traffic arrives at its peak rate, and that workloads spill equal shares.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.capacity.workload import Workload
from breakeven.cost.billing.prices import Provisioned
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.billing.tokens import billed_tokens, is_batched, sending_rates


class Units:
    """The provisioned units of one option. Work that goes to a batch API never runs on them."""

    def __init__(
        self,
        hosted: AskedApi,
        workloads: Sequence[Workload],
        peak_rates: Floats,
        token_costs: Floats,
        unit_cost: float,
    ) -> None:
        """`token_costs` are the workloads' monthly costs by the token, and `unit_cost` is a unit's."""
        assert hosted.price.provisioned is not None
        self._sold = hosted.price.provisioned
        self._spills = hosted.terms.provisioning == "spillover"
        self._unit_cost = unit_cost
        self._batched = np.array([is_batched(hosted.price, workload) for workload in workloads])
        self._batch_cost = float(token_costs[self._batched].sum())

        rates = sending_rates(workloads, peak_rates)
        weights = np.array([_weighted_tokens(hosted, self._sold, workload) for workload in workloads])
        hourly_loads = (weights * ~self._batched) @ rates * 60 / self._sold.tokens_per_minute
        mean_rates = np.array([workload.mean_rate for workload in workloads])
        self._mean_loads = weights * mean_rates * 60 / self._sold.tokens_per_minute
        self._peak_rates, self._hourly_loads = peak_rates, hourly_loads
        self._hourly_shares = rates / rates.sum(axis=1, keepdims=True)

        # What spills falls in straight lines as the units grow, and bends at each distinct load.
        busy = hourly_loads > 0
        self._loads, level = np.unique(hourly_loads[busy], return_inverse=True)
        hourly_costs = (token_costs * ~self._batched) @ self._hourly_shares
        self._hourly_costs = hourly_costs
        savings = np.bincount(level, hourly_costs[busy] / hourly_loads[busy])
        self._bends = np.append(0, self._loads)
        self._spilt_at_bends = np.maximum(self._loads - self._bends[:, None], 0) @ savings
        worth_buying = np.cumsum(savings[::-1])[::-1] > unit_cost if self._spills else self._loads > 0
        self._best_per_scale = float(self._loads[worth_buying].max(initial=0))
        """The units to buy for today's volume, if they were sold in fractions."""

    @property
    def slope(self) -> float:
        """The cost of today's volume if units were sold in fractions. No real number of them costs less."""
        return float(self.cost(np.ones(1), np.array([self._best_per_scale]))[0])

    @property
    def most_lost_to_rounding(self) -> float:
        return self._unit_cost * max(self._sold.min_units, self._sold.unit_step)

    @staticmethod
    def rough_costs(each_alone: Sequence["Units"], sets: NDArray[np.bool_]) -> Floats:
        """What each set of workloads costs, from the units of each alone. It may buy a part of a step."""
        first = each_alone[0]
        loads = sets @ np.array([each._hourly_loads for each in each_alone])
        token_costs = sets @ np.array([each._hourly_costs for each in each_alone])
        batch_costs, wanted = sets @ [each._batch_cost for each in each_alone], loads.max(axis=1)
        if first._spills:
            # A unit is worth buying if it saves more than its price in the hours that are busy enough for it.
            busiest_first = np.argsort(-loads, axis=1)
            saved = np.take_along_axis(_per(token_costs, loads) * (loads > 0), busiest_first, axis=1).cumsum(
                axis=1
            )
            wanted = (np.take_along_axis(loads, busiest_first, axis=1) * (saved > first._unit_cost)).max(
                axis=1
            )
        units = np.maximum(wanted, first._sold.min_units * (wanted > 0))
        spilt = (token_costs * np.maximum(1 - _per(units[:, None], loads), 0)).sum(axis=1)
        costs = first._unit_cost * units + spilt
        lowest: Floats = batch_costs + (
            np.minimum(costs, token_costs.sum(axis=1)) if first._spills else costs
        )
        return lowest

    def count(self, scale: Floats, held: Floats | float = 0) -> Floats:
        """The units to buy, and no fewer than are held. The cost is convex in them, so two can be best."""
        fewer, more = (np.maximum(units, held) for units in self._neighbours(scale))
        return np.where(self.cost(scale, fewer) <= self.cost(scale, more), fewer, more)

    def cost(self, scale: Floats, units: Floats) -> Floats:
        return self._unit_cost * units + self.token_cost(scale, units)

    def token_cost(self, scale: Floats, units: Floats) -> Floats:
        """What is still paid by the token beside this many units."""
        spilt = np.interp(_per(units, scale), self._bends, self._spilt_at_bends) if self._spills else 0.0
        return scale * (self._batch_cost + spilt)

    def token_scales(self, scale: float, units: float) -> Floats:
        """The multiple of each workload that is paid by the token."""
        return scale * np.where(self._batched, 1, self._hourly_shares @ self._spilt_shares(scale, units))

    def used_shares(self, units: float) -> Floats:
        """By workload, its mean load on the units over what they could carry."""
        shares: Floats = self._mean_loads * (1 - self.token_scales(1, units)) / units
        return shares

    def token_rates(self, units: float) -> Floats:
        """Today's peak rates by workload and hour, less what runs on the units."""
        return self._peak_rates * self._spilt_shares(1, units)

    def _spilt_shares(self, scale: float, units: float) -> Floats:
        spilt = 1 - _per(units, scale * self._hourly_loads)
        return np.where(self._spills & (spilt > ROUNDING_NOISE), spilt, 0)

    def segments(self, low: float, high: float) -> tuple[Floats, Floats, Floats]:
        """Cut the scales into pieces with one number of units and a straight cost: starts, ends and units."""
        edges = np.unique(np.clip(np.append([low, high], self._corners(low, high)), low, high))
        start, end = edges[:-1], edges[1:]
        fewer, more = self._neighbours((start + end) / 2)
        start_lead, end_lead = (self.cost(edge, fewer) - self.cost(edge, more) for edge in (start, end))
        crosses = start_lead * end_lead < 0
        share = start_lead[crosses] / (start_lead - end_lead)[crosses]
        edges = np.unique(np.append(edges, start[crosses] + (end - start)[crosses] * share))
        return edges[:-1], edges[1:], self.count((edges[:-1] + edges[1:]) / 2)

    def segment_count(self, low: float, high: float) -> float:
        """About the most that `segments` works through."""
        sizes = (high - low) * self._best_per_scale / self._sold.unit_step + 3
        return sizes * (len(self._loads) + 1 if self._spills else 1)

    def _neighbours(self, scale: Floats) -> tuple[Floats, Floats]:
        """The numbers on sale just below and just above the best fraction. For the peak, both are above."""
        wanted, least, step = self._best_per_scale * scale, self._sold.min_units, self._sold.unit_step
        needed = wanted * (1 - ROUNDING_NOISE)
        more = np.where(needed > least, np.ceil(needed / step) * step, least * (wanted > 0))
        fewer = np.where(wanted < least, 0, np.maximum(np.floor(wanted / step) * step, least))
        return fewer if self._spills else more, more

    def _corners(self, low: float, high: float) -> Floats:
        """The scales at which a number on sale is exactly the best, or is outgrown by some hour's load."""
        if not self._best_per_scale:
            return np.empty(0)
        least, step = self._sold.min_units, self._sold.unit_step
        first, last = (scale * self._best_per_scale // step for scale in (low, high))
        on_sale = np.maximum(np.arange(first, last + 2) * step, least)[:, None]
        scales = on_sale / (self._loads if self._spills else self._loads[-1:])
        corners: Floats = scales[abs(scales * self._best_per_scale - on_sale) <= max(least, step)]
        return corners


def _weighted_tokens(hosted: AskedApi, sold: Provisioned, workload: Workload) -> float:
    """What one request takes of the units' throughput, in input tokens. Even a cached one takes one."""
    tokens = billed_tokens(hosted, workload)
    uncached = tokens.prompt - tokens.read
    return max(uncached + sold.cache_read_weight * tokens.read + sold.output_weight * tokens.output, 1)


def _per(units: Floats | float, scale: Floats) -> Floats:
    """units / scale, where no traffic at all fits in any number of units."""
    with np.errstate(over="ignore"):
        return units / np.maximum(scale, np.finfo(float).tiny)
