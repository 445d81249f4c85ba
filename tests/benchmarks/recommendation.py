"""An uncached recommendation over HTTP, against aiconfigurator's search in its own process.

Both size Qwen3-32B-FP8 on an H200 for 1,024 tokens in, 256 out, TTFT 500 ms and TPOT 30 ms. Our profile is
the peer's own prediction of a sweep, so both work from one curve. The two take turns, on the wall clock.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
import venv
from pathlib import Path

from platformdirs import user_cache_path

from tests.support.service import running_service

TARGET = 6
GOAL = 10
ROUNDS = 41
WARM_UP_ROUNDS = 3

PEER_VERSION = "0.12.0"
PEER_SCRIPT = Path(__file__).parents[1] / "support" / "aiconfigurator_peer.py"
LENGTHS = {"input_tokens": 1024, "output_tokens": 256}


def peer_python():
    folder = user_cache_path("breakeven") / f"aiconfigurator-{PEER_VERSION}"
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists():
        print(f"installing aiconfigurator {PEER_VERSION} in {folder}")
        venv.create(folder, with_pip=True, symlinks=True)
        install = ["install", "--quiet", "--only-binary=:all:", f"aiconfigurator=={PEER_VERSION}"]
        subprocess.run([python, "-m", "pip", *install], check=True)
        installed.touch()
    return python


@contextlib.contextmanager
def running_peer():
    command, variables = [peer_python(), "-I", PEER_SCRIPT], os.environ | {"HF_HUB_OFFLINE": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=variables, **pipes) as peer:

        def ask():
            print(file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        yield ask


def keep_to_one_core():
    """A virtual machine's cores differ in speed from minute to minute, so both sides get the same one."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def unseen_question(sweep, number):
    """A slightly different sweep each time, so that it is fitted and simulated afresh."""
    points = [point | LENGTHS | {"tpot_ms": point["tpot_ms"] * (1 + number * 1e-6)} for point in sweep]
    profile = {"model": "qwen3-32b", "accelerator": "h200-sxm", "weight_precision": "fp8"}
    return {
        "profile": profile | {"curve": {"type": "measured", "points": points}},
        "workload": LENGTHS | {"requests_per_s": 100, "slo": {"ttft_ms": 500, "tpot_ms": 30}},
    }


def main():
    keep_to_one_core()
    ours, theirs = [], []
    with running_peer() as ask_peer, running_service() as service:
        sweep = ask_peer()
        for number in range(WARM_UP_ROUNDS + ROUNDS):
            searched, question = ask_peer(), unseen_question(sweep, number)
            start = time.perf_counter()
            answer = service.client.ok("POST", "/v1/recommendations", question)
            ours.append(time.perf_counter() - start)
            theirs.append(searched["seconds"])
    best = answer["recommended"]
    assert best["meets_slo"], best
    ours_ms, theirs_ms = (1000 * statistics.median(times[WARM_UP_ROUNDS:]) for times in (ours, theirs))
    print(f"aiconfigurator: {theirs_ms:.1f} ms for batch size {searched['batch_size']}, with means only")
    print(
        f"breakeven: {ours_ms:.1f} ms for batch size {best['batch_size']} on {best['replicas']} replicas, "
        f"with tails and {len(answer['candidates'])} candidates"
    )
    print(f"speed over aiconfigurator: {theirs_ms / ours_ms:.2f} times (target: {TARGET}; goal: {GOAL})")
    return int(theirs_ms / ours_ms < TARGET)


if __name__ == "__main__":
    sys.exit(main())
