"""Measure a real llama-server, predict Poisson traffic at 60% of its capacity, and then offer that traffic.

The traffic comes from a client that shares no code with `breakeven measure`. Run it on a quiet machine.
"""

import contextlib
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from breakeven.api.routes import examples
from tests.real_engine.model import write_model
from tests.support.service import PROGRAM, environment, free_port, running_service

MEAN_ERROR_TARGET, P95_ERROR_TARGET = 0.2, 0.3
LOAD = 0.6
SLOTS = 8
LENGTHS = {"input_tokens": 48, "output_tokens": 32}
MEASURING_S, OFFERING_S, RAMP_S = 600, 240, 3
"""It measures for the command's default time. A shared CPU changes its speed from minute to minute, so
shorter runs mostly show that."""

open_url = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def llama_server(program, folder):
    write_model(model := folder / "tiny.gguf")
    settings = ["--threads", 1, "--parallel", SLOTS, "--ctx-size", 2048, "--cache-ram", 0]
    return started([program, "--model", model, *settings], folder)


@contextlib.contextmanager
def started(command, folder):
    """Run this llama-server on a free port of loopback, and yield its address once it is ready."""
    port, log = free_port(), folder / "engine.log"
    command = [*command, "--host", "127.0.0.1", "--port", port]
    with log.open("wb") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
    try:
        url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 30
        while not is_ready(url):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"llama-server did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)
        yield url
    finally:
        process.kill()
        process.wait()


def is_ready(url):
    with contextlib.suppress(OSError), open_url(f"{url}/health", timeout=1):
        return True
    return False


def latencies_ms(url, rate):
    """Given their number, Poisson arrivals are uniform over the time. Prompts go as token ids."""
    dice, seconds = random.Random(), OFFERING_S + 2 * RAMP_S
    arrivals_s = sorted(dice.uniform(0, seconds) for _ in range(round(rate * seconds)))
    started = time.monotonic()

    def ask(at_s):
        body = {
            "prompt": [dice.randrange(300, 900) for _ in range(LENGTHS["input_tokens"])],
            "max_tokens": LENGTHS["output_tokens"],
            "ignore_eos": True,
            "stream": True,
        }
        with open_url(f"{url}/v1/completions", json.dumps(body).encode(), timeout=30) as reply:
            assert b'"finish_reason":"length"' in reply.read()
        return 1000 * (time.monotonic() - started - at_s)

    with ThreadPoolExecutor(256) as threads:
        answers = []
        for at_s in arrivals_s:
            time.sleep(max(0, started + at_s - time.monotonic()))
            answers.append((at_s, threads.submit(ask, at_s)))
        return [answer.result() for at_s, answer in answers if RAMP_S <= at_s < RAMP_S + OFFERING_S]


def main():
    if not (program := shutil.which("llama-server")):
        sys.exit("This needs llama-server on PATH: install the llama.cpp package from conda-forge.")
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service() as service,
        llama_server(program, Path(folder)) as url,
    ):
        # The service compiles its simulator for its first answer, which must not disturb the measuring.
        service.client.ok("POST", "/v1/recommendations", examples.RECOMMENDATION)
        flags = LENGTHS | {"id": "tiny", "gpus": 1, "max_seconds": MEASURING_S}
        command = [PROGRAM, "measure", url, *(f"--{name.replace('_', '-')}={x}" for name, x in flags.items())]
        subprocess.run(command, cwd=folder, env=environment(BREAKEVEN_URL=service.url), check=True)

        def estimate(rate):
            question = {
                "profile": "tiny",
                "batch_size": SLOTS,
                "workload": LENGTHS | {"requests_per_s": rate},
            }
            return service.client.ok("POST", "/v1/estimates", question)

        rate = LOAD * estimate(1)["capacity_requests_per_s"]
        predicted, measured = estimate(rate)["latency_ms"], latencies_ms(url, rate)

    print(f"\n{len(measured)} requests at {rate:.1f} a second, which is {LOAD:.0%} of the predicted capacity")
    missed = False
    for name, real_ms, target in (
        ("mean", np.mean(measured), MEAN_ERROR_TARGET),
        ("p95", np.percentile(measured, 95), P95_ERROR_TARGET),
    ):
        error = predicted[name] / real_ms - 1
        missed |= abs(error) > target
        figures = f"predicted {predicted[name]:,.0f} ms, measured {real_ms:,.0f} ms"
        print(f"{name} latency: {figures}, error {error:+.0%} (target: within {target:.0%})")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
