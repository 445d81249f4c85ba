"""How much workloads slow one another on shared replicas, learnt from the sets of them that were simulated.

Shared replicas run everything within the strictest limits, which slows the workloads that have looser ones.
So if one set needs more than the sum of its loads, another is expected to as well if its limits are as
strict, as far as it holds those workloads.
"""

from collections.abc import Sequence

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.workload import LIMIT_NAMES, Slo
from breakeven.planning.subsets import Sets

_EXCESS_EXPECTED = 0.9
"""Like sets are given a little less of the excess, so that a set that is in doubt gets simulated."""


def load_factors(sets: Sets, moved: Sets, excess: float, slos: Sequence[Slo | None], loads: Floats) -> Floats:
    """By set, the factor on its load, given that the load of `moved` was higher by the share `excess`."""
    limits = np.array([[getattr(slo, name, None) or np.inf for name in LIMIT_NAMES] for slo in slos])
    strictest = limits[moved].min(axis=0)
    is_as_strict = (sets @ (limits <= strictest)).all(axis=1)
    looser = moved & (limits > strictest).any(axis=1)
    slowed = loads * (looser if looser.any() else moved)
    likeness = _EXCESS_EXPECTED * is_as_strict * (sets @ slowed) / slowed.sum()
    factors: Floats = 1 + excess * np.where((sets == moved).all(axis=1), 1, likeness)
    return factors
