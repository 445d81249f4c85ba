"""What one batch size does on one number of replicas."""

from msgspec.structs import asdict, replace

from breakeven.budget import Budget
from breakeven.capacity import warnings
from breakeven.capacity.conversations import about_routing
from breakeven.capacity.estimates import Breakdown, Estimate, EstimateWithHeadroom
from breakeven.capacity.latency.misfit import refuse_misfit
from breakeven.capacity.profile import Profile
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.capacity.simulation.cache_hits import Simulators
from breakeven.capacity.simulation.outcome import Outcome
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.simulator import Load, Simulator
from breakeven.capacity.sizing.chunking import stall_warnings
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.sizing.searches import search_for_size
from breakeven.capacity.sizing.size_search import SizeSearch
from breakeven.capacity.workload import Workload
from breakeven.values import Notice


def estimate(
    profile: Profile,
    workload: Workload,
    constraints: Constraints,
    budget: Budget,
    batch_size: int,
    replicas: int,
) -> tuple[EstimateWithHeadroom, tuple[Notice, ...]]:
    """Capacity comes from formulas, and the latencies at the peak rate from a run. Costs are left empty."""
    replica = Replica(profile, workload, constraints.max_wait_ms, constraints.routing)
    refuse_misfit(replica.profile, workload.request_shape.kv_tokens)
    simulators = Simulators(replica, budget)
    simulator = simulators.at(workload.peak_rate / replicas, replicas)
    search = search_for_size(simulators, constraints, batch_size, replicas)
    answer = with_headroom(estimate_on(simulator, search, batch_size, replicas), search)
    found = warnings.about_inputs(simulator.replica) + warnings_on(simulator, answer)
    if answer.stable and answer.meets_slo is False:
        found += stall_warnings(simulator, Load(batch_size, answer.requests_per_s / replicas, replicas))
    return answer, found


def estimate_on(
    simulator: Simulator, search: SizeSearch, batch_size: int, replicas: int, *, rough: bool = False
) -> Estimate:
    """The simulator has the cache hits of this load. The search is asked only for the safe rate of a job."""
    replica = simulator.replica
    workload = replica.workload
    peak = workload.peak_rate
    rate, size = peak / replicas, replica.running_limit(batch_size)
    load, capacity = Load(batch_size, rate, replicas), simulator.capacity(batch_size)
    basis, relative_error = replica.reliability(batch_size, rate)
    full_tpot_ms = replica.batching.full_tpot_ms
    unloaded = Estimate(
        batch_size=batch_size,
        replicas=replicas,
        requests_per_s=peak,
        stable=simulator.is_stable(load),
        utilization=rate / capacity,
        capacity_requests_per_s=capacity * replicas,
        output_tokens_per_s=0
        if workload.request_shape.is_embedding
        else capacity * replica.traffic.output_tokens,
        tokens_per_s_per_user=None if full_tpot_ms is None else _tokens_per_s(float(full_tpot_ms[size - 1])),
        latency_ms=None,
        ttft_ms=None,
        tpot_ms=None,
        queue_ms=None,
        breakdown_ms=None,
        basis=basis,
        relative_error=relative_error,
        saving_vs_unbatched=1 - simulator.capacity(1) / capacity,
        job_hours=_job_hours(search, size, replicas, meets_slo=False),
        meets_slo=False if replica.slo else None,
        cache_hit_share=replica.cache_hit_share,
        rule_of_thumb=replica.batching.rule_of_thumb(size, rate),
    )
    if not unloaded.stable:
        return unloaded
    run = simulator.run(load, rough=rough)
    tpot, meets_slo = run.spread("tpot"), run.slo_check.met if replica.slo else None
    return replace(
        unloaded,
        tokens_per_s_per_user=_tokens_per_s(tpot.mean) if tpot else None,
        latency_ms=run.latency,
        ttft_ms=run.ttft,
        tpot_ms=tpot,
        at_percentile=run.at_percentile(),
        first_answer_ms=run.spread("first_answer"),
        stall_ms=run.spread("stall") if not rough or (replica.slo and replica.slo.stall_ms) else None,
        tail_basis=run.scaling.basis,
        queue_ms=run.queue,
        breakdown_ms=_breakdown(run, replica.batching.step_costs.overhead_ms),
        task_latency_ms=run.task_latency if run.calls_per_task > 1 else None,
        job_hours=_job_hours(search, size, replicas, meets_slo=bool(meets_slo)),
        meets_slo=meets_slo,
    )


def with_headroom(answer: Estimate, search: SizeSearch) -> EstimateWithHeadroom:
    safe_rates = search.fleets.around(search.replica.running_limit(answer.batch_size), answer.replicas)
    whole, one_lost = safe_rates.served_by([answer.replicas, answer.replicas - 1]).tolist()
    return EstimateWithHeadroom(
        **asdict(answer), max_requests_per_s=whole, max_requests_per_s_one_lost=one_lost
    )


def warnings_on(simulator: Simulator, answer: EstimateWithHeadroom) -> tuple[Notice, ...]:
    """The warnings that depend on the batch size and the load."""
    replica = simulator.replica
    found = warnings.about_size(replica, answer.batch_size)
    found += tuple(about_routing(replica.profile, [replica.workload], replica.routing, answer.replicas))
    if answer.latency_ms is None:
        return (*found, warnings.overloaded(answer.utilization, "the queue grows without end"))
    if answer.utilization >= 1:
        found += (warnings.overloaded(answer.utilization, "a queue builds up in the trace's peaks"),)
    if answer.meets_slo and answer.requests_per_s * (1 - ROUNDING_NOISE) > answer.max_requests_per_s:
        found += (warnings.inside_the_margin(answer.requests_per_s, answer.max_requests_per_s),)
    if simulator.is_too_noisy(
        Load(answer.batch_size, answer.requests_per_s / answer.replicas, answer.replicas)
    ):
        found += (warnings.SHORT_RUN,)
    return found + warnings.about_deadline(replica, answer.latency_ms.p99)


def _job_hours(search: SizeSearch, size: int, replicas: int, *, meets_slo: bool) -> float | None:
    """Requests / (replicas × safe rate). If no rate meets the SLO, the job runs at `max_utilization`.

    A safe rate keeps a margin, so a load that is known to meet the SLO may be above it, and then counts.
    """

    def served_rate() -> float:
        allowed_rate = search.rates.allowed_rate(size)
        known_rate = min(allowed_rate, search.peak / replicas) if meets_slo else 0
        return replicas * (max(search.fleets.exact(size).rate, known_rate) or allowed_rate)

    return search.replica.workload.volume.hours_to_finish(served_rate)


def _tokens_per_s(tpot_ms: float) -> float | None:
    return 1000 / tpot_ms if tpot_ms > 1e-12 else None


def _breakdown(run: Outcome, overhead_ms: float) -> Breakdown:
    """Calibration scales TTFT but not the queue, so the queue and the overhead are capped at TTFT."""
    ttft_ms = min(run.ttft.mean, run.latency.mean)
    overhead_ms = min(overhead_ms, ttft_ms)
    queue_ms = min(run.queue.mean, ttft_ms - overhead_ms)
    return Breakdown(
        queue=queue_ms,
        prefill=max(0.0, ttft_ms - queue_ms - overhead_ms),
        decode=run.latency.mean - ttft_ms,
        overhead=overhead_ms,
    )
