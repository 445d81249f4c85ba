"""Calling the one OpenAI-compatible endpoint that the user names.

It uses aiohttp, since httpx takes several times the CPU for each chunk of a stream, and would fall behind.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from http import HTTPStatus

import aiohttp
import msgspec
from aiohttp.http import HttpProcessingError
from yarl import URL

from breakeven.errors import BreakevenError, InvalidError
from breakeven.measuring.exchange import Exchange
from breakeven.measuring.protocol import (
    Dialect,
    ListedModel,
    ModelList,
    TokenCounts,
    decode_chunk,
    error_message,
)

_LISTING_TIMEOUT_S = 5
_FIRST_ANSWER_TIMEOUT_S = 30
_KEEP_ALIVE_S = 2
"""Under uvicorn's 5 seconds, so that a request never meets a connection that the server is closing."""

_LONGEST_MESSAGE = 200
_ROUTE = re.compile(r"/(chat/completions|completions|embeddings|models)$")
_VERSION = re.compile(r"/v\d")
_ENGINES = {"vllm": "vllm", "sglang": "sglang", "tensorrt_llm": "tensorrt-llm", "llamacpp": "llama.cpp"}
"""By the `owned_by` that each engine gives its models."""

_KEY_REFUSALS = HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN
_DIALECT_REFUSALS = 400, 404, 405, 422, 501


class EndpointError(BreakevenError):
    """The endpoint cannot be measured. The message is one line that names it."""


class _RequestError(Exception):
    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Target:
    """What the user says of the endpoint."""

    address: str
    key: str | None = field(default=None, repr=False)
    model: str | None = None

    def __post_init__(self) -> None:
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise InvalidError("is not a key: copy it again", field="--endpoint-key")
        base_url(self.address)


@dataclass(frozen=True)
class Patience:
    """A request fails after so many seconds without its first token, or between two chunks."""

    first_token_s: float
    stall_s: float


def base_url(address: str) -> URL:
    """The URL that the routes hang from, whether the address is a host, ends in /v1, or names a route."""
    try:
        url = URL(address.strip() if "://" in address else f"http://{address.strip()}")
    except ValueError:
        url = URL()
    if url.user or url.password or url.query_string:
        detail = "must hold no password or query: give the key in BREAKEVEN_ENDPOINT_KEY"
        raise InvalidError(detail, field="ENDPOINT")
    if url.scheme not in ("http", "https") or not url.host or not url.port:
        raise InvalidError("must be a URL such as http://localhost:8001", field="ENDPOINT")
    path = _ROUTE.sub("", url.path.rstrip("/"))
    return url.with_path(f"{path}/" if _VERSION.search(path) else f"{path}/v1/")


class Endpoint:
    """Get one from `connect`, then call `negotiate` once, and then `send` as often as you like."""

    model: str
    engine: str | None
    dialect: Dialect

    def __init__(self, client: aiohttp.ClientSession, target: Target, patience: Patience) -> None:
        self.address, self.patience = target.address, patience
        self._client, self._target = client, target

    async def negotiate(self, dialects: Sequence[Dialect], prompt: str) -> Exchange:
        """Find the model, and the first dialect that the server takes. Returns the answer that proved it."""
        listed = await self._find_model()
        self.model, self.engine = listed.id, _ENGINES.get(listed.owned_by or "")
        refusals = []
        for self.dialect in dialects:
            exchange = Exchange(time.monotonic())
            try:
                async with asyncio.timeout(_FIRST_ANSWER_TIMEOUT_S):
                    await self._ask(exchange, prompt, 1)
            except TimeoutError:
                silence = _RequestError(f"no answer to a short prompt in {_FIRST_ANSWER_TIMEOUT_S} seconds")
                raise self._unusable(silence) from None
            except _RequestError as error:
                refusals.append(error)
                if error.status not in _DIALECT_REFUSALS:
                    raise self._unusable(error) from None
            else:
                return exchange
        # Report a refusal other than 404 if there is one, since it says more.
        raise self._unusable(min(refusals, key=lambda error: error.status == HTTPStatus.NOT_FOUND))

    async def send(self, exchange: Exchange, prompt: str, output_tokens: int) -> None:
        """Fill in the exchange as its answer arrives. A failure is recorded there, and not raised."""
        try:
            await self._ask(exchange, prompt, output_tokens)
        except _RequestError as error:
            exchange.failure = self._quoted(str(error))

    async def _find_model(self) -> ListedModel:
        wanted = self._target.model
        try:
            listed = await self._list_models()
        except _RequestError as error:
            if wanted is None or error.status != HTTPStatus.NOT_FOUND:
                raise self._unusable(error) from None
            listed = []
        if wanted is not None:
            return next((model for model in listed if model.id == wanted), ListedModel(wanted))
        if len(listed) != 1:
            names = self._quoted(", ".join(model.id for model in listed)) or "no model"
            raise EndpointError(f"{self.address} lists {names}: choose with --served-model")
        return listed[0]

    async def _list_models(self) -> list[ListedModel]:
        not_listed = "it lists no models, so check that it is an OpenAI-compatible server"
        try:
            async with (
                asyncio.timeout(_LISTING_TIMEOUT_S),
                self._client.get("models", allow_redirects=False) as reply,
            ):
                if reply.status == HTTPStatus.NOT_FOUND:
                    raise _RequestError(f"{not_listed}, or give --served-model", reply.status)
                await _check_status(reply)
                return msgspec.json.decode(await reply.read(), type=ModelList).data
        except TimeoutError:
            raise _RequestError(f"no answer in {_LISTING_TIMEOUT_S} seconds") from None
        except aiohttp.ClientError as error:
            raise _RequestError(f"check its address, and that it is running ({_reason(error)})") from None
        except ValueError:
            raise _RequestError(not_listed) from None

    async def _ask(self, exchange: Exchange, prompt: str, output_tokens: int) -> None:
        exchange.sent = time.monotonic()
        body = msgspec.json.encode(self.dialect.body(self.model, prompt, output_tokens))
        try:
            async with (
                _watched(exchange, self.patience),
                self._client.post(self.dialect.path, data=body, allow_redirects=False) as reply,
            ):
                await _check_status(reply)
                usage = await (_read_stream if self.dialect.streams else _read_whole)(reply, exchange)
        except aiohttp.ClientError as error:
            raise _RequestError(f"the connection failed ({_reason(error)})") from None
        except (ValueError, HttpProcessingError) as error:
            raise _RequestError(f"the answer is not in OpenAI's format ({error})") from None
        if usage is None or not usage.prompt_tokens or (self.dialect.streams and not usage.completion_tokens):
            raise _RequestError("the answer gave no `usage`, which is what counts the tokens")
        exchange.input_tokens, exchange.output_tokens = usage.prompt_tokens, usage.completion_tokens or 0
        if usage.prompt_tokens_details:
            exchange.cached_tokens = usage.prompt_tokens_details.cached_tokens
        exchange.succeeded = True

    def _unusable(self, error: _RequestError) -> EndpointError:
        if error.status in _KEY_REFUSALS:
            problem = "refuses the key" if self._target.key else "needs a key"
            cure = "set BREAKEVEN_ENDPOINT_KEY, or pass --endpoint-key"
            return EndpointError(f"{self.address} {problem} (HTTP {error.status}): {cure}")
        return EndpointError(f"cannot use {self.address}: {self._quoted(str(error))}")

    def _quoted(self, text: str) -> str:
        """A server's words, made safe to show. Some repeat the key that they were sent."""
        if key := (self._target.key or "").strip():
            text = text.replace(key, "[key]")
        return "".join(character if character.isprintable() else " " for character in text[:_LONGEST_MESSAGE])


