"""The "Serving Benchmark Result" blocks that vLLM and SGLang print, alone or inside a log."""

import re
from collections.abc import Iterator
from itertools import islice

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.formats import vllm
from breakeven.readers.benchmarks.run import MAX_RUNS, BenchmarkRun, Runs, check_count, each_run
from breakeven.readers.files.fields import Fields
from breakeven.readers.formats import Format, Precedence
from breakeven.readers.upload import Upload

_TITLE = re.compile(rb"= Serving Benchmark Result =[^\n\\\"]{0,200}\n", re.IGNORECASE)
_RULE = re.compile("={40}")
_MAX_BLOCK_BYTES = 2**13
# Each printed label, with the key that the same figure has in JSON.
_KEYS = {
    "backend": "backend",
    "traffic request rate": "request_rate",
    "request rate configured (rps)": "request_rate",
    "burstiness factor": "burstiness",
    "traffic ramp-up strategy": "ramp_up_strategy",
    "maximum request concurrency": "max_concurrency",
    "max request concurrency": "max_concurrency",
    "max reqeuest concurrency": "max_concurrency",  # as SGLang long spelled it
    "successful requests": "completed",
    "failed requests": "failed",
    "total input tokens": "total_input_tokens",
    "total generated tokens": "total_output_tokens",
    "total generated tokens (retokenized)": "total_output_tokens_retokenized",
    "output token throughput (tok/s)": "output_throughput",
    "peak output token throughput (tok/s)": "max_output_tokens_per_s",
    "benchmark duration (s)": "duration",
    "request throughput (req/s)": "request_throughput",
    "input token throughput (tok/s)": "input_throughput",
    "total token throughput (tok/s)": "total_token_throughput",
    **{
        f"{statistic} {label} (ms)": f"{statistic}_{metric}_ms"
        for statistic in ("mean", "median", "p50", "p90", "p95", "p99")
        for label, metric in {"ttft": "ttft", "tpot": "tpot", "e2el": "e2el", "e2e latency": "e2el"}.items()
    },
}
_SETTINGS = ("request_rate", "burstiness", "ramp_up_strategy", "max_concurrency")
_FIGURE = re.compile(rf"({'|'.join(map(re.escape, _KEYS))}):[ \t]*(not set|[^\s\"'|]+)", re.I | re.ASCII)
_ARGUMENT = re.compile(r"[( ](model|backend|num_prompts)='?([^',)\s]+)")
_ARGUMENTS = re.compile(rb"Namespace\([^\n]{0,20000}")
_SETTING_LINES = re.compile(rb"(?:Traffic r|Burstiness f|Maximum request c)[^\n]{0,100}")


def read(upload: Upload) -> Runs:
    return each_run(_blocks(upload), _run)


def _blocks(upload: Upload) -> Iterator[tuple[str, tuple[bytes, str]]]:
    """Each block's place, with what was logged since the block before it, and its own text."""
    log = upload.printed
    titles = [title.span() for title in islice(_TITLE.finditer(log), MAX_RUNS + 1)]
    check_count(len(titles))
    line, previous = 1, 0
    for (start, body), (following, _) in zip(titles, [*titles[1:], (len(log), 0)], strict=False):
        line += log.count(b"\n", previous, start)
        text = log[body : min(following, body + _MAX_BLOCK_BYTES)].decode(errors="ignore")
        # With no closing rule, the last line may have lost digits.
        text = text[: rule.start()] if (rule := _RULE.search(text)) else text.rpartition("\n")[0]
        before = log[previous:start]
        if previous:
            before = before.partition(b"=" * 40)[2]
        yield f"{upload.prefix}line {line}", (before, text)
        previous = start


def _run(where: str, block: tuple[bytes, str]) -> BenchmarkRun:
    before, text = block
    figures = dict(reversed(_figures(text)))
    has_failed = figures.get("completed") == "0"
    if figures.keys().isdisjoint(("output_throughput", "mean_e2el_ms")) and not has_failed:
        raise InvalidError("the result block is cut short")
    arguments = [b"", *_ARGUMENTS.findall(before)][-1]
    # An earlier run in the same stretch of log may have died, so start at the last one's arguments.
    lines = b"\n".join(_SETTING_LINES.findall(before, max(0, before.rfind(arguments)) if arguments else 0))
    settings = {key: value for key, value in _figures(lines.decode(errors="ignore")) if key in _SETTINGS}
    named = dict(_ARGUMENT.findall(arguments.decode(errors="ignore")))
    # The block rounds the rate to two decimals; the line before it does not.
    exact = {key: settings[key] for key in ("request_rate",) if key in settings and key in figures}
    return vllm.run(where, Fields(named | settings | figures | exact))


def _figures(text: str) -> list[tuple[str, str]]:
    found = _FIGURE.findall(text)
    return [(_KEYS[label.casefold()], "" if value.lower() == "not set" else value) for label, value in found]


FORMAT = Format("serving-console", "the console log of vLLM or SGLang", read, Precedence.CONSOLE_LOG)
