"""Brings what an earlier release stored up to today's shape. No other code knows of those releases.

For a scenario, there is one function for each `schema_version`, which gives the next. An upgrade only adds
fields: a saved result keeps its figures, its titles and its warnings. Of the other records only accelerators
need one, since each field that the rest lack has a default.
"""

from collections.abc import Iterator
from decimal import Decimal, localcontext
from typing import Any

import msgspec

from breakeven.capacity.profile import Accelerator
from breakeven.capacity.workload import Workload
from breakeven.catalog.collections import ACCELERATORS, HARDWARE_PRICES, HOSTED_PRICES, WORKLOADS
from breakeven.catalog.starter import starter_records
from breakeven.cost.billing.money import EXACT, cents, shown, to_decimal
from breakeven.cost.comparison import Comparison
from breakeven.cost.option import WorkloadMix
from breakeven.planning.names import workload_names
from breakeven.planning.summaries import workload_totals
from breakeven.planning.verdict import UNDECIDED, verdict_on

_Json = dict[str, Any]

_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode


class _Saved:
    """A scenario's JSON, with the rows of the workloads and the prices that its result rested on."""

    def __init__(self, body: str, rows_used: str) -> None:
        self.scenario: _Json = _decode(body)
        self.request: _Json = self.scenario["request"]
        self.result: _Json = self.scenario["result"]
        self._rows: dict[str, dict[str, _Json]] = _decode(rows_used)
        self.verdict: _Json = {}
        """The fields of the verdict that the result's figures are too few to give."""

    def workloads(self) -> Iterator[_Json]:
        pinned = {p["id"]: p["version"] for p in self.scenario["pins"] if p["collection"] == WORKLOADS.name}
        for given in self.request["workloads"]:
            if isinstance(given, str):
                row = self._rows[WORKLOADS.name][given if "@" in given else f"{given}@{pinned[given]}"]
                yield row["body"] | {"id": row["id"]}
            else:
                yield given

    def options(self) -> Iterator[tuple[_Json, _Json]]:
        """Each option, with what the request said of it. Of each kind, those that it listed come first."""
        asked = {kind: iter(self.request[kind]) for kind in ("self_hosted", "hosted")}
        for option in self.result["options"]:
            yield option, next(asked[option["kind"]], {})

    def price(self, option: _Json, asked: _Json, *, of_the_peak: bool = False) -> _Json:
        """It is empty for an option that has no single price, such as today's bill."""
        label = option.get("peak_price" if of_the_peak else "price")
        is_hosted = option["kind"] == "hosted"
        given = asked.get("price" if is_hosted else "peak_hardware" if of_the_peak else "hardware")
        if isinstance(given, dict):
            return given
        rows = self._rows[(HOSTED_PRICES if is_hosted else HARDWARE_PRICES).name] or {}
        return rows.get(label or "", {})


def upgraded_accelerator(old: Accelerator, record_id: str, schema_version: int) -> Accelerator:
    """Up to release 0.2.0, the error of estimates went by an accelerator's id, and was not on its record.

    Profiles and scenarios pin old versions, so those take the factor and the band of today's starter record.
    """
    if schema_version > 2:
        return old
    for starter in starter_records()[ACCELERATORS.name]:
        if starter.id == record_id and isinstance(starter, Accelerator):
            return msgspec.structs.replace(
                old, time_factor=starter.time_factor, relative_error=starter.relative_error
            )
    return old


def upgraded_scenario(body: str, schema_version: int, rows_used: str) -> bytes:
    """`rows_used` is JSON too: by collection, and then by `id@version`."""
    saved = _Saved(body, rows_used)
    with localcontext(EXACT):
        for upgrade in _UPGRADES[schema_version - 1 :]:
            upgrade(saved)
    return _encode(saved.scenario)


