"""One Schemathesis run, with every check, against a running service."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from breakeven.api.routes import examples
from tests.support.example_replies import store_an_invoiced_deployment

HERE = Path(__file__).parent
KEY = "a-key-for-the-fuzzer-and-nobody-else"
SCENARIO = "fuzzed"
_SIZES = """
[generation]
database = "none"
max-examples = {}

[[operations]]
include-tag = "computing"
generation.max-examples = {}
"""


def fuzz(service, seed, phases, examples_each, examples_computing):
    """Return the finished process. The service must have KEY as its bootstrap key.

    Each operation gets so many examples. Those that compute have a number of their own. Every check is on by
    default, and `--checks all` would override the exception in schemathesis.toml.
    """
    service.client.ok("PUT", f"/v1/scenarios/{SCENARIO}", examples.COMPARISON)
    store_an_invoiced_deployment(service.client, SCENARIO, SCENARIO)
    command = [
        Path(sys.executable).with_name("schemathesis"),
        *("--config-file", "schemathesis.toml", "--no-color"),
        *("run", f"{service.url}/openapi.json", "--seed", str(seed)),
        *("--header", f"Authorization: Bearer {KEY}", "--phases", phases),
    ]
    config = (HERE / "schemathesis.toml").read_text() + _SIZES.format(examples_each, examples_computing)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "schemathesis.toml").write_text(config)
        environment = os.environ | {"PYTHONPATH": str(HERE.parents[1]), "NUMBA_CACHE_DIR": folder}
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def answered(service):
    """How many requests the service has answered, by method, route and status."""
    counts = Counter()
    for family in text_string_to_metric_families(service.client.get("/metrics").text):
        for sample in family.samples:
            if sample.name == "breakeven_requests_total":
                labels = sample.labels
                counts[labels["method"], labels["route"], int(labels["status"])] += int(sample.value)
    return counts
