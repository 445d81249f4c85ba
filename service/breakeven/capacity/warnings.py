"""What a user must know before trusting an estimate, a simulation or a recommendation."""

from collections.abc import Iterator

import numpy as np

from breakeven.capacity.mix import parts_of
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.workload import TracedWorkload
from breakeven.codes import Code
from breakeven.values import Notice

CEILINGS = {
    "memory": "the KV cache",
    "max_batch_size": "the profile's largest batch",
    "plateau": "the plateau in the measurements",
    "max_batched_tokens": "the profile's budget of tokens in a step",
    "service_limit": "the largest batch size that this service considers",
    "measured_range": "the measured range",
    "batch_sizes": "batch_sizes",
}

SHORT_RUN = Notice(
    code=Code.SHORT_RUN,
    detail="This traffic needs a longer run than was simulated, so the tails are rough and may be low. "
    "Check them with a simulation of more requests, on several seeds.",
)

SLO_AT_RISK = Notice(
    code=Code.SLO_AT_RISK,
    detail="The fleet is within its safe rate, but the run at its real load missed the SLO. "
    "Add a replica, or check it with a long simulation.",
)

_LONG_PROMPT_TOKENS = 2048
"""vLLM's default step for its server on smaller GPUs: shorter prompts would not be chunked anyway."""

_NOTICEABLE_STALL_MS = 200
"""A reader notices a pause in a stream from about this long. It is a judgement."""

_RARE = 0.001
"""The share beyond the highest percentile that an SLO can name."""

_FEWEST_IN_TAIL = 20
"""A count of 20 has a standard error of 22%."""


def about_inputs(replica: Replica) -> tuple[Notice, ...]:
    """The warnings that hold at any batch size and rate."""
    known = (*replica.timing.warnings, *(replica.kv_budget.warnings if replica.kv_budget else ()))
    return tuple(
        dict.fromkeys(
            (*known, *_unused(replica), *_reasoning(replica), *_lengths(replica), *_short_trace(replica))
        )
    )


def about_size(replica: Replica, batch_size: int) -> tuple[Notice, ...]:
    found = []
    name = min(replica.ceilings, key=replica.ceilings.__getitem__)
    if batch_size > replica.ceilings[name]:
        detail = (
            f"Batch size {batch_size:,} is never reached reliably: {CEILINGS[name]} allows "
            f"{replica.ceilings[name]:,}. The figures are for the requests that do run at once."
        )
        found.append(Notice(code=Code.BATCH_SIZE_CAPPED, detail=detail))
    measured = replica.timing.measured_up_to
    if measured and replica.running_limit(batch_size) > measured:
        detail = (
            f"The measurements stop at {measured:,} running requests, so capacity at batch size "
            f"{batch_size:,} is extrapolated. Measure at that concurrency."
        )
        found.append(Notice(code=Code.BEYOND_MEASURED_RANGE, detail=detail))
    return tuple(found)


def about_memory(replica: Replica, batch_size: int) -> tuple[Notice, ...]:
    """A measured batch, or one within the engine's own cap, is taken to fit."""
    known_to_fit = replica.timing.measured_up_to or replica.profile.max_batch_size or 1
    if replica.kv_budget or replica.workload.request_shape.is_embedding or batch_size <= known_to_fit:
        return ()
    detail = (
        f"Nothing says that {batch_size:,} requests fit in the KV cache. Give the profile the size of its "
        "KV cache, or its model and accelerator."
    )
    return (Notice(code=Code.MEMORY_NOT_CHECKED, detail=detail, field="profile.kv_capacity_gib"),)


def about_deadline(replica: Replica, latency_ms: float) -> tuple[Notice, ...]:
    hours = replica.workload.deadline_hours
    if not replica.workload.volume.is_offline or hours is None or latency_ms <= hours * 3.6e6:
        return ()
    detail = (
        f"Some requests take {latency_ms / 3.6e6:,.3g} hours, which is past the deadline. Set a limit "
        "on latency to size for the deadline, or limit the wait to fill a batch if static batches fill "
        "slowly."
    )
    return (Notice(code=Code.DEADLINE_MISSED, detail=detail, field="slo.latency_ms"),)


