"""Searches of the starter set, below HTTP."""

import dataclasses
import shlex
from datetime import date
from decimal import Decimal

import msgspec
import pytest
from msgspec.structs import replace

from breakeven.budget import Budget
from breakeven.capacity.curve_points import curve_points
from breakeven.capacity.profile import MeasuredCurve, Point, Profile, RooflineCurve
from breakeven.capacity.time_factor import time_factor
from breakeven.capacity.workload import Slo, Workload
from breakeven.catalog.records import ProfileRecord
from breakeven.catalog.starter import starter_records
from breakeven.cost.billing.prices import OnDemandHardware
from breakeven.cost.fleets.terms import AskedFleet, FleetTerms
from breakeven.planning.candidates import ModelRecords, Search, needs_estimates
from breakeven.planning.compare import compare
from breakeven.planning.machines import contending_servers
from breakeven.planning.question import ComparisonTerms, Question

DAY = date(2026, 12, 25)
STARTER = {
    name: {record.id: replace(record, version=1) for record in records}
    for name, records in starter_records().items()
}
MODELS, GPUS = STARTER["models"], STARTER["accelerators"]
CHAT = Workload(requests_per_s=20, input_tokens=1000, output_tokens=200, slo=Slo(ttft_ms=1000, tpot_ms=40))
BATCH = Workload(requests_per_s=200, input_tokens=1000, output_tokens=200, kind="offline")


def records(model="qwen3-32b", profiles=(), is_offline=False, **terms):
    search, servers = msgspec.convert({"model": model} | terms, Search), {}
    for server in STARTER["hardware-prices"].values():
        if search.allows_accelerator(server.accelerator) and search.allows_server(
            server, is_offline=is_offline
        ):
            servers.setdefault(server.accelerator, []).append(
                replace(server, accelerator=GPUS[server.accelerator])
            )
    is_estimating = needs_estimates(search, profiles, servers)
    return ModelRecords(
        search=search,
        model=MODELS[model],
        day=DAY,
        profiles=profiles,
        servers={gpu: contending_servers(each) for gpu, each in servers.items()},
        to_estimate=[GPUS[gpu] for gpu in servers if is_estimating],
        prices=[price for price in STARTER["hosted-prices"].values() if price.model == model],
    )


def ask(workload, **options):
    return compare(Question(terms=ComparisonTerms(), as_of=DAY, workloads=(workload,), **options), Budget())


def fleets(workload=BATCH, **terms):
    answer = ask(workload, found=records(**terms).candidates())
    return [option for option in answer.options if option.kind == "self_hosted"]


def setups(**terms):
    found, _ = records(**terms).candidates().estimated[0].fleets(1200)
    return {(each.profile.accelerator.id, each.profile.gpus, each.profile.weight_precision) for each in found}


def slowed(factor, gpu="h100-sxm", gpus=2, model="qwen3-32b"):
    """A measured profile whose every run takes this many times its roofline."""
    guess = Profile(id="slowed", curve=RooflineCurve(), model=MODELS[model], accelerator=GPUS[gpu], gpus=gpus)
    lengths = {"input_tokens": 1000, "output_tokens": 200}
    points = (
        Point(**lengths, concurrency=run.concurrency, latency_ms=factor * run.latency_ms)
        for run in curve_points(guess, 1000, 200, [1, 4, 16, 64]).points
    )
    return replace(guess, curve=MeasuredCurve(points=tuple(points)))


def test_setups_fit_in_one_server_and_have_fp8_only_where_the_gpu_does():
    found = setups()
    # Lambda sells the H100 PCIe only by the single card.
    assert {each for each in setups(providers=["Lambda"]) if each[0] == "h100-pcie"} == {
        ("h100-pcie", 1, "bf16"),
        ("h100-pcie", 1, "fp8"),
    }
    # 61 GiB of weights leave out one A100 of 40.
    assert {each[1:] for each in found if each[0] == "a100-40gb"} == {(2, "bf16"), (4, "bf16"), (8, "bf16")}


def test_a_count_of_gpus_that_does_not_divide_the_heads_is_not_tried():
    assert {gpus for _, gpus, _ in setups(model="qwen2.5-7b")} == {1, 2, 4}  # It has 28 heads.


