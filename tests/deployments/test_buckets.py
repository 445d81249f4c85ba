import math

import numpy as np
import pytest

from breakeven.observing.buckets import share_above, spread

EDGES = [step * 10**power for power in range(6) for step in (1, 2, 5)] + [math.inf]
DICE = np.random.default_rng(1)
LENGTHS = {
    "narrow gamma": DICE.gamma(4, 250, 20_000),
    "exponential": DICE.exponential(300, 20_000),
    "heavy tail": DICE.lognormal(6, 1.1, 20_000),
    "two kinds": np.append(DICE.gamma(4, 30, 18_000), DICE.gamma(4, 2500, 2000)),
}


def buckets_of(values):
    return {edge: float(np.sum(values <= edge)) for edge in EDGES}


@pytest.mark.parametrize("name", LENGTHS)
def test_the_spread_from_coarse_buckets_is_within_a_tenth(name):
    lengths = LENGTHS[name]
    assert spread(buckets_of(lengths)) == pytest.approx(lengths.std() / lengths.mean(), rel=0.1)


def test_lengths_in_one_bucket_have_no_spread_and_no_requests_have_none_known():
    assert (spread(buckets_of(np.full(9, 700))), spread(buckets_of(np.zeros(0))), spread({})) == (
        0,
        None,
        None,
    )


@pytest.mark.parametrize("limit", [0.5, 200, 777, 10**7])
def test_the_true_share_over_a_limit_lies_in_its_bracket(limit):
    lengths = LENGTHS["heavy tail"]
    low, high = share_above(buckets_of(lengths), limit)
    assert low - 1e-12 <= np.mean(lengths > limit) <= high + 1e-12
    assert high - low < (1e-12 if limit in EDGES else 0.25)