def inside_the_margin(peak_rate: float, safe_rate: float) -> Notice:
    detail = (
        f"These replicas meet the SLO only inside the safety margin: the peak is {peak_rate:,.4g} requests a "
        f"second, and they safely serve {safe_rate:,.4g}. Add replicas."
    )
    return Notice(code=Code.SLO_AT_RISK, detail=detail, field="replicas")


def overloaded(utilization: float, consequence: str) -> Notice:
    detail = (
        f"The peak rate is {utilization:,.3g} times the capacity, so {consequence}. "
        "Add replicas, or raise the batch size."
    )
    return Notice(code=Code.OVERLOADED, detail=detail)


def _unused(replica: Replica) -> Iterator[Notice]:
    workload = replica.workload
    if workload.cache_read_tokens and not replica.profile.prefix_caching:
        yield Notice(
            code=Code.PREFIX_CACHING_OFF,
            detail="Prefix caching is off in the profile, so cached prompt tokens are computed again and "
            "only a hosted API gains from them. Turn it on if the engine caches prefixes.",
            field="profile.prefix_caching",
        )
    if workload.steps != workload.calls_per_task and workload.slo and workload.slo.latency_ms:
        yield Notice(
            code=Code.STEPS_IGNORED,
            detail=f"The limit on latency is held for one call, and not for {workload.steps:,} in sequence. "
            "If it is for the whole task, make the kind of work an agent.",
            field="kind",
        )


def _reasoning(replica: Replica) -> Iterator[Notice]:
    for part in parts_of(replica.workload):
        if part.reasoning_tokens and part.slo and part.slo.ttft_ms and part.slo.first_answer_ms is None:
            yield Notice(
                code=Code.REASONING_DELAYS_ANSWER,
                detail="The limit on the first token is met by the first token of the reasoning, and the "
                f"answer starts {part.reasoning_tokens:,.0f} tokens later. Set a limit on the first "
                "answer to bound the user's wait.",
                field="slo.first_answer_ms",
            )


def _lengths(replica: Replica) -> Iterator[Notice]:
    profile, traffic = replica.profile, replica.traffic
    prompt = traffic.longest_input(0.05)
    sizes_for_stalls = replica.slo and replica.slo.stall_ms
    minds_stalls = not sizes_for_stalls and not replica.workload.volume.is_offline
    if minds_stalls and profile.max_batched_tokens is None and prompt >= _LONG_PROMPT_TOKENS:
        stall_ms = replica.batching.stall_ms(prompt)
        if stall_ms > _NOTICEABLE_STALL_MS:
            yield Notice(
                code=Code.PREFILL_NOT_CHUNKED,
                detail=f"A prompt of {prompt:,.0f} tokens stalls every running request for about "
                f"{stall_ms:,.0f} ms, which mean TPOT hides. Turn on chunked prefill if it is off, "
                "and give the profile its budget of tokens in a step.",
                field="profile.max_batched_tokens",
            )
    longest = max(
        traffic.longest_input(_RARE) + traffic.output_tokens,
        traffic.input_tokens + float(traffic.longest_outputs(np.array([_RARE]))[0]),
    )
    if replica.kv_budget and replica.ceilings["memory"] and not replica.kv_budget.holds(longest):
        yield Notice(
            code=Code.LONG_REQUESTS_DO_NOT_FIT,
            detail=f"The longest requests, of about {longest:,.0f} tokens, do not fit in the KV cache. They "
            "are simulated running alone, but an engine refuses them. Add memory, or cap the lengths.",
        )


def _short_trace(replica: Replica) -> Iterator[Notice]:
    workload, slo = replica.workload, replica.slo
    if slo and isinstance(workload, TracedWorkload):
        count = len(workload.requests.at_ms)
        if count * (100 - slo.percentile) < 100 * _FEWEST_IN_TAIL:
            yield Notice(
                code=Code.SHORT_TRACE,
                detail=f"A trace of {count:,} requests says little about p{slo.percentile:g}. Import a "
                "longer one.",
            )
