"""Steers most valid cases past the service's refusals and into its computations.

A schema cannot say "exactly one of", or which ids exist, so nearly every generated body would end in a
422. This mends those rules alone, and leaves the generated numbers as extreme as they came.
"""

import zlib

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
}
_LEFT_TO_DEFAULT = {"as_of", "valid_to", "currency", "trace", "overflow_to", "name", "active_parameters"}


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
    elif path.endswith("/reprice") and case.meta.phase.name != "stateful":
        case.path_parameters["id"] = SCENARIO
    elif path.startswith("/v1/imports/") and case.media_type == "application/octet-stream":
        case.body = examples.FILES[path.rpartition("/")[2]].encode()
        case.query = {name: _REFERENCES.get(name, value) for name, value in (case.query or {}).items()}
    if case.media_type == "application/json" and isinstance(case.body, dict):
        case.body = _mend(case.body)


def _mend(value, field=None):
    if isinstance(value, str):
        return _REFERENCES.get(field, value)
    if isinstance(value, list):
        return [_mend(item, field) for item in value]
    if not isinstance(value, dict) or field in ("fit", "result", "pins", "changes", "exchange_rates"):
        return value
    value = {k: _mend(v, k) for k, v in value.items() if v is not None and k not in _LEFT_TO_DEFAULT}
    is_bare_workload = field is None and "input_tokens" in value and "profile" not in value
    if is_bare_workload or field in ("workload", "workloads"):
        _mend_workload(value)
    if field == "points":
        value.setdefault("concurrency", 1)
        value.setdefault("latency_ms", 1000 * value["output_tokens"] ** 0.5)
    if "workloads" in value and not (value.get("self_hosted") or value.get("hosted")):
        value["self_hosted"] = [{"profile": _REFERENCES["profile"], "hardware": _REFERENCES["hardware"]}]
        value["hosted"] = [{"price": _REFERENCES["price"]}]
    if field == "self_hosted" and value.get("scaling") == "overflow":
        del value["scaling"]
    if field in ("hardware", "price"):
        value.pop("valid_from", None)
        value.pop("accelerator", None)
    if "sliding_kv_bytes_per_token" in value:
        value.setdefault("sliding_window", 128)
    if "upfront_price" in value:
        value.setdefault("term_months", 12)
    if "resale_value" in value:
        value["resale_value"] = min(value["resale_value"], value["purchase_price"])
    if field is None and "batch_size" in value:
        _mend_simulation(value)
    return value


def _mend_workload(workload):
    if "requests_per_month" in workload:
        workload.pop("requests_per_s", None)
    else:
        workload.setdefault("requests_per_s", 1)
    for part, whole in ("cache_read", "input"), ("cache_write", "input"), ("reasoning", "output"):
        workload[f"{part}_tokens"] = min(workload.get(f"{part}_tokens", 0), workload[f"{whole}_tokens"] / 2)
    if "hourly_shape" in workload:
        workload["hourly_shape"] = [1, *workload["hourly_shape"][:23]]


def _mend_simulation(request):
    if "requests" in request:
        request.pop("workload", None)
        request.pop("request_count", None)
    else:
        request.setdefault("workload", _REFERENCES["workload"])
