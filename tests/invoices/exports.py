"""FOCUS exports for tests, written row by row."""

import csv
import io
import json
import tempfile
from datetime import date, timedelta
from pathlib import Path

import duckdb

OURS = {"fleet": "chat"}


def row(day, cost, hours=None, *, month=11, days=1, **columns):
    """A day of servers in 2026, as AWS writes it. Keywords are FOCUS's columns."""
    start, first = date(2026, month, day), date(2026, month, 1)
    return {
        "BillingAccountId": "123",
        "BillingPeriodStart": f"{first}T00:00:00.000Z",
        "BillingPeriodEnd": f"{(first + timedelta(31)).replace(day=1)}T00:00:00.000Z",
        "BillingCurrency": "USD",
        "ChargePeriodStart": f"{start}T00:00:00.000Z",
        "ChargePeriodEnd": f"{start + timedelta(days)}T00:00:00.000Z",
        "ChargeCategory": "Usage",
        "ChargeClass": None,
        "ChargeDescription": None,
        "ServiceCategory": "Compute",
        "SkuId": "gpu-box",
        "ResourceId": None,
        "ConsumedQuantity": hours,
        "ConsumedUnit": None if hours is None else "Hrs",
        "BilledCost": 0,
        "EffectiveCost": cost,
        "CommitmentDiscountId": None,
        "CommitmentDiscountStatus": None,
        "Tags": OURS,
    } | columns


def used(day, cost, hours, commitment="plan-1", **columns):
    return row(day, cost, hours, CommitmentDiscountId=commitment, CommitmentDiscountStatus="Used", **columns)


def unused(day, cost, commitment="plan-1", **columns):
    status = {"CommitmentDiscountId": commitment, "CommitmentDiscountStatus": "Unused"}
    return row(day, cost, **status | {"SkuId": None, "Tags": None} | columns)


def google(day, cost, seconds, description, labels=OURS, **columns):
    """Google Cloud has labels in place of tags, no categories and no commitments, and counts seconds."""
    absent = "Tags", "ServiceCategory", "CommitmentDiscountId", "CommitmentDiscountStatus"
    return without(row(day, cost), *absent) | {
        "BillingPeriodStart": "2026-11-01 07:00:00 UTC",
        "BillingPeriodEnd": "2026-12-01 08:00:00 UTC",
        "ChargePeriodStart": f"2026-11-{day:02} 08:00:00 UTC",
        "ChargePeriodEnd": f"2026-11-{day:02} 09:00:00 UTC",
        "ServiceName": "Compute Engine",
        "SkuId": description.replace(" running in Americas", ""),
        "ChargeDescription": description,
        "ConsumedQuantity": seconds,
        "ConsumedUnit": "byte-seconds" if " Ram " in description else "seconds",
        "x_Labels": [{"Key": key, "Value": value} for key, value in labels.items()],
        "x_ProjectLabels": [],
        **columns,
    }


def without(cells, *columns):
    return {name: cell for name, cell in cells.items() if name not in columns}


def as_csv(rows, null="", **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **dialect)
    writer.writerow(rows[0])
    for cells in rows:
        texts = (json.dumps(cell) if isinstance(cell, dict | list) else cell for cell in cells.values())
        writer.writerow(null if cell is None else cell for cell in texts)
    return text.getvalue().encode()


def as_parquet(rows, **types):
    """Keywords give columns their SQL types. The others are text."""
    casts = {name: f"::JSON::{kind}" if "VARCHAR" in kind else f"::{kind}" for name, kind in types.items()}
    columns = (f"{name}{casts.get(name, '')} AS {name}" for name in rows[0])
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        Path(folder, "rows.csv").write_bytes(as_csv(rows))
        source = f"read_csv('{folder}/rows.csv', all_varchar = true, header = true)"
        connection.execute(f"COPY (SELECT {', '.join(columns)} FROM {source}) TO '{folder}/rows.parquet'")
        return Path(folder, "rows.parquet").read_bytes()
