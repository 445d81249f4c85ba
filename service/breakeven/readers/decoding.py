"""From the bytes that were sent to clean UTF-8."""

import codecs
import gzip
import io
import re
import zlib

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.allowance import Allowance

_PIECE_BYTES = 2**20
_MAX_GZIP_MEMBERS = 100_000
_GZIP = b"\x1f\x8b\x08"
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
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
    if not data.isascii() or b"\0" in data:
        data = _transcode(data, _encoding(data), room).replace(codecs.BOM_UTF8, b"")
    else:
        room.spend(len(data))
    if b"\0" in data:
        if data.count(0, 0, 4096) > 8:
            raise InvalidError("the file is not text in one encoding: save it as UTF-8")
        data = data.replace(b"\0", b" ")
    if b"\r" in data and not re.search(rb"\r[^\n]", data):
        data = data.replace(b"\r", b"")
    elif b"\r" in data:
        # Text mode on Windows turns a \r\n that a program wrote into \r\r\n.
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def _encoding(data: bytes) -> str:
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            return encoding
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    # A log cut inside a character is still UTF-8; text in cp1252 almost never holds a valid sequence.
    valid = invalid = 0
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    for start in range(0, len(data), _PIECE_BYTES):
        text = decoder.decode(data[start : start + _PIECE_BYTES], final=start + _PIECE_BYTES >= len(data))
        damaged = text.count("\ufffd")
        invalid += damaged
        valid += len(text) - len(text.encode("ascii", "ignore")) - damaged
    return "utf-8" if valid >= invalid - data.count("\ufffd".encode()) else "cp1252"


def _transcode(data: bytes, encoding: str, room: Allowance) -> bytes:
    """In pieces, since one wide character makes a whole Python string four bytes a character."""
    pieces = (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))
    result = io.BytesIO()
    for text in codecs.iterdecode(pieces, encoding, "replace"):
        room.spend(result.write(text.encode()))
    return result.getvalue()
