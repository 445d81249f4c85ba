"""The terms of an engine step, from a model's bytes and a GPU's data sheet."""

from dataclasses import dataclass

import numpy as np

from breakeven.capacity import memory
from breakeven.capacity.profile import Accelerator, Model, Precision, Profile
from breakeven.capacity.timing import Floats

_BANDWIDTH_SHARE = 0.75
_FLOPS_SHARE = 0.55
_LAYER_MS = 0.04
_ALL_REDUCE_MS = 0.01

RELATIVE_ERROR = 0.5


@dataclass(frozen=True)
class Roofline:
    profile: Profile
    model: Model
    bytes_per_ms: float
    flops_per_ms: float

    def base_ms(self, n: Floats) -> Floats:
        """Launch every layer, and read each weight that one of n tokens needs."""
        model = self.model
        layers = model.layers or memory.hidden_size(self._active) / 120
        launch = layers * (_LAYER_MS + _ALL_REDUCE_MS * np.log2(self.profile.gpus))
        active = self._active / model.parameters
        share = 1 - (1 - active) ** n
        weights = memory.weight_bytes(model, memory.weight_precision(self.profile))
        return np.asarray(launch + share * weights / self.bytes_per_ms)

    @property
    def per_token_ms(self) -> float:
        return 2 * self._active / self.flops_per_ms

    @property
    def per_attended_token_ms(self) -> float:
        return self.per_token_ms / 12 / memory.hidden_size(self._active)

    def per_prompt_token_ms(self, input_tokens: float) -> float:
        return self.per_token_ms + self.per_attended_token_ms * input_tokens

    def per_context_token_ms(self, context_tokens: float) -> float:
        model = self.model
        sliding = model.sliding_kv_bytes_per_token * min(1, (model.sliding_window or 0) / context_tokens)
        copies = memory.kv_copies(model, self.profile.gpus)
        return (
            (model.kv_bytes_per_token + sliding) * memory.kv_scale(self.profile) * copies / self.bytes_per_ms
        )

    @property
    def _active(self) -> int:
        return self.model.active_parameters or self.model.parameters


def roofline(profile: Profile) -> Roofline | None:
    """None unless the profile has a model, and an accelerator with its bandwidth and FLOPS."""
    model, gpu = profile.model, profile.accelerator
    if model is None or gpu is None or gpu.bandwidth_gb_per_s is None:
        return None
    tflops = _tflops(gpu, memory.weight_precision(profile))
    if tflops is None:
        return None
    return Roofline(
        profile,
        model,
        bytes_per_ms=gpu.bandwidth_gb_per_s * 1e6 * _BANDWIDTH_SHARE * profile.gpus,
        flops_per_ms=tflops * 1e9 * _FLOPS_SHARE * profile.gpus,
    )


def _tflops(gpu: Accelerator, precision: Precision) -> float | None:
    """Weights that the GPU cannot multiply natively are widened to 16 bits first."""
    if precision in ("fp4", "nvfp4", "mxfp4") and gpu.fp4_tflops:
        return gpu.fp4_tflops
    if precision in ("fp8", "int8") and gpu.fp8_tflops:
        return gpu.fp8_tflops
    return gpu.bf16_tflops
