"""Taking in request bodies, within bounds of size, time and number."""

import asyncio
import io
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Self

import multipart  # type: ignore[import-untyped]
from litestar.types import Receive

from breakeven.api.contract import media_type
from breakeven.api.problems import RefusalError
from breakeven.errors import InvalidError, TooLargeError, UnavailableError
from breakeven.readers.upload import MAX_FILES
from breakeven.values import MAX_JSON_BYTES, MAX_UPLOAD_BYTES

_LONGEST_PAUSE_S = 30
_LONGEST_UPLOAD_S = 900
_FORM_OVERHEAD_BYTES = 2**20
_PIECE_BYTES = 2**20
_FREE_BYTES = 2**16
"""A body this small is always taken."""


class Intake:
    """Takes in one kind of body, and holds no more of them in memory than its allowance."""

    def __init__(self, limit: int, allowance: int, cure: str) -> None:
        self._limit = limit
        self._free = allowance
        self._too_large = f"is over {limit // 2**20} MiB: {cure}"

    @classmethod
    def for_json(cls) -> Self:
        # Parsed, a body can take a hundred times its size.
        return cls(MAX_JSON_BYTES, 4 * MAX_JSON_BYTES, "store its records and name them")

    @classmethod
    def for_uploads(cls) -> Self:
        cure = "send a part of it. An invoice must come whole, so send that as gzip or Parquet"
        return cls(MAX_UPLOAD_BYTES, 2 * MAX_UPLOAD_BYTES, cure)

    async def read(self, receive: Receive, headers: Mapping[str, str], cleanup: ExitStack) -> bytes:
        """Read a body, which counts against the allowance until `cleanup` closes.

        Bytes are charged as they arrive, so a stalled sender keeps nobody out.
        """
        limit = self._limit + (_FORM_OVERHEAD_BYTES if _is_form(headers.get("content-type", "")) else 0)
        body, charged = io.BytesIO(), 0
        self._check(int(headers.get("content-length", 0)), limit, charged)
        cleanup.callback(lambda: self._refund(charged))
        async for chunk in _chunks(receive):
            body.write(chunk)
            self._check(body.tell(), limit, charged)
            owed = max(0, body.tell() - _FREE_BYTES) - charged
            self._free -= owed
            charged += owed
        return body.getvalue()

    def _refund(self, size: int) -> None:
        self._free += size

    def _check(self, size: int, limit: int, charged: int) -> None:
        if size > limit:
            raise TooLargeError(self._too_large, field="body")
        if size - _FREE_BYTES > self._free + charged:
            raise UnavailableError("the service is busy with other large requests: try again shortly")


async def _chunks(receive: Receive) -> AsyncIterator[bytes]:
    clock = asyncio.get_running_loop().time
    deadline = clock() + _LONGEST_UPLOAD_S
    more = True
    while more:
        try:
            async with asyncio.timeout_at(min(deadline, clock() + _LONGEST_PAUSE_S)):
                message = await receive()
        except TimeoutError:
            raise RefusalError(408, "arrived too slowly: send it again", field="body") from None
        if message["type"] != "http.request":
            raise RefusalError(400, "was cut off: send it again", field="body")
        more = message.get("more_body", False)
        yield message.get("body", b"")


def _is_form(content_type: str) -> bool:
    return media_type(content_type) == "multipart/form-data"


def files_in(content_type: str, body: bytes) -> list[bytes]:
    """The parts named `files` of a form, or else the body itself."""
    if not _is_form(content_type):
        return [body]
    files: defaultdict[int, io.BytesIO] = defaultdict(io.BytesIO)
    for number, piece in _pieces_of_form(content_type, body):
        files[number].write(piece)
    return [file.getvalue() for file in files.values()]


def save_files(content_type: str, body: bytes, folder: Path) -> list[Path]:
    """Write the same files into a folder, without holding a second copy of them in memory."""
    pieces = _pieces_of_form(content_type, body) if _is_form(content_type) else iter([(1, body)])
    paths = []
    try:
        for number, its_pieces in groupby(pieces, key=itemgetter(0)):
            paths.append(folder / f"upload-{number}")
            with paths[-1].open("wb") as file:
                file.writelines(piece for _, piece in its_pieces)
    except OSError as error:
        raise UnavailableError("the service cannot write to its temporary folder: free some space") from error
    return paths


def _pieces_of_form(content_type: str, body: bytes) -> Iterator[tuple[int, bytes]]:
    """Each piece of each file, after the file's number. A file starts with an empty piece."""
    number = 0
    try:
        boundary = multipart.parse_options_header(content_type)[1].get("boundary", "")
        with multipart.PushMultipartParser(boundary, max_segment_count=MAX_FILES) as parser:
            chunks = (body[start : start + _PIECE_BYTES] for start in range(0, len(body), _PIECE_BYTES))
            for event in chain.from_iterable(map(parser.parse, chunks)):
                if isinstance(event, multipart.MultipartSegment):
                    if event.name != "files":
                        detail = "name every part `files`, and put options in the query"
                        raise RefusalError(400, detail, field="body")
                    number += 1
                    yield number, b""
                elif event:
                    yield number, event
    except multipart.ParserLimitReached as error:
        raise TooLargeError(
            f"holds over {MAX_FILES:,} files, or overlong part headers", field="body"
        ) from error
    except ValueError as error:
        raise RefusalError(400, f"is not a whole multipart form: {error}", field="body") from error
    if not number:
        raise InvalidError("send at least one part named `files`", field="body")
