"""A real service whose process may take only a little more memory than it has."""

import gzip
import resource
import sys

import psutil
import pytest

from tests.faults.test_workers import events
from tests.support import sparse_uploads

ROOM_BYTES = 150 * 2**20
IMPORT = "/v1/imports/hardware-prices"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps another process's memory")
def test_under_a_cap_empty_cells_fit_and_running_out_costs_only_that_request(serve, database_url):
    service = serve(DATABASE_URL=database_url, BREAKEVEN_COMPUTE_THREADS="1")
    client, pid = service.client, service.process.pid
    client.ok("POST", f"{IMPORT}?dry_run=true", content=sparse_uploads.formatted_rows(1))
    stored = client.ok("GET", "/v1/hardware-prices?provider=acme")
    cap = psutil.Process(pid).memory_info().data + ROOM_BYTES
    resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))

    many_values = gzip.compress(b'{"offers": [' + b'"a few letters",' * 3_000_000 + b"0]}", 1)
    for _ in range(3):
        assert "out of memory" in client.refused(503, "POST", IMPORT, content=many_values)["detail"]
    assert events(service).count("out_of_memory") == 3
    assert client.ok("GET", "/v1/hardware-prices?provider=acme") == stored

    for upload, count in (
        (sparse_uploads.formatted_rows(400_000), 1),
        (sparse_uploads.padded_rows(2000), 2000),
    ):
        assert len(client.ok("POST", f"{IMPORT}?dry_run=true", content=upload)["items"]) == count
