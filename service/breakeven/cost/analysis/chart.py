"""Each option's monthly cost against volume."""

from collections.abc import Sequence

import numpy as np

from breakeven.cost.billing.money import cents
from breakeven.cost.comparison import BreakEven, Chart, ChartSeries
from breakeven.cost.option import Factors
from breakeven.cost.plans import Plan

_POINTS = 48
"""Over the usual span these are about 10% apart, which draws as a smooth line."""
_USUAL_SPAN, _WIDEST_SPAN = 10, 1000
"""The chart spans this factor on each side of today's volume, and widens to show where a fleet first wins."""
_MARGIN = 2
"""It shows this factor on each side of such a volume."""


def chart(options: Sequence[Plan], break_even: Sequence[BreakEven], requests_per_s: float) -> Chart:
    first_wins = [pair.cheaper_at[0].from_requests_per_s for pair in break_even if pair.cheaper_at]
    wanted = [rate / requests_per_s for rate in first_wins if rate]
    low = max(min([1 / _USUAL_SPAN, *(scale / _MARGIN for scale in wanted)]), 1 / _WIDEST_SPAN)
    high = min(max([_USUAL_SPAN, *(scale * _MARGIN for scale in wanted)]), _WIDEST_SPAN)
    scales = np.geomspace(low, high, _POINTS)
    rates = [float(f"{scale * requests_per_s:.4g}") for scale in scales]
    rates[int(np.abs(np.log(scales)).argmin())] = float(f"{requests_per_s:.12g}")
    factors = Factors(volume=np.array(rates) / requests_per_s)
    series = (
        ChartSeries(option=option.name, monthly_costs=tuple(map(cents, option.costs(factors).tolist())))
        for option in options
        if not option.reasons
    )
    return Chart(requests_per_s=tuple(rates), series=tuple(series))
