"""Whether a fleet serves a load at some batch size, which a few runs can show without any search."""

import bisect

from breakeven.capacity.simulation.simulator import Load, Simulator
from breakeven.capacity.sizing.allowed_sizes import AllowedSizes
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.sizing.continuous import WAITS

_MOST_TRIALS = 4
_STEP = 1.1
"""The ratio between one size that is tried and the next, until two of them enclose the answer."""


def is_shown_to_serve(simulator: Simulator, constraints: Constraints, load: Load) -> bool:
    """Start at the load's own size. A wait calls for a larger one, and slow tokens for a smaller one."""
    sizes = AllowedSizes(simulator.replica, constraints).carrying(load.rate)
    wanted = float(load.batch_size)
    for _ in range(_MOST_TRIALS):
        if not sizes:
            break
        at = min(bisect.bisect_left(sizes, wanted), len(sizes) - 1)
        load = load._replace(batch_size=sizes[at])
        allowed_rate = constraints.max_utilization * simulator.capacity(load.batch_size)
        if load.rate > allowed_rate or not simulator.is_stable(load):
            break
        if simulator.replica.slo is None or (check := simulator.check(load)).met:
            return True
        missed = {metric for metric, excess in check.excesses.items() if excess > 0}
        if missed == {"tpot"}:
            sizes, wanted = sizes[:at], sizes[at] / _STEP
        elif missed.issubset(WAITS):
            sizes, wanted = sizes[at + 1 :], sizes[at] * _STEP
        else:
            break
        if sizes and not sizes[0] <= wanted <= sizes[-1]:
            wanted = sizes[len(sizes) // 2]
    return False
