"""Checks a profile's setup against its model, and its runs against what that setup could have done."""

import math
from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from breakeven.capacity.latency import memory, weights
from breakeven.capacity.latency.reached import ReachedLoad, reached_loads
from breakeven.capacity.latency.roofline import peak_tflops
from breakeven.capacity.profile import Accelerator, MeasuredCurve, Model, Point, Profile
from breakeven.capacity.topology import topology_of
from breakeven.codes import Code
from breakeven.values import Notice

_MEMORY_SLACK = 1.15
"""A run seems to hold this much more than it did when TPOT counts the waits of preempted requests."""

_EMBEDDING_SHARE = 0.25
"""The most of a model's parameters that are looked up, and so cost neither arithmetic nor bandwidth."""

_GPU_MULTIPLES = (2, 4, 8, 16)


@lru_cache(maxsize=64)
def setup_warnings(profile: Profile) -> tuple[Notice, ...]:
    """What cannot be true of this profile as it is described."""
    return (*_parallelism(profile), *too_fast(profile), *_too_many_running(profile))


def splits_heads(model: Model, gpus: int) -> bool:
    """Tensor parallelism gives each GPU whole attention heads, and whole KV heads or a copy of one."""
    if model.attention_heads and model.attention_heads % gpus:
        return False
    return not model.kv_heads or model.kv_heads % gpus == 0 or gpus % model.kv_heads == 0


def too_fast(profile: Profile) -> Iterator[Notice]:
    """One warning for prompts and one for answers, each about the run that beats the data sheet by most."""
    model, gpu = profile.model, profile.accelerator
    if model is None or gpu is None or not isinstance(profile.curve, MeasuredCurve):
        return
    points = profile.curve.points
    if beaten := [point for point in points if is_prefill_too_fast(profile, point)]:
        point = max(beaten, key=lambda run: _least_prefill_ms(profile, run) / _first_token_ms(run))
        least_ms, first_ms = _least_prefill_ms(profile, point), _first_token_ms(point)
        detail = (
            f"In {len(beaten)} of {len(points)} runs the first token came sooner than these GPUs can "
            f"compute the prompt: {point.input_tokens - point.cache_read_tokens:,.0f} tokens take at least "
            f"{least_ms:,.0f} ms, not {first_ms:,.0f}. The prompts probably hit the prefix cache, and a "
            "fleet sized on them is too small. Measure again with new prompts for each run, or give each "
            "point's cache read tokens. Otherwise check the kind and number of GPUs, and the weights' "
            "precision."
        )
        yield Notice(code=Code.FASTER_THAN_POSSIBLE, detail=detail, field="profile.curve")
    step_ms = _least_step_ms(profile, model, gpu)
    if (tpot_ms := min(map(_step_ms, points))) < step_ms:
        detail = (
            f"A run took {tpot_ms:.3g} ms a token, but these GPUs take at least {step_ms:.3g} ms to read "
            "the weights once. Unless it used speculative decoding, check the weights' precision, and the "
            "kind and number of GPUs."
        )
        yield Notice(code=Code.FASTER_THAN_POSSIBLE, detail=detail, field="profile.curve")


def is_prefill_too_fast(profile: Profile, point: Point) -> bool:
    """Whether the run's first token came sooner than the profile's GPUs could have computed its prompt."""
    return _first_token_ms(point) < _least_prefill_ms(profile, point)


def _first_token_ms(point: Point) -> float:
    """TTFT, or else a time that includes it."""
    return point.ttft_ms or point.latency_ms or math.inf


def _step_ms(point: Point) -> float:
    """TPOT, or else the latency for each token, which is no less."""
    if not point.request_shape.decode_steps:
        return math.inf
    return point.tpot_ms or (point.latency_ms or math.inf) / point.output_tokens


def _least_prefill_ms(profile: Profile, point: Point) -> float:
    """2 FLOPs for each uncached token and parameter, at the data sheet's full speed. 0 if that is unknown."""
    model, gpu = profile.model, profile.accelerator
    tflops = peak_tflops(gpu, weights.weight_precision(profile)) if gpu else None
    if model is None or tflops is None:
        return 0
    flops = 2 * _multiplied_parameters(model) * (point.input_tokens - point.cache_read_tokens)
    return flops / (tflops * 1e9 * profile.gpus)


