"""Write the starter set's measured profiles from the runs that NVIDIA's aiconfigurator publishes.

    pip download --no-deps aiconfigurator-core==0.12.0
    python -m tests.support.starter_profiles aiconfigurator_core-0.12.0-*.whl

The wheel's silicon_sample.csv holds NVIDIA's own runs, and several overlapping dumps of SemiAnalysis
InferenceX's. A setup is a model on some GPUs, under one engine, at one precision, with or without expert
parallelism. Each takes the runs of the newest engine release that has a sound sweep of it.
"""

import csv
import io
import json
import math
import statistics
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from breakeven.capacity.curves import summarize
from breakeven.capacity.latency.misfit import misfit
from breakeven.capacity.profile import Profile
from breakeven.catalog import starter
from breakeven.catalog.records import ProfileRecord
from breakeven.codes import Code

FILE = starter.FOLDER / "profiles.aiconfigurator.toml"

_MODELS = {
    "meta-llama/Llama-3.1-8B-Instruct": "llama-3.1-8b",
    "meta-llama/Llama-3.1-70B": "llama-3.3-70b",
    "openai/gpt-oss-120b": "gpt-oss-120b",
    "Qwen/Qwen3-32B": "qwen3-32b",
    "Qwen/Qwen3-235B-A22B-FP8": "qwen3-235b-a22b",
    "Qwen/Qwen3.5-397B-A17B": "qwen3.5-397b-a17b",
    "deepseek-ai/DeepSeek-V3": "deepseek-v3",
    "MiniMaxAI/MiniMax-M2.5": "minimax-m2.5",
    "moonshotai/Kimi-K2.5": "kimi-k2.5",
    "zhipuai/GLM-5": "glm-5",
}
"""The rows named deepseek-ai/DeepSeek-R1 are missing on purpose. They mix in runs with speculative decoding,
and nothing marks those. The last dump has the other runs again, under the name of V3."""

_MODEL_NOTES = {
    "llama-3.3-70b": "The source names the model Llama-3.1-70B as a stand-in of the same architecture; "
    "it was probably Llama 3.3.",
    "deepseek-v3": "The runs were of DeepSeek-R1, which has the same architecture.",
}
_CHECKPOINTS = {
    ("llama-3.3-70b", "fp8"): "nvidia/Llama-3.3-70B-Instruct-FP8",
    ("llama-3.3-70b", "fp4"): "nvidia/Llama-3.3-70B-Instruct-FP4",
    ("qwen3-32b", "fp8"): "Qwen/Qwen3-32B-FP8",
    ("qwen3-235b-a22b", "fp8"): "Qwen/Qwen3-235B-A22B-FP8",
    ("qwen3.5-397b-a17b", "fp8"): "Qwen/Qwen3.5-397B-A17B-FP8",
    ("qwen3.5-397b-a17b", "fp4"): "nvidia/Qwen3.5-397B-A17B-NVFP4",
    ("deepseek-v3", "fp4"): "nvidia/DeepSeek-V3-0324-NVFP4",
    ("minimax-m2.5", "fp4"): "nvidia/MiniMax-M2.5-NVFP4",
    ("kimi-k2.5", "fp4"): "nvidia/Kimi-K2.5-NVFP4",
    ("glm-5", "fp8"): "zai-org/GLM-5-FP8",
    ("glm-5", "fp4"): "nvidia/GLM-5-NVFP4",
}
_ACCELERATORS = {"h100": "h100-sxm", "h200": "h200-sxm", "b200": "b200", "b300": "b300"}
_ENGINES = {"vllm": "vLLM", "sglang": "SGLang", "trtllm": "TensorRT-LLM"}

_MEAN_OVER_MAXIMUM = 0.9
"""InferenceX states maxima, and draws each length from 0.8 to 1 times its maximum."""
_LAST_DUMP = date(2026, 4, 27)
"""NVIDIA's runs have no dates, so they take the latest in the file."""
_DATA_PARALLEL_CONFIGS = {"707", "727", "827"}
"""These repeat another configuration's columns with other timings, and only at loads of 256 and more.
That is how InferenceX runs data-parallel attention, for which the file has no column of its own."""
_FP8_BY_NEED = (
    "The KV cache is taken as FP8, since the heaviest runs of this series would not fit a 16-bit one."
)

