"""OpenAI's usage of completions or embeddings: the dashboard's CSV export, and the Usage API's pages.

By the API reference, `input_tokens` includes cache reads and writes, and `input_cache_write_tokens`
includes every retention period.
"""

from breakeven.readers.traffic.tools import tool_format

FORMAT = tool_format(
    "openai-usage",
    "a usage export of OpenAI or Anthropic",
    ("num_model_requests", "start_time"),
    ("num_model_requests", "start_time_iso"),
    totals=True,
    has_whole_input=True,
    seller="openai",
)
