"""Risk and sensitivity give way when the budget runs out, and the answer stays."""

import pytest

from breakeven.budget import Budget
from tests.cost.cases import STEP_PROFILE, api, ask, codes, costs, load, ours

CHAT = load(30, slo={"ttft_ms": 300}, hourly_shape=[1, 2, 3] * 8)
TERMS = {"self_hosted": [ours(profile=STEP_PROFILE, max_utilization=0.9)], "hosted": [api()]}
TERMS |= {"horizon": {"months": 36}}
RANGES = {"volume": {"low": 0.5, "high": 2}}


def work_of(**more):
    ask(CHAT, budget=(budget := Budget()), **TERMS, **more)
    return budget.spent


@pytest.mark.parametrize("room", [1.02, 1.2, 1.5, 2, 3, 5, 100])
def test_whatever_can_be_answered_without_them_is_answered_with_them(room):
    limit = room * work_of()
    plain = ask(CHAT, budget=Budget(limit), **TERMS)
    answer = ask(CHAT, budget=Budget(limit), **TERMS, sensitivity={}, uncertainty=RANGES)
    assert (costs(answer), answer.verdict.cost) == (costs(plain), plain.verdict.cost)
    is_whole = len(answer.sensitivity or ()) == 5 and answer.uncertainty and answer.uncertainty.draws == 4096
    assert ("cut_short" in codes(answer.warnings)) == (not is_whole)
    assert bool(is_whole) == (room == 100) or room >= 5


def test_the_slo_is_the_first_input_to_go():
    answer = ask(CHAT, budget=Budget(1.8 * work_of()), **TERMS, sensitivity={})
    inputs = [each.input for each in answer.sensitivity]
    assert inputs == ["volume", "hosted_prices", "hardware_prices", "throughput"]
    [warning] = [each for each in answer.warnings if each.code == "cut_short"]
    assert "leaves out the SLO" in warning.detail


def test_risk_falls_back_on_fewer_draws_which_tell_the_same():
    whole = ask(CHAT, **TERMS, uncertainty=RANGES).uncertainty
    limit = (work_of() + work_of(uncertainty=RANGES)) / 2
    rough = ask(CHAT, budget=Budget(limit), **TERMS, uncertainty=RANGES).uncertainty
    assert (whole.draws, rough.draws) == (4096, 256)
    assert float(rough.options[0].cost.p50) == pytest.approx(float(whole.options[0].cost.p50), rel=0.05)
