"""The service's replies as sentences and tables."""

import textwrap
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from breakeven.cli.client import printable

Json = dict[str, Any]

_MOST_ROWS = 25
_PIPED_WIDTH = 200
_wrap = textwrap.TextWrapper(100, "  ", "    ", break_on_hyphens=False).fill


def _say(text: str = "") -> None:
    click.echo(printable(text))


def _table(headers: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    columns = [
        Column(header, justify="left" if i < text_columns else "right", overflow="fold")
        for i, header in enumerate(headers)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(Text("-" if cell is None else printable(str(cell))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    console.print()
    console.print(table)


def _figure(number: Decimal | int | None) -> str | None:
    """Three significant digits, or all the whole ones."""
    if number is None:
        return None
    return f"{number:,.{max(0, 2 - Decimal(number).adjusted()) if number else 0}f}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _section(title: str, lines: Sequence[str]) -> None:
    if lines:
        _say()
        _say(f"{title}:")
    for line in lines[:_MOST_ROWS]:
        click.echo(_wrap(printable(line)))
    if len(lines) > _MOST_ROWS:
        _say(f"  and {len(lines) - _MOST_ROWS:,} more: see --json")


def _notices(title: str, notices: Sequence[Json]) -> None:
    _section(title, [f"{notice['detail']} [{notice['code']}]" for notice in notices])


def _plain(value: object) -> str:
    return "none" if value is None else f"{float(value):g}" if isinstance(value, Decimal) else str(value)


def _small_print(answer: Json) -> None:
    _notices("Warnings", answer["warnings"])
    assumed = [f"{a['field']}={_plain(a['value'])}" for a in answer["assumptions"]]
    _section("Assumed", [", ".join(assumed)] if assumed else [])


def imported(outcome: Json, collection: str) -> None:
    items = outcome["items"]
    done = "Read" if items[0]["version"] is None else "Imported"
    _say(f"{done} {_count(len(items), 'record')} for {collection} ({outcome['format']}).")
    _table(["Id", "Holds", "Version"], [(i["id"], _holds(i), i["version"]) for i in items[:_MOST_ROWS]], 2)
    if len(items) > _MOST_ROWS:
        _say(f"and {len(items) - _MOST_ROWS:,} more: see --json")
    _section("Skipped", [f"{row['where']}: {row['reason']}" for row in outcome["skipped"]])
    _notices(
        "Warnings",
        [*outcome["warnings"], *(w for i in items for w in (i.get("fit") or {}).get("warnings", ()))],
    )


def _holds(item: Json) -> str:
    if "curve" in item:
        return f"{_count(len(item['curve']['points']), 'point')}, {item['batching']} batching"
    if "billing" in item:
        price = f"{item['price_per_hour']} an hour" if "price_per_hour" in item else item["purchase_price"]
        return f"{_count(item['gpus'], 'GPU')}, {item['billing']}, {item['currency']} {price}"
    if "input_per_million" in item:
        return (
            f"{item['currency']} {item['input_per_million']} in, {item['output_per_million']} out, a million"
        )
    if "parameters" in item:
        return f"{item['parameters']:,} parameters, {item['kv_bytes_per_token']:,} KV bytes a token"
    lengths = f"{_figure(item['input_tokens'])} tokens in, {_figure(item['output_tokens'])} out"
    if item["requests_per_s"] is None:
        return f"{_figure(item['requests_per_month'])} requests a month, {lengths}"
    return f"{_figure(item['requests_per_s'])} requests/s, {lengths}"


def recommendation(answer: Json) -> None:
    best = answer["recommended"]
    if best is None:
        _say("No batch size works.")
    else:
        fleet = _count(best["replicas"], "replica")
        grounds = f"limited by {best['limited_by']}; {best['basis']}"
        _say(f"Run batch size {best['batch_size']} on {fleet} ({grounds}).")
        if best["cost_per_1k_requests"] is not None:
            _say(f"That is {best['currency']} {_figure(best['cost_per_1k_requests'])} a thousand requests.")
    if answer["engine_flags"]:
        _say(f"vLLM flags: {answer['engine_flags']['vllm']}")
    _notices("Why", answer["reasons"])
    if answer["candidates"]:
        headers = [
            "Batch",
            "Replicas",
            "Tokens/s",
            "p95 TTFT ms",
            "p95 TPOT ms",
            "p95 total ms",
            "Cost/1k",
            "SLO",
        ]
        _table(headers, [_candidate(candidate, best) for candidate in answer["candidates"]], 0)
    _small_print(answer)


def _candidate(candidate: Json, best: Json | None) -> list[object]:
    chosen = best is not None and candidate["batch_size"] == best["batch_size"]
    verdict = {True: "met", False: "missed", None: None}[candidate["meets_slo"]]
    return [
        f"{'> ' if chosen else ''}{candidate['batch_size']}",
        candidate["replicas"],
        _figure(candidate["output_tokens_per_s"]),
        *(
            candidate[spread] and _figure(candidate[spread]["p95"])
            for spread in ("ttft_ms", "tpot_ms", "latency_ms")
        ),
        _figure(candidate["cost_per_1k_requests"]),
        verdict if candidate["stable"] else "overloaded",
    ]


def comparison(answer: Json) -> None:
    options = sorted(
        answer["options"], key=lambda option: (option["monthly_cost"] is None, option["monthly_cost"])
    )
    if answer["cheapest"] is None:
        _say("No option can serve this traffic.")
    else:
        [cost] = [option["monthly_cost"] for option in options if option["name"] == answer["cheapest"]]
        monthly = f"{answer['currency']} {cost:,.2f} a month"
        _say(f"Cheapest on {answer['as_of']}: {answer['cheapest']}, at {monthly}.")
    _table(["Option", "A month", "Per 1k", "Batch", "Replicas", "Servers", "SLO"], map(_option, options))
    _section("Cannot serve", [f"{o['name']}: {reason['detail']}" for o in options for reason in o["reasons"]])
    # Every pair is in --json. The cheapest host is the one to beat.
    host = next((o["name"] for o in options if o["kind"] == "hosted" and o["monthly_cost"] is not None), None)
    ranges = [
        f"{pair['self_hosted']}: {_ranges(pair)}" for pair in answer["break_even"] if pair["hosted"] == host
    ]
    _section(f"Cheaper than {host} at (requests/s; now {_figure(answer['requests_per_s'])})", ranges)
    paybacks = [p for p in (answer["horizon"] or {}).get("payback", ()) if p["hosted"] == host]
    months = [(p["self_hosted"], p["payback_month"]) for p in paybacks]
    _section(
        "Pays back", [f"{name}: {f'in month {m}' if m else 'not within the horizon'}" for name, m in months]
    )
    _small_print(answer)


def _option(option: Json) -> list[object]:
    cost = None if option["monthly_cost"] is None else f"{option['monthly_cost']:,.2f}"
    fleet = (option[field] for field in ("batch_size", "replicas", "servers"))
    return [option["name"], cost, _figure(option["cost_per_1k_requests"]), *fleet, option["slo_status"]]


def _ranges(pair: Json) -> str:
    def spell(interval: Json) -> str:
        start, end = _figure(interval["from_requests_per_s"]), _figure(interval["to_requests_per_s"])
        return f"{start} and up" if end is None else f"{start} to {end}"

    spelled = [spell(interval) for interval in pair["cheaper_at"]]
    if len(spelled) > 4:
        spelled[2:-1] = [f"{len(spelled) - 3} more ranges"]
    if pair["unresolved"]:
        spelled.append(f"too close to tell from {spell(pair['unresolved'])}")
    return ", ".join(spelled) or "never"


def scenario(saved: Json, url: str) -> None:
    comparison(saved["result"])
    _say()
    _say(f"Saved as {saved['id']}, version {saved['version']}.")
    _say(f"Its report, ready to print: {url}/report#scenario={saved['id']}")
