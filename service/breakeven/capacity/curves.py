"""A profile's speed against load, whatever its kind of curve."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from breakeven.capacity.calibration.calibration import calibration_of
from breakeven.capacity.calibration.fitted_timing import FittedTiming
from breakeven.capacity.calibration.plausibility import setup_warnings
from breakeven.capacity.estimates import FitSummary
from breakeven.capacity.latency import memory
from breakeven.capacity.latency.beyond_measured import SlowedTiming, Work, shortfall
from breakeven.capacity.latency.formulas import PowerLawTiming, StepTiming
from breakeven.capacity.latency.request import MeanRequest
from breakeven.capacity.latency.roofline import Roofline, roofline
from breakeven.capacity.latency.timing import Timing
from breakeven.capacity.profile import MeasuredCurve, PowerLawCurve, Profile, RooflineCurve, StepModelCurve
from breakeven.capacity.topology import Topology, topology_of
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
        return _fitted(profile, curve, request, warnings)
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
        return _laid_out(steps, topology)
    return _estimated(topology, request, warnings)


def _fitted(
    profile: Profile, curve: MeasuredCurve, request: MeanRequest, warnings: tuple[Notice, ...]
) -> Timing:
    calibration, topology = calibration_of(profile, curve), topology_of(profile)
    fitted = FittedTiming(calibration, request, topology, warnings, curve.drift)
    edge = calibration.edge_before(request)
    if edge is None or roofline(profile) is None:
        return fitted
    fitted_growth = Work.of(fitted, request).less(
        Work.of(FittedTiming(calibration, edge, topology, (), 0), edge)
    )
    far, near = (Work.of(_estimated(topology, each, ()), each) for each in (request, edge))
    return SlowedTiming(
        fitted, _laid_out(shortfall(request, edge, far.less(near).less(fitted_growth)), topology)
    )


def _estimated(topology: Topology, request: MeanRequest, warnings: tuple[Notice, ...]) -> StepTiming:
    decode = _roofline(topology.decode_pool)
    prefill = _roofline(topology.prefill_pool) if topology.prefill_pool else decode
    steps = StepTiming(
        request=request,
        base_ms=decode.base_ms,
        per_decode_token_ms=decode.per_decode_token_ms,
        per_prompt_token_ms=prefill.per_prompt_token_ms(request.input_tokens, request.attended_cached_tokens),
        per_context_token_ms=decode.per_context_token_ms(request.context_tokens),
        error=decode.relative_error,
        warnings=(*decode.warnings, *warnings),
    )
    return _laid_out(steps, topology)


def _laid_out(steps: StepTiming, topology: Topology) -> StepTiming:
    """The same work, with its prefill where the topology computes it."""
    pool_ms = topology.prefill_in_pool(lambda: steps.per_prompt_token_ms * steps.request.prompt_tokens)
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
