"""Which lines of a month's invoice are the fleet's servers, and which days the invoice covers."""

from calendar import monthrange
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from breakeven.invoices.lines import InvoiceLine

LEAST_SHARE_OF_PRICE = Decimal("0.2")
"""Of the plan's price of a server-hour. A cluster's small CPU nodes cost less, and a spot server more."""

_USAGE = ("hours", "gpu_hours", "host", "usage")


@dataclass(frozen=True, kw_only=True)
class BilledMonth:
    """One calendar month of a deployment's invoice, in the plan's currency."""

    start: date
    lines: Sequence[InvoiceLine]
    servers: Sequence[InvoiceLine]
    others: Sequence[InvoiceLine]
    """All but the servers and the unused commitments."""
    server_hours: Decimal
    covered_days: range

    @classmethod
    def of(
        cls, lines: Sequence[InvoiceLine], price: Decimal, gpus: int, server_skus: Sequence[str] | None
    ) -> "BilledMonth":
        """`price` is the plan's for a server-hour, and `gpus` those of one of its servers."""
        if server_skus:
            named = {sku.casefold() for sku in server_skus}
            is_server = [line.sku.casefold() in named and line.meter in _USAGE for line in lines]
        else:
            is_server = _look_like_servers(lines, price, gpus)
        servers = [line for line, chosen in zip(lines, is_server, strict=True) if chosen]
        rest = (line for line, chosen in zip(lines, is_server, strict=True) if not chosen)
        return cls(
            start=lines[0].month_start,
            lines=lines,
            servers=servers,
            others=[line for line in rest if line.meter != "unused_commitment"],
            server_hours=_server_hours(servers, gpus),
            covered_days=covered_days(lines),
        )


def _look_like_servers(lines: Sequence[InvoiceLine], price: Decimal, gpus: int) -> list[bool]:
    """A SKU is judged by its whole month, so that a day of free hours still counts among the servers."""
    timed: dict[str, list[InvoiceLine]] = defaultdict(list)
    for line in filter(_is_timed_compute, lines):
        timed[line.sku].append(line)
    skus = set()
    for sku, its_lines in timed.items():
        # A correction may change the cost alone, so it tells the rate only if nothing else does.
        telling = [line for line in its_lines if not line.is_correction] or its_lines
        hours = _server_hours(telling, gpus)
        if hours and cost_of(telling) / hours >= price * LEAST_SHARE_OF_PRICE:
            skus.add(sku)
    is_billed_in_parts = any(line.meter == "gpu_hours" for sku in skus for line in timed[sku])
    return [
        is_billed_in_parts if line.meter == "host" else _is_timed_compute(line) and line.sku in skus
        for line in lines
    ]


def _server_hours(lines: Sequence[InvoiceLine], gpus: int) -> Decimal:
    return sum((line.hours / (gpus if line.meter == "gpu_hours" else 1) for line in lines), Decimal(0))


def by_month(lines: Iterable[InvoiceLine]) -> dict[date, list[InvoiceLine]]:
    """In order, under each month's first day."""
    months = defaultdict(list)
    for line in lines:
        months[line.month_start].append(line)
    return dict(sorted(months.items()))


def covered_days(lines: Sequence[InvoiceLine]) -> range:
    """The days of one month that its exports cover, whether or not the deployment ran on each.

    A correction covers no day. A row for a whole month's storage can come before the month is over, so
    beside rows in hours it counts only for its first day.
    """
    used = [line for line in lines if line.meter in _USAGE and not line.is_correction]
    if not used:
        return range(0)
    timed = [line for line in used if line.meter != "usage"]
    days = [line.day for line in used] + [line.last_day for line in timed or used]
    for line in used:
        # A charge that is billed a period late says nothing of how much of its own month was exported.
        if line.export_first_day <= line.day <= line.export_last_day:
            days += line.export_first_day, line.export_last_day
    start = used[0].month_start
    end = start.replace(day=_days_in_month(start))
    return range(max(min(days), start).day, min(max(days), end).day + 1)


def is_whole_month(lines: Sequence[InvoiceLine]) -> bool:
    return len(covered_days(lines)) == _days_in_month(lines[0].day)


def _days_in_month(day: date) -> int:
    return monthrange(day.year, day.month)[1]


def cost_of(lines: Sequence[InvoiceLine]) -> Decimal:
    return sum((line.cost for line in lines), Decimal(0))


def _is_timed_compute(line: InvoiceLine) -> bool:
    return line.is_compute and line.meter in ("hours", "gpu_hours")
