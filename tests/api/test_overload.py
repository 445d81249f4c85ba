import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

from breakeven.api import bodies
from breakeven.api.routes import examples
from breakeven.usecases import sizing
from breakeven.values import MAX_UPLOAD_BYTES
from tests.support.service import serving


def test_a_full_pool_sheds_computation_while_health_and_saved_reports_answer(database_url, monkeypatch):
    release = threading.Event()
    real = sizing.curve_points
    monkeypatch.setattr(sizing, "curve_points", lambda *arguments: release.wait(60) and real(*arguments))
    with serving(database_url, compute_threads=1, compute_queue=1) as api, ThreadPoolExecutor(3) as callers:
        api.ok("PUT", "/v1/scenarios/plan", examples.COMPARISON)
        calls = as_completed([callers.submit(api.post, "/v1/curves", json=examples.CURVE) for _ in range(3)])
        try:
            shed = next(calls).result()
            assert (shed.status_code, int(shed.headers["retry-after"]) > 0) == (503, True)
            api.ok("GET", "/health/ready")
            assert len(api.ok("GET", "/v1/reports/options?scenario=plan")) == 2
            api.refused(503, "GET", "/v1/reports/options?scenario=plan&traffic_factor=2")
        finally:
            release.set()
        assert [call.result().status_code for call in calls] == [200, 200]
        api.ok("POST", "/v1/curves", examples.CURVE)


def announce_upload(api, size):
    """A connection that has sent the headers of an upload, and none of its body."""
    link = socket.create_connection((api.base_url.host, api.base_url.port), timeout=30)
    head = f"POST /v1/imports/workloads HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n"
    link.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
    return link


def status_on(link):
    return int(link.recv(4096).split()[1])


def test_large_uploads_are_refused_unread_once_they_would_fill_memory(own_api):
    with announce_upload(own_api, MAX_UPLOAD_BYTES + 1) as link:
        assert status_on(link) == 413
    with announce_upload(own_api, MAX_UPLOAD_BYTES) as one, announce_upload(own_api, MAX_UPLOAD_BYTES) as two:
        assert (status_on(one), status_on(two)) == (100, 100)
        with announce_upload(own_api, MAX_UPLOAD_BYTES) as three:
            assert status_on(three) == 503
        own_api.ok("POST", "/v1/imports/profiles?dry_run=true", content=examples.FILES["profiles"])


def test_a_body_that_stops_arriving_gives_up_its_place(api, monkeypatch):
    monkeypatch.setattr(bodies, "_LONGEST_PAUSE_S", 0.2)
    with announce_upload(api, 100) as link, link.makefile("rb") as replies:
        lines = iter(replies.readline, b"")
        assert [next(line for line in lines if line.startswith(b"HTTP")).split()[1] for _ in range(2)] == [
            b"100",
            b"408",
        ]
