"""Mooncake traces, from github.com/kvcache-ai/Mooncake. Times are milliseconds from the start.

`hash_ids` tell which prefixes a cache could have held, not what one did, so no tokens count as cached.
"""

from breakeven.readers.traffic.tools import tool_format

FORMAT = tool_format(
    "mooncake", "a Mooncake trace", ("timestamp", "input_length", "output_length", "hash_ids"), time_unit="ms"
)