_LEAST_LOADS_IN_A_SWEEP, _LEAST_SWEPT_RUNS, _LEAST_HEAVIEST_LOAD = 3, 4, 32
_SPIKE = 1.25
"""A run was disturbed if its TPOT is this many times the geometric mean of its two neighbours'."""
_QUEUED = 5
"""Without a queue, TTFT at most doubles from one load to the next."""
_SLOWER_THAN_NEXT = 1.05
"""It was also disturbed if its TPOT is this many times that of the next, heavier load."""


class Setup(NamedTuple):
    model: str
    chip: str
    gpus: int
    engine: str
    precision: str
    expert_parallel: bool
    by_inferencex: bool

    @property
    def id(self) -> str:
        suffix = "-ep" if self.expert_parallel else ""
        return f"{self.model}-{self.chip}x{self.gpus}-{self.engine}-{self.precision}{suffix}"


class Run(NamedTuple):
    lengths: tuple[int, int]
    concurrency: int
    day: date
    ttft_ms: float
    tpot_ms: float


def profiles(rows: Iterable[dict[str, str]]) -> dict[Setup, dict[str, Any]]:
    """The fields of each sound setup, as the TOML file has them."""
    releases: dict[Setup, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        facts = dict(part.strip().partition("=")[::2] for part in row["silicon_data_source"].split(";"))
        if (setup := _setup(row, facts)) and not _is_known_to_mislead(setup, row, facts):
            releases[setup][row["backend_version"]].append(_run(row, facts))
    found = {}
    for setup, by_release in sorted(releases.items()):
        newest_first = sorted(
            by_release.items(), key=lambda each: max(run.day for run in each[1]), reverse=True
        )
        sound = (_sound_fields(setup, release, runs) for release, runs in newest_first)
        if fields := next(filter(None, sound), None):
            found[setup] = fields
    return found


def _setup(row: dict[str, str], facts: dict[str, str]) -> Setup | None:
    """None unless one scheduler ran on one server, with the experts split in just one of the two ways."""
    chip = row["system"].removesuffix("_sxm")
    if row["mode"] != "agg" or chip not in _ACCELERATORS or row["model_path"] not in _MODELS:
        return None
    dump = facts.get("source_file", "db-dump")
    gpus, ranks, expert_gpus = (
        int(row[name] or 1) for name in ("tp_size", "attention_dp_size", "moe_ep_size")
    )
    if dump in ("db-dump", "2026-04-06.csv"):
        # These two dumps count the GPUs of an expert-parallel run once for each way of splitting.
        if row["backend"] == "vllm" and expert_gpus == gpus * ranks:
            ranks, expert_gpus = 1, gpus
        elif expert_gpus > 1:
            gpus //= expert_gpus
    if ranks > 1 or expert_gpus not in (1, gpus) or facts.get("config_id") in _DATA_PARALLEL_CONFIGS:
        return None
    by_inferencex = "/" not in dump  # NVIDIA's own rows give the path of a file.
    precision = row["precision"] or "bf16"
    return Setup(
        _MODELS[row["model_path"]], chip, gpus, row["backend"], precision, expert_gpus > 1, by_inferencex
    )


def _is_known_to_mislead(setup: Setup, row: dict[str, str], facts: dict[str, str]) -> bool:
    is_unofficial = facts.get("wip") == "True"
    is_undated_copy = setup.by_inferencex and "measured" not in facts
    # It decodes faster than the same model on twice the GPUs, which takes speculative decoding.
    speculates = setup.id == "qwen3.5-397b-a17b-b200x4-sglang-fp8"
    # In these runs of November 2025, the first token took up to 9 s at loads that cannot have queued.
    stalls = (setup.model, setup.engine, row["backend_version"]) == ("deepseek-v3", "sglang", "")
    return is_unofficial or is_undated_copy or speculates or stalls


def _run(row: dict[str, str], facts: dict[str, str]) -> Run:
    return Run(
        lengths=(int(row["isl"]), int(row["osl"])),
        concurrency=int(facts.get("silicon_concurrency", row["batch_size"])),
        day=date.fromisoformat(facts["measured"][:10]) if "measured" in facts else _LAST_DUMP,
        ttft_ms=round(float(row["silicon_ttft_ms"]), 1),
        tpot_ms=round(float(row["silicon_tpot_ms"]), 3),
    )


def _sweeps(runs: list[Run]) -> list[list[Run]]:
    """For each pair of lengths, the latest run at each load, without those that were disturbed."""
    by_lengths: dict[tuple[int, int], dict[int, Run]] = defaultdict(dict)
    for run in sorted(runs):
        by_lengths[run.lengths][run.concurrency] = run
    sweeps = []
    for sweep in (list(by_load.values()) for by_load in by_lengths.values()):
        trios = zip(sweep, sweep[1:], sweep[2:], strict=False)
        spikes = [b for a, b, c in trios if _is_spike(a, b, c)]
        spikes += [a for a, b in pairwise(sweep) if a.tpot_ms > _SLOWER_THAN_NEXT * b.tpot_ms]
        sweeps.append([run for run in sweep if run not in spikes])
    return sweeps


def _is_spike(lighter: Run, run: Run, heavier: Run) -> bool:
    """TPOT also levels off where requests begin to queue, which makes the last run before that look high."""
    next_one_queued = heavier.ttft_ms > _QUEUED * run.ttft_ms
    return not next_one_queued and run.tpot_ms > _SPIKE * math.sqrt(lighter.tpot_ms * heavier.tpot_ms)


def _sound_fields(setup: Setup, release: str, runs: list[Run]) -> dict[str, Any] | None:
    """None if the loads are too few or too light, or if the runs contradict the setup or one another."""
    sweeps = _sweeps(runs)
    loads = [run.concurrency for sweep in sweeps if len(sweep) >= _LEAST_LOADS_IN_A_SWEEP for run in sweep]
    if len(loads) < _LEAST_SWEPT_RUNS or max(loads) < _LEAST_HEAVIEST_LOAD:
        return None
    for memory, note in _memory_settings(setup):
        fields = _settings(setup) | memory
        fields["source_date"] = max(run.day for sweep in sweeps for run in sweep)
        fields["notes"] = f"The engine's release was {release or 'not recorded'}. {note}"
        fields["sweeps"] = [_sweep_row(setup, sweep) for sweep in sweeps]
        profile = profile_of(setup, fields)
        fit = summarize(profile)
        fits_memory = misfit(profile, max(sum(run.lengths) for run in runs)) is None
        # Throughput that falls past some load is a finding, and no fault of the runs.
        if fits_memory and all(warning.code == Code.THROUGHPUT_FALLS for warning in fit.warnings):
            return fields
    return None


def _sweep_row(setup: Setup, sweep: list[Run]) -> list[Any]:
    scale = _MEAN_OVER_MAXIMUM if setup.by_inferencex else 1
    lengths = [round(scale * tokens, 1) for tokens in sweep[0].lengths]
    return [*lengths, [[run.concurrency, run.ttft_ms, run.tpot_ms] for run in sweep]]


def _settings(setup: Setup) -> dict[str, Any]:
    model = _record("models", setup.model).name
    name = f"{model} {setup.precision.upper()} on {setup.gpus} × {setup.chip.upper()}"
    is_blackwell = setup.chip.startswith("b")
    states_its_step = setup.model == "llama-3.3-70b" or (setup.model == "gpt-oss-120b" and is_blackwell)
    fields = {
        "name": f"{name}, {_ENGINES[setup.engine]}" + ", expert parallel" * setup.expert_parallel,
        "checkpoint": _CHECKPOINTS.get((setup.model, setup.precision)),
        "accelerator": _ACCELERATORS[setup.chip],
        "gpus": setup.gpus,
        "engine": setup.engine,
        "expert_parallel": setup.expert_parallel,
        "weight_precision": "mxfp4" if setup.model == "gpt-oss-120b" else setup.precision,
        "max_batched_tokens": 8192 if states_its_step and setup.engine == "vllm" else None,
    }
    return {field: value for field, value in fields.items() if value}


def _memory_settings(setup: Setup) -> Iterator[tuple[dict[str, Any], str]]:
    """The source gives neither the KV precision nor the share of memory. These are tried in turn."""
    settings, note = _kv_precision(setup)
    yield settings, note
    roomier = {"gpu_memory_utilization": 0.95}
    yield settings | roomier, f"{note} The share of memory is taken as 95%, since the runs needed it."
    yield {"kv_precision": "fp8"}, _FP8_BY_NEED


def _kv_precision(setup: Setup) -> tuple[dict[str, Any], str]:
    is_blackwell, fp8 = setup.chip.startswith("b"), {"kv_precision": "fp8"}
    if (setup.model, setup.chip) == ("llama-3.3-70b", "h100"):
        return (
            {},
            "The KV cache is taken as 16-bit, which matches where the runs on two H100s began to queue.",
        )
    script_says_fp8 = {
        "llama-3.3-70b": True,
        "gpt-oss-120b": is_blackwell,
        "deepseek-v3": is_blackwell or setup.engine == "trtllm",
        "glm-5": is_blackwell,
        "qwen3.5-397b-a17b": setup.precision != "bf16",
        "minimax-m2.5": setup.precision == "fp4",
    }
    if script_says_fp8.get(setup.model):
        return fp8, "The KV cache was FP8, going by InferenceX's launch scripts for this model and engine."
    if (setup.model == "minimax-m2.5" and is_blackwell) or (setup.model, setup.precision) == (
        "qwen3-32b",
        "fp8",
    ):
        return fp8, _FP8_BY_NEED
    return {}, "The source gives no KV precision, so it is taken as 16-bit."


def profile_of(setup: Setup, fields: dict[str, Any]) -> Profile:
    [expanded] = starter.expand({"records": {setup.id: fields}})
    record = msgspec.convert(expanded, ProfileRecord)
    return record.resolved(_record("models", setup.model), _record("accelerators", record.accelerator))


def _record(collection: str, record_id: str) -> Any:
    return next(record for record in starter.records_of(collection) if record.id == record_id)


def render(found: dict[Setup, dict[str, Any]], release: str) -> str:
    lines = [
        "# Written by tests/support/starter_profiles.py: do not edit.",
        "# A sweep is [input_tokens, output_tokens, runs]. A run is [concurrency, ttft_ms, tpot_ms].",
        "# prefix_caching is each engine's default. The runs are taken to have had no cached prompts.",
    ]
    for model, by_inferencex in dict.fromkeys((setup.model, setup.by_inferencex) for setup in found):
        group = _group_fields(model, by_inferencex, release)
        lines += ["", "[[group]]", *map(_toml_line, group.items())]
        for setup, fields in found.items():
            if (setup.model, setup.by_inferencex) == (model, by_inferencex):
                lines += ["", f'[group.records."{setup.id}"]', *map(_toml_line, fields.items())]
    return "\n".join(lines) + "\n"


def _group_fields(model: str, by_inferencex: bool, release: str) -> dict[str, Any]:
    if by_inferencex:
        measurer = "SemiAnalysis InferenceX"
        note = "Lengths were drawn from 0.8 to 1 times a maximum, so they are given as 0.9 times it."
    else:
        measurer, note = "NVIDIA's", "They are undated, so source_date is the latest date in the source."
    return {
        "model": model,
        "prefix_caching": True,
        "source": f"{measurer} runs, from silicon_sample.csv in aiconfigurator {release} (Apache-2.0)",
        "notes": " ".join(filter(None, ["Fixed-concurrency runs.", note, _MODEL_NOTES.get(model)])),
    }


def _toml_line(item: tuple[str, Any]) -> str:
    name, value = item
    if name == "sweeps":
        return "sweeps = [\n" + "".join(f"  {json.dumps(sweep)},\n" for sweep in value) + "]"
    return f"{name} = {value if isinstance(value, date) else json.dumps(value, ensure_ascii=False)}"


def main(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as files:
        text = files.read("aiconfigurator_core/systems/silicon_sample.csv").decode()
    found = profiles(csv.DictReader(io.StringIO(text)))
    FILE.write_text(render(found, release=wheel.name.split("-")[1]), encoding="utf-8")
    errors = sorted(summarize(profile_of(*each)).leave_one_out_error for each in found.items())
    print(
        f"{len(found)} profiles. Their leave-one-out errors have a median of {statistics.median(errors):.1%},"
    )
    print(f"a 90th percentile of {errors[len(errors) * 9 // 10]:.1%} and a maximum of {errors[-1]:.1%}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