def _least_step_ms(profile: Profile, model: Model, gpu: Accelerator) -> float:
    """The time to read those parameters once, at the data sheet's full bandwidth."""
    if gpu.bandwidth_gb_per_s is None:
        return 0
    read_bytes = _multiplied_parameters(model) * weights.BYTES_PER_VALUE[weights.weight_precision(profile)]
    return read_bytes / (gpu.bandwidth_gb_per_s * 1e6 * profile.gpus)


def _multiplied_parameters(model: Model) -> float:
    active = model.active_parameters or model.parameters
    if model.vocabulary_size and model.hidden_size:
        return max(0, active - 2 * model.vocabulary_size * model.hidden_size)
    return active * (1 - _EMBEDDING_SHARE)


def _parallelism(profile: Profile) -> Iterator[Notice]:
    model, ranks, gpus = profile.model, profile.data_parallel_ranks, profile.gpus_per_rank
    if not topology_of(profile).is_one_server or profile.engine_family == "llama_cpp":
        return  # A pool may be several servers, and llama.cpp splits a model by its layers.
    if profile.gpus % ranks:
        detail = f"{profile.gpus} GPUs cannot be shared evenly among {ranks} ranks. Count all ranks in gpus."
        yield Notice(code=Code.PARALLELISM_INVALID, detail=detail, field="profile.gpus")
    elif model and not splits_heads(model, gpus):
        nearest = max(count for count in range(1, gpus) if splits_heads(model, count))
        heads = {"attention": model.attention_heads, "KV": model.kv_heads}
        counted = " and ".join(f"{count} {kind} heads" for kind, count in heads.items() if count)
        detail = (
            f"{gpus} GPUs cannot share the model's {counted} evenly, so an engine refuses them as one "
            f"tensor-parallel group. Use a count that can, such as {nearest}, or give the number of "
            "data-parallel ranks."
        )
        yield Notice(code=Code.PARALLELISM_INVALID, detail=detail, field="profile.gpus")


def _too_many_running(profile: Profile) -> Iterator[Notice]:
    is_stated = profile.kv_capacity_gib is not None or profile.kv_capacity_tokens is not None
    budget = memory.kv_budget(profile) if is_stated else memory.estimated_budget(profile)
    loads = reached_loads(profile)
    if budget is None or not loads:
        return
    load = max(loads, key=budget.held_by)
    if _explains(budget, load):
        return
    if is_stated:
        cure = "Check the profile's size of the KV cache, which is used as it is given"
    else:
        likely = " or ".join(_settings_that_explain(profile, load)) or "another accelerator or model"
        cure = f"The runs are believed. They probably had {likely}: correct the profile"
    fits = int(load.decoding * budget.capacity_tokens / budget.held_by(load))
    detail = (
        f"A run had about {load.decoding:,.0f} requests decoding at once, but this setup has KV memory for "
        f"{fits:,} of their length. {cure}."
    )
    yield Notice(code=Code.SETUP_CONTRADICTS_MEASUREMENTS, detail=detail)


def _explains(budget: memory.KvBudget | None, load: ReachedLoad) -> bool:
    return budget is None or budget.held_by(load) <= _MEMORY_SLACK * budget.capacity_tokens


def _settings_that_explain(profile: Profile, load: ReachedLoad) -> Iterator[str]:
    """For each setting, the smallest change that makes room for the load."""
    choices = {
        "weight_precision": ("weights in {}", ("fp8", "int4")),
        "kv_precision": ("a KV cache in {}", ("fp8",)),
        "gpu_memory_utilization": ("{:.0%} of GPU memory to use", (0.95,)),
        "gpus": ("{} GPUs", tuple(multiple * profile.gpus for multiple in _GPU_MULTIPLES)),
    }
    for field, (words, values) in choices.items():
        for value in values:
            if _explains(memory.estimated_budget(replace(profile, **{field: value})), load):
                yield words.format(value)
                break
