import hashlib
import statistics
import tomllib
from datetime import date
from decimal import Decimal

import pytest
from msgspec.structs import replace

from breakeven import schemas
from breakeven.capacity.calibration.plausibility import setup_warnings
from breakeven.capacity.curve_points import curve_points
from breakeven.capacity.curves import summarize
from breakeven.catalog.starter import FOLDER, STARTER_EDITION, starter_records
from breakeven.engines.commands import serve_command
from breakeven.readers.prices.price_list import price_id
from tests.support import starter_hosted_prices

RECORDS = starter_records()
BY_ID = {collection: {record.id: record for record in records} for collection, records in RECORDS.items()}
PRICES = RECORDS["hardware-prices"] + RECORDS["hosted-prices"]

# Add a line for each new edition. Never change one: databases hold that edition.
DIGESTS = {1: "e24909cd0804035f", 2: "c99fdd224db21c3d", 3: "d70e18e151f969a5"}


def resolved(record):
    return record.resolved(BY_ID["models"][record.model], BY_ID["accelerators"][record.accelerator])


def test_the_edition_rises_when_a_record_changes():
    texts = (path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.toml")))
    data = repr([tomllib.loads(text)["group"] for text in texts])
    assert DIGESTS[STARTER_EDITION] == hashlib.sha256(data.encode()).hexdigest()[:16]
    assert max(DIGESTS) == STARTER_EDITION


def test_every_record_is_within_the_contract_and_has_its_source_and_date():
    for records in RECORDS.values():
        for record in records:
            schemas.check(record)
            assert all((record.id, record.source, record.source_date)), record.id


def test_a_record_refers_only_to_records_that_come_before_it():
    seen = {}
    for collection, records in RECORDS.items():
        for record in records:
            for field in "model", "accelerator":
                if reference := getattr(record, field, None):
                    assert reference in seen[f"{field}s"], record.id
        seen[collection] = BY_ID[collection]


def test_only_a_price_has_its_id_twice_and_then_on_different_dates():
    for records in RECORDS.values():
        assert len({(record.id, getattr(record, "valid_from", None)) for record in records}) == len(records)


def test_a_price_has_a_provider_a_date_and_the_id_that_an_import_would_give_it():
    for price in PRICES:
        assert all((price.provider, price.valid_from)), price.id
        assert price.id == price_id(price)


def test_nothing_is_free():
    assert all(server.price_per_hour > 0 and server.accelerator for server in RECORDS["hardware-prices"])
    for price in RECORDS["hosted-prices"]:
        assert price.input_per_million > 0, price.id
        assert price.output_per_million > 0 or price.max_output_tokens == 0, price.id


def test_a_server_quoted_per_gpu_is_priced_whole():
    server = BY_ID["hardware-prices"]["oracle-cloud_bm.gpu.h100.8_on-demand"]
    assert (server.gpus, server.price_per_hour) == (8, 80)


def test_a_gpu_that_is_quoted_alone_is_sold_in_its_sellers_sizes():
    def prices_of(provider):
        h200s = (each for each in RECORDS["hardware-prices"] if each.accelerator == "h200-sxm")
        return {each.gpus: each.price_per_hour for each in h200s if each.provider == provider}

    assert prices_of("Nebius") == {1: Decimal("5.4"), 8: Decimal("43.2")}
    assert prices_of("RunPod Secure Cloud") == {gpus: gpus * Decimal("5.29") for gpus in range(1, 9)}


def test_every_price_is_in_force_from_the_day_that_the_first_of_its_kind_was():
    for collection, day in ("hardware-prices", date(2026, 11, 28)), ("hosted-prices", date(2026, 12, 16)):
        assert {price.id for price in RECORDS[collection] if price.valid_from == day} == set(
            BY_ID[collection]
        )
        assert min(price.valid_from for price in RECORDS[collection]) == day


def test_the_hosted_prices_hold_what_the_installed_genai_prices_says():
    """Only where the other source overrules it may an offer's rates differ."""
    stored = {(price.id, price.valid_from): price for price in RECORDS["hosted-prices"]}
    published = list(starter_hosted_prices.from_genai_prices(date(2026, 12, 16)))
    kept = [(price, stored[key]) for price in published if (key := (price.id, price.valid_from)) in stored]
    assert len(kept) > 0.9 * len(published)
    for price, ours in kept:
        if ours.source.startswith("genai-prices"):
            assert ours.source == price.source, "run tests/support/starter_hosted_prices.py again"
            assert (ours.input_per_million, ours.output_per_million, ours.tiers) == (
                price.input_per_million,
                price.output_per_million,
                price.tiers,
            )


@pytest.mark.parametrize(
    ("price_id", "wanted"),
    [
        ("google_gemini-2.5-pro", {"input_per_million": Decimal("1.25"), "output_per_million": 10}),
        ("aws_meta.llama3-3-70b-instruct-v1-0", {"batch_discount": Decimal("0.5")}),
        ("together_openai-gpt-oss-120b", {"model": "gpt-oss-120b", "withdrawn_on": date(2026, 12, 9)}),
        ("together_meta-llama-llama-2-7b-chat-hf", {"max_context_tokens": 4096}),
        ("fireworks_gemma-3-27b-it", {"model": None}),
        ("deepseek_deepseek-v4-flash", {"model": None, "withdrawn_on": date(2026, 9, 10)}),
        ("huggingface-novita_deepseek-ai-deepseek-v3", {"input_per_million": Decimal("0.4")}),
        ("cloudflare_cf-qwen-qwen3-30b-a3b-fp8", {"weight_precision": "fp8"}),
        ("openai_text-embedding-3-small", {"input_per_million": Decimal("0.02"), "max_output_tokens": 0}),
    ],
)
def test_an_offer_has_what_its_two_sources_say_together(price_id, wanted):
    assert {field: getattr(BY_ID["hosted-prices"][price_id], field) for field in wanted} == wanted


def test_a_model_shares_the_profiles_only_of_one_with_its_own_architecture():
    labels = dict.fromkeys(
        ("id", "name", "source", "source_date", "notes", "checkpoint", "shares_profiles_with")
    )
    sharing = [model for model in RECORDS["models"] if model.shares_profiles_with]
    assert [model.id for model in sharing] == ["deepseek-r1"]
    for model in sharing:
        assert replace(model, **labels) == replace(BY_ID["models"][model.shares_profiles_with], **labels)


def test_the_profiles_predict_a_run_that_is_left_out():
    errors = [summarize(resolved(record)).leave_one_out_error for record in RECORDS["profiles"]]
    assert len(errors) > 100
    assert statistics.median(errors) < 0.02


@pytest.mark.parametrize("record", RECORDS["profiles"], ids=lambda record: record.id)
class TestEachProfile:
    def test_has_servers_to_run_on_and_hosts_to_compare_with(self, record):
        assert any(
            server.accelerator == record.accelerator and server.gpus >= record.gpus
            for server in RECORDS["hardware-prices"]
        )
        assert sum(price.model == record.model for price in RECORDS["hosted-prices"]) >= 2

    def test_has_a_setup_that_could_have_made_its_runs(self, record):
        assert setup_warnings(resolved(record)) == ()

    def test_has_a_line_that_serves_a_known_checkpoint(self, record):
        assert "YOUR_" not in serve_command(resolved(record), [BY_ID["workloads"]["chat"]], 8)

    def test_gives_back_its_own_measurements(self, record):
        profile = resolved(record)
        for point in record.curve.points[::4]:
            lengths = point.input_tokens, point.output_tokens
            if point.concurrency:
                [read] = curve_points(profile, *lengths, [point.concurrency]).points
                measured = point.ttft_ms + point.tpot_ms * (point.output_tokens - 1)
                assert read.latency_ms == pytest.approx(measured, rel=0.05)
            elif point.ttft_ms > 60_000:  # It was overloaded, and so shows the capacity.
                [read] = curve_points(profile, *lengths, [500]).points
                assert read.output_tokens_per_s == pytest.approx(point.output_tokens_per_s, rel=0.1)


def test_no_accelerator_lacks_a_figure_for_what_it_can_do():
    """Ampere has no FP8, and only Blackwell and CDNA 4 have FP4."""
    for gpu in RECORDS["accelerators"]:
        assert all((gpu.bandwidth_gb_per_s, gpu.bf16_tflops, gpu.link_gb_per_s, gpu.power_w)), gpu.id
        assert (gpu.fp8_tflops is None) == gpu.id.startswith(("a100", "a30")), gpu.id
        assert (gpu.fp4_tflops is not None) == (gpu.id in ("b200", "b300", "mi355x")), gpu.id
        if gpu.fp8_tflops:
            assert gpu.fp8_tflops == pytest.approx(2 * gpu.bf16_tflops, rel=0.02), gpu.id


def test_every_model_has_what_its_memory_and_its_command_need():
    for model in RECORDS["models"]:
        shape = model.attention_heads, model.hidden_size, model.vocabulary_size, model.unquantized_parameters
        assert all((*shape, model.checkpoint)), model.id
