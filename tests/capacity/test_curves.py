import contextlib
import math
import random

import numpy as np
import pytest
from msgspec.structs import replace

from breakeven.capacity.curve_points import curve_points
from breakeven.capacity.curves import summarize
from breakeven.capacity.profile import (
    Accelerator,
    MeasuredCurve,
    Model,
    Point,
    PowerLawCurve,
    Profile,
    RooflineCurve,
    StepModelCurve,
)
from breakeven.errors import InvalidError
from tests.capacity.closed_loop import LOADS, codes, measured, read, true_point
from tests.capacity.queueing import timing

STEPS = Profile(curve=StepModelCurve(base_ms=10, per_token_ms=0.1))
SMALL = Model(parameters=10**10, kv_bytes_per_token=10**5, max_context_tokens=4096)


def test_a_point_is_what_a_benchmark_would_read():
    point = read(STEPS, 1, 1000, 101)
    assert (point.latency_ms, point.tpot_ms) == pytest.approx((110 + 100 * 10.1, 10.1))
    assert point.output_tokens_per_s == pytest.approx(101 / 1.12)
    assert (point.basis, point.relative_error) == ("estimated", None)


def test_one_output_token_has_no_tpot():
    assert read(STEPS, 4, 1000, 1).tpot_ms is None


@pytest.mark.parametrize("limit", [{"max_batch_size": 8}, {"kv_capacity_tokens": 8 * 1200}])
@pytest.mark.parametrize("profile", [STEPS, measured(true_point(n, 500) for n in LOADS)])
def test_clients_beyond_a_limit_queue(profile, limit):
    full, queued = curve_points(replace(profile, **limit), 1000, 200, [8, 24]).points
    assert queued.latency_ms == pytest.approx(3 * full.latency_ms)
    assert (queued.tpot_ms, queued.output_tokens_per_s) == pytest.approx(
        (full.tpot_ms, full.output_tokens_per_s)
    )


def test_a_cap_lower_than_the_benchmark_had_is_obeyed():
    point = read(measured(map(true_point, LOADS), max_batch_size=16), 64)
    assert (point.latency_ms, point.basis) == (pytest.approx(4 * true_point(16).latency_ms), "extrapolated")


def test_a_run_past_the_cap_is_reproduced():
    queued = true_point(64, latency_ms=1.95 * true_point(32).latency_ms, ttft_ms=None, tpot_ms=None)
    point = read(measured([*map(true_point, LOADS[:-1]), queued], max_batch_size=32), 64)
    assert (point.latency_ms, point.basis) == (pytest.approx(queued.latency_ms), "measured")


def test_what_was_run_outweighs_the_memory_estimate():
    profile = measured(map(true_point, LOADS), kv_capacity_tokens=60 * 1200)
    assert read(profile, 64).latency_ms == pytest.approx(true_point(64).latency_ms)


@pytest.mark.parametrize(
    ("fields", "cure"),
    [
        ({"kv_capacity_tokens": 1199}, "shorter requests"),
        ({"model": SMALL, "accelerator": Accelerator(memory_gib=16)}, "weights in fp8"),
    ],
)
def test_what_cannot_run_has_no_curve(fields, cure):
    with pytest.raises(InvalidError, match=cure):
        read(replace(STEPS, **fields), 1)


def test_a_request_beyond_the_models_context_is_named():
    assert codes(curve_points(replace(STEPS, model=SMALL), 4000, 97, [1])) == {"context_too_long"}
    assert codes(curve_points(replace(STEPS, model=SMALL), 4000, 96, [1])) == set()


def test_only_a_measured_profile_has_a_summary():
    assert summarize(STEPS) is None


class Extremes(random.Random):
    """Values at the bounds of the shapes, and anywhere between."""

    def within(self, low, high):
        anywhere = math.exp(self.uniform(math.log(low or 1e-9), math.log(high)))
        return self.choice([low, high, anywhere, anywhere, min(high, max(low, self.choice([1.001, 2, 100])))])

    def count(self, low, high):
        return int(self.within(low, high))

    def maybe(self, value):
        return self.choice([value, None])

    def point(self, prompt, output):
        clients, latency_ms = self.maybe(self.count(1, 10**6)), self.maybe(self.within(1e-3, 1e9))
        rate, tpot_ms = self.within(1e-7, 1e6), self.within(1e-3, 1e9)
        return Point(
            input_tokens=prompt,
            output_tokens=output,
            concurrency=clients,
            requests_per_s=self.maybe(rate) if clients else rate,
            arrival_cv=self.within(0, 20),
            latency_ms=latency_ms,
            ttft_ms=self.maybe(self.within(0, 1e9)),
            tpot_ms=self.maybe(tpot_ms) if latency_ms else tpot_ms,
            output_tokens_per_s=self.maybe(self.within(1e-3, 1e8)),
        )

    def profile(self, lengths):
        points = tuple(self.point(*self.choice(lengths)) for _ in range(self.choice([1, 2, 5, 20])))
        formulas = [
            RooflineCurve(),
            PowerLawCurve(single_request_tokens_per_s=self.within(1e-3, 1e8), exponent=self.within(0, 1)),
            StepModelCurve(base_ms=self.within(1e-3, 1e6), per_token_ms=self.within(0, 1e6)),
        ]
        model = Model(parameters=self.count(1000, 10**14), kv_bytes_per_token=self.count(0, 10**11))
        gpu = Accelerator(
            memory_gib=1e5, bandwidth_gb_per_s=self.within(1, 1e7), bf16_tflops=self.within(0.01, 1e7)
        )
        return Profile(
            curve=self.choice([MeasuredCurve(points=points)] * 6 + formulas),
            batching=self.choice(["continuous", "static"]),
            topology=self.choice(["colocated", "disaggregated"]),
            model=self.maybe(model),
            accelerator=gpu,
            max_batch_size=self.maybe(self.count(1, 4096)),
            max_batched_tokens=self.maybe(self.count(1, 10**10)),
        )


@pytest.mark.filterwarnings("error")
def test_any_profile_within_the_bounds_gives_positive_finite_times_or_a_refusal():
    answered = 0
    for draw in map(Extremes, range(400)):
        lengths = [(draw.within(1, 1e7), draw.within(1, 1e6)) for _ in range(3)]
        profile, (prompt, output) = draw.profile(lengths[:2]), draw.choice(lengths)
        with contextlib.suppress(InvalidError):
            costs = timing(profile, prompt, output, draw.choice([0, prompt])).step_costs(4096)
            assert (np.isfinite(costs.base_ms) & (costs.base_ms > 0)).all()
            for point in curve_points(profile, prompt, output, [1, 77, 10**6]).points:
                assert 0 < point.latency_ms < math.inf
                assert point.tpot_ms is None or 0 < point.tpot_ms < math.inf
                assert 0 <= (point.relative_error or 0) < math.inf
            answered += 1
    assert answered > 250
