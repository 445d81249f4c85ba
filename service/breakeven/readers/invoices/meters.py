"""What a row of an invoice charges for, from each cloud's spelling of units and SKUs."""

import re
from decimal import Decimal
from functools import lru_cache

from breakeven.invoices.lines import Meter

_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
# AWS writes Hours or Hrs. Azure writes Hours, 1 Hour, 10 Hours or Units/Hour. Google writes hour or seconds.
_TIME_UNIT = re.compile(
    r"(?:(?P<count>[0-9]{1,6})[ /]?)?(?:(?P<of>instance|vm|node|server|machine|gpu|unit)s?(?: per |[ /-]))?"
    r"(?P<time>h|hrs?|hours?|mins?|minutes?|s|secs?|seconds?)"
)
# Google Cloud's SKUs read "Nvidia H100 80GB GPU running in Americas" and "A3 Instance Ram running in
# Americas". Its machine families that start with A or G always come with GPUs.
_ONE_GPU = re.compile(r"\bgpu(?: slice\))? (?:running in|attached to)\b", re.IGNORECASE)
_GPU_HOST = re.compile(r"\b[ag][0-9]\w* (?:\w+ )?instance (?:core|ram) running in\b", re.IGNORECASE)

_COMPUTE_SERVICES = ("compute", "compute engine", "kubernetes engine")
"""FOCUS's category, and the services that stand for it in Google Cloud's export, which has no categories."""

Quantity = tuple[Decimal, str]
"""An amount and its unit."""


def is_compute(service: str) -> bool:
    return service.casefold() in _COMPUTE_SERVICES


def metered(description: str, consumed: Quantity, priced: Quantity) -> tuple[Meter, Decimal]:
    """The meter of a row of usage, and its hours: those consumed, or those priced if it gives no others."""
    if _GPU_HOST.search(description):
        return "host", Decimal(0)
    times = [(amount, *unit) for amount, name in (consumed, priced) if (unit := _time_unit(name))]
    if not times:
        return "usage", Decimal(0)
    amount, seconds, counts_gpus = next((time for time in times if time[0]), times[0])
    return "gpu_hours" if counts_gpus or _ONE_GPU.search(description) else "hours", amount * seconds / 3600


@lru_cache(maxsize=256)
def _time_unit(name: str) -> tuple[int, bool] | None:
    """The seconds in one such unit, and whether it counts single GPUs."""
    if found := _TIME_UNIT.fullmatch(name.casefold()):
        return int(found["count"] or 1) * _SECONDS_IN[found["time"][0]], found["of"] == "gpu"
    return None
