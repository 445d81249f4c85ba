import hashlib
import re
import tomllib
from datetime import date
from importlib.metadata import version

import pytest

from breakeven import schemas
from breakeven.capacity.calibration.plausibility import setup_warnings
from breakeven.capacity.curve_points import curve_points
from breakeven.catalog.starter import STARTER_EDITION, starter_records
from breakeven.engines.commands import serve_command
from breakeven.readers.prices.price_list import price_id
from tests.support import starter_hosted_prices

RECORDS = starter_records()
BY_ID = {collection: {record.id: record for record in records} for collection, records in RECORDS.items()}
PRICES = RECORDS["hardware-prices"] + RECORDS["hosted-prices"]

# Add a line for each new edition. Never change one: databases hold that edition.
DIGESTS = {1: "e24909cd0804035f", 2: "c99fdd224db21c3d"}


def resolved(record):
    return record.resolved(BY_ID["models"][record.model], BY_ID["accelerators"][record.accelerator])


def test_the_edition_rises_when_a_record_changes():
    folder = starter_hosted_prices.FILE.parent
    texts = (path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.toml")))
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
    assert all(price.input_per_million > 0 < price.output_per_million for price in RECORDS["hosted-prices"])


def test_a_server_quoted_per_gpu_is_priced_whole():
    server = BY_ID["hardware-prices"]["oracle-cloud_bm.gpu.h100.8_on-demand"]
    assert (server.gpus, server.price_per_hour) == (8, 80)


def test_the_hosted_prices_are_what_the_script_writes():
    source = RECORDS["hosted-prices"][0].source
    assert re.search(r"genai-prices (\S+),", source)[1] == version("genai-prices"), (
        "install the release in constraints.txt, or refresh the hosted prices as docs/starter-set.md says"
    )
    released = RECORDS["hosted-prices"][0].source_date
    assert starter_hosted_prices.render(released) == starter_hosted_prices.FILE.read_text(encoding="utf-8")
    assert min(price.valid_from for price in RECORDS["hosted-prices"]) == released > date(2026, 1, 1)


@pytest.mark.parametrize("record", RECORDS["profiles"], ids=lambda record: record.id)
class TestEachProfile:
    def test_has_servers_to_run_on_and_hosts_to_compare_with(self, record):
        assert any(server.accelerator == record.accelerator for server in RECORDS["hardware-prices"])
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
