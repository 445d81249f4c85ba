"""The replica that an engine is asked to start, and what each engine's module provides."""

import math
from dataclasses import dataclass
from typing import Protocol

from breakeven.capacity.latency import weights
from breakeven.capacity.profile import Precision, Profile
from breakeven.engines.metrics import Metrics

Options = dict[str, str | float | bool | None]


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A profile's limits are totals over its data-parallel ranks, and most engines take them for one rank."""

    profile: Profile
    batch_size: int
    context_tokens: int | None
    """The longest request to accept. None leaves it to the engine, which reads it from the checkpoint."""
    cache_tokens: int
    """The size of one KV cache for all the slots, for an engine that must be told it."""
    embeds: bool = False

    @property
    def requests_per_rank(self) -> int:
        return math.ceil(self.batch_size / self.profile.data_parallel_ranks)

    @property
    def step_tokens_per_rank(self) -> int | None:
        """None if the profile states none, or fewer than the running requests, which engines refuse."""
        tokens = (self.profile.max_batched_tokens or 0) // self.profile.data_parallel_ranks
        return tokens if tokens >= self.requests_per_rank else None

    def checkpoint(self, *, can_quantize: bool) -> tuple[str, bool]:
        """The weights to load, and whether the engine must quantize them to FP8 as it loads them."""
        if self.profile.checkpoint:
            return self.profile.checkpoint, False
        model, precision = self.profile.model, weights.weight_precision(self.profile)
        published: Precision = (model and model.weight_precision) or "bf16"
        quantizes = can_quantize and precision == "fp8" and weights.same_format(published, "bf16")
        if not quantizes and not weights.same_format(published, precision):
            return placeholder(precision), False
        return (model and model.checkpoint) or placeholder(published), quantizes


class Engine(Protocol):
    """An engine's module. Its functions give None where the engine cannot run what is asked."""

    RELEASE: str
    """The release whose arguments it follows."""
    KV_CACHE_TYPES: dict[Precision, str]
    """The engine's name for each KV precision under 16 bits that it supports."""

    @property
    def METRICS(self) -> Metrics | None:  # noqa: N802
        """None if it does not export enough to be observed."""

    def batch_arguments(self, launch: Launch) -> list[str] | None:
        """The arguments that set the batch size and the size of a step."""

    def serve_arguments(self, launch: Launch) -> list[str] | None:
        """The whole command, apart from its port."""


def options(values: Options) -> list[str]:
    """Each flag and its value. True gives the flag alone, and False or None leaves it out."""
    arguments = []
    for flag, value in values.items():
        if value is True:
            arguments.append(flag)
        elif value is not None and value is not False:
            arguments += [flag, str(value).removesuffix(".0") if isinstance(value, float) else str(value)]
    return arguments


def placeholder(kind: str) -> str:
    """A word for the user to replace, where no checkpoint of this kind is known."""
    return f"YOUR_{kind.upper()}_CHECKPOINT"
