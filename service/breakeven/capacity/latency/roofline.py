"""The terms of an engine step, from a model's bytes and a GPU's data sheet.

A step reads the weights and the KV cache at a share of the data sheet's bandwidth, and computes at a share
of its FLOPS. A rank's GPUs form one tensor-parallel group. A mixture reads only the experts that the
batch's tokens are routed to. Sparse attention is timed as if it read the whole cache.
"""

import math
from dataclasses import dataclass

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.latency import memory, weights
from breakeven.capacity.profile import Accelerator, Model, Precision, Profile, RooflineCurve
from breakeven.codes import Code
from breakeven.values import Notice

# Round values that suit public vLLM, SGLang and TensorRT-LLM runs on H100 to B300: see docs/accuracy.md.
_BANDWIDTH_SHARE = 0.7
_FLOPS_SHARE = 0.55
_EXPERT_FLOPS_SHARE = 0.25
"""A mixture of experts multiplies many small matrices."""
_LAYER_MS = 0.04
"""To launch one layer's kernels."""
_ALL_REDUCE_MS = 0.01
"""What each doubling of the GPUs adds to that."""
_ROUTING_MS = 0.04
"""What choosing experts adds to it."""
_TOKEN_LAYER_MS = 0.0001
"""Norms, routing and exchanges between GPUs, for one token in one layer: more GPUs do not shorten them."""
_SAMPLING_MS = 0.01
"""To sample one token and send it."""
_EXPERT_SKEW = 0.5
"""Tokens favour the same experts, so a further token wakes this share of what an even choice would."""

_PCIE_BELOW_GB_PER_S = 100
"""PCIe 5 carries 64 GB/s each way, and the slowest NVLink 150. _TOKEN_LAYER_MS covers the faster links."""
_PCIE_4_GB_PER_S = 32
_CARD_BELOW_GB_PER_S = 1900
"""Memory slower than this is mostly GDDR, which comes only on PCIe cards."""

_UNSCORED_ERROR = 0.7
"""The band on an accelerator whose record has none. It is a judgement."""


