"""Requests that are too long, against a plain count of sampled ones."""

import random
from decimal import Decimal

import numpy as np
import pytest

from breakeven.capacity.long_requests import context_needed, share_too_long
from breakeven.capacity.workload import Trace, TracedWorkload, Workload
from tests.cost.cases import PROFILE, SERVER, STEP_PROFILE, api, ask, codes, load, ours

DRAWS = 200_000


def sampled(seed):
    """A workload's fields, and lengths drawn for it as one token plus a gamma."""
    rng, draws = random.Random(seed), np.random.default_rng(seed)
    fields = {"input_tokens": rng.choice([300, 4000]), "output_tokens": rng.choice([50, 3000])}
    fields |= {"input_tokens_cv": rng.choice([0, 0.3, 1.5]), "output_tokens_cv": rng.choice([0.1, 0.8])}

    def lengths(mean, cv):
        shape = ((mean - 1) / (mean * cv)) ** 2 if cv else None
        return 1 + draws.gamma(shape, (mean - 1) / shape, DRAWS) if shape else np.full(DRAWS, float(mean))

    prompts, answers = (lengths(fields[f"{p}_tokens"], fields[f"{p}_tokens_cv"]) for p in ("input", "output"))
    return rng, fields, prompts, answers


@pytest.mark.parametrize("seed", range(12))
def test_the_share_and_the_context_agree_with_sampled_requests(seed):
    rng, fields, prompts, answers = sampled(seed)
    workload, totals = Workload(requests_per_s=1, **fields), prompts + answers
    context, prompt, answer = (
        np.quantile(each, rng.uniform(0.9, 0.999)) for each in (totals, prompts, answers)
    )
    counted = np.mean((totals > context) | (prompts > prompt) | (answers > answer))
    assert share_too_long(workload, context, prompt, answer) == pytest.approx(counted, rel=0.05)
    assert np.mean(totals > context_needed(workload)) == pytest.approx(0.01, abs=0.0015)


def test_a_trace_is_counted_with_its_own_pairs_of_lengths():
    """Each long prompt has a short answer, so only the last request is over 1,000 tokens."""
    prompts, answers = np.array([900, 100] * 49 + [900, 900]), np.array([100, 900] * 49 + [100, 900])
    trace = Trace("digest", np.arange(100.0), prompts, answers)
    workload = TracedWorkload(requests_per_s=1, input_tokens=508, output_tokens=500, requests=trace)
    assert (share_too_long(workload, 1000), share_too_long(workload, answer=899)) == (0.01, 0.5)
    assert context_needed(workload) == 1008


@pytest.mark.parametrize("seed", range(12))
def test_no_winner_refuses_over_a_hundredth_of_the_traffic(seed):
    """The shorter an option's limit, the cheaper it is, so the winner is the shortest that is let in."""
    _, fields, prompts, answers = sampled(seed)
    limits = [int(np.quantile(prompts + answers, share)) + 1 for share in (0.6, 0.9, 0.985, 0.994)]
    kinds = {
        "api": lambda name, most: api(name, max_context_tokens=most, input_per_million=most),
        "context": lambda name, most: fleet(
            name, most, PROFILE | {"model": MODEL | {"max_context_tokens": most}}
        ),
        "cache": lambda name, most: fleet(name, most, STEP_PROFILE | {"kv_capacity_tokens": most}),
    }
    kind = list(kinds)[seed % 3]
    options = [kinds[kind](str(most), most) for most in limits]
    answer = ask(load(1e-4) | fields, **{"hosted" if kind == "api" else "self_hosted": options})
    assert answer.verdict.option == str(limits[-1])
    assert [codes(option.reasons) for option in answer.options[:3]] == [{"request_does_not_fit"}] * 3


MODEL = {"parameters": 10**9, "kv_bytes_per_token": 1000}


def fleet(name, price, profile):
    return ours(name=name, profile=profile, hardware=SERVER | {"price_per_hour": Decimal(price)})


def test_a_providers_own_tokens_count_against_its_limits():
    options = [api(str(m), token_multiplier=m, max_context_tokens=650) for m in (1, 1.01)]
    fits, too_long = ask(load(1), hosted=options).options
    assert (codes(fits.reasons), codes(too_long.reasons)) == (set(), {"request_does_not_fit"})
