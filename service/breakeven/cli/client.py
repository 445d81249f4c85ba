"""Calling a running service from a command."""

import io
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import click
import httpx
import msgspec
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeElapsedColumn

from breakeven.values import MAX_UPLOAD_BYTES

_F = TypeVar("_F", bound=Callable[..., Any])

_ATTEMPTS = 4
_LONG_UPLOAD_BYTES = 2**20
_decode = msgspec.json.Decoder(float_hook=Decimal).decode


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


class Service:
    def __init__(self, url: str, key: str | None, as_json: bool) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise click.BadParameter("is not a key: copy it again", param_hint="--key")
        self.url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._as_json = as_json

    def send(self, method: str, path: str, body: Any) -> httpx.Response:
        content = msgspec.json.encode(body)
        return self._request(method, path, content=content, headers={"Content-Type": "application/json"})

    def upload(
        self, path: str, parameters: Sequence[tuple[str, str]], paths: Sequence[Path]
    ) -> httpx.Response:
        size = sum(file.stat().st_size for file in paths)
        if size > MAX_UPLOAD_BYTES:
            raise click.ClickException(
                f"the files are over {MAX_UPLOAD_BYTES // 2**20} MiB: send a part of them"
            )
        columns = TextColumn("{task.description}"), BarColumn(), DownloadColumn(), TimeElapsedColumn()
        progress = Progress(*columns, console=Console(stderr=True), disable=size < _LONG_UPLOAD_BYTES)
        with progress, ExitStack() as stack:
            task = progress.add_task("Uploading", total=size)
            files = [
                stack.enter_context(_Reported(file, lambda n: progress.advance(task, n))) for file in paths
            ]
            # The files' names stay on this machine.
            parts = [("files", ("file", file)) for file in files]
            return self._request("POST", path, params=list(parameters), files=parts)

    def show(self, reply: httpx.Response, render: Callable[[Any], None]) -> None:
        if self._as_json:
            click.echo(reply.text)
        else:
            render(_decode(reply.content))

    def _request(
        self, method: str, path: str, headers: dict[str, str] | None = None, **more: Any
    ) -> httpx.Response:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                reply = httpx.request(
                    method, self.url + path, headers=self._headers | (headers or {}), timeout=300, **more
                )
            except (httpx.TransportError, httpx.InvalidURL) as error:
                detail = f"cannot reach {self.url} ({error}): start it with `breakeven serve`, or set --url"
                raise click.ClickException(detail) from error
            if reply.status_code != 503 or attempt == _ATTEMPTS:
                break
            time.sleep(attempt)
        kind = reply.headers.get("content-type", "")
        if reply.is_success and kind.startswith("application/json"):
            return reply
        if not kind.startswith("application/problem+json"):
            raise click.ClickException(
                f"{self.url} answered {reply.status_code}, and not as Breakeven: check --url"
            )
        cure = " (set BREAKEVEN_API_KEY, or pass --key)" if reply.status_code == 401 else ""
        raise click.ClickException(printable(reply.json()["detail"]) + cure)


def printable(text: str) -> str:
    """Names come from users, and must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


class _Reported(io.FileIO):
    """A file that tells how much of it has been read."""

    def __init__(self, path: Path, report: Callable[[int], None]) -> None:
        super().__init__(path)
        self._report = report

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        self._report(len(chunk))
        return chunk
