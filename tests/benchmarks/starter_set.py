"""What today's starter set costs in time, against release 0.2.0's, which had a third of the profiles.

The same code serves two databases, one with each set, and the two take turns on the wall clock. A start is
one after the first. A search is uncached, and of a model that both sets have. The quickest round counts.
"""

import asyncio
import contextlib
import sys
import time

from breakeven.cli.database import with_prepared
from tests.support.old_starter_set import restore_and_hold
from tests.support.postgres import create_database, running_postgres
from tests.support.service import running_service

MOST_SLOWING = 1.3
STARTS, SEARCHES = 2, 7
MODELS = ("llama-3.3-70b", "gpt-oss-120b", "minimax-m2.5", "qwen3-32b", "deepseek-v3", "mixtral-8x7b")
"""Three that have gained profiles, two that were estimated and are now measured, and one still estimated."""


def seconds_for_a_start(url):
    start = time.perf_counter()
    with running_service(DATABASE_URL=url):
        return time.perf_counter() - start


def seconds_for_a_search(client, model, number):
    """The lengths differ slightly each time, so that nothing is answered from a cache."""
    lengths = {
        "input_tokens": 1500 + number,
        "output_tokens": 400,
        "input_tokens_cv": 0.8,
        "output_tokens_cv": 0.6,
    }
    workload = lengths | {"requests_per_s": 20, "slo": {"ttft_ms": 2000, "tpot_ms": 60}}
    question = {"workloads": [workload], "search": {"model": model}, "as_of": "2026-12-25"}
    start = time.perf_counter()
    answer = client.ok("POST", "/v1/comparisons", question)
    seconds = time.perf_counter() - start
    assert any(option["kind"] == "self_hosted" for option in answer["options"]), model
    return seconds


def slowing(label, rounds):
    old, new = (min(times) for times in zip(*rounds, strict=True))
    print(f"{label}: {old:.3f} s with the old set, {new:.3f} s with today's, {new / old:.2f} times")
    return new / old


def main():
    with running_postgres() as server, contextlib.ExitStack() as stack:
        urls = create_database(server), create_database(server)
        restore_and_hold(urls[0])
        for url in urls:
            with_prepared(url, lambda _: asyncio.sleep(0))
        start = slowing("start", [[seconds_for_a_start(url) for url in urls] for _ in range(STARTS)])
        ratios = []
        clients = [stack.enter_context(running_service(DATABASE_URL=url)).client for url in urls]
        for model in MODELS:
            rounds = [[seconds_for_a_search(each, model, n) for each in clients] for n in range(SEARCHES)]
            ratios.append(slowing(f"search of {model}", rounds))
    search = max(ratios)
    print(f"a start: {start:.2f} times; the worst search: {search:.2f} (target: at most {MOST_SLOWING} each)")
    return int(max(start, search) > MOST_SLOWING)


if __name__ == "__main__":
    sys.exit(main())
