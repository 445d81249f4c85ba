"""Mooncake traces, from github.com/kvcache-ai/Mooncake. Times are milliseconds from the start.

`hash_ids` tell which prefixes a cache could have held, not what one did, so no tokens count as cached.
"""

from breakeven.readers.header import Header
from breakeven.readers.traffic.layout import Layout


def layout(header: Header) -> Layout | None:
    time, input, output = map(header.find, ("timestamp", "input_length", "output_length"))
    if not (time and input and output and header.has("hash_ids")):
        return None
    return Layout(format="mooncake", time=time, input=input, output=output, time_unit="ms")
