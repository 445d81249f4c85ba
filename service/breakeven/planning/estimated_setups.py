"""Setups that nobody measured: a roofline for each priced accelerator, count of GPUs and precision."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from breakeven.capacity.calibration.plausibility import splits_heads
from breakeven.capacity.latency.misfit import misfit
from breakeven.capacity.latency.roofline import roofline
from breakeven.capacity.latency.runtime import GIB, default_step_tokens
from breakeven.capacity.latency.weights import BYTES_PER_VALUE, same_format, weight_bytes, weight_precision
from breakeven.capacity.profile import Accelerator, MeasuredCurve, Model, Precision, Profile, RooflineCurve
from breakeven.capacity.time_factor import time_factor
from breakeven.codes import Code
from breakeven.cost.billing.prices import Hardware
from breakeven.cost.fleets.terms import AskedFleet, FleetTerms
from breakeven.engines import vllm
from breakeven.planning.machines import servers_for
from breakeven.values import Notice

GPU_COUNTS = (1, 2, 4, 8)
_FOUR_BIT_FLOATS = ("fp4", "nvfp4", "mxfp4")
_FOUR_BITS = (*_FOUR_BIT_FLOATS, "int4")
_LONGEST_ID_PART = 48
"""Two such parts and the rest of a setup's id are within the 128 characters of an id."""


