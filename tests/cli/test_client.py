import base64
import json
import subprocess
import sys
import time

import click
import httpx
import pytest

from breakeven.api.routes import examples
from breakeven.catalog.scenario import Scenario
from breakeven.cli.client import Service
from breakeven.cli.replies import decode
from breakeven.schemas import encode

BUSY = {
    "status_code": 503,
    "json": {"detail": "busy"},
    "headers": {"Content-Type": "application/problem+json", "Retry-After": "7"},
}


@pytest.fixture
def answering(monkeypatch):
    """Puts these replies in the network's place. Returns the bodies that are sent, and the waits."""

    def install(*replies):
        sent, waits, remaining = [], [], iter(replies)

        def answer(_, request):
            sent.append(b"".join(request.stream))
            return httpx.Response(**next(remaining))

        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
        monkeypatch.setattr(time, "sleep", waits.append)
        return sent, waits

    return install


def test_a_busy_service_gets_the_whole_upload_again_after_retry_after(answering, tmp_path):
    (tmp_path / "file").write_text("the whole file")
    sent, waits = answering(BUSY, BUSY, {"status_code": 200, "json": {}})
    Service("http://127.0.0.1", None, True).upload("/v1/imports/models", {}, [tmp_path / "file"])
    assert [b"the whole file" in body for body in sent] == [True] * 3
    assert waits == [7, 7]


def test_a_service_that_stays_busy_is_given_up_on_after_four_tries(answering):
    sent, _ = answering(*[BUSY] * 5)
    with pytest.raises(click.ClickException, match="busy"):
        Service("http://127.0.0.1", None, True).send("POST", "/v1/curves", {})
    assert len(sent) == 4


def test_a_key_in_the_address_is_sent_and_never_printed(monkeypatch):
    sent = []

    def refuse(_, request):
        sent.append(request.headers["authorization"])
        raise httpx.ConnectError("refused")

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", refuse)
    with pytest.raises(click.ClickException, match=r"^cannot reach http://127\.0\.0\.1:8000 \(refused\)"):
        Service("http://me:secret@127.0.0.1:8000/", None, True).get("/v1/profiles")
    assert sent == [f"Basic {base64.b64encode(b'me:secret').decode()}"]


def with_a_later_field(value, name=None):
    if isinstance(value, list):
        return [with_a_later_field(item) for item in value]
    if isinstance(value, dict) and name != "exchange_rates":
        return {key: with_a_later_field(item, key) for key, item in value.items()} | {"later": [{}]}
    return value


def test_fields_that_a_later_release_adds_at_any_depth_are_ignored(api, new_id):
    inline = {"profile": examples.RECORDS["profiles"], "hardware": examples.RECORDS["hardware-prices"]}
    saved = api.ok("PUT", f"/v1/scenarios/{new_id}", examples.COMPARISON | {"self_hosted": [inline]})
    assert json.loads(encode(decode(encode(with_a_later_field(saved)), Scenario))) == saved


def test_a_reply_that_cannot_be_read_comes_with_a_cure():
    with pytest.raises(click.ClickException, match="--json"):
        decode(b"{}", Scenario)


def test_help_loads_none_of_the_slow_libraries():
    script = (
        "import sys; from breakeven.cli import main; main(['import', '--help'], standalone_mode=False); "
        "assert not {'litestar', 'numba', 'numpy', 'sqlalchemy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
