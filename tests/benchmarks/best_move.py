"""Choosing the best move among ten workloads, against moving them all. Nothing is cached."""

import dataclasses
import statistics
import sys

from breakeven.capacity.simulate import warm_up
from tests.benchmarks.comparison import RENTED, WEEK, compare_all, cpu_seconds
from tests.cost.cases import api, staff
from tests.planning.test_estimated_setups import DAY, records
from tests.planning.todays_bill import billed_question

TARGET = 3
ROUNDS = 3

SLOS = {"ttft_ms": 500, "tpot_ms": 30}, {"ttft_ms": 2000, "tpot_ms": 50}, None


def unseen_workloads(number):
    """Slightly other lengths each time, so that no cache has met them. Some are too cheap today to move."""
    return [
        {
            "requests_per_s": 2 + 3 * (n % 4),
            "input_tokens": 400 + 170 * n + number / 100,
            "output_tokens": 100 + 40 * (n % 5),
        }
        | {"hourly_shape": WEEK[n:] + WEEK[:n], "slo": SLOS[n % 3]}
        | {"current_price": {"input_per_million": 0.02 * 1.7**n, "output_per_million": 0.08 * 1.7**n}}
        for n in range(10)
    ]


def named(number, chooses):
    curve = {"type": "step_model", "base_ms": 9, "per_token_ms": 0.04}
    fleet = {
        "profile": {"gpus": 2, "max_batch_size": 256, "curve": curve},
        "hardware": RENTED | {"gpus": 2, "price_per_hour": 6},
    }
    serves = {"serves": "best" if chooses else None}
    options = {"self_hosted": [fleet | serves | {"extra_costs": staff(8000)}], "hosted": [api() | serves]}
    return billed_question(*unseen_workloads(number), **options)


def searched(number, chooses):
    """Without today's bill, a search moves everything."""
    question = billed_question(*unseen_workloads(number), as_of=str(DAY))
    found = records(accelerators=["h200-sxm", "b200"], limit=3).candidates()
    return dataclasses.replace(
        question, found=found, current_prices=question.current_prices if chooses else {}
    )


def main():
    warm_up()
    is_met = True
    for ask in named, searched:
        moved = next(option.serves for option in compare_all(ask(-1, chooses=True)).options)
        rounds = [
            (
                cpu_seconds(compare_all, ask(2 * n, chooses=False)),
                cpu_seconds(compare_all, ask(2 * n + 1, chooses=True)),
            )
            for n in range(ROUNDS)
        ]
        every, best = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{ask.__name__}: moving all {every * 1000:.0f} ms, choosing {len(moved)} {best * 1000:.0f} ms")
        print(f"choosing / moving all: {best / every:.2f} (target at most {TARGET})")
        is_met &= best / every <= TARGET
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
