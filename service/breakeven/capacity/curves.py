"""A profile's speed against load, whatever its kind of curve."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from breakeven.capacity import memory
from breakeven.capacity.answers import CurveAnswer, CurvePoint, FitSummary
from breakeven.capacity.formulas import PowerLawTiming, Request, StepTiming
from breakeven.capacity.measured import MeasuredTiming
from breakeven.capacity.profile import MeasuredCurve, PowerLawCurve, Profile, StepModelCurve
from breakeven.capacity.roofline import RELATIVE_ERROR, roofline
from breakeven.capacity.timing import Timing
from breakeven.errors import InvalidError
from breakeven.values import Notice

_NO_PREFILL = Notice(
    code="prefill_not_modelled",
    detail="A power law ignores the prompt. For long prompts, use measured points or a step model.",
)


def timing(profile: Profile, input_tokens: float, output_tokens: float, cached_tokens: float = 0) -> Timing:
    """The profile at these mean lengths. `cached_tokens` of the prompt skip prefill, but are context."""
    request = Request(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cached_tokens=cached_tokens,
        max_batched_tokens=profile.max_batched_tokens,
        static=profile.batching == "static",
    )
    warnings = memory.context_warnings(profile, input_tokens + output_tokens)
    curve = profile.curve
    if isinstance(curve, MeasuredCurve):
        return MeasuredTiming(curve, request, warnings)
    if isinstance(curve, PowerLawCurve):
        return PowerLawTiming(curve, output_tokens, (_NO_PREFILL, *warnings))
    if isinstance(curve, StepModelCurve):
        steps = StepTiming(
            request=request,
            base_ms=lambda n: np.full(np.shape(n), float(curve.base_ms)),
            per_decode_token_ms=curve.per_token_ms,
            per_prompt_token_ms=curve.per_token_ms,
            per_context_token_ms=curve.per_context_token_ms,
            warnings=warnings,
        )
    else:
        limits = roofline(profile)
        if limits is None:
            raise InvalidError(
                "a roofline needs a model, and an accelerator with bandwidth_gb_per_s and bf16_tflops",
                field="profile.curve",
            )
        steps = StepTiming(
            request=request,
            base_ms=limits.base_ms,
            per_decode_token_ms=limits.per_token_ms,
            per_prompt_token_ms=limits.per_prompt_token_ms(input_tokens),
            per_context_token_ms=limits.per_context_token_ms(input_tokens + output_tokens / 2),
            error=RELATIVE_ERROR,
            warnings=warnings + memory.precision_warnings(profile),
        )
    if profile.topology == "disaggregated":
        delay = steps.per_prompt_token_ms * request.prompt_tokens
        return replace(steps, per_prompt_token_ms=0, first_token_delay_ms=delay)
    return steps


def curve_points(
    profile: Profile, input_tokens: float, output_tokens: float, concurrency: Sequence[int]
) -> CurveAnswer:
    """What a fixed-concurrency benchmark would read. Clients beyond the engine's limits queue."""
    speed = timing(profile, input_tokens, output_tokens)
    clients = np.array(concurrency, dtype=float)
    running = np.minimum(clients, profile.max_batch_size or np.inf)
    service = speed.latency_ms(running)
    decode = service - speed.ttft_ms(running)
    latency = service * clients / running
    points = tuple(
        CurvePoint(
            concurrency=n,
            latency_ms=float(latency[at]),
            tpot_ms=float(decode[at] / (output_tokens - 1)) if output_tokens > 1 else None,
            output_tokens_per_s=float(1000 * n * output_tokens / latency[at]),
            basis=speed.basis(n),
            relative_error=speed.relative_error(n),
        )
        for at, n in enumerate(concurrency)
    )
    return CurveAnswer(points=points, warnings=speed.warnings)


def summarize(profile: Profile) -> FitSummary | None:
    """How well a measured profile predicts its own points."""
    if not isinstance(profile.curve, MeasuredCurve):
        return None
    return FitSummary(leave_one_out_error=None, exponent=None)
