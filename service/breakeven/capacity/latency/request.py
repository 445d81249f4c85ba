"""The mean request, and how each kind of batching splits it into engine steps.

Throughout, `n` is the number of requests running at once.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.profile import Profile


@dataclass(frozen=True, kw_only=True)
class MeanRequest(ABC):
    input_tokens: float
    output_tokens: float
    cached_tokens: float = 0
    cached_variance: float = 0
    """Of the cached tokens, between the requests that hit the cache and those that miss it."""
    max_batched_tokens: int | None = None

    @property
    def prompt_tokens(self) -> float:
        """The input tokens that are computed. Even a wholly cached prompt computes its last token."""
        return max(1, self.input_tokens - self.cached_tokens)

    @property
    def attended_cached_tokens(self) -> float:
        """The cached tokens before a computed one, on average. Misses compute most, and have fewest.

        Attention costs I² − C² for a prompt of I with C cached, and the mean of that is I² − C̄² − Var(C).
        """
        return self.cached_tokens - self.cached_variance / self.prompt_tokens

    @property
    def context_tokens(self) -> float:
        """What it holds in the KV cache half way through its answer."""
        return self.input_tokens + self.output_tokens / 2

    @property
    def decode_steps(self) -> float:
        return self.output_tokens - 1

    @property
    def decode_context_tokens(self) -> float:
        """The cached tokens read over all decode steps: I + (I + 1) + ... + (I + O − 2)."""
        return max(0, self.decode_steps * (self.input_tokens + (self.decode_steps - 1) / 2))

    def steps(self, n: Floats) -> Floats:
        return self.prefill_steps(n) + self.decode_steps

    def prefill_context_tokens(self, n: Floats) -> Floats:
        """The cached tokens read during prefill: each chunk reads the prefix and the chunks before it."""
        chunks = self._chunks(n)
        earlier = (chunks - 1) / 2 * self._chunk_tokens(n)
        return chunks * (self.input_tokens - self.prompt_tokens + earlier)

    @abstractmethod
    def prefill_steps(self, n: Floats) -> Floats:
        """The steps from the request's start to its first token."""

    @abstractmethod
    def work_before_first_token_ms(self, n: Floats, prefill_ms: Floats, decode_ms: float) -> Floats:
        """The part of n requests' work that comes before this one's first token, given the work of one."""

    @abstractmethod
    def running_length_bias(self, output_cv: float) -> float:
        """The mean length of the answers that are running, over the mean length of all answers."""

    @abstractmethod
    def _chunk_tokens(self, n: Floats) -> Floats:
        """The prompt tokens that one step computes."""

    def _chunks(self, n: Floats) -> Floats:
        return np.asarray(np.ceil(self.prompt_tokens / self._chunk_tokens(n)))


class ContinuousRequest(MeanRequest):
    """The prompt gets what the other requests' decodes leave of each step."""

    def prefill_steps(self, n: Floats) -> Floats:
        if self.max_batched_tokens is None:
            return np.ones_like(n)
        # The tokens of n requests cannot pass faster than one full step at a time.
        crowded = n * (self.prompt_tokens + self.decode_steps) / self.max_batched_tokens - self.decode_steps
        return np.asarray(np.maximum(self._chunks(n), crowded))

    def work_before_first_token_ms(self, n: Floats, prefill_ms: Floats, decode_ms: float) -> Floats:
        """The others started at other times, so their work is spread evenly over this request's steps."""
        return prefill_ms + (n - 1) * (prefill_ms + decode_ms) * self.prefill_steps(n) / self.steps(n)

    def running_length_bias(self, output_cv: float) -> float:
        """A long answer stays longer, so the running ones are a sample weighted by length."""
        return 1 + output_cv**2

    def _chunk_tokens(self, n: Floats) -> Floats:
        most = self.max_batched_tokens
        if most is None:
            return np.full_like(n, self.prompt_tokens)
        decoding = np.minimum(n - 1, most * self.decode_steps / (self.prompt_tokens + self.decode_steps))
        return np.asarray(np.clip(most - decoding, 1, self.prompt_tokens))


class StaticRequest(MeanRequest):
    """The batch computes all its prompts first, and its requests end together."""

    def prefill_steps(self, n: Floats) -> Floats:
        if self.max_batched_tokens is None:
            return np.ones_like(n)
        return np.asarray(np.ceil(n * self.prompt_tokens / self.max_batched_tokens))

    def work_before_first_token_ms(self, n: Floats, prefill_ms: Floats, decode_ms: float) -> Floats:
        return n * prefill_ms

    def running_length_bias(self, output_cv: float) -> float:
        return 1

    def _chunk_tokens(self, n: Floats) -> Floats:
        return np.full_like(n, min(self.max_batched_tokens or np.inf, self.prompt_tokens))


def mean_request(
    profile: Profile,
    input_tokens: float,
    output_tokens: float,
    cached_tokens: float = 0,
    cached_variance: float = 0,
) -> MeanRequest:
    """`cached_tokens` of the prompt skip prefill, but still count as context."""
    return (StaticRequest if profile.batching == "static" else ContinuousRequest)(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cached_tokens=cached_tokens,
        cached_variance=cached_variance,
        max_batched_tokens=profile.max_batched_tokens,
    )