@dataclass(frozen=True, kw_only=True)
class EstimatedSetups:
    """What the estimates are made from. Making them takes computing, so it waits until the search runs."""

    model: Model
    servers: Sequence[tuple[Accelerator, Sequence[Hardware]]]
    precisions: Sequence[Precision] | None
    """Those that were asked for."""
    profiles: Sequence[Profile]
    """The model's stored profiles."""
    terms: FleetTerms

    def fleets(self, request_tokens: float) -> tuple[list[AskedFleet], list[Notice]]:
        """Each setup that holds a request of this length, on each server that has its GPUs. If there
        is none, the notice says why."""
        possible = list(self._setups(time_factor(self.profiles)))
        unmeasured = [(profile, servers) for profile, servers in possible if not self._was_measured(profile)]
        fleets = [
            AskedFleet(profile, server, self.terms)
            for profile, servers in unmeasured
            if misfit(profile, request_tokens) is None
            for server in servers
        ]
        if fleets or len(unmeasured) < len(possible):
            return fleets, []
        return [], [self._why_none([profile for profile, _ in possible], request_tokens)]

    def _setups(self, factor: float) -> Iterator[tuple[Profile, list[Hardware]]]:
        """Only GPUs in one server are linked well enough to share a replica."""
        for gpu, servers in self.servers:
            if not _has_kernels(gpu, self.model):
                continue
            # A speed-up that was measured on known accelerators says nothing about one that is not.
            curve = RooflineCurve(time_factor=max(1, factor) if gpu.relative_error is None else factor)
            for gpus in GPU_COUNTS:
                large_enough = servers_for(gpus, servers)
                if not large_enough or not splits_heads(self.model, gpus):
                    continue
                for precision in self._precisions_on(gpu):
                    profile = self._profile(curve, gpu, gpus, precision)
                    if roofline(profile):
                        yield profile, large_enough

    def _profile(self, curve: RooflineCurve, gpu: Accelerator, gpus: int, precision: Precision) -> Profile:
        """vLLM with its defaults for this GPU. It caches prefixes for every model that has attention."""
        has_attention = bool(self.model.kv_bytes_per_token or self.model.sliding_kv_bytes_per_token)
        return Profile(
            id=f"{setup_id(self.model, gpu, gpus, precision)}-estimate",
            curve=curve,
            model=self.model,
            accelerator=gpu,
            gpus=gpus,
            engine=f"vllm {vllm.RELEASE}",
            weight_precision=precision,
            prefix_caching=has_attention,
            gpu_memory_utilization=vllm.MEMORY_SHARE,
            max_batched_tokens=default_step_tokens(gpu),
        )

    def _precisions_on(self, gpu: Accelerator) -> list[Precision]:
        """The published precision runs nearly anywhere, since engines widen what a GPU cannot multiply.

        Another is worth making only if the GPU has it. FP8 is the only usual one.
        """
        published = self.model.weight_precision or "bf16"
        usual: list[Precision] = [published, "fp8"] if BYTES_PER_VALUE[published] > 1 else [published]
        wanted = (published if same_format(each, published) else each for each in self.precisions or usual)
        runnable = [each for each in dict.fromkeys(wanted) if each == published or _has_precision(gpu, each)]
        is_amd = (gpu.name or "").upper().startswith("AMD")
        return [each for each in runnable if not (is_amd and each == "nvfp4")]  # It is NVIDIA's own format.

    def _was_measured(self, estimate: Profile) -> bool:
        """A guess about a setup that has been measured could only flatter it."""
        gpu_id, precision = estimate.accelerator and estimate.accelerator.id, weight_precision(estimate)
        return any(
            isinstance(profile.curve, MeasuredCurve)
            and (profile.accelerator and profile.accelerator.id, profile.gpus) == (gpu_id, estimate.gpus)
            and (profile.topology, profile.batching) == (estimate.topology, estimate.batching)
            and same_format(weight_precision(profile), precision)
            for profile in self.profiles
        )

    def _why_none(self, profiles: Sequence[Profile], request_tokens: float) -> Notice:
        if not profiles:
            names = ", ".join(str(gpu.id) for gpu, _ in self.servers)
            detail = (
                f"Nothing can be estimated on {names}. An accelerator needs its memory bandwidth and its "
                "FLOPS in bf16, and the FLOPS of a precision that the model is not published in. Store "
                "those, or allow the search more accelerators or precisions."
            )
            if not any(_has_kernels(gpu, self.model) for gpu, _ in self.servers):
                detail = (
                    f"{self.model.name or self.model.id} does not run on {names}: its kernels need a compute "
                    f"capability of {self.model.min_compute_capability:.1f}. Allow the search newer GPUs."
                )
            return Notice(code=Code.NO_SETUP_FOUND, detail=detail, field="search")
        roomiest = max(profiles, key=self._spare_gib)
        reason = misfit(roomiest, request_tokens)
        detail = (
            f"{self.model.name or self.model.id} fits no priced server that the search allows. The roomiest "
            f"setup is {roomiest.id}. {reason and reason.detail} The search can be asked for narrower "
            "weights. A replica that spans servers must be given as a self-hosted option of its own."
        )
        return Notice(code=Code.NO_SETUP_FOUND, detail=detail, field="search.model")

    def _spare_gib(self, profile: Profile) -> float:
        total_gib = profile.gpus * profile.accelerator.memory_gib if profile.accelerator else 0
        weights_gib = weight_bytes(self.model, weight_precision(profile)) / GIB
        return total_gib * profile.gpu_memory_utilization - weights_gib


def is_allowed(precision: Precision, model: Model | None, asked: Sequence[Precision] | None) -> bool:
    """Four bits can change a model's answers, so unasked they are taken only if it was published so."""
    if asked is not None:
        return any(same_format(each, precision) for each in asked)
    return precision not in _FOUR_BITS or (model is not None and model.weight_precision in _FOUR_BITS)


def setup_id(model: Model | None, gpu: Accelerator | None, gpus: int, precision: Precision) -> str:
    """Such as qwen3-32b-2x-h200-sxm-fp8."""
    model_id, gpu_id = (model and model.id) or "model", (gpu and gpu.id) or "gpu"
    return f"{model_id[:_LONGEST_ID_PART]}-{gpus}x-{gpu_id[:_LONGEST_ID_PART]}-{precision}"


def _has_kernels(gpu: Accelerator, model: Model) -> bool:
    """False only where the model is known not to run."""
    return gpu.compute_capability is None or gpu.compute_capability >= (model.min_compute_capability or 0)


def _has_precision(gpu: Accelerator, precision: Precision) -> bool:
    """Integer weights are widened as they are read, which any GPU can do."""
    if precision in _FOUR_BIT_FLOATS:
        return gpu.fp4_tflops is not None
    return precision != "fp8" or gpu.fp8_tflops is not None
