"""Taking in request bodies, within bounds of size, time and number."""

import asyncio
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import multipart  # type: ignore[import-untyped]
from litestar.types import Receive

from breakeven.api.problems import RefusalError
from breakeven.api.reply import media_type
from breakeven.errors import InvalidError, TooLargeError, UnavailableError
from breakeven.readers.upload import MAX_FILES
from breakeven.values import MAX_JSON_BYTES, MAX_UPLOAD_BYTES

_LONGEST_PAUSE_S = 30
_LONGEST_UPLOAD_S = 900
_FORM_OVERHEAD_BYTES = 2**20
_BYTES_IN_FLIGHT = 2 * (MAX_UPLOAD_BYTES + _FORM_OVERHEAD_BYTES)


class Intake:
    """One worker's allowance for the uploads that it holds in memory."""

    def __init__(self) -> None:
        self._free = _BYTES_IN_FLIGHT

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        if size > self._free:
            raise UnavailableError("the service is busy with other uploads: try again shortly")
        self._free -= size
        try:
            yield
        finally:
            self._free += size


def expected_size(headers: Mapping[str, str], upload: bool) -> int:
    """The most that the body may turn out to hold. One that is declared too large is refused unread."""
    limit = MAX_UPLOAD_BYTES if upload else MAX_JSON_BYTES
    if upload and _is_form(headers.get("content-type", "")):
        limit += _FORM_OVERHEAD_BYTES
    declared = int(headers.get("content-length", limit))
    if declared > limit:
        raise _too_large(limit)
    return declared


def _too_large(limit: int) -> TooLargeError:
    if limit <= MAX_JSON_BYTES:
        return TooLargeError(
            f"is over {MAX_JSON_BYTES // 2**20} MiB: store records and name them", field="body"
        )
    return TooLargeError(f"is over {MAX_UPLOAD_BYTES // 2**20} MiB: send a part of it", field="body")


async def read_body(receive: Receive, limit: int) -> bytes:
    body = io.BytesIO()
    clock = asyncio.get_running_loop().time
    deadline = clock() + _LONGEST_UPLOAD_S
    while True:
        try:
            async with asyncio.timeout_at(min(deadline, clock() + _LONGEST_PAUSE_S)):
                message = await receive()
        except TimeoutError:
            raise RefusalError(408, "arrived too slowly: send it again", field="body") from None
        if message["type"] != "http.request":
            raise RefusalError(400, "was cut off: send it again", field="body")
        body.write(message.get("body", b""))
        if body.tell() > limit:
            raise _too_large(limit)
        if not message.get("more_body"):
            return body.getvalue()


def _is_form(content_type: str) -> bool:
    return media_type(content_type) == "multipart/form-data"


def files_in(content_type: str, body: bytes) -> list[bytes]:
    """The parts named `files` of a form, or else the body itself."""
    if not _is_form(content_type):
        return [body]
    files: list[io.BytesIO] = []
    try:
        boundary = multipart.parse_options_header(content_type)[1].get("boundary", "")
        with multipart.PushMultipartParser(boundary, max_segment_count=MAX_FILES) as parser:
            for event in parser.parse(body):
                if isinstance(event, multipart.MultipartSegment):
                    if event.name != "files":
                        detail = "name every part `files`, and put options in the query"
                        raise RefusalError(400, detail, field="body")
                    files.append(io.BytesIO())
                elif event:
                    files[-1].write(event)
    except multipart.ParserLimitReached as error:
        raise TooLargeError(
            f"holds over {MAX_FILES:,} files, or overlong part headers", field="body"
        ) from error
    except ValueError as error:
        raise RefusalError(400, f"is not a whole multipart form: {error}", field="body") from error
    if not files:
        raise InvalidError("send at least one part named `files`", field="body")
    return [file.getvalue() for file in files]
