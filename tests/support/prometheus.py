"""A real Prometheus on loopback, which holds given samples and scrapes nothing."""

import contextlib
import subprocess
import tempfile
import time
from pathlib import Path

import httpx

from tests.support.programs import require_program
from tests.support.service import free_port


@contextlib.contextmanager
def running_prometheus(*files):
    """Yield its address, which has a path. Each file is the lines of an OpenMetrics text."""
    promtool, prometheus = require_program("promtool"), require_program("prometheus")
    with tempfile.TemporaryDirectory() as name:
        folder, host = Path(name), f"127.0.0.1:{free_port()}"
        (folder / "config").write_text("scrape_configs: []\n")
        for lines in files:
            with (folder / "samples").open("w") as samples:
                samples.writelines(f"{line}\n" for line in lines)
                samples.write("# EOF\n")
            fill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=200h", "--quiet"]
            subprocess.run([promtool, *fill, "samples", "data"], cwd=folder, check=True)
        flags = ["--config.file=config", "--storage.tsdb.path=data", "--storage.tsdb.retention.time=100y"]
        flags += [f"--web.listen-address={host}", f"--web.external-url=http://{host}/metrics-store"]
        with subprocess.Popen([prometheus, *flags], cwd=folder, stderr=subprocess.DEVNULL) as server:
            try:
                _wait_until_ready(server, f"http://{host}/metrics-store")
                yield f"http://{host}/metrics-store"
            finally:
                server.terminate()


def _wait_until_ready(server, address):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if httpx.get(f"{address}/-/ready", trust_env=False, verify=False).is_success:
                return
        time.sleep(0.05)
    raise AssertionError("Prometheus did not start")
