"""Sweeps that disagree are two setups, and repeats of one are not."""

import random

import pytest

from tests.readers.benchmarks.samples import codes, read, vllm


def run(load, slowdown=1.0, input_tokens=200):
    """A step takes 10 ms, and 0.3 ms more for each request."""
    tpot_ms = slowdown * (10 + 0.3 * load)
    latency_s, requests = 0.1 + tpot_ms / 10, 10 * load
    return vllm(
        max_concurrency=load,
        num_prompts=requests,
        completed=requests,
        duration=10 * latency_s,
        total_input_tokens=input_tokens * requests,
        total_output_tokens=101 * requests,
        request_throughput=load / latency_s,
        output_throughput=101 * load / latency_s,
        mean_tpot_ms=tpot_ms,
        mean_e2el_ms=1000 * latency_s,
    )


def slowdowns(reading):
    return [
        [(p.concurrency, round(p.tpot_ms / (10 + 0.3 * p.concurrency), 2)) for p in profile.curve.points]
        for profile in reading.items
    ]


@pytest.mark.parametrize(
    "sweeps",
    [
        {1: [1, 8, 32], 1.3: [1, 8, 32]},
        {1: [1, 8, 32, 128], 2: [1, 8]},
        {1: [8, 32], 1.5: [1, 8, 32, 64]},
        {1: [1, 4, 16], 2: [2, 8, 32]},
        {1: [1, 8, 32], 1.4: [1, 8, 32], 3: [1, 8, 32]},
    ],
)
def test_each_machines_sweep_is_a_profile_in_any_order_of_the_files(sweeps):
    files = [run(load, slowdown) for slowdown, loads in sweeps.items() for load in loads]
    for seed in range(3):
        random.Random(seed).shuffle(files)
        reading = read(*files)

        assert slowdowns(reading) == [[(load, by) for load in loads] for by, loads in sweeps.items()]
        assert reading.items[1].name.endswith("sweep 2")
        assert codes(reading) == ["runs_disagree"]


def test_noisy_repeats_with_a_cold_start_stay_one_profile():
    for seed in range(20):
        draw = random.Random(seed)
        files = [
            run(load, draw.uniform(0.93, 1.07)) for load in (1, 2, 4, 8, 32) for _ in range(1 + seed % 3)
        ]
        assert len(read(run(1, 3), *files).items) == 1


def test_a_run_that_could_be_of_either_sweep_is_skipped():
    reading = read(run(1), run(8), run(1, 2), run(8, 2), run(8, 1.5, input_tokens=4000))

    assert [len(profile.curve.points) for profile in reading.items] == [2, 2]
    assert [skip.where for skip in reading.skipped] == ["file 5, line 1"]
