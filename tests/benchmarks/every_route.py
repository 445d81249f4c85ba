"""Every route and command that does work, at a usual size and at ten times that, with features combined.

The inputs are drawn from a seed: `python -m tests.benchmarks.every_route [SEED]`. Each time is the median of
three calls on the wall clock. No two calls have the same traffic, so no answer comes from a cache.
"""

import json
import random
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from breakeven.api.routes.examples import FILES
from tests.invoices.exports import as_csv, row
from tests.support.service import run_command, running_service

MOST_FOR_TEN_TIMES = 12
ROUNDS = 3

PROFILE = "llama-3.3-70b-h100x4-vllm-fp8"
HARDWARE = "lambda_gpu-8x-hgx-h100-80gb_on-demand"
HOSTED = "openrouter_meta-llama-llama-3.3-70b-instruct"
DAY = "2026-12-25"
FIRST_WINDOW = datetime(2026, 11, 1, tzinfo=UTC)


class Inputs:
    """Requests and files whose size is `scale` times the usual."""

    def __init__(self, draw, scale):
        self.draw, self.scale, self.name = draw, scale, f"times-{scale}"

    def workload(self, rate=8, **more):
        uniform = self.draw.uniform
        input_tokens = uniform(700, 1300)
        return {
            "requests_per_s": rate * uniform(0.8, 1.2),
            "input_tokens": input_tokens,
            "output_tokens": uniform(200, 400),
            "input_tokens_cv": 0.7,
            "output_tokens_cv": 0.6,
            "cache_read_tokens": input_tokens / 3,
            "hourly_shape": [uniform(1, 3) for _ in range(24)],
            "slo": {"ttft_ms": 1500, "tpot_ms": 50},
        } | more

    def sizing(self):
        return {"profile": PROFILE, "hardware": HARDWARE, "workload": self.workload(8 * self.scale)}

    def fleet(self):
        return {"profile": PROFILE, "workload": self.workload(8 * self.scale), "batch_size": 64} | {
            "replicas": 3 * self.scale
        }

    def teams(self):
        return [
            self.workload(4, name=f"w{n}", team=f"team {n % 4}", current_price=HOSTED)
            for n in range(2 * self.scale)
        ]

    def comparison(self):
        ours = {"name": "ours", "profile": PROFILE, "hardware": HARDWARE}
        return {
            "as_of": DAY,
            "workloads": self.teams(),
            "self_hosted": [ours, ours | {"name": "scaled", "scaling": "autoscale"}],
            "hosted": [{"price": HOSTED}],
            "horizon": {"months": 12, "traffic_growth_per_year": 0.3},
            "sensitivity": {},
        }

    def search(self):
        workloads = [self.workload(4, name=f"w{n}", current_price=HOSTED) for n in range(self.scale)]
        return {"as_of": DAY, "workloads": workloads, "search": {"model": "llama-3.3-70b"}}

    def windows(self):
        """Three days of five-minute windows, usually."""
        for n in range(864 * self.scale):
            load = 1 + n % 288 / 48
            yield {
                "start": (FIRST_WINDOW + timedelta(minutes=5 * n)).isoformat(),
                "seconds": 300,
                "replicas": 2,
                "requests": round(300 * load),
                "input_tokens": self.draw.uniform(950, 1050),
                "output_tokens": 300,
                "ttft_ms": 80 + 4 * load,
                "latency_ms": 3600 + 150 * load,
            }

    def file(self, kind):
        number, scale = self.draw.randint, self.scale
        if kind == "invoices":
            days = [day for day in range(1, 31) for _ in range(100 * scale)]
            mine = {"BillingAccountId": self.name, "Tags": {"fleet": self.name}}
            return as_csv([row(day, 30, 1, SkuId=f"sku-{number(1, 20)}", **mine) for day in days])
        rows = {
            "workloads": (
                f"{1767600000 + 4 * n + number(0, 3)},{number(9, 3000)},{number(9, 900)}"
                for n in range(20_000 * scale)
            ),
            "profiles": (
                f"{2**power},{400 * pair},200,{2000 + pair * 40 + 2**power * (20 + pair) + number(0, 9)}"
                for pair in range(1, 2 * scale + 1)
                for power in range(8)
            ),
            "hosted-prices": (f"{self.name},m{n},0.{number(10, 99)},1.5" for n in range(200 * scale)),
            "hardware-prices": (
                f"{self.name},s{n},H100 SXM,8,on_demand,{number(16, 60)}" for n in range(50 * scale)
            ),
        }[kind]
        return "\n".join([FILES[kind].partition("\n")[0], *rows]).encode()


