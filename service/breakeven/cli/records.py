"""A record of the catalog, in a few words.

It is read as plain JSON, because the records' classes bring in NumPy and SciPy, which take longer to load
than all the rest of a command.
"""

from typing import Any

from breakeven.wording import count, figure

JsonRecord = dict[str, Any]


def holds(item: JsonRecord) -> str | None:
    match item:
        case {"curve": {"type": "measured", "points": points}, "batching": batching}:
            return f"{count(len(points), 'point')}, {batching} batching"
        case {"curve": {"type": kind}, "batching": batching}:
            return f"{kind}, {batching} batching"
        case {"memory_gib": memory_gib}:
            return f"{figure(memory_gib)} GiB"
        case {"batch_size": batch_size, "selector": selector}:
            return ", ".join(filter(None, [f"batch size {batch_size}", selector]))
        case {"result": {"options": options, "as_of": as_of}}:
            return f"{count(len(options), 'option')}, priced on {as_of}"
        case {"billing": "owned", "gpus": gpus, "currency": currency, "purchase_price": price}:
            return f"{count(gpus, 'GPU')}, owned, {currency} {price}"
        case {"billing": billing, "gpus": gpus, "currency": currency, "price_per_hour": price}:
            return f"{count(gpus, 'GPU')}, {billing}, {currency} {price} an hour"
        case {"currency": currency, "input_per_million": input_rate, "output_per_million": output_rate}:
            return f"{currency} {input_rate} in, {output_rate} out, a million"
        case {"parameters": parameters, "kv_bytes_per_token": kv_bytes}:
            return f"{parameters:,} parameters, {kv_bytes:,} KV bytes a token"
        case {"input_tokens": input_tokens, "output_tokens": output_tokens}:
            return f"{_volume(item)}, {figure(input_tokens)} tokens in, {figure(output_tokens)} out"
    return None


def _volume(workload: JsonRecord) -> str:
    if workload["total_requests"] is not None:
        return f"a job of {figure(workload['total_requests'])} requests"
    if workload["requests_per_s"] is None:
        return f"{figure(workload['requests_per_month'])} requests a month"
    return f"{figure(workload['requests_per_s'])} requests/s"
