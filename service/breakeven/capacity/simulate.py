"""Simulations that a user asks for: of a workload, of its trace, or of a list of requests."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from breakeven.budget import Budget
from breakeven.capacity import warnings
from breakeven.capacity.conversations import about_routing
from breakeven.capacity.estimates import RequestTimes, Simulation
from breakeven.capacity.latency.misfit import refuse_misfit
from breakeven.capacity.profile import Profile, StepModelCurve
from breakeven.capacity.request_shape import RequestShape
from breakeven.capacity.simulation.cache_hits import Simulators
from breakeven.capacity.simulation.outcome import Outcome
from breakeven.capacity.simulation.player import Player
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.sampling import RandomSampler, RunLength
from breakeven.capacity.simulation.simulator import Load, Simulator
from breakeven.capacity.simulation.traffic import Requests, TracedTraffic
from breakeven.capacity.workload import ListedRequest, Slo, Trace, TracedWorkload, Workload
from breakeven.errors import InvalidError
from breakeven.values import Notice, Routing

DEFAULT_REQUEST_COUNT = 100_000

_LONGEST_LEAD_IN = 400_000
_LEAD_IN_TURNOVERS = 5
"""A fleet warms up for five latencies. If that would take too long, a part of it stands for the whole."""

_RANDOM_SAMPLE_FACTOR = 2
"""A run's needed length is stated for a typical sample. A random one must be at least this much longer."""

_FEWEST_TURNOVERS = 20
"""A replay that fills each replica's batch fewer times than this mostly shows its own start."""


