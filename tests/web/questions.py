"""Questions whose answers can be worked out by hand, and that the service answers quickly."""

import json

FORMULA = {
    "curve": {"type": "power_law", "single_request_tokens_per_s": 50, "exponent": 0.7},
    "gpus": 1,
    "max_batch_size": 16,
}
TRAFFIC = {"requests_per_s": 0.5, "input_tokens": 100, "output_tokens": 200}
RENTED = {"billing": "on_demand", "gpus": 1, "price_per_hour": 2}
OURS = {"name": "Ours", "profile": FORMULA, "hardware": RENTED}
RATES = {"input_per_million": 1, "output_per_million": 3}

# Ours is one server: 730 h × $2 = $1,460. The API takes 0.5 × 2,628,000 requests × $0.0007 = $919.80.
QUESTION = {"workloads": [TRAFFIC], "self_hosted": [OURS], "hosted": [{"name": "API", "price": RATES}]}


def vllm_run(concurrency, tpot_ms, model="acme/parrot-7b"):
    """What `vllm bench serve` saves, for requests of 600 tokens in and 200 out."""
    duration_s = 10 * (0.05 + 199 * tpot_ms / 1000)
    requests = 10 * concurrency
    run = {
        "backend": "vllm",
        "model_id": model,
        "num_prompts": requests,
        "request_rate": "inf",
        "max_concurrency": concurrency,
        "duration": duration_s,
        "completed": requests,
        "total_input_tokens": 600 * requests,
        "total_output_tokens": 200 * requests,
        "request_throughput": requests / duration_s,
        "output_throughput": 200 * requests / duration_s,
        "mean_ttft_ms": 50,
        "mean_tpot_ms": tpot_ms,
    }
    return json.dumps(run)


SWEEP = {f"c{load}.json": vllm_run(load, tpot_ms) for load, tpot_ms in [(1, 10), (8, 12), (32, 19)]}


def export(model, input_tokens):
    """A request a minute for a day, which is 43,800 a month, each with 100 tokens out."""
    rows = (f"2026-11-02T{at // 60:02}:{at % 60:02}:00Z,{model},{input_tokens},100\n" for at in range(1440))
    return "timestamp,model,input_tokens,output_tokens\n" + "".join(rows)


def sweep(slowdown):
    return {f"c{load}-{slowdown}.json": vllm_run(load, slowdown * (10 + 0.3 * load)) for load in (1, 8, 32)}
