"""A client of Prometheus's HTTP API, which Thanos, Mimir and VictoriaMetrics also speak."""

import math
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, Self, TypeVar

import httpx
import msgspec
from httpx_retries import Retry, retry_request

from breakeven.errors import BreakevenError

_T = TypeVar("_T")

_TIMEOUT = httpx.Timeout(130, connect=10)
"""Prometheus gives up on a query after two minutes, and then says why."""
_RETRY = Retry(total=2, status_forcelist=[429, 502, 504], retry_on_exceptions=[], backoff_factor=0.5)
_WHOLE_ANSWERS = {"partial_response": "false", "deny_partial_response": "1"}
"""Without these, Thanos and VictoriaMetrics answer from the stores that happen to be up."""
_LONGEST_ERROR = 300


class PrometheusError(BreakevenError):
    """Prometheus did not give what a window needs. The message never holds a credential."""


class Series(NamedTuple):
    labels: Mapping[str, str]
    values: Mapping[int, float]
    """By Unix time. Those that are not finite, such as a mean of no requests, are left out."""


class _TimeSeries(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str]] = []
    value: tuple[float, str] | None = None


class _Result(msgspec.Struct):
    result: list[_TimeSeries]


class _Reply(msgspec.Struct, Generic[_T]):
    data: _T


class _Refusal(msgspec.Struct):
    error: str


class Prometheus:
    """It follows no redirect, so that credentials reach only the address that was named."""

    def __init__(self, address: str, headers: Mapping[str, str]) -> None:
        try:
            url = httpx.URL(address if "://" in address else f"http://{address}")
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or "@" in url.path + url.fragment:
            raise PrometheusError(
                "the Prometheus address must be like http://host:9090, with any password percent-encoded"
            )
        path = url.path.rstrip("/").removesuffix("/api/v1")
        self.address = str(url.copy_with(userinfo=b"", path=path, query=None, fragment=None)).rstrip("/")
        """Without its credentials, for messages."""
        self._parameters = dict(url.params) | _WHOLE_ANSWERS
        auth = (url.username, url.password) if url.userinfo else None
        self._client = httpx.Client(headers=headers, auth=auth, timeout=_TIMEOUT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def metric_names(self, selection: str, start: int, end: int) -> list[str]:
        """The names of the series that match. Some may have no sample in this time, only near it."""
        parameters = {"match[]": selection, "start": start, "end": end}
        return self._get("label/__name__/values", _Reply[list[str] | None], parameters).data or []

    def at(self, query: str, time: int) -> list[Series]:
        return self._series("query", {"query": query, "time": time})

    def over(self, query: str, times: range) -> list[Series]:
        """The times must be multiples of their step, or VictoriaMetrics and Mimir move them."""
        parameters = {"query": query, "start": times[0], "end": times[-1], "step": times.step}
        return self._series("query_range", parameters)

    def _series(self, route: str, parameters: Mapping[str, Any]) -> list[Series]:
        found = []
        for each in self._get(route, _Reply[_Result], parameters).data.result:
            values = ((round(at), float(text)) for at, text in ([each.value] if each.value else each.values))
            found.append(Series(each.metric, {at: value for at, value in values if math.isfinite(value)}))
        return found

    def _get(self, route: str, shape: type[_T], parameters: Mapping[str, Any]) -> _T:
        url, query = f"{self.address}/api/v1/{route}", {**self._parameters, **parameters}
        try:
            reply = retry_request(self._client, "GET", url, retry=_RETRY, params=query)
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            raise PrometheusError(f"cannot reach Prometheus at {self.address} ({cause})") from None
        status = reply.status_code
        if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise PrometheusError(
                f"Prometheus at {self.address} refused access ({status}): check --prometheus-key, or the "
                "--header that names the tenant"
            )
        try:
            if reply.is_success:
                return msgspec.json.decode(reply.content, type=shape)
            why = " ".join(msgspec.json.decode(reply.content, type=_Refusal).error.split())
        except msgspec.DecodeError:
            cure = "try again later" if reply.is_server_error else "give its base address, with any path"
            detail = f"{self.address} answered {status}, and not as Prometheus does: {cure}"
            raise PrometheusError(detail) from None
        raise PrometheusError(f"Prometheus at {self.address} refused a query: {why[:_LONGEST_ERROR]}")
