"""Small results in each tool's layout. All describe 4 requests in flight, of 200 tokens in and 101 out,
with a TTFT of 100 ms and a TPOT of 19 ms: 2 s a request, 2 requests and 202 output tokens a second."""

import csv
import io
import json

from breakeven.readers.dispatch import read as read_files
from breakeven.readers.options import ProfileOptions


def read(*files, **options):
    data = [file if isinstance(file, str) else json.dumps(file) for file in files]
    return read_files("profiles", [each.encode() for each in data], ProfileOptions(**options))


def points(*files, **options):
    [profile] = read(*files, **options).items
    return profile.curve.points


def point(*files, **options):
    [only] = points(*files, **options)
    return only


def codes(reading):
    return [warning.code for warning in reading.warnings]


def as_csv(*rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def vllm(**changes):
    return {
        "backend": "openai",
        "model_id": "acme/tiny-chat",
        "num_prompts": 40,
        "request_rate": "inf",
        "burstiness": 1.0,
        "max_concurrency": 4,
        "duration": 20.0,
        "completed": 40,
        "total_input_tokens": 8000,
        "total_output_tokens": 4040,
        "request_throughput": 2.0,
        "output_throughput": 202.0,
        "max_concurrent_requests": 8,
        "mean_ttft_ms": 100.0,
        "mean_tpot_ms": 19.0,
        "mean_itl_ms": 23.0,
        "mean_e2el_ms": 2000.0,
    } | changes


def sglang(**server):
    result = vllm(backend="sglang", request_rate=float("inf"), concurrency=3.9, random_input_len=400)
    del result["model_id"], result["num_prompts"]
    result["mean_e2e_latency_ms"] = result.pop("mean_e2el_ms")
    settings = {"model_path": "acme/tiny-chat", "tp_size": 2, "dp_size": 1, "disaggregation_mode": "null"}
    return result | {"server_info": settings | {"max_total_num_tokens": 50_000} | server}


def console(load="Maximum request concurrency:             4"):
    return f"""\
============ Serving Benchmark Result ============
Successful requests:                     40
{load}
Benchmark duration (s):                  20.00
Total input tokens:                      8000
Total generated tokens:                  4040
Total generated tokens (retokenized):    3000
Request throughput (req/s):              2.00
Output token throughput (tok/s):         202.00
Peak output token throughput (tok/s):    260.00
Peak concurrent requests:                8.00
Mean TTFT (ms):                          100.00
Mean TPOT (ms):                          19.00
Mean ITL (ms):                           23.00
Mean E2EL (ms):                          2000.00
==================================================
"""


GUIDELLM_MEANS = {
    "request_latency": 2.0,
    "prompt_token_count": 200,
    "output_token_count": 101,
    "time_to_first_token_ms": 100,
    "time_per_output_token_ms": 19.8,
    "inter_token_latency_ms": 19,
    "output_tokens_per_second": 202,
}
FOUR_STREAMS = {"type_": "concurrent", "streams": 4}


def guidellm(strategy=FOUR_STREAMS, *, early=False, **counts):
    metrics = {
        name: {"successful": {"mean": mean}, "total": {"mean": 7}} for name, mean in GUIDELLM_MEANS.items()
    }
    totals = {"request_totals": {"successful": 40, "errored": 0, "incomplete": 0} | counts}
    if early:
        benchmark = {"args": {"strategy": strategy}, "worker": {"backend_model": "acme/tiny-chat"}}
        return {"benchmarks": [benchmark | totals | {"metrics": metrics}]}
    config = {"strategy": strategy, "backend": {"model": "acme/tiny-chat"}}
    return {"benchmarks": [{"config": config, "metrics": metrics | totals}]}


def guidellm_flat():
    means = {f"Successful {name.replace('_', ' ')} mean": mean for name, mean in GUIDELLM_MEANS.items()}
    return {"Name": "concurrent@4", "Successful Requests": 40, "Errored Requests": 0, **means, "Args": "{}"}


def guidellm_stacked(strategy="concurrent"):
    """Three header rows and one of figures."""
    columns = [
        ("Run Info", "Run Index", "", 1),
        ("Run Info", "Profile", "", json.dumps({"completed_strategies": [{"type_": "x"}, FOUR_STREAMS]})),
        ("Benchmark", "Strategy", "", strategy),
        ("Request Counts", "Successful", "", 40),
        ("Request Latency", "Successful Sec", "Mean", 2.0),
        ("Request Latency", "Successful Sec", "Median", 1.5),
        ("Time to First Token", "Successful ms", "Mean", 100),
        ("Time per Output Token", "Successful ms", "Mean", 19.8),
        ("Inter Token Latency", "Successful ms", "Mean", 19),
        ("Token Metrics", "Successful Input Tokens", "Mean", 200),
        ("Token Metrics", "Successful Output Tokens", "Mean", 101),
        ("Token Throughput", "Successful Output Tokens/Sec", "Mean", 202),
        ("Runtime Info", "Arguments", "", "{}"),
    ]
    return [list(row) for row in zip(*columns, strict=True)]


def aiperf(config=None, **changes):
    return {
        "request_latency": {"unit": "ms", "avg": 2000},
        "request_count": {"unit": "requests", "avg": 40},
        "time_to_first_token": {"unit": "ms", "avg": 100},
        "inter_token_latency": {"unit": "ms", "avg": 19},
        "output_token_throughput": {"unit": "tokens/sec", "avg": 202},
        "output_token_throughput_per_user": {"unit": "tokens/sec/user", "avg": 52.6},
        "output_sequence_length": {"unit": "tokens", "avg": 101},
        "output_token_count": {"unit": "tokens", "avg": 30},
        "input_sequence_length": {"unit": "tokens", "avg": 200},
        "input_config": config or {"endpoint": {"model_names": ["tiny-chat"]}, "loadgen": {"concurrency": 4}},
    } | changes


AIPERF_CSV = """\
Metric,avg,min,max
Time To First Token (ms),100.00,90.00,120.00
Request Latency (ms),"2,000.00","1,900.00","2,100.00"
Inter Token Latency (ms),19.00,18.00,20.00
Output Token Throughput Per User (tokens/sec/user),52.60,50.00,55.00
Output Sequence Length (tokens),101.00,101.00,101.00
Input Sequence Length (tokens),200.00,200.00,200.00

Metric,Value
Output Token Throughput (tokens/sec),202.00
Request Count,40.00

Endpoint,GPU_Index,GPU_Name,Metric,avg,min,max
secret-host:9400,0,H100,GPU Power Usage (W),500.00,90.00,700.00
"""


def inference_perf(**load):
    return {
        "load_summary": {"count": 40} | (load or {"requested_rate": 40, "concurrency": 4}),
        "successes": {
            "count": 40,
            "latency": {
                "request_latency": {"mean": 2.0},
                "time_to_first_token": {"mean": 0.1},
                "time_per_output_token": {"mean": 0.0095},
            },
            "throughput": {"requests_per_sec": 2.0},
            "prompt_len": {"mean": 200},
            "output_len": {"mean": 101},
        },
        "failures": {"count": 0},
    }


def inferencex(**changes):
    """With lengths that were not drawn at random."""
    return {
        "hw": "b200",
        "conc": 4,
        "model": "acme/tiny-chat",
        "framework": "vllm",
        "precision": "fp8",
        "spec_decoding": "none",
        "disagg": False,
        "isl": 200,
        "osl": 101,
        "tp": 2,
        "tput_per_gpu": 301.0,
        "output_tput_per_gpu": 101.0,
        "mean_ttft": 0.1,
        "mean_tpot": 0.019,
        "mean_e2el": 2.0,
    } | changes


def llama_table(prefill_s=0.4, prefill_speed=2000):
    """One static batch of 4: 200 tokens in and 80 out, in 2 s."""
    return f"""\
|    PP |     TG |    B |   N_KV |   T_PP s | S_PP t/s |   T_TG s | S_TG t/s |      T s |    S t/s |
|-------|--------|------|--------|----------|----------|----------|----------|----------|----------|
|   200 |     80 |    4 |   1120 | {prefill_s:.3f} | {prefill_speed:.2f} | 1.600 | 200.00 | 2.000 | 560.00 |
"""


def llama_record(**changes):
    batch = {"n_kv_max": 2048, "is_pp_shared": 0, "pp": 200, "tg": 80, "pl": 4}
    return batch | {"t_pp": 0.4, "speed_pp": 2000, "t_tg": 1.6, "speed_tg": 200, "t": 2} | changes


def llmperf(**results):
    """Its own inter-token latency is the whole latency over the tokens."""
    figures = {
        "ttft_s_mean": 0.1,
        "end_to_end_latency_s_mean": 2.0,
        "inter_token_latency_s_mean": 2 / 101,
        "number_input_tokens_mean": 200,
        "number_output_tokens_mean": 101,
        "mean_output_throughput_token_per_s": 202,
        "num_completed_requests": 40,
    }
    asked = {"model": "acme/tiny-chat", "mean_input_tokens": 550, "num_concurrent_requests": 4}
    return asked | {f"results_{name}": figure for name, figure in (figures | results).items()}


TRTLLM_BENCH = """\
= PYTORCH BACKEND
Model:\t\t\tacme/tiny-chat
Dtype:\t\t\tbfloat16
KV Cache Dtype:\t\tFP8
Quantization:\t\tNone
Number of requests:             40
Average Input Length (tokens):  200.0000
Average Output Length (tokens): 101.0000
TP Size:                2
PP Size:                1
Max Runtime Batch Size: 64
===========================================================
= PERFORMANCE OVERVIEW
===========================================================
Total Output Throughput (tokens/sec):             202.0000
Total Token Throughput (tokens/sec):              602.0000
Total Latency (ms):                               20000.0000
Average request latency (ms):                     2000.0000
Average time-to-first-token [TTFT] (ms):          100.0000
Average time-per-output-token [TPOT] (ms):        19.0000

[TTFT] P50    : 90.0000
[TTFT] P99    : 300.0000
"""
BOXED_SUMMARY = """\
2026-03-02 10:00 [INFO] Profiling "tiny-chat, with a quote that is never closed
┏━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━┳━━━━━━━━━━┳━━━━━━━━┳━━━━━━━━┓
┃                         Statistic ┃      avg ┃    p99 ┃    p50 ┃
┡━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━╇━━━━━━━━━━╇━━━━━━━━╇━━━━━━━━┩
│               Time To First Token │   100.00 │ 300.00 │  90.00 │
│                              (ms) │          │        │        │
│              Request Latency (ms) │ 2,000.00 │    N/A │    N/A │
│          Inter Token Latency (ms) │    19.00 │    N/A │    N/A │
│   Output Sequence Length (tokens) │   101.00 │ 101.00 │ 101.00 │
│    Input Sequence Length (tokens) │   200.00 │ 200.00 │ 200.00 │
│ Output Token Throughput (per sec) │   202.00 │    N/A │    N/A │
└───────────────────────────────────┴──────────┴────────┴────────┘
"""

SAME_RUN = {
    "llmperf": llmperf(),
    "vllm": vllm(),
    "vllm array": [vllm()],
    "vllm summary.csv": as_csv(["", *vllm()], [0, *vllm().values()]),
    "sglang": sglang(),
    "vllm console": console(),
    "sglang console": console("Traffic request rate:  inf\nMax reqeuest concurrency:  4\nConcurrency:  3.90"),
    "guidellm": guidellm(),
    "guidellm 0.3": guidellm(early=True),
    "guidellm flat csv": as_csv(guidellm_flat(), guidellm_flat().values()),
    "guidellm flat csv as json": [guidellm_flat()],
    "guidellm stacked csv": as_csv(*guidellm_stacked()),
    "guidellm 0.8 csv": as_csv(*guidellm_stacked("concurrent@4"), delimiter=";"),
    "aiperf": aiperf(),
    "early aiperf": {"records": aiperf(), "input_config": aiperf()["input_config"]},
    "aiperf with phases": aiperf(
        {
            "models": {"items": [{"name": "tiny-chat"}]},
            "phases": [
                {"name": "warmup", "type": "concurrency", "concurrency": 1},
                {"name": "profiling", "type": "concurrency", "concurrency": 4},
            ],
        }
    ),
    "genai-perf": aiperf({"model_names": ["tiny-chat"], "perf_analyzer": {"stimulus": {"concurrency": 4}}}),
    "early genai-perf": aiperf(
        {"model": ["tiny-chat"], "concurrency": 4, "request_rate": None},
        request_latency={"unit": "ns", "avg": 2e9},
    ),
    "inference-perf": inference_perf(),
    "inferencex": inferencex(),
}
