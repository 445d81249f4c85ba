"""What a fixed-concurrency benchmark of a profile would read."""

import math
from collections.abc import Sequence

import numpy as np

from breakeven.capacity.calibration.fitted_timing import QUEUE_ERROR
from breakeven.capacity.curves import timing_of
from breakeven.capacity.estimates import CurveAnswer, CurvePoint
from breakeven.capacity.latency import memory
from breakeven.capacity.latency.misfit import refuse_misfit
from breakeven.capacity.latency.request import MeanRequest, mean_request
from breakeven.capacity.latency.timing import Timing
from breakeven.capacity.prefill_split import with_prefill_split
from breakeven.capacity.profile import Profile
from breakeven.capacity.request_shape import RequestShape
from breakeven.values import Notice


def curve_points(
    profile: Profile, input_tokens: float, output_tokens: float, concurrency: Sequence[int]
) -> CurveAnswer:
    """Clients beyond the engine's limits queue."""
    shape = RequestShape(input_tokens, output_tokens)
    request = mean_request(profile, input_tokens, shape.timed_output_tokens)
    profile = with_prefill_split(profile, request)
    speed = timing_of(profile, request)
    limit, warnings = _running_limit(profile, speed, request, shape)
    clients = np.array(concurrency, dtype=float)
    running = np.minimum(clients, limit)
    latency, decode = speed.latency_ms(running) * clients / running, speed.decode_ms(running)
    queued_for_prefill = clients * speed.step_costs(1).pool_prefill_ms
    latency = np.maximum(latency, queued_for_prefill)
    points = []
    for at, n in enumerate(concurrency):
        basis, error = speed.basis(running[at]), speed.relative_error(running[at])
        if n > limit and basis != "estimated":
            basis, error = "extrapolated", error and math.hypot(error, QUEUE_ERROR)
        points.append(
            CurvePoint(
                concurrency=n,
                latency_ms=float(latency[at]),
                ttft_ms=max(0.0, float(latency[at] - decode[at])),
                tpot_ms=float(decode[at] / shape.decode_steps) if shape.decode_steps else None,
                output_tokens_per_s=float(1000 * n * output_tokens / latency[at]),
                basis=basis,
                relative_error=error,
            )
        )
    return CurveAnswer(points=tuple(points), warnings=tuple(dict.fromkeys(speed.warnings + warnings)))


def _running_limit(
    profile: Profile, speed: Timing, request: MeanRequest, shape: RequestShape
) -> tuple[float, tuple[Notice, ...]]:
    """The most requests that run at once. It is infinite if the curve itself queues them at a lower load."""
    limit: float = profile.max_batch_size or math.inf
    budget = memory.kv_budget(profile, request)
    if shape.is_embedding:
        refuse_misfit(profile, shape.kv_tokens)
    elif budget is not None:
        heaviest = speed.measured_up_to or 0
        seen_running = heaviest if heaviest and speed.basis(heaviest) == "measured" else 0
        if not seen_running:
            refuse_misfit(profile, request.input_tokens + request.output_tokens)
        limit = min(limit, max(seen_running, budget.max_sequences(request)))
    if speed.plateau and speed.plateau <= limit:
        limit = math.inf
    return limit, budget.warnings if budget else ()
