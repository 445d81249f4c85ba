"""Calling a running service from a command."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import click
import httpx
import msgspec
from httpx_retries import Retry, retry_request
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeElapsedColumn

from breakeven.cli.problems import describe
from breakeven.cli.replies import decode
from breakeven.values import MAX_UPLOAD_BYTES

_F = TypeVar("_F", bound=Callable[..., Any])
_T = TypeVar("_T")

_TIMEOUT_S = 300
_LONG_UPLOAD_BYTES = 2**20
# Only a 503 is sent again. After a broken connection, nobody knows whether a write was stored.
_RETRY = Retry(
    total=3,
    allowed_methods=["GET", "POST", "PUT", "DELETE"],
    status_forcelist=[httpx.codes.SERVICE_UNAVAILABLE],
    retry_on_exceptions=[],
    backoff_factor=0.5,
)


def service_options(command: _F) -> _F:
    """--url, --key and --json."""
    for option in (
        click.option("--json", "as_json", is_flag=True, help="Print the service's reply as it came."),
        click.option("--key", envvar="BREAKEVEN_API_KEY", show_envvar=True, help="An API key."),
        click.option(
            "--url",
            envvar="BREAKEVEN_URL",
            show_envvar=True,
            default="http://127.0.0.1:8000",
            show_default=True,
        ),
    ):
        command = option(command)
    return command


class ServiceAwayError(click.ClickException):
    """The service did not answer, or cannot for now. It has not refused the request."""


class Service:
    def __init__(self, url: str, key: str | None, as_json: bool, timeout_s: float = _TIMEOUT_S) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise click.BadParameter("is not a key: copy it again", param_hint="--key")
        self._base = url.rstrip("/")
        self.url = re.sub("[^/]*@", "", self._base)
        """For messages. It leaves out a user and a password, since the password may be a key."""
        self._headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._as_json, self._timeout_s = as_json, timeout_s

    def get(self, path: str, **parameters: Any) -> httpx.Response:
        return self._request("GET", path, params=parameters)

    def send(self, method: str, path: str, body: Any) -> httpx.Response:
        content = msgspec.json.encode(body)
        return self._request(method, path, content=content, headers={"Content-Type": "application/json"})

    def upload(self, path: str, parameters: Mapping[str, Any], paths: Sequence[Path]) -> httpx.Response:
        size = sum(file.stat().st_size for file in paths)
        if size > MAX_UPLOAD_BYTES:
            raise click.ClickException(
                f"the files are over {MAX_UPLOAD_BYTES // 2**20} MiB: send a part of them"
            )
        columns = TextColumn("Uploading"), BarColumn(), DownloadColumn(), TimeElapsedColumn()
        progress = Progress(*columns, console=Console(stderr=True), disable=size < _LONG_UPLOAD_BYTES)
        with progress, ExitStack() as stack:
            parts = []
            for file in paths:
                bar = progress.add_task("", visible=file.stat().st_size >= _LONG_UPLOAD_BYTES)
                opened = stack.enter_context(progress.open(file, "rb", task_id=bar))
                parts.append(("files", ("file", opened)))  # the files' names stay on this machine
            return self._request("POST", path, params=parameters, files=parts)

    def show(self, reply: httpx.Response, shape: type[_T], render: Callable[[_T], None]) -> None:
        if self._as_json:
            click.echo(reply.text)
        else:
            render(decode(reply.content, shape))

    def _request(self, method: str, path: str, **more: Any) -> httpx.Response:
        try:
            # A RetryTransport would make httpx ignore HTTPS_PROXY.
            with httpx.Client(headers=self._headers, timeout=self._timeout_s) as client:
                reply = retry_request(client, method, self._base + path, retry=_RETRY, **more)
        except (httpx.TransportError, httpx.InvalidURL) as error:
            detail = f"cannot reach {self.url} ({error}): start it with `breakeven serve`, or set --url"
            raise ServiceAwayError(detail) from error
        kind = reply.headers.get("content-type", "")
        if reply.is_success and kind.startswith("application/json"):
            return reply
        refusal = ServiceAwayError if reply.is_server_error else click.ClickException
        if not kind.startswith("application/problem+json"):
            raise refusal(f"{self.url} answered {reply.status_code}, and not as Breakeven: check --url")
        cure = " (set BREAKEVEN_API_KEY, or pass --key)" if reply.status_code == 401 else ""
        raise refusal(describe(reply.json()) + cure)


def record_path(collection: str, reference: str) -> str:
    return f"/v1/{collection}/{quote(reference, safe='@')}"
