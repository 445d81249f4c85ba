"""An OpenAI-compatible server on loopback, with switches for the ways in which real ones misbehave."""

import asyncio
import json
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from itertools import takewhile

from aiohttp import web

FAULTS = {
    "error": b'data: {"error": {"message": "out of memory", "code": 500}}\n\ndata: [DONE]\n\n',
    "error event": b'event: error\ndata: {"message": "out of memory"}\n\n',
    "error field": b'error: {"message": "out of memory"}\n\ndata: [DONE]\n\n',
    "abort": b'data: {"choices": [{"delta": {}, "finish_reason": "abort"}]}\n\n',
    "garbage": b"data: <html>\n\n",
    "cut": b"",
}
"""What ends a stream after its first token."""


@dataclass
class Received:
    at: float
    body: dict
    headers: dict
    prompt: str
    first_text_at: float | None = None


@dataclass
class StandIn:
    characters_per_token: float = 3
    template_tokens: int = 11
    models: tuple = ("stand-in",)
    routes: tuple = ("chat/completions", "completions", "embeddings")
    owned_by: str = "vllm"
    key: str | None = None
    refuses: tuple = ()
    stops_after: int = 5
    text_field: str = "content"
    tokens_per_chunk: int = 1
    gives_usage: bool = True
    prefill_s: float = 0
    chunk_s: float = 0
    slots: int = 10_000
    fault: object = lambda number: None
    """Gives, for each request's number, None, an HTTP status, "stall", "silence" or one of FAULTS."""
    received: list = field(default_factory=list)
    url: str = ""

    @asynccontextmanager
    async def running(self):
        self._slots = asyncio.Semaphore(self.slots)
        app = web.Application(client_max_size=2**24)
        app.router.add_get("/v1/models", self._list)
        for route in self.routes:
            app.router.add_post(f"/v1/{route}", self._answer)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()

    @contextmanager
    def in_thread(self):
        """For a command, which has an event loop of its own."""
        ready, done = threading.Event(), threading.Event()

        async def serve():
            async with self.running():
                ready.set()
                await asyncio.to_thread(done.wait)

        thread = threading.Thread(target=lambda: asyncio.run(serve()))
        thread.start()
        ready.wait()
        try:
            yield self
        finally:
            done.set()
            thread.join()

    def tokens_in(self, text):
        return self.template_tokens + int(len(text) / self.characters_per_token)

    async def _list(self, request):
        if self.key and request.headers.get("Authorization") != f"Bearer {self.key}":
            return _refusal(401, "wrong key")
        return web.json_response(
            {"data": [{"id": model, "owned_by": self.owned_by} for model in self.models]}
        )

    async def _answer(self, request):
        body = await request.json()
        prompt = body.get("input") or body.get("prompt") or body["messages"][0]["content"]
        shared = max((common_start([prompt, old.prompt]) for old in self.received[-20:]), key=len, default="")
        fault = self.fault(len(self.received))
        self.received.append(received := Received(time.monotonic(), body, dict(request.headers), prompt))
        if unknown := body.keys() & set(self.refuses):
            return _refusal(400, f"unknown field {unknown}")
        if isinstance(fault, int):
            return _refusal(fault, f"refused with {request.headers.get('Authorization')}")
        usage = {
            "prompt_tokens": self.tokens_in(prompt),
            "prompt_tokens_details": {"cached_tokens": self.tokens_in(shared) if len(shared) > 30 else 0},
        }
        if "input" in body:
            return web.json_response({"data": [{"embedding": [0.5]}], "usage": usage})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        async with self._slots:
            await self._stream(response, received, usage, fault)
        return response

    async def _stream(self, response, received, usage, fault):
        body = received.body

        async def send(text, finish_reason=None):
            choice = {"text": text} if "prompt" in body else {"delta": {self.text_field: text}}
            await response.write(_event({"choices": [choice | {"finish_reason": finish_reason}]}))

        wanted = body.get("max_tokens") or body["max_completion_tokens"]
        length = wanted if body.get("ignore_eos") else min(wanted, self.stops_after)
        await response.write(b": a comment\n\n")
        await send("")
        await asyncio.sleep(3600 if fault == "silence" else self.prefill_s)
        received.first_text_at = time.monotonic()
        await send(" word")
        if fault:
            await (asyncio.sleep(3600) if fault == "stall" else response.write(FAULTS[fault]))
            return
        for sent in range(1, length, self.tokens_per_chunk):
            await asyncio.sleep(self.chunk_s)
            await send(" word" * min(self.tokens_per_chunk, length - sent))
        await send("", "length")
        if self.gives_usage and body["stream_options"]["include_usage"]:
            await response.write(_event({"choices": [], "usage": usage | {"completion_tokens": length}}))
        await response.write(b"data: [DONE]\n\n")


def common_start(prompts):
    columns = zip(*(prompt.split() for prompt in prompts), strict=False)
    return " ".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))


def _event(data):
    return b"data: %s\n\n" % json.dumps(data).encode()


def _refusal(status, message):
    return web.json_response({"error": {"message": message}}, status=status, headers={"Location": "/moved"})
