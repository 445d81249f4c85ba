import pytest

from breakeven.errors import InvalidError
from tests.readers.benchmarks.samples import console, read, vllm

SWEEP = "Users,ISL,OSL,TPOT (ms)\n1,200,100,20\n4,200,100,22\n"
VLLM = """\
\x1b[1;36m(APIServer pid=7)\x1b[0m INFO 03-02 09:00:01 [utils.py:1] non-default args: \
{'model': '/srv/tiny-chat', \
'api_key': ['canary'], 'served_model_name': ['prod'], 'tensor_parallel_size': 2, 'data_parallel_size': 2, \
'gpu_memory_utilization': 0.85, 'max_num_seqs': 48}
INFO 03-02 09:00:02 [scheduler.py:1] Chunked prefill is enabled with max_num_batched_tokens=4096.
INFO 03-02 09:00:03 [core.py:1] Initializing a V1 LLM engine (v0.19.0) with config: model='/srv/tiny-chat', \
speculative_config=None, dtype=torch.float16, tensor_parallel_size=2, quantization=None, \
kv_cache_dtype=fp8_e5m2, served_model_name=prod, enable_prefix_caching=True, pooler_config=None
INFO 03-02 09:00:40 [gpu_worker.py:1] Available KV cache memory: 30.50 GiB
INFO 03-02 09:00:40 [gpu_worker.py:1] Available KV cache memory: 30.25 GiB
INFO 03-02 09:00:41 [kv_cache_utils.py:1] GPU KV cache size: 12,345 tokens
"""
SGLANG = """\
[2026-03-02 09:00:01] server_args=ServerArgs(model_path='acme/tiny-chat', api_key='canary', \
quantization='fp8', \
kv_cache_dtype='auto', max_running_requests=None, chunked_prefill_size=8192, tp_size=2, dp_size=1, \
disable_radix_cache=False, disaggregation_mode='null', speculative_algorithm=None)
[2026-03-02 09:00:30 TP0] KV Cache is allocated. #tokens: 80000, K size: 4.00 GB, V size: 4.00 GB
[2026-03-02 09:00:30 TP1] KV Cache is allocated. #tokens: 80000, K size: 4.00 GB, V size: 4.00 GB
[2026-03-02 09:00:31 TP0] KV Cache is allocated. #tokens: 99000, K size: 1.25 GB, V size: 1.25 GB
[2026-03-02 09:00:31 TP1] KV Cache is allocated. #tokens: 99000, K size: 1.25 GB, V size: 1.25 GB
[2026-03-02 09:00:40 TP0] max_total_num_tokens=99000, chunked_prefill_size=8192, max_prefill_tokens=16384, \
max_running_requests=2049, context_len=8192
"""


def test_vllms_log_gives_the_gpus_precisions_limits_and_the_least_memory_of_any_gpu():
    for files in (SWEEP, VLLM), (VLLM, vllm()), (vllm(model_id="prod"), VLLM, VLLM), (VLLM + console(),):
        reading = read(*files)
        [got] = reading.items
        assert (got.engine, got.gpus, got.data_parallel_ranks, got.prefix_caching) == ("vllm", 4, 2, True)
        assert (got.weight_precision, got.kv_precision, got.gpu_memory_utilization) == ("fp16", "fp8", 0.85)
        assert (got.max_batch_size, got.max_batched_tokens) == (96, 8192)
        assert (got.kv_capacity_gib, got.kv_capacity_tokens) == (30.25, 2 * 12_345)
        assert "canary" not in repr(reading)
        assert "srv" not in repr(reading)


@pytest.mark.parametrize(
    "pools",
    [
        "",
        "Use Sliding window memory pool. full_layer_tokens=99000, swa_layer_tokens=80000\n",
    ],
)
def test_sglangs_log_gives_each_pool_apart(pools):
    [got] = read(SWEEP, SGLANG + pools).items
    assert (got.engine, got.gpus, got.weight_precision, got.kv_capacity_gib) == ("sglang", 2, "fp8", None)
    assert (got.max_batch_size, got.max_batched_tokens) == (2049, 8192)
    assert (got.kv_capacity_tokens, got.kv_sliding_tokens) == (99_000, 80_000)


@pytest.mark.parametrize(("asked", "slots", "resolved", "cap"), [(256, 150, 50, 50), (256, 30, None, 30)])
def test_the_smallest_of_sglangs_caps_on_requests_holds(asked, slots, resolved, cap):
    log = (
        f"server_args={{'model_path': 'acme/tiny-chat', 'max_running_requests': {asked}, 'tp_size': 1}}\n"
        f"Mamba Cache is allocated. max_mamba_cache_size: {slots}, ssm_state size: 9GB\n"
        "KV Cache is allocated. dtype: torch.bfloat16, #tokens: 70000, K size: 2.00 GB, V size: 2.00 GB\n"
    )
    log += f"max_total_num_tokens=70000, max_running_requests={resolved}, context_len=8192\n" * bool(resolved)
    [got] = read(SWEEP, log).items
    assert (got.max_batch_size, got.kv_capacity_tokens, got.kv_sliding_tokens) == (cap, 70_000, None)


def test_a_server_that_was_restarted_counts_as_its_last_start():
    assert read(SWEEP, VLLM.replace("30.25", "9.00") + VLLM).items[0].kv_capacity_gib == 30.25


def test_a_count_of_tokens_is_taken_only_from_versions_in_which_it_has_one_meaning():
    log = "INFO vLLM API server version {}\nINFO GPU KV cache size: 543,000 tokens\n"
    assert read(SWEEP, log.format("0.8.4")).items[0].kv_capacity_tokens == 543_000
    with pytest.raises(InvalidError, match="does not give the KV memory"):
        read(SWEEP, log.format("0.19.0"))


def test_each_models_runs_take_their_own_log():
    other = VLLM.replace("tiny-chat", "big-chat").replace("30.25", "9.00")
    profiles = read(vllm(), vllm(model_id="big-chat"), VLLM, other).items
    assert [profile.kv_capacity_gib for profile in profiles] == [9, 30.25]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            (SWEEP, VLLM.partition("Available")[0]),
            "file 2 is a start-up log of vLLM that does not give the KV",
        ),
        ((SGLANG.splitlines()[0], SWEEP), "file 1 is a start-up log of SGLang that does not give the KV"),
        ((SWEEP, VLLM.replace("48}", "'many'}")), "file 2 .* max_num_seqs is not a number"),
        ((vllm(model_id="another"), VLLM), "file 2 .* none of the runs measured"),
        ((vllm(gpus=8), VLLM), "file 2 .* none of the runs measured"),
        ((SWEEP, VLLM, SGLANG), "file 2 and file 3 .* different servers"),
        ((VLLM,), "along with a benchmark"),
    ],
)
def test_a_log_that_cannot_be_used_refuses_the_import_by_name(files, cause):
    with pytest.raises(InvalidError, match=cause):
        read(*files)
