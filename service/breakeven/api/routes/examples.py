"""The contract's examples. They run on the starter set, in the contract's order."""

from pathlib import Path
from typing import Any

from breakeven.codes import Code
from breakeven.errors import BreakevenError
from breakeven.values import MAX_BATCH_SIZE

REPLIES = Path(__file__).with_name("example_replies.json")
"""What each operation answered to its example, with long lists cut short. `make replies` records them."""

_PROFILE = "llama-3.3-70b-h100x4-vllm-fp8"
_HARDWARE = "lambda_gpu-8x-hgx-h100-80gb_on-demand"
_HOSTED = "openrouter_meta-llama-llama-3.3-70b-instruct"
_LENGTHS = {"input_tokens": 1000, "output_tokens": 500}
_WORKLOAD = {"requests_per_s": 5, **_LENGTHS, "slo": {"ttft_ms": 1000, "tpot_ms": 30}}

ID = "example"
CURVE = {"profile": _PROFILE, **_LENGTHS, "concurrency": [4, 16, 64]}
RECOMMENDATION = {"profile": _PROFILE, "workload": _WORKLOAD, "hardware": _HARDWARE}
ESTIMATE = RECOMMENDATION | {"batch_size": 64, "replicas": 2}
SIMULATION = {
    "profile": _PROFILE,
    "workload": _WORKLOAD,
    "batch_size": 64,
    "replicas": 2,
    "request_count": 20_000,
}
COMPARISON = {
    "workloads": [_WORKLOAD],
    "self_hosted": [{"name": "rented", "profile": _PROFILE, "hardware": _HARDWARE, "spare_replicas": 1}],
    "hosted": [{"name": "api", "price": _HOSTED}],
    "horizon": {"months": 12},
}

_QUOTE = {"provider": "example", "valid_from": "2026-01-01"}
RECORDS: dict[str, Any] = {
    "accelerators": {"name": "Example GPU", "memory_gib": 80, "bandwidth_gb_per_s": 3000, "bf16_tflops": 900},
    "models": {"name": "Example 8B", "parameters": 8_000_000_000, "kv_bytes_per_token": 131_072},
    "hardware-prices": _QUOTE
    | {"billing": "on_demand", "gpus": 8, "price_per_hour": 24, "accelerator": "h100-sxm"},
    "hosted-prices": _QUOTE
    | {"provider_model": "example", "input_per_million": 0.5, "output_per_million": 1.5},
    "profiles": {"gpus": 1, "curve": {"type": "step_model", "base_ms": 8, "per_token_ms": 0.04}},
    "workloads": _WORKLOAD,
    "deployments": RECOMMENDATION
    | {"batch_size": 64, "instead_of": _HOSTED, "selector": 'namespace="llm"'}
    | {"invoice": {"tags": {"fleet": ID}}},
}
OBSERVED_DAY = {"from": "2026-12-01", "to": "2026-12-02"}
OBSERVATIONS = {
    "windows": [
        {"start": f"2026-12-01T{hour:02}:00:00Z", "seconds": 3600, "replicas": 2, "requests": requests}
        | _LENGTHS
        | {"ttft_ms": ttft_ms, "latency_ms": latency_ms}
        for hour, requests, ttft_ms, latency_ms in (
            (8, 7200, 85, 6400),
            (9, 18_000, 95, 7100),
            (10, 30_000, 110, 8100),
        )
    ]
}
STARTER_IDS = {
    "accelerators": "h100-sxm",
    "models": "llama-3.3-70b",
    "hardware-prices": _HARDWARE,
    "hosted-prices": _HOSTED,
    "profiles": _PROFILE,
    "workloads": "chat",
    "scenarios": ID,
    "deployments": ID,
}

FILES = {
    "profiles": (
        "concurrency,input_tokens,output_tokens,latency_ms\n1,500,200,2000\n8,500,200,2600\n32,500,200,4400\n"
    ),
    "hardware-prices": (
        "provider,sku,gpu,gpus,billing,price per server hour\nexample,big,H100 SXM,8,on_demand,24\n"
    ),
    "hosted-prices": "provider,model,input_per_million,output_per_million\nexample,small,0.5,1.5\n",
    "workloads": (
        "timestamp,input_tokens,output_tokens\n"
        "2026-01-05T09:00:00Z,900,200\n2026-01-05T09:00:02Z,400,350\n2026-01-05T09:00:07Z,1200,90\n"
    ),
    "invoices": (
        "BillingAccountId,BillingPeriodStart,BillingCurrency,ChargePeriodStart,ChargePeriodEnd,ChargeCategory,"
        "ServiceCategory,SkuId,ConsumedQuantity,ConsumedUnit,EffectiveCost,Tags\n"
        "example,2026-12-01T00:00:00Z,USD,2026-12-01T00:00:00Z,2026-12-02T00:00:00Z,Usage,"
        'Compute,h100-8x,48,Hours,1600,"{""fleet"": ""example""}"\n'
        "example,2026-12-01T00:00:00Z,USD,2026-12-01T00:00:00Z,2026-12-02T00:00:00Z,Usage,"
        "Storage,disk,100,GB-Months,8,NULL\n"
    ),
    "models": (
        '{"model_type": "llama", "hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, '
        '"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256}'
    ),
}

REQUEST_ID = "5f0c2a9e41d7b836"
ERRORS = {
    400: BreakevenError(
        f"must be at most {MAX_BATCH_SIZE:,}",
        field="batch_size",
        code=Code.OUT_OF_RANGE,
        minimum=1,
        maximum=MAX_BATCH_SIZE,
    ),
    401: BreakevenError("the key is unknown or revoked: ask for a new one", field="Authorization"),
    403: BreakevenError("this is a read key: use a write key", field="Authorization"),
    404: BreakevenError(
        "there is no workload 'chta': the nearest id is chat", code=Code.UNKNOWN_ID, choices=["chat"]
    ),
    408: BreakevenError("arrived too slowly: send it again", field="body"),
    409: BreakevenError(f"scenario '{ID}' changed while it was being repriced: try again"),
    412: BreakevenError(
        f"workload '{ID}' is at version 2: GET it again, and send its ETag", field="If-Match"
    ),
    413: BreakevenError("is over 2 MiB: store its records and name them", field="body"),
    415: BreakevenError("must be application/json", field="Content-Type"),
    422: BreakevenError(
        "must cover the reasoning tokens, which are part of it", field="workload.output_tokens"
    ),
    500: BreakevenError(f"the service failed: its log has the cause, under request id {REQUEST_ID}"),
    503: BreakevenError("the service is busy computing: try again shortly"),
}