@dataclass(frozen=True)
class Roofline:
    """Times are in ms. Reading and arithmetic are added, since a step's kernels run one after another.

    The rates are those of all the replica's GPUs together, as an engine achieves them.
    """

    profile: Profile
    model: Model
    accelerator: Accelerator
    bytes_per_ms: float
    flops_per_ms: float
    time_factor: float = 1

    @property
    def relative_error(self) -> float:
        error = self.accelerator.relative_error
        return _UNSCORED_ERROR if error is None else error

    @property
    def warnings(self) -> tuple[Notice, ...]:
        doubt = f"On this accelerator, allow for an error of {self.relative_error:.0%} in such an estimate"
        if self.accelerator.relative_error is None:
            doubt = "No estimate has been checked on this accelerator, and on some they were twice too fast"
        detail = f"This setup was not measured. {doubt}. Run a benchmark before you buy."
        return (Notice(code=Code.ROOFLINE_ESTIMATE, detail=detail), *memory.precision_warnings(self.profile))

    def base_ms(self, n: Floats) -> Floats:
        """Launch every layer, and read each weight that one of the n tokens needs."""
        model, profile = self.model, self.profile
        active = self._active / model.parameters
        shares_experts = active < 1 and weights.ranks_share_experts(profile)
        linked_gpus = profile.gpus if shares_experts else self._tensor_parallel_size
        launch_ms = _LAYER_MS + _ALL_REDUCE_MS * math.log2(linked_gpus) + _ROUTING_MS * (active < 1)
        chosen = (
            model.experts_per_token / model.experts if model.experts and model.experts_per_token else active
        )
        idle = (1 - active) * (1 - _EXPERT_SKEW * min(1, chosen)) ** (n - 1)
        one_copy = weights.weight_bytes(model, weights.weight_precision(profile))
        read_bytes = weights.replica_weight_bytes(profile, model) - idle * one_copy
        return np.asarray(self.time_factor * (self._layers * launch_ms + read_bytes / self.bytes_per_ms))

    @property
    def per_decode_token_ms(self) -> float:
        return (
            self.per_prompt_token_ms(0) + self.time_factor * _SAMPLING_MS / self.profile.data_parallel_ranks
        )

    def per_prompt_token_ms(self, input_tokens: float, cached_tokens: float = 0) -> float:
        """Two FLOPs for each active parameter, the exchanges between GPUs, and attention.

        The tail of a prompt of I tokens, C of them cached, attends to all that is before it. That is the
        whole prompt's attention less the cached part's: (I² − C²) / (I − C) = I + C for each token.
        """
        layers_ms = self._layers * (_TOKEN_LAYER_MS + self._pcie_ms) / self.profile.data_parallel_ranks
        dense_ms = 2 * self._active / self.flops_per_ms + layers_ms
        return self.time_factor * dense_ms + self.attention_ms * (input_tokens + cached_tokens)

    @property
    def attention_ms(self) -> float:
        """A prompt of I tokens takes this × I²: 2 × width FLOPs in each layer of full attention."""
        model = self.model
        full = model.kv_bytes_per_token / max(1, model.kv_bytes_per_token + model.sliding_kv_bytes_per_token)
        flops = 2 * weights.usual_hidden_size(self._active) * self._layers * full
        # Attention multiplies the KV cache and not the weights, so narrow weights cannot lift it past this.
        peak = peak_tflops(self.accelerator, self.profile.kv_precision) or math.inf
        return self.time_factor * flops / min(self.flops_per_ms, peak * 1e9 * self.profile.gpus)

    def per_context_token_ms(self, context_tokens: float) -> float:
        """Read the KV cache, and the recurrent state, spread over a context of this length."""
        model = self.model
        sliding = model.sliding_kv_bytes_per_token * min(1, (model.sliding_window or 0) / context_tokens)
        copies = memory.kv_copies(model, self._tensor_parallel_size)
        kv_bytes = (model.kv_bytes_per_token + sliding) * memory.kv_scale(self.profile) * copies
        read_bytes = kv_bytes + 2 * model.recurrent_state_bytes / context_tokens
        return self.time_factor * read_bytes / self.bytes_per_ms

    @property
    def _pcie_ms(self) -> float:
        """One token's two all-reduces in one layer, for cards that are linked by PCIe.

        In a ring of g GPUs, each sends 2 × (g − 1) / g of the token's 16-bit hidden state.
        """
        gpus, link = self._tensor_parallel_size, _link_gb_per_s(self.accelerator)
        if link >= _PCIE_BELOW_GB_PER_S:
            return 0
        sent_bytes = 2 * (2 * weights.hidden_size(self.model)) * 2 * (gpus - 1) / gpus
        return sent_bytes / (link * 1e6 * _BANDWIDTH_SHARE)

    @property
    def _tensor_parallel_size(self) -> int:
        return max(1, self.profile.gpus // self.profile.data_parallel_ranks)

    @property
    def _active(self) -> int:
        return self.model.active_parameters or self.model.parameters

    @property
    def _layers(self) -> float:
        return weights.layer_count(self.model)


def roofline(profile: Profile) -> Roofline | None:
    """None unless the profile has a model, and an accelerator with its bandwidth and FLOPS."""
    model, gpu = profile.model, profile.accelerator
    if model is None or gpu is None or gpu.bandwidth_gb_per_s is None:
        return None
    tflops = peak_tflops(gpu, weights.weight_precision(profile))
    if tflops is None:
        return None
    flops_share = _EXPERT_FLOPS_SHARE if weights.is_mixture(model) else _FLOPS_SHARE
    return Roofline(
        profile,
        model,
        gpu,
        bytes_per_ms=gpu.bandwidth_gb_per_s * 1e6 * _BANDWIDTH_SHARE * profile.gpus,
        flops_per_ms=tflops * 1e9 * flops_share * profile.gpus,
        time_factor=gpu.time_factor
        * (profile.curve.time_factor if isinstance(profile.curve, RooflineCurve) else 1),
    )


def is_unscored_guess(profile: Profile) -> bool:
    """Whether the profile is a roofline on an accelerator where its error was never measured."""
    gpu = profile.accelerator
    return isinstance(profile.curve, RooflineCurve) and gpu is not None and gpu.relative_error is None


def peak_tflops(gpu: Accelerator, precision: Precision) -> float | None:
    """Weights that the GPU cannot multiply as they are get widened to 16 bits first."""
    if precision in ("fp4", "nvfp4", "mxfp4") and gpu.fp4_tflops:
        return gpu.fp4_tflops
    if precision in ("fp8", "int8") and gpu.fp8_tflops:
        return gpu.fp8_tflops
    return gpu.bf16_tflops


def _link_gb_per_s(gpu: Accelerator) -> float:
    """As stated, or else PCIe 4 for what looks like a card, and a fast link for the rest."""
    is_card = (gpu.bandwidth_gb_per_s or 0) < _CARD_BELOW_GB_PER_S
    return gpu.link_gb_per_s or (_PCIE_4_GB_PER_S if is_card else math.inf)