def test_a_model_is_not_offered_on_gpus_that_lack_its_kernels():
    gpus = {gpu for gpu, _, _ in setups(model="deepseek-v4-flash")}
    assert "h200-sxm" in gpus
    assert not [gpu for gpu in gpus if gpu.startswith(("a100", "l4"))]
    only_old = records(model="deepseek-v4-flash", accelerators=["a100-80gb-sxm"])
    found, [reason] = only_old.candidates().estimated[0].fleets(1200)
    assert not found
    assert "does not run on a100-80gb-sxm" in reason.detail


def test_an_estimate_has_the_defaults_of_current_vllm_even_for_a_hybrid_model():
    found, _ = records(model="qwen3.6-27b").candidates().estimated[0].fleets(1200)
    profiles = {each.profile.accelerator.id: each.profile for each in found}
    assert [profiles[gpu].max_batched_tokens for gpu in ("l40s", "h200-sxm", "b200")] == [2048, 8192, 16_384]
    assert {(each.prefix_caching, each.gpu_memory_utilization) for each in profiles.values()} == {
        (True, 0.92)
    }


def test_four_bits_come_only_when_published_or_asked_for():
    assert {precision for _, _, precision in setups(model="gpt-oss-20b")} == {"mxfp4"}
    assert {(gpu, kind) for gpu, _, kind in setups(weight_precisions=["fp4"])} == {
        ("b200", "fp4"),
        ("b300", "fp4"),
    }


@pytest.mark.parametrize(
    ("model", "asked", "is_found"),
    [("qwen3-32b", None, False), ("qwen3-32b", ["fp4"], True), ("gpt-oss-20b", None, True)],
)
def test_a_measured_profile_goes_to_four_bits_by_the_same_rule(model, asked, is_found):
    profile = replace(slowed(1, "b200", 1, model), weight_precision="mxfp4")
    found = records(model, [profile], weight_precisions=asked, estimates="never")
    assert bool(found.candidates().self_hosted) == is_found
    assert any("4-bit" in warning.detail for warning in found.warnings()) != is_found


@pytest.mark.parametrize(
    ("is_offline", "billings", "has_spot"),
    [(False, None, False), (True, None, True), (False, ["spot"], True)],
)
def test_spot_is_searched_only_for_offline_work_or_by_name(is_offline, billings, has_spot):
    servers = records(is_offline=is_offline, billings=billings).servers.values()
    assert any(server.billing == "spot" for each in servers for server in each) == has_spot


def test_the_search_misses_no_setup_that_is_cheaper_when_each_is_priced_by_itself():
    terms = {"accelerators": ["h200-sxm", "h100-sxm", "b200"], "providers": ["aws", "Crusoe"]}
    every, _ = records(**terms).candidates().estimated[0].fleets(1200)
    priced = [option.monthly_cost for option in ask(CHAT, self_hosted=tuple(every)).options]
    [found] = fleets(CHAT, limit=1, **terms)
    assert len(priced) > 20
    assert found.monthly_cost == min(filter(None, priced))


def test_an_estimate_is_put_in_words_with_its_commands_and_a_setup_that_gives_its_cost_again():
    terms = {"accelerators": ["h200-sxm"], "providers": ["Crusoe"], "weight_precisions": ["fp8"], "limit": 1}
    [found] = fleets(**terms)
    setup = found.setup
    assert found.title == f"Qwen3 32B FP8 on {setup.gpus} x H200 at Crusoe"
    assert (found.basis, setup.model, setup.accelerator) == ("estimated", "qwen3-32b@1", "h200-sxm@1")
    assert shlex.split(found.serve_command)[:3] == ["vllm", "serve", "Qwen/Qwen3-32B"]
    assert f"--gpus {setup.gpus} --model qwen3-32b --accelerator h200-sxm" in found.measure_command

    sent_back = msgspec.convert(msgspec.to_builtins(setup), ProfileRecord)
    server = replace(STARTER["hardware-prices"][found.price.removesuffix("@1")], accelerator=GPUS["h200-sxm"])
    named = AskedFleet(sent_back.resolved(MODELS["qwen3-32b"], GPUS["h200-sxm"]), server, FleetTerms())
    assert ask(BATCH, self_hosted=(named,)).options[0].monthly_cost == found.monthly_cost


def test_a_found_fleet_has_the_terms_of_the_search():
    terms = {"accelerators": ["h100-nvl"], "limit": 1}
    [plain] = fleets(**terms)
    [careful] = fleets(**terms, spare_replicas=2, extra_costs=[{"name": "staff", "per_month": 1000}])
    per_server = plain.monthly_cost / plain.servers
    assert careful.monthly_cost == pytest.approx(
        plain.monthly_cost + 2 * per_server + 1000, abs=Decimal("0.02")
    )


