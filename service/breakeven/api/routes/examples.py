"""The contract's examples. They run on the starter set, in the contract's order."""

from typing import Any

_PROFILE = "llama-3.3-70b-h100x4-vllm-fp8"
_HARDWARE = "lambda_gpu-8x-hgx-h100-80gb_on-demand"
_HOSTED = "together_meta-llama-llama-3.3-70b-instruct-turbo"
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
}
STARTER_IDS = {
    "accelerators": "h100-sxm",
    "models": "llama-3.3-70b",
    "hardware-prices": _HARDWARE,
    "hosted-prices": _HOSTED,
    "profiles": _PROFILE,
    "workloads": "chat",
    "scenarios": ID,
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
    "models": (
        '{"model_type": "llama", "hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, '
        '"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256}'
    ),
}
