"""The load generator on one core: 256 streams at 20,000 chunks a second, and then more than it can read.

The server is a process of its own that writes ready-made chunks on a fixed beat, so a request's true latency
is known, and whatever the client measures beyond it is the client's own delay.
"""

import asyncio
import json
import multiprocessing
import resource
import socket
import sys
import time

import uvloop

from breakeven.capacity.workload import Workload
from breakeven.measuring.endpoint import Patience, Target, connect
from breakeven.measuring.generator import LoadGenerator

STREAMS = 256
CHUNKS_PER_S_TARGET = 20_000
DELAY_TARGET = 0.05
MEMORY_TARGET_MB = 300

ANSWER_TOKENS = 256
BEAT_S = 0.012
"""256 streams then get 21,333 chunks a second."""

FLOOD_CHUNKS_A_BEAT = 32
HEAD = b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\nContent-Type: %s\r\n\r\n"


def piece(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def event(**fields):
    common = {"id": "chatcmpl-" + "0" * 32, "object": "chat.completion.chunk", "created": 0, "model": "m"}
    return piece(b"data: %s\n\n" % json.dumps(common | fields).encode())


TOKEN = event(choices=[{"index": 0, "delta": {"content": " word"}, "logprobs": None, "finish_reason": None}])


async def serve(listener, chunks_a_beat):
    streams = {}

    async def accept(reader, writer):
        try:
            head = await reader.readuntil(b"\r\n\r\n")
            size = int((head.lower().partition(b"content-length:")[2] or b"0").split()[0])
            body = await reader.readexactly(size)
        except asyncio.IncompleteReadError:  # The run ended before this connection was used.
            writer.close()
            return
        if head.startswith(b"GET"):
            writer.write(HEAD % b"application/json" + piece(b'{"data": [{"id": "m"}]}') + piece(b""))
            writer.close()
            return
        tokens = json.loads(body)["max_tokens"]
        usage = event(choices=[], usage={"prompt_tokens": size // 5, "completion_tokens": tokens})
        writer.write(HEAD % b"text/event-stream")
        streams[writer] = [tokens, usage + piece(b"data: [DONE]\n\n") + piece(b"")]

    await asyncio.start_server(accept, sock=listener)
    next_beat = time.monotonic()
    while True:
        next_beat += BEAT_S
        await asyncio.sleep(next_beat - time.monotonic())
        for writer, stream in list(streams.items()):
            stream[0] -= chunks_a_beat
            if not writer.is_closing():
                writer.write(TOKEN * chunks_a_beat + (stream[1] if stream[0] <= 0 else b""))
            if stream[0] <= 0 or writer.is_closing():
                writer.close()
                del streams[writer]


def run_server(listener, chunks_a_beat):
    uvloop.run(asyncio.wait_for(serve(listener, chunks_a_beat), 120))


async def hold_streams(port, latency_s, waves):
    workload = Workload(requests_per_s=1, input_tokens=1000, output_tokens=ANSWER_TOKENS)
    async with connect(Target(f"127.0.0.1:{port}"), Patience(30, 30)) as endpoint:
        generator = LoadGenerator(endpoint, workload, time.monotonic() + 60)
        await generator.introduce()
        return await generator.at_concurrency(
            STREAMS, stagger_s=latency_s, count_s=60, most_requests=waves * STREAMS
        )


def measured(chunks_a_beat, waves):
    """A run, and the latency in ms that a client with no delay of its own would see."""
    latency_s = BEAT_S * ANSWER_TOKENS / chunks_a_beat
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        server = multiprocessing.Process(target=run_server, args=(listener, chunks_a_beat))
        server.start()
        try:
            return uvloop.run(hold_streams(listener.getsockname()[1], latency_s, waves)), 1000 * latency_s
        finally:
            server.kill()
            server.join()


def main():
    started, started_cpu = time.monotonic(), time.process_time()
    run, true_latency_ms = measured(1, waves=4)
    core_share = (time.process_time() - started_cpu) / (time.monotonic() - started)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    chunks_per_s, delay = run.requests_per_s * ANSWER_TOKENS, run.latency_ms / true_latency_ms - 1
    warning = measured(FLOOD_CHUNKS_A_BEAT, waves=2)[0].slow_client_report()
    print(f"chunks a second on {STREAMS} streams: {chunks_per_s:,.0f} (target: {CHUNKS_PER_S_TARGET:,})")
    print(
        f"own delay: {delay:.2%} of latency (target: under {DELAY_TARGET:.0%}), on {core_share:.0%} of a core"
    )
    print(f"own delay as the client reckons it: {run.client_delay_ms / run.latency_ms:.2%}")
    print(f"process memory: {peak_mb:.0f} MB (target: under {MEMORY_TARGET_MB})")
    print(f"at {FLOOD_CHUNKS_A_BEAT} times the chunks, it says: {warning or 'nothing (target: a warning)'}")
    missed = chunks_per_s < CHUNKS_PER_S_TARGET or delay >= DELAY_TARGET or peak_mb >= MEMORY_TARGET_MB
    return int(missed or bool(run.failures) or not warning)


if __name__ == "__main__":
    sys.exit(main())
