"""A whole HTTP response, as handlers return it and as the contract check sees it."""

from dataclasses import dataclass, field

from breakeven.schemas import encode

JSON = "application/json"


@dataclass(frozen=True, slots=True)
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    """With lower-case names."""


def json_reply(value: object, status: int = 200, **headers: str) -> Reply:
    return Reply(encode(value), status, {"content-type": JSON, **headers})


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()
