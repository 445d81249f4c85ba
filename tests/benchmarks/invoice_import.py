"""A FOCUS export of a million rows imports in under 600 MB, and in at most three of DuckDB's own scans of it.

The export has AWS's 48 columns: 1,400 resources over 720 hours, of which a tenth belong to two deployments.
The scan reads every cell once, and sums nothing. An import covers the upload as a form, the reading and the
storing. Times are the best of three. Memory is the service's peak, from /proc, so this runs on Linux.
"""

import sys
import tempfile
import time
from pathlib import Path

import duckdb

from tests.benchmarks.trace_import import memory_mb
from tests.deployments.plain import PLAIN
from tests.support.service import running_service

ROWS = 1_000_000
RESOURCES = 1400
ROUNDS = 3
MAX_RATIO = 3
MAX_MB = 600

_EXPORT = f"""
    WITH numbered AS (
        SELECT range % {RESOURCES} AS resource, resource % 20 AS fleet, resource % 300 AS sku,
            TIMESTAMP '2026-11-01' + to_hours(range // {RESOURCES}) AS starts,
            CASE WHEN fleet < 2 THEN 1 ELSE (hash(range) % 1000000) / 1e5 END AS quantity,
            CASE WHEN fleet < 2 THEN 32 ELSE (sku + 1) / 1e4 END AS price,
            round(quantity * price, 10) AS cost, resource % 7 = 0 AS is_committed,
            CASE WHEN fleet < 2 THEN 'Hours' ELSE ['GB', 'Requests', 'GB-Months'][sku % 3 + 1] END AS unit
        FROM range({ROWS})
    )
    SELECT 'us-east-1' || chr(97 + (resource % 3)::INTEGER) AS AvailabilityZone, cost AS BilledCost,
        '123456789012' AS BillingAccountId, 'Example' AS BillingAccountName, 'USD' AS BillingCurrency,
        TIMESTAMP '2026-12-01' AS BillingPeriodEnd, TIMESTAMP '2026-11-01' AS BillingPeriodStart,
        'Usage' AS ChargeCategory, NULL::VARCHAR AS ChargeClass,
        '$' || price || ' per ' || unit || ' of kind ' || sku || ' in Virginia' AS ChargeDescription,
        'Usage-Based' AS ChargeFrequency,
        starts + INTERVAL 1 HOUR AS ChargePeriodEnd, starts AS ChargePeriodStart,
        if(is_committed, 'Spend', NULL) AS CommitmentDiscountCategory,
        if(is_committed, 'arn:aws:savingsplans::123456789012:savingsplan/' || md5('a'), NULL)
            AS CommitmentDiscountId,
        NULL::VARCHAR AS CommitmentDiscountName, if(is_committed, 'Used', NULL) AS CommitmentDiscountStatus,
        if(is_committed, 'Savings Plan', NULL) AS CommitmentDiscountType,
        quantity AS ConsumedQuantity, unit AS ConsumedUnit,
        cost AS ContractedCost, price AS ContractedUnitPrice,
        cost AS EffectiveCost, 'Amazon Web Services, Inc.' AS InvoiceIssuerName, cost AS ListCost,
        price AS ListUnitPrice, 'Standard' AS PricingCategory,
        quantity AS PricingQuantity, unit AS PricingUnit,
        'AWS' AS ProviderName, 'Amazon Web Services, Inc.' AS PublisherName, 'us-east-1' AS RegionId,
        'US East (N. Virginia)' AS RegionName,
        'arn:aws:ec2:us-east-1:123456789012:instance/i-' || left(md5(resource::VARCHAR), 17) AS ResourceId,
        NULL::VARCHAR AS ResourceName, 'instance' AS ResourceType,
        if(fleet < 2, 'Compute', 'Storage') AS ServiceCategory, 'Amazon Elastic Compute Cloud' AS ServiceName,
        upper(left(md5('sku' || sku), 16)) AS SkuId, SkuId || '.JRTCKXETXF.6YS6EN2CT7' AS SkuPriceId,
        (210987654300 + resource % 9)::VARCHAR AS SubAccountId, 'Account ' || resource % 9 AS SubAccountName,
        MAP {{'fleet': 'fleet-' || chr(97 + fleet::INTEGER), 'env': 'prod', 'Name': 'node-' || resource}}
            AS Tags,
        MAP {{'team': 'team-' || resource % 9}} AS x_CostCategories, MAP {{'edp': 0.0}} AS x_Discounts,
        'RunInstances' AS x_Operation, 'AmazonEC2' AS x_ServiceCode, 'USE1-Usage:kind-' || sku AS x_UsageType
    FROM numbered
"""
_AS_TEXT = ", ".join(f"to_json({name}) AS {name}" for name in ("Tags", "x_CostCategories", "x_Discounts"))
FORMATS = {
    "export.parquet": (_EXPORT, "", "read_parquet($path)"),
    "export.csv.gz": (
        f"SELECT * REPLACE ({_AS_TEXT}) FROM ({_EXPORT})",
        "(TIMESTAMPFORMAT '%Y-%m-%dT%H:%M:%S.000Z')",
        "read_csv($path, all_varchar = true)",
    ),
}
"""For each file: its rows, the options that write it, and the table that scans it."""


def scan_s(table, path):
    start = time.perf_counter()
    with duckdb.connect(config={"threads": 2}) as connection:
        connection.execute(f"SELECT max(COLUMNS(*)) FROM {table}", {"path": str(path)}).fetchall()
    return time.perf_counter() - start


def import_s(client, body):
    start = time.perf_counter()
    reply = client.ok("POST", "/v1/imports/invoices", files={"files": body})
    took = time.perf_counter() - start
    assert [each["cost"] for each in reply["deployments"]] == [32 * ROWS / 20] * 2
    return took


def is_missed(path, table):
    """In a service of its own, since a process has only one high-water mark."""
    with running_service() as service:
        for name in "fleet-a", "fleet-b":
            service.client.ok(
                "PUT", f"/v1/deployments/{name}", PLAIN | {"invoice": {"tags": {"fleet": name}}}
            )
        idle, body = memory_mb(service.process.pid, "VmRSS"), path.read_bytes()
        rounds = [(scan_s(table, path), import_s(service.client, body)) for _ in range(ROUNDS)]
        peak = memory_mb(service.process.pid, "VmHWM")
    bare, took = map(min, zip(*rounds, strict=True))
    print(f"{path.name}, {len(body) / 1e6:.0f} MB")
    print(f"  import / scan: {took / bare:.1f} (at most {MAX_RATIO}); {took:.2f} s and {bare:.2f} s")
    print(f"  peak memory: {peak:.0f} MB (under {MAX_MB}); {peak - idle:.0f} MB above idle")
    return took > MAX_RATIO * bare or peak >= MAX_MB


def main():
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for name, (rows, options, table) in FORMATS.items():
            path = Path(folder, name)
            with duckdb.connect() as connection:
                connection.execute(f"SET enable_progress_bar = false; COPY ({rows}) TO '{path}' {options}")
            missed |= is_missed(path, table)
    return missed


if __name__ == "__main__":
    sys.exit(int(main()))
