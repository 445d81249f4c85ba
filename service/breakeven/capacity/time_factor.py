"""How much slower than its roofline a model was measured to run.

The roofline errs mostly by model, since kernels suit some architectures better than others. So a factor
from a model's own runs corrects its estimates on other GPUs, and one from other models does not.
"""

import statistics
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from breakeven.capacity.calibration.plausibility import setup_warnings
from breakeven.capacity.curves import timing_of
from breakeven.capacity.latency.request import mean_request
from breakeven.capacity.profile import MeasuredCurve, Point, Profile, RooflineCurve
from breakeven.capacity.topology import topology_of
from breakeven.errors import InvalidError

_MOST_POINTS = 8
"""A median of this many runs, spread over a profile, is as good as one of them all."""
_LEAST_FACTOR, _MOST_FACTOR = 0.01, 100
"""The bounds of `RooflineCurve.time_factor`."""


def time_factor(profiles: Sequence[Profile]) -> float:
    """The median over the profiles of measured over estimated latency, to three figures. 1 with none."""
    logs = []
    for profile in profiles:
        if isinstance(profile.curve, MeasuredCurve) and _is_comparable(profile):
            with suppress(InvalidError):  # It has no roofline, or no usable run.
                logs.append(_log_ratio(profile, profile.curve.points))
    factor = float(np.exp(statistics.median(logs))) if logs else 1
    return float(f"{min(max(factor, _LEAST_FACTOR), _MOST_FACTOR):.3g}")


def _is_comparable(profile: Profile) -> bool:
    """Estimates are for one server that batches continuously. A misdescribed setup would mislead them."""
    is_plain = topology_of(profile).is_one_server and profile.batching == "continuous"
    return is_plain and not setup_warnings(profile)


def _log_ratio(profile: Profile, points: Sequence[Point]) -> float:
    """The fitted curve stands in for the runs, since it leaves out their queues."""
    estimate = replace(profile, curve=RooflineCurve())
    logs = []
    for index in np.unique(np.linspace(0, len(points) - 1, _MOST_POINTS).round().astype(int)):
        point = points[index]
        request = mean_request(profile, point.input_tokens, point.output_tokens, point.cache_read_tokens)
        measured = timing_of(profile, request)
        heaviest = measured.measured_up_to or 1
        running = np.array([min(point.concurrency or heaviest, heaviest)], dtype=float)
        ratio = measured.latency_ms(running) / timing_of(estimate, request).latency_ms(running)
        logs.append(float(np.log(ratio[0])))
    return statistics.median(logs)
