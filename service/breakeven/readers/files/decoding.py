"""From the bytes that were sent to clean UTF-8."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files.allowance import Allowance
from breakeven.values import MAX_UPLOAD_BYTES

_PIECE_BYTES = 2**20
_MAX_GZIP_MEMBERS = 100_000
_GZIP = b"\x1f\x8b\x08"
_ENCODINGS = ["ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_NOT_TEXT = "the file is not text in one encoding: save it as UTF-8"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook: save it as CSV, or as xlsx with no password",
    b"%PDF-": "a PDF: send the table as CSV or xlsx",
    b"PAR1": "Parquet: export it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: use gzip",
    b"\xfd7zXZ": "compressed with xz: use gzip",
    b"BZh91AY": "compressed with bzip2: use gzip",
    b"7z\xbc\xaf": "a 7-Zip archive: send the files in it",
    _GZIP: "compressed twice: use gzip once",
}


def unpack(data: bytes, room: Allowance) -> bytes:
    """The data with any gzip undone. Unpacking stops once there is no room."""
    if data.startswith(_GZIP):
        if data.count(_GZIP) > _MAX_GZIP_MEMBERS:
            raise TooLargeError("the gzip file has too many members: compress it in one piece")
        unpacked = io.BytesIO()
        try:
            with gzip.open(io.BytesIO(data)) as file:
                while unpacked.tell() <= room.left and (piece := file.read(_PIECE_BYTES)):
                    unpacked.write(piece)
        except (OSError, EOFError, zlib.error) as error:
            raise InvalidError("the gzip data is damaged or cut short: compress the file again") from error
        data = unpacked.getvalue()
    room.spend(len(data))
    return data


def to_utf8(data: bytes, room: Allowance) -> bytes:
    """The same text in valid UTF-8, with no byte order mark and with `\\n` for every line end."""
    for signature, advice in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise InvalidError(f"the file is {advice}")
    if data.isascii() and b"\0" not in data and b"\r" not in data:
        room.spend(len(data))
        return data
    utf8, unended = io.BytesIO(), b""
    for piece in _as_utf8(data):
        piece = unended + piece
        unended = piece[-2:][len(piece[-2:].rstrip(b"\r")) :]  # The next piece may start with its `\n`.
        room.spend(utf8.write(_with_plain_line_ends(piece.removesuffix(unended))))
    utf8.write(_with_plain_line_ends(unended))
    data = utf8.getvalue()
    if data.count(0, 0, 4096) > 8:  # A piece of UTF-16 was appended to other text.
        raise InvalidError(_NOT_TEXT)
    return data.replace(b"\0", b" ")


def _with_plain_line_ends(utf8: bytes) -> bytes:
    """Text mode on Windows turns a `\\r\\n` that a program wrote into `\\r\\r\\n`."""
    if not re.search(rb"\r(?!\n)", utf8):
        return utf8.replace(b"\r", b"")
    return utf8.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _as_utf8(data: bytes) -> Iterator[bytes]:
    """The text in pieces, since one emoji makes a whole Python string take four bytes a character."""
    pieces = (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))
    if data.isascii() and b"\0" not in data:
        return pieces
    import chardet  # It takes memory, and most files are ASCII.

    encoding = chardet.detect(data, max_bytes=MAX_UPLOAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InvalidError(_NOT_TEXT)
    return (text.replace("\ufeff", "").encode() for text in codecs.iterdecode(pieces, encoding, "replace"))