@asynccontextmanager
async def connect(target: Target, patience: Patience) -> AsyncIterator[Endpoint]:
    """It follows no redirect and uses no proxy, so nothing but the endpoint is called or timed."""
    url = base_url(target.address)
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    if target.key:
        headers["Authorization"] = f"Bearer {target.key.strip()}"
    if url.scheme == "http":
        # llama.cpp gives each open connection a thread, so kept ones can starve the rest. Over TLS they are
        # kept all the same, since a handshake would add to every TTFT.
        headers["Connection"] = "close"
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S)
    no_limit = aiohttp.ClientTimeout()
    async with aiohttp.ClientSession(url, headers=headers, connector=connector, timeout=no_limit) as client:
        yield Endpoint(client, target, patience)


@asynccontextmanager
async def _watched(exchange: Exchange, patience: Patience) -> AsyncIterator[None]:
    """Fail a request that goes quiet. One timer checks now and then, as a timer for each chunk is slow."""
    loop, started = asyncio.get_running_loop(), time.monotonic()
    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal timer
        if exchange.first_text is None or exchange.last_chunk is None:
            left_s = started + patience.first_token_s - time.monotonic()
        else:
            left_s = exchange.last_chunk + patience.stall_s - time.monotonic()
        if left_s > 0:
            timer = loop.call_later(min(left_s, patience.stall_s), look)
        else:
            timeout.reschedule(loop.time())

    timer = loop.call_later(min(patience.first_token_s, patience.stall_s), look)
    try:
        async with asyncio.timeout(None) as timeout:
            yield
    except TimeoutError:
        if exchange.first_text is None:
            raise _RequestError(f"no token came in {patience.first_token_s:g} seconds") from None
        raise _RequestError(f"the answer stalled for {patience.stall_s:g} seconds") from None
    finally:
        timer.cancel()


async def _check_status(reply: aiohttp.ClientResponse) -> None:
    if reply.status >= HTTPStatus.MULTIPLE_CHOICES:
        parts = f"HTTP {reply.status}", error_message(await reply.read())
        raise _RequestError(": ".join(filter(None, parts)), reply.status)


async def _read_stream(reply: aiohttp.ClientResponse, exchange: Exchange) -> TokenCounts | None:
    """Each `data` line holds a chunk. A stream that began with a 200 can still carry an error, or break."""
    if reply.content_type != "text/event-stream":
        raise _RequestError("the answer was not a stream of events")
    usage, is_whole, is_error = None, False, False
    async for line in reply.content:
        name, _, value = line.partition(b":")
        value = value.strip()
        if name == b"event":
            is_error = value == b"error"
        elif name == b"data" and value == b"[DONE]":
            is_whole = True
        elif name == b"data" and value:
            chunk = decode_chunk(value)
            if chunk.error or is_error:
                raise _RequestError(f"an error in the stream: {error_message(value)}")
            usage = chunk.usage or usage
            for choice in chunk.choices or ():
                exchange.note_chunk(time.monotonic(), choice.has_text)
                if choice.finish_reason in ("abort", "error"):
                    raise _RequestError(f"the server ended the answer with '{choice.finish_reason}'")
                is_whole = is_whole or bool(choice.finish_reason)
    if not is_whole or exchange.last_chunk is None:
        raise _RequestError("the stream ended before the answer did")
    return usage


async def _read_whole(reply: aiohttp.ClientResponse, exchange: Exchange) -> TokenCounts | None:
    body = await reply.read()
    exchange.note_chunk(time.monotonic(), has_text=False)
    return decode_chunk(body).usage


def _reason(error: Exception) -> str:
    """aiohttp wraps the system's own short reason in a long one."""
    cause = error.__cause__ or error
    return str(getattr(cause, "strerror", None) or cause) or type(cause).__name__
