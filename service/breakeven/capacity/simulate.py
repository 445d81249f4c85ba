"""Simulations that a user asks for: of a workload, of its trace, or of a list of requests."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from breakeven.capacity import notices
from breakeven.capacity.answers import RequestTimes, Simulation
from breakeven.capacity.kernels import TIE_MS, Ints
from breakeven.capacity.outcomes import Outcome, play
from breakeven.capacity.profile import Profile, StepModelCurve
from breakeven.capacity.replica import Replica
from breakeven.capacity.timing import Floats
from breakeven.capacity.traffic import Requests, TracedTraffic
from breakeven.capacity.workload import ListedRequest, Trace, TracedWorkload, Workload
from breakeven.errors import InvalidError
from breakeven.values import Notice

DEFAULT_REQUEST_COUNT = 100_000

_LONGEST_LEAD_IN = 100_000


def simulate(
    profile: Profile,
    workload: Workload,
    *,
    request_count: int | None,
    batch_size: int,
    replicas: int = 1,
    max_wait_ms: float | None = None,
    seed: int = 0,
) -> Simulation:
    """Replay the workload's trace from a cold start, or else draw requests at its peak rate.

    Drawn traffic looks the same from every replica, so all the requests are spent on one, once it is warm.
    """
    replica = Replica(profile, workload, max_wait_ms, seed)
    notices.refuse_misfit(replica)
    rate, capacity = workload.peak_rate / replicas, replica.capacity(batch_size)
    stable = rate / replica.traffic.peak_over_run_rate < capacity
    warnings: tuple[Notice, ...] = ()
    if not stable:
        warnings = (notices.overloaded(rate / capacity, "latencies grow with the length of the run"),)

    if isinstance(replica.traffic, TracedTraffic):
        requests = replica.traffic.replay(request_count)
        run, order = _play_split(replica, requests, batch_size, replicas, seed)
        throughput = _throughput(requests.at_ms[order] + run.latency_ms, 0)
        if len(order) < 20 * replicas * run.busiest:
            warnings += (notices.SHORT_RUN,)
    else:
        count = request_count or DEFAULT_REQUEST_COUNT
        lead_in = min(_LONGEST_LEAD_IN, replica.run_needed(batch_size, rate, replicas) // 10) if stable else 0
        requests = replica.traffic.at_replica(rate, replicas, count, lead_in, rough=False)
        run = play(replica.engine(batch_size), requests, static=replica.static)
        finished_ms = requests.at_ms[requests.counted] + run.latency_ms
        throughput = replicas * (rate if stable else _throughput(finished_ms, requests.at_ms[0]))
        if stable and replica.is_too_noisy(batch_size, rate, replicas, count):
            warnings += (notices.SHORT_RUN,)
    return _summary(replica, run, batch_size, throughput, warnings)


def simulate_requests(
    profile: Profile,
    requests: Sequence[ListedRequest],
    *,
    batch_size: int,
    replicas: int = 1,
    max_wait_ms: float | None = None,
    seed: int = 0,
) -> Simulation:
    """Play exactly these requests from a cold start. Those that arrive together keep their order."""
    if not requests:
        raise InvalidError("give at least one request", field="requests")
    listed = np.array([(each.at_ms, each.input_tokens, each.output_tokens) for each in requests], dtype=float)
    by_arrival = np.argsort(listed[:, 0], kind="stable")
    at_ms, (inputs, outputs) = listed[by_arrival, 0], listed[by_arrival, 1:].T.astype(np.int64)
    arrivals = Requests(at_ms, inputs, outputs, slice(None))
    replica = Replica(profile, _as_workload(arrivals), max_wait_ms, seed)
    notices.refuse_misfit(replica)
    longest = int(np.argmax(listed[:, 1] + listed[:, 2]))
    if reason := notices.too_long(replica, listed[longest, 1:].sum()):
        raise InvalidError(f"{reason.code}: {reason.detail}", field=f"requests[{longest}]")

    run, order = _play_split(replica, arrivals, batch_size, replicas, seed)
    first_token_ms, finished_ms = at_ms[order] + run.ttft_ms, at_ms[order] + run.latency_ms
    as_listed = np.argsort(by_arrival[order])
    times = zip(first_token_ms[as_listed].tolist(), finished_ms[as_listed].tolist(), strict=True)
    return replace(
        _summary(replica, run, batch_size, _throughput(at_ms[order] - at_ms[0] + run.latency_ms, 0), ()),
        requests=tuple(RequestTimes(first_token_ms=first, finished_ms=last) for first, last in times),
    )


def warm_up() -> None:
    """Compile the simulator, or load it from Numba's cache, so that no request waits for that."""
    request = ListedRequest(at_ms=0, input_tokens=1, output_tokens=1)
    profile = Profile(curve=StepModelCurve(base_ms=1))
    for each in profile, replace(profile, batching="static"):
        simulate_requests(each, [request], batch_size=1)


def _as_workload(requests: Requests) -> TracedWorkload:
    """Only its lengths are read: they choose the curve and set the memory ceiling."""
    inputs, outputs = requests.input_tokens, requests.output_tokens
    return TracedWorkload(
        requests_per_s=1,
        input_tokens=float(inputs.mean()),
        output_tokens=float(outputs.mean()),
        input_tokens_cv=float(inputs.std() / inputs.mean()),
        output_tokens_cv=float(outputs.std() / outputs.mean()),
        requests=Trace("", requests.at_ms, inputs.astype(np.int32), outputs.astype(np.int32)),
    )


def _play_split(
    replica: Replica, requests: Requests, batch_size: int, replicas: int, seed: int
) -> tuple[Outcome, Ints]:
    """Send each request to a replica at random. The run's requests are `requests` in the order returned."""
    chosen = np.random.default_rng(seed).integers(replicas, size=len(requests.at_ms))
    order = np.argsort(chosen, kind="stable")
    split = Requests(
        requests.at_ms[order], requests.input_tokens[order], requests.output_tokens[order], slice(None)
    )
    ends = np.cumsum(np.bincount(chosen))
    return play(replica.engine(batch_size), split, static=replica.static, ends=ends), order


def _throughput(finished_ms: Floats, start_ms: float) -> float:
    return 1000 * len(finished_ms) / max(TIE_MS, float(finished_ms.max() - start_ms))


def _summary(
    replica: Replica, run: Outcome, batch_size: int, throughput: float, warnings: tuple[Notice, ...]
) -> Simulation:
    latency, ttft, tpot, queue = run.spreads
    return Simulation(
        completed=len(run.latency_ms),
        requests_per_s=throughput,
        latency_ms=latency,
        ttft_ms=ttft,
        tpot_ms=tpot,
        queue_ms=queue,
        slot_utilization=run.tokens_per_step / batch_size,
        basis=replica.trust(run.busiest, run.busiest * 1000 / float(run.latency_ms.mean()))[0],
        warnings=(*notices.about_inputs(replica), *notices.about_size(replica, batch_size), *warnings),
    )
