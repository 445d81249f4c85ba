"""Freezes a release: `python -m tests.compatibility.snapshot`.

It writes stored/<version>/: the contract, a database that holds every kind of record, as SQL, and what the
service answered from it. Folders of earlier releases stay for ever.
"""

import json
import shutil
import subprocess
from pathlib import Path
from unittest import mock

from breakeven import __version__, shipped
from breakeven.api.routes.examples import FILES, OBSERVATIONS, OBSERVED_DAY, RECORDS
from breakeven.catalog.collections import COLLECTIONS
from breakeven.catalog.reports import REPORTS
from breakeven.cli.database import with_prepared
from breakeven.usecases import keys, preparing
from tests.support.postgres import create_database, running_postgres
from tests.support.service import Client, serving

HERE = Path(__file__).parent
QUOTE = {"provider": "Ünïcode & Co", "valid_from": "2026-01-01", "source": "a made-up quote"}
SERVER = QUOTE | {"gpus": 8, "accelerator": "example"}
RATES = {"input_per_million": 0.123456789, "output_per_million": 2, "cache_read_per_million": 0.01}
REPLAY = {"profile": "example", "workload": "imported", "batch_size": 4}


def fill(api):
    for collection in "accelerators", "models", "profiles", "workloads":
        api.ok("PUT", f"/v1/{collection}/example", RECORDS[collection])
    for collection, extra in (
        ("profiles", "&gpus=1&model=example&accelerator=example"),
        ("workloads", ""),
        ("models", ""),
    ):
        api.ok("POST", f"/v1/imports/{collection}?id=imported{extra}", content=FILES[collection])
    power_law = {"type": "power_law", "single_request_tokens_per_s": 50, "exponent": 0.7}
    day = {
        "hourly_shape": [1] * 12 + [3] * 12,
        "cache_read_tokens": 100,
        "output_tokens_cv": 0.5,
        "slo": None,
    }
    roofline = {"gpus": 1, "curve": {"type": "roofline"}, "model": "example", "accelerator": "example"}
    reserved = {"billing": "reserved", "price_per_hour": 8, "term_months": 12, "upfront_price": 5e4}
    owned = {"billing": "owned", "purchase_price": 3e5, "life_months": 48, "power_kw": 10}
    hosted = QUOTE | RATES | {"provider_model": "m"}
    for path, body in [
        ("accelerators/example", RECORDS["accelerators"] | {"memory_gib": 94}),
        (
            "profiles/static",
            {"gpus": 1, "batching": "static", "curve": power_law, "model": RECORDS["models"]},
        ),
        ("profiles/roofline", roofline),
        ("workloads/day", RECORDS["workloads"] | day),
        ("hardware-prices/rent", SERVER | {"billing": "on_demand", "price_per_hour": 20}),
        ("hardware-prices/spot", SERVER | {"billing": "spot", "price_per_hour": 9, "currency": "EUR"}),
        ("hardware-prices/reserve", SERVER | reserved),
        ("hardware-prices/buy", SERVER | owned),
        ("hosted-prices/api", hosted | {"model": "example", "tiers": [RATES | {"above_input_tokens": 999}]}),
        ("hosted-prices/api", hosted | {"valid_from": "2026-03-01", "output_per_million": 200}),
    ]:
        api.ok("PUT", f"/v1/{path}", body)
    api.ok("DELETE", "/v1/hosted-prices/api/versions/2")
    ours = [{"profile": "imported", "hardware": hardware} for hardware in ("rent", "spot", "reserve", "buy")]
    ours[0] |= {"scaling": "overflow", "overflow_to": "api"}
    ours[1] |= {"scaling": "autoscale", "extra_costs": [{"name": "staff", "per_month": 4000}]}
    plan = {
        "workloads": ["day"],
        "self_hosted": ours,
        "hosted": [{"name": "api", "price": "api"}],
        "as_of": "2026-02-01",
    }
    plan |= {"exchange_rates": {"EUR": 1.1}, "horizon": {"months": 2}, "sensitivity": {}}
    api.ok("PUT", "/v1/scenarios/plan", plan)
    api.ok(
        "PUT",
        "/v1/hardware-prices/rent",
        SERVER | {"billing": "on_demand", "price_per_hour": 18, "valid_from": "2026-04-01"},
    )
    api.ok("POST", "/v1/scenarios/plan/reprice", {"as_of": "2026-05-01"})
    api.ok("DELETE", "/v1/hardware-prices/spot")
    api.ok("DELETE", "/v1/profiles/static")


