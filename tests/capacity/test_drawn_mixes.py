"""The requests that are drawn for a mix of workloads."""

import numpy as np
import pytest
from scipy import stats

from breakeven.capacity.mix import mix_of, parts_of
from breakeven.capacity.simulation.sampling import RandomSampler, RunLength, TypicalSampler
from breakeven.capacity.simulation.traffic import DrawnTraffic
from breakeven.capacity.workload import Workload

LENGTH = RunLength(98_304, 9_830)


def mix(rates):
    spreads = {"input_tokens_cv": 0.7, "output_tokens_cv": 0.5}
    workloads = [
        Workload(requests_per_s=1, input_tokens=500 + 100 * n, output_tokens=900 - 40 * n, **spreads)
        for n in range(len(rates))
    ]
    return mix_of(workloads, rates)


@pytest.mark.parametrize(("sampler", "noise"), [(TypicalSampler(), 0.015), (RandomSampler(1), 0.07)])
def test_each_of_twenty_parts_keeps_its_share_and_its_lengths(sampler, noise):
    rates = [1 + n % 3 for n in range(20)]
    workload = mix(rates)
    requests = DrawnTraffic(workload, sampler).at_replica(1, 1, LENGTH, rough=False)
    for index, part in enumerate(parts_of(workload)):
        own = requests.parts[requests.counted] == index
        assert own.mean() == pytest.approx(rates[index] / sum(rates), rel=noise)
        for drawn, mean, cv in (
            (requests.input_tokens[requests.counted][own], part.input_tokens, 0.7),
            (requests.output_tokens[requests.counted][own], part.output_tokens, 0.5),
        ):
            assert drawn.mean() == pytest.approx(mean, rel=0.001)
            p95 = stats.gamma.ppf(0.95, 1 / cv**2, scale=mean * cv**2)
            assert np.quantile(drawn, 0.95) == pytest.approx(p95, rel=noise)


def test_a_part_may_be_too_rare_to_have_a_request():
    requests = DrawnTraffic(mix([1000, 1e-6]), TypicalSampler()).at_replica(1, 1, LENGTH, rough=False)
    assert len(np.unique(requests.parts)) == 1
    assert requests.input_tokens[requests.counted].mean() == pytest.approx(500, rel=0.001)


@pytest.mark.parametrize("sampler", [TypicalSampler(), RandomSampler(1)])
def test_a_draw_at_some_places_is_the_whole_draw_there(sampler):
    places = np.arange(0, LENGTH.total, 7)
    whole = sampler.gamma("inputs", 2.5, LENGTH)
    np.testing.assert_allclose(sampler.gamma("inputs", 2.5, LENGTH, places), whole[places], rtol=1e-9)