def test_the_factor_is_the_median_of_the_profiles_that_can_be_believed():
    assert time_factor([]) == 1
    assert time_factor([slowed(1.2), slowed(2), slowed(9), slowed(0.01)]) == pytest.approx(2, rel=0.01)


def test_a_speed_up_is_not_carried_to_an_accelerator_that_was_never_scored():
    found, _ = records(profiles=[slowed(0.8)], estimates="always").candidates().estimated[0].fleets(1200)
    factors = {each.profile.accelerator.id: each.profile.curve.time_factor for each in found}
    assert (factors["h200-sxm"], factors["l40s"]) == (pytest.approx(0.8, rel=0.01), 1)


def test_estimates_join_only_where_no_measured_profile_passes_the_filters():
    assert records(profiles=[slowed(2)]).candidates().estimated == ()
    assert setups(profiles=[slowed(2)], accelerators=["h100-nvl"])
    assert records(estimates="never").candidates().estimated == ()


def test_a_measured_setup_has_no_estimated_twin_and_keeps_a_place_among_cheaper_guesses():
    terms = {"profiles": [slowed(1)], "estimates": "always", "accelerators": ["h100-sxm", "b200"]}
    assert ("h100-sxm", 2, "bf16") not in setups(**terms)
    assert ("h100-sxm", 2, "fp8") in setups(**terms)
    guess, measured = fleets(**terms, limit=2)
    assert (guess.basis, measured.setup.curve, measured.measure_command) == (
        "estimated",
        slowed(1).curve,
        None,
    )
    assert guess.monthly_cost < measured.monthly_cost


def test_a_model_that_fits_no_server_says_what_would_hold_it():
    answer = ask(BATCH, found=records(model="kimi-k3", accelerators=["h100-sxm"]).candidates())
    [warning] = [warning for warning in answer.warnings if warning.code == "no_setup_found"]
    assert "at least 32 GPUs" in warning.detail


def test_filters_that_leave_nothing_are_named():
    warnings = {
        warning.code: warning for warning in records(providers=["Nobody"], billings=["spot"]).warnings()
    }
    assert warnings["no_setup_found"].field == "search.providers"
    assert warnings["no_host_found"].field == "search.providers"


def test_an_slo_that_no_setup_meets_is_explained_by_the_one_that_comes_nearest():
    hurried = replace(CHAT, slo=Slo(tpot_ms=0.5))
    found = records(accelerators=["l40s", "b200"], weight_precisions=["fp8"]).candidates()
    [warning] = [
        warning for warning in ask(hurried, found=found).warnings if warning.code == "search_left_out"
    ]
    assert "x B200" in warning.detail


def test_nvidias_own_format_is_not_tried_on_amd_gpus():
    [estimated] = records().candidates().estimated
    found, _ = dataclasses.replace(
        estimated, model=replace(estimated.model, weight_precision="nvfp4")
    ).fleets(1200)
    assert {"h100-sxm", "mi300x"} & {each.profile.accelerator.id for each in found} == {"h100-sxm"}


@pytest.mark.parametrize(
    ("rival", "winner", "listed"), [(0.8, "h200-sxm", 2), (1.2, "h200-sxm", 1), (3, "l40s", 2)]
)
def test_a_guess_on_an_unscored_gpu_must_win_at_the_top_of_its_range(rival, winner, listed):
    """The H200s are priced at a multiple of the L40S fleet's bill, whose range reaches 1.7 times it."""

    def search(**prices):
        servers = {
            gpu: [OnDemandHardware(id=gpu, gpus=1, accelerator=GPUS[gpu], price_per_hour=Decimal(price))]
            for gpu, price in prices.items()
        }
        asked = records("qwen3-0.6b", accelerators=list(servers), weight_precisions=["bf16"])
        found = dataclasses.replace(asked, servers=servers, prices=[]).candidates()
        return ask(replace(BATCH, requests_per_s=2000), found=found)

    [guess], [scored] = search(l40s=1).options, search(**{"h200-sxm": 1}).options
    answer = search(l40s=1, **{"h200-sxm": f"{rival * guess.servers / scored.servers:.4f}"})
    assert (answer.verdict.option.split(" on ")[1], len(answer.options)) == (winner, listed)
    assert any("top of its range" in warning.detail for warning in answer.warnings) == (listed == 1)