def _from_1(saved: _Saved) -> None:
    """Release 0.1.0 had no titles, totals of the workloads, shares of capacity, list prices or units."""
    result = saved.result
    workloads = msgspec.json.decode(_encode(list(saved.workloads())), type=tuple[Workload, ...])
    totals = workload_totals(WorkloadMix(workloads, workload_names(workloads), result["as_of"]))
    result["workloads"] = totals
    million_tokens = to_decimal(sum(each.input_tokens + each.output_tokens for each in totals) / 1e6)
    discounts = {option["name"]: asked.get("discount") for option, asked in saved.options()}
    for option in result["options"]:
        option["title"] = option["name"]
        if option["monthly_cost"] is not None:
            option["cost_per_million_tokens"] = shown(option["monthly_cost"] / million_tokens)
        _add_capacity_shares(option, {each.name: each.requests for each in totals})
        for line in option["lines"]:
            seller = option["overflow_to"] if line["code"].startswith("overflow_") else option["name"]
            line["discount"] = discount = discounts[seller] or None
            line["list_price"] = shown(Decimal(line["unit_price"]) / (1 - (discount or 0) or 1))
    units = {
        (option["name"], line["code"]): line["unit"]
        for option in result["options"]
        for line in option["lines"]
    }
    for change in saved.scenario["changes"]:
        if change["code"] == "unit_price":
            change["unit"] = units.get((change["option"], change["line"]))
    # It tested the sensitivity of the first month only, and had no ranges of cost to tell a close call by.
    if result["horizon"]:
        saved.verdict["sensitive_to"] = None
    if any(warning["code"] == "too_close_to_call" for warning in result["warnings"]):
        saved.verdict["confidence"] = "close"


def _add_capacity_shares(option: _Json, requests: dict[str, float]) -> None:
    """Each pool served one workload at a constant safe rate.

    So the fleet's utilization divides in proportion to requests × (1 − overflow share) / safe rate.
    """
    loads = [
        requests[pool["workload"]] * float(max(1 - pool["overflow_share"], 0) / pool["safe_requests_per_s"])
        for pool in option["pools"]
    ]
    for pool, load in zip(option["pools"], loads, strict=True):
        pool["capacity_share"] = float(option["fleet_utilization"] or 0) * load / (sum(loads) or 1)


def _from_2(saved: _Saved) -> None:
    """Release 0.2.0 had no verdict, commitments or counts of GPUs. Its pools' latencies stay unknown."""
    result = saved.result
    for option, asked in saved.options():
        if option["monthly_cost"] is None:
            continue
        price = saved.price(option, asked)
        option["commitment"] = _commitment(
            option, price, result["exchange_rates"].get(price.get("currency"), 1)
        )
        if option["servers"] is not None:
            peak = saved.price(option, asked, of_the_peak=True)
            rented = option["servers"] - option["base_servers"] if peak else 0
            option["gpus"] = (option["servers"] - rented) * price["gpus"] + rented * peak.get("gpus", 0)

    workloads, overrides = list(saved.workloads()), saved.request.get("workload_overrides") or {}
    sets_the_volume = any(map(overrides.get, ("requests_per_s", "requests_per_month", "total_requests")))
    is_job = bool((overrides if sets_the_volume else workloads[0]).get("total_requests"))
    answer = msgspec.json.decode(_encode(result | {"verdict": UNDECIDED}), type=Comparison)
    verdict = verdict_on(answer, [each.get("name") for each in workloads], is_job=is_job)
    result["verdict"] = msgspec.structs.replace(verdict, **saved.verdict)


def _commitment(option: _Json, price: _Json, exchange_rate: Decimal) -> Decimal:
    """What was paid ahead for the servers that it keeps, and the month's rent over the whole term."""
    if option["billing"] in ("reserved", "owned"):
        months, rent_code = price.get("term_months") or 1, "server_hours"
    else:
        months, rent_code = (price.get("provisioned") or {}).get("term_months") or 0, "provisioned_units"
    rent = sum(line["amount"] for line in option["lines"] if line["code"] == rent_code)
    servers = option["servers"] if option.get("base_servers") is None else option["base_servers"]
    prepaid = price.get("purchase_price") or price.get("upfront_price") or 0
    return cents(rent * months + prepaid * exchange_rate * (servers or 0))


_UPGRADES = _from_1, _from_2
"""In order of the `schema_version` that each starts from."""
