"""The agg_*.json results of SemiAnalysis InferenceX: times in seconds, throughput per GPU."""

import math

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.run import BenchmarkRun, BenchmarkSetup, Runs, each_run, json_records
from breakeven.readers.benchmarks.tails import tail_at
from breakeven.readers.checkpoints import precision_in
from breakeven.readers.files.fields import Fields
from breakeven.readers.formats import Format
from breakeven.readers.upload import Upload

_TIMES = {"latency": "e2el", "ttft": "ttft", "tpot": "tpot"}
_DRAWN_MEAN = 0.9  # lengths are drawn evenly from 0.8 to 1 times isl and osl
_DRAWN_CV = 0.2 / math.sqrt(12) / _DRAWN_MEAN  # An even draw has a deviation of its width / √12.
_FIXED_FROM = 0.97  # of osl: some multi-node recipes draw nothing
_IN_FLIGHT = (0.6, 1.25)  # of the concurrency; outside it, the GPU count cannot be the one that was used


def read(upload: Upload) -> Runs:
    records = json_records(upload, lambda result: "conc" in result and "tput_per_gpu" in _flat(result))
    return each_run(((where, _flat(result)) for where, result in records), _run)


def _flat(result: Fields) -> Fields:
    """The site's API nests the figures under `metrics`."""
    return Fields(result.values | Fields(result.get("metrics")).values)


def _run(where: str, result: Fields) -> BenchmarkRun:
    if result.text("engine_mode") == "offline":
        raise InvalidError("an offline run times decode steps, not requests")
    latency, ttft, tpot = (result.number(f"mean_{name}") for name in _TIMES.values())
    prompt, output, concurrency = map(result.required, ("isl", "osl", "conc"))
    if not (prompt and output):
        raise InvalidError("states no lengths, as with a replayed trace")
    fixed = latency and ttft and tpot and (latency - ttft) / tpot + 1 >= _FIXED_FROM * output
    share = 1 if fixed else _DRAWN_MEAN
    setup = _setup(result)
    speed = _output_tokens_per_s(result, setup, output / (prompt + output))
    in_flight = speed / (share * output) * latency if speed and latency else concurrency
    if not _IN_FLIGHT[0] * concurrency <= in_flight <= _IN_FLIGHT[1] * concurrency:
        raise InvalidError(f"its throughput, latency and GPU count imply {in_flight:.1f} requests in flight")
    return BenchmarkRun(
        where=where,
        setup=setup,
        input_tokens=share * prompt,
        output_tokens=share * output,
        concurrency=concurrency,
        latency_ms=latency and 1000 * latency,
        ttft_ms=ttft and 1000 * ttft,
        tpot_ms=tpot and 1000 * tpot,
        output_tokens_per_s=speed,
        input_tokens_cv=0 if fixed else _DRAWN_CV,
        output_tokens_cv=0 if fixed else _DRAWN_CV,
        tails={
            f"{time}_ms": tail_at(result, f"{{}}_{name}", milliseconds=1000) for time, name in _TIMES.items()
        },
    )


def _output_tokens_per_s(result: Fields, setup: BenchmarkSetup, output_share: float) -> float | None:
    """`tput_per_gpu` counts input too, over all GPUs. `output_tput_per_gpu` is exact, but is over all GPUs
    in some versions and over those that decode in others, so the first tells which."""
    if not setup.gpus:
        return None
    estimate = setup.gpus * result.required("tput_per_gpu") * output_share
    per_gpu = result.number("output_tput_per_gpu") or 0
    readings = (per_gpu * count for count in (setup.gpus, result.integer("num_decode_gpu") or 0))
    nearest = min(readings, key=lambda speed: abs(speed - estimate))
    return nearest if math.isclose(nearest, estimate, rel_tol=0.05) else estimate


def _setup(result: Fields) -> BenchmarkSetup:
    prefill, decode = (result.integer(f"num_{role}_gpu") or 0 for role in ("prefill", "decode"))
    # Early results have no `disagg`, and served that way only through Dynamo.
    disaggregated = result.flag("disagg")
    if disaggregated is None:
        disaggregated = "dynamo" in (result.text("framework") or "")
    parallel = (result.integer("tp") or 0) * math.prod(result.integer(key) or 1 for key in ("pp", "pcp_size"))
    by_role = prefill + decode if disaggregated else max(prefill, decode)
    layout = {
        "prefill": disaggregated and prefill,
        "PTP": result.integer("prefill_tp"),
        "DTP": result.integer("decode_tp"),
        "EP": result.integer("ep", "decode_ep"),
        "PP": result.integer("pp"),
    }
    traits = [f"{name}{size}" for name, size in layout.items() if size and size > 1]
    traits += ["DP attention"] * bool(result.flag("dp_attention", "decode_dp_attention"))
    traits += ["speculative"] * bool(result.text("spec_decoding") or result.get("mtp") == "on")
    return BenchmarkSetup(
        model=result.text("model"),
        accelerator=result.text("hw", "hardware"),
        gpus=result.integer("num_gpus") or by_role or parallel or None,
        engine=result.text("framework"),
        topology="disaggregated" if disaggregated else None,
        prefill_gpus=prefill if disaggregated and prefill and decode else None,
        weight_precision=precision_in(result.text("precision")),
        variant=" ".join(traits) or None,
    )


FORMAT = Format("inferencex", "InferenceX's results", read)