def calls(service, inputs, folder):
    """Each call's name, and a function that prepares its input and returns the call itself."""
    api, name, scale = service.client, inputs.name, inputs.scale
    deployment, days = f"/v1/deployments/{name}", "from=2026-11-01&to=2026-12-01"

    def send(method, path, body=lambda: None):
        def prepare():
            made = body()
            content = made if isinstance(made, bytes | None) else json.dumps(made).encode()
            headers = {} if isinstance(made, bytes | None) else {"Content-Type": "application/json"}
            return lambda: api.request(method, path, content=content, headers=headers).raise_for_status()

        return prepare

    def command(*arguments, file=None):
        def prepare():
            if file:
                made = file()
                (folder / "file").write_bytes(made if isinstance(made, bytes) else json.dumps(made).encode())
            words = [*arguments, folder / "file"] if file else arguments
            return lambda: run_command(*words, BREAKEVEN_URL=service.url).check_returncode()

        return prepare

    def curve():
        lengths = {key: inputs.workload()[key] for key in ("input_tokens", "output_tokens")}
        return {"profile": PROFILE, "concurrency": list(range(1, 6 * scale))} | lengths

    record = {"profile": PROFILE, "hardware": HARDWARE, "batch_size": 64, "instead_of": HOSTED} | {
        "workload": inputs.workload(),
        "plan": {"scenario": name, "option": "ours"},
        "invoice": {"tags": {"fleet": name}},
    }
    yield "curve", send("POST", "/v1/curves", curve)
    yield "estimate", send("POST", "/v1/estimates", inputs.fleet)
    yield (
        "simulation",
        send("POST", "/v1/simulations", lambda: inputs.fleet() | {"request_count": 20_000 * scale}),
    )
    yield "recommendation", send("POST", "/v1/recommendations", inputs.sizing)
    yield "comparison of teams", send("POST", "/v1/comparisons", inputs.comparison)
    yield "search for teams", send("POST", "/v1/comparisons", inputs.search)
    yield "save a scenario", send("PUT", f"/v1/scenarios/{name}", inputs.comparison)
    yield "read a scenario", send("GET", f"/v1/scenarios/{name}")
    yield "reprice", send("POST", f"/v1/scenarios/{name}/reprice?dry_run=true", lambda: {"as_of": DAY})
    for report in "options", "lines", "months", "break-even", "teams", "workbook":
        yield f"report {report}", send("GET", f"/v1/reports/{report}?scenario={name}")
    yield "store a record", send("PUT", deployment, lambda: record)
    yield "list prices", send("GET", f"/v1/hosted-prices?limit={50 * scale}")
    yield "observations", send("POST", f"{deployment}/observations", lambda: {"windows": [*inputs.windows()]})
    yield "status", send("GET", f"{deployment}/status?{days}")
    yield "autoscaler", send("GET", f"{deployment}/autoscaler?{days}&target=a&prometheus_url=http://p:9090")
    yield "learn", send("POST", f"{deployment}/learn?{days}")
    yield "report usage", send("GET", f"/v1/reports/usage?deployment={name}&{days}")
    for kind in "workloads", "profiles", "hosted-prices", "hardware-prices", "invoices":
        query = {"workloads": f"id=log-{scale}", "profiles": f"id=runs-{scale}&gpus=1"}.get(kind, "")
        yield f"import {kind}", send("POST", f"/v1/imports/{kind}?{query}", lambda k=kind: inputs.file(k))
    yield "report variance", send("GET", f"/v1/reports/variance?deployment={name}")
    yield "breakeven list", command("list", "hosted-prices", "--limit", 50 * scale)
    yield "breakeven recommend", command("recommend", "--request", file=inputs.sizing)
    yield "breakeven compare", command("compare", "--request", file=inputs.comparison)
    yield "breakeven check", command("check", name, "--as-of", DAY)
    yield "breakeven status", command("status", name, "--from", "2026-11-01", "--to", "2026-12-01")
    yield (
        "breakeven import",
        command("import", "workloads", "--id", f"log-{scale}", file=lambda: inputs.file("workloads")),
    )


def milliseconds(prepare):
    times = []
    for _ in range(ROUNDS):
        call = prepare()
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main(seed=1):
    draw, worst = random.Random(seed), 0
    with running_service() as service, tempfile.TemporaryDirectory() as folder:
        sizes = [calls(service, Inputs(draw, scale), Path(folder)) for scale in (1, 10)]
        for (name, usual), (_, larger) in zip(*sizes, strict=True):
            usual_ms, larger_ms = milliseconds(usual), milliseconds(larger)
            worst = max(worst, larger_ms / usual_ms)
            print(
                f"{name:<24}{usual_ms:>8,.0f} ms{larger_ms:>8,.0f} ms{larger_ms / usual_ms:>6.1f}", flush=True
            )
    print(f"time for ten times the size: at most {worst:.1f} times (target: at most {MOST_FOR_TEN_TIMES})")
    return int(worst > MOST_FOR_TEN_TIMES)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
