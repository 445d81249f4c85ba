"""A load generator that costs far less a request than the service does: ready-made bytes on raw sockets."""

import asyncio
import itertools
import json
import re
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

import uvloop

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Load:
    requests_per_s: float
    p99_ms: float
    generator_busy: float
    """The share of one core that the generator took. Near 1, it would be what was measured."""


def request(method, path, key, body=None):
    content = b"" if body is None else json.dumps(body).encode()
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
    if content:
        head += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n"
    return f"{head}\r\n".encode() + content


def apply_load(url, requests, connections, seconds, per_connection=50):
    """Keep `connections` of these requests in flight. Any reply but 200 is an error.

    Each connection is renewed after `per_connection` requests: it stays with the worker that accepted
    it, and one worker may well accept all those that open together.
    """
    address, latencies = urlsplit(url), []

    async def send_until(deadline):
        while time.perf_counter() < deadline:
            reader, writer = await asyncio.open_connection(address.hostname, address.port)
            for sent in itertools.islice(requests, per_connection):
                start = time.perf_counter()
                if start >= deadline:
                    break
                writer.write(sent)
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(_LENGTH.search(head)[1]))
                assert head.startswith(b"HTTP/1.1 200"), body
                latencies.append(time.perf_counter() - start)
            writer.close()

    async def run():
        deadline = time.perf_counter() + seconds
        await asyncio.gather(*(send_until(deadline) for _ in range(connections)))

    start, cpu_start = time.perf_counter(), time.process_time()
    uvloop.run(run())
    elapsed, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    p99 = sorted(latencies)[int(0.99 * len(latencies))]
    return Load(len(latencies) / elapsed, p99 * 1000, cpu / elapsed)
