"""Whether an engine would refuse too many of a workload's requests, for its context or its KV cache."""

from msgspec.structs import replace

from breakeven.capacity.latency.misfit import misfit
from breakeven.capacity.long_requests import MOST_REFUSED, context_needed, surely_enough_context
from breakeven.capacity.mix import parts_of
from breakeven.capacity.profile import Profile
from breakeven.capacity.workload import Workload
from breakeven.codes import Code
from breakeven.values import Notice


def refusal(profile: Profile, workload: Workload) -> Notice | None:
    """Why the weights do not fit, or why over `MOST_REFUSED` of one workload's requests do not."""
    for part in parts_of(workload):
        # The exact length takes a search, which is left out when a longer request fits too.
        if _why_not(profile, part, surely_enough_context(part)):
            tokens = context_needed(part)
            if reason := _why_not(profile, part, tokens):
                varies = tokens > part.input_tokens + part.output_tokens + 1
                share = f"{MOST_REFUSED:.0%} of the requests have {tokens:,} tokens or more. "
                is_about_length = varies and reason.code == Code.REQUEST_DOES_NOT_FIT
                return replace(reason, detail=share + reason.detail) if is_about_length else reason
    return None


def _why_not(profile: Profile, workload: Workload, tokens: float) -> Notice | None:
    context = profile.model.max_context_tokens if profile.model else None
    if context and tokens > context:
        detail = (
            f"A request of {tokens:,.0f} tokens is longer than the model's context of {context:,}. "
            "Use a model with a longer context, or send shorter requests."
        )
        return Notice(code=Code.REQUEST_DOES_NOT_FIT, detail=detail, field="workload.input_tokens")
    return misfit(profile, tokens if workload.request_shape.kv_tokens else 0)
