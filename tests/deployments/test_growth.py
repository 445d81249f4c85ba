import random
from datetime import date, timedelta

import pytest

from breakeven.deployments.growth import runs_out_on
from breakeven.deployments.history import ObservedDay, Sums

FIRST = date(2026, 11, 2)


def days(peaks):
    return [ObservedDay(FIRST + timedelta(n), peak, 1, Sums(86_400)) for n, peak in enumerate(peaks)]


@pytest.mark.parametrize("count", [7, 10, 30])
@pytest.mark.parametrize("weekend", [1, 0.5])
def test_a_straight_rise_is_followed_whatever_the_weekends_do(count, weekend):
    peaks = [(10 + 0.1 * n) * (weekend if n % 7 >= 5 else 1) for n in range(count)]
    assert runs_out_on(days(peaks), 20) == FIRST + timedelta(100)


def test_compound_growth_is_not_taken_for_a_straight_line():
    assert runs_out_on(days(2 ** (n / 20) for n in range(30)), 16) == FIRST + timedelta(80)


def test_a_spike_and_a_day_that_was_seen_only_at_night_do_not_move_the_day():
    seen = days(40 if n == 28 else 10 + 0.1 * n for n in range(30))
    seen.append(ObservedDay(FIRST + timedelta(30), 12, 1, Sums(3600)))
    assert runs_out_on(seen, 20) == FIRST + timedelta(100)


def test_a_trend_that_is_past_the_headroom_gives_the_last_day():
    assert runs_out_on(days(10 + n for n in range(10)), 12) == FIRST + timedelta(9)


def test_noise_a_fall_and_a_few_days_are_no_trend():
    dice = random.Random(1)
    noisy = [runs_out_on(days(dice.gauss(10, 0.5) for _ in range(30)), 12) for _ in range(100)]
    assert noisy == [None] * 100
    for peaks in [10] * 30, range(30, 1, -1), (1, 2, 3, 4):
        assert runs_out_on(days(peaks), 40) is None
