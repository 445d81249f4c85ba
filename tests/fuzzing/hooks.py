"""Steers most valid cases past the service's refusals and into its computations.

A schema cannot say "exactly one of", or which ids exist, so nearly every generated body would end in a
422. This mends those rules alone, and leaves the generated numbers as extreme as they came.
"""

import math
import zlib
from datetime import UTC, datetime, timedelta

import schemathesis

from breakeven.api.routes import examples
from tests.fuzzing.run import SCENARIO

_STARTER = {name: f"{record_id}@1" for name, record_id in examples.STARTER_IDS.items()}
_REFERENCES = {
    "profile": _STARTER["profiles"],
    "hardware": _STARTER["hardware-prices"],
    "price": _STARTER["hosted-prices"],
    "workload": _STARTER["workloads"],
    "workloads": _STARTER["workloads"],
    "model": _STARTER["models"],
    "accelerator": _STARTER["accelerators"],
    "accelerators": _STARTER["accelerators"],
    "current_price": _STARTER["hosted-prices"],
    "instead_of": _STARTER["hosted-prices"],
    "peak_hardware": _STARTER["hardware-prices"],
}
_LEFT_TO_DEFAULT = {"as_of", "valid_to", "currency", "trace", "overflow_to", "name", "active_parameters"}
_LEFT_TO_DEFAULT |= {"unquantized_parameters", "serves", "starts_in_month", "records"}
_LEFT_TO_DEFAULT |= {"selector", "plan", "invoice"}
_FREE_TEXT_PARAMETERS = "from", "to", "target", "prometheus_url"
_NOT_FOR_A_JOB = "requests_per_s", "requests_per_month", "kind", "hourly_shape", "peak_factor"
_TRENDS = "traffic_growth_per_year", "hosted_price_change_per_year", "hardware_price_change_per_year"
_PARTS_OF_WHOLES = [
    ("cache_read", "input"),
    ("cache_write", "input"),
    ("reasoning", "output"),
    ("cache_write_1h", "cache_write"),
    ("shared_prefix", "cache_read"),
]


@schemathesis.hook
def before_load_schema(context, raw_schema):
    """The contract allows for an open service. This one has a key, so hold it to asking for one."""
    for methods in raw_schema["paths"].values():
        for operation in methods.values():
            operation["security"] = [scheme for scheme in operation["security"] if scheme]


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.meta is None or not case.meta.generation.mode.is_positive:
        return
    if zlib.crc32(repr((case.path_parameters, case.query, case.body)).encode()) % 5 == 0:
        return
    path = case.operation.path
    for condition in "If-Match", "If-None-Match":
        (case.headers or {}).pop(condition, None)
    if path.startswith("/v1/reports/") and "scenario" in (case.query or ()):
        case.query["scenario"] = f"{SCENARIO}@1"
    elif path.startswith("/v1/reports/") and "deployment" in (case.query or ()):
        case.query["deployment"] = f"{SCENARIO}@1"
    elif path.endswith("/reprice") and case.meta.phase.name != "stateful":
        case.path_parameters["id"] = SCENARIO
    elif path.startswith("/v1/deployments/{id}/") and case.meta.phase.name != "stateful":
        case.path_parameters["id"] = SCENARIO
        case.query = {k: v for k, v in (case.query or {}).items() if k not in _FREE_TEXT_PARAMETERS}
    elif path.startswith("/v1/imports/") and case.media_type == "application/octet-stream":
        case.body = examples.FILES[path.rpartition("/")[2]].encode()
        case.query = {name: _REFERENCES.get(name, value) for name, value in (case.query or {}).items()}
        if case.query.get("sync"):
            case.query.setdefault("source", "fuzzed")
    if case.media_type == "application/json" and isinstance(case.body, dict):
        case.body = _mend(case.body)


def _mend(value, field=None):
    if isinstance(value, str):
        return _REFERENCES.get(field, value)
    if isinstance(value, list):
        return [_mend(item, field) for item in value]
    if not isinstance(value, dict) or field in (
        "fit",
        "result",
        "pins",
        "changes",
        "causes",
        "exchange_rates",
    ):
        return value
    value = {k: _mend(v, k) for k, v in value.items() if v is not None and k not in _LEFT_TO_DEFAULT}
    is_bare_workload = field is None and "input_tokens" in value and "profile" not in value
    if is_bare_workload or field in ("workload", "workloads"):
        _mend_workload(value)
    if mend := _MENDERS.get(field):
        mend(value)
    _mend_dependent_fields(value)
    if "workloads" in value:
        _mend_comparison(value)
    if "windows" in value:
        _mend_observations(value)
    if field is None and "batch_size" in value:
        _mend_simulation(value)
    return value


