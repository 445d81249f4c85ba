"""The volume at which two options swap places, found by trying volumes.

`break_even.py` solves a fleet against a hosted option exactly, for one month. This serves any other pair, and
any period.
"""

from collections.abc import Callable

import numpy as np

from breakeven.arrays import Floats

_REACH = 1000
"""It looks this many times above and below today's volume."""
_FIRST_PROBES, _PROBES, _ROUNDS = 24, 16, 3
"""On each side. The first probes are densest near today's volume, and each round narrows 16 times."""
_NOISE = 1e-11
"""A lead of this share of the cost is the noise of floats."""

Costs = Callable[[Floats], Floats]
"""An option's cost at each multiple of today's volume."""


def nearest_swap(winner: Costs, other: Costs, hints: Floats) -> float | None:
    """The multiple nearest to 1 at which `other` is cheaper. `hints` are further multiples to try."""
    steps = _REACH ** (np.linspace(0, 1, _FIRST_PROBES + 1) ** 2)
    probes = np.unique([*steps, *(1 / steps), *hints])
    sides = [probes[probes <= 1][::-1], probes[probes >= 1]]
    for _ in range(_ROUNDS + 1):
        scales = np.concatenate(sides)
        is_beaten = np.split(other(scales) < winner(scales) * (1 - _NOISE), [len(sides[0])])
        firsts = [
            (side, int(beaten.argmax()))
            for side, beaten in zip(sides, is_beaten, strict=False)
            if beaten.any()
        ]
        if not firsts:
            return None
        sides = [np.linspace(side[max(first - 1, 0)], side[first], _PROBES + 1) for side, first in firsts]
    return min((float(side.mean()) for side in sides), key=lambda scale: abs(scale - 1))
