import shlex
import subprocess
import sys
from datetime import date

import pytest
from msgspec.structs import replace

from breakeven.budget import Budget
from breakeven.capacity.profile import Accelerator, Model, Profile, StepModelCurve
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.workload import Workload
from breakeven.engines.commands import measure_command, serve_command
from breakeven.planning.recommend import SizingQuestion, recommend

MODEL = Model(parameters=8 * 10**9, kv_bytes_per_token=131_072, checkpoint="acme/8b", max_context_tokens=8000)
PROFILE = Profile(curve=StepModelCurve(base_ms=10), model=MODEL, gpus=2)
FOUR_RANKS = replace(PROFILE, gpus=8, data_parallel_ranks=4, max_batched_tokens=32_768)
CHAT = Workload(requests_per_s=1, input_tokens=1000, output_tokens=200)
EMBEDDING = replace(CHAT, output_tokens=0)


def value_of(flag, line):
    words = shlex.split(line)
    return words[words.index(flag) + 1]


def command(profile=PROFILE, workload=CHAT, batch_size=64, **changes):
    return serve_command(replace(profile, **changes), [workload], batch_size)


def flags(profile, batch_size, workload=CHAT, **constraints):
    constraints = Constraints(batch_sizes=(batch_size,), **constraints)
    question = SizingQuestion(
        profile=profile, workload=workload, as_of=date(2027, 1, 1), constraints=constraints
    )
    return recommend(question, None, Budget()).engine_flags


def test_the_engines_are_known_without_loading_the_simulator():
    code = "import sys, breakeven.engines; sys.exit('numba' in sys.modules or 'scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_engine_flags_carry_the_choice():
    got = flags(replace(PROFILE, max_batched_tokens=512), 12)
    assert got.vllm == "--max-num-seqs 12 --enable-chunked-prefill --max-num-batched-tokens 512"
    assert got.sglang == "--max-running-requests 12 --chunked-prefill-size 512"
    # Memory is unknown, so 1,200 tokens for each of 12 + 6 × √12 requests, in whole 1,024s.
    assert got.llama_cpp == "--parallel 12 --kv-unified --ctx-size 39936 --batch-size 512"
    assert got.triton == "max_batch_size: 12"
    assert flags(replace(PROFILE, topology="disaggregated"), 12) is None


def test_triton_gets_the_window_of_a_static_batch():
    got = flags(replace(PROFILE, batching="static"), 64, replace(CHAT, kind="offline"), max_wait_ms=2.5)
    assert got.triton == "max_batch_size: 64\ndynamic_batching { max_queue_delay_microseconds: 2500 }"


def test_the_line_has_every_setting_that_was_assumed():
    line = command(weight_precision="fp8", kv_precision="fp8", prefix_caching=True, max_batched_tokens=4096)
    assert line == (
        "vllm serve acme/8b --tensor-parallel-size 2 --quantization fp8_per_tensor --kv-cache-dtype fp8 "
        "--gpu-memory-utilization 0.9 --max-model-len 8000 --enable-prefix-caching "
        "--enable-prompt-tokens-details --max-num-seqs 64 --enable-chunked-prefill "
        "--max-num-batched-tokens 4096 --port 8001"
    )


def test_limits_are_for_one_rank():
    got = flags(FOUR_RANKS, 250)
    assert got.vllm.startswith("--max-num-seqs 63 ")
    assert got.sglang == "--max-running-requests 63 --chunked-prefill-size 8192"
    assert got.trtllm == "--max_batch_size 63 --enable_chunked_prefill --max_num_tokens 8192"
    assert "--tensor-parallel-size 2 --data-parallel-size 4" in command(FOUR_RANKS)
    assert "--tp-size 2 --dp-size 4" in command(FOUR_RANKS, engine="SGLang 0.5")


def test_sglang_divides_totals_itself_under_data_parallel_attention():
    line = command(FOUR_RANKS, batch_size=250, engine="sglang", data_parallel_attention=True)
    assert "--tp-size 8 --attn-dp-size 4 --context-length" in line
    assert "--max-running-requests 252 --chunked-prefill-size 32768" in line


def test_llama_cpp_gets_no_flags_for_more_slots_than_it_accepts():
    assert flags(PROFILE, 256).llama_cpp.startswith("--parallel 256 ")
    assert flags(PROFILE, 257).llama_cpp is None
    assert command(batch_size=257, engine="llama.cpp") is None


def test_tensorrt_llm_pads_its_graphs_and_keeps_its_own_step():
    assert command(engine="TensorRT-LLM") == (
        "trtllm-serve acme/8b --tp_size 2 --max_seq_len 8000 --max_batch_size 64 --enable_chunked_prefill "
        "--set cuda_graph_config.enable_padding=true --set cuda_graph_config.max_batch_size=64 "
        "--set kv_cache_config.enable_block_reuse=false --set return_perf_metrics=true "
        "--set enable_iter_perf_stats=true --port 8001"
    )


def test_tensorrt_llm_gets_no_line_for_a_layout_that_it_cannot_run():
    assert command(FOUR_RANKS, engine="trtllm") is None
    assert "--tp_size 4 --enable_attention_dp" in command(FOUR_RANKS, engine="trtllm", gpus=4)
    assert command(workload=EMBEDDING, engine="trtllm") is None
    assert command(workload=EMBEDDING, engine="trtllm", gpus=1) == (
        "trtllm-serve embeddings acme/8b --max_batch_size 64 --max_num_tokens 8192 --port 8001"
    )


