"""The project's own sample files, one or more of each format, for the readers' fuzzer to damage."""

import json
from typing import NamedTuple

from breakeven.api.routes.examples import FILES as EXAMPLES
from breakeven.readers.dispatch import READERS
from tests.readers import test_layouts
from tests.readers.benchmarks import samples, test_mutated_results, test_startup_logs
from tests.readers.prices import test_mutated_price_lists
from tests.readers.test_dispatch import GOOD
from tests.readers.traffic import test_periods, test_running_totals
from tests.readers.traffic.test_token_classes import ANTHROPIC, GEMINI, OPENAI

ABOUT = {"model": "gpt-9", "team_id": "web", "spend": 0.01}
METRICS = {"metrics": {"prompt_tokens": 90, "completion_tokens": 9, "successful_requests": 2, "spend": 1}}
BY_MODEL = {"breakdown": {"models": {"gpt-9": METRICS | {"api_key_breakdown": {"k": METRICS}}}}}
EXPORTS = {
    "responses": [
        {"created": 1776038400 + n * n, "request_id": f"r{n}", "usage": usage} | ABOUT
        for n, usage in enumerate([OPENAI, ANTHROPIC, GEMINI])
    ],
    "days": {"results": [{"date": f"2026-04-1{n}"} | METRICS | BY_MODEL for n in range(3)]},
}


class Sample(NamedTuple):
    collection: str
    files: tuple[bytes, ...]
    options: dict
    """Those that it needs in order to be read."""


def _sample(collection, *files, **options):
    texts = (file if isinstance(file, str | bytes) else json.dumps(file) for file in files)
    taken = {
        name: value
        for name, value in options.items()
        if name in READERS[collection].options.__struct_fields__
    }
    return Sample(
        collection, tuple(text if isinstance(text, bytes) else text.encode() for text in texts), taken
    )


def _samples():
    for collection, file in (*GOOD, *((name, EXAMPLES[name]) for name in READERS)):
        yield _sample(collection, file)
    for collection, file in test_mutated_results.FILES.values():
        yield _sample(collection, file, concurrency=4)
    for name, file in test_mutated_price_lists.FILES.items():
        yield _sample(test_mutated_price_lists.collection_of(name), file, price_per="server")
    for collection, records in test_layouts.RECORDS.items():
        yield _sample(collection, {"entries": records})
    for log in test_startup_logs.VLLM, test_startup_logs.SGLANG:
        yield _sample("profiles", test_startup_logs.SWEEP, log)
    yield _sample("profiles", samples.BOXED_SUMMARY, concurrency=4)
    yield _sample("profiles", test_layouts.EVALSCOPE.format(users=4, outcomes="40 / 39 / 1"))
    yield _sample(
        "profiles", f"# One\n{test_layouts.sweep(1, 8)}\nAnd another:\n{test_layouts.sweep(1, 8, slow=30)}"
    )
    for export in EXPORTS.values():
        yield _sample("workloads", export)
    yield _sample("workloads", "\n".join(test_running_totals.events()))
    counters = [(40 * n, 9000 * n, 700 * n) for n in range(1, 9)]
    titles = "requests_total,prompt_tokens_total,output_tokens_total"
    yield _sample("workloads", test_running_totals.rows(titles, counters, lambda n: 60 * n))
    yield _sample(
        "workloads", test_periods.ANTHROPIC, input_tokens="claude-haiku-4-5=500,claude-opus-4-5=9000"
    )
    yield _sample("workloads", *(test_periods.gateway_page(n, 2, (n, 900)) for n in (1, 2)))
    yield _sample("workloads", test_periods.usage_page([0, 1], has_more=True))
    yield _sample("workloads", "month,requests,total input tokens,total output tokens\n2026-02,50,9000,700\n")


SAMPLES = list(_samples())