def simulate(
    profile: Profile,
    workload: Workload,
    *,
    request_count: int | None,
    batch_size: int,
    replicas: int = 1,
    max_wait_ms: float | None = None,
    routing: Routing | None = None,
    seed: int = 0,
) -> Simulation:
    """Replay the workload's trace from a cold start, or else draw requests at its peak rate.

    Unless the balancer looks at their load, the replicas all see alike traffic. The drawn requests are then
    all spent on one of them, once it is warm.
    """
    replica = Replica(profile, workload, max_wait_ms, routing, RandomSampler(seed))
    refuse_misfit(replica.profile, workload.request_shape.kv_tokens)
    load = Load(batch_size, workload.peak_rate / replicas, replicas)
    simulator = Simulators(replica, Budget()).at(load.rate, replicas)
    replica = simulator.replica
    stable = simulator.is_stable(load)
    found = tuple(about_routing(profile, [workload], routing, replicas))
    if not stable:
        utilization = load.rate / simulator.capacity(batch_size)
        found += (warnings.overloaded(utilization, "latencies grow with the length of the run"),)

    if isinstance(replica.traffic, TracedTraffic):
        requests = replica.traffic.replay(request_count)
        run = simulator.play(load, requests, replicas, seed)
        throughput = _throughput(requests, run)
        is_short = len(run.latency_ms) < _FEWEST_TURNOVERS * replicas * run.busiest
    else:
        count = request_count or DEFAULT_REQUEST_COUNT
        batch = replica.batching.typical_batch(replica.running_limit(batch_size), load.rate)
        together = min(
            replica.balancer.replicas_in_a_run(replicas), _LONGEST_LEAD_IN // (_LEAD_IN_TURNOVERS * batch)
        )
        lead_in = max(
            int(simulator.requests_needed(load._replace(replicas=1)) / 5),
            _LEAD_IN_TURNOVERS * batch * together,
        )
        length = RunLength(count, min(_LONGEST_LEAD_IN, lead_in) if stable else 0)
        fleet = together if together > 1 else replicas
        requests = replica.balancer.requests(replica.traffic, load.rate, fleet, length, rough=False)
        run = simulator.play(load, requests, together)
        throughput = replicas * (load.rate if stable else _throughput(requests, run) / together)
        is_short = stable and (
            simulator.is_too_noisy(load, count // _RANDOM_SAMPLE_FACTOR) or count < batch * together
        )
    return _summary(replica, run, batch_size, throughput, found + ((warnings.SHORT_RUN,) if is_short else ()))


def simulate_requests(
    profile: Profile,
    requests: Sequence[ListedRequest],
    *,
    batch_size: int,
    replicas: int = 1,
    max_wait_ms: float | None = None,
    routing: Routing | None = None,
    seed: int = 0,
) -> Simulation:
    """Play exactly these requests from a cold start. Those that arrive together keep their order."""
    if not requests:
        raise InvalidError("give at least one request", field="requests")
    listed = np.array([(each.at_ms, each.input_tokens, each.output_tokens) for each in requests], dtype=float)
    by_arrival = np.argsort(listed[:, 0], kind="stable")
    at_ms, inputs, outputs = (
        listed[by_arrival, 0],
        *(listed[by_arrival, at].astype(np.int64) for at in (1, 2)),
    )
    workload = _as_workload(Requests(at_ms, inputs, outputs, slice(None)))
    replica = Replica(profile, workload, max_wait_ms, routing, RandomSampler(seed))
    kv_tokens = np.array([RequestShape(each.input_tokens, each.output_tokens).kv_tokens for each in requests])
    refuse_misfit(replica.profile, kv_tokens.mean())
    refuse_misfit(replica.profile, kv_tokens.max(), field=f"requests[{kv_tokens.argmax()}]")

    arrivals = Requests(at_ms, inputs, np.maximum(1, outputs), slice(None))
    run = Player(replica).play(batch_size, arrivals, replicas, seed)
    times = (at_ms + np.array([run.ttft_ms, run.latency_ms])).T[np.argsort(by_arrival)].tolist()
    return replace(
        _summary(replica, run, batch_size, _throughput(arrivals, run), ()),
        requests=tuple(RequestTimes(first_token_ms=first, finished_ms=last) for first, last in times),
    )


def warm_up() -> None:
    """Load the compiled kernels and draw the commonest samples, so that no request waits for that."""
    request = ListedRequest(at_ms=0, input_tokens=1, output_tokens=2)
    profile = Profile(curve=StepModelCurve(base_ms=1, per_token_ms=1))
    simulate_requests(profile, [request], batch_size=1)
    workload = Workload(requests_per_s=1, input_tokens=1, output_tokens=2, slo=Slo(tpot_ms=1))
    simulator = Simulator(Replica(profile, workload), Budget())
    for rough in True, False:
        simulator.check(Load(batch_size=1, rate=1), rough=rough)


def _as_workload(requests: Requests) -> TracedWorkload:
    """Only its lengths are read: they choose the curve and set the memory ceiling."""
    inputs, outputs = requests.input_tokens, requests.output_tokens
    return TracedWorkload(
        requests_per_s=1,
        input_tokens=float(inputs.mean()),
        output_tokens=float(outputs.mean()),
        input_tokens_cv=float(inputs.std() / inputs.mean()),
        output_tokens_cv=float(outputs.std() / max(1, outputs.mean())),
        requests=Trace("", requests.at_ms, inputs.astype(np.int32), outputs.astype(np.int32)),
    )


def _throughput(requests: Requests, run: Outcome) -> float:
    """Requests a second, from the first arrival to the last finish."""
    finished_ms = requests.at_ms - requests.at_ms[0] + run.latency_ms
    return 1000 * len(finished_ms) / float(finished_ms.max())


def _summary(
    replica: Replica, run: Outcome, batch_size: int, throughput: float, found: tuple[Notice, ...]
) -> Simulation:
    return Simulation(
        completed=len(run.latency_ms),
        requests_per_s=throughput,
        latency_ms=run.latency,
        ttft_ms=run.ttft,
        tpot_ms=run.spread("tpot"),
        first_answer_ms=run.spread("first_answer"),
        stall_ms=run.spread("stall"),
        tail_basis=run.scaling.basis,
        cache_hit_share=replica.cache_hit_share,
        queue_ms=run.queue,
        slot_utilization=run.tokens_per_step / batch_size,
        basis=replica.reliability(run.busiest, run.busiest * 1000 / float(run.latency_ms.mean()))[0],
        warnings=(*warnings.about_inputs(replica), *warnings.about_size(replica, batch_size), *found),
    )
