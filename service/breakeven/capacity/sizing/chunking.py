"""The cure for stalls: a limit on a step's tokens, which splits a long prompt into chunks."""

import bisect

import numpy as np
from msgspec.structs import replace

from breakeven.capacity.simulation.simulator import Load, Simulator
from breakeven.codes import Code
from breakeven.values import Notice

_CHUNK_SIZES: list[int] = np.unique(np.geomspace(8, 2**20, 600).astype(int)).tolist()
"""The values to choose among, which are 2% apart."""


def largest_chunk(simulator: Simulator, load: Load) -> int | None:
    """The largest `max_batched_tokens` at which this load meets its limit on stalls, if it then
    meets the whole SLO."""
    replica = simulator.replica
    chunks = [size for size in _CHUNK_SIZES if size < (replica.profile.max_batched_tokens or np.inf)]

    def excesses(chunk: int) -> dict[str, float] | None:
        profile = replace(replica.profile, max_batched_tokens=chunk)
        chunked = Simulator(replica.with_profile(profile), simulator.budget)
        return dict(chunked.check(load).excesses.items()) if chunked.is_stable(load) else None

    at = bisect.bisect_left(chunks, True, key=lambda chunk: (excesses(chunk) or {}).get("stall", 0) > 0)
    found = excesses(chunks[at - 1]) if at else None
    return chunks[at - 1] if found and max(found.values()) <= 0 else None


def stall_warnings(simulator: Simulator, load: Load) -> tuple[Notice, ...]:
    """The chunk size that would let this load meet the SLO, if stalls are what it misses."""
    if simulator.check(load).excesses.get("stall", 0) <= 0 or not (chunk := largest_chunk(simulator, load)):
        return ()
    detail = (
        f"Long prompts stall the running answers for longer than the SLO allows. With at most {chunk:,} "
        f"tokens in a step, batch size {load.batch_size:,} meets the SLO on {load.replicas:,} of these "
        "replicas."
    )
    return (
        Notice(
            code=Code.STALLS_NEED_CHUNKING, detail=detail, field="profile.max_batched_tokens", maximum=chunk
        ),
    )
