"""From a run as its tool reported it to a point that the fit can trust."""

from typing import NamedTuple

from msgspec.structs import replace

from breakeven import schemas
from breakeven.capacity.profile import Point
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.run import BenchmarkRun
from breakeven.readers.benchmarks.tails import credible_percentiles
from breakeven.readers.options import ProfileOptions

_MAX_FAILED_SHARE = 0.15  # past this share, the served requests no longer stand for the offered load
_MAX_UNFINISHED_SHARE = 0.5
_NOTABLY_UNFINISHED = 0.15
# Mean requests in flight over the set concurrency. Five waves of varied lengths drain to about 0.85.
_MIN_IN_FLIGHT_SHARE = 0.75
_MAX_IN_FLIGHT_SHARE = 1.25
_LEAST_CONCURRENCY = 0.75  # One client's mean is a little under 1, by the pauses between its requests.
_MIN_TPOT_MS = 0.01  # 100,000 tokens a second for one user: the reply came in one piece

CAVEATS = {
    Code.FAILED_REQUESTS: "Some requests failed, and the figures cover only the rest",
    Code.SHORT_BENCHMARK: "Many requests were cut off at the end, so the means favour quick ones; run longer",
    Code.LOAD_INFERRED: (
        "No rate or concurrency is stated, as in a burst, so the concurrency is the mean number of "
        "requests in flight; a sweep at fixed concurrencies is more exact"
    ),
    Code.CONCURRENCY_NOT_REACHED: (
        "Too few requests were in flight to hold the set concurrency, so their mean number is used; "
        "send at least five times as many requests as the concurrency"
    ),
    Code.PERCENTILES_NOT_READ: (
        "Percentiles that are out of order, or too far from their mean to be of the same time in the same "
        "unit, were left out"
    ),
}


class CheckedRun(NamedTuple):
    run: BenchmarkRun
    point: Point
    caveats: tuple[Code, ...]


def check_run(run: BenchmarkRun, options: ProfileOptions) -> CheckedRun:
    """Raises InvalidError if the run is no measurement. The options fill only what the run leaves out."""
    caveats = _check_failures(run)
    input_tokens = options.input_tokens if run.input_tokens is None else run.input_tokens
    output_tokens = options.output_tokens if run.output_tokens is None else run.output_tokens
    if input_tokens is None or output_tokens is None:
        lengths = {"input tokens": input_tokens, "output tokens": output_tokens}
        missing = " and the ".join(name for name, length in lengths.items() if length is None)
        raise InvalidError(f"does not state its mean lengths: give the {missing}")
    if input_tokens < 1 or (output_tokens < 1 and (output_tokens or run.tpot_ms)):
        raise InvalidError("has less than one input or output token a request")
    run = _without_empty_times(run) if output_tokens else _without_decoding(run, options)
    concurrency, caveat = _concurrency(run, _in_flight(run, output_tokens), options)
    means = {"ttft_ms": run.ttft_ms, "tpot_ms": run.tpot_ms, "latency_ms": run.latency_ms}
    percentiles, incredible = credible_percentiles(run.tails, means)
    if incredible:
        caveats += (Code.PERCENTILES_NOT_READ,)
    point = Point(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        concurrency=concurrency,
        requests_per_s=run.requests_per_s,
        arrival_cv=run.arrival_cv if run.requests_per_s else 1,
        latency_ms=run.latency_ms,
        ttft_ms=run.ttft_ms,
        tpot_ms=run.tpot_ms,
        output_tokens_per_s=run.output_tokens_per_s,
        request_count=round(run.completed or run.request_count or 0) or None,
        input_tokens_cv=run.input_tokens_cv,
        output_tokens_cv=run.output_tokens_cv,
        cache_read_tokens=min(run.cache_read_tokens or 0, input_tokens),
        percentiles=percentiles,
    )
    schemas.check(point)
    return CheckedRun(run, point, (*caveats, caveat) if caveat else caveats)


