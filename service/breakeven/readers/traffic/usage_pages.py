"""The pages of providers' and gateways' usage APIs, as one record for each row of their tables."""

from collections.abc import Iterator

from breakeven.readers.files.records import Record

PAGE_FIELDS = frozenset(("data", "results", "usage", "breakdown"))
"""A record with none of these is no page."""


def rows_of(record: Record) -> Iterator[Record]:
    """A page or one of its periods as rows, with one for an idle period. Any other record is one row."""
    if isinstance(record.get("breakdown"), dict) and isinstance(record.get("metrics"), dict):
        yield from _litellm_day(record)
        return
    # The response to an embedding also has a list of `data`, but its `usage` is beside that.
    name = next((name for name in ("data", "results", "usage") if isinstance(record.get(name), list)), None)
    if name is None or isinstance(record.get("usage"), dict):
        yield record
        return
    period = {field: record[field] for field in _PERIOD_FIELDS if field in record}
    if period and not record[name]:
        yield period | next((zeros for field, zeros in _IDLE.items() if field in period), {})
    for each in record[name]:
        if isinstance(each, dict):
            yield from (row | period for row in rows_of(each))


_IDLE = {
    "start_time": {"num_model_requests": 0, "input_tokens": 0},  # OpenAI
    "starting_at": {"uncached_input_tokens": 0, "output_tokens": 0},  # Anthropic
}
_PERIOD_FIELDS = ("start_time", "end_time", "starting_at", "ending_at", "date")


def _litellm_day(day: Record) -> Iterator[Record]:
    """LiteLLM's daily activity splits a day by model, and a model by key. A key names its team."""
    for model, of_model in _split(day["metrics"], day["breakdown"].get("models")):
        for _, of_key in _split(of_model["metrics"], of_model.get("api_key_breakdown")):
            about = of_key.get("metadata")
            team = about.get("team_id") if isinstance(about, dict) else None
            yield of_key["metrics"] | {"date": day.get("date"), "model": model, "team_id": team}


def _split(metrics: Record, breakdown: object) -> list[tuple[str | None, Record]]:
    """The named parts of some metrics. What they do not cover is one more part, with no name."""
    named = breakdown.items() if isinstance(breakdown, dict) else ()
    parts: list[tuple[str | None, Record]] = [
        (name, part if isinstance(part.get("metrics"), dict) else {"metrics": part})
        for name, part in named
        if isinstance(part, dict)
    ]
    if not parts:
        return [(None, {"metrics": metrics})]
    rest = {
        name: max(_amount(metrics, name) - sum(_amount(part["metrics"], name) for _, part in parts), 0)
        for name in metrics
    }
    return [*parts, (None, {"metrics": rest})] if rest.get("prompt_tokens") else parts


def _amount(metrics: Record, name: str) -> float:
    value = metrics.get(name)
    return value if isinstance(value, int | float) and abs(value) < 1e21 else 0
