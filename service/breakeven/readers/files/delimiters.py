"""The choice of a text table's delimiter."""

import re

from breakeven.readers.files.sheets import MAX_TYPED_COLUMNS, TOP_ROWS, Grid, RowBlock, text_sheet
from breakeven.readers.files.terminal import as_shown

_DELIMITERS = ",;\t|"
_SAMPLE_BYTES = 2**17
_MAX_SPACED_BYTES = 2**16
_MAX_BOXED_BYTES = 2**20
_BOX_SIDE = re.compile("(?m)^ *(?:│|┃|║)[^\n]{1,1000}\n *(?:┡|├|╞|╠|┣)".encode())  # a header in a drawn box
_KEY_AND_VALUE = re.compile(r'[-* \t]{0,9}"?([^:="]{1,80})"?(?::[ \t]| = )(.{1,200})')
_SEP_LINE = re.compile(rb'\s*+"?sep=([,;\t|])"?[,;\t ]*\n', re.IGNORECASE)


def split_text(utf8: bytes, prefix: str) -> list[Grid]:
    """The ways to split a text into cells, the likeliest first."""
    if declared := _SEP_LINE.match(utf8):
        return [text_sheet(utf8, prefix, declared[1].decode(), declared.end())]
    if len(utf8) <= _MAX_BOXED_BYTES and _BOX_SIDE.search(shown := as_shown(utf8)):
        # The other lines of a terminal's log may hold more commas, and quotes that never close.
        text = re.sub("[│┃║]", "|", re.sub("[─━┄-═╒-╿]", "-", shown.decode()))
        return [Grid(prefix, "|", [RowBlock(text=text.removesuffix("\n") + "\n", delimiter="|")].__iter__)]
    lines = re.sub(rb'"[^"]*"', b"", utf8[:_SAMPLE_BYTES]).split(b"\n")[:TOP_ROWS]

    def likelihood(delimiter: str) -> tuple[int, bool]:
        """Count the lines that hold it. A comma loses a tie, since it may be inside numbers."""
        return sum(delimiter.encode() in line for line in lines), delimiter != ","

    found = [delimiter for delimiter in _DELIMITERS if likelihood(delimiter)[0]] or [","]
    sheets = [text_sheet(utf8, prefix, each, 0) for each in sorted(found, key=likelihood, reverse=True)]
    return sheets + _split_at_spaces(utf8, prefix) + _split_at_colons(utf8, prefix)


def _split_at_spaces(utf8: bytes, prefix: str) -> list[Grid]:
    """A table as a terminal prints it. An empty cell would shift the rest, so all rows must be as wide."""
    if len(utf8) > _MAX_SPACED_BYTES or re.search(rb"[\t|;]|[^0-9],[^ ]|,[^0-9 ]", utf8):
        return []
    for gap in "  +", " +":
        rows = [re.split(gap, line.strip()) for line in utf8.decode().split("\n")]
        widths = {len(cells) for cells in rows} - {1}
        if len(widths) == 1 and max(widths) <= MAX_TYPED_COLUMNS:
            return [Grid(prefix, "|", [RowBlock(lines=list(enumerate(rows, 1)))].__iter__)]
    return []


def _split_at_colons(utf8: bytes, prefix: str) -> list[Grid]:
    """The lines of a short text that read `key: value`."""
    lines = as_shown(utf8).decode().split("\n") if len(utf8) <= _MAX_SPACED_BYTES else []
    pairs = ((number, _KEY_AND_VALUE.fullmatch(line)) for number, line in enumerate(lines, 1))
    rows = [(number, [pair[1], pair[2].strip(' ,"')]) for number, pair in pairs if pair]
    return [Grid(prefix, ",", [RowBlock(lines=rows)].__iter__)] if len(rows) > 2 else []
