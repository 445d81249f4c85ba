"""The terms that latency is a sum of, and what to expect of their weights before any measurement."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.calibration.runs import LoadRun
from breakeven.capacity.latency.roofline import Roofline

TERMS = 7
STEP, EXPERTS, DECODE, PROMPT, ATTENTION, CONTEXT, DELAY = range(TERMS)

DELAY_AT_THE_SERVER = 0.1
"""In steps. An engine's own clock leaves out the network, so its TTFT is nearly all prefill."""


@dataclass(frozen=True)
class Loads:
    """Requests running, with their mean lengths, as arrays of one size."""

    n: Floats
    input_tokens: Floats
    output_tokens: Floats
    prompt_tokens: Floats
    """The input tokens that are not cached."""

    @classmethod
    def of(cls, runs: Sequence[LoadRun]) -> "Loads":
        rows = [(run.in_flight, run.input_tokens, run.output_tokens, run.prompt_tokens) for run in runs]
        return cls(*np.array(rows, dtype=float).reshape(-1, 4).T)

    @cached_property
    def logs(self) -> Floats:
        """The input counts as a geometric mean, so that a warm and a cold sweep at one length are apart."""
        return np.log([self.n, np.sqrt(self.input_tokens * self.prompt_tokens), self.output_tokens])


def latency_terms(at: Loads) -> Floats:
    """A row for each load. Latency in ms is the row times the weights."""
    n, steps = at.n, at.output_tokens
    terms = prefill_terms(at, n)
    terms[:, STEP] = steps  # Each step reads the weights.
    terms[:, EXPERTS] = steps * (np.sqrt(n) - 1)  # More tokens wake more experts.
    terms[:, DECODE] = n * (steps - 1)
    terms[:, CONTEXT] = n * (steps - 1) * (at.input_tokens + steps / 2 - 1)  # Decode reads the KV cache.
    terms[:, DELAY] = 1  # This is the network, the tokenizer and the scheduler.
    return terms


def first_token_terms(at: Loads, prompts: Floats) -> Floats:
    """TTFT is one step, a fixed delay, and the prefill of this many prompts."""
    terms = prefill_terms(at, prompts)
    terms[:, STEP] = terms[:, DELAY] = 1
    return terms


def prefill_terms(at: Loads, prompts: Floats) -> Floats:
    terms = np.zeros((len(at.n), TERMS))
    terms[:, PROMPT] = prompts * at.prompt_tokens
    terms[:, ATTENTION] = terms[:, PROMPT] * (2 * at.input_tokens - at.prompt_tokens)
    return terms


@dataclass(frozen=True)
class Prior:
    """Log-normal beliefs about each weight over the time of an unloaded step. Spreads are in logs.

    The defaults are round figures for 7B to 700B models on recent GPUs: a GPU does some 300 tokens'
    arithmetic in the time that it reads the weights; attention equals the rest of prefill at some 70,000
    tokens; a token's KV is some two millionths of the weights. The expert share is near 0 for a dense
    model and 0.1 to 0.7 for a mixture, hence its spread.
    """

    experts: float = 0.06
    per_decode_token: float = 1 / 300
    per_prompt_token: float = 1 / 300
    attention: float = 1 / 300 / 70_000
    per_context_token: float = 2e-6
    delay: float = 2.5
    """What holds up a request and no other: the network, the tokenizer and the scheduler."""
    experts_spread: float = 2.5
    own_spread: float = 0.9

    @classmethod
    def of(cls, roofline: Roofline) -> "Prior":
        alone, batched = (float(ms) for ms in roofline.base_ms(np.array([1.0, 36.0])))
        return cls(
            experts=max(0.02, (batched / alone - 1) / (math.sqrt(36) - 1)),
            per_decode_token=roofline.per_decode_token_ms / alone,
            per_prompt_token=roofline.per_prompt_token_ms(0) / alone,
            attention=max(1e-12, roofline.attention_ms / alone),
            per_context_token=max(1e-9, roofline.per_context_token_ms(2048) / alone),
            experts_spread=1.5,
            own_spread=0.6,
        )

    @property
    def mean(self) -> Floats:
        ratios = (
            self.experts,
            self.per_decode_token,
            self.per_prompt_token,
            self.attention,
            self.per_context_token,
        )
        return np.log([1, *ratios, self.delay])

    @property
    def covariance(self) -> Floats:
        """Weights move together: all with the machine, four with its kernels, two with its arithmetic."""
        own = np.full(TERMS, self.own_spread)
        own[[STEP, EXPERTS, PROMPT, DELAY]] = 0.1, self.experts_spread, 0.1, 1
        shared = np.zeros((3, TERMS))
        shared[0] = 10
        shared[1, [DECODE, PROMPT, ATTENTION, CONTEXT]] = 0.7
        shared[2, [PROMPT, ATTENTION]] = 2 / 3 * self.own_spread
        return np.asarray(np.diag(own**2) + shared.T @ shared)
