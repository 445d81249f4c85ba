"""Warnings about rented servers whose prices were probably quoted in another unit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise

from breakeven.cost.billing.prices import OnDemandHardware, Quote, ReservedHardware, SpotHardware
from breakeven.values import HOURS_PER_MONTH

ABOUT_A_DOLLAR = ("USD", "EUR", "GBP", "CHF")
"""The currencies in which a price can be held against a usual range in dollars."""

# List prices of data-centre GPUs have stayed inside this range, in USD per GPU-hour.
_USUAL_USD = (Decimal("0.05"), Decimal(40))
# Twice the GPUs cost about twice as much. Growth this small is a price per GPU, with a dearer host.
_FLAT_GROWTH = Decimal("1.1")

_Rented = OnDemandHardware | SpotHardware | ReservedHardware


def unusual_prices(prices: Sequence[tuple[str, Quote]]) -> Iterator[tuple[str, str]]:
    """The place of each doubtful price, with the doubt and its cure."""
    servers = [(where, each) for where, each in prices if isinstance(each, _Rented) and each.price_per_hour]
    for where, server in servers:
        if server.currency in ABOUT_A_DOLLAR and not _is_usual(server.price_per_hour / server.gpus):
            yield where, _out_of_range(server)
    yield from _flat_across_sizes(servers)


def _is_usual(per_gpu_hour: Decimal) -> bool:
    return _USUAL_USD[0] <= per_gpu_hour <= _USUAL_USD[1]


def _out_of_range(server: _Rented) -> str:
    detail = "The price per GPU-hour is far from any list price: check its unit."
    if isinstance(server, ReservedHardware) and server.term_months:
        hourly = server.price_per_hour / (server.term_months * HOURS_PER_MONTH)
        if _is_usual(hourly / server.gpus):
            detail += (
                f' Azure labels the price of a whole term "1 Hour". Read so, this one is {hourly:,.2f} an '
                'hour: write "term" as its unit.'
            )
    return detail


def _flat_across_sizes(servers: Sequence[tuple[str, _Rented]]) -> Iterator[tuple[str, str]]:
    """Compare the cheapest server of each size, among those of one GPU, seller, place, day and terms."""
    alike: dict[object, dict[int, tuple[Decimal, str]]] = defaultdict(dict)
    for where, server in servers:
        gpu = (server.gpu_name or "").casefold() or server.accelerator
        if gpu and not getattr(server, "upfront_price", 0):
            terms = server.billing, getattr(server, "term_months", None), server.currency, server.valid_from
            sizes, offer = alike[gpu, server.provider, server.region, terms], (server.price_per_hour, where)
            sizes[server.gpus] = min(sizes.get(server.gpus, offer), offer)
    for sizes in alike.values():
        for (few, (low, _)), (many, (high, where)) in pairwise(sorted(sizes.items())):
            if many >= 2 * few and high <= low * _FLAT_GROWTH:
                detail = (
                    "A server costs about as much as one with half its GPUs or fewer, so the prices may be "
                    "per GPU. If so, give the whole server's price, or say that prices are per GPU."
                )
                yield where, detail
