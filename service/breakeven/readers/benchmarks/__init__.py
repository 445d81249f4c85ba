"""Benchmark results, to profiles with measured curves."""

from collections.abc import Sequence

from breakeven.readers.benchmarks import (
    aiperf_csv,
    aiperf_json,
    console,
    guidellm_csv,
    guidellm_json,
    inference_perf,
    inferencex,
    llama_cpp,
    sglang,
    table,
    vllm,
)
from breakeven.readers.benchmarks.profiles import to_profiles
from breakeven.readers.benchmarks.run import Run, check_count
from breakeven.readers.reading import ImportOptions, Reading, Skipped, Skips, UnknownFormatError
from breakeven.readers.upload import Upload

# Logs come first, since one may start like JSON. SGLang's records have all of vLLM's keys.
_FORMATS = (
    console,
    llama_cpp,
    sglang,
    vllm,
    guidellm_json,
    aiperf_json,
    inference_perf,
    inferencex,
    guidellm_csv,
    aiperf_csv,
    table,
)
_KNOWN = (
    "a result of vLLM, SGLang, GuideLLM, AIPerf, GenAI-Perf, llama-batched-bench, inference-perf or "
    "InferenceX, nor a table with columns for a load (concurrency or requests_per_s) and a speed "
    "(latency_ms, tpot_ms or output_tokens_per_s)"
)


def read(uploads: Sequence[Upload], options: ImportOptions) -> Reading:
    """One profile for each setup in the files, whatever their order and formats."""
    formats, skips = set[str](), Skips()
    runs: list[Run] = []
    for upload in uploads:
        name, entries = _detect(upload, options)
        if name:
            formats.add(name)
        for entry in entries:
            if isinstance(entry, Run):
                runs.append(entry)
            else:
                skips.add(entry.where, entry.reason)
        check_count(len(runs) + skips.count)
    if not formats:
        raise UnknownFormatError(f"{uploads[0].where} is not {_KNOWN}")
    items, warnings = to_profiles(runs, options, skips)
    return Reading(format="+".join(sorted(formats)), items=items, skipped=skips.listed(), warnings=warnings)


def _detect(upload: Upload, options: ImportOptions) -> tuple[str | None, Sequence[Run | Skipped]]:
    for module in _FORMATS:
        if entries := module.read(upload, options):
            return module.FORMAT, entries
    return None, [Skipped(where=upload.where, reason=f"is not {_KNOWN}")]
