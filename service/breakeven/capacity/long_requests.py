"""The share of a workload's requests that are too long for a context, a prompt limit or an answer limit.

A trace is counted. Otherwise prompts and answers are independent, as they are in a simulation.
"""

from bisect import bisect_left
from functools import lru_cache
from math import inf

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.lengths import Lengths, lengths_with
from breakeven.capacity.workload import TracedWorkload, Workload

MOST_REFUSED = 0.01
"""An option that would refuse more than this share of a workload's requests cannot serve it."""

_SHARES = np.append(1 - np.geomspace(1e-3, 0.5, 64)[:-1], np.geomspace(0.5, 1e-6, 448))
_EDGES = np.concatenate([[1], _SHARES, [0]])
"""Answers are summed in slices of their distribution. In the long tail, each is 3% of the share above it."""
_ROUNDING = 1 + 1e-9


def share_too_long(
    workload: Workload, context: float = inf, prompt: float = inf, answer: float = inf
) -> float:
    """The share with more tokens than one of these limits. `context` is on prompt and answer together."""
    context, prompt, answer = context * _ROUNDING, prompt * _ROUNDING, answer * _ROUNDING
    if isinstance(workload, TracedWorkload):
        inputs, outputs = workload.requests.input_tokens, workload.requests.output_tokens
        return float(np.mean((inputs + outputs > context) | (inputs > prompt) | (outputs > answer)))
    prompts, answers = lengths_of(workload)
    lengths, weights = _slices(answers)
    too_long = prompts.shares_above(np.minimum(context - lengths, prompt))
    return float(weights @ np.where(lengths > answer, 1, too_long))


def context_needed(workload: Workload) -> int:
    """The fewest tokens that hold all but `MOST_REFUSED` of the requests, and at least the mean one."""
    mean = int(np.ceil(workload.input_tokens + workload.output_tokens))
    contexts = range(mean, max(mean, int(np.ceil(surely_enough_context(workload)))) + 1)
    return mean + bisect_left(contexts, True, key=lambda each: share_too_long(workload, each) <= MOST_REFUSED)


def surely_enough_context(workload: Workload) -> float:
    """A quick upper bound on `context_needed`: half of the refusals go to prompts, and half to answers."""
    if isinstance(workload, TracedWorkload):
        longest = float(workload.requests.input_tokens.max()) + float(workload.requests.output_tokens.max())
    else:
        longest = sum(float(each.exceeded_by(MOST_REFUSED / 2)) for each in lengths_of(workload))
    return max(longest, workload.input_tokens + workload.output_tokens)


def lengths_of(workload: Workload) -> tuple[Lengths, Lengths]:
    """Those of its prompts, and those of its answers."""
    prompts = lengths_with(workload.input_tokens, workload.input_tokens_cv, workload.max_input_tokens)
    if workload.request_shape.is_embedding:
        return prompts, Lengths(0)
    return prompts, lengths_with(
        workload.output_tokens, workload.output_tokens_cv, workload.max_output_tokens
    )


@lru_cache(maxsize=256)
def _slices(lengths: Lengths) -> tuple[Floats, Floats]:
    """The length in the middle of each slice, and the share of the requests that the slice holds."""
    if lengths.shape is None:
        return np.array([lengths.mean]), np.ones(1)
    return lengths.exceeded_by((_EDGES[:-1] + _EDGES[1:]) / 2), -np.diff(_EDGES)