def fill_commitment(api):
    """A scenario that starts from today's bill, with calibrated tails, a blended fleet, provisioned units
    and risk."""
    lengths = {"input_tokens": 1000, "output_tokens": 200}
    points = [
        lengths
        | {
            "requests_per_s": rate,
            "ttft_ms": 60 + rate,
            "tpot_ms": 10 + rate / 2,
            "request_count": 1000,
            "output_tokens_cv": 0,
        }
        | {"percentiles": {"ttft_ms": {"p50": 55 + rate, "p99": 150 + 10 * rate}}}
        for rate in (1, 4, 8)
    ]
    profile = {"gpus": 1, "accelerator": "example", "kv_capacity_gib": 40, "model": "example"}
    rules = {
        "min_cache_tokens": 1024,
        "batch_cache_read_per_million": 0.005,
        "cache_write_1h_per_million": 0.25,
    }
    units = {"provisioned": {"price_per_unit_month": 260, "tokens_per_minute": 50_000, "term_months": 12}}
    team = lengths | {"requests_per_s": 20, "current_price": "units", "slo": {"ttft_ms": 2000}}
    for path, body in [
        ("profiles/tails", profile | {"curve": {"type": "measured", "points": points}}),
        ("hosted-prices/units", QUOTE | RATES | rules | units | {"provider_model": "u"}),
        (
            "hosted-prices/units",
            QUOTE
            | RATES
            | rules
            | units
            | {"provider_model": "u", "valid_from": "2026-06-01", "output_per_million": 1},
        ),
        ("workloads/web", team | {"team": "Wéb", "output_tokens_cv": 0.5, "max_output_tokens": 400}),
        ("workloads/care", team | {"team": "=care", "hourly_shape": [1] * 12 + [9] * 12}),
        (
            "workloads/job",
            {"total_requests": 1e6, "input_tokens": 500, "output_tokens": 0, "deadline_hours": 24},
        ),
    ]:
        api.ok("PUT", f"/v1/{path}", body)
    blend = {"hardware": "reserve", "scaling": "blend", "peak_hardware": "rent", "routing": "round_robin"}
    moved = {
        "hardware": "buy",
        "serves": ["care"],
        "starts_in_month": 2,
        "extra_costs": [{"name": "move", "once": 900}],
    }
    commitment = {
        "name": "Commitment, Q3",
        "as_of": "2026-05-01",
        "workloads": ["web", "care"],
        "self_hosted": [{"profile": "tails"} | terms for terms in (blend, moved)],
        "hosted": [{"price": "units", "provisioning": "spillover", "minimum_spend_per_month": 100}],
        "horizon": {"months": 3},
        "uncertainty": {"volume": {"low": 0.5, "high": 2}},
    }
    api.ok("PUT", "/v1/scenarios/commitment", commitment)


def fill_deployment(api):
    """A plan with a typed price and a choice of who moves, and the fleet that then ran and was invoiced."""
    ours = {"name": "ours", "profile": "tails", "hardware": "rent", "serves": "best"}
    move = {"as_of": "2026-05-01", "workloads": ["web", "care"], "hosted": [{"price": "last"}]}
    last_offer = {"provider_model": "l", "withdrawn_on": "2027-01-01", "weight_precision": "fp8"}
    api.ok("PUT", "/v1/hosted-prices/last", QUOTE | RATES | last_offer)
    for price_per_hour in 2, 3:
        typed = {"hardware_overrides": {"price_per_hour": price_per_hour}}
        api.ok("PUT", "/v1/scenarios/move", move | {"self_hosted": [ours | typed]})
    deployment = RECORDS["deployments"] | {"profile": "tails", "hardware": "rent", "instead_of": "api"}
    api.ok("PUT", "/v1/deployments/fleet", deployment | {"plan": {"scenario": "move@1", "option": "ours"}})
    api.ok("POST", "/v1/deployments/fleet/observations", OBSERVATIONS)
    api.ok("POST", "/v1/deployments/fleet/learn", params=OBSERVED_DAY)
    api.ok("POST", "/v1/imports/invoices", content=FILES["invoices"])


def readings(api):
    scenarios = "plan", "commitment", "move"
    paths = [f"/v1/reports/{report}?scenario={name}" for report in REPORTS for name in scenarios]
    paths += ["/v1/deployments/fleet/observations", "/v1/reports/variance?deployment=fleet"]
    for collection in COLLECTIONS:
        ids = [item["id"] for item in api.ok("GET", f"/v1/{collection}?as_of=2026-05-01")["items"]]
        paths += [f"/v1/{collection}/{record_id}/versions" for record_id in ids]
        paths += [
            f"/v1/{collection}/{record_id}?as_of=2026-05-01" for record_id in ids if collection != "scenarios"
        ]
    return {path: api.ok("GET", path) for path in [*paths, "/v1/profiles/static/versions"]}


def main():
    folder = HERE / "stored" / __version__
    if folder.exists():
        raise SystemExit(f"release {__version__} is frozen already: raise the version in pyproject.toml")
    # Without the starter set, which is no user's data, the next release also has to add its own.
    with (
        running_postgres() as server,
        mock.patch.multiple(preparing, starter_records=dict, STARTER_EDITION=0),
    ):
        url = create_database(server)
        key = with_prepared(url, lambda database: keys.create(database, "fixture", "write"))
        with serving(url) as service, Client(service.url, key) as api:
            fill(api)
            fill_commitment(api)
            fill_deployment(api)
            expected = {"key": key, "readings": readings(api)}
        dump = ["pg_dump", "--no-owner", "--no-privileges", "--column-inserts", url]
        lines = subprocess.run(dump, check=True, capture_output=True, encoding="utf-8").stdout.splitlines()
    statements = [line for line in lines if line and not line.startswith(("--", "\\", "SET "))]
    folder.mkdir(parents=True)
    (folder / "database.sql").write_text("\n".join(statements) + "\n", encoding="utf-8")
    (folder / "expected.json").write_text(
        json.dumps(expected, separators=(",", ":")) + "\n", encoding="utf-8"
    )
    shutil.copy(shipped.CONTRACT, folder / "contract.json")


if __name__ == "__main__":
    main()
