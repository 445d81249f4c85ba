"""The parts of OpenAI's API that a measurement needs, as OpenAI, vLLM, SGLang and llama.cpp speak it."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct


@dataclass(frozen=True)
class Dialect:
    """One way to ask for an answer of a given length."""

    path: str
    length_field: str = "max_tokens"
    ignores_eos: bool = False

    @property
    def streams(self) -> bool:
        return self.path != "embeddings"

    def body(self, model: str, prompt: str, output_tokens: int) -> dict[str, Any]:
        if not self.streams:
            return {"model": model, "input": prompt}
        body = {
            "model": model,
            self.length_field: output_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if self.ignores_eos:
            body["ignore_eos"] = True
        if self.path == "completions":
            return body | {"prompt": prompt}
        return body | {"messages": [{"role": "user", "content": prompt}]}


GENERATING = (
    Dialect("chat/completions", ignores_eos=True),
    Dialect("chat/completions"),
    Dialect("chat/completions", "max_completion_tokens"),
    Dialect("completions", ignores_eos=True),
    Dialect("completions"),
)
"""In order of preference. `ignore_eos` is the engines' own extension, and a base model has no chat route."""

EMBEDDING = (Dialect("embeddings"),)


class ListedModel(Struct):
    id: str
    owned_by: str | None = None


class ModelList(Struct):
    data: list[ListedModel]


class Delta(Struct):
    """vLLM calls the reasoning `reasoning`. Its older versions and llama.cpp say `reasoning_content`."""

    content: Any = None
    reasoning: Any = None
    reasoning_content: Any = None
    refusal: Any = None
    tool_calls: Any = None


class ChunkChoice(Struct):
    delta: Delta | None = None
    text: str | None = None
    finish_reason: str | None = None

    @property
    def has_text(self) -> bool:
        if (delta := self.delta) is None:
            return bool(self.text)
        return bool(
            delta.content or delta.reasoning or delta.reasoning_content or delta.refusal or delta.tool_calls
        )


class PromptDetails(Struct):
    cached_tokens: int | None = None


class TokenCounts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: PromptDetails | None = None


class Chunk(Struct):
    """One event of a stream, or the whole reply to a request for embeddings."""

    choices: list[ChunkChoice] | None = None
    usage: TokenCounts | None = None
    error: Any = None


decode_chunk = msgspec.json.Decoder(Chunk).decode


def error_message(body: bytes) -> str:
    """The message in an error's JSON, wherever this server puts it. Nothing if the body is not JSON."""
    try:
        message = msgspec.json.decode(body)
    except ValueError:
        return ""
    for name in "error", "message", "detail":
        if isinstance(message, dict):
            message = message.get(name) or message
    return " ".join(str(message).split())
