"""Any table of times and token counts, by the titles that people and gateways give its columns."""

from breakeven.readers.files.header import Header
from breakeven.readers.formats import Format, Need, Precedence
from breakeven.readers.traffic.layout import Layout
from breakeven.readers.traffic.titles import has_input_tokens, has_times, layout_of


def read(header: Header) -> Layout | None:
    return None if header.has("concurrency", "batch size") else layout_of(header)


FORMAT = Format(
    "table",
    "a table with the columns timestamp, input_tokens and output_tokens",
    read,
    Precedence.PLAIN_TABLE,
    [Need("the time", "timestamp", has_times), Need("the input tokens", "input_tokens", has_input_tokens)],
)
