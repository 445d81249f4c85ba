"""A profile's speed against load, whatever its kind of curve."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from breakeven.capacity.calibration.calibration import calibration_of
from breakeven.capacity.calibration.fitted_timing import FittedTiming
from breakeven.capacity.calibration.plausibility import setup_warnings
from breakeven.capacity.estimates import FitSummary
from breakeven.capacity.latency import memory
from breakeven.capacity.latency.formulas import PowerLawTiming, StepTiming
from breakeven.capacity.latency.request import MeanRequest
from breakeven.capacity.latency.roofline import Roofline, roofline
from breakeven.capacity.latency.timing import Timing
from breakeven.capacity.profile import MeasuredCurve, PowerLawCurve, Profile, RooflineCurve, StepModelCurve
from breakeven.capacity.topology import topology_of
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.values import Notice

_NO_PREFILL = Notice(
    code=Code.PREFILL_NOT_MODELLED,
    detail="A power law ignores the prompt. For long prompts, use measured points or a step model.",
)


def timing_of(profile: Profile, request: MeanRequest) -> Timing:
    """The profile's speed for this request. A new kind of curve is added here."""
    input_tokens, output_tokens = request.input_tokens, request.output_tokens
    warnings = (*memory.context_warnings(profile, input_tokens + output_tokens), *setup_warnings(profile))
    curve, topology = profile.curve, topology_of(profile)
    if isinstance(curve, MeasuredCurve):
        return FittedTiming(calibration_of(profile, curve), request, topology, warnings, curve.drift)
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
        limits = _roofline(topology.decode_pool)
        prefill = _roofline(topology.prefill_pool or profile)
        steps = StepTiming(
            request=request,
            base_ms=limits.base_ms,
            per_decode_token_ms=limits.per_decode_token_ms,
            per_prompt_token_ms=prefill.per_prompt_token_ms(input_tokens, request.attended_cached_tokens),
            per_context_token_ms=limits.per_context_token_ms(input_tokens + output_tokens / 2),
            error=limits.relative_error,
            warnings=(*limits.warnings, *warnings),
        )
    pool_ms = topology.prefill_in_pool(lambda: steps.per_prompt_token_ms * request.prompt_tokens)
    return replace(
        steps,
        per_prompt_token_ms=topology.prefill_in_steps(steps.per_prompt_token_ms),
        first_token_delay_ms=pool_ms,
        pool_prefill_ms=pool_ms,
    )


def summarize(profile: Profile) -> FitSummary | None:
    """How well a measured profile predicts its own points. Refuses a curve that can answer nothing."""
    curve = profile.curve
    if isinstance(curve, RooflineCurve):
        _roofline(profile)
    if not isinstance(curve, MeasuredCurve):
        return None
    summary = calibration_of(profile, curve).summary()
    return structs.replace(summary, warnings=summary.warnings + setup_warnings(profile))


def _roofline(profile: Profile) -> Roofline:
    found = roofline(profile)
    if found is None:
        raise InvalidError(
            "a roofline needs a model, and an accelerator with bandwidth_gb_per_s and bf16_tflops",
            field="curve",
        )
    return found