def _mend_dependent_fields(value):
    if "sliding_kv_bytes_per_token" in value:
        value.setdefault("sliding_window", 128)
    if "upfront_price" in value:
        value.setdefault("term_months", 12)
    if value.keys() >= {"resale_value", "purchase_price"}:
        value["resale_value"] = min(value["resale_value"], value["purchase_price"])
    if "prefill_gpus" in value:
        value["topology"] = "disaggregated"
        value["gpus"] = max(2, value.get("gpus", 1))
        value["prefill_gpus"] = min(value["prefill_gpus"], value["gpus"] - 1)
    for rising in ("low", "high"), ("p50", "p90", "p95", "p99"):
        names = [name for name in rising if name in value]
        value.update(zip(names, sorted(value[name] for name in names), strict=True))


def _mend_workload(workload):
    if "total_requests" in workload:
        for name in _NOT_FOR_A_JOB:
            workload.pop(name, None)
        workload["deadline_hours"] = min(workload.get("deadline_hours", 24), 730)
    elif "requests_per_month" in workload:
        workload.pop("requests_per_s", None)
    else:
        workload.setdefault("requests_per_s", 1)
    for part, whole in _PARTS_OF_WHOLES:
        workload[f"{part}_tokens"] = min(workload.get(f"{part}_tokens", 0), workload[f"{whole}_tokens"] / 2)
    for mean in "input_tokens", "output_tokens":
        if f"max_{mean}" in workload:
            workload[f"max_{mean}"] = max(workload[f"max_{mean}"], math.ceil(workload[mean]))
    if "hourly_shape" in workload:
        workload["hourly_shape"] = [1, *workload["hourly_shape"][:23]]


def _mend_overrides(overrides):
    """Keep those that fit any workload."""
    for name in overrides.keys() - {
        "arrival_cv",
        "input_tokens_cv",
        "output_tokens_cv",
        "think_time_s",
        "slo",
    }:
        del overrides[name]


def _mend_point(point):
    point.setdefault("concurrency", 1)
    point.setdefault("latency_ms", 1000 * max(1, point["output_tokens"]) ** 0.5)
    point["cache_read_tokens"] = min(point.get("cache_read_tokens", 0), point["input_tokens"])


def _mend_quote(quote):
    quote.pop("valid_from", None)
    quote.pop("accelerator", None)


def _mend_fleet(fleet):
    if fleet.get("scaling") == "overflow":
        del fleet["scaling"]
    if fleet.get("scaling") == "blend":
        fleet.setdefault("peak_hardware", _REFERENCES["peak_hardware"])
    else:
        fleet.pop("peak_hardware", None)
        fleet.pop("base_servers", None)


def _mend_host(host):
    if not (isinstance(host["price"], dict) and "provisioned" in host["price"]):
        host.pop("provisioning", None)


_MENDERS = {
    "workload_overrides": _mend_overrides,
    "points": _mend_point,
    "hardware": _mend_quote,
    "peak_hardware": _mend_quote,
    "price": _mend_quote,
    "current_price": _mend_quote,
    "instead_of": _mend_quote,
    "self_hosted": _mend_fleet,
    "hosted": _mend_host,
}


def _mend_comparison(request):
    if not (request.get("self_hosted") or request.get("hosted")):
        request["self_hosted"] = [{"profile": _REFERENCES["profile"], "hardware": _REFERENCES["hardware"]}]
        request["hosted"] = [{"price": _REFERENCES["price"]}]
    if any(trend in request.get("uncertainty", ()) for trend in _TRENDS):
        request.setdefault("horizon", {"months": 12})
    jobs = [each for each in request["workloads"] if isinstance(each, dict) and "total_requests" in each]
    if jobs:
        request["workloads"] = jobs[:1]


def _mend_observations(observations):
    """The windows get a day each in the recent past, where the status reads them."""
    observations.setdefault("slo", {})
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    for days_ago, window in enumerate(observations["windows"], 1):
        window["start"] = (today - timedelta(days_ago)).isoformat()
        window["requests"] = min(max(window["requests"], 1), 1e6 * window["seconds"])
        window["replicas"] = max(window["replicas"], 0.001)
        window["input_tokens"] = max(1, window.get("input_tokens", 0), window.get("cache_read_tokens", 0))
        window.setdefault("output_tokens", 100)
        if "latency_ms" in window:
            window["latency_ms"] = max(window.get(part, 0) for part in ("ttft_ms", "tpot_ms", "latency_ms"))


def _mend_simulation(request):
    if "requests" in request:
        request.pop("workload", None)
        request.pop("request_count", None)
        request.pop("workload_overrides", None)
    else:
        request.setdefault("workload", _REFERENCES["workload"])
