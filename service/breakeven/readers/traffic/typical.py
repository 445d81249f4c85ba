"""What typical traffic is like, for an export whose totals do not tell."""

import math
from typing import Any

from msgspec.structs import replace

from breakeven.capacity.long_requests import lengths_of
from breakeven.capacity.workload import TYPICAL
from breakeven.catalog.records import WorkloadRecord
from breakeven.cost.billing.prices import HostedPrice
from breakeven.values import MAX_INPUT_TOKENS, MAX_OUTPUT_TOKENS

_RARE = 1e-3
"""Bounded prompts leave room in the context for all but this share of the answers."""


def with_typical_lengths(workload: WorkloadRecord) -> WorkloadRecord:
    return _assuming(workload, "input_tokens_cv", *(["output_tokens_cv"] if workload.output_tokens else []))


def with_a_typical_day(workload: WorkloadRecord, *, peak_is_within_a_day: bool) -> WorkloadRecord:
    """A peak over whole days comes on top of the day's own. One over a few hours is already a part of it."""
    if peak_is_within_a_day:
        workload = replace(workload, peak_factor=max(workload.peak_factor / max(TYPICAL["hourly_shape"]), 1))
    return _assuming(workload, "hourly_shape")


def within_limits(workload: WorkloadRecord, price: HostedPrice) -> WorkloadRecord:
    """Bound assumed lengths by what the price takes, since the traffic runs there now.

    A limit that even the mean breaks is not the one that this traffic meets, and is passed over.
    """
    if "input_tokens_cv" not in workload.assumed:
        return workload
    prompt, answer = price.max_input_tokens or math.inf, price.max_output_tokens or math.inf
    room = (price.max_context_tokens or math.inf) - workload.input_tokens - workload.output_tokens
    if 0 <= room < math.inf:
        long_answer = min(float(lengths_of(workload)[1].exceeded_by(_RARE)), answer)
        if long_answer > workload.output_tokens + room / 2:
            long_answer = answer = workload.output_tokens + room / 2
        prompt = min(prompt, workload.input_tokens + workload.output_tokens + room - long_answer)
    return replace(
        workload,
        max_input_tokens=_bound(prompt, workload.input_tokens, MAX_INPUT_TOKENS),
        max_output_tokens=_bound(answer, workload.output_tokens, MAX_OUTPUT_TOKENS),
    )


def _bound(limit: float, mean: float, highest: int) -> int | None:
    return max(int(limit), math.ceil(mean)) if 0 < mean <= limit <= highest else None


def _assuming(workload: WorkloadRecord, *names: Any) -> WorkloadRecord:
    return replace(workload, assumed=(*workload.assumed, *names), **{name: TYPICAL[name] for name in names})
