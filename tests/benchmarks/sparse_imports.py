"""An upload that is mostly empty cells raises a worker's peak memory by under 300 MB.

An upload past a limit is refused in at most twice the time that the largest allowed one takes.

Times are the service's processor time for a dry run, the best of two. Memory comes from /proc, so this runs
on Linux.
"""

import json
import sys
from pathlib import Path

import psutil

from tests.benchmarks.trace_import import memory_mb
from tests.readers.saved_files import xlsx
from tests.support import sparse_uploads
from tests.support.service import running_service

MAX_RISE_MB = 300
MAX_RATIO = 2
SPARSE = {
    "rows padded with empty cells": sparse_uploads.padded_rows,
    "empty cells between full ones": sparse_uploads.hollow_rows,
    "a workbook of empty rows": sparse_uploads.formatted_rows,
    "a workbook of empty cells": lambda: sparse_uploads.formatted_rows(
        1_000_000, '<row r="{0}"><c r="A{0}" s="0"/><c r="B{0}" s="0"/></row>'
    ),
}


def token_prices(count):
    rates = {"litellm_provider": "acme", "input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}
    return json.dumps({f"m{n}": rates for n in range(count)})


def runs(count):
    return "variant,users,isl,osl,tpot_ms\n" + "".join(
        f"v{n % 10},{n // 10 + 1},90,90,{9 + n / 99}\n" for n in range(count)
    )


def logged_workbook(rows):
    return xlsx(Log=[["timestamp", "input", "output"], *([1_776_038_400 + n, 900, 90] for n in range(rows))])


# The collection, the file of each size, the largest size that is allowed, and one far past it.
LIMITS = {
    "prices in a table": ("hardware-prices", sparse_uploads.prices, 20_000, 2_000_000),
    "prices in JSON": ("hosted-prices", token_prices, 20_000, 500_000),
    "benchmark runs": ("profiles", runs, 10_000, 2_000_000),
    "cells of a workbook": ("workloads", logged_workbook, 130_000, 200_000),
}


def send(service, collection, body):
    """The reply's status, and the processor time that it took."""
    process = psutil.Process(service.process.pid)
    before = sum(process.cpu_times()[:2])
    status = service.client.post(f"/v1/imports/{collection}?dry_run=true", content=body).status_code
    return status, sum(process.cpu_times()[:2]) - before


def main():
    missed = False
    with running_service() as service:
        pid = service.process.pid
        idle = memory_mb(pid, "VmRSS")
        for name, make in SPARSE.items():
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the high-water mark.
            status, seconds = send(service, "hardware-prices", make())
            rise = memory_mb(pid, "VmHWM") - idle
            print(f"{name}: {rise:.0f} MB above idle (under {MAX_RISE_MB}); {status} after {seconds:.1f} s")
            missed |= rise >= MAX_RISE_MB or status not in (200, 413)
        for name, (collection, make, *sizes) in LIMITS.items():
            (accepted, allowed_s), (refused, past_s) = (
                min(send(service, collection, body) for _ in range(2)) for body in map(make, sizes)
            )
            ratio = past_s / allowed_s
            print(
                f"{name}, refused / allowed: {ratio:.2f} (at most {MAX_RATIO}); "
                f"{past_s:.1f} s and {allowed_s:.1f} s"
            )
            missed |= ratio > MAX_RATIO or (accepted, refused) != (200, 413)
    return missed


if __name__ == "__main__":
    sys.exit(int(main()))
