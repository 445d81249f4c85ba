"""OpenAI's completions usage: the dashboard's CSV export, and the Usage API's pages.

By the API reference, `input_tokens` includes cache reads and writes, and `input_cache_write_tokens`
includes every retention period.
"""

from collections.abc import Iterator
from typing import Any

from breakeven.readers.header import Header
from breakeven.readers.traffic.layout import Layout


def layout(header: Header) -> Layout | None:
    count, input, output = map(header.find, ("num_model_requests", "input_tokens", "output_tokens"))
    time = header.find("start_time", "start_time_iso")
    if not (time and count and input and output):
        return None
    return Layout(
        format="openai-usage",
        time=time,
        end=header.find("end_time", "end_time_iso"),
        count=count,
        input=input,
        output=output,
        cache_read=header.find("input_cached_tokens"),
        cache_write=header.find("input_cache_write_tokens"),
    )


def rows(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A page or a bucket as the rows of the CSV export, in which an idle bucket has one. Else the record."""
    data = record.get("data")
    for bucket in data if isinstance(data, list) else [record]:
        if not isinstance(bucket, dict):
            continue
        results = bucket.get("results")
        if not isinstance(results, list):
            yield bucket
            continue
        period = {field: bucket.get(field) for field in ("start_time", "end_time")}
        for result in results or [{"num_model_requests": 0, "input_tokens": 0, "output_tokens": 0}]:
            if isinstance(result, dict):
                yield result | period
