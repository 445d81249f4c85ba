import random

import pytest

from breakeven.budget import Budget
from breakeven.capacity.recommend import Sizing
from breakeven.planning.replica_setup import ReplicaSetup
from tests.cost.cases import PRICE, PROFILE, SERVER, api, ask, costs, load, ours


def candidate(accelerator, price_per_hour, profile=PROFILE, **hardware):
    gpu = {"id": accelerator, "memory_gib": 80}
    server = {"id": f"{accelerator}-{price_per_hour}", "accelerator": gpu, "price_per_hour": price_per_hour}
    return ours(
        name=None, profile={"id": "p", "accelerator": gpu} | profile, hardware=SERVER | server | hardware
    )


def host(provider, rate, **more):
    return {
        "price": PRICE | {"id": f"{provider}-{rate}", "provider": provider, "input_per_million": rate} | more
    }


def search(self_hosted=(), hosted=(), limit=3, workloads=None, given=(), budget=None):
    found = {"self_hosted": self_hosted, "hosted": hosted, "limit": limit}
    return ask(*workloads or [load(1)], found=found, hosted=given, budget=budget)


def test_the_shortlist_is_cheapest_first_without_a_run_of_near_twins():
    fleets = [candidate("a", price) for price in range(300, 0, -1)] + [
        candidate("b", 500),
        candidate("c", 400),
    ]
    hosts = [host("x", 3), host("x", 1), host("x", 2), host("y", 9)]
    answer = search(fleets, hosts)
    assert list(costs(answer)) == ["p on a-1", "p on a-2", "p on c-400", "x-1", "x-2", "y-9"]
    assert len(answer.break_even) == 9


def test_one_server_is_listed_under_a_second_profile_only_when_there_is_room():
    fleets = [candidate("a", 1), candidate("a", 1, PROFILE | {"id": "q", "gpus": 2}), candidate("a", 5)]
    assert list(costs(search(fleets, limit=2))) == ["p on a-1", "p on a-5"]
    assert list(costs(search(fleets, limit=3))) == ["p on a-1", "q on a-1", "p on a-5"]


def test_candidates_that_cannot_be_used_are_left_out_aloud():
    hosts = [host("x", 1, currency="EUR"), host("y", 1, currency="EUR"), host("z", 2)]
    answer = search([candidate("a", 1)], hosts, workloads=[load(1, slo={"latency_ms": 1})])
    assert list(costs(answer)) == ["z-2"]
    details = {warning.code: warning.detail for warning in answer.warnings}
    assert "left out 2" in details["no_exchange_rate"]
    assert "p on 1 x a" in details["search_left_out"]


def test_a_search_adds_to_the_given_options_and_repeats_none():
    answer = search(hosted=[host("x", 1), host("y", 2)], given=[host("x", 1), api("y-2")])
    assert [(option.name, option.found_by_search) for option in answer.options] == [
        ("x-1", False),
        ("y-2", False),
        ("y-2 (2)", True),
    ]


def test_a_search_that_finds_nothing_is_an_answer():
    found = {"self_hosted": [], "hosted": [], "limit": 10}
    answer = ask(load(1), found=found, horizon={"months": 3}, sensitivity={})
    assert (answer.options, answer.cheapest, answer.warnings) == ((), None, ())


def profile(name, tokens_per_s):
    return PROFILE | {"id": name, "curve": PROFILE["curve"] | {"single_request_tokens_per_s": tokens_per_s}}


@pytest.fixture
def sized(monkeypatch):
    """The ids of the profiles that were sized, each of which takes a million units of work."""
    ids, capacity = [], ReplicaSetup.capacity

    def counted(setup, workload, budget):
        budget.spend(1e6)
        ids.append(setup.profile.id)
        return capacity(setup, workload, budget)

    monkeypatch.setattr(ReplicaSetup, "capacity", counted)
    return ids


def test_a_profile_that_cannot_make_the_shortlist_is_not_sized(sized):
    fleets = [candidate("a", 1, profile(f"p{speed}", speed)) for speed in (50, 100, 400, 200)]
    assert list(costs(search(fleets, limit=1, workloads=[load(8)]))) == ["p400 on a-1"]
    assert sized == ["p400"]


def test_a_search_that_runs_out_of_budget_notes_the_runners_up_that_it_left_out(sized):
    fleets = [candidate("a", 1, profile(f"p{speed}", speed)) for speed in (50, 100, 400, 200)]
    answer = search(fleets, limit=4, workloads=[load(8)], budget=Budget(3e6))
    assert list(costs(answer)) == ["p400 on a-1", "p200 on a-1"]
    [warning] = [warning for warning in answer.warnings if warning.code == "search_left_out"]
    assert "left out 2" in warning.detail
    third = costs(search(fleets, limit=4, workloads=[load(8)]))["p100 on a-1"]
    assert f"under {int(third):,} a month" in warning.detail


def test_a_search_that_runs_out_of_budget_before_it_is_sure_of_the_cheapest_says_so(sized):
    answer = search([candidate("a", 1, profile("p", 100))], limit=1, workloads=[load(8)], budget=Budget(1e6))
    assert "search_cut_short" in [each.code for each in answer.warnings if each.severity == "decisive"]


@pytest.mark.parametrize("seed", range(12))
def test_lower_bounds_give_the_shortlist_that_sizing_everything_gives(seed, monkeypatch):
    """The SLO keeps the slower profiles well under their bounds, and rules out the slowest."""
    rng = random.Random(seed)
    servers = {gpu: [rng.uniform(1, 4) for _ in range(rng.randint(1, 4))] for gpu in "abc"}
    fleets = [
        candidate(gpu, price, profile(f"p{speed}", speed)) | {"max_utilization": 0.9}
        for speed in (40, 70, 100, 150, 200, 300)
        for gpu in rng.choice("abc")
        for price in servers[gpu]
    ]
    terms = {"limit": rng.randint(1, 6), "workloads": [load(rng.uniform(5, 50), slo={"latency_ms": 1000})]}
    bounded = costs(search(fleets, **terms))
    monkeypatch.setattr(Sizing, "most_requests_per_s", 1e9)
    assert bounded == costs(search(fleets, **terms)) != {}


def test_found_options_give_each_warning_code_once_and_given_ones_every_wording():
    hosts = [host("x", rate, valid_from=f"2020-01-0{rate}") for rate in (3, 1, 2)]
    [found] = search(hosted=hosts).warnings
    assert found.detail.startswith("x-1: The price dates from 2020-01-01")
    given = ask(load(1), hosted=hosts).warnings
    assert [warning.detail[:4] for warning in given] == ["x-1:", "x-2:", "x-3:"]