def _check_failures(run: BenchmarkRun) -> tuple[Code, ...]:
    served = run.request_count if run.completed is None else run.completed
    if served is None or (run.completed is None and not run.failed):
        return ()
    if not served:
        raise InvalidError("no request succeeded: check the server's log and run it again")
    if run.output_tokens and run.recounted_output_tokens is not None and run.recounted_output_tokens < 1:
        raise InvalidError(
            "the server returned no text, by the client's recount of its tokens: "
            "check the server's log, and that the prompts fit its context, and run it again"
        )
    ended, started = served + run.failed, served + run.unfinished
    if run.failed > _MAX_FAILED_SHARE * ended:
        raise InvalidError(f"{run.failed:.0f} of {ended:.0f} requests failed: find out why and run it again")
    if run.unfinished > _MAX_UNFINISHED_SHARE * started:
        raise InvalidError(f"{run.unfinished:.0f} of {started:.0f} requests were cut off: run for longer")
    found = {
        Code.FAILED_REQUESTS: run.failed > 0,
        Code.SHORT_BENCHMARK: run.unfinished > _NOTABLY_UNFINISHED * started,
    }
    return tuple(code for code, applies in found.items() if applies)


def _without_empty_times(run: BenchmarkRun) -> BenchmarkRun:
    """Tools write 0 for what they did not measure. A reply that came in one piece has only a latency."""
    latency, ttft, tpot = run.latency_ms or None, run.ttft_ms or None, run.tpot_ms
    if tpot is not None and 0 <= tpot < _MIN_TPOT_MS:
        latency, ttft, tpot = latency or ttft, None, None
        run = replace(run, tails={"latency_ms": run.tails.get("latency_ms", {})})
    speed = run.output_tokens_per_s or None
    return replace(run, latency_ms=latency, ttft_ms=ttft, tpot_ms=tpot, output_tokens_per_s=speed)


def _without_decoding(run: BenchmarkRun, options: ProfileOptions) -> BenchmarkRun:
    """A request with no output ends with its prompt, so its one time is both its latency and its TTFT.

    If the file gives only a throughput, that time is the concurrency over it, by Little's law.
    """
    latency, concurrency = run.latency_ms or run.ttft_ms or None, run.concurrency or options.concurrency
    if latency is None and concurrency and run.finished_per_s and not run.requests_per_s:
        latency = 1000 * concurrency / run.finished_per_s
    if latency is None:
        raise InvalidError("has no output tokens and no latency: give the mean latency of a request")
    tail = run.tails.get("latency_ms") or run.tails.get("ttft_ms", {})
    return replace(
        run,
        latency_ms=latency,
        ttft_ms=latency,
        tpot_ms=None,
        output_tokens_per_s=None,
        output_tokens_cv=None,
        tails={"latency_ms": tail, "ttft_ms": tail},
    )


def _in_flight(run: BenchmarkRun, output_tokens: float) -> float | None:
    """Little's law: mean requests in flight = requests finished a second × mean latency in seconds."""
    latency_ms = run.latency_ms
    if latency_ms is None and run.ttft_ms and run.tpot_ms:
        latency_ms = run.ttft_ms + run.tpot_ms * (output_tokens - 1)
    finished_per_s = (run.output_tokens_per_s or 0) / output_tokens if output_tokens else run.finished_per_s
    if not (run.completed and latency_ms and finished_per_s):
        return None
    return min(run.completed, finished_per_s * latency_ms / 1000)


def _concurrency(
    run: BenchmarkRun, in_flight: float | None, options: ProfileOptions
) -> tuple[int | None, Code | None]:
    """The point's concurrency, and the code of a caveat if it is not the one that was set."""
    if run.concurrency is not None and run.concurrency < _LEAST_CONCURRENCY:
        raise InvalidError("its concurrency is under 1")
    stated = None if run.concurrency is None else max(1, round(run.concurrency))  # It may be a mean.
    if run.requests_per_s is not None:
        return stated, None
    stated = stated or options.concurrency
    if in_flight is not None:
        if stated is None and run.infer_load:
            return max(1, round(in_flight)), Code.LOAD_INFERRED
        if stated and run.latency_ms and in_flight > _MAX_IN_FLIGHT_SHARE * stated:
            raise InvalidError(
                f"its throughput and latency need {in_flight:.1f} requests in flight, "
                f"but its concurrency is {stated:.0f}"
            )
        if stated and in_flight < _MIN_IN_FLIGHT_SHARE * stated and max(1, round(in_flight)) < stated:
            return max(1, round(in_flight)), Code.CONCURRENCY_NOT_REACHED
    if stated is None:
        hint = f" (about {in_flight:.1f} requests were in flight), or send the JSON" if in_flight else ""
        raise InvalidError(f"does not state its load: add the parameter concurrency{hint}")
    return stated, None