@pytest.mark.parametrize(
    ("engine", "words"),
    [("vllm", "--enable-expert-parallel"), ("sglang", "--ep-size 2"), ("trtllm", "--ep_size 2")],
)
def test_whole_experts_are_asked_for(engine, words):
    assert words in command(engine=engine, expert_parallel=True)
    assert words not in command(engine=engine)


@pytest.mark.parametrize(
    ("lengths", "changes", "context"),
    [
        ({}, {}, "8000"),
        ({"max_input_tokens": 1500}, {}, "8000"),
        ({"max_input_tokens": 1500, "max_output_tokens": 548}, {}, "3072"),
        ({"max_input_tokens": 9000, "max_output_tokens": 548}, {}, "8000"),
        ({"max_input_tokens": 1500, "output_tokens": 0}, {}, "2048"),
        ({}, {"kv_capacity_tokens": 5000}, "4500"),
        ({}, {"kv_capacity_tokens": 1210}, "1200"),
        ({}, {"kv_capacity_tokens": 10_000, "data_parallel_ranks": 2}, "4500"),
        ({}, {"kv_capacity_tokens": 10**6, "model": None}, "auto"),
    ],
)
def test_the_context_is_the_models_unless_the_cache_or_the_workloads_bounds_are_less(
    lengths, changes, context
):
    assert value_of("--max-model-len", command(workload=replace(CHAT, **lengths), **changes)) == context


def test_one_workload_without_bounds_keeps_the_whole_context():
    bounded = replace(CHAT, max_input_tokens=1000, max_output_tokens=200)
    assert value_of("--max-model-len", serve_command(PROFILE, [bounded, CHAT], 8)) == "8000"


def test_vllm_keeps_its_small_default_step_so_that_it_can_raise_it():
    small, large = Accelerator(memory_gib=45), Accelerator(memory_gib=141)
    assert "--max-num-batched-tokens" not in command(accelerator=small, max_batched_tokens=2048)
    assert "--max-num-batched-tokens 2048" in command(accelerator=large, max_batched_tokens=2048)
    assert "--max-num-batched-tokens" not in command(accelerator=small)
    assert "--max-num-batched-tokens 3000" in command(accelerator=small, batch_size=3000)


def test_llama_cpp_shares_the_cache_that_was_priced_among_its_slots():
    line = command(engine="llama.cpp", kv_capacity_tokens=100_000)
    assert "--parallel 64 --kv-unified --ctx-size 100000 " in line
    assert "--tensor-split 1,1 --no-cache-prompt" in line
    few_slots = command(engine="llama.cpp", kv_capacity_tokens=100_000, batch_size=2)
    assert value_of("--ctx-size", few_slots) == "16000"


def test_llama_cpp_counts_only_a_window_a_slot_in_sliding_layers():
    """A token has 1 KiB in full layers and 3 in sliding ones. 64 windows of 128 take 24 MiB of the 64."""
    model = replace(MODEL, kv_bytes_per_token=1024, sliding_kv_bytes_per_token=3072, sliding_window=128)
    line = command(engine="llama.cpp", model=model, kv_capacity_tokens=16_384)
    assert value_of("--ctx-size", line) == str(40 * 1024)


def test_the_measure_command_spells_out_lengths_that_may_differ_from_the_stored_ones():
    changed = replace(CHAT, id="chat", version=1, input_tokens=1234.5, max_output_tokens=300)
    assert measure_command(PROFILE, changed, 8, "mine").endswith(
        "--workload chat --input-tokens 1234.5 --output-tokens 200 --max-output-tokens 300"
    )


def test_the_published_checkpoint_is_never_given_for_another_precision():
    assert shlex.split(command(weight_precision="int4"))[2] == "YOUR_INT4_CHECKPOINT"
    assert shlex.split(command(weight_precision="fp8", engine="trtllm"))[1] == "YOUR_FP8_CHECKPOINT"
    assert shlex.split(command(weight_precision="int4", checkpoint="acme/8b-awq"))[2] == "acme/8b-awq"


@pytest.mark.parametrize(
    "changes", [{"batching": "static"}, {"topology": "disaggregated"}, {"engine": "tgi"}]
)
def test_there_is_no_line_where_no_one_line_would_do(changes):
    assert command(**changes) is None


def test_requests_with_no_output_get_an_engine_that_pools():
    assert "--runner pooling" in command(workload=replace(CHAT, output_tokens=0))
    assert "--runner" not in command()


def test_vllm_is_not_made_to_split_or_cache_an_encoders_prompt():
    line = command(workload=EMBEDDING, prefix_caching=True, max_batched_tokens=4096)
    assert not {"--enable-prefix-caching", "--enable-chunked-prefill", "--max-num-batched-tokens"} & {
        *line.split()
    }
    assert "--max-num-batched-tokens 8192" in command(workload=EMBEDDING, max_batched_tokens=8192)


def test_llama_cpp_embeds_a_whole_prompt_in_one_physical_batch():
    line = command(workload=replace(CHAT, output_tokens=0), engine="llama.cpp")
    assert "--embeddings" in line
    assert "--batch-size 8000 --ubatch-size 8000" in line


def test_a_line_never_leaves_out_the_narrow_cache_that_its_batch_size_relies_on():
    assert "--cache-type-k q8_0 --cache-type-v q8_0" in command(engine="llama.cpp", kv_precision="int8")
    assert command(engine="llama.cpp", kv_precision="fp8") is None
    assert command(kv_precision="int4") is None
